// Holds a run's outputs against the same source program, evaluated on the host in float64.

#ifndef TIRX_RUN_ACCURACY_H
#define TIRX_RUN_ACCURACY_H

#include "operands.h"

/// Start from {0}.
typedef struct tirx_reference {
  size_t count;
  tirx_array *arrays; ///< of f64 or i64, for each argument and result
} tirx_reference;

/// Runs on the arguments that `given` holds, so before its own launch overwrites any.
tirx_error *tirx_reference_evaluate(tirx_reference *reference, const tirx_run_options *options,
                                    const tirx_run_operands *given);
void tirx_reference_clear(tirx_reference *reference);

/// Prints a line for each output.
void tirx_print_accuracy(const tirx_run_operands *actual, const tirx_reference *reference);

#endif
