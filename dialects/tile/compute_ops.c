// Matrix products and reductions.
#include "dialects/tile/types.h"

#include <string.h>

static bool is_tile_or_shared_buffer(MlirType type) {
  return tirx_kind_tile.accepts(type) || tirx_kind_shared_buffer.accepts(type);
}

static const tirx_type_kind factor = {"a tile or a buffer in shared memory",
                                      is_tile_or_shared_buffer};

static bool widens(MlirType from, MlirType to) {
  if (mlirTypeIsAFloat(from) && mlirTypeIsAFloat(to))
    return mlirFloatTypeGetWidth(from) < mlirFloatTypeGetWidth(to);
  return mlirTypeIsAInteger(from) && mlirTypeIsAInteger(to) &&
         mlirIntegerTypeGetWidth(from) < mlirIntegerTypeGetWidth(to);
}

static bool is_float8_factor(MlirType type) {
  return mlirTypeIsAFloat8E4M3FN(type) || mlirTypeIsAFloat8E5M2(type);
}

static bool verify_product(MlirOperation op) {
  tirx_shape a = tirx_verified_shape(operand_type(op, 0));
  tirx_shape b = tirx_verified_shape(operand_type(op, 1));
  tirx_shape sum = tirx_verified_shape(operand_type(op, 2));
  if (a.rank != 2 || b.rank != 2 || sum.rank != 2)
    return tirx_emit_op_error(op, "takes operands of rank 2");
  if (a.extents[1] != b.extents[0])
    return tirx_emit_op_error(op, "needs as many columns in 'a' as rows in 'b'");
  if (sum.extents[0] != a.extents[0] ||
      sum.extents[1] != b.extents[1] * (has_attribute(op, "paired") ? 2 : 1))
    return tirx_emit_op_error(op,
                              "needs an accumulator with the rows of 'a' and the columns of 'b'");
  MlirType element = tirx_verified_element(operand_type(op, 0));
  MlirType accumulated = tirx_verified_element(operand_type(op, 2));
  MlirType other = tirx_verified_element(operand_type(op, 1));
  if (!mlirTypeEqual(element, other) && !(is_float8_factor(element) && is_float8_factor(other)))
    return tirx_emit_op_error(op, "needs 'a' and 'b' to have one element type: use an arith cast");
  if (has_keyword(op, "format", "tf32") && !mlirTypeIsAF32(element))
    return tirx_emit_op_error(op, "can read only f32 as tf32");
  if (!has_keyword(op, "format", "e2m1") && !mlirTypeEqual(element, accumulated) &&
      !widens(element, accumulated))
    return tirx_emit_op_error(op, "cannot accumulate %s in %s: use the same type or a wider one",
                              tirx_type_text(element).text, tirx_type_text(accumulated).text);
  return tirx_verify_layouts(op);
}

// The scales of `a` and `b` are operands `first` and the next, of `count` in all.
static bool verify_scales(MlirOperation op, intptr_t first, intptr_t count) {
  enum { MX_BLOCK = 32, NV_BLOCK = 16 };
  bool is_packed = has_keyword(op, "format", "e2m1");
  if (mlirOperationGetNumOperands(op) == first)
    return !is_packed || tirx_emit_op_error(op, "needs scales for e2m1");
  if (mlirOperationGetNumOperands(op) != first + count)
    return tirx_emit_op_error(op, "needs %td operands after 'scales'", count);
  MlirType element = tirx_verified_element(operand_type(op, 0));
  if (is_packed ? !mlirTypeIsAInteger(element) || mlirIntegerTypeGetWidth(element) != 8
                : !is_float8_factor(element))
    return tirx_emit_op_error(op, "can scale f8E4M3FN, f8E5M2, and i8 'as e2m1', but not %s",
                              tirx_type_text(element).text);
  if (!mlirTypeIsAF32(tirx_verified_element(operand_type(op, 2))))
    return tirx_emit_op_error(op, "needs an accumulator of f32 with scales");
  MlirType scale = tirx_verified_element(operand_type(op, first));
  if (!mlirTypeEqual(scale, tirx_verified_element(operand_type(op, first + 1))) ||
      !(mlirTypeIsAFloat8E8M0FNU(scale) || (is_packed && mlirTypeIsAFloat8E4M3FN(scale))))
    return tirx_emit_op_error(op, "needs both scales to be f8E8M0FNU, or with e2m1 both f8E4M3FN");
  int block = mlirTypeIsAFloat8E8M0FNU(scale) ? MX_BLOCK : NV_BLOCK;
  for (int side = 0; side < 2; side++) {
    tirx_shape elements = tirx_verified_shape(operand_type(op, side));
    tirx_shape covered = tirx_verified_shape(operand_type(op, first + side));
    elements.extents[!side] *= is_packed ? 2 : 1;
    covered.extents[!side] *= block;
    if (!tirx_shapes_agree(&elements, &covered))
      return tirx_emit_op_error(op, "needs a scale for every %d elements in each %s", block,
                                side ? "column of 'b'" : "row of 'a'");
  }
  return true;
}

static bool may_take_sum_in_flight(MlirOpOperand use) {
  MlirOperation user = mlirOpOperandGetOwner(use);
  if (op_is_named(user, "tile.mma"))
    return has_attribute(user, "async") && mlirOpOperandGetOperandNumber(use) == 2;
  return op_is_named(user, "async_barrier.wait_mma") || op_is_named(user, "scf.yield") ||
         op_is_named(user, "scf.for");
}

static bool verify_promoted(MlirOperation op) {
  MlirType sums = operand_type(op, 2);
  if (!has_keyword(op, "dispatch", "wgmma") ||
      !is_float8_factor(tirx_verified_element(operand_type(op, 0))) ||
      !mlirTypeIsAF32(tirx_verified_element(sums)) || !mlirRankedTensorTypeGetEncoding(sums).ptr)
    return tirx_emit_op_error(op, "can be promoted only with the dispatch wgmma, 8-bit floats and "
                                  "an f32 accumulator that has a layout");
  intptr_t scales = mlirOperationGetNumOperands(op) - 3;
  return !scales || (scales == 1 && mlirTypeEqual(operand_type(op, 3), sums)) ||
         tirx_emit_op_error(op, "takes one tile of scales if promoted, of the accumulator's type");
}

static bool verify_mma(MlirOperation op) {
  if (!verify_product(op) ||
      !(has_attribute(op, "promoted") ? verify_promoted(op) : verify_scales(op, 3, 2)))
    return false;
  if (!has_attribute(op, "async"))
    return true;
  if (!has_keyword(op, "dispatch", "wgmma"))
    return tirx_emit_op_error(op, "can be async only with the dispatch wgmma");
  for (MlirOpOperand use = mlirValueGetFirstUse(mlirOperationGetResult(op, 0));
       !mlirOpOperandIsNull(use); use = mlirOpOperandGetNextUse(use))
    if (!may_take_sum_in_flight(use))
      return tirx_emit_op_error(
          mlirOpOperandGetOwner(use),
          "uses the result of an async 'tile.mma' that may be in flight: pass "
          "it through 'async_barrier.wait_mma'");
  return true;
}

// Waits count the products in flight, so none may be merged, dropped or moved past a wait.
static void mma_effects(MlirOperation op, tirx_effect_callback callback, void *user_data) {
  if (has_attribute(op, "async"))
    callback(TIRX_EFFECT_READ | TIRX_EFFECT_WRITE, (MlirValue){NULL}, user_data);
}

static bool verify_mma_into(MlirOperation op) {
  MlirType sum = tirx_verified_element(operand_type(op, 2));
  if (!mlirTypeIsAF32(sum) && !(mlirTypeIsAInteger(sum) && mlirIntegerTypeGetWidth(sum) == 32))
    return tirx_emit_op_error(op, "needs an accumulator of f32 or i32");
  MlirType element = tirx_verified_element(operand_type(op, 0));
  if (tirx_memref_space(operand_type(op, 0)) == TIRX_SPACE_TENSOR && !mlirTypeIsAF16(element) &&
      !mlirTypeIsABF16(element))
    return tirx_emit_op_error(op, "can take 'a' from tensor memory only if it is f16 or bf16");
  if (!verify_product(op) || !verify_scales(op, 4, 3))
    return false;
  for (intptr_t i = 4; i < mlirOperationGetNumOperands(op); i++)
    if (tirx_memref_space(operand_type(op, i)) != (i < 6 ? TIRX_SPACE_SHARED : TIRX_SPACE_TENSOR))
      return tirx_emit_op_error(
          op, "needs two buffers of scales in shared memory, and one in tensor memory");
  return true;
}

static bool has_any_kind(MlirOperation op, const char *const *kinds) {
  while (*kinds && !has_keyword(op, "kind", *kinds))
    kinds++;
  return *kinds != NULL;
}

static bool verify_reduce(MlirOperation op) {
  static const char *const float_only[] = {"maxnum", "minnum", NULL};
  static const char *const integer_only[] = {"umax", "umin", "and", "or", "xor", NULL};
  MlirType source = operand_type(op, 0), element = tirx_verified_element(source);
  if (has_any_kind(op, mlirTypeIsAFloat(element) ? integer_only : float_only))
    return tirx_emit_op_error(op, "of kind %s does not apply to %s",
                              tirx_attribute_text(attribute_named(op, "kind")).text,
                              tirx_type_text(element).text);
  tirx_shape kept = tirx_verified_shape(source), result = tirx_verified_shape(result_type(op));
  int64_t axis = integer_attribute_or(op, "axis", 0);
  if (axis >= kept.rank)
    return tirx_emit_op_error(op, "needs an axis below the source's rank, %d", kept.rank);
  kept.rank--;
  memmove(&kept.extents[axis], &kept.extents[axis + 1],
          (size_t)(kept.rank - axis) * sizeof(int64_t));
  if (!tirx_shapes_agree(&kept, &result))
    return tirx_emit_op_error(op, "must give the source's shape without the reduced axis");
  return tirx_verify_same_element(op, source, result_type(op)) && tirx_verify_layouts(op);
}

const tirx_op_def tirx_tile_compute_ops[] = {
    {.name = "tile.mma",
     .summary = "Adds a matrix product to an accumulator",
     .description =
         "`a` is M×K and `b` is K×N, of one element type, except that f8E4M3FN and f8E5M2 mix. The "
         "accumulator has that type, or a wider float or signed integer. `as tf32` lets tensor "
         "cores ignore the last 13 bits of f32 operands. `as e2m1` reads each i8 as two 4-bit "
         "floats along K, the low half first.\n\n"
         "With `scales`, an M×S and an S×N tile, each block of elements along K is multiplied by "
         "its scale, and the accumulator is f32. A block is 32 elements with f8E8M0FNU scales "
         "(mxfp8, mxfp4), or 16 of e2m1 with f8E4M3FN scales, which must not be negative "
         "(nvfp4).\n\n"
         "An `async` product, by `wgmma` only, stays in flight: until `async_barrier.wait_mma`, "
         "its result may only be carried by a loop or be the accumulator of another such "
         "product.\n\n"
         "wgmma sums fp8 products in fewer bits than f32 has, so they are summed from zero in "
         "pieces, and each piece is added in f32, unless the product is `async`. A `promoted` one "
         "always is, with pieces as wide as the registers allow, and its `scales` is one tile that "
         "multiplies each piece. If it is also `async`, only its last piece stays in flight: its "
         "`scf.for` yields it, and a wait of its own, with nothing pending, adds that piece in the "
         "next iteration and after the loop.",
     .example = "%next = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64x256xbf16> -> "
                "tensor<128x256xf32>",
     .syntax =
         "($dispatch^)? (`async` $async^)? (`promoted` $promoted^)? $a `,` $b `,` $accumulator "
         "(`as` $format^)? (`scales` $scales^)? attr-dict `:` type($a) `,` type($b) (`,` "
         "type($scales)^)? `->` type($result)",
     .operands = {{"a", &factor, .effects = TIRX_EFFECT_READ},
                  {"b", &factor, .effects = TIRX_EFFECT_READ},
                  {"accumulator", &tirx_kind_tile, .type_of = "result"},
                  {"scales", &tirx_kind_tile, TIRX_VARIADIC}},
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"dispatch", TIRX_KEYWORDS("plain", "wgmma", "tcgen05"), TIRX_OPTIONAL},
                    {"async", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"promoted", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"format", TIRX_KEYWORDS("tf32", "e2m1"), TIRX_OPTIONAL}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_mma,
     .more_effects = mma_effects},

    {.name = "tile.mma_into",
     .summary = "Adds a matrix product to an accumulator in tensor memory",
     .description =
         "By tcgen05, asynchronously. When `accumulate` is false the product replaces "
         "the accumulator, which is of f32 or i32. An `a` of f16 or bf16 may be in tensor "
         "memory too. A `paired` product is issued by the "
         "first CTA of a pair, for both: each has its own rows of `a` and of the "
         "accumulator, and `b` is its half of the columns. `format` and the first two "
         "`scales` are as for `tile.mma`, but in shared memory. The third is the tensor "
         "memory that the op copies them to, and that nothing else may use.",
     .example = "tile.mma_into %buffer, %right, %sums accumulate %flag : memref<128x64xbf16, "
                "#shared, #tile.space<shared>>, memref<64x128xbf16, #shared, #tile.space<shared>>, "
                "memref<128x128xf32, #tensor, #tile.space<tensor>>",
     .syntax = "(`paired` $paired^)? $a `,` $b `,` $accumulator `accumulate` $accumulate (`as` "
               "$format^)? (`scales` $scales^)? attr-dict `:` type($a) `,` type($b) `,` "
               "type($accumulator) (`,` type($scales)^)?",
     .operands = {{"a", &tirx_kind_buffer, .effects = TIRX_EFFECT_READ},
                  {"b", &tirx_kind_shared_buffer, .effects = TIRX_EFFECT_READ},
                  {"accumulator", &tirx_kind_tensor_buffer,
                   .effects = TIRX_EFFECT_READ | TIRX_EFFECT_WRITE},
                  {"accumulate", &tirx_kind_bool},
                  {"scales", &tirx_kind_buffer, TIRX_VARIADIC,
                   .effects = TIRX_EFFECT_READ | TIRX_EFFECT_WRITE}},
     .attributes = {{"paired", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"format", TIRX_KEYWORDS("tf32", "e2m1"), TIRX_OPTIONAL}},
     .verify = verify_mma_into},

    {.name = "tile.reduce",
     .summary = "Combines a tile's elements along one axis",
     .description =
         "The result lacks that axis. `max` and `min` propagate NaN on floats and are signed on "
         "integers; `maxnum` and `minnum` pass over NaN. `scratch` is where warps exchange their "
         "partial results. With `cluster`, each CTA of the cluster has a part of the axis; all "
         "of them must run the op, and all get the result.",
     .example = "%peak = tile.reduce max %sum axis 1 : tensor<128x256xf32> -> tensor<128xf32>",
     .syntax = "(`cluster` $cluster^)? $kind $source `axis` $axis attr-dict `:` type($source) `->` "
               "type($result) "
               "(`scratch` $scratch^ `:` type($scratch))?",
     .operands = {{"source", &tirx_kind_tile},
                  {"scratch", &tirx_kind_shared_buffer, TIRX_OPTIONAL,
                   .effects = TIRX_EFFECT_READ | TIRX_EFFECT_WRITE}},
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"kind", TIRX_KEYWORDS("add", "mul", "max", "min", "maxnum", "minnum", "umax",
                                           "umin", "and", "or", "xor")},
                    {"cluster", &tirx_kind_unit, TIRX_OPTIONAL},
                    {"axis", &tirx_kind_count}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_reduce},
    {0},
};
