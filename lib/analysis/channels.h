// Finds the parts of a channel in the IR.
#ifndef TIRX_ANALYSIS_CHANNELS_H
#define TIRX_ANALYSIS_CHANNELS_H

#include "ir/pass.h"

// Fails unless channels and mbarriers are declared where the whole CTA can await their set-up.
void tirx_require_barriers_outermost(tirx_run *run, MlirOperation launch);
// The channel that a buffer belongs to, or null.
MlirValue tirx_channel_of(tirx_arena *arena, MlirValue buffer);
// Whether the buffer's author orders the asynchronous accesses to it, without a channel.
bool tirx_is_manual(MlirValue buffer);
// Whether more than one role touches the buffer. The code outside roles counts as one.
bool tirx_crosses_roles(tirx_arena *arena, MlirValue buffer);
// The ops in `scope`, of that name unless it is NULL, that act on the channel, in program order.
tirx_ops tirx_channel_ops(tirx_arena *arena, MlirOperation scope, MlirValue channel,
                          const char *name);
// An acquire, the ops that fill its slot, and its commit.
tirx_ops tirx_round_of(tirx_arena *arena, MlirOperation acquire);
// Whether the op reaches shared memory through the asynchronous proxy: an MMA or a TMA copy.
bool tirx_uses_async_proxy(MlirOperation op);
// Whether such an op reads the buffer.
bool tirx_has_async_reader(tirx_arena *arena, MlirValue buffer);
// Whether threads read the buffer themselves.
bool tirx_has_generic_reader(tirx_arena *arena, MlirValue buffer);

#endif
