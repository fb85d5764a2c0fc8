// The tile dialect: kernels, and operations on whole tiles.
#ifndef TIRX_DIALECTS_TILE_TILE_H
#define TIRX_DIALECTS_TILE_TILE_H

#include "bridge/dialect.h"

extern const tirx_dialect_def tirx_tile_dialect;

// On an exp or exp2, and on an arith.mulf; the dialect's description says what they mean.
#define TIRX_POLYNOMIAL_ATTRIBUTE "tile.polynomial"
#define TIRX_SKIP_ONES_ATTRIBUTE "tile.skip_ones"

typedef enum { TIRX_SPACE_GLOBAL, TIRX_SPACE_SHARED, TIRX_SPACE_TENSOR } tirx_space;

// Null, which is a memref's default, for TIRX_SPACE_GLOBAL.
MlirAttribute tirx_space_attr_get(MlirContext context, tirx_space space);
// TIRX_SPACE_GLOBAL for any type that is not a memref in a #tile.space.
tirx_space tirx_memref_space(MlirType type);

// Whether a tile can have elements of this type, and those types, for messages.
bool tirx_type_is_element(MlirType type);
#define TIRX_ELEMENT_NAMES                                                                         \
  "i1, i8, i16, i32, i64, index, f16, bf16, f32, f64, f8E4M3FN, f8E5M2 and f8E8M0FNU"

#endif
