// The steps of --tirx-lower-channels.
#ifndef TIRX_TRANSFORMS_SYNCHRONIZE_SYNCHRONIZE_H
#define TIRX_TRANSFORMS_SYNCHRONIZE_SYNCHRONIZE_H

#include "ir/builder.h"

// Orders the accesses that the threads of one role make to shared and global memory.
void tirx_order_threads(tirx_run *run, MlirOperation launch);

static inline void tirx_build_sync(tirx_builder *b, const char *scope) {
  tirx_set_text(tirx_op(b, "async_barrier.sync", TIRX_NONE), "scope", scope);
}

static inline void tirx_build_fence(tirx_builder *b, const char *kind) {
  tirx_set_text(tirx_op(b, "async_barrier.fence", TIRX_NONE), "kind", kind);
}

#endif
