// The steps of --tirx-place, in the order in which they run on a launch.
#ifndef TIRX_TRANSFORMS_PLACE_PLACE_H
#define TIRX_TRANSFORMS_PLACE_PLACE_H

#include "analysis/access.h"
#include "analysis/launch.h"
#include "analysis/memory.h"

typedef enum { TIRX_COPY_ANY, TIRX_COPY_SYNC, TIRX_COPY_TMA } tirx_copy_choice;

typedef struct {
  tirx_run *run;
  MlirOperation launch;
  tirx_copy_choice copy;
  int64_t consumers; // 0 leaves it to the cost model.
  int64_t cta_group; // Likewise.
  bool specialize;
  bool is_fallback; // The variant for arguments of any alignment.
} tirx_placement;

// Rejects what cannot run in a kernel, and rewrites the rest into the forms that later steps know.
void tirx_place_prepare(tirx_run *run, MlirOperation launch);
// Gives roles their first warps, and their launch its warps.
void tirx_place_roles(tirx_run *run, MlirOperation launch);
// Gives a dispatch and a signal to the copies that the author's channels and mbarriers order.
void tirx_place_protocols(tirx_run *run, MlirOperation launch);
// Gives a layout to the buffers and views that have none.
void tirx_place_buffers(tirx_run *run, MlirOperation launch);
// Marks the accesses that are aligned when the arguments are dense, and guards the launch on that.
// Returns a copy of the launch for all other arguments, or null if none is needed.
MlirOperation tirx_place_guard_alignment(tirx_run *run, MlirOperation launch);
// Gives each product a dispatch, and chooses the number of warps.
void tirx_place_choose_units(tirx_placement *placement);
// A tile.mma is done with its operands when it ends, and tcgen05 is not. Makes the author's
// hand-offs of those operands wait for it.
void tirx_place_completions(tirx_placement *placement);
// Cuts the stores of accumulators into chunks, and stages them in shared memory.
void tirx_place_stores(tirx_placement *placement);
// Cuts the stores of rows that are held across their sums into chunks, if they load much else.
void tirx_place_held_rows(tirx_placement *placement);
// Brings the operands of products into shared memory.
void tirx_place_operands(tirx_placement *placement);
// Makes one product of two that share A and a loop.
void tirx_place_joined_products(tirx_placement *placement);
// Moves the accumulators of tcgen05 products into tensor memory.
void tirx_place_accumulators(tirx_placement *placement);
// Pairs products, and multicasts the loads that CTAs of a cluster have in common.
void tirx_place_sharing(tirx_placement *placement);
// Gives every tile a register layout, and converts where two disagree.
void tirx_place_layouts(tirx_placement *placement);
// Routes what must cross threads through shared memory, and completes the staged stores.
void tirx_place_exchanges(tirx_placement *placement);

// Shared by the steps.

// Leaves a tile.mma with no block scales that tensor cores cannot apply.
void tirx_place_decode(tirx_run *run, MlirOperation mma);
// The matrix that `tile` is, or is the transpose of.
MlirValue tirx_place_untransposed(MlirValue tile, bool *out_is_transposed);

// A private copy, at `b`, of the recomputable ops that make `tile`, so that it can take any layout.
// Null if there are others among them, or too many.
MlirValue tirx_place_recompute(tirx_builder *b, MlirValue tile, bool may_load);
// The ops that can be redone for each chunk of a tile.store or tile.write at no extra cost.
tirx_map tirx_place_private_ops(tirx_run *run, MlirOperation store);
// The part of `tile` from `offset` along `axis`: those ops redone at `b`, on slices of the others.
// Vectors such as a bias are loaded after `ahead` instead, unless that is null.
MlirValue tirx_place_chunk(tirx_builder *b, MlirOperation ahead, const tirx_map *private,
                           MlirValue tile, int axis, int64_t offset, int64_t width);
// Moves an access that has become one of a chunk to that chunk's place.
void tirx_place_shift_access(tirx_builder *b, MlirOperation op, int axis, int64_t offset);
// Why TMA cannot move this access through a buffer of that layout; NULL if it can.
const char *tirx_place_tma_obstacle(const tirx_access *access, const tirx_layout *layout);
// A copy_in or copy_out that moves what `access` does, through `buffer`.
MlirOperation tirx_place_copy(tirx_builder *b, const tirx_access *access, MlirValue buffer,
                              const char *dispatch);
// A buffer of rank 2, seen transposed.
MlirValue tirx_place_transposed(tirx_builder *b, MlirValue buffer);
// Says which of `warps` warps' threads move which elements of a copy.
void tirx_place_copy_threads(MlirOperation copy, int warps);
// "arg0" for the first argument, and so on: the name of buffers that hold parts of it.
const char *tirx_place_name(tirx_run *run, MlirValue global);

#endif
