// Sharers have one root, so the barriers between conflicting accesses also separate their lives.
#include "transforms/share_storage.h"

#include "analysis/memory.h"
#include "analysis/schedule.h"

#include <stdlib.h>

// Smaller buffers are not worth the barrier that sharing may cost.
enum { MIN_SHARED_BYTES = 4096 };

typedef struct {
  intptr_t first, last; // Positions in program order.
} lifetime;

typedef struct {
  MlirOperation alloc;
  int64_t bytes;
  lifetime life;
  intptr_t owner; // The buffer whose storage this one has.
} candidate;

// Gives each op the positions of itself and of the last op nested in it.
static void number_block(tirx_arena *arena, MlirBlock block, tirx_map *spans, intptr_t *next) {
  TIRX_EACH_OP (op, block) {
    lifetime *span = TIRX_NEW(arena, lifetime, 1);
    span->first = (*next)++;
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i)
      if (tirx_body(op, i).ptr)
        number_block(arena, tirx_body(op, i), spans, next);
    span->last = *next - 1;
    tirx_map_set(arena, spans, op.ptr, span);
  }
}

// A buffer's contents last no longer than one pass through the block that allocates it. False if
// anything but a synchronous access by threads uses it.
static bool extend_life(tirx_arena *arena, const tirx_map *spans, MlirValue view,
                        candidate *buffer) {
  tirx_ops users = tirx_users(arena, view);
  TIRX_EACH (user, users) {
    if (tirx_is(*user, "tile.view") || tirx_is(*user, "tile.transpose")) {
      if (!extend_life(arena, spans, tirx_result(*user, 0), buffer))
        return false;
      continue;
    }
    if (!tirx_touches_of(*user).count || tirx_agent_of(*user) != TIRX_AGENT_THREADS ||
        tirx_has(*user, "async"))
      return false;
    MlirOperation outermost = tirx_ancestor_in(*user, mlirOperationGetBlock(buffer->alloc));
    const lifetime *span = tirx_map_get(spans, outermost.ptr);
    buffer->life.first = tirx_min(buffer->life.first, span->first);
    buffer->life.last = tirx_max(buffer->life.last, span->last);
  }
  return true;
}

static int largest_first(const void *left, const void *right) {
  const candidate *a = left, *b = right;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return (a->life.first > b->life.first) - (a->life.first < b->life.first);
}

// Whether buffer `newcomer` is never live with an earlier one that has the storage of `owner`.
static bool is_vacant(const candidate *buffers, intptr_t owner, intptr_t newcomer) {
  lifetime life = buffers[newcomer].life;
  for (intptr_t i = owner; i < newcomer; ++i)
    if (buffers[i].owner == owner && buffers[i].life.first <= life.last &&
        life.first <= buffers[i].life.last)
      return false;
  return buffers[owner].owner == owner;
}

void tirx_share_storage(tirx_run *run, MlirOperation launch) {
  tirx_map spans = {0};
  number_block(run->arena, tirx_body(launch, 0), &spans, &(intptr_t){0});
  TIRX_LIST(candidate) buffers = {0};
  tirx_ops allocs = tirx_collect(run->arena, launch, "tile.alloc");
  TIRX_EACH (alloc, allocs) {
    MlirValue value = tirx_result(*alloc, 0);
    candidate buffer = {*alloc, tirx_footprint(tirx_type(value)), {INTPTR_MAX, 0}};
    if (tirx_space_of(value) == TIRX_SPACE_SHARED && !tirx_has(*alloc, "offset") &&
        buffer.bytes >= MIN_SHARED_BYTES && extend_life(run->arena, &spans, value, &buffer))
      TIRX_PUSH(run->arena, &buffers, buffer);
  }
  if (!buffers.items)
    return;
  qsort(buffers.items, buffers.count, sizeof(candidate), largest_first);
  for (intptr_t i = 0; i < buffers.count; ++i) {
    candidate *buffer = &buffers.items[i];
    while (buffer->owner < i && !is_vacant(buffers.items, buffer->owner, i))
      ++buffer->owner;
    if (buffer->owner == i)
      continue;
    MlirOperation storage = buffers.items[buffer->owner].alloc;
    tirx_builder b = tirx_before(run, buffer->alloc), top = tirx_at_start(&b, tirx_body(launch, 0));
    tirx_move(&top, storage);
    MlirType type = tirx_type(tirx_result(buffer->alloc, 0));
    tirx_layout layout = tirx_layout_of(type);
    tirx_replace(buffer->alloc, tirx_overlay(&b, tirx_result(storage, 0), type, &layout));
  }
}
