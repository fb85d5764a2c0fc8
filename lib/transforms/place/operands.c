// Brings the operands of products into shared memory.
#include "analysis/distribution.h"
#include "analysis/products.h"
#include "analysis/schedule.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

#include <string.h>

enum { MAX_SEARCH = 256, FIRST_SCALES = 3, MIN_TENSOR_DEPTH = 32 };

typedef enum {
  FOR_THREADS,
  FOR_TENSOR_CORES,
  IN_TENSOR_MEMORY,
  SCALES_IN_ROWS,
  SCALES_IN_COLUMNS,
  PURPOSE_COUNT
} purpose;

static tirx_layout layout_for(purpose use, MlirType tile) {
  tirx_shape shape = tirx_shape_of(tile);
  if (use == FOR_THREADS)
    return tirx_row_major_layout(&shape, 0);
  if (use == IN_TENSOR_MEMORY)
    return tirx_tensor_memory_layout(&shape);
  return use == FOR_TENSOR_CORES ? tirx_swizzled_layout(&shape, tirx_element_bytes(tile))
                                 : tirx_scale_layout(&shape, use == SCALES_IN_ROWS);
}

static bool suits_cp_async(const tirx_access *access, const tirx_layout *layout) {
  int64_t bytes = tirx_shape_size(&access->shape) * access->element_bytes;
  return access->alignment >= TIRX_MIN_ASYNC_COPY_BYTES && tirx_access_pads_with_zero(access) &&
         (access->element_bytes >= TIRX_MIN_ASYNC_COPY_BYTES ||
          (bytes >= (int64_t)TIRX_WARP_LANES * TIRX_MIN_ASYNC_COPY_BYTES &&
           layout->digits[layout->digit_count - 1].stride == 1));
}

static const char *choose_dispatch(tirx_placement *placement, const tirx_access *access,
                                   const tirx_layout *layout) {
  const char *obstacle = tirx_place_tma_obstacle(access, layout);
  const char *stated = tirx_text(access->op, "dispatch");
  bool needs_tma = *stated ? !strcmp(stated, "tma")
                           : placement->copy == TIRX_COPY_TMA && !placement->is_fallback;
  if (needs_tma && obstacle)
    tirx_fail(placement->run, access->op, "TMA cannot do this load: %s", obstacle);
  if (*stated)
    return stated;
  if (placement->copy == TIRX_COPY_SYNC)
    return "plain";
  if (!obstacle)
    return "tma";
  if (!placement->is_fallback)
    tirx_emit_remark(tirx_remark_location(access->op), "TMA cannot do this load: %s", obstacle);
  return suits_cp_async(access, layout) ? "cp_async" : "plain";
}

// The copy takes the load's place. Its index tiles are its own, as another role may compute them.
static void copy_loaded_tile(tirx_placement *placement, tirx_builder *b, MlirOperation load,
                             MlirValue buffer) {
  tirx_access access = tirx_access_of(load);
  tirx_layout layout = tirx_layout_of(tirx_type(buffer));
  int warps = placement->specialize ? tirx_copy_warps(b->run->target) : tirx_warps_at(load);
  for (int d = 0; d < access.rank; ++d) {
    if (!tirx_is_tile(access.indices[d]))
      continue;
    MlirValue own = tirx_place_recompute(b, access.indices[d], true);
    if (own.ptr)
      access.indices[d] = own;
    else
      warps = tirx_warps_at(load);
  }
  const char *dispatch = choose_dispatch(placement, &access, &layout);
  MlirOperation copy = tirx_place_copy(b, &access, buffer, dispatch);
  if (strcmp(dispatch, "tma") != 0)
    tirx_place_copy_threads(copy, (int)tirx_min(warps, tirx_warps_at(load)));
}

static bool is_copyable(tirx_placement *placement, MlirOperation op) {
  return (tirx_is(op, "tile.load") || tirx_is(op, "tile.gather")) &&
         !tirx_is_written_in(placement->run->arena, placement->launch,
                             tirx_root(tirx_operand(op, 0)));
}

typedef struct {
  tirx_placement *placement;
  tirx_map buffers[PURPOSE_COUNT]; // From tiles.
  tirx_map turned;                 // From tiles to their transposes.
  tirx_map fetched;                // The loads that reach registers through a buffer.
} stager;

static tirx_builder after_definition(tirx_run *run, MlirValue tile) {
  MlirOperation source = tirx_definition(tile);
  return source.ptr ? tirx_after(run, source)
                    : tirx_before(run, mlirBlockGetFirstOperation(tirx_defining_block(tile)));
}

static MlirValue buffer_for(stager *state, MlirValue tile, purpose use) {
  tirx_run *run = state->placement->run;
  MlirValue buffer = {tirx_map_get(&state->buffers[use], tile.ptr)};
  if (buffer.ptr)
    return buffer;
  MlirOperation source = tirx_definition(tile);

  // Right after the definition, so that the tile's registers are free again soon.
  tirx_builder b = after_definition(run, tile);
  tirx_layout layout = layout_for(use, tirx_type(tile));
  bool is_copied = is_copyable(state->placement, source);
  buffer = tirx_allocate(&b, tirx_type(tile), &layout,
                         use == IN_TENSOR_MEMORY ? TIRX_SPACE_TENSOR : TIRX_SPACE_SHARED,
                         is_copied ? tirx_place_name(run, tirx_operand(source, 0)) : "operand");
  if (is_copied)
    copy_loaded_tile(state->placement, &b, source, buffer);
  else
    tirx_op(&b, "tile.write", TIRX_VALUES(tile, buffer));
  tirx_map_set(run->arena, &state->buffers[use], tile.ptr, buffer.ptr);
  return buffer;
}

MlirValue tirx_place_transposed(tirx_builder *b, MlirValue buffer) {
  tirx_shape shape = tirx_shape_of(tirx_type(buffer));
  tirx_layout layout = tirx_layout_of(tirx_type(buffer));
  tirx_layout_transpose(&layout, &shape, (int64_t[]){1, 0}, &layout);
  tirx_shape swapped = {2, {shape.extents[1], shape.extents[0]}};
  MlirType type =
      tirx_buffer_type(&swapped, tirx_element(tirx_type(buffer)), &layout, TIRX_SPACE_SHARED);
  return tirx_value(b, "tile.transpose", type, 1, &buffer);
}

// The tile's transpose, right after it, in a layout that suits both its reading and its writing.
static MlirValue turn(stager *state, MlirValue tile) {
  tirx_run *run = state->placement->run;
  MlirValue turned = {tirx_map_get(&state->turned, tile.ptr)};
  if (turned.ptr)
    return turned;
  tirx_builder b = after_definition(run, tile);
  MlirType type = tirx_type(tile);
  tirx_shape shape = tirx_shape_of(type), swapped = {2, {shape.extents[1], shape.extents[0]}};
  type = tirx_tile_type(&swapped, tirx_element(type));
  if (is_copyable(state->placement, tirx_definition(tile))) {
    tirx_layout layout = tirx_transposing_layout(&shape, tirx_element_bytes(type),
                                                 tirx_warps_at(tirx_definition(tile)));
    tirx_layout_transpose(&layout, &shape, (int64_t[]){1, 0}, &layout);
    layout = tirx_layout_renumber_registers(&layout);
    type = tirx_with_layout(type, &layout);
  }
  turned = tirx_value(&b, "tile.transpose", type, 1, &tile);
  tirx_map_set(run->arena, &state->turned, tile.ptr, turned.ptr);
  return turned;
}

// Quantized tiles that the threads turn or decode for a product still come by TMA, ahead of time.
static void fetch_ahead(stager *state, MlirValue tile, bool is_turned, int *budget) {
  MlirOperation op = tirx_definition(tile);
  if (!op.ptr || !tirx_is_tile(tile) || --*budget < 0 || tirx_is(op, "tile.mma") ||
      mlirOperationGetNumRegions(op))
    return;
  if (!tirx_is_access(op)) {
    for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
      fetch_ahead(state, tirx_operand(op, i), is_turned, budget);
    return;
  }
  tirx_access access = tirx_access_of(op);
  if (access.shape.rank != 2 || tirx_has(op, "dispatch") || !is_copyable(state->placement, op) ||
      state->placement->copy == TIRX_COPY_SYNC || (access.element_bytes > 1 && !is_turned))
    return;
  tirx_layout layout = tirx_swizzled_layout(&access.shape, access.element_bytes);
  if (!tirx_place_tma_obstacle(&access, &layout))
    tirx_map_set(state->placement->run->arena, &state->fetched, op.ptr, op.ptr);
}

MlirValue tirx_place_untransposed(MlirValue tile, bool *out_is_transposed) {
  *out_is_transposed = false;
  while (tirx_is(tirx_definition(tile), "tile.transpose")) {
    int64_t permutation[TIRX_MAX_RANK];
    tirx_transpose_permutation(tirx_definition(tile), permutation);
    *out_is_transposed ^= permutation[0] != 0;
    tile = tirx_operand(tirx_definition(tile), 0);
  }
  return tile;
}

static void stage_scales(stager *state, MlirOperation mma, intptr_t position) {
  bool is_transposed;
  MlirValue tile = tirx_place_untransposed(tirx_scales_of(mma, position), &is_transposed);
  MlirValue buffer =
      buffer_for(state, tile, is_transposed == position ? SCALES_IN_ROWS : SCALES_IN_COLUMNS);
  tirx_builder b = tirx_before(state->placement->run, mma);
  mlirOperationSetOperand(mma, FIRST_SCALES + position,
                          is_transposed ? tirx_place_transposed(&b, buffer) : buffer);
}

// tcgen05 reads A from tensor memory, where a tile that comes from there finds its rows' lanes.
static bool stays_in_lanes(tirx_run *run, MlirOperation mma) {
  MlirType type = tirx_type(tirx_operand(mma, 0));
  return tirx_text_is(mma, "dispatch", "tcgen05") && tirx_element_bytes(type) == 2 &&
         tirx_shape_of(type).extents[1] % MIN_TENSOR_DEPTH == 0 &&
         tirx_follows_product(run->arena, mma);
}

static void stage_operand(stager *state, MlirOperation mma, intptr_t position) {
  MlirValue tile = tirx_operand(mma, position);
  if (!tirx_is_tile(tile))
    return;
  bool is_transposed;
  tile = tirx_place_untransposed(tile, &is_transposed);
  tirx_placement *placement = state->placement;
  const tirx_mma_kind *kind =
      tirx_text_is(mma, "dispatch", "plain") ? NULL : tirx_mma_kind_of(placement->run->target, mma);
  bool is_turned = kind && !kind->transposes && is_transposed != (position == 1);
  // On the FMA units, neighbouring threads read neighbouring columns of B.
  is_turned |= !kind && position == 1 && is_transposed && !placement->is_fallback &&
               tirx_element_bytes(tirx_type(tile)) == (int64_t)sizeof(float) &&
               is_copyable(placement, tirx_definition(tile));
  if (is_turned) {
    if (!placement->is_fallback && kind)
      tirx_emit_remark(tirx_remark_location(mma),
                       "threads transpose operand %d: tensor cores read this type only if it is "
                       "contiguous along K",
                       (int)position);
    tile = turn(state, tile);
    is_transposed = !is_transposed;
  }
  if ((kind || is_turned) && !is_copyable(placement, tirx_definition(tile)))
    fetch_ahead(state, tile, is_turned, &(int){MAX_SEARCH});
  // wgmma reads A from registers. That spares a trip for a tile that was computed just now.
  if (position == 0 && !is_transposed && tirx_text_is(mma, "dispatch", "wgmma") &&
      tirx_element_bytes(tirx_type(tile)) == 2 &&
      !is_copyable(state->placement, tirx_definition(tile)) &&
      tirx_defining_block(tile).ptr == mlirOperationGetBlock(mma).ptr)
    return;
  purpose use = kind ? FOR_TENSOR_CORES : FOR_THREADS;
  if (position == 0 && tirx_same(tile, tirx_operand(mma, 0)) && stays_in_lanes(placement->run, mma))
    use = IN_TENSOR_MEMORY;
  MlirValue buffer = buffer_for(state, tile, use);
  tirx_builder b = tirx_before(state->placement->run, mma);
  mlirOperationSetOperand(mma, position,
                          is_transposed ? tirx_place_transposed(&b, buffer) : buffer);
}

static void read_through_buffer(tirx_placement *placement, MlirOperation load, purpose use) {
  tirx_builder b = tirx_after(placement->run, load);
  MlirValue tile = tirx_result(load, 0), buffer = buffer_for(&(stager){placement}, tile, use);
  tirx_replace(load, tirx_value(&b, "tile.read", tirx_type(tile), 1, &buffer));
}

// A load into registers that names an asynchronous dispatch goes through a buffer too.
static void honour_dispatch(tirx_placement *placement, MlirOperation op) {
  tirx_run *run = placement->run;
  if (!(tirx_is(op, "tile.load") || tirx_is(op, "tile.gather")) || !tirx_has(op, "dispatch") ||
      tirx_text_is(op, "dispatch", "plain"))
    return;
  if (!is_copyable(placement, op))
    tirx_fail(run, op, "this load cannot use %s, because the kernel also writes its memref",
              tirx_text(op, "dispatch"));
  read_through_buffer(placement, op, FOR_THREADS);
}

// The copies into one buffer share a dispatch, so only a buffer's sole writer is free to choose.
static void dispatch_copy(tirx_placement *placement, MlirOperation op) {
  if (!tirx_is(op, "tile.copy_in") || tirx_has(op, "dispatch"))
    return;
  tirx_access access = tirx_access_of(op);
  tirx_layout layout = tirx_layout_of(tirx_type(access.tile));
  MlirValue buffer = tirx_root(access.tile);
  bool is_alone = tirx_same(buffer, access.tile);
  tirx_ops accessors = tirx_accessors(placement->run->arena, placement->launch, buffer);
  TIRX_EACH (other, accessors)
    is_alone &= other->ptr == op.ptr || !tirx_writes_to(*other, buffer);
  tirx_set_text(op, "dispatch", is_alone ? choose_dispatch(placement, &access, &layout) : "plain");
}

void tirx_place_operands(tirx_placement *placement) {
  tirx_run *run = placement->run;
  stager state = {placement};
  tirx_ops products = tirx_collect(run->arena, placement->launch, "tile.mma");
  TIRX_EACH (mma, products) {
    stage_operand(&state, *mma, 0);
    stage_operand(&state, *mma, 1);
    for (int position = 0; position < 2 && tirx_scales_of(*mma, 0).ptr; ++position)
      stage_scales(&state, *mma, position);
  }
  tirx_ops loads = tirx_collect(run->arena, placement->launch, "tile.load");
  TIRX_EACH (load, loads)
    if (tirx_map_get(&state.fetched, load->ptr))
      read_through_buffer(placement, *load, FOR_TENSOR_CORES);
  tirx_prune(run, placement->launch);
  tirx_ops ops = tirx_collect(run->arena, placement->launch, NULL);
  TIRX_EACH (op, ops) {
    dispatch_copy(placement, *op);
    honour_dispatch(placement, *op);
  }
}
