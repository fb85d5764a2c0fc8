// Redoes the elementwise work before a store for one chunk of the tile, so that the whole is never
// in registers.
#include "analysis/distribution.h"
#include "transforms/place/place.h"

#include <string.h>

enum { NO_AXIS = -1 };

typedef struct {
  tirx_builder *b;
  MlirOperation ahead;
  const tirx_map *private; // The ops that only serve the store.
  int64_t offset, width;
  tirx_map done[TIRX_MAX_RANK]; // By axis.
} chunker;

static MlirValue chunk_of(chunker *state, MlirValue tile, int axis);

static bool is_splat(MlirOperation op) {
  return tirx_is(op, "arith.constant") && mlirAttributeIsADenseElements(tirx_attr(op, "value")) &&
         mlirDenseElementsAttrIsSplat(tirx_attr(op, "value"));
}

// The axis of operand 0 that `axis` of the result comes from.
static int source_axis(MlirOperation op, int axis) {
  if (tirx_is(op, "tile.transpose")) {
    int64_t permutation[TIRX_MAX_RANK];
    tirx_transpose_permutation(op, permutation);
    return (int)permutation[axis];
  }
  if (!tirx_is(op, "tile.broadcast"))
    return axis;
  tirx_shape source = tirx_shape_of(tirx_type(tirx_operand(op, 0)));
  for (int d = 0; d < source.rank; ++d)
    if (tirx_broadcast_dimension(op, d) == axis && source.extents[d] > 1)
      return d;
  return NO_AXIS;
}

void tirx_place_shift_access(tirx_builder *b, MlirOperation op, int axis, int64_t offset) {
  tirx_access access = tirx_access_of(op);
  tirx_builder before = tirx_before(b->run, op);
  for (int d = 0; d < access.rank; ++d)
    if (access.spanned_by[d] == axis)
      mlirOperationSetOperand(op, access.first_index + d,
                              tirx_add_by(&before, access.indices[d], offset));
  if (axis == access.shape.rank - 1 && tirx_has(op, "align"))
    tirx_set_integer(
        op, "align",
        tirx_power_of_two_in(access.shape.extents[axis] * access.element_bytes, access.alignment));
}

static MlirValue recompute_chunk(chunker *state, MlirOperation op, int axis, MlirType type) {
  bool is_early = state->ahead.ptr && tirx_is(op, "tile.load") && mlirShapedTypeGetRank(type) == 1;
  tirx_builder b = is_early ? tirx_after(state->b->run, state->ahead) : *state->b;
  b.location = mlirOperationGetLocation(op);
  if (is_splat(op))
    return tirx_constant(&b, mlirDenseElementsAttrSplatGet(
                                 type, mlirDenseElementsAttrGetSplatValue(tirx_attr(op, "value"))));
  tirx_values operands = tirx_operands(b.run->arena, op, 0);
  TIRX_EACH (operand, operands)
    if (tirx_is_tile(*operand) && source_axis(op, axis) != NO_AXIS)
      *operand = chunk_of(state, *operand, source_axis(op, axis));
  MlirOperation copy = tirx_create_like(&b, op, operands.count, operands.items, 1, &type);
  if (tirx_is(op, "tile.load"))
    tirx_place_shift_access(&b, copy, axis, state->offset);
  if (tirx_is(op, "tile.iota") && tirx_integer(op, "axis", 0) == axis)
    return tirx_add_by(&b, tirx_result(copy, 0), state->offset);
  return tirx_result(copy, 0);
}

static bool is_plain_load(MlirOperation op) {
  if (!tirx_is(op, "tile.load") || tirx_has(op, "dispatch") ||
      tirx_has_layout(tirx_type(tirx_result(op, 0))))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (tirx_is_tile(tirx_operand(op, i)))
      return false;
  return true;
}

static MlirValue chunk_of(chunker *state, MlirValue tile, int axis) {
  MlirValue chunk = {tirx_map_get(&state->done[axis], tile.ptr)};
  if (chunk.ptr)
    return chunk;
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  shape.extents[axis] = state->width;
  MlirType type = tirx_tile_type(&shape, tirx_element(tirx_type(tile)));
  MlirOperation op = tirx_definition(tile);
  if (op.ptr && tirx_map_get(state->private, op.ptr)) {
    chunk = recompute_chunk(state, op, axis, type);
  } else if (op.ptr && is_plain_load(op)) {
    // It must stay where it is, but as a whole it would not fit through shared memory.
    tirx_builder in_place = tirx_before(state->b->run, op);
    chunker there = {.b = &in_place, .offset = state->offset, .width = state->width};
    chunk = recompute_chunk(&there, op, axis, type);
  } else {
    int64_t offsets[TIRX_MAX_RANK] = {0};
    offsets[axis] = state->offset;
    chunk = tirx_value(state->b, "tile.slice", type, 1, &tile);
    tirx_set_array(tirx_definition(chunk), "offsets", shape.rank, offsets);
  }
  tirx_map_set(state->b->run->arena, &state->done[axis], tile.ptr, chunk.ptr);
  return chunk;
}

MlirValue tirx_place_chunk(tirx_builder *b, MlirOperation ahead, const tirx_map *private,
                           MlirValue tile, int axis, int64_t offset, int64_t width) {
  return chunk_of(&(chunker){b, ahead, private, offset, width}, tile, axis);
}

static bool transposes_a_tile(tirx_run *run, MlirOperation op) {
  tirx_ops transposes = tirx_collect(run->arena, op, "tile.transpose");
  if (tirx_is(op, "tile.transpose"))
    TIRX_PUSH(run->arena, &transposes, op);
  TIRX_EACH (transpose, transposes)
    if (tirx_is_tile(tirx_result(*transpose, 0)))
      return true;
  return false;
}

// A load can move down to the store, chunk by chunk, if the launch never writes its memory, or if
// that store alone writes it, at the very same place.
static bool can_sink_load(tirx_run *run, MlirOperation load, MlirOperation store) {
  MlirOperation launch = tirx_enclosing(store, "tile.launch");
  tirx_access from = tirx_access_of(load), to = tirx_access_of(store);
  if (tirx_has(load, "dispatch"))
    return false;
  if (!tirx_is_written_in(run->arena, launch, tirx_root(from.global)))
    return true;
  if (!tirx_is_access(store))
    return false;
  MlirOperation guard = store;
  while (tirx_parent(guard).ptr != tirx_parent(load).ptr && tirx_is(tirx_parent(guard), "scf.if"))
    guard = tirx_parent(guard);
  bool is_in_place = tirx_same(from.global, to.global) &&
                     mlirOperationGetBlock(load).ptr == mlirOperationGetBlock(guard).ptr &&
                     tirx_accessors(run->arena, launch, tirx_root(from.global)).count == 2 &&
                     !memcmp(&from.shape.extents, &to.shape.extents, sizeof to.shape.extents);
  for (int d = 0; d < from.rank && is_in_place; ++d)
    is_in_place =
        tirx_same(from.indices[d], to.indices[d]) && from.spanned_by[d] == to.spanned_by[d];
  // A transpose would make one chunk read what another has overwritten.
  for (MlirOperation op = load; is_in_place && op.ptr != guard.ptr;) {
    op = tirx_next(op);
    is_in_place = op.ptr && !transposes_a_tile(run, op);
  }
  return is_in_place;
}

// A tile.write is alone in its chunks, but all stores of an accumulator have theirs.
static bool is_cut_alike(MlirOperation op, MlirOperation store) {
  return op.ptr == store.ptr || (tirx_is(op, "tile.store") && tirx_is(store, "tile.store"));
}

tirx_map tirx_place_private_ops(tirx_run *run, MlirOperation store) {
  tirx_map private = {0};
  tirx_ops ops = tirx_collect(run->arena, tirx_enclosing(store, "tile.launch"), NULL);
  for (intptr_t i = ops.count - 1; i >= 0; --i) {
    MlirOperation op = ops.items[i];
    if (tirx_result_count(op) != 1 || !tirx_is_tile(tirx_result(op, 0)) ||
        tirx_has_layout(tirx_type(tirx_result(op, 0))))
      continue;
    bool is_private = is_splat(op) || tirx_is(op, "tile.iota") || tirx_is(op, "tile.broadcast") ||
                      (tirx_is(op, "tile.load") && can_sink_load(run, op, store));
    if (!is_private && (tirx_op_is_elementwise(op) || tirx_is(op, "tile.transpose"))) {
      is_private = true;
      tirx_ops users = tirx_users(run->arena, tirx_result(op, 0));
      TIRX_EACH (user, users)
        is_private &= is_cut_alike(*user, store) || tirx_map_get(&private, user->ptr);
    }
    if (is_private)
      tirx_map_set(run->arena, &private, op.ptr, op.ptr);
  }
  return private;
}
