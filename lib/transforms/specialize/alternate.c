// Two compute roles take every other iteration of an alternating loop, from the same rings:
//
//   for ... { skip the other's rounds; take the turn; products; pass the turn; epilogue }
//
// Without the turn a role could wait for a slot two phases early, which a parity cannot tell from
// none. It also gives the whole tensor core to one tile, and so keeps the two out of step.
#include "analysis/launch.h"
#include "dialects/async_barrier/async_barrier.h"
#include "transforms/specialize/specialize.h"

MlirValue tirx_declare_turn(tirx_run *run, MlirOperation launch) {
  tirx_builder b = tirx_before(run, mlirBlockGetFirstOperation(tirx_body(launch, 0)));
  b.location = mlirOperationGetLocation(launch);
  MlirValue turn =
      tirx_value(&b, "async_barrier.channel", tirx_channel_type_get(run->context), TIRX_NONE);
  tirx_set_integer(tirx_definition(turn), "depth", 1);
  tirx_set_text(tirx_definition(turn), "name", "turn");
  return turn;
}

static bool is_skip(MlirOperation op, void *unused) {
  (void)unused;
  return tirx_is(op, "async_barrier.skip");
}

// Builds what is left of the iteration before this one if it only steps over its rounds.
static void skip_previous_iteration(tirx_run *run, MlirOperation loop) {
  tirx_ops body = {0};
  TIRX_EACH_OP (op, tirx_body(loop, 0))
    if (!tirx_op_is_terminator(op))
      TIRX_PUSH(run->arena, &body, op);
  tirx_builder b = tirx_before(run, mlirBlockGetFirstOperation(tirx_body(loop, 0)));
  MlirValue variable = tirx_for_variable(loop);
  MlirValue follows = tirx_compare(&b, TIRX_NE, variable, tirx_operand(loop, TIRX_FOR_LOWER));
  MlirOperation guard = tirx_if(&b, follows, TIRX_NONE, false);
  b = tirx_at_end(&b, tirx_body(guard, 0));
  tirx_map map = {0};
  tirx_map_set(run->arena, &map, variable.ptr,
               tirx_sub(&b, variable, tirx_operand(loop, TIRX_FOR_STEP)).ptr);
  TIRX_EACH (op, body)
    tirx_clone(&b, *op, &map);
  tirx_ops waits = tirx_collect(run->arena, guard, "async_barrier.wait");
  TIRX_EACH (wait, waits) {
    b = tirx_before(run, *wait);
    tirx_op(&b, "async_barrier.skip", TIRX_VALUES(tirx_operand(*wait, 0)));
  }
  tirx_prune_to(run, guard, is_skip, NULL);
  if (tirx_collect(run->arena, guard, "async_barrier.wait").count)
    tirx_fail(run, loop, "an alternating loop's control flow cannot depend on what it loads");
}

void tirx_alternate(tirx_run *run, MlirOperation loop, MlirValue turn, int side) {
  tirx_ops waits = tirx_collect(run->arena, loop, "async_barrier.wait");
  if (waits.count) {
    MlirBlock body = tirx_body(loop, 0);
    tirx_builder b = tirx_before(run, tirx_ancestor_in(waits.items[0], body));
    skip_previous_iteration(run, loop);
    MlirValue slot = tirx_value(&b, side ? "async_barrier.wait" : "async_barrier.acquire",
                                tirx_index_type(&b), 1, &turn);
    b = tirx_after(run, tirx_ancestor_in(waits.items[waits.count - 1], body));
    tirx_set_text(tirx_op(&b, side ? "async_barrier.release" : "async_barrier.commit",
                          TIRX_VALUES(turn, slot)),
                  "by", "threads");
  }
  tirx_take_every_other(run, loop, side);
}
