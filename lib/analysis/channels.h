// Finds the parts of a channel in the IR.
#ifndef TIRX_ANALYSIS_CHANNELS_H
#define TIRX_ANALYSIS_CHANNELS_H

#include "ir/ir.h"

// The channel that a buffer belongs to, or null.
MlirValue tirx_channel_of(tirx_arena *arena, MlirValue buffer);
// The ops of that name in `scope` that act on the channel, in program order.
tirx_ops tirx_channel_ops(tirx_arena *arena, MlirOperation scope, MlirValue channel,
                          const char *name);
// An acquire, the ops that fill its slot, and its commit.
tirx_ops tirx_round_of(tirx_arena *arena, MlirOperation acquire);
// Whether an instruction of the asynchronous proxy reads the buffer: an MMA or a TMA store.
bool tirx_has_async_reader(tirx_arena *arena, MlirValue buffer);
// Whether threads read the buffer themselves.
bool tirx_has_generic_reader(tirx_arena *arena, MlirValue buffer);

#endif
