// What the choices for a contraction ask about the two factors of a sum. A is at position 0.
#ifndef TIRX_TRANSFORMS_FRONTEND_FACTORS_H
#define TIRX_TRANSFORMS_FRONTEND_FACTORS_H

#include "analysis/products.h"
#include "transforms/frontend/kernel.h"

// The type in which a factor is multiplied: its own, or the other's if that is wider.
MlirType tirx_sum_operand_type(const tirx_sum *sum, int position);
// The instruction that multiplies those types, or NULL if tensor cores have none.
const tirx_mma_kind *tirx_sum_mma_kind(const tirx_target *target, const tirx_sum *sum,
                                       bool allows_tf32);

// The number of the member's operand that a factor is an element of; else -1.
intptr_t tirx_factor_operand(const tirx_sum *sum, int position);
// Likewise, but only of an array in memory, each of whose subscripts is a loop.
intptr_t tirx_factor_array(const tirx_kernel *kernel, const tirx_sum *sum, int position);

// Whether a kernel of its own that copies an operand into a better form is worth its time: the
// uses of each element must outweigh the copy, and the product's size a launch.
bool tirx_copying_pays(int64_t uses, double multiply_adds);

#endif
