// What the launch plan can compute, so that no kernel has to.
#ifndef TIRX_ANALYSIS_HOST_H
#define TIRX_ANALYSIS_HOST_H

#include "ir/ir.h"

// Whether the host can, given the operands: integers, views of memrefs, and the f64 arithmetic in
// which frontends derive sizes from other sizes.
bool tirx_host_can_compute(MlirOperation op);
// The set of scalars, anywhere in the function, that follow from its sizes and scalar arguments.
tirx_map tirx_find_host_scalars(tirx_arena *arena, MlirOperation function);
// Whether an `arith.select` or `scf.if` chooses `value`, and among what.
bool tirx_host_is_choice(MlirValue value, MlirValue *out_condition, MlirValue *out_if_true,
                         MlirValue *out_if_false);

#endif
