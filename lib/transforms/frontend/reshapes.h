// Moves static reshapes out of the way of fusion.
//
// An argument's strides are unknown, so merging its dimensions would take a copy. Splitting one is
// always a view. So the ops that follow such a merge split their loops instead, and the merge moves
// down to the function's results, where it is a view again.
#ifndef TIRX_TRANSFORMS_FRONTEND_RESHAPES_H
#define TIRX_TRANSFORMS_FRONTEND_RESHAPES_H

#include "transforms/frontend/generic.h"

void tirx_sink_reshapes(tirx_run *run, MlirOperation function);
// The reshape of a static tensor to `type`, in which that dimension and the next are one.
MlirValue tirx_merge_with_next(tirx_builder *b, MlirValue tensor, int dimension, MlirType type);

#endif
