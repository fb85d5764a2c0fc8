// The dynamic sizes of tensors, in terms of those of the arguments.
#ifndef TIRX_TRANSFORMS_FRONTEND_SIZES_H
#define TIRX_TRANSFORMS_FRONTEND_SIZES_H

#include "ir/builder.h"

// Afterwards no tensor.dim looks at a generic or a view, and a generic that only needs an output's
// shape has a tensor.empty for it. Upstream would follow each tensor.dim back through the whole
// function, which takes quadratic time.
void tirx_resolve_sizes(tirx_run *run, MlirOperation function);

#endif
