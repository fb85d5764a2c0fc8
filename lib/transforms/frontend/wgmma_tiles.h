// Chooses the tile of a contraction that wgmma runs on 16-bit operands as TMA brings them.
#ifndef TIRX_TRANSFORMS_FRONTEND_WGMMA_TILES_H
#define TIRX_TRANSFORMS_FRONTEND_WGMMA_TILES_H

#include "transforms/frontend/kernel.h"

// Makes `best` the fastest of itself and the candidates, in so many parts, or for 0 in as many as
// fill the SMs. Returns false, and changes nothing, for any other kind of contraction.
bool tirx_search_wgmma_tiles(const tirx_target *target, int64_t parts, tirx_kernel *best);

#endif
