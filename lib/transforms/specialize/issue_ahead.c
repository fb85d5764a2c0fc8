// Software pipelining for a role that does its own copies: a prologue starts the first copies of a
// loop, and each iteration ends by starting a later one.
#include "analysis/channels.h"
#include "analysis/launch.h"
#include "transforms/specialize/specialize.h"

// Adds what `op` needs from the loop's body to `needed`. False if it needs a carried value.
static bool mark_needed(tirx_run *run, MlirOperation loop, MlirOperation op, tirx_map *needed) {
  if (tirx_map_get(needed, op.ptr))
    return true;
  tirx_map_set(run->arena, needed, op.ptr, op.ptr);
  if (tirx_parent(op).ptr != loop.ptr || mlirOperationGetNumRegions(op))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue operand = tirx_operand(op, i);
    if (!tirx_is_defined_in(operand, loop) || tirx_same(operand, tirx_for_variable(loop)))
      continue;
    if (!tirx_definition(operand).ptr || !mark_needed(run, loop, tirx_definition(operand), needed))
      return false;
  }
  return true;
}

static void issue_iteration(tirx_builder *b, MlirOperation loop, tirx_ops ops, MlirValue variable) {
  tirx_map map = {0};
  tirx_map_set(b->run->arena, &map, tirx_for_variable(loop).ptr, variable.ptr);
  TIRX_EACH (op, ops)
    tirx_clone(b, *op, &map);
}

static void rotate(tirx_run *run, MlirOperation acquire, int64_t ahead) {
  MlirOperation loop = tirx_parent(acquire);
  if (!tirx_is(loop, "scf.for") || tirx_has(loop, "unsignedCmp"))
    return;
  tirx_erase_dead(run->arena, loop);
  tirx_ops own = tirx_round_of(run->arena, acquire), ops = {0};
  TIRX_EACH (op, own)
    if (op->ptr != acquire.ptr && !tirx_is(*op, "tile.copy_in") &&
        !tirx_is(*op, "async_barrier.commit"))
      tirx_fail(run, *op, "only copies may use a slot that is acquired ahead of time");
  tirx_map needed = {0};
  TIRX_EACH (op, own)
    if (!mark_needed(run, loop, *op, &needed)) {
      tirx_emit_remark(tirx_remark_location(*op),
                       "this copy cannot start early: it depends on the iteration before");
      return;
    }
  TIRX_EACH_OP (op, tirx_body(loop, 0))
    if (tirx_map_get(&needed, op.ptr))
      TIRX_PUSH(run->arena, &ops, op);

  tirx_builder b = tirx_before(run, loop);
  MlirValue lower = tirx_operand(loop, TIRX_FOR_LOWER), step = tirx_operand(loop, TIRX_FOR_STEP);
  // A narrower counter could wrap around in the iterations past the last.
  MlirType counter = tirx_type(lower), wide = tirx_index_type(&b);
  MlirValue upper = tirx_cast(&b, tirx_operand(loop, TIRX_FOR_UPPER), wide);
  MlirValue distance = tirx_mul_by(&b, tirx_cast(&b, step, wide), ahead);
  MlirValue prologue_end =
      tirx_binary(&b, "arith.minsi", upper, tirx_add(&b, tirx_cast(&b, lower, wide), distance));
  MlirOperation prologue =
      tirx_for(&b, lower, tirx_cast(&b, prologue_end, counter), step, TIRX_NONE);
  b = tirx_at_end(&b, tirx_body(prologue, 0));
  issue_iteration(&b, loop, ops, tirx_for_variable(prologue));

  b = tirx_at_end(&b, tirx_body(loop, 0));
  MlirValue later = tirx_add(&b, tirx_cast(&b, tirx_for_variable(loop), wide), distance);
  b = tirx_when(&b, tirx_compare(&b, TIRX_SLT, later, upper));
  issue_iteration(&b, loop, ops, tirx_cast(&b, later, counter));

  // The views of the slot are the only other users of the acquire, and die with the copies.
  for (intptr_t i = ops.count - 1; i >= 0; --i) {
    bool is_own = false;
    TIRX_EACH (op, own)
      is_own |= op->ptr == ops.items[i].ptr;
    if (is_own || tirx_op_is_trivially_dead(ops.items[i]))
      mlirOperationDestroy(ops.items[i]);
  }
}

void tirx_issue_ahead(tirx_run *run, MlirOperation launch) {
  tirx_ops acquires = tirx_collect(run->arena, launch, "async_barrier.acquire");
  TIRX_EACH (acquire, acquires) {
    int64_t ahead = tirx_integer(*acquire, TIRX_AHEAD_ATTRIBUTE, 0);
    tirx_set(*acquire, TIRX_AHEAD_ATTRIBUTE, mlirAttributeGetNull());
    if (ahead > 0)
      rotate(run, *acquire, ahead);
  }
}
