// Simplifies what frontends write when they do not know that two dynamic sizes are the same.
#ifndef TIRX_TRANSFORMS_FRONTEND_DYNAMIC_SHAPES_H
#define TIRX_TRANSFORMS_FRONTEND_DYNAMIC_SHAPES_H

#include "transforms/frontend/generic.h"

// Reshapes keep the last dimensions that they do not change, and a broadcast to the sizes that a
// tensor has already is dropped.
void tirx_simplify_dynamic_shapes(tirx_run *run, MlirOperation function);

// Whether an extract's subscript is `size == 1 ? 0 : index`, or just an index, of a generic's loop.
// Gives the linalg.index op; otherwise null.
MlirOperation tirx_broadcast_index(MlirOperation extract, int dimension);

#endif
