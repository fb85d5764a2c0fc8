// Finds the formulas of tensors, by following their ops back from a sum over the keys to a dot.
#ifndef TIRX_TRANSFORMS_FRONTEND_TRACE_H
#define TIRX_TRANSFORMS_FRONTEND_TRACE_H

#include "transforms/frontend/formula.h"

// `tensor[subscripts]` is `formula`. The subscripts are indices, or else broadcast.
typedef struct {
  MlirValue tensor;
  const tirx_formula *subscripts[TIRX_MAX_LOOPS];
  const tirx_formula *formula;
} tirx_traced;

typedef struct {
  tirx_formulas *pool;
  MlirOperation dot;   // The product that gives the scores.
  tirx_map dependents; // It, and the ops that use its result, directly or not.
  MlirOperation group; // If set, exactly the ops in it are followed.
  int depth;
  TIRX_LIST(const tirx_traced *) followed; // Operands first.
  tirx_values read;                        // The tensors that stay in memory.
} tirx_tracer;

// Whether the op is a reduction of several inputs.
bool tirx_is_product(MlirOperation op);
// Whether a formula can say what the op's results are.
bool tirx_can_trace(MlirOperation op);

// Gives each dimension of a product's result an axis, and its reduction the key axis.
const tirx_formula *tirx_trace_product(tirx_tracer *tracer, MlirOperation product);
// Traces an op that takes each element of a traced tensor once. NULL for any other.
const tirx_formula *tirx_trace_user(tirx_tracer *tracer, MlirOperation op);
// The first place at which the tensor was followed, or NULL.
const tirx_traced *tirx_traced_at(const tirx_tracer *tracer, MlirValue tensor);

#endif
