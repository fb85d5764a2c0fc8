// A tile op completes before the next begins, but its threads do not wait for each other. So a
// barrier goes between two accesses to one memory, one of them a write, unless a hand-off already
// orders them.
#include "analysis/access.h"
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
    if ((known->writes || touch.writes) && tirx_may_overlap(known->root, touch.root))
      return true;
  return false;
}

static bool is_by_threads(MlirOperation op) {
  return tirx_agent_of(op) == TIRX_AGENT_THREADS || tirx_text_is(op, "dispatch", "plain");
}

static bool is_overlaid(MlirValue buffer) {
  for (MlirOpOperand use = mlirValueGetFirstUse(buffer); use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (tirx_is(user, "tile.reuse") ||
        (tirx_is(user, "tile.view") && is_overlaid(tirx_result(user, 0))))
      return true;
  }
  return false;
}

// Each thread has its own lanes of tensor memory. Warpgroups have the same lanes, and their own
// columns unless another buffer lies over them.
static bool is_private_to_threads(MlirOperation op, MlirValue root) {
  return tirx_space_of(root) == TIRX_SPACE_TENSOR &&
         (tirx_warps_at(op) <= TIRX_WARPGROUP_WARPS || !is_overlaid(root));
}

// What the role's threads touch themselves. What is private to each counts only where no channel
// stands between it and the tensor core.
static tirx_touches thread_touches(MlirOperation op) {
  tirx_touches all = tirx_touches_of(op), kept = {0};
  tirx_agent agent = tirx_agent_of(op);
  for (int i = 0; i < all.count; ++i) {
    tirx_space space = tirx_space_of(all.items[i].root);
    bool is_kept = is_by_threads(op) ? !is_private_to_threads(op, all.items[i].root) ||
                                           tirx_is_manual(all.items[i].root)
                                     : agent == TIRX_AGENT_LOADER && space == TIRX_SPACE_GLOBAL;
    if (is_kept)
      kept.items[kept.count++] = all.items[i];
  }
  return kept;
}

static void add_nested_touches(tirx_run *run, MlirOperation op, pending_touches *pending) {
  tirx_ops ops = tirx_collect(run->arena, op, NULL);
  TIRX_PUSH(run->arena, &ops, op);
  TIRX_EACH (inner, ops) {
    tirx_touches touches = thread_touches(*inner);
    for (int i = 0; i < touches.count; ++i)
      add(run, pending, touches.items[i]);
  }
}

// Whether `op`, or an op inside it, must wait for the pending accesses.
static bool must_wait(tirx_run *run, MlirOperation op, const pending_touches *pending) {
  tirx_ops ops = tirx_collect(run->arena, op, NULL);
  TIRX_PUSH(run->arena, &ops, op);
  TIRX_EACH (inner, ops) {
    tirx_touches touches = tirx_touches_of(*inner);
    for (int i = 0; i < touches.count; ++i) {
      MlirValue root = touches.items[i].root;
      tirx_space space = tirx_space_of(root);
      bool is_ordered_here =
          is_by_threads(*inner)
              ? !is_private_to_threads(*inner, root) || tirx_is(op, "async_barrier.role")
              : space == TIRX_SPACE_GLOBAL || tirx_is_manual(root);
      if (is_ordered_here && conflicts(pending, touches.items[i]))
        return true;
    }
  }
  return false;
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
              : (!tirx_is_manual(root) && is_stored_by_tma(run, loop, root)) ||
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
    TIRX_EACH (touch, inside)
      add(run, pending, *touch);
  }
}

// Roles are ordered with each other by their channels alone, and by barriers of the whole CTA with
// what comes before and after them. Gives the op that follows them.
static MlirOperation order_roles(tirx_run *run, MlirOperation first, pending_touches *pending) {
  MlirOperation role;
  for (role = first; tirx_is(role, "async_barrier.role"); role = tirx_next(role))
    if (must_wait(run, role, pending)) {
      tirx_builder b = tirx_before(run, first);
      tirx_build_sync(&b, "cta");
      pending->count = 0;
    }
  for (role = first; tirx_is(role, "async_barrier.role"); role = tirx_next(role)) {
    order_block(run, tirx_body(role, 0), &(pending_touches){0});
    add_nested_touches(run, role, pending);
  }
  return role;
}

static bool is_filled_by(tirx_run *run, MlirValue buffer, const char *dispatch) {
  tirx_ops accessors =
      tirx_accessors(run->arena, tirx_enclosing(tirx_definition(buffer), "tile.launch"), buffer);
  TIRX_EACH (op, accessors)
    if (tirx_is(*op, "tile.copy_in") && tirx_text_is(*op, "dispatch", dispatch))
      return true;
  return false;
}

// The fences that a channel would have around its waits and arrivals, for a buffer without one.
static void fence_ahead(tirx_run *run, MlirOperation op) {
  tirx_touches touches = tirx_touches_of(op);
  bool is_tensor_op = false, reads_copy = false;
  for (int i = 0; i < touches.count; ++i) {
    MlirValue root = touches.items[i].root;
    is_tensor_op |= tirx_space_of(root) == TIRX_SPACE_TENSOR && is_by_threads(op) &&
                    !is_private_to_threads(op, root);
    if (!tirx_is_manual(root))
      continue;
    is_tensor_op |= tirx_space_of(root) == TIRX_SPACE_TENSOR || tirx_is(op, "tile.mma_into");
    reads_copy |= !touches.items[i].writes && tirx_uses_async_proxy(op) &&
                  is_filled_by(run, root, "cp_async");
  }
  tirx_builder b = tirx_before(run, op);
  if (reads_copy)
    tirx_build_fence(&b, "proxy_async");
  if (is_tensor_op)
    tirx_build_fence(&b, "tensor_after");
}

// Splits an index into a value, which may be null, and a constant.
static MlirValue split_index(MlirValue index, int64_t *out_offset) {
  MlirOperation sum = tirx_definition(index);
  if (tirx_is(sum, "arith.addi") && tirx_is_integer_constant(tirx_operand(sum, 1), out_offset))
    return tirx_operand(sum, 0);
  if (tirx_is_integer_constant(index, out_offset))
    return (MlirValue){0};
  *out_offset = 0;
  return index;
}

// Whether the store begins where the last access to its memory, another store, ended in each row.
// That one has waited for all before it, except those that it goes on from in turn.
static bool continues_store(MlirOperation store) {
  if (!tirx_is(store, "tile.store"))
    return false;
  tirx_access own = tirx_access_of(store);
  MlirOperation op = tirx_op_previous(store);
  while (op.ptr && !tirx_is(op, "tile.store") && !mlirOperationGetNumRegions(op) &&
         (tirx_op_is_effect_free(op) ||
          (tirx_is(op, "tile.load") &&
           !tirx_may_overlap(tirx_root(tirx_operand(op, 0)), tirx_root(own.global)))))
    op = tirx_op_previous(op);
  if (!tirx_is(op, "tile.store"))
    return false;
  tirx_access before = tirx_access_of(op);
  if (!tirx_same(before.global, own.global) || !tirx_access_runs_along_rows(&before) ||
      !tirx_access_runs_along_rows(&own))
    return false;
  int64_t start, own_start;
  MlirValue base = split_index(before.indices[own.rank - 1], &start);
  return base.ptr == split_index(own.indices[own.rank - 1], &own_start).ptr &&
         (uint64_t)own_start - (uint64_t)start ==
             (uint64_t)before.shape.extents[before.shape.rank - 1];
}

static void order_accesses(tirx_run *run, MlirOperation op, pending_touches *pending) {
  tirx_builder b = tirx_before(run, op);
  if (must_wait(run, op, pending) && !continues_store(op)) {
    tirx_build_sync(&b, "role");
    pending->count = 0;
  }
  fence_ahead(run, op);
  pending_touches own = {0};
  add_nested_touches(run, op, &own);
  bool crosses_proxies = false, touches_tensor_memory = false;
  TIRX_EACH (touch, own) {
    add(run, pending, *touch);
    bool is_fenced_by_commit = tirx_is(op, "tile.copy_in") && !tirx_is_manual(touch->root);
    touches_tensor_memory |= tirx_space_of(touch->root) == TIRX_SPACE_TENSOR;
    crosses_proxies |=
        (touch->writes && !is_fenced_by_commit && tirx_has_async_reader(run->arena, touch->root)) ||
        (tirx_is_manual(touch->root) && !tirx_uses_async_proxy(op) &&
         is_filled_by(run, touch->root, "tma"));
  }
  b = tirx_after(run, op);
  if (crosses_proxies)
    tirx_build_fence(&b, "proxy_async");
  if (touches_tensor_memory)
    tirx_build_fence(&b, "tensor_before");
}

static const char *scope_of(MlirOperation op) {
  return tirx_text_is(op, "scope", "warp") ? "warp" : "role";
}

static void order_block(tirx_run *run, MlirBlock block, pending_touches *pending) {
  for (MlirOperation op = mlirBlockGetFirstOperation(block), next; op.ptr; op = next) {
    next = tirx_next(op);
    if (tirx_is(op, "async_barrier.role")) {
      next = order_roles(run, op, pending);
    } else if (mlirOperationGetNumRegions(op) && !tirx_is(op, "tile.per_thread")) {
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
      fence_ahead(run, op);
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
