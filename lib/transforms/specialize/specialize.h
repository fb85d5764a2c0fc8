// The steps of --tirx-warp-specialize beside the split into roles.
#ifndef TIRX_TRANSFORMS_SPECIALIZE_SPECIALIZE_H
#define TIRX_TRANSFORMS_SPECIALIZE_SPECIALIZE_H

#include "ir/builder.h"

// Makes an fp8 product that a loop scales and adds up one promoted product.
void tirx_absorb_scales(tirx_run *run, MlirOperation loop);
// Lets a loop's wgmma products run into its next iteration, if nothing else needs their results.
void tirx_overlap_products(tirx_run *run, MlirOperation loop);
// Otherwise, lets the products of one iteration run beside each other and beside its vector work.
void tirx_issue_together(tirx_run *run, MlirOperation loop);
// Releases each ring of one slot as soon as the last wgmma that reads it is complete.
void tirx_release_early(tirx_run *run, MlirOperation launch);
// An async_barrier.wait_mma, whose results take the place of the tiles from there on.
MlirOperation tirx_wait_for_products(tirx_builder *b, tirx_values tiles, int64_t pending);
// Issues the copies of acquires that are marked as running ahead that many iterations early.
void tirx_issue_ahead(tirx_run *run, MlirOperation launch);
// Moves a loop's last product into its next iteration, if that one's first need not wait for it.
void tirx_lag_last_product(tirx_run *run, MlirOperation loop);
// Whether the op may be one of the waits, views and scalars that lead up to a tile.mma_into.
bool tirx_prepares_product(MlirOperation op);
// The last of the MMA role's commits and releases right behind a product, or else the product.
MlirOperation tirx_last_signal_after(MlirOperation product);

// Declares what the second iteration of an interleaved loop has for itself, and maps the first's
// buffers, channels and cursors to those.
tirx_map tirx_declare_twins(tirx_run *run, MlirOperation launch);
static inline const char *tirx_twin_name(tirx_arena *arena, const char *name) {
  return tirx_arena_format(arena, "%s_2", name);
}
// Leaves an interleaved loop the first (0) or the second (1) of each two iterations.
void tirx_take_every_other(tirx_run *run, MlirOperation loop, int side);
// Replaces it by a loop that runs the two together.
void tirx_interleave(tirx_run *run, MlirOperation loop, const tirx_map *twins);

// The channel through which the two compute roles of an alternating loop take turns.
MlirValue tirx_declare_turn(tirx_run *run, MlirOperation launch);
// Leaves such a loop the iterations of the first (0) or the second (1) role.
void tirx_alternate(tirx_run *run, MlirOperation loop, MlirValue turn, int side);

// Turns the roles' loops over tiles that are marked as stealing into cluster launch control.
void tirx_steal_tiles(tirx_run *run, MlirOperation launch);

#endif
