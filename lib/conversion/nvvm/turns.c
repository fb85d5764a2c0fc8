// Each warpgroup that takes turns has a named barrier, at which it meets the one before it.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

enum { MEETING_THREADS = 2 * TIRX_WARPGROUP_WARPS * TIRX_WARP_LANES };

static int warpgroups(const tirx_kernel *k) { return k->team.warps / TIRX_WARPGROUP_WARPS; }

static MlirValue own_warpgroup(tirx_kernel *k, tirx_builder *b) {
  return tirx_div_by(b, k->team.warp, TIRX_WARPGROUP_WARPS);
}

static void meet(tirx_kernel *k, tirx_builder *b, const char *instruction, MlirValue warpgroup) {
  MlirValue barrier = tirx_add_by(b, warpgroup, TIRX_NAMED_BARRIERS - k->turn_barriers);
  const char *text = tirx_arena_format(k->run->arena, "%s $0, %d;", instruction, MEETING_THREADS);
  tirx_inline_ptx(b, (tirx_assembly){text, .inputs = TIRX_LISTED(barrier)});
}

static void meet_as(tirx_kernel *k, tirx_builder *b, int warpgroup, const char *instruction) {
  tirx_builder own = tirx_when(b, tirx_compare_to(b, TIRX_EQ, own_warpgroup(k, b), warpgroup));
  meet(k, &own, instruction, tirx_i32(&own, 0));
}

void tirx_open_turns(tirx_kernel *k, tirx_builder *b, MlirOperation role) {
  if (!tirx_collect(k->run->arena, role, "async_barrier.turn").count)
    return;
  k->turn_barriers += warpgroups(k);
  if (k->turn_barriers + tirx_collect(k->run->arena, k->launch, "async_barrier.role").count >=
      TIRX_NAMED_BARRIERS)
    tirx_fail(k->run, role, "a kernel may have %d roles and warpgroups that take turns, together",
              TIRX_NAMED_BARRIERS - 1);
  meet_as(k, b, warpgroups(k) - 1, "bar.arrive");
}

void tirx_close_turns(tirx_kernel *k, tirx_builder *b, MlirOperation role) {
  if (tirx_collect(k->run->arena, role, "async_barrier.turn").count)
    meet_as(k, b, 0, "bar.sync");
}

void tirx_lower_turn(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (!k->team.barrier || warpgroups(k) < 2 || k->team.warps % TIRX_WARPGROUP_WARPS)
    tirx_fail(k->run, op, "turns are taken in a role of two or more whole warpgroups");
  if (tirx_text_is(op, "step", "take"))
    meet(k, b, "bar.sync", own_warpgroup(k, b));
  else
    meet(k, b, "bar.arrive", tirx_rem_by(b, tirx_add_by(b, own_warpgroup(k, b), 1), warpgroups(k)));
}
