// Copies a large product's operands whose rows TMA cannot fetch into workspace whose rows it can.
#ifndef TIRX_TRANSFORMS_FRONTEND_REALIGN_H
#define TIRX_TRANSFORMS_FRONTEND_REALIGN_H

#include "transforms/frontend/kernel.h"

// The elements in a row of a factor's array, or of the copy that stands for it. May be dynamic.
int64_t tirx_factor_row_length(const tirx_kernel *kernel, const tirx_sum *sum, int position);
// Builds the copies, and enters them in `kernel->realigned`.
void tirx_realign_factors(tirx_builder *host, tirx_kernel *kernel);

#endif
