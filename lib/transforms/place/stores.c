// An accumulator leaves in chunks of columns. Only one chunk is in registers (sm_100a) and in the
// staging buffer at a time, and the work on each overlaps the store of the last.
#include "analysis/distribution.h"
#include "analysis/launch.h"
#include "analysis/products.h"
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
    tirx_emit_remark(tirx_remark_location(access->op), "TMA cannot do this store: %s", obstacle);
  return obstacle ? "plain" : "tma";
}

static bool uses_vector_along(MlirValue tile, int axis, int *budget) {
  MlirOperation op = tirx_definition(tile);
  if (!op.ptr || !tirx_is_tile(tile) || --*budget < 0)
    return false;
  if (tirx_is(op, "tile.broadcast") && tirx_is_tile(tirx_operand(op, 0))) {
    tirx_shape source = tirx_shape_of(tirx_type(tirx_operand(op, 0)));
    for (int d = 0; d < source.rank; ++d)
      if (tirx_broadcast_dimension(op, d) == axis && source.extents[d] > 1)
        return true;
  }
  if (tirx_op_is_elementwise(op))
    for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
      if (uses_vector_along(tirx_operand(op, i), axis, budget))
        return true;
  return false;
}

// A thread that reads tensor memory has a whole row, and so all of a bias for this chunk and the
// next. With vector work between products, the roles that do it need the registers.
static int64_t widest_chunk(tirx_placement *placement, MlirValue tile, int axis) {
  bool has_vector = uses_vector_along(tile, axis, &(int){MAX_SEARCH});
  tirx_ops products = tirx_collect(placement->run->arena, placement->launch, "tile.mma");
  TIRX_EACH (mma, products)
    if (tirx_text_is(*mma, "dispatch", "tcgen05") &&
        (has_vector || tirx_follows_product(placement->run->arena, *mma)))
      return MAX_CHUNK_COLUMNS / 2;
  return MAX_CHUNK_COLUMNS;
}

static int64_t chunk_width(const tirx_access *access, int axis, int64_t widest) {
  int64_t columns = access->shape.extents[axis];
  int64_t width = tirx_min(TIRX_MAX_SWIZZLE_BYTES / access->element_bytes, widest);
  while (columns % width && width > MIN_CHUNK_COLUMNS)
    width /= 2;
  return columns % width ? columns : width;
}

// Rows of 96 bytes, unswizzled, leave sooner than rows of 32. A promoted product has room for them.
static bool triples_chunks(tirx_placement *placement, const tirx_access *access, int64_t width) {
  enum { NARROW = 16 };
  tirx_ops products = tirx_collect(placement->run->arena, placement->launch, "tile.mma");
  return width == NARROW && access->element_bytes == 2 && access->shape.rank == 2 &&
         access->shape.extents[1] % (3 * width) == 0 && !placement->is_fallback &&
         products.count == 1 && tirx_is_promoted(placement->run->target, products.items[0]) &&
         tirx_collect(placement->run->arena, placement->launch, "tile.store").count == 1;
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

// A transposed accumulator is written as it lies in registers, into a transposed view.
static void write_chunk(tirx_builder *b, MlirValue chunk, MlirValue buffer, bool is_turned) {
  if (is_turned) {
    tirx_shape shape = tirx_shape_of(tirx_type(chunk));
    tirx_shape turned = {2, {shape.extents[1], shape.extents[0]}};
    chunk = tirx_value(b, "tile.transpose", tirx_tile_type(&turned, tirx_element(tirx_type(chunk))),
                       1, &chunk);
    buffer = tirx_place_transposed(b, buffer);
  }
  tirx_op(b, "tile.write", TIRX_VALUES(chunk, buffer));
}

static void place_store(tirx_placement *placement, tirx_map *staging, MlirOperation store) {
  tirx_run *run = placement->run;
  tirx_access access = tirx_access_of(store);
  int budget = MAX_SEARCH, axis = column_axis(access.tile, &budget);
  bool is_turned = axis == 0 && access.shape.rank == 2 && run->target->mma == TIRX_MMA_WGMMA;
  bool is_staged = ((axis == 1 || is_turned) && tirx_access_runs_along_rows(&access)) ||
                   tirx_text_is(store, "dispatch", "tma");
  if (axis == NO_AXIS && !is_staged)
    return;
  tirx_builder b = tirx_before(run, store);
  tirx_shape chunk = access.shape;
  if (axis != NO_AXIS)
    chunk.extents[axis] = chunk_width(&access, axis, widest_chunk(placement, access.tile, axis));
  bool is_tripled = axis == 1 && is_staged && triples_chunks(placement, &access, chunk.extents[1]);
  if (is_tripled)
    chunk.extents[1] *= 3;
  int64_t count = tirx_shape_size(&access.shape) / tirx_shape_size(&chunk);

  MlirValue buffer = {0};
  const char *dispatch = NULL;
  if (is_staged) {
    tirx_layout layout = chunk.rank == 2 && !is_tripled
                             ? tirx_swizzled_layout(&chunk, access.element_bytes)
                             : tirx_row_major_layout(&chunk, 0);
    dispatch = choose_dispatch(placement, &access, &chunk, &layout);
    buffer = tirx_allocate(&b, tirx_tile_type(&chunk, tirx_element(tirx_type(access.tile))),
                           &layout, TIRX_SPACE_SHARED, tirx_place_name(run, access.global));
    if (!strcmp(dispatch, "tma"))
      buffer = share_staging(placement, staging, buffer);
  }
  tirx_map private = tirx_place_private_ops(run, store);
  MlirOperation previous_start = {0};
  for (int64_t i = 0; i < count; ++i) {
    MlirOperation start = tirx_op_previous(store);
    MlirValue value = access.tile;
    if (count > 1)
      value = tirx_place_chunk(&b, previous_start, &private, value, axis, i * chunk.extents[axis],
                               chunk.extents[axis]);
    MlirOperation part;
    if (is_staged) {
      write_chunk(&b, value, buffer, is_turned);
      part = tirx_place_copy(&b, &access, buffer, dispatch);
      if (!strcmp(dispatch, "plain"))
        tirx_place_copy_threads(part, tirx_warps_at(part));
    } else {
      part = tirx_clone(&b, store, NULL);
      mlirOperationSetOperand(part, 0, value);
    }
    if (count > 1)
      tirx_place_shift_access(&b, part, axis, i * chunk.extents[axis]);
    // Strided vectors take a register for each element, and two chunks of them would spill.
    if (!placement->is_fallback)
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
