// What other warps can compute for themselves, without hearing from the compute role.
#ifndef TIRX_ANALYSIS_REPLICATION_H
#define TIRX_ANALYSIS_REPLICATION_H

#include "ir/pass.h"

// Whether each element of the op's result depends only on the same element of its tile operands,
// on its own coordinates, or on global memory that the launch never writes. Such an op can be
// repeated in any layout and at any later time.
bool tirx_is_recomputable(tirx_run *run, MlirOperation op);

// Whether a role of `warps` warps could run `op` on its own: the control flow around it and all
// its operands other than buffers come from scalars and recomputable tiles that fit those warps.
bool tirx_is_replicable(tirx_run *run, MlirOperation op, int warps);
// The same of the control flow around `op`, and of these values in place of its operands.
bool tirx_are_replicable(tirx_run *run, MlirOperation op, tirx_values values, int warps);

#endif
