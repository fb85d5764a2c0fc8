// A ring of one slot can be refilled only once it is released. So its release moves up to the last
// product that reads it: into branches, and into the last iteration of a loop.
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "transforms/specialize/specialize.h"

static bool touches_slot(tirx_arena *arena, MlirOperation op, MlirOperation release) {
  MlirOperation channel = tirx_definition(tirx_operand(release, 0));
  tirx_ops ops = tirx_collect(arena, op, NULL);
  TIRX_PUSH(arena, &ops, op);
  TIRX_EACH (each, ops)
    for (intptr_t i = 0; i < tirx_operand_count(*each); ++i) {
      MlirValue operand = tirx_operand(*each, i);
      if (tirx_same(operand, tirx_result(channel, 0)))
        return true;
      for (intptr_t ring = 0; tirx_is_memref(operand) && ring < tirx_operand_count(channel); ++ring)
        if (tirx_same(tirx_root(operand), tirx_operand(channel, ring)))
          return true;
    }
  return false;
}

static MlirOperation last_user_before(tirx_arena *arena, MlirOperation end, MlirOperation release) {
  MlirOperation op = tirx_op_previous(end);
  while (op.ptr && !touches_slot(arena, op, release))
    op = tirx_op_previous(op);
  return op;
}

// The op after which the product is complete; null if that is not in its block.
static MlirOperation completion_of(MlirOperation mma) {
  if (!tirx_has(mma, "async"))
    return mma;
  int64_t later_products = 0;
  for (MlirOperation op = tirx_next(mma); op.ptr; op = tirx_next(op)) {
    later_products += tirx_is(op, "tile.mma");
    if (tirx_is(op, "async_barrier.wait_mma") && tirx_integer(op, "pending", 0) <= later_products)
      return op;
  }
  return (MlirOperation){0};
}

static void hoist(tirx_run *run, MlirOperation release);

static void hoist_into_branches(tirx_run *run, MlirOperation release, MlirOperation branch) {
  tirx_builder b = tirx_before(run, release);
  for (intptr_t i = 0; i < 2; ++i) {
    b = tirx_at_end(&b, tirx_body(branch, i));
    hoist(run, tirx_clone(&b, release, NULL));
  }
  mlirOperationDestroy(release);
}

// The release itself stays, for a loop that does not run.
static void hoist_into_loop(tirx_run *run, MlirOperation release, MlirOperation loop) {
  MlirOperation user = last_user_before(run->arena, tirx_terminator(loop, 0), release);
  MlirOperation completion = tirx_is(user, "tile.mma") ? completion_of(user) : (MlirOperation){0};
  if (!completion.ptr || tirx_has(loop, "unsignedCmp"))
    return;
  MlirValue upper = tirx_operand(loop, TIRX_FOR_UPPER);
  tirx_builder b = tirx_before(run, loop);
  MlirValue last = tirx_sub(&b, upper, tirx_operand(loop, TIRX_FOR_STEP));
  b = tirx_when(&b, tirx_compare(&b, TIRX_SGE, tirx_operand(loop, TIRX_FOR_LOWER), upper));
  tirx_move(&b, release);
  b = tirx_after(run, completion);
  b = tirx_when(&b, tirx_compare(&b, TIRX_SGE, tirx_for_variable(loop), last));
  tirx_clone(&b, release, NULL);
}

static void hoist(tirx_run *run, MlirOperation release) {
  MlirOperation user = last_user_before(run->arena, release, release);
  if (tirx_is(user, "scf.if") && tirx_body(user, 1).ptr)
    hoist_into_branches(run, release, user);
  else if (tirx_is(user, "scf.for"))
    hoist_into_loop(run, release, user);
  else if (tirx_is(user, "tile.mma") && !tirx_has(user, "async"))
    mlirOperationMoveAfter(release, user);
}

// Whether a wgmma that does not read the slot is the last before its release.
static bool awaits_other_product(tirx_arena *arena, MlirOperation release) {
  MlirOperation user = last_user_before(arena, release, release);
  if (!user.ptr)
    return false;
  tirx_ops products = tirx_collect(arena, user, "tile.mma");
  if (!products.count)
    return false;
  MlirOperation last = products.items[products.count - 1];
  return tirx_text_is(last, "dispatch", "wgmma") && !touches_slot(arena, last, release);
}

void tirx_release_early(tirx_run *run, MlirOperation launch) {
  tirx_ops releases = tirx_collect(run->arena, launch, "async_barrier.release");
  TIRX_EACH (release, releases)
    if (tirx_integer(tirx_definition(tirx_operand(*release, 0)), "depth", 1) == 1 &&
        !tirx_enclosing(*release, "async_barrier.role").ptr &&
        awaits_other_product(run->arena, *release))
      hoist(run, *release);
}
