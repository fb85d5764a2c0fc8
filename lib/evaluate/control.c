// Launches, loops and branches. Programs and parallel iterations run one after another.

#include "evaluate/evaluator.h"

// Hands the operands of `op`, from `first` on, to a block's arguments from `first_argument` on.
static void enter(tirx_evaluator *e, MlirOperation op, intptr_t first, MlirBlock block,
                  intptr_t first_argument) {
  for (intptr_t i = first; i < tirx_operand_count(op); ++i)
    tirx_datum_assign(tirx_datum_of(e, tirx_argument(block, first_argument + i - first)),
                      tirx_input(e, op, i));
}

// Likewise, to the results of `owner`.
static void leave(tirx_evaluator *e, MlirOperation op, intptr_t first, MlirOperation owner) {
  for (intptr_t i = 0; i < tirx_result_count(owner); ++i)
    tirx_datum_assign(tirx_datum_of(e, tirx_result(owner, i)), tirx_input(e, op, first + i));
}

static void check_step(tirx_evaluator *e, MlirOperation loop, __int128 step) {
  if (step <= 0)
    tirx_cannot_evaluate(e, loop, "its step is not positive");
}

static __int128 loop_bound(tirx_evaluator *e, MlirOperation loop, intptr_t position) {
  const tirx_datum *bound = tirx_input(e, loop, position);
  __int128 value = bound->cells->integer;
  return value < 0 && tirx_has(loop, "unsignedCmp") ? value + ((__int128)1 << bound->width) : value;
}

// The results hold the carried values between iterations, so that a yield may permute them.
static void run_for(tirx_evaluator *e, MlirOperation op) {
  MlirBlock body = tirx_body(op, 0);
  tirx_datum *counter = tirx_datum_of(e, tirx_argument(body, 0));
  __int128 end = loop_bound(e, op, 1), step = loop_bound(e, op, 2);
  leave(e, op, 3, op);
  for (__int128 at = loop_bound(e, op, 0); at < end; at += step) {
    check_step(e, op, step);
    counter->cells->integer = tirx_sign_extend((uint64_t)at, counter->width);
    for (intptr_t i = 0; i < tirx_result_count(op); ++i)
      tirx_datum_assign(tirx_datum_of(e, tirx_argument(body, i + 1)),
                        tirx_datum_of(e, tirx_result(op, i)));
    leave(e, tirx_evaluate_block(e, body), 0, op);
  }
}

typedef struct {
  int rank;
  int64_t begins[TIRX_DATUM_MAX_RANK], ends[TIRX_DATUM_MAX_RANK], steps[TIRX_DATUM_MAX_RANK];
} loop_nest;

static void run_nest(tirx_evaluator *e, MlirOperation op, const loop_nest *nest, int axis) {
  MlirBlock body = tirx_body(op, 0);
  if (axis == nest->rank) {
    tirx_evaluate_block(e, body);
    return;
  }
  for (__int128 at = nest->begins[axis]; at < nest->ends[axis]; at += nest->steps[axis]) {
    check_step(e, op, nest->steps[axis]);
    tirx_datum_of(e, tirx_argument(body, axis))->cells->integer = (int64_t)at;
    run_nest(e, op, nest, axis + 1);
  }
}

static void run_forall(tirx_evaluator *e, MlirOperation op) {
  if (tirx_result_count(op))
    tirx_cannot_evaluate(e, op, "it has shared outputs");
  loop_nest nest;
  intptr_t next_operand = 0;
  nest.rank = tirx_mixed_list(e, op, "staticLowerBound", &next_operand, nest.begins);
  tirx_mixed_list(e, op, "staticUpperBound", &next_operand, nest.ends);
  tirx_mixed_list(e, op, "staticStep", &next_operand, nest.steps);
  run_nest(e, op, &nest, 0);
}

static void run_while(tirx_evaluator *e, MlirOperation op) {
  MlirBlock before = tirx_body(op, 0), after = tirx_body(op, 1);
  enter(e, op, 0, before, 0);
  MlirOperation condition = tirx_evaluate_block(e, before);
  while (tirx_input_integer(e, condition, 0)) {
    enter(e, condition, 1, after, 0);
    enter(e, tirx_evaluate_block(e, after), 0, before, 0);
    tirx_evaluate_block(e, before);
  }
  leave(e, condition, 1, op);
}

static void run_region(tirx_evaluator *e, MlirOperation op, intptr_t region) {
  if (tirx_body(op, region).ptr)
    leave(e, tirx_evaluate_block(e, tirx_body(op, region)), 0, op);
}

static void run_once(tirx_evaluator *e, MlirOperation op) { run_region(e, op, 0); }

static void run_if(tirx_evaluator *e, MlirOperation op) {
  run_region(e, op, !tirx_input_integer(e, op, 0));
}

static void run_switch(tirx_evaluator *e, MlirOperation op) {
  MlirAttribute cases = tirx_attr(op, "cases");
  intptr_t region = mlirDenseArrayGetNumElements(cases); // Region 0 is the default.
  while (region && mlirDenseI64ArrayGetElement(cases, region - 1) != tirx_input_integer(e, op, 0))
    --region;
  run_region(e, op, region);
}

static void run_assert(tirx_evaluator *e, MlirOperation op) {
  if (!tirx_input_integer(e, op, 0))
    tirx_fail(e->run, op, "%s", tirx_text(op, "msg"));
}

static void run_launch(tirx_evaluator *e, MlirOperation op) {
  if (tirx_has(op, "cluster") && tirx_operand_count(op))
    tirx_cannot_evaluate(e, op, "the CTAs of its clusters work together");
  e->program_count = tirx_operand_count(op) ? tirx_input_integer(e, op, 0) : 1;
  for (e->program_id = 0; e->program_id < e->program_count; ++e->program_id)
    tirx_evaluate_block(e, tirx_body(op, 0));
}

static void program_id(tirx_evaluator *e, MlirOperation op) {
  tirx_output(e, op)->cells->integer = e->program_id;
}

static void program_count(tirx_evaluator *e, MlirOperation op) {
  tirx_output(e, op)->cells->integer = e->program_count;
}

static void sm_count(tirx_evaluator *e, MlirOperation op) {
  tirx_output(e, op)->cells->integer = e->run->target->sm_count;
}

const tirx_rule tirx_control_rules[] = {
    {"cf.assert", run_assert},
    {"scf.execute_region", run_once},
    {"scf.for", run_for},
    {"scf.forall", run_forall},
    {"scf.if", run_if},
    {"scf.index_switch", run_switch},
    {"scf.while", run_while},
    {"tile.launch", run_launch},
    {"tile.program_count", program_count},
    {"tile.program_id", program_id},
    {"tile.sm_count", sm_count},
    {0},
};
