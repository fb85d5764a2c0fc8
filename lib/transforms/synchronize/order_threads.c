// A tile op completes before the next begins, but its threads do not wait for each other. So a
// barrier goes between two accesses to one memory, one of them a write, unless a hand-off already
// orders them.
#include "analysis/channels.h"
#include "analysis/memory.h"
#include "analysis/schedule.h"
#include "transforms/synchronize/synchronize.h"

// The accesses since the last barrier.
typedef TIRX_LIST(tirx_touch) pending_touches;

static void add(tirx_run *run, pending_touches *pending, tirx_touch touch) {
  TIRX_EACH (known, *pending)
    if (tirx_same(known->root, touch.root)) {
      known->writes |= touch.writes;
      return;
    }
  TIRX_PUSH(run->arena, pending, touch);
}

static void forget(pending_touches *pending, MlirValue root) {
  for (intptr_t i = 0; i < pending->count; ++i)
    if (tirx_same(pending->items[i].root, root))
      pending->items[i--] = pending->items[--pending->count];
}

static bool conflicts(const pending_touches *pending, tirx_touch touch) {
  TIRX_EACH (known, *pending)
    if (tirx_same(known->root, touch.root) && (known->writes || touch.writes))
      return true;
  return false;
}

// What the role's threads touch themselves. Each thread has its own lanes of tensor memory.
static tirx_touches thread_touches(MlirOperation op) {
  tirx_touches all = tirx_touches_of(op), kept = {0};
  tirx_agent agent = tirx_agent_of(op);
  for (int i = 0; i < all.count; ++i) {
    tirx_space space = tirx_space_of(all.items[i].root);
    if (agent == TIRX_AGENT_THREADS ? space != TIRX_SPACE_TENSOR
                                    : agent == TIRX_AGENT_LOADER && space == TIRX_SPACE_GLOBAL)
      kept.items[kept.count++] = all.items[i];
  }
  return kept;
}

static bool is_stored_by_tma(tirx_run *run, MlirOperation loop, MlirValue root) {
  tirx_ops accessors = tirx_accessors(run->arena, loop, root);
  TIRX_EACH (op, accessors)
    if (tirx_agent_of(*op) == TIRX_AGENT_STORER)
      return true;
  return false;
}

// Whatever the loop touches may be pending at its start, from the iteration before.
static void add_loop_touches(tirx_run *run, MlirOperation loop, pending_touches *pending) {
  tirx_ops ops = tirx_collect(run->arena, loop, NULL);
  TIRX_EACH (op, ops) {
    tirx_touches touches = thread_touches(*op);
    for (int i = 0; i < touches.count; ++i) {
      MlirValue root = touches.items[i].root, channel = tirx_channel_of(run->arena, root);
      bool is_settled =
          tirx_space_of(root) == TIRX_SPACE_GLOBAL
              ? tirx_has(loop, TIRX_INDEPENDENT_ATTRIBUTE)
              : is_stored_by_tma(run, loop, root) ||
                    (channel.ptr &&
                     tirx_channel_ops(run->arena, loop, channel, "async_barrier.commit").count +
                         tirx_channel_ops(run->arena, loop, channel, "async_barrier.release")
                             .count);
      if (!is_settled)
        add(run, pending, touches.items[i]);
    }
  }
}

static void order_block(tirx_run *run, MlirBlock block, pending_touches *pending);

static void order_regions(tirx_run *run, MlirOperation op, pending_touches *pending) {
  if (tirx_is(op, "scf.for") || tirx_is(op, "scf.while"))
    add_loop_touches(run, op, pending);
  pending_touches at_entry = {0};
  TIRX_EACH (touch, *pending)
    add(run, &at_entry, *touch);
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i) {
    pending_touches inside = {0};
    TIRX_EACH (touch, at_entry)
      add(run, &inside, *touch);
    if (tirx_body(op, i).ptr)
      order_block(run, tirx_body(op, i), &inside);
    // Roles are ordered with each other by their channels alone.
    if (!tirx_is(op, "async_barrier.role"))
      TIRX_EACH (touch, inside)
        add(run, pending, *touch);
  }
}

static void order_accesses(tirx_run *run, MlirOperation op, pending_touches *pending) {
  tirx_touches touches = thread_touches(op);
  for (int i = 0; i < touches.count; ++i)
    if (conflicts(pending, touches.items[i])) {
      tirx_builder b = tirx_before(run, op);
      tirx_build_sync(&b, "role");
      pending->count = 0;
    }
  for (int i = 0; i < touches.count; ++i) {
    tirx_touch touch = touches.items[i];
    add(run, pending, touch);
    if (touch.writes && tirx_has_async_reader(run->arena, touch.root)) {
      tirx_builder b = tirx_after(run, op);
      tirx_build_fence(&b, "proxy_async");
    }
  }
}

static const char *scope_of(MlirOperation op) {
  return tirx_text_is(op, "scope", "warp") ? "warp" : "role";
}

static void order_block(tirx_run *run, MlirBlock block, pending_touches *pending) {
  for (MlirOperation op = mlirBlockGetFirstOperation(block), next; op.ptr; op = next) {
    next = tirx_next(op);
    if (mlirOperationGetNumRegions(op)) {
      order_regions(run, op, pending);
    } else if (tirx_is(op, "async_barrier.sync") && !tirx_text_is(op, "scope", "warp")) {
      pending->count = 0;
    } else if (tirx_is(op, "async_barrier.commit") || tirx_is(op, "async_barrier.release")) {
      MlirOperation channel = tirx_definition(tirx_operand(op, 0));
      for (intptr_t i = 0; channel.ptr && i < tirx_operand_count(channel); ++i)
        forget(pending, tirx_operand(channel, i));
    } else if (tirx_agent_of(op) == TIRX_AGENT_STORER) {
      // One thread stores what the others wrote, and later tells them that it has been read.
      tirx_builder b = tirx_before(run, op);
      tirx_build_sync(&b, scope_of(op));
      forget(pending, tirx_root(tirx_operand(op, 1)));
    } else if (tirx_is(op, "async_barrier.wait_stores")) {
      tirx_builder b = tirx_after(run, op);
      if (next.ptr)
        tirx_build_sync(&b, scope_of(op));
    } else {
      order_accesses(run, op, pending);
    }
  }
}

void tirx_order_threads(tirx_run *run, MlirOperation launch) {
  order_block(run, tirx_body(launch, 0), &(pending_touches){0});
}
