// Brings the operands of products into shared memory.
#include "analysis/distribution.h"
#include "analysis/schedule.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

#include <string.h>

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
    tirx_emit_remark(mlirOperationGetLocation(access->op), "TMA cannot do this load: %s", obstacle);
  return access->alignment >= TIRX_MIN_ASYNC_COPY_BYTES && tirx_access_pads_with_zero(access)
             ? "cp_async"
             : "plain";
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
  tirx_map buffers[2]; // From tiles, for plain products and for tensor cores.
} stager;

static MlirValue buffer_for(stager *state, MlirValue tile, bool for_tensor_cores) {
  tirx_run *run = state->placement->run;
  MlirValue buffer = {tirx_map_get(&state->buffers[for_tensor_cores], tile.ptr)};
  if (buffer.ptr)
    return buffer;
  MlirOperation source = tirx_definition(tile);
  MlirBlock block = tirx_defining_block(tile);
  // Right after the definition, so that the tile's registers are free again soon.
  tirx_builder b =
      source.ptr ? tirx_after(run, source) : tirx_before(run, mlirBlockGetFirstOperation(block));
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  tirx_layout layout = for_tensor_cores
                           ? tirx_swizzled_layout(&shape, tirx_element_bytes(tirx_type(tile)))
                           : tirx_row_major_layout(&shape, 0);
  bool is_copied = is_copyable(state->placement, source);
  buffer = tirx_allocate(&b, tirx_type(tile), &layout, TIRX_SPACE_SHARED,
                         is_copied ? tirx_place_name(run, tirx_operand(source, 0)) : "operand");
  if (is_copied)
    copy_loaded_tile(state->placement, &b, source, buffer);
  else
    tirx_op(&b, "tile.write", TIRX_VALUES(tile, buffer));
  tirx_map_set(run->arena, &state->buffers[for_tensor_cores], tile.ptr, buffer.ptr);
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

static void stage_operand(stager *state, MlirOperation mma, intptr_t position) {
  MlirValue tile = tirx_operand(mma, position);
  if (!tirx_is_tile(tile))
    return;
  bool is_transposed = false;
  while (tirx_is(tirx_definition(tile), "tile.transpose")) {
    int64_t permutation[TIRX_MAX_RANK];
    tirx_transpose_permutation(tirx_definition(tile), permutation);
    is_transposed ^= permutation[0] != 0;
    tile = tirx_operand(tirx_definition(tile), 0);
  }
  // wgmma reads A from registers. That spares a trip for a tile that was computed just now.
  if (position == 0 && !is_transposed && tirx_text_is(mma, "dispatch", "wgmma") &&
      !is_copyable(state->placement, tirx_definition(tile)) &&
      tirx_defining_block(tile).ptr == mlirOperationGetBlock(mma).ptr)
    return;
  MlirValue buffer = buffer_for(state, tile, !tirx_text_is(mma, "dispatch", "plain"));
  tirx_builder b = tirx_before(state->placement->run, mma);
  mlirOperationSetOperand(mma, position,
                          is_transposed ? tirx_place_transposed(&b, buffer) : buffer);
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
  tirx_builder b = tirx_after(run, op);
  MlirValue tile = tirx_result(op, 0), buffer = buffer_for(&(stager){placement}, tile, false);
  tirx_replace(op, tirx_value(&b, "tile.read", tirx_type(tile), 1, &buffer));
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
  }
  tirx_prune(run, placement->launch);
  tirx_ops ops = tirx_collect(run->arena, placement->launch, NULL);
  TIRX_EACH (op, ops) {
    dispatch_copy(placement, *op);
    honour_dispatch(placement, *op);
  }
}
