// Completes the copies that an author wrote, and notes which buffers the author orders alone.
// --tirx-pipeline orders the accesses to all others.
#include "analysis/channels.h"
#include "analysis/schedule.h"
#include "dialects/async_barrier/async_barrier.h"
#include "transforms/place/place.h"

#include <string.h>

static bool has_signal(MlirOperation copy) {
  tirx_access access = tirx_access_of(copy);
  return tirx_operand_count(copy) > access.first_index + access.rank;
}

// Whether the threads that run `op` also run an op of that name, by that agent if one is given.
static bool is_beside(tirx_run *run, MlirOperation op, const char *name, const char *agent) {
  MlirOperation team = tirx_team_of(op);
  tirx_ops ops = tirx_collect(run->arena, team, name);
  TIRX_EACH (other, ops)
    if (tirx_team_of(*other).ptr == team.ptr && (!agent || tirx_text_is(*other, "by", agent)))
      return true;
  return false;
}

// Whether the author learns when this asynchronous op is complete.
static bool is_awaited(tirx_run *run, MlirOperation op) {
  if (tirx_is(op, "tile.mma_into"))
    return is_beside(run, op, "async_barrier.arrive", "mma");
  if (tirx_agent_of(op) == TIRX_AGENT_STORER)
    return is_beside(run, op, "async_barrier.wait_stores", NULL);
  if (tirx_is(op, "async_barrier.try_cancel"))
    return true;
  return tirx_is(op, "tile.copy_in") &&
         (has_signal(op) || (tirx_text_is(op, "dispatch", "cp_async") &&
                             is_beside(run, op, "async_barrier.arrive", "cp_async")));
}

static const char *agent_that_commits(tirx_run *run, MlirOperation copy, MlirValue channel) {
  tirx_ops commits =
      tirx_channel_ops(run->arena, tirx_team_of(copy), channel, "async_barrier.commit");
  return commits.count ? tirx_text(commits.items[0], "by") : "";
}

// The dispatch that the protocol around a copy calls for; NULL if any will do.
static const char *implied_dispatch(tirx_run *run, MlirOperation copy) {
  if (tirx_is(copy, "tile.copy_out"))
    return is_beside(run, copy, "async_barrier.wait_stores", NULL) ? "tma" : "plain";
  if (has_signal(copy))
    return "tma";
  MlirValue buffer = tirx_root(tirx_operand(copy, 1)),
            channel = tirx_channel_of(run->arena, buffer);
  if (channel.ptr) {
    const char *agent = agent_that_commits(run, copy, channel);
    return strcmp(agent, "tma") != 0 && strcmp(agent, "cp_async") != 0 ? "plain" : agent;
  }
  if (is_beside(run, copy, "async_barrier.arrive", "cp_async"))
    return "cp_async";
  MlirOperation launch = tirx_enclosing(copy, "tile.launch");
  bool must_be_synchronous = tirx_crosses_roles(run->arena, buffer) ||
                             tirx_is_hand_written(run->arena, launch) ||
                             !tirx_reads_constant_memory(run->arena, copy);
  return must_be_synchronous ? "plain" : NULL;
}

// The slot that the copy's buffer is a view of, or else the one acquired last.
static MlirValue slot_filled_by(MlirOperation copy, MlirValue channel) {
  MlirValue last = {0};
  for (MlirOperation op = tirx_op_previous(copy); op.ptr; op = tirx_op_previous(op)) {
    if (!tirx_is(op, "async_barrier.acquire") || !tirx_same(tirx_operand(op, 0), channel))
      continue;
    for (MlirOperation view = tirx_definition(tirx_operand(copy, 1));
         view.ptr && tirx_operand_count(view); view = tirx_definition(tirx_operand(view, 0)))
      if (tirx_operand_count(view) > 1 && tirx_same(tirx_operand(view, 1), tirx_result(op, 0)))
        return tirx_result(op, 0);
    last = last.ptr ? last : tirx_result(op, 0);
  }
  return last;
}

static void add_signal(tirx_run *run, MlirOperation copy, MlirValue channel) {
  if (!channel.ptr)
    tirx_fail(run, copy, "this TMA copy must say which mbarrier it signals");
  MlirValue slot = slot_filled_by(copy, channel);
  if (!slot.ptr)
    tirx_fail(run, copy, "a TMA copy must follow the acquire of its slot, in the same block");
  tirx_values operands = tirx_operands(run->arena, copy, 0);
  TIRX_PUSH(run->arena, &operands, channel);
  TIRX_PUSH(run->arena, &operands, slot);
  mlirOperationSetOperands(copy, operands.count, operands.items);
}

// The buffer may be reused, and the CTA may end, only when TMA has read it.
static void await_store(tirx_run *run, MlirOperation store) {
  tirx_builder b = tirx_after(run, store);
  MlirOperation wait = tirx_op(&b, "async_barrier.wait_stores", TIRX_NONE);
  tirx_set_integer(wait, "pending", 0);
  tirx_set_text(wait, "scope", "role");
}

static void complete_buffer(tirx_run *run, MlirOperation launch, MlirOperation alloc,
                            tirx_ops *unawaited_stores) {
  MlirValue buffer = tirx_result(alloc, 0), channel = tirx_channel_of(run->arena, buffer);
  tirx_ops accessors = tirx_accessors(run->arena, launch, buffer);
  bool is_manual = tirx_has(alloc, TIRX_MANUAL_ATTRIBUTE) || tirx_crosses_roles(run->arena, buffer);
  TIRX_EACH (op, accessors)
    is_manual |= is_awaited(run, *op);
  if (!is_manual && !channel.ptr)
    return;
  if (!channel.ptr)
    tirx_set_flag(alloc, TIRX_MANUAL_ATTRIBUTE);
  TIRX_EACH (op, accessors) {
    if (!tirx_is_access(*op) || !tirx_text_is(*op, "dispatch", "tma") || is_awaited(run, *op))
      continue;
    if (tirx_is(*op, "tile.copy_in"))
      add_signal(run, *op, channel);
    else
      TIRX_PUSH(run->arena, unawaited_stores, *op);
  }
}

static bool is_tcgen05(MlirOperation op) {
  return tirx_is(op, "tile.mma_into") ||
         (tirx_is(op, "tile.mma") && tirx_text_is(op, "dispatch", "tcgen05"));
}

// If only tensor cores read the channel's slots, they can release them, and nobody has to wait.
static bool release_by_products(tirx_run *run, MlirOperation launch, MlirValue channel) {
  tirx_values buffers = tirx_operands(run->arena, tirx_definition(channel), 0);
  tirx_map readers = {0};
  TIRX_EACH (buffer, buffers) {
    tirx_ops accessors = tirx_accessors(run->arena, launch, tirx_root(*buffer));
    TIRX_EACH (op, accessors) {
      if (is_tcgen05(*op))
        tirx_map_set(run->arena, &readers, tirx_team_of(*op).ptr, op);
      else if (!tirx_writes_to(*op, tirx_root(*buffer)))
        return false;
    }
  }
  tirx_ops releases = tirx_channel_ops(run->arena, launch, channel, "async_barrier.release");
  TIRX_EACH (release, releases)
    if (!tirx_map_get(&readers, tirx_team_of(*release).ptr))
      return false;
  TIRX_EACH (release, releases)
    tirx_set_text(*release, "by", "mma");
  return true;
}

// A channel without buffers, from the tensor core to the threads of the same role.
static void await_product(tirx_run *run, MlirOperation launch, MlirOperation mma) {
  tirx_builder b = tirx_after(run, mma), top = tirx_at_start(&b, tirx_body(launch, 0));
  MlirValue channel =
      tirx_value(&top, "async_barrier.channel", tirx_channel_type_get(run->context), TIRX_NONE);
  tirx_set_integer(tirx_definition(channel), "depth", 1);
  tirx_set_text(tirx_definition(channel), "name", "product");
  MlirValue slot = tirx_value(&b, "async_barrier.acquire", tirx_index_type(&b), 1, &channel);
  tirx_set_text(tirx_op(&b, "async_barrier.commit", TIRX_VALUES(channel, slot)), "by", "mma");
  slot = tirx_value(&b, "async_barrier.wait", tirx_index_type(&b), 1, &channel);
  tirx_set_text(tirx_op(&b, "async_barrier.release", TIRX_VALUES(channel, slot)), "by", "threads");
}

void tirx_place_completions(tirx_placement *placement) {
  tirx_run *run = placement->run;
  tirx_ops products = tirx_collect(run->arena, placement->launch, "tile.mma");
  TIRX_EACH (mma, products) {
    tirx_touches operands = tirx_touches_of(*mma);
    bool must_wait = false;
    for (int i = 0; i < operands.count && is_tcgen05(*mma); ++i) {
      MlirValue buffer = operands.items[i].root, channel = tirx_channel_of(run->arena, buffer);
      must_wait |= channel.ptr ? !release_by_products(run, placement->launch, channel)
                               : tirx_is_manual(buffer);
    }
    if (must_wait)
      await_product(run, placement->launch, *mma);
  }
}

void tirx_place_protocols(tirx_run *run, MlirOperation launch) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL), unawaited_stores = {0};
  TIRX_EACH (op, ops) {
    if (!tirx_is_copy(*op) || tirx_has(*op, "dispatch"))
      continue;
    const char *dispatch = implied_dispatch(run, *op);
    tirx_access access = tirx_access_of(*op);
    if (dispatch && strcmp(dispatch, "plain") != 0 &&
        (!tirx_access_pads_with_zero(&access) ||
         (access.has_index_tiles && !strcmp(dispatch, "tma"))))
      tirx_fail(run, *op, "%s cannot do this copy, so its slot must be committed by threads",
                dispatch);
    if (dispatch)
      tirx_set_text(*op, "dispatch", dispatch);
  }
  TIRX_EACH (op, ops)
    if (tirx_is(*op, "tile.alloc"))
      complete_buffer(run, launch, *op, &unawaited_stores);
  TIRX_EACH (store, unawaited_stores)
    await_store(run, *store);
}
