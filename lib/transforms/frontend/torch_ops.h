// Rewrites torch-mlir's attention, scans, scatters and sorts as generics.
#ifndef TIRX_TRANSFORMS_FRONTEND_TORCH_OPS_H
#define TIRX_TRANSFORMS_FRONTEND_TORCH_OPS_H

#include "ir/builder.h"

void tirx_decompose_torch_ops(tirx_run *run, MlirOperation function);
// Replaces the uses of a tm_tensor.attention.
void tirx_decompose_attention(tirx_builder *b, MlirOperation op);

#endif
