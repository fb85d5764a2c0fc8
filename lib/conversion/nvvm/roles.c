// Consecutive roles become one chain of branches on the warp's number, which is the form in which
// ptxas gives each its own register budget.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

static int first_warp(MlirOperation role) { return (int)tirx_integer(role, "first_warp", 0); }
static int end_warp(MlirOperation role) {
  return first_warp(role) + (int)tirx_integer(role, "warps", 0);
}

// Gives a builder for the warps in the range, and leaves `b` in the branch for all others.
static tirx_builder branch_on_warps(tirx_kernel *k, tirx_builder *b, int first, int end) {
  MlirValue is_member = tirx_compare_to(b, TIRX_ULT, tirx_add_by(b, k->warp, -first), end - first);
  MlirOperation branch = tirx_if(b, is_member, TIRX_NONE, true);
  *b = tirx_at_end(b, tirx_body(branch, 1));
  return tirx_at_end(b, tirx_body(branch, 0));
}

// Whether one thread can do all that the op asks of a warp.
static bool suits_one_thread(MlirOperation op) {
  static const char *const names[] = {"memref.dim",
                                      "memref.load",
                                      "tile.program_id",
                                      "tile.program_count",
                                      "tile.cluster_rank",
                                      "tile.view",
                                      "tile.transpose",
                                      "tile.mma_into",
                                      "async_barrier.next",
                                      "async_barrier.wait_parity",
                                      "async_barrier.fence",
                                      "async_barrier.try_cancel",
                                      "async_barrier.cancelled"};
  if (tirx_result_count(op) && tirx_is_tile(tirx_result(op, 0)))
    return false;
  if (tirx_is(op, "async_barrier.arrive"))
    return tirx_text_is(op, "by", "mma") ||
           (!tirx_text_is(op, "by", "cp_async") && !tirx_destination_spans(tirx_text(op, "to")));
  bool suits = tirx_in_dialect(op, "arith") || tirx_in_dialect(op, "scf") ||
               (tirx_is(op, "tile.copy_in") && tirx_text_is(op, "dispatch", "tma"));
  for (intptr_t i = 0; i < TIRX_COUNT(names); ++i)
    suits |= tirx_is(op, names[i]);
  return suits;
}

// A role that only issues asynchronous work elects its thread once, and not for each op.
static bool can_run_solo(tirx_kernel *k, MlirOperation role) {
  tirx_ops ops = tirx_collect(k->run->arena, role, NULL);
  TIRX_EACH (op, ops)
    if (!suits_one_thread(*op))
      return false;
  return k->team.warps == 1;
}

static void lower_role(tirx_kernel *k, tirx_builder *b, MlirOperation role) {
  tirx_team whole = k->team;
  k->team = (tirx_team){first_warp(role), end_warp(role) - first_warp(role), ++k->roles};
  k->team.warp = k->team.warps == 1 ? tirx_i32(b, 0) : tirx_add_by(b, k->warp, -first_warp(role));
  bool is_solo = can_run_solo(k, role);
  tirx_builder inside = is_solo ? tirx_in_elected_lane(k, b) : *b;
  k->team.is_solo = is_solo;
  tirx_open_turns(k, &inside, role);
  tirx_lower_block(k, &inside, tirx_body(role, 0));
  tirx_close_turns(k, &inside, role);
  if (is_solo) {
    k->team.is_solo = false;
    tirx_sync_warp(k, b);
    tirx_share_stamp_count(k, b);
  }
  k->team = whole;
}

static void set_registers(tirx_kernel *k, tirx_builder *b, int64_t registers) {
  int at_launch = tirx_launch_registers(k->team.warps);
  if (!registers || registers == at_launch)
    return;
  MlirOperation op = tirx_op(b, "nvvm.setmaxregister", TIRX_NONE);
  tirx_set_i32(op, "regCount", (int32_t)registers);
  tirx_set_parsed(op, "action",
                  registers > at_launch ? "#nvvm<action increase>" : "#nvvm<action decrease>");
}

static tirx_ops sorted_roles(tirx_kernel *k, MlirOperation first) {
  tirx_ops roles = {0};
  for (MlirOperation role = first; tirx_is(role, "async_barrier.role"); role = tirx_next(role)) {
    TIRX_PUSH(k->run->arena, &roles, role);
    for (intptr_t i = roles.count - 1; i && first_warp(roles.items[i - 1]) > first_warp(role);
         --i) {
      roles.items[i] = roles.items[i - 1];
      roles.items[i - 1] = role;
    }
  }
  return roles;
}

MlirOperation tirx_lower_roles(tirx_kernel *k, tirx_builder *b, MlirOperation first) {
  tirx_ops roles = sorted_roles(k, first);
  tirx_builder others = *b;
  // setmaxnreg is for whole warpgroups, so roles that share one are dispatched together.
  for (intptr_t start = 0, stop; start < roles.count; start = stop) {
    int64_t registers = tirx_integer(roles.items[start], "registers", 0);
    int from = first_warp(roles.items[start]) / TIRX_WARPGROUP_WARPS * TIRX_WARPGROUP_WARPS,
        to = from + 1;
    for (stop = start; stop < roles.count && (stop == start || first_warp(roles.items[stop]) < to);
         ++stop)
      to = (int)tirx_round_up(end_warp(roles.items[stop]), TIRX_WARPGROUP_WARPS);
    tirx_builder group = branch_on_warps(k, &others, from, to);
    set_registers(k, &group, registers);
    for (intptr_t i = start; i < stop; ++i) {
      MlirOperation role = roles.items[i];
      group.location = mlirOperationGetLocation(role);
      tirx_builder own = first_warp(role) == from && end_warp(role) == to
                             ? group
                             : branch_on_warps(k, &group, first_warp(role), end_warp(role));
      lower_role(k, &own, role);
    }
  }
  for (intptr_t i = 0; i < roles.count; ++i)
    first = tirx_next(first);
  return first;
}
