#include "transforms/place/place.h"

#include "analysis/distribution.h"

enum { MAX_TILE_ELEMENTS = 1 << 18, MAX_NESTING = 32 };

static void check_type(tirx_run *run, MlirOperation op, MlirType type) {
  if (tirx_in_dialect(op, "async_barrier") || tirx_is(op, "tile.copy_in"))
    return;
  bool is_tile = mlirTypeIsARankedTensor(type);
  if (!tirx_type_is_element(is_tile || mlirTypeIsAMemRef(type) ? tirx_element(type) : type))
    tirx_fail(run, op,
              "a kernel cannot compute with %s; the supported elements are " TIRX_ELEMENT_NAMES,
              tirx_type_text(type).text);
  if (mlirTypeIsAShaped(type) &&
      mlirShapedTypeGetRank(type) > (is_tile ? TIRX_MAX_TILE_RANK : TIRX_MAX_RANK))
    tirx_fail(run, op, "%s has too many dimensions: a tile may have %d, and a memref %d",
              tirx_type_text(type).text, TIRX_MAX_TILE_RANK, TIRX_MAX_RANK);
  if (!is_tile)
    return;
  tirx_shape shape = tirx_shape_of(type);
  if (!mlirShapedTypeHasStaticShape(type) || tirx_shape_size(&shape) < 1 ||
      tirx_shape_size(&shape) > MAX_TILE_ELEMENTS)
    tirx_fail(run, op, "a tile must have a static shape of 1 to %d elements, unlike %s",
              MAX_TILE_ELEMENTS, tirx_type_text(type).text);
  if (mlirRankedTensorTypeGetEncoding(type).ptr && !tirx_has_layout(type))
    tirx_fail(run, op, "the encoding of a tile must be a #layout.tile");
}

static bool is_supported_op(MlirOperation op) {
  static const char *const dialects[] = {"arith", "math", "tile", "async_barrier"};
  static const char *const names[] = {"scf.for",      "scf.if",        "scf.while",
                                      "scf.yield",    "scf.condition", "memref.dim",
                                      "memref.load",  "memref.store",  "tensor.extract",
                                      "tensor.splat", "tensor.empty",  "ub.poison"};
  for (intptr_t i = 0; i < TIRX_COUNT(dialects); ++i)
    if (tirx_in_dialect(op, dialects[i]))
      return true;
  for (intptr_t i = 0; i < TIRX_COUNT(names); ++i)
    if (tirx_is(op, names[i]))
      return true;
  return false;
}

static void check_op(tirx_run *run, MlirOperation launch, MlirOperation op) {
  if (tirx_is(op, "scf.forall"))
    tirx_fail(run, op, "this scf.forall has not been distributed; run --tirx-distribute first");
  if (!is_supported_op(op))
    tirx_fail(run, op,
              "'%s' cannot run in a kernel; use tile, arith and math ops, scf.for, scf.if and "
              "scf.while",
              tirx_op_name(op));
  int nesting = 0;
  for (MlirOperation outer = op; outer.ptr != launch.ptr; outer = tirx_parent(outer))
    if (++nesting > MAX_NESTING)
      tirx_fail(run, op, "control flow in a kernel may nest %d deep", MAX_NESTING);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    check_type(run, op, tirx_type(tirx_operand(op, i)));
    if (tirx_lacks_buffer_layout(tirx_operand(op, i)) &&
        !tirx_is_defined_in(tirx_operand(op, i), launch))
      tirx_fail(run, op, "a buffer must come from a tile.alloc");
  }
  for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
    check_type(run, op, tirx_type(tirx_result(op, i)));
    if (tirx_is_memref(tirx_result(op, i)) && !tirx_in_dialect(op, "tile"))
      tirx_fail(run, op, "a kernel cannot choose among memrefs; choose among their tiles instead");
  }
}

// Copies the ops that make a foreign tile operand of `op` to `b`, each once.
static void copy_foreign_tile(tirx_builder *b, MlirOperation op, intptr_t position,
                              tirx_map *copies) {
  MlirValue tile = tirx_operand(op, position);
  MlirOperation team = tirx_team_of(b->before), source = tirx_definition(tile);
  if (!tirx_is_tile(tile) || tirx_is_defined_in(tile, team) || tirx_map_get(copies, tile.ptr))
    return;
  if (!source.ptr || !tirx_op_is_effect_free(source) || mlirOperationGetNumRegions(source))
    tirx_fail(b->run, op, "operand %d is a tile from outside the %s; load it inside", (int)position,
              tirx_is_defined_in(tile, tirx_enclosing(b->before, "tile.launch")) ? "role"
                                                                                 : "launch");
  for (intptr_t i = 0; i < tirx_operand_count(source); ++i)
    copy_foreign_tile(b, source, i, copies);
  tirx_clone(b, source, copies);
}

// Constants and the like may have been hoisted to the host, which has no tiles, or out of a role,
// whose threads hold only their own.
static void pull_in_tiles(tirx_run *run, MlirOperation op) {
  tirx_builder b = tirx_before(run, op);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    tirx_map copies = {0};
    copy_foreign_tile(&b, op, i, &copies);
    if (copies.count)
      mlirOperationSetOperand(op, i, tirx_mapped(&copies, tirx_operand(op, i)));
  }
}

static MlirType in_f32(MlirType tile) {
  tirx_shape shape = tirx_shape_of(tile);
  return mlirRankedTensorTypeGet(shape.rank, shape.extents,
                                 mlirF32TypeGet(mlirTypeGetContext(tile)),
                                 mlirRankedTensorTypeGetEncoding(tile));
}

// Sums and products of narrow floats accumulate in f32 and round once.
static void widen(tirx_builder *b, MlirOperation op, intptr_t position) {
  MlirType narrow = tirx_type(tirx_result(op, 0));
  if (!mlirTypeIsAFloat(tirx_element(narrow)) ||
      tirx_element_bytes(narrow) >= (int64_t)sizeof(float))
    return;
  tirx_values operands = tirx_operands(b->run->arena, op, 0);
  MlirValue *input = &operands.items[position];
  MlirType wide = in_f32(tirx_type(*input));
  *input =
      tirx_is_zero(*input) ? tirx_number(b, wide, 0) : tirx_value(b, "arith.extf", wide, 1, input);
  MlirValue sum = tirx_result(
      tirx_create_like(b, op, operands.count, operands.items, TIRX_TYPES(in_f32(narrow))), 0);
  tirx_replace(op, tirx_value(b, "arith.truncf", narrow, 1, &sum));
}

static bool keeps_order(MlirOperation transpose) {
  int64_t permutation[TIRX_MAX_RANK];
  tirx_transpose_permutation(transpose, permutation);
  for (int d = 0; d < tirx_shape_of(tirx_type(tirx_result(transpose, 0))).rank; ++d)
    if (permutation[d] != d)
      return false;
  return true;
}

static void simplify_op(tirx_run *run, MlirOperation op) {
  tirx_builder b = tirx_before(run, op);
  if (tirx_is(op, "tile.mma")) {
    tirx_place_decode(run, op);
    widen(&b, op, 2);
  } else if (tirx_is(op, "tile.reduce") && tirx_operand_count(op) == 1 &&
             (tirx_text_is(op, "kind", "add") || tirx_text_is(op, "kind", "mul") ||
              tirx_is_float8(tirx_type(tirx_result(op, 0))))) {
    widen(&b, op, 0);
  } else if (tirx_is(op, "tile.transpose") && tirx_is_memref(tirx_result(op, 0)) &&
             keeps_order(op)) {
    // Later steps take a transposed operand's buffer to have its rows and columns swapped.
    tirx_replace(op, tirx_operand(op, 0));
  } else if (tirx_is(op, "tensor.splat")) {
    tirx_replace(op, tirx_value(&b, "tile.broadcast", tirx_type(tirx_result(op, 0)),
                                TIRX_VALUES(tirx_operand(op, 0))));
  } else if (tirx_is(op, "tensor.empty") || tirx_is(op, "ub.poison")) {
    tirx_replace(op, tirx_number(&b, tirx_type(tirx_result(op, 0)), 0));
  }
}

// A layout suits a flat tile whatever shape it came from, so one of the two steps always keeps it.
static void reshape_through_flat(tirx_run *run, MlirOperation op) {
  MlirValue tile = tirx_operand(op, 0);
  tirx_shape shape = tirx_shape_of(tirx_type(tile)), flat = {1, {tirx_shape_size(&shape)}};
  if (shape.rank < 2 || tirx_shape_of(tirx_type(tirx_result(op, 0))).rank < 2)
    return;
  tirx_builder b = tirx_before(run, op);
  MlirType type = tirx_tile_type(&flat, tirx_element(tirx_type(tile)));
  mlirOperationSetOperand(op, 0, tirx_value(&b, "tile.reshape", type, 1, &tile));
}

void tirx_place_prepare(tirx_run *run, MlirOperation launch) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops)
    pull_in_tiles(run, *op);
  ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops)
    check_op(run, launch, *op);
  TIRX_EACH (op, ops)
    simplify_op(run, *op);
  ops = tirx_collect(run->arena, launch, "tile.reshape");
  TIRX_EACH (op, ops)
    reshape_through_flat(run, *op);
  tirx_prune(run, launch);
}
