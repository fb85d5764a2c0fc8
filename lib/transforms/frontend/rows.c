// Finds the rows that a group of generics shares, and how often a long one must be read.
#include "transforms/frontend/rows.h"

// The axes of one kind that have more than one element.
static unsigned long_axes(const tirx_kernel *kernel, bool of_reductions) {
  unsigned axes = 0;
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (kernel->axes[axis].is_reduction == of_reductions && kernel->axes[axis].extent != 1)
      axes |= 1U << axis;
  return axes;
}

static unsigned axes_of_loops(const tirx_member *member, unsigned loops) {
  unsigned axes = 0;
  for (int loop = 0; loop < TIRX_MAX_LOOPS; ++loop)
    if ((loops >> loop & 1) && member->axes[loop] != TIRX_NO_AXIS)
      axes |= 1U << member->axes[loop];
  return axes;
}

bool tirx_rows_is_wide(const tirx_kernel *kernel, const tirx_member *member) {
  return !member->reductions && (axes_of_loops(member, ~0U) & long_axes(kernel, true));
}

// The tensor that an operand stands for: an output is its result.
static MlirValue value_at(const tirx_member *member, intptr_t operand) {
  intptr_t output = operand - tirx_generic_input_count(member->op);
  return output >= 0 && output < tirx_result_count(member->op) ? tirx_result(member->op, output)
                                                               : tirx_operand(member->op, operand);
}

static bool is_unit(MlirValue array, int dimension) {
  return mlirShapedTypeGetDimSize(tirx_type(array), dimension) == 1;
}

// Gives the loops of an operand of `member` the axes that `other` has on the same tensor.
static void copy_axes(tirx_member *member, intptr_t operand, const tirx_member *other,
                      intptr_t other_operand) {
  MlirValue array = tirx_operand(member->op, operand);
  for (int d = 0; d < tirx_rank(array); ++d) {
    int loop = tirx_generic_loop_at(member->op, operand, d);
    int axis = tirx_member_axis_at(other, other_operand, d);
    if (!is_unit(array, d) && loop != TIRX_NO_LOOP && axis != TIRX_NO_AXIS &&
        member->axes[loop] == TIRX_NO_AXIS && !(axes_of_loops(member, ~0U) >> axis & 1))
      member->axes[loop] = axis;
  }
}

// Takes axes from the aligned members: along results, or else along the tensors that both read.
static bool follow_tensors(const tirx_kernel *kernel, tirx_member *member, bool along_results) {
  bool is_connected = false;
  TIRX_EACH (other, kernel->members)
    for (intptr_t i = 0; other->is_aligned && i < tirx_operand_count(member->op); ++i)
      for (intptr_t j = 0; j < tirx_operand_count(other->op); ++j) {
        MlirValue own = tirx_operand(member->op, i), theirs = tirx_operand(other->op, j);
        bool is_passed =
            (tirx_same(own, value_at(other, j)) && tirx_definition(own).ptr == other->op.ptr) ||
            (tirx_same(theirs, value_at(member, i)) &&
             tirx_definition(theirs).ptr == member->op.ptr);
        if (along_results ? is_passed : tirx_same(own, theirs) && !tirx_is_uniform(own)) {
          copy_axes(member, i, other, j);
          is_connected = true;
        }
      }
  return is_connected;
}

// Loops that no tensor ties down take any free axis of the same static extent.
static bool match_extents(const tirx_kernel *kernel, tirx_member *member) {
  for (int loop = 0; loop < tirx_generic_loop_count(member->op); ++loop) {
    int64_t extent = tirx_generic_extent(member->op, loop);
    if (extent == 1 || member->axes[loop] != TIRX_NO_AXIS)
      continue;
    for (int axis = 0; axis < kernel->axis_count; ++axis)
      if (member->axes[loop] == TIRX_NO_AXIS && !(axes_of_loops(member, ~0U) >> axis & 1) &&
          !mlirShapedTypeIsDynamicSize(extent) && kernel->axes[axis].extent == extent)
        member->axes[loop] = axis;
    if (member->axes[loop] == TIRX_NO_AXIS)
      return false;
  }
  return true;
}

static bool has_whole_rows(const tirx_kernel *kernel, const tirx_member *member) {
  unsigned parallel = long_axes(kernel, false), row = long_axes(kernel, true);
  unsigned own = axes_of_loops(member, ~member->reductions) & (parallel | row);
  if (member->reductions)
    return own == parallel && (axes_of_loops(member, member->reductions) & (parallel | row)) == row;
  return own == parallel || own == (parallel | row);
}

// Whether the member reads other members' results only where their tile is.
static bool reads_in_place(const tirx_kernel *kernel, const tirx_member *member) {
  for (intptr_t i = 0; i < tirx_operand_count(member->op); ++i) {
    MlirValue value = tirx_operand(member->op, i);
    const tirx_member *producer = tirx_kernel_producer(kernel, value);
    for (int d = 0; producer && d < tirx_rank(value); ++d) {
      intptr_t output = tirx_generic_input_count(producer->op) + mlirOpResultGetResultNumber(value);
      if (!is_unit(value, d) &&
          tirx_member_axis_at(member, i, d) != tirx_member_axis_at(producer, output, d))
        return false;
    }
  }
  return true;
}

bool tirx_rows_align(tirx_kernel *kernel) {
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (kernel->axes[axis].extent == 0)
      return false;
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    TIRX_EACH (member, kernel->members) {
      if (member->is_aligned)
        continue;
      bool is_connected = follow_tensors(kernel, member, true);
      if (!is_connected && !member->reductions)
        continue;
      if (!follow_tensors(kernel, member, false) && !is_connected)
        continue;
      // Another member may yet tie the rest down.
      member->is_aligned = match_extents(kernel, member);
      has_changed |= member->is_aligned;
    }
  }
  TIRX_EACH (member, kernel->members)
    if (!member->is_aligned || !has_whole_rows(kernel, member) || !reads_in_place(kernel, member))
      return false;
  return long_axes(kernel, true);
}

// Looks through conversions, which may be left out, and into the members that compute the value.
static tirx_scalar source_of(const tirx_kernel *kernel, tirx_scalar scalar) {
  while (tirx_is_defined_in(scalar.value, scalar.member->op)) {
    MlirOperation op = tirx_definition(scalar.value);
    if ((tirx_is(op, "arith.extf") || tirx_is(op, "arith.truncf")) &&
        !tirx_is_float8(tirx_type(scalar.value))) {
      scalar.value = tirx_operand(op, 0);
      continue;
    }
    if (op.ptr)
      break;
    MlirValue array = tirx_operand(scalar.member->op, mlirBlockArgumentGetArgNumber(scalar.value));
    const tirx_member *producer = tirx_kernel_producer(kernel, array);
    if (!producer || !tirx_rows_is_wide(kernel, producer))
      break;
    scalar = (tirx_scalar){producer,
                           tirx_generic_yielded(producer->op, mlirOpResultGetResultNumber(array))};
  }
  return scalar;
}

static tirx_scalar operand_of(tirx_scalar scalar, intptr_t position) {
  return (tirx_scalar){scalar.member, tirx_operand(tirx_definition(scalar.value), position)};
}

static bool is_made_by(tirx_scalar scalar, const char *name) {
  return tirx_is_defined_in(scalar.value, scalar.member->op) &&
         tirx_is(tirx_definition(scalar.value), name);
}

static bool is_two(MlirValue value) {
  return tirx_float_constant(value) == 2 || tirx_equals(value, 2);
}

static tirx_terms form_of(const tirx_kernel *kernel, tirx_scalar term) {
  if (is_made_by(term, "math.exp"))
    return TIRX_TERMS_EXPONENTIAL;
  if (is_made_by(term, "math.powf") || is_made_by(term, "math.fpowi"))
    return is_two(operand_of(term, 1).value) ? TIRX_TERMS_SQUARED : TIRX_TERMS_PLAIN;
  return is_made_by(term, "arith.mulf") && tirx_same(source_of(kernel, operand_of(term, 0)).value,
                                                     source_of(kernel, operand_of(term, 1)).value)
             ? TIRX_TERMS_SQUARED
             : TIRX_TERMS_PLAIN;
}

typedef struct {
  tirx_arena *arena;
  const tirx_kernel *kernel;
  tirx_map passes; // For scalars and results: how many passes it takes to know them.
} planner;

static int passes_for(const planner *plan, MlirValue value) {
  const int *passes = tirx_map_get(&plan->passes, value.ptr);
  return passes ? *passes : 0;
}

static void set_passes(planner *plan, MlirValue value, int64_t passes) {
  int *stored = TIRX_NEW(plan->arena, int, 1);
  *stored = (int)passes;
  tirx_map_set(plan->arena, &plan->passes, value.ptr, stored);
}

static void plan_body(planner *plan, MlirOperation member) {
  MlirBlock body = tirx_body(member, 0);
  for (intptr_t i = 0; i < tirx_operand_count(member); ++i)
    set_passes(plan, tirx_argument(body, i), passes_for(plan, tirx_operand(member, i)));
  TIRX_EACH_OP (op, body) {
    tirx_ops users = tirx_collect(plan->arena, op, NULL);
    TIRX_PUSH(plan->arena, &users, op);
    int64_t passes = 0;
    TIRX_EACH (user, users)
      for (intptr_t i = 0; i < tirx_operand_count(*user); ++i)
        passes = tirx_max(passes, passes_for(plan, tirx_operand(*user, i)));
    for (intptr_t i = 0; i < tirx_result_count(op); ++i)
      set_passes(plan, tirx_result(op, i), passes);
  }
}

// Terms that need a value of the whole row only to subtract it can be gathered before it is known.
static void plan_sum(planner *plan, tirx_sum *sum) {
  const tirx_kernel *kernel = plan->kernel;
  sum->pass = passes_for(plan, sum->term);
  sum->terms = TIRX_TERMS_PLAIN;
  tirx_scalar term = source_of(kernel, (tirx_scalar){sum->member, sum->term});
  tirx_terms form = form_of(kernel, term);
  if (form == TIRX_TERMS_PLAIN || !mlirTypeIsAFloat(sum->type) ||
      sum->combiner->identity != TIRX_IDENTITY_ZERO)
    return;
  tirx_scalar difference = source_of(kernel, operand_of(term, 0));
  if (!is_made_by(difference, "arith.subf") ||
      tirx_element_bytes(tirx_type(difference.value)) > tirx_element_bytes(sum->type))
    return;
  for (int side = 0; side <= (form == TIRX_TERMS_SQUARED); ++side) {
    tirx_scalar varying = operand_of(difference, side), center = operand_of(difference, !side);
    if (passes_for(plan, varying.value) >= sum->pass ||
        (tirx_scalar_axes(plan->arena, center.member, center.value) & long_axes(kernel, true)))
      continue;
    sum->pass = passes_for(plan, varying.value);
    sum->terms = form;
    sum->varying = varying;
    sum->center = center;
  }
}

int tirx_rows_plan_passes(tirx_arena *arena, const tirx_kernel *kernel) {
  planner plan = {arena, kernel};
  int64_t count = 0;
  tirx_sum *sum = kernel->sums.items;
  TIRX_EACH (member, kernel->members) {
    plan_body(&plan, member->op);
    for (intptr_t i = 0; i < tirx_result_count(member->op); ++i) {
      int64_t passes = passes_for(&plan, tirx_generic_yielded(member->op, i));
      if (member->reductions) {
        plan_sum(&plan, sum);
        passes = tirx_max(passes, sum++->pass + 1);
      }
      set_passes(&plan, tirx_result(member->op, i), passes);
      count = tirx_max(count, passes);
    }
  }
  return (int)count;
}
