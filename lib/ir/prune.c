// Removes dead ops and dead loop-carried values.
#include "ir/builder.h"

// Liveness by marking, which sees through the cycles that loop-carried values form.
typedef struct {
  tirx_run *run;
  MlirOperation root;
  tirx_map live; // Ops and values.
  tirx_values pending;
} liveness;

static bool is_prunable(MlirOperation op) {
  return tirx_is(op, "scf.for") || tirx_is(op, "scf.if");
}

static bool is_live(const liveness *state, const void *key) {
  return tirx_map_get(&state->live, key);
}

static void mark_value(liveness *state, MlirValue value) {
  if (is_live(state, value.ptr) || !tirx_is_defined_in(value, state->root))
    return;
  tirx_map_set(state->run->arena, &state->live, value.ptr, value.ptr);
  TIRX_PUSH(state->run->arena, &state->pending, value);
}

static void mark_op(liveness *state, MlirOperation op) {
  if (op.ptr == state->root.ptr || is_live(state, op.ptr))
    return;
  tirx_map_set(state->run->arena, &state->live, op.ptr, op.ptr);
  mark_op(state, tirx_parent(op));
  intptr_t needed = tirx_is(op, "scf.for") ? TIRX_FOR_FIRST_CARRIED : tirx_operand_count(op);
  for (intptr_t i = 0; i < needed; ++i)
    mark_value(state, tirx_operand(op, i));
  if (is_prunable(op))
    return;
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i)
    for (MlirBlock block = tirx_body(op, i); block.ptr; block = mlirBlockGetNextInRegion(block))
      if (mlirBlockGetTerminator(block).ptr)
        mark_op(state, mlirBlockGetTerminator(block));
}

static void mark_carried(liveness *state, MlirOperation op, intptr_t position) {
  tirx_map_set(state->run->arena, &state->live, tirx_result(op, position).ptr, op.ptr);
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i)
    mark_value(state, tirx_operand(tirx_terminator(op, i), position));
  if (tirx_is(op, "scf.for"))
    mark_value(state, tirx_operand(op, TIRX_FOR_FIRST_CARRIED + position));
}

static void mark_sources(liveness *state, MlirValue value) {
  bool is_result = mlirValueIsAOpResult(value);
  MlirOperation op =
      is_result ? tirx_definition(value) : mlirBlockGetParentOperation(tirx_defining_block(value));
  mark_op(state, op);
  if (!is_prunable(op))
    return;
  intptr_t position =
      is_result ? mlirOpResultGetResultNumber(value) : mlirBlockArgumentGetArgNumber(value) - 1;
  if (position >= 0)
    mark_carried(state, op, position);
}

static void note_effect(unsigned effect, MlirValue value, void *out_acts) {
  (void)value;
  *(bool *)out_acts |= (effect & (TIRX_EFFECT_WRITE | TIRX_EFFECT_FREE)) != 0;
}

// Whether the op would have to stay even if nothing used its results.
static bool acts(MlirOperation op) {
  if (tirx_in_dialect(op, "scf"))
    return false;
  bool changes_memory = false;
  return !tirx_op_visit_effects(op, note_effect, &changes_memory) || changes_memory;
}

static tirx_values keep_live(liveness *state, MlirOperation op, tirx_values values,
                             intptr_t first_carried) {
  tirx_values kept = {0};
  for (intptr_t i = 0; i < values.count; ++i)
    if (i < first_carried || is_live(state, tirx_result(op, i - first_carried).ptr))
      TIRX_PUSH(state->run->arena, &kept, values.items[i]);
  return kept;
}

// Cuts the dead values out of the op's operands and yields, so that their definitions can go.
static void cut_dead_operands(liveness *state, MlirOperation op) {
  tirx_arena *arena = state->run->arena;
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i)
    if (tirx_body(op, i).ptr) {
      tirx_values kept = keep_live(state, op, tirx_operands(arena, tirx_terminator(op, i), 0), 0);
      tirx_yield(tirx_body(op, i), kept.count, kept.items);
    }
  if (tirx_is(op, "scf.for")) {
    tirx_values kept = keep_live(state, op, tirx_operands(arena, op, 0), TIRX_FOR_FIRST_CARRIED);
    mlirOperationSetOperands(op, kept.count, kept.items);
  }
}

static void drop_dead_results(liveness *state, MlirOperation op) {
  tirx_run *run = state->run;
  tirx_values kept = {0};
  MlirType *types = TIRX_NEW(run->arena, MlirType, tirx_result_count(op));
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    if (is_live(state, tirx_result(op, i).ptr)) {
      types[kept.count] = tirx_type(tirx_result(op, i));
      TIRX_PUSH(run->arena, &kept, tirx_result(op, i));
    } else if (tirx_is(op, "scf.for")) {
      mlirBlockEraseArgument(tirx_body(op, 0), (unsigned)kept.count + 1);
    }
  if (kept.count == tirx_result_count(op))
    return;
  MlirOperation copy = tirx_recreate(run, op, tirx_operands(run->arena, op, 0), kept.count, types);
  for (intptr_t i = 0; i < kept.count; ++i)
    mlirValueReplaceAllUsesOfWith(kept.items[i], tirx_result(copy, i));
  mlirOperationDestroy(op);
}

void tirx_prune(tirx_run *run, MlirOperation root) { tirx_prune_to(run, root, NULL, NULL); }

void tirx_prune_to(tirx_run *run, MlirOperation root,
                   bool (*is_wanted)(MlirOperation op, void *data), void *data) {
  liveness state = {.run = run, .root = root};
  tirx_ops ops = tirx_collect(run->arena, root, NULL);
  TIRX_EACH (op, ops)
    if ((acts(*op) && (!is_wanted || is_wanted(*op, data))) ||
        (tirx_op_is_terminator(*op) && tirx_parent(*op).ptr == root.ptr))
      mark_op(&state, *op);
  while (state.pending.count)
    mark_sources(&state, state.pending.items[--state.pending.count]);

  TIRX_EACH (op, ops)
    if (is_prunable(*op) && is_live(&state, op->ptr))
      cut_dead_operands(&state, *op);
  // Backwards, so that users and nested ops go first.
  for (intptr_t i = ops.count - 1; i >= 0; --i) {
    MlirOperation op = ops.items[i];
    bool ends_live_block = tirx_op_is_terminator(op) && is_live(&state, tirx_parent(op).ptr);
    if (!is_live(&state, op.ptr) && !ends_live_block)
      mlirOperationDestroy(op);
    else if (is_prunable(op))
      drop_dead_results(&state, op);
  }
}
