#include "runtime/evaluate.h"

#include "runtime/binding.h"
#include "runtime/error.h"
#include "runtime/tensor_map.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const tirx_plan_value unknown = {0};

static tirx_plan_value known(int64_t value) { return (tirx_plan_value){value, true}; }

static tirx_plan_value operand(const tirx_evaluation *evaluation,
                               const tirx_plan_statement *statement, int index) {
  return evaluation->slots[statement->operands[index]];
}

static tirx_error *at_line(const tirx_plan_statement *statement, tirx_error *error) {
  return tirx_error_within(error, "launch plan, line %" PRIu32, statement->line);
}

static tirx_error *undefined_value(const tirx_plan_statement *statement) {
  return at_line(statement, tirx_error_format("a value that this needs is undefined: it overflows, "
                                              "divides by zero or comes from a branch not taken"));
}

static tirx_plan_value divide(tirx_plan_opcode opcode, int64_t left, int64_t right) {
  if (right == 0 || (left == INT64_MIN && right == -1))
    return unknown;
  int64_t quotient = left / right;
  int64_t remainder = left % right;
  bool is_negative = (left < 0) != (right < 0);
  if (opcode == TIRX_PLAN_FLOORDIV)
    return known(quotient - (remainder && is_negative));
  if (opcode == TIRX_PLAN_CEILDIV)
    return known(quotient + (remainder && !is_negative));
  return known(opcode == TIRX_PLAN_REM ? remainder : quotient);
}

/// A result that does not exist is unknown and no error, since a `select` may yet discard it.
static tirx_plan_value compute(tirx_plan_opcode opcode, int64_t left, int64_t right) {
  int64_t value = 0;
  switch (opcode) {
  case TIRX_PLAN_ADD:
    return __builtin_add_overflow(left, right, &value) ? unknown : known(value);
  case TIRX_PLAN_SUB:
    return __builtin_sub_overflow(left, right, &value) ? unknown : known(value);
  case TIRX_PLAN_MUL:
    return __builtin_mul_overflow(left, right, &value) ? unknown : known(value);
  case TIRX_PLAN_MIN:
    return known(left < right ? left : right);
  case TIRX_PLAN_MAX:
    return known(left > right ? left : right);
  case TIRX_PLAN_AND:
    return known(left & right);
  case TIRX_PLAN_OR:
    return known(left | right);
  case TIRX_PLAN_XOR:
    return known(left ^ right);
  case TIRX_PLAN_SHL:
    return (uint64_t)right < 64 ? known((int64_t)((uint64_t)left << right)) : unknown;
  case TIRX_PLAN_SHR:
    return (uint64_t)right < 64 ? known(left >> right) : unknown;
  case TIRX_PLAN_EQ:
    return known(left == right);
  case TIRX_PLAN_NE:
    return known(left != right);
  case TIRX_PLAN_LT:
    return known(left < right);
  case TIRX_PLAN_LE:
    return known(left <= right);
  case TIRX_PLAN_GT:
    return known(left > right);
  case TIRX_PLAN_GE:
    return known(left >= right);
  default:
    return divide(opcode, left, right);
  }
}

typedef union float_bits {
  int64_t bits;
  double number;
} float_bits;

static tirx_plan_value known_float(double number) {
  return known((float_bits){.number = number}.bits);
}

static tirx_plan_value compute_float(tirx_plan_opcode opcode, float_bits left, float_bits right) {
  switch (opcode) {
  case TIRX_PLAN_FADD:
    return known_float(left.number + right.number);
  case TIRX_PLAN_FSUB:
    return known_float(left.number - right.number);
  case TIRX_PLAN_FMUL:
    return known_float(left.number * right.number);
  case TIRX_PLAN_FDIV:
    return known_float(left.number / right.number);
  case TIRX_PLAN_FLT:
    return known(left.number < right.number);
  case TIRX_PLAN_FEQ:
    return known(left.number == right.number);
  case TIRX_PLAN_FLOOR:
    return known_float(floor(left.number));
  case TIRX_PLAN_CEIL:
    return known_float(ceil(left.number));
  case TIRX_PLAN_ITOF:
    return known_float((double)left.bits);
  default:
    return left.number >= -0x1p63 && left.number < 0x1p63 ? known((int64_t)left.number) : unknown;
  }
}

static tirx_plan_value value_of(const tirx_evaluation *evaluation,
                                const tirx_plan_statement *statement) {
  const tirx_device_facts *facts = evaluation->facts;
  if (statement->opcode == TIRX_PLAN_SM_COUNT)
    return facts ? known(facts->sm_count) : unknown;
  if (statement->opcode == TIRX_PLAN_RESIDENT_CLUSTERS)
    return facts ? known(facts->resident_clusters[statement->subject]) : unknown;
  tirx_plan_value left = operand(evaluation, statement, 0);
  if (statement->opcode == TIRX_PLAN_CONSTANT)
    return facts ? known((int64_t)((uintptr_t)facts->data + (uint64_t)left.value)) : unknown;
  bool is_unary = statement->opcode >= TIRX_PLAN_FLOOR && statement->opcode <= TIRX_PLAN_FTOI;
  tirx_plan_value right = is_unary ? left : operand(evaluation, statement, 1);
  if (!left.is_known)
    return unknown;
  if (statement->opcode == TIRX_PLAN_SELECT)
    return left.value ? right : operand(evaluation, statement, 2);
  if (!right.is_known)
    return unknown;
  if (statement->opcode >= TIRX_PLAN_FADD && statement->opcode <= TIRX_PLAN_FTOI)
    return compute_float(statement->opcode, (float_bits){left.value}, (float_bits){right.value});
  return compute(statement->opcode, left.value, right.value);
}

static tirx_error *reserve_workspace(tirx_evaluation *evaluation,
                                     const tirx_plan_statement *statement) {
  if (!evaluation->facts)
    return NULL;
  tirx_plan_value size = operand(evaluation, statement, 0);
  int64_t offset = evaluation->workspace_size;
  if (!size.is_known)
    return undefined_value(statement);
  if (size.value < 0 || size.value > INT64_MAX / 2 - offset)
    return at_line(statement,
                   tirx_error_format("cannot reserve %" PRId64 " bytes of workspace", size.value));
  evaluation->workspace_size +=
      (size.value + TIRX_WORKSPACE_ALIGNMENT - 1) & -(int64_t)TIRX_WORKSPACE_ALIGNMENT;
  if (!evaluation->is_query)
    evaluation->slots[statement->result] =
        known((int64_t)((uintptr_t)evaluation->call->workspace + (uint64_t)offset));
  return NULL;
}

static tirx_error *bind_result(tirx_evaluation *evaluation, const tirx_plan_statement *statement) {
  const tirx_plan_binding *result = &evaluation->plan->results.items[statement->subject];
  int64_t sizes[TIRX_MAX_BUFFER_RANK];
  tirx_error *error = NULL;
  for (int axis = 0; axis < result->parameter.rank && !error; ++axis) {
    tirx_plan_value size = operand(evaluation, statement, axis);
    if (!size.is_known)
      error = undefined_value(statement);
    else if (size.value < 0)
      error = tirx_error_format("dimension %d would have size %" PRId64, axis, size.value);
    sizes[axis] = size.value;
    evaluation->slots[result->first_slot + 1 + axis] = size;
  }
  if (!error && !evaluation->is_query)
    error = tirx_binding_bind(result, sizes, &evaluation->call->results[statement->subject], true,
                              evaluation->slots);
  return tirx_error_within(error, "result %" PRIu32 " ('%s')", statement->subject,
                           result->parameter.name);
}

/// A check's message is static, so the shapes that failed it are added.
static tirx_error *failed_check(const tirx_evaluation *evaluation, const char *message) {
  enum { MAX_SHAPES_SHOWN = 16 };
  tirx_error *error = tirx_error_format("%s", message);
  int shown = 0;
  for (size_t index = 0; index < evaluation->plan->arguments.count; ++index) {
    const tirx_view *view = &evaluation->call->arguments[index];
    if (view->rank == 0 || shown == MAX_SHAPES_SHOWN)
      continue;
    tirx_error *longer =
        tirx_error_format("%s%s '%s' is %s", tirx_error_message(error), shown++ ? "," : ";",
                          evaluation->plan->arguments.items[index].parameter.name,
                          tirx_shape_format(view->rank, view->sizes).text);
    tirx_error_destroy(error);
    error = longer;
  }
  return error;
}

static bool is_empty_effect(const tirx_evaluation *evaluation,
                            const tirx_plan_statement *statement) {
  if (statement->opcode == TIRX_PLAN_ZERO)
    return operand(evaluation, statement, 1).value <= 0;
  for (int axis = 0; axis < 3; ++axis)
    if (operand(evaluation, statement, axis).value <= 0)
      return true;
  return false;
}

static tirx_error *check_launch_parameter(const tirx_evaluation *evaluation,
                                          tirx_plan_launch_parameter parameter) {
  if (parameter.bytes == TIRX_TENSOR_MAP_BYTES) {
    tirx_tensor_map map;
    return tirx_tensor_map_resolve(&evaluation->plan->tensor_maps.items[parameter.value],
                                   evaluation->slots, &map);
  }
  tirx_plan_value slot = evaluation->slots[parameter.value];
  if (!slot.is_known)
    return tirx_error_format("its value is undefined");
  uint32_t bits = 8 * parameter.bytes;
  if (bits < 64 && (slot.value >= INT64_C(1) << bits || slot.value < -(INT64_C(1) << (bits - 1))))
    return tirx_error_format("%" PRId64 " does not fit in %" PRIu32 " bits", slot.value, bits);
  return NULL;
}

static tirx_error *check_launch(const tirx_evaluation *evaluation,
                                const tirx_plan_statement *statement) {
  static const int64_t max_grid[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  const tirx_plan *plan = evaluation->plan;
  const tirx_plan_kernel *kernel = &plan->kernels.items[statement->subject];
  for (int axis = 0; axis < 3; ++axis) {
    int64_t blocks = operand(evaluation, statement, axis).value;
    if (blocks > max_grid[axis] || blocks % kernel->cluster[axis])
      return tirx_error_format("kernel '%s': the grid has %" PRId64 " blocks along %c, which must "
                               "be at most %" PRId64 " and a multiple of the cluster's %" PRIu32,
                               kernel->name, blocks, 'x' + axis, max_grid[axis],
                               kernel->cluster[axis]);
  }
  for (uint32_t index = 0; index < statement->parameter_count; ++index) {
    tirx_error *error = check_launch_parameter(
        evaluation, plan->parameters.items[statement->first_parameter + index]);
    if (error)
      return tirx_error_within(error, "kernel '%s', parameter %" PRIu32, kernel->name, index);
  }
  return NULL;
}

static tirx_error *check_effect(const tirx_evaluation *evaluation,
                                const tirx_plan_statement *statement) {
  if (evaluation->is_query)
    return NULL;
  bool is_launch = statement->opcode == TIRX_PLAN_LAUNCH;
  for (int index = 0; index < (is_launch ? 3 : 2); ++index)
    if (!operand(evaluation, statement, index).is_known)
      return undefined_value(statement);
  if (!is_launch || is_empty_effect(evaluation, statement))
    return NULL;
  return check_launch(evaluation, statement);
}

static tirx_error *run_range(tirx_evaluation *evaluation, uint32_t begin, uint32_t end,
                             bool is_certain);

static tirx_error *run_branch(tirx_evaluation *evaluation, uint32_t position, bool is_certain) {
  const tirx_plan_statement *statements = evaluation->plan->statements.items;
  tirx_plan_value condition = operand(evaluation, &statements[position], 0);
  uint32_t middle = statements[position].subject;
  uint32_t end = statements[middle].subject;
  if (condition.is_known)
    return condition.value ? run_range(evaluation, position + 1, middle, is_certain)
                           : run_range(evaluation, middle + 1, end, is_certain);
  if (!evaluation->is_query)
    return undefined_value(&statements[position]);

  int64_t workspace_before = evaluation->workspace_size;
  TIRX_RETURN_IF_ERROR(run_range(evaluation, position + 1, middle, false));
  int64_t workspace_if_true = evaluation->workspace_size;
  evaluation->workspace_size = workspace_before;
  TIRX_RETURN_IF_ERROR(run_range(evaluation, middle + 1, end, false));
  if (workspace_if_true > evaluation->workspace_size)
    evaluation->workspace_size = workspace_if_true;
  return NULL;
}

/// Without `is_certain`, the statements might not run at a launch, and so their checks are moot.
static tirx_error *run_range(tirx_evaluation *evaluation, uint32_t begin, uint32_t end,
                             bool is_certain) {
  const tirx_plan_statement *statements = evaluation->plan->statements.items;
  for (uint32_t position = begin; position < end; ++position) {
    const tirx_plan_statement *statement = &statements[position];
    switch (statement->opcode) {
    case TIRX_PLAN_WORKSPACE:
      TIRX_RETURN_IF_ERROR(reserve_workspace(evaluation, statement));
      break;
    case TIRX_PLAN_RESULT:
      TIRX_RETURN_IF_ERROR(bind_result(evaluation, statement));
      break;
    case TIRX_PLAN_CHECK: {
      tirx_plan_value condition = operand(evaluation, statement, 0);
      if (is_certain && !condition.value && (condition.is_known || !evaluation->is_query))
        return failed_check(evaluation, statement->message);
      break;
    }
    case TIRX_PLAN_IF:
      TIRX_RETURN_IF_ERROR(run_branch(evaluation, position, is_certain));
      position = statements[statement->subject].subject - 1;
      break;
    case TIRX_PLAN_ZERO:
    case TIRX_PLAN_LAUNCH:
      TIRX_RETURN_IF_ERROR(check_effect(evaluation, statement));
      break;
    default:
      evaluation->slots[statement->result] = value_of(evaluation, statement);
    }
  }
  return NULL;
}

static tirx_error *evaluate(tirx_evaluation *evaluation, const tirx_plan *plan,
                            const tirx_device_facts *facts, const tirx_call *call, bool is_query) {
  evaluation->plan = plan;
  evaluation->facts = facts;
  evaluation->call = call;
  evaluation->is_query = is_query;
  evaluation->workspace_size = 0;
  size_t slot_bytes = plan->slots.count * sizeof *plan->slots.items;
  evaluation->slots =
      slot_bytes <= sizeof evaluation->inline_slots ? evaluation->inline_slots : malloc(slot_bytes);
  if (!evaluation->slots)
    return tirx_error_out_of_memory();
  if (slot_bytes)
    memcpy(evaluation->slots, plan->slots.items, slot_bytes);

  size_t argument_count = call->arguments ? call->argument_count : 0;
  size_t result_count = call->results ? call->result_count : 0;
  if (argument_count != plan->arguments.count)
    return tirx_error_format("'%s' takes %" PRIu32 " arguments, got %zu", plan->entry,
                             plan->arguments.count, argument_count);
  if (!is_query && result_count != plan->results.count)
    return tirx_error_format("'%s' has %" PRIu32 " results, got buffers for %zu", plan->entry,
                             plan->results.count, result_count);
  for (size_t index = 0; index < argument_count; ++index) {
    const tirx_plan_binding *argument = &plan->arguments.items[index];
    tirx_error *error = tirx_binding_bind(argument, argument->sizes, &call->arguments[index],
                                          !is_query, evaluation->slots);
    if (error)
      return tirx_error_within(error, "argument %zu ('%s')", index, argument->parameter.name);
  }
  return run_range(evaluation, 0, plan->statements.count, true);
}

tirx_error *tirx_evaluation_query(tirx_evaluation *evaluation, const tirx_plan *plan,
                                  const tirx_device_facts *facts, const tirx_call *call) {
  return evaluate(evaluation, plan, facts, call, true);
}

tirx_error *tirx_evaluation_run(tirx_evaluation *evaluation, const tirx_plan *plan,
                                const tirx_device_facts *facts, const tirx_call *call) {
  TIRX_RETURN_IF_ERROR(evaluate(evaluation, plan, facts, call, false));
  TIRX_RETURN_IF_ERROR(tirx_bindings_check_overlap(plan, evaluation->slots));
  size_t provided = call->workspace ? call->workspace_size : 0;
  if ((uint64_t)evaluation->workspace_size > provided)
    return tirx_error_format("the workspace has %zu bytes, but this call needs %" PRId64, provided,
                             evaluation->workspace_size);
  if (evaluation->workspace_size && (uintptr_t)call->workspace % TIRX_WORKSPACE_ALIGNMENT)
    return tirx_error_format("the workspace is not aligned to %d bytes", TIRX_WORKSPACE_ALIGNMENT);
  return NULL;
}

void tirx_evaluation_release(tirx_evaluation *evaluation) {
  if (evaluation->slots != evaluation->inline_slots)
    free(evaluation->slots);
}

const tirx_plan_statement *tirx_evaluation_next_effect(const tirx_evaluation *evaluation,
                                                       uint32_t *position) {
  while (*position < evaluation->plan->statements.count) {
    const tirx_plan_statement *statement = &evaluation->plan->statements.items[(*position)++];
    if (statement->opcode == TIRX_PLAN_IF && !operand(evaluation, statement, 0).value)
      *position = statement->subject + 1;
    else if (statement->opcode == TIRX_PLAN_ELSE)
      *position = statement->subject;
    else if ((statement->opcode == TIRX_PLAN_LAUNCH || statement->opcode == TIRX_PLAN_ZERO) &&
             !is_empty_effect(evaluation, statement))
      return statement;
  }
  return NULL;
}
