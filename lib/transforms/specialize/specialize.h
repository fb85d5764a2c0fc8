// The steps of --tirx-warp-specialize beside the split into roles.
#ifndef TIRX_TRANSFORMS_SPECIALIZE_SPECIALIZE_H
#define TIRX_TRANSFORMS_SPECIALIZE_SPECIALIZE_H

#include "ir/builder.h"

// Lets a loop's wgmma products run into its next iteration, if nothing else needs their results.
void tirx_overlap_products(tirx_run *run, MlirOperation loop);
// Issues the copies of acquires that are marked as running ahead that many iterations early.
void tirx_issue_ahead(tirx_run *run, MlirOperation launch);

// Turns the roles' loops over tiles that are marked as stealing into cluster launch control.
void tirx_steal_tiles(tirx_run *run, MlirOperation launch);

#endif
