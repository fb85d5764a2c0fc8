#include "analysis/channels.h"

#include "analysis/budget.h"
#include "analysis/memory.h"
#include "analysis/schedule.h"

void tirx_require_barriers_outermost(tirx_run *run, MlirOperation launch) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops)
    if (tirx_mbarrier_count(*op) && tirx_parent(*op).ptr != launch.ptr)
      tirx_fail(run, *op,
                "%s must be declared directly in its launch, because the whole CTA waits for its "
                "initialization",
                tirx_is(*op, "async_barrier.channel") ? "a channel" : "an mbarrier");
}

MlirValue tirx_channel_of(tirx_arena *arena, MlirValue buffer) {
  tirx_ops users = tirx_users(arena, buffer);
  TIRX_EACH (user, users)
    if (tirx_is(*user, "async_barrier.channel"))
      return tirx_result(*user, 0);
  return (MlirValue){0};
}

bool tirx_is_manual(MlirValue buffer) {
  return tirx_definition(buffer).ptr && tirx_has(tirx_definition(buffer), TIRX_MANUAL_ATTRIBUTE);
}

bool tirx_crosses_roles(tirx_arena *arena, MlirValue buffer) {
  tirx_ops accessors =
      tirx_accessors(arena, tirx_enclosing(tirx_definition(buffer), "tile.launch"), buffer);
  TIRX_EACH (op, accessors)
    if (tirx_team_of(*op).ptr != tirx_team_of(accessors.items[0]).ptr)
      return true;
  return false;
}

tirx_ops tirx_channel_ops(tirx_arena *arena, MlirOperation scope, MlirValue channel,
                          const char *name) {
  tirx_ops all = tirx_collect(arena, scope, name), found = {0};
  TIRX_EACH (op, all)
    if (tirx_operand_count(*op) && tirx_same(tirx_operand(*op, 0), channel))
      TIRX_PUSH(arena, &found, *op);
  return found;
}

static void add_slot_users(tirx_arena *arena, MlirValue value, tirx_ops *round) {
  tirx_ops users = tirx_users(arena, value);
  TIRX_EACH (user, users) {
    if (tirx_result_count(*user) && tirx_is_memref(tirx_result(*user, 0))) {
      add_slot_users(arena, tirx_result(*user, 0), round);
      continue;
    }
    bool is_known = false;
    TIRX_EACH (known, *round)
      is_known |= known->ptr == user->ptr;
    if (!is_known)
      TIRX_PUSH(arena, round, *user);
  }
}

tirx_ops tirx_round_of(tirx_arena *arena, MlirOperation acquire) {
  tirx_ops round = {0};
  TIRX_PUSH(arena, &round, acquire);
  add_slot_users(arena, tirx_result(acquire, 0), &round);
  return round;
}

bool tirx_uses_async_proxy(MlirOperation op) {
  return tirx_is(op, "tile.mma_into") || tirx_is(op, "async_barrier.try_cancel") ||
         tirx_text_is(op, "dispatch", "tma") || tirx_text_is(op, "dispatch", "wgmma");
}

static bool has_reader(tirx_arena *arena, MlirValue buffer, bool is_async) {
  if (tirx_space_of(buffer) != TIRX_SPACE_SHARED)
    return false;
  tirx_ops accessors =
      tirx_accessors(arena, tirx_enclosing(tirx_definition(buffer), "tile.launch"), buffer);
  TIRX_EACH (op, accessors) {
    if (!tirx_writes_to(*op, buffer) && tirx_uses_async_proxy(*op) == is_async)
      return true;
  }
  return false;
}

bool tirx_has_async_reader(tirx_arena *arena, MlirValue buffer) {
  return has_reader(arena, buffer, true);
}

bool tirx_has_generic_reader(tirx_arena *arena, MlirValue buffer) {
  return has_reader(arena, buffer, false);
}
