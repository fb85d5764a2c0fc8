// An accumulator leaves in chunks of columns. Only one chunk is in registers (sm_100a) and in the
// staging buffer at a time, and the work on each overlaps the store of the last.
#include "analysis/distribution.h"
#include "analysis/launch.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

#include <string.h>

enum { NO_AXIS = -1, MAX_SEARCH = 4096, MIN_CHUNK_COLUMNS = 8, MAX_CHUNK_COLUMNS = 64 };

// The dimension of `tile` that runs along the columns of an accumulator which it comes from.
static int column_axis(MlirValue tile, int *budget) {
  MlirOperation op = tirx_definition(tile);
  if (!op.ptr || !tirx_is_tile(tile) || --*budget < 0)
    return NO_AXIS;
  if (tirx_is(op, "tile.mma"))
    return tirx_text_is(op, "dispatch", "plain") ? NO_AXIS : 1;
  if (tirx_is(op, "scf.for") || tirx_is(op, "scf.if"))
    return column_axis(tirx_operand(tirx_terminator(op, 0), mlirOpResultGetResultNumber(tile)),
                       budget);
  int axis = NO_AXIS;
  if (tirx_is(op, "tile.transpose")) {
    int64_t permutation[TIRX_MAX_RANK];
    tirx_transpose_permutation(op, permutation);
    axis = column_axis(tirx_operand(op, 0), budget);
    return axis == NO_AXIS ? axis : (int)permutation[axis];
  }
  if (tirx_op_is_elementwise(op))
    for (intptr_t i = 0; i < tirx_operand_count(op) && axis == NO_AXIS; ++i)
      axis = column_axis(tirx_operand(op, i), budget);
  return axis;
}

typedef struct {
  tirx_builder *b;
  MlirOperation ahead;     // If set, vectors such as a bias are loaded here, a chunk early.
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

static void shift_access(tirx_builder *b, MlirOperation op, int axis, int64_t offset) {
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
    shift_access(&b, copy, axis, state->offset);
  if (tirx_is(op, "tile.iota") && tirx_integer(op, "axis", 0) == axis)
    return tirx_add_by(&b, tirx_result(copy, 0), state->offset);
  return tirx_result(copy, 0);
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
  } else {
    int64_t offsets[TIRX_MAX_RANK] = {0};
    offsets[axis] = state->offset;
    chunk = tirx_value(state->b, "tile.slice", type, 1, &tile);
    tirx_set_array(tirx_definition(chunk), "offsets", shape.rank, offsets);
  }
  tirx_map_set(state->b->run->arena, &state->done[axis], tile.ptr, chunk.ptr);
  return chunk;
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
  bool is_in_place = tirx_same(from.global, to.global) &&
                     mlirOperationGetBlock(load).ptr == mlirOperationGetBlock(store).ptr &&
                     tirx_accessors(run->arena, launch, tirx_root(from.global)).count == 2 &&
                     !memcmp(&from.shape.extents, &to.shape.extents, sizeof to.shape.extents);
  for (int d = 0; d < from.rank && is_in_place; ++d)
    is_in_place =
        tirx_same(from.indices[d], to.indices[d]) && from.spanned_by[d] == to.spanned_by[d];
  // A transpose would make one chunk read what another has overwritten.
  for (MlirOperation op = load; is_in_place && op.ptr != store.ptr; op = tirx_next(op))
    is_in_place = op.ptr && !(tirx_is(op, "tile.transpose") && tirx_is_tile(tirx_result(op, 0)));
  return is_in_place;
}

// The ops that can be redone chunk by chunk at no extra cost: those that end only in stores.
static tirx_map find_private_ops(tirx_run *run, MlirOperation launch, MlirOperation store) {
  tirx_map private = {0};
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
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
        is_private &= tirx_is(*user, "tile.store") || tirx_map_get(&private, user->ptr);
    }
    if (is_private)
      tirx_map_set(run->arena, &private, op.ptr, op.ptr);
  }
  return private;
}

static bool advances_with(const tirx_access *access, MlirOperation loop) {
  int64_t step;
  if (!tirx_is(loop, "scf.for") ||
      !tirx_is_integer_constant(tirx_operand(loop, TIRX_FOR_STEP), &step))
    return false;
  for (int d = 0; d < access->rank; ++d) {
    int64_t extent = access->spanned_by[d] < 0 ? 1 : access->shape.extents[access->spanned_by[d]];
    if (tirx_same(access->indices[d], tirx_for_variable(loop)) && step >= extent)
      return true;
  }
  return false;
}

// Nothing orders a TMA store with other accesses, so it must be alone with its elements.
static const char *store_obstacle(tirx_placement *placement, const tirx_access *access) {
  if (tirx_accessors(placement->run->arena, placement->launch, tirx_root(access->global)).count > 1)
    return "the kernel has other accesses to its memref";
  for (MlirOperation outer = tirx_parent(access->op); outer.ptr != placement->launch.ptr;
       outer = tirx_parent(outer))
    if (!tirx_is(outer, "scf.if") && !tirx_is(outer, "async_barrier.role") &&
        !tirx_has(outer, TIRX_INDEPENDENT_ATTRIBUTE) && !advances_with(access, outer))
      return "a loop around it may store the same elements again";
  for (int d = 0; d < access->rank; ++d)
    if (!tirx_index_facts_of(access->indices[d]).is_non_negative)
      return "an index may be negative";
  return NULL;
}

static const char *choose_dispatch(tirx_placement *placement, const tirx_access *access,
                                   const tirx_shape *chunk, const tirx_layout *layout) {
  if (tirx_text_is(access->op, "dispatch", "plain"))
    return "plain";
  bool is_stated = tirx_has(access->op, "dispatch");
  if (!is_stated && placement->copy == TIRX_COPY_SYNC)
    return "plain";
  tirx_access part = *access;
  part.shape = *chunk;
  const char *obstacle = tirx_place_tma_obstacle(&part, layout);
  obstacle = obstacle ? obstacle : store_obstacle(placement, access);
  if (obstacle && is_stated)
    tirx_fail(placement->run, access->op, "TMA cannot do this store: %s", obstacle);
  if (obstacle && !placement->is_fallback)
    tirx_emit_remark(mlirOperationGetLocation(access->op), "TMA cannot do this store: %s",
                     obstacle);
  return obstacle ? "plain" : "tma";
}

static int64_t chunk_width(const tirx_access *access, int axis) {
  int64_t columns = access->shape.extents[axis];
  int64_t width = tirx_min(TIRX_MAX_SWIZZLE_BYTES / access->element_bytes, MAX_CHUNK_COLUMNS);
  while (columns % width && width > MIN_CHUNK_COLUMNS)
    width /= 2;
  return columns % width ? columns : width;
}

// TMA stores of one type take turns in one buffer, which becomes one ring. `staging` maps the
// types to those buffers.
static MlirValue share_staging(tirx_placement *placement, tirx_map *staging, MlirValue buffer) {
  MlirValue earlier = {tirx_map_get(staging, tirx_type(buffer).ptr)};
  if (!earlier.ptr) {
    tirx_map_set(placement->run->arena, staging, tirx_type(buffer).ptr, buffer.ptr);
    return buffer;
  }
  tirx_builder b = tirx_before(placement->run, placement->launch);
  b = tirx_at_start(&b, tirx_body(placement->launch, 0));
  tirx_move(&b, tirx_definition(earlier));
  return earlier;
}

static void place_store(tirx_placement *placement, tirx_map *staging, MlirOperation store) {
  tirx_run *run = placement->run;
  tirx_access access = tirx_access_of(store);
  int budget = MAX_SEARCH, axis = column_axis(access.tile, &budget);
  bool is_staged =
      (axis == 1 && tirx_access_runs_along_rows(&access)) || tirx_text_is(store, "dispatch", "tma");
  if (axis == NO_AXIS && !is_staged)
    return;
  tirx_builder b = tirx_before(run, store);
  tirx_shape chunk = access.shape;
  if (axis != NO_AXIS)
    chunk.extents[axis] = chunk_width(&access, axis);
  int64_t count = tirx_shape_size(&access.shape) / tirx_shape_size(&chunk);

  MlirValue buffer = {0};
  const char *dispatch = NULL;
  if (is_staged) {
    tirx_layout layout = chunk.rank == 2 ? tirx_swizzled_layout(&chunk, access.element_bytes)
                                         : tirx_row_major_layout(&chunk, 0);
    dispatch = choose_dispatch(placement, &access, &chunk, &layout);
    buffer = tirx_allocate(&b, tirx_tile_type(&chunk, tirx_element(tirx_type(access.tile))),
                           &layout, TIRX_SPACE_SHARED, tirx_place_name(run, access.global));
    if (!strcmp(dispatch, "tma"))
      buffer = share_staging(placement, staging, buffer);
  }
  tirx_map private = find_private_ops(run, placement->launch, store);
  MlirOperation previous_start = {0};
  for (int64_t i = 0; i < count; ++i) {
    MlirOperation start = tirx_op_previous(store);
    MlirValue value = access.tile;
    if (count > 1) {
      chunker state = {&b, previous_start, &private, i * chunk.extents[axis], chunk.extents[axis]};
      value = chunk_of(&state, access.tile, axis);
    }
    MlirOperation part;
    if (is_staged) {
      tirx_op(&b, "tile.write", TIRX_VALUES(value, buffer));
      part = tirx_place_copy(&b, &access, buffer, dispatch);
      if (!strcmp(dispatch, "plain"))
        tirx_place_copy_threads(part, tirx_warps_at(part));
    } else {
      part = tirx_clone(&b, store, NULL);
      mlirOperationSetOperand(part, 0, value);
    }
    if (count > 1)
      shift_access(&b, part, axis, i * chunk.extents[axis]);
    previous_start = start;
  }
  mlirOperationDestroy(store);
}

void tirx_place_stores(tirx_placement *placement) {
  tirx_ops stores = tirx_collect(placement->run->arena, placement->launch, "tile.store");
  tirx_map staging = {0};
  TIRX_EACH (store, stores) {
    place_store(placement, &staging, *store);
    tirx_erase_dead(placement->run->arena, placement->launch);
  }
}
