// The steps of --tirx-warp-specialize beside the split into roles.
#ifndef TIRX_TRANSFORMS_SPECIALIZE_SPECIALIZE_H
#define TIRX_TRANSFORMS_SPECIALIZE_SPECIALIZE_H

#include "ir/builder.h"

// Lets a loop's wgmma products run into its next iteration, if nothing else needs their results.
void tirx_overlap_products(tirx_run *run, MlirOperation loop);
// Otherwise, lets the products of one iteration run beside each other and beside its vector work.
void tirx_issue_together(tirx_run *run, MlirOperation loop);
// An async_barrier.wait_mma, whose results take the place of the tiles from there on.
MlirOperation tirx_wait_for_products(tirx_builder *b, tirx_values tiles, int64_t pending);
// Issues the copies of acquires that are marked as running ahead that many iterations early.
void tirx_issue_ahead(tirx_run *run, MlirOperation launch);

// Turns the roles' loops over tiles that are marked as stealing into cluster launch control.
void tirx_steal_tiles(tirx_run *run, MlirOperation launch);

#endif
