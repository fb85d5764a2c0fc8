#ifndef TIRX_TRANSFORMS_SHARE_STORAGE_H
#define TIRX_TRANSFORMS_SHARE_STORAGE_H

#include "ir/builder.h"

// Lets shared-memory buffers that are never live together, and that only the threads of a launch
// without roles touch, use one allocation: all but the largest become a tile.reuse of it.
void tirx_share_storage(tirx_run *run, MlirOperation launch);

#endif
