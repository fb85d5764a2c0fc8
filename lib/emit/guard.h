// Keeps LLVM's fatal errors, and MLIR's deep recursion, from ending the process.
#ifndef TIRX_EMIT_GUARD_H
#define TIRX_EMIT_GUARD_H

#include "bridge/bridge.h"

typedef void (*tirx_guarded_work)(void *user_data);

// Returns false, with LLVM's reason, if a fatal error cut `work` short. Whatever `work` held is
// then in an unknown state, and must be neither used nor destroyed.
bool tirx_guard(tirx_guarded_work work, void *user_data, tirx_short_text *out_reason);

// The same, on a stack far larger than a thread's usual one.
bool tirx_guard_on_large_stack(tirx_guarded_work work, void *user_data,
                               tirx_short_text *out_reason);

#endif
