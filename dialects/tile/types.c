#include "dialects/tile/types.h"

#include <inttypes.h>
#include <mlir-c/AffineMap.h>
#include <string.h>

enum { MAX_TILE_ELEMENTS = 1 << 30 };

bool tirx_type_is_element(MlirType type) {
  if (!mlirTypeIsAInteger(type))
    return mlirTypeIsAIndex(type) || mlirTypeIsAF16(type) || mlirTypeIsABF16(type) ||
           mlirTypeIsAF32(type) || mlirTypeIsAF64(type) || mlirTypeIsAFloat8E4M3FN(type) ||
           mlirTypeIsAFloat8E5M2(type) || mlirTypeIsAFloat8E8M0FNU(type);
  unsigned width = mlirIntegerTypeGetWidth(type);
  return mlirIntegerTypeIsSignless(type) &&
         (width == 1 || width == 8 || width == 16 || width == 32 || width == 64);
}

static bool has_tile_shape(MlirType type, int max_rank) {
  int64_t rank = mlirShapedTypeGetRank(type), size = 1;
  for (int64_t d = 0; d < rank; d++) {
    int64_t extent = mlirShapedTypeGetDimSize(type, d);
    if (extent < 1 || extent > MAX_TILE_ELEMENTS / size)
      return false;
    size *= extent;
  }
  return rank <= max_rank && tirx_type_is_element(mlirShapedTypeGetElementType(type));
}

static bool is_tile(MlirType type) {
  if (!mlirTypeIsARankedTensor(type) || !has_tile_shape(type, TIRX_MAX_TILE_RANK))
    return false;
  MlirAttribute encoding = mlirRankedTensorTypeGetEncoding(type);
  return mlirAttributeIsNull(encoding) || tirx_attr_is_layout(encoding);
}

static bool states_no_layout(MlirType memref) {
  MlirAttribute layout = mlirMemRefTypeGetLayout(memref);
  return mlirAttributeIsAAffineMap(layout) &&
         mlirAffineMapIsIdentity(mlirAffineMapAttrGetValue(layout));
}

static bool is_global(MlirType type) {
  if (!mlirTypeIsAMemRef(type) || !mlirAttributeIsNull(mlirMemRefTypeGetMemorySpace(type)))
    return false;
  return states_no_layout(type) || mlirAttributeIsAStridedLayout(mlirMemRefTypeGetLayout(type));
}

// A ring of tiles has one more dimension than they do.
static bool is_buffer(MlirType type) {
  return tirx_memref_space(type) != TIRX_SPACE_GLOBAL &&
         has_tile_shape(type, TIRX_MAX_TILE_RANK + 1) &&
         (states_no_layout(type) || tirx_attr_is_layout(mlirMemRefTypeGetLayout(type)));
}

static bool is_shared_buffer(MlirType type) {
  return is_buffer(type) && tirx_memref_space(type) == TIRX_SPACE_SHARED;
}

static bool is_tensor_buffer(MlirType type) {
  return is_buffer(type) && tirx_memref_space(type) == TIRX_SPACE_TENSOR;
}

const tirx_type_kind tirx_kind_element = {"a tile's element", tirx_type_is_element};
const tirx_type_kind tirx_kind_tile = {
    "a tile (a static, non-empty tensor of rank at most 5, of i1 to i64, index, f16, bf16, f32, "
    "f64 or an 8-bit float)",
    is_tile};
const tirx_type_kind tirx_kind_global = {
    "a global (a ranked, strided memref in the default memory space)", is_global};
const tirx_type_kind tirx_kind_buffer = {
    "a buffer (a static memref with a #tile.space, and a #layout.tile or no layout)", is_buffer};
const tirx_type_kind tirx_kind_shared_buffer = {"a buffer in shared memory", is_shared_buffer};
const tirx_type_kind tirx_kind_tensor_buffer = {"a buffer in tensor memory", is_tensor_buffer};

tirx_shape tirx_verified_shape(MlirType type) {
  tirx_shape shape = {.rank = mlirTypeIsAShaped(type) ? (int)mlirShapedTypeGetRank(type) : 0};
  for (int d = 0; d < shape.rank; d++)
    shape.extents[d] = mlirShapedTypeGetDimSize(type, d);
  return shape;
}

MlirType tirx_verified_element(MlirType type) {
  return mlirTypeIsAShaped(type) ? mlirShapedTypeGetElementType(type) : type;
}

bool tirx_shapes_agree(const tirx_shape *left, const tirx_shape *right) {
  return left->rank == right->rank &&
         memcmp(left->extents, right->extents, (size_t)left->rank * sizeof(int64_t)) == 0;
}

static bool verify_layout(MlirOperation op, MlirType type) {
  MlirAttribute layout = {NULL};
  tirx_layout_storage storage = TIRX_STORAGE_REGISTERS;
  if (is_tile(type)) {
    layout = mlirRankedTensorTypeGetEncoding(type);
  } else if (is_buffer(type) && !states_no_layout(type)) {
    layout = mlirMemRefTypeGetLayout(type);
    storage = is_shared_buffer(type) ? TIRX_STORAGE_SHARED : TIRX_STORAGE_TENSOR;
  }
  if (mlirAttributeIsNull(layout))
    return true;
  tirx_shape shape = tirx_verified_shape(type);
  tirx_short_text reason;
  return tirx_layout_attr_suits(layout, storage, &shape, &reason) ||
         tirx_emit_op_error(op, "cannot use %s: %s", tirx_type_text(type).text, reason.text);
}

bool tirx_verify_layouts(MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (!verify_layout(op, operand_type(op, i)))
      return false;
  return mlirOperationGetNumResults(op) == 0 || verify_layout(op, result_type(op));
}

bool tirx_verify_same_element(MlirOperation op, MlirType from, MlirType to) {
  MlirType before = tirx_verified_element(from), after = tirx_verified_element(to);
  return mlirTypeEqual(before, after) ||
         tirx_emit_op_error(op, "cannot change the element type from %s to %s: use an arith cast",
                            tirx_type_text(before).text, tirx_type_text(after).text);
}

bool tirx_verify_same_tile(MlirOperation op, MlirType from, MlirType to) {
  tirx_shape before = tirx_verified_shape(from), after = tirx_verified_shape(to);
  if (!tirx_shapes_agree(&before, &after))
    return tirx_emit_op_error(op, "cannot change the shape, from %s to %s",
                              tirx_type_text(from).text, tirx_type_text(to).text);
  return tirx_verify_same_element(op, from, to) && tirx_verify_layouts(op);
}

bool tirx_verify_in_launch(MlirOperation op) {
  return is_inside(op, "tile.launch") || tirx_emit_op_error(op, "must be inside a 'tile.launch'");
}

bool tirx_verify_dims(MlirOperation op, int count, int64_t rank, int64_t *out_dims) {
  MlirAttribute dims = attribute_named(op, "dims");
  if (count > rank)
    return tirx_emit_op_error(op, "cannot map %d dimensions onto %" PRId64, count, rank);
  if (dims.ptr && mlirDenseArrayGetNumElements(dims) != count)
    return tirx_emit_op_error(op, "needs %d entries in 'dims', not %td", count,
                              mlirDenseArrayGetNumElements(dims));
  for (int d = 0; d < count; d++) {
    out_dims[d] = dims.ptr ? mlirDenseI64ArrayGetElement(dims, d) : rank - count + d;
    if (out_dims[d] <= (d ? out_dims[d - 1] : -1) || out_dims[d] >= rank)
      return tirx_emit_op_error(op, "needs 'dims' to increase strictly, from 0 to %" PRId64,
                                rank - 1);
  }
  return true;
}
