// The kinds of value that tile ops take, and the checks that their verifiers share.
#ifndef TIRX_DIALECTS_TILE_TYPES_H
#define TIRX_DIALECTS_TILE_TYPES_H

#include "dialects/kinds.h"
#include "dialects/layout/layout.h"
#include "dialects/tile/tile.h"

extern const tirx_op_def tirx_tile_launch_ops[], tirx_tile_access_ops[], tirx_tile_compute_ops[],
    tirx_tile_shape_ops[], tirx_tile_buffer_ops[], tirx_tile_thread_ops[];

extern const tirx_type_kind tirx_kind_element, tirx_kind_tile, tirx_kind_global, tirx_kind_buffer,
    tirx_kind_shared_buffer, tirx_kind_tensor_buffer;

// Of a tile or a buffer; a global may have too many dimensions. A scalar has rank 0 and is its own
// element.
tirx_shape tirx_verified_shape(MlirType type);
MlirType tirx_verified_element(MlirType type);
bool tirx_shapes_agree(const tirx_shape *left, const tirx_shape *right);

// Checks the layout of every tile and buffer that the op takes or gives. The parser does this for
// written types, but nothing does for the types that passes build.
bool tirx_verify_layouts(MlirOperation op);

bool tirx_verify_same_element(MlirOperation op, MlirType from, MlirType to);

// Checks layouts, and that the two types agree in shape and element.
bool tirx_verify_same_tile(MlirOperation op, MlirType from, MlirType to);

bool tirx_verify_in_launch(MlirOperation op);

// Reads `dims`, which picks `count` of `rank` dimensions in increasing order; by default the last.
bool tirx_verify_dims(MlirOperation op, int count, int64_t rank, int64_t *out_dims);

#endif
