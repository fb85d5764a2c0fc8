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
  if (!mlirTypeEqual(element, tirx_verified_element(operand_type(op, 1))))
    return tirx_emit_op_error(op, "needs 'a' and 'b' to have one element type: use an arith cast");
  if (!mlirTypeEqual(element, accumulated) && !widens(element, accumulated))
    return tirx_emit_op_error(op, "cannot accumulate %s in %s: use the same type or a wider one",
                              tirx_type_text(element).text, tirx_type_text(accumulated).text);
  return tirx_verify_layouts(op);
}

static bool may_take_sum_in_flight(MlirOpOperand use) {
  MlirOperation user = mlirOpOperandGetOwner(use);
  if (op_is_named(user, "tile.mma"))
    return has_attribute(user, "async") && mlirOpOperandGetOperandNumber(use) == 2;
  return op_is_named(user, "async_barrier.wait_mma") || op_is_named(user, "scf.yield") ||
         op_is_named(user, "scf.for");
}

static bool verify_mma(MlirOperation op) {
  if (!verify_product(op))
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
  if (!mlirTypeIsAF32(tirx_verified_element(operand_type(op, 2))))
    return tirx_emit_op_error(op, "needs an accumulator of f32");
  return verify_product(op);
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
         "`a` is M×K and `b` is K×N, of one element type. The accumulator has that type, or a "
         "wider "
         "float or signed integer. An `async` product, by `wgmma` only, stays in flight: until "
         "`async_barrier.wait_mma`, its result may only be carried by a loop or be the accumulator "
         "of another such product.",
     .example = "%next = tile.mma %x, %y, %sum : tensor<128x64xbf16>, tensor<64x256xbf16> -> "
                "tensor<128x256xf32>",
     .syntax = "($dispatch^)? (`async` $async^)? $a `,` $b `,` $accumulator attr-dict `:` type($a) "
               "`,` type($b) `->` type($result)",
     .operands = {{"a", &factor, .effects = TIRX_EFFECT_READ},
                  {"b", &factor, .effects = TIRX_EFFECT_READ},
                  {"accumulator", &tirx_kind_tile, .type_of = "result"}},
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"dispatch", TIRX_KEYWORDS("plain", "wgmma", "tcgen05"), TIRX_OPTIONAL},
                    {"async", &tirx_kind_unit, TIRX_OPTIONAL}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_mma,
     .more_effects = mma_effects},

    {.name = "tile.mma_into",
     .summary = "Adds a matrix product to an accumulator in tensor memory",
     .description = "By tcgen05, asynchronously. When `accumulate` is false the product replaces "
                    "the accumulator, which is of f32. A `paired` product is issued by the first "
                    "CTA of a pair, "
                    "for both: each has its own rows of `a` and of the accumulator, and `b` is its "
                    "half of the columns.",
     .example = "tile.mma_into %buffer, %right, %sums accumulate %flag : memref<128x64xbf16, "
                "#shared, #tile.space<shared>>, memref<64x128xbf16, #shared, #tile.space<shared>>, "
                "memref<128x128xf32, #tensor, #tile.space<tensor>>",
     .syntax = "(`paired` $paired^)? $a `,` $b `,` $accumulator `accumulate` $accumulate attr-dict "
               "`:` type($a) `,` "
               "type($b) `,` type($accumulator)",
     .operands = {{"a", &tirx_kind_shared_buffer, .effects = TIRX_EFFECT_READ},
                  {"b", &tirx_kind_shared_buffer, .effects = TIRX_EFFECT_READ},
                  {"accumulator", &tirx_kind_tensor_buffer,
                   .effects = TIRX_EFFECT_READ | TIRX_EFFECT_WRITE},
                  {"accumulate", &tirx_kind_bool}},
     .attributes = {{"paired", &tirx_kind_unit, TIRX_OPTIONAL}},
     .verify = verify_mma_into},

    {.name = "tile.reduce",
     .summary = "Combines a tile's elements along one axis",
     .description =
         "The result lacks that axis. `max` and `min` propagate NaN on floats and are signed on "
         "integers; `maxnum` and `minnum` pass over NaN. `scratch` is where warps exchange their "
         "partial results.",
     .example = "%peak = tile.reduce max %sum axis 1 : tensor<128x256xf32> -> tensor<128xf32>",
     .syntax = "$kind $source `axis` $axis attr-dict `:` type($source) `->` type($result) "
               "(`scratch` $scratch^ `:` type($scratch))?",
     .operands = {{"source", &tirx_kind_tile},
                  {"scratch", &tirx_kind_shared_buffer, TIRX_OPTIONAL,
                   .effects = TIRX_EFFECT_READ | TIRX_EFFECT_WRITE}},
     .results = {{"result", &tirx_kind_tile}},
     .attributes = {{"kind", TIRX_KEYWORDS("add", "mul", "max", "min", "maxnum", "minnum", "umax",
                                           "umin", "and", "or", "xor")},
                    {"axis", &tirx_kind_count}},
     .traits = TIRX_TRAIT_PURE,
     .verify = verify_reduce},
    {0},
};
