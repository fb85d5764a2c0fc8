// Runs a program of the tile stage on the host, a whole tile at a time. Every float is a double.
#ifndef TIRX_EVALUATE_EVALUATE_H
#define TIRX_EVALUATE_EVALUATE_H

#include "bridge/bridge.h"

// An integer is sign-extended from its width, so an i1 that is true is -1.
typedef union {
  double real;
  int64_t integer;
} tirx_cell;

// Dense and row-major. A scalar has rank 0.
typedef struct {
  int rank;
  const int64_t *sizes;
  tirx_cell *cells;
} tirx_cell_array;

typedef struct {
  const char *entry;
  size_t count;
  const tirx_cell_array *arrays; // the arguments, which it may write, and then the results
} tirx_evaluation;

// Returns false, having emitted a located error, at an op that it cannot evaluate.
bool tirx_evaluate_module(MlirOperation module, const tirx_evaluation *evaluation);

#endif
