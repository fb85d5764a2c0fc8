// Folds of ops on tensors that upstream's fusion lacks.
#ifndef TIRX_TRANSFORMS_FRONTEND_FOLDS_H
#define TIRX_TRANSFORMS_FRONTEND_FOLDS_H

#include "transforms/frontend/generic.h"

// Float arithmetic on uniform tensors becomes arithmetic on scalars, and needs no kernel.
void tirx_fold_uniform_ops(tirx_run *run, MlirOperation function);
// Reshapes that only add dimensions of one element become indexing, and if `also_dropping`, those
// that drop some. A reduction over one element becomes a parallel op.
void tirx_fold_unit_dimensions(tirx_run *run, MlirOperation function, bool also_dropping);
#endif
