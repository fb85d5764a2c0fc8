#include "analysis/replication.h"

#include "analysis/access.h"
#include "analysis/memory.h"

bool tirx_is_recomputable(tirx_run *run, MlirOperation op) {
  if (!op.ptr || tirx_result_count(op) != 1)
    return false;
  if (tirx_is(op, "tile.load") || tirx_is(op, "tile.gather"))
    return tirx_reads_constant_memory(run->arena, op);
  return tirx_op_is_elementwise(op) || tirx_is(op, "arith.constant") || tirx_is(op, "tile.iota") ||
         tirx_is(op, "tile.broadcast");
}

typedef struct {
  tirx_run *run;
  MlirOperation launch;
  int warps;
  tirx_map seen;
  tirx_values pending;
} search;

static void need(search *state, MlirValue value) {
  if (!tirx_is_defined_in(value, state->launch) || tirx_map_get(&state->seen, value.ptr))
    return;
  tirx_map_set(state->run->arena, &state->seen, value.ptr, value.ptr);
  TIRX_PUSH(state->run->arena, &state->pending, value);
}

static void need_operands(search *state, MlirOperation op, intptr_t count) {
  for (intptr_t i = 0; i < count; ++i)
    need(state, tirx_operand(op, i));
}

static bool need_control(search *state, MlirOperation op) {
  if (tirx_is(op, "scf.for"))
    need_operands(state, op, TIRX_FOR_FIRST_CARRIED);
  else if (tirx_is(op, "scf.if"))
    need_operands(state, op, 1);
  else
    return tirx_is(op, "async_barrier.role");
  return true;
}

// A result or block argument of an op with regions.
static bool need_carried(search *state, MlirOperation op, intptr_t position) {
  if (!need_control(state, op))
    return false;
  if (position < 0)
    return true;
  if (tirx_is(op, "scf.for"))
    need(state, tirx_operand(op, TIRX_FOR_FIRST_CARRIED + position));
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i)
    need(state, tirx_operand(tirx_terminator(op, i), position));
  return true;
}

static bool need_sources(search *state, MlirValue value) {
  MlirOperation op = tirx_definition(value);
  if (tirx_is_tile(value)) {
    if (!tirx_is_recomputable(state->run, op) || !tirx_has_layout(tirx_type(value)))
      return false;
    tirx_layout layout = tirx_layout_of(tirx_type(value));
    if (tirx_layout_span(&layout, TIRX_AXIS_WARP) > state->warps)
      return false;
  } else if (!op.ptr) {
    return need_carried(state, mlirBlockGetParentOperation(tirx_defining_block(value)),
                        mlirBlockArgumentGetArgNumber(value) - 1);
  } else if (mlirOperationGetNumRegions(op)) {
    return need_carried(state, op, mlirOpResultGetResultNumber(value));
  } else if (tirx_is(op, "memref.load")
                 ? !tirx_reads_constant_memory(state->run->arena, op)
                 : !tirx_op_is_effect_free(op) && !tirx_is(op, "tile.alloc")) {
    return false;
  }
  need_operands(state, op, tirx_operand_count(op));
  return true;
}

bool tirx_is_replicable(tirx_run *run, MlirOperation op, int warps) {
  return (!tirx_is(op, "tile.copy_in") || tirx_reads_constant_memory(run->arena, op)) &&
         tirx_are_replicable(run, op, tirx_operands(run->arena, op, 0), warps);
}

bool tirx_are_replicable(tirx_run *run, MlirOperation op, tirx_values values, int warps) {
  search state = {.run = run, .launch = tirx_enclosing(op, "tile.launch"), .warps = warps};
  TIRX_EACH (value, values)
    need(&state, *value);
  for (MlirOperation outer = tirx_parent(op); outer.ptr != state.launch.ptr;
       outer = tirx_parent(outer))
    if (!need_control(&state, outer))
      return false;
  while (state.pending.count)
    if (!need_sources(&state, state.pending.items[--state.pending.count]))
      return false;
  return true;
}
