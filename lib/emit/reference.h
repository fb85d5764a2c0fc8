// The value of a source program when every float in it is an f64.
#ifndef TIRX_EMIT_REFERENCE_H
#define TIRX_EMIT_REFERENCE_H

#include "emit/bytes.h"
#include "evaluate/evaluate.h"

// Widens the source, takes it to the tile stage and evaluates that. Appends any errors.
bool tirx_evaluate_source(const char *name, MlirStringRef source, const char *arch,
                          const tirx_evaluation *evaluation, tirx_bytes *diagnostics);

#endif
