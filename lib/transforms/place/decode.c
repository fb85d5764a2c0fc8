// Where tensor cores cannot apply block scales, threads turn the operands into bf16. That is exact:
// an element times its scale has at most 6 significant bits.
#include "analysis/products.h"
#include "transforms/place/place.h"

enum { NIBBLE_BITS = 4, E2M1_SIGN = 8, F32_SIGN_SHIFT = 28, F32_MAGNITUDE_SHIFT = 22 };

static MlirValue convert(tirx_builder *b, const char *name, MlirValue tile, MlirType element) {
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  return tirx_value(b, name, tirx_tile_type(&shape, element), 1, &tile);
}

static MlirValue transpose(tirx_builder *b, MlirValue tile) {
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  shape = (tirx_shape){2, {shape.extents[1], shape.extents[0]}};
  return tirx_value(b, "tile.transpose", tirx_tile_type(&shape, tirx_element(tirx_type(tile))), 1,
                    &tile);
}

// Repeats each element along a new dimension, after dimension `k`.
static MlirValue repeat(tirx_builder *b, MlirValue tile, int k, int64_t count) {
  tirx_shape from = tirx_shape_of(tirx_type(tile));
  tirx_shape shape = {3,
                      {from.extents[0], k ? from.extents[1] : count, k ? count : from.extents[1]}};
  MlirValue repeated = tirx_value(b, "tile.broadcast",
                                  tirx_tile_type(&shape, tirx_element(tirx_type(tile))), 1, &tile);
  tirx_set_array(tirx_definition(repeated), "dims", 2, (int64_t[]){0, k ? 1 : 2});
  return repeated;
}

// Makes that new dimension part of `k`.
static MlirValue merge(tirx_builder *b, MlirValue tile, int k) {
  tirx_shape from = tirx_shape_of(tirx_type(tile)), shape = {2, {from.extents[0], from.extents[2]}};
  shape.extents[k] *= from.extents[1];
  return tirx_value(b, "tile.reshape", tirx_tile_type(&shape, tirx_element(tirx_type(tile))), 1,
                    &tile);
}

// With its bits in an f32's places, a code stands for 2^-126 of its value, subnormals included.
static MlirValue unpack_e2m1(tirx_builder *b, MlirValue bytes, int k) {
  MlirValue codes = repeat(b, convert(b, "arith.extui", bytes, tirx_integer_type(b, 32)), k, 2);
  MlirValue half = tirx_value(b, "tile.iota", tirx_type(codes), TIRX_NONE);
  tirx_set_integer(tirx_definition(half), "axis", k + 1);
  codes = merge(b, tirx_binary(b, "arith.shrui", codes, tirx_mul_by(b, half, NIBBLE_BITS)), k);
  MlirValue sign = tirx_and(b, codes, tirx_int(b, tirx_type(codes), E2M1_SIGN));
  MlirValue magnitude = tirx_and(b, codes, tirx_int(b, tirx_type(codes), E2M1_SIGN - 1));
  sign = tirx_mul_by(b, sign, INT64_C(1) << F32_SIGN_SHIFT);
  MlirValue bits = tirx_or(b, sign, tirx_mul_by(b, magnitude, INT64_C(1) << F32_MAGNITUDE_SHIFT));
  MlirValue tiny = convert(b, "arith.bitcast", bits, mlirF32TypeGet(b->run->context));
  return tirx_binary(b, "arith.mulf", tiny, tirx_number(b, tirx_type(tiny), 0x1p126));
}

// The work is done in the order in which the operand was loaded.
static MlirValue decode(tirx_builder *b, MlirOperation mma, int position) {
  MlirType f32 = mlirF32TypeGet(b->run->context);
  bool is_transposed;
  MlirValue tile = tirx_place_untransposed(tirx_operand(mma, position), &is_transposed);
  MlirValue scales = tirx_scales_of(mma, position);
  int k = is_transposed ? position : !position;
  tile = tirx_operand_format(mma, position) == TIRX_FORMAT_E2M1
             ? unpack_e2m1(b, tile, k)
             : convert(b, "arith.extf", tile, f32);
  scales = convert(b, "arith.extf", is_transposed ? transpose(b, scales) : scales, f32);
  int64_t block =
      tirx_shape_of(tirx_type(tile)).extents[k] / tirx_shape_of(tirx_type(scales)).extents[k];
  tile = tirx_binary(b, "arith.mulf", tile, merge(b, repeat(b, scales, k, block), k));
  tile = convert(b, "arith.truncf", tile, mlirBF16TypeGet(b->run->context));
  return is_transposed ? transpose(b, tile) : tile;
}

void tirx_place_decode(tirx_run *run, MlirOperation mma) {
  const char *reason;
  if (!tirx_scales_of(mma, 0).ptr || tirx_suits_tensor_cores(run, mma, &reason))
    return;
  if (tirx_text_is(mma, "dispatch", "tcgen05") || !tirx_is_tile(tirx_operand(mma, 0)) ||
      !tirx_is_tile(tirx_operand(mma, 1)))
    tirx_fail(run, mma, "tensor cores cannot apply this product's scales: %s", reason);
  tirx_emit_remark(tirx_remark_location(mma), "this product is decoded to bf16: %s", reason);
  tirx_builder b = tirx_before(run, mma);
  MlirValue left = decode(&b, mma, 0), right = decode(&b, mma, 1);
  mlirOperationSetOperands(mma, TIRX_VALUES(left, right, tirx_operand(mma, 2)));
  tirx_set(mma, "format", mlirAttributeGetNull());
}
