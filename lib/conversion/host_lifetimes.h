// Which ops reach a buffer, and which workspace buffers can therefore take turns in one place.

#ifndef TIRX_CONVERSION_HOST_LIFETIMES_H
#define TIRX_CONVERSION_HOST_LIFETIMES_H

#include "ir/pass.h"

bool tirx_host_is_written(tirx_arena *arena, MlirValue memref);

/// Maps each of `buffers`, which are allocations in program order, to the tirx_values that share
/// its memory, itself included, in that order.
tirx_map tirx_host_share_workspace(tirx_arena *arena, MlirOperation function, tirx_values buffers);

#endif
