// Rewrites the array ops that upstream cannot turn into linalg.generic.
#ifndef TIRX_TRANSFORMS_FRONTEND_DECOMPOSE_H
#define TIRX_TRANSFORMS_FRONTEND_DECOMPOSE_H

#include "ir/builder.h"

// Afterwards the function's own block holds, of what this knows, only generics and the tensor ops
// that become views or copies.
void tirx_decompose(tirx_run *run, MlirOperation function);

#endif
