// Calls the entry function, and finds the rule of each op.

#include "evaluate/evaluator.h"

#include <string.h>

_Noreturn void tirx_cannot_evaluate(tirx_evaluator *e, MlirOperation op, const char *reason) {
  tirx_fail(e->run, op, "'%s' cannot be evaluated on the host: %s", tirx_op_name(op), reason);
}

const tirx_rule *tirx_rule_named(const char *name) {
  static const tirx_rule *const tables[] = {tirx_access_rules,  tirx_constant_rules,
                                            tirx_control_rules, tirx_elementwise_rules,
                                            tirx_memref_rules,  tirx_tile_rules};
  for (intptr_t i = 0; i < TIRX_COUNT(tables); ++i)
    for (const tirx_rule *rule = tables[i]; rule->name; ++rule)
      if (strcmp(rule->name, name) == 0)
        return rule;
  return NULL;
}

MlirOperation tirx_evaluate_block(tirx_evaluator *e, MlirBlock block) {
  MlirOperation terminator = mlirBlockGetTerminator(block);
  for (MlirOperation op = mlirBlockGetFirstOperation(block); op.ptr != terminator.ptr;
       op = tirx_next(op)) {
    const tirx_rule *rule = tirx_map_get(&e->rules, op.ptr);
    if (!rule) {
      rule = tirx_rule_named(tirx_op_name(op));
      if (!rule)
        tirx_cannot_evaluate(e, op, "it is not among the sequential ops on scalars and tiles");
      tirx_map_set(e->run->arena, &e->rules, op.ptr, rule);
    }
    if (rule->whole)
      rule->whole(e, op);
    else
      tirx_evaluate_elements(e, op, rule);
  }
  if (terminator.ptr && mlirOperationGetNumSuccessors(terminator))
    tirx_cannot_evaluate(e, terminator, "its control flow is not structured");
  return terminator;
}

static void check_shape(tirx_evaluator *e, MlirOperation op, const tirx_datum *datum,
                        const tirx_cell_array *array) {
  bool fits = datum->rank == array->rank;
  for (int axis = 0; fits && axis < datum->rank; ++axis)
    fits = datum->sizes[axis] == array->sizes[axis] ||
           datum->sizes[axis] == mlirShapedTypeGetDynamicSize();
  if (!fits)
    tirx_cannot_evaluate(e, op, "one of its buffers has another shape in the call");
}

static void bind_argument(tirx_evaluator *e, MlirOperation function, MlirValue argument,
                          const tirx_cell_array *array) {
  tirx_datum *datum = tirx_datum_of(e, argument);
  check_shape(e, function, datum, array);
  for (int axis = 0; axis < datum->rank; ++axis)
    datum->sizes[axis] = array->sizes[axis];
  if (datum->is_memref)
    tirx_datum_store_in(e, function, argument, array->cells);
  else
    datum->cells = array->cells;
}

static void call_entry(tirx_run *run, const tirx_evaluation *evaluation) {
  tirx_evaluator e = {run};
  MlirOperation function = tirx_symbol_lookup(
      run->module, mlirFlatSymbolRefAttrGet(run->context, tirx_string(evaluation->entry)));
  if (!tirx_is(function, "func.func") || !tirx_body(function, 0).ptr)
    tirx_fail(run, run->module, "there is no function '%s' to evaluate", evaluation->entry);
  MlirBlock body = tirx_body(function, 0);
  intptr_t argument_count = mlirBlockGetNumArguments(body);
  intptr_t result_count = tirx_operand_count(mlirBlockGetTerminator(body));
  if ((size_t)(argument_count + result_count) != evaluation->count)
    tirx_cannot_evaluate(&e, function, "the call has another number of arguments and results");
  for (intptr_t i = 0; i < argument_count; ++i)
    bind_argument(&e, function, tirx_argument(body, i), &evaluation->arrays[i]);

  MlirOperation end = tirx_evaluate_block(&e, body);
  for (intptr_t i = 0; i < result_count; ++i) {
    const tirx_cell_array *array = &evaluation->arrays[argument_count + i];
    const tirx_datum *result = tirx_input(&e, end, i);
    check_shape(&e, end, result, array);
    tirx_datum packed = *result;
    if (tirx_datum_pack(&packed) && packed.count)
      tirx_copy_cells(result->rank, result->sizes, array->cells, packed.strides,
                      result->cells + result->offset, result->strides);
  }
}

// Kept apart from the owner of `run`, whose locals a longjmp would leave indeterminate.
static __attribute__((noinline)) bool attempt(tirx_run *run, const tirx_evaluation *evaluation) {
  switch (setjmp(*run->failure)) {
  case 0:
    call_entry(run, evaluation);
    return true;
  case TIRX_ARENA_EXHAUSTED:
    return tirx_emit_error(mlirOperationGetLocation(run->module), "out of memory");
  default:
    return false;
  }
}

bool tirx_evaluate_module(MlirOperation module, const tirx_evaluation *evaluation) {
  jmp_buf failure;
  tirx_arena arena = {.exhausted = &failure};
  tirx_run run = {.module = module,
                  .context = mlirOperationGetContext(module),
                  .target = tirx_target_find(tirx_text(module, "tile.target")),
                  .arena = &arena,
                  .failure = &failure};
  bool succeeded = attempt(&run, evaluation);
  tirx_arena_release(&arena);
  return succeeded;
}
