// The ops that torch-mlir leaves beside linalg, in its own syntax.
#ifndef TIRX_DIALECTS_TM_TENSOR_TM_TENSOR_H
#define TIRX_DIALECTS_TM_TENSOR_TM_TENSOR_H

#include "bridge/dialect.h"

extern const tirx_dialect_def tirx_tm_tensor_dialect;

#endif
