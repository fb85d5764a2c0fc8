// Copies between global and shared memory.
#include "dialects/layout/layout.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

const char *tirx_place_name(tirx_run *run, MlirValue global) {
  MlirValue root = tirx_root(global);
  if (mlirValueIsABlockArgument(root))
    return tirx_arena_format(run->arena, "arg%d", (int)mlirBlockArgumentGetArgNumber(root));
  tirx_ops users = tirx_users(run->arena, root);
  TIRX_EACH (user, users)
    if (tirx_is(*user, "func.return"))
      return "result";
  return "workspace";
}

const char *tirx_place_tma_obstacle(const tirx_access *access, const tirx_layout *layout) {
  tirx_box box;
  if (access->has_index_tiles)
    return "it gathers by index";
  if (!tirx_access_pads_with_zero(access))
    return "it pads with something other than zero";
  if (access->rank > TIRX_TMA_MAX_RANK)
    return "its memref has more than 5 dimensions";
  if (!tirx_access_runs_along_rows(access))
    return "the tile does not span its memref's last dimension";
  if (access->alignment < TIRX_TMA_ALIGNMENT && !tirx_text_is(access->op, "dispatch", "tma"))
    return "its rows do not start at multiples of 16 bytes";
  if (!tirx_match_box(layout, &access->shape, access->element_bytes, INT64_MAX, &box))
    return "its shape makes no box";
  return NULL;
}

MlirOperation tirx_place_copy(tirx_builder *b, const tirx_access *access, MlirValue buffer,
                              const char *dispatch) {
  static const char *const kept[] = {"dims", "pad", "align", "evict_first"};
  MlirValue operands[TIRX_MAX_RANK + 2] = {access->global, buffer};
  for (int d = 0; d < access->rank; ++d)
    operands[d + 2] = access->indices[d];
  MlirOperation copy =
      tirx_op(b, access->writes ? "tile.copy_out" : "tile.copy_in", access->rank + 2, operands);
  tirx_set_text(copy, "dispatch", dispatch);
  for (intptr_t i = 0; i < TIRX_COUNT(kept); ++i)
    if (tirx_has(access->op, kept[i]))
      tirx_set(copy, kept[i], tirx_attr(access->op, kept[i]));
  return copy;
}

void tirx_place_copy_threads(MlirOperation copy, int warps) {
  tirx_access access = tirx_access_of(copy);
  // Each thread that takes part needs enough for a cp.async.
  while (tirx_text_is(copy, "dispatch", "cp_async") && warps > 1 &&
         tirx_shape_size(&access.shape) * access.element_bytes <
             (int64_t)warps * TIRX_WARP_LANES * TIRX_MIN_ASYNC_COPY_BYTES)
    warps /= 2;
  // Unaligned elements still move in short runs, so that fewer addresses are computed.
  // Runs shrink to give every thread one, but not below what cp.async can move.
  tirx_shape runs = access.shape;
  int64_t shortest = 1;
  if (runs.rank) {
    shortest = tirx_power_of_two_in(runs.extents[runs.rank - 1],
                                    tirx_max(TIRX_MIN_ASYNC_COPY_BYTES / access.element_bytes, 1));
    runs.extents[runs.rank - 1] /= shortest;
  }
  // No cache joins narrow stores, so neighbouring lanes take neighbouring words.
  int64_t run_bytes =
      access.writes && !access.has_index_tiles
          ? tirx_max(tirx_min(access.alignment, TIRX_VECTOR_BYTES), TIRX_MIN_ASYNC_COPY_BYTES)
          : TIRX_VECTOR_BYTES;
  tirx_layout threads =
      tirx_coalesced_layout(&runs, tirx_max(run_bytes / access.element_bytes / shortest, 1), warps);
  tirx_layout_append(&threads, shortest, 1, TIRX_AXIS_REGISTER);
  threads = tirx_layout_renumber_registers(&threads);
  tirx_set(copy, "threads", tirx_layout_attr_get(mlirOperationGetContext(copy), &threads));
}
