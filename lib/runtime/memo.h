// The recordings of an executable's recent calls. A recording depends only on its call's views and
// workspace, so a repeated call skips the plan and the encoding of tensor maps.
//
// It is a hash table in which a call replaces the one that had its entry. No thread ever waits.

#ifndef TIRX_RUNTIME_MEMO_H
#define TIRX_RUNTIME_MEMO_H

#include "runtime/recording.h"

#include <stdatomic.h>

typedef struct tirx_memo tirx_memo;

typedef struct tirx_memo_entry {
  atomic_bool is_taken;
  bool is_recorded;          ///< whether `recording` is that of the call
  tirx_recording *recording; ///< NULL until its taker makes one; the memo frees it
  int64_t *key;
} tirx_memo_entry;

/// NULL if memory ran out.
tirx_memo *tirx_memo_create(const tirx_plan *plan, size_t recording_size);
void tirx_memo_destroy(tirx_memo *memo);

/// The call's entry, which is the caller's alone until it is given back. NULL if another thread has
/// it, or if the call is malformed or very large.
tirx_memo_entry *tirx_memo_take(tirx_memo *memo, const tirx_call *call);
void tirx_memo_give_back(tirx_memo_entry *entry);

#endif
