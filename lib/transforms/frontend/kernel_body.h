// The steps that every kind of kernel is built from.
#ifndef TIRX_TRANSFORMS_FRONTEND_KERNEL_BODY_H
#define TIRX_TRANSFORMS_FRONTEND_KERNEL_BODY_H

#include "transforms/frontend/scalar_code.h"

// Creates the launch, and puts the nest into its grid of tiles. A split kernel gets its part.
MlirOperation tirx_nest_launch(tirx_builder *host, tirx_nest *nest, MlirValue *out_part);

// Runs the body of a member that has sums, for their terms.
void tirx_run_terms(tirx_scalar_code *code);
// The current tile of terms, in the accumulator's type and not masked.
tirx_tiled tirx_sum_term(tirx_scalar_code *code, const tirx_sum *sum);
// Joins the total of the terms and the output's initial value, and rounds once.
tirx_tiled tirx_sum_finish(tirx_scalar_code *code, const tirx_sum *sum, tirx_tiled total);

#endif
