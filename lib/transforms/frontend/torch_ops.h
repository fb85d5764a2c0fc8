// Rewrites torch-mlir's scans, scatters and sorts as generics.
#ifndef TIRX_TRANSFORMS_FRONTEND_TORCH_OPS_H
#define TIRX_TRANSFORMS_FRONTEND_TORCH_OPS_H

#include "ir/builder.h"

void tirx_decompose_torch_ops(tirx_run *run, MlirOperation function);

#endif
