#include "runtime/memo.h"

#include "runtime/element.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 1024, MAX_RECORDED_BYTES = 2 << 20, MAX_KEY_WORDS = 2048 };

struct tirx_memo {
  const tirx_plan *plan;
  size_t entry_count; ///< a power of two
  tirx_memo_entry entries[];
};

typedef struct key {
  size_t count;
  int64_t words[MAX_KEY_WORDS];
} key;

tirx_memo *tirx_memo_create(const tirx_plan *plan, size_t recording_size) {
  size_t count = MAX_ENTRIES;
  while (count > 1 && count * recording_size > MAX_RECORDED_BYTES)
    count /= 2;
  tirx_memo *memo = calloc(1, sizeof *memo + count * sizeof *memo->entries);
  if (memo)
    *memo = (tirx_memo){plan, count};
  return memo;
}

void tirx_memo_destroy(tirx_memo *memo) {
  for (size_t index = 0; memo && index < memo->entry_count; ++index) {
    free(memo->entries[index].recording);
    free(memo->entries[index].key);
  }
  free(memo);
}

/// Every call that passes has a key of the same length.
static bool add_views(key *out_key, const tirx_plan_binding *bindings, size_t expected_count,
                      const tirx_view *views, size_t count) {
  if ((views ? count : 0) != expected_count)
    return false;
  for (size_t index = 0; index < expected_count; ++index) {
    const tirx_parameter *parameter = &bindings[index].parameter;
    const tirx_view *view = &views[index];
    if (view->element != parameter->element || view->rank != parameter->rank ||
        (view->rank && !view->sizes) || (parameter->is_scalar && !view->data) ||
        out_key->count + 2 + 2 * (size_t)view->rank > MAX_KEY_WORDS)
      return false;
    int64_t *word = &out_key->words[out_key->count];
    *word++ = parameter->is_scalar ? tirx_element_load_bits(view->element, view->data)
                                   : (intptr_t)view->data;
    *word++ = view->strides != NULL;
    for (int axis = 0; axis < view->rank; ++axis) {
      *word++ = view->sizes[axis];
      *word++ = view->strides ? view->strides[axis] : 0;
    }
    out_key->count = (size_t)(word - out_key->words);
  }
  return true;
}

static size_t hash_of(const key *call_key) {
  uint64_t hash = 0;
  for (size_t index = 0; index < call_key->count; ++index) {
    hash = (hash + (uint64_t)call_key->words[index]) * UINT64_C(0x9e3779b97f4a7c15);
    hash ^= hash >> 32;
  }
  return hash;
}

tirx_memo_entry *tirx_memo_take(tirx_memo *memo, const tirx_call *call) {
  const tirx_plan *plan = memo->plan;
  key call_key;
  call_key.words[0] = (intptr_t)call->workspace;
  call_key.words[1] = (int64_t)call->workspace_size;
  call_key.count = 2;
  if (!add_views(&call_key, plan->arguments.items, plan->arguments.count, call->arguments,
                 call->argument_count) ||
      !add_views(&call_key, plan->results.items, plan->results.count, call->results,
                 call->result_count))
    return NULL;
  tirx_memo_entry *entry = &memo->entries[hash_of(&call_key) & (memo->entry_count - 1)];
  if (atomic_exchange_explicit(&entry->is_taken, true, memory_order_acquire))
    return NULL;
  size_t size = call_key.count * sizeof *call_key.words;
  if (entry->is_recorded && memcmp(entry->key, call_key.words, size) == 0)
    return entry;
  entry->is_recorded = false;
  if (!entry->key)
    entry->key = malloc(size); // NOLINT(clang-analyzer-optin.portability.UnixAPI): never empty
  if (!entry->key) {
    tirx_memo_give_back(entry);
    return NULL;
  }
  memcpy(entry->key, call_key.words, size);
  return entry;
}

void tirx_memo_give_back(tirx_memo_entry *entry) {
  atomic_store_explicit(&entry->is_taken, false, memory_order_release);
}
