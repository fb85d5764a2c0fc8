// Computes formulas on the tiles of a stream's kernel.
#ifndef TIRX_TRANSFORMS_FRONTEND_FORMULA_CODE_H
#define TIRX_TRANSFORMS_FRONTEND_FORMULA_CODE_H

#include "transforms/frontend/stream.h"
#include "transforms/frontend/tiled_value.h"

// One place in the kernel. Its row axis counts through the rows of all of a group.
typedef struct tirx_formula_code {
  tirx_nest nest;
  const tirx_stream *stream;
  struct tirx_formula_code *outer; // If set, what does not vary with the key is computed there.
  bool is_at_origin;               // Whether the row and the key are zero.
  tirx_map values;
} tirx_formula_code;

void tirx_formula_bind(tirx_formula_code *code, const tirx_formula *formula, tirx_tiled value);
// A dot or a reduction must have been bound.
tirx_tiled tirx_formula_value(tirx_formula_code *code, const tirx_formula *formula);
void tirx_formula_store(tirx_formula_code *code, const tirx_traced *result, MlirValue memref);

tirx_tiled tirx_tiled_compare(tirx_nest *nest, const char *name, int64_t predicate, tirx_tiled left,
                              tirx_tiled right);

#endif
