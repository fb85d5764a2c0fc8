// Finds the loop nest that a group of generics shares, and what its reductions are.
#include "transforms/frontend/kernel.h"

#include "transforms/frontend/rows.h"

#include <string.h>

// From this extent on, an axis fills a tile of a contraction as well as any other.
enum { AMPLE_EXTENT = 128, FAIR_EXTENT = 16 };

static const tirx_combiner combiners[] = {
    {"arith.addf", "add", TIRX_IDENTITY_ZERO},
    {"arith.addi", "add", TIRX_IDENTITY_ZERO},
    {"arith.mulf", "mul", TIRX_IDENTITY_ONE},
    {"arith.muli", "mul", TIRX_IDENTITY_ONE},
    {"arith.maximumf", "max", TIRX_IDENTITY_LOWEST},
    {"arith.minimumf", "min", TIRX_IDENTITY_HIGHEST},
    {"arith.maxnumf", "maxnum", TIRX_IDENTITY_NAN},
    {"arith.minnumf", "minnum", TIRX_IDENTITY_NAN},
    {"arith.maxsi", "max", TIRX_IDENTITY_LOWEST},
    {"arith.minsi", "min", TIRX_IDENTITY_HIGHEST},
    {"arith.maxui", "umax", TIRX_IDENTITY_ZERO},
    {"arith.minui", "umin", TIRX_IDENTITY_ALL_BITS},
    {"arith.andi", "and", TIRX_IDENTITY_ALL_BITS},
    {"arith.ori", "or", TIRX_IDENTITY_ZERO},
    {"arith.xori", "xor", TIRX_IDENTITY_ZERO},
};

const tirx_combiner *tirx_combiner_named(const char *op) {
  for (intptr_t i = 0; i < TIRX_COUNT(combiners); ++i)
    if (!strcmp(op, combiners[i].op))
      return &combiners[i];
  return NULL;
}

const tirx_member *tirx_kernel_producer(const tirx_kernel *kernel, MlirValue value) {
  TIRX_EACH (member, kernel->members)
    if (member->op.ptr == tirx_definition(value).ptr)
      return member;
  return NULL;
}

int tirx_member_axis_at(const tirx_member *member, intptr_t operand, int dimension) {
  int loop = tirx_generic_loop_at(member->op, operand, dimension);
  return loop == TIRX_NO_LOOP ? TIRX_NO_AXIS : member->axes[loop];
}

static const char *check_member(MlirOperation op) {
  if (!tirx_is_generic(op))
    return "only linalg.generic ops can share a kernel";
  bool too_deep = tirx_generic_loop_count(op) > TIRX_MAX_LOOPS;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    too_deep |= tirx_rank(tirx_operand(op, i)) > TIRX_MAX_LOOPS;
  if (too_deep)
    return "it has more than 12 loops or dimensions";
  if (tirx_generic_output_count(op) == 0)
    return "it has no output";
  for (intptr_t i = tirx_generic_input_count(op); i < tirx_operand_count(op); ++i)
    if (!tirx_generic_is_one_to_one(op, i))
      return "each output must be indexed by a permutation of the parallel loops";
  return NULL;
}

static void take_axes_from(tirx_kernel *kernel, tirx_member *anchor) {
  kernel->anchor = anchor;
  kernel->axis_count = tirx_generic_loop_count(anchor->op);
  anchor->is_aligned = true;
  for (int loop = 0; loop < kernel->axis_count; ++loop) {
    tirx_kernel_axis *axis = &kernel->axes[loop];
    // The verifier of linalg.generic makes sure that some operand tells the extent.
    tirx_generic_find_extent(anchor->op, loop, &axis->source, &axis->dimension);
    axis->extent = tirx_generic_extent(anchor->op, loop);
    axis->is_reduction = anchor->reductions >> loop & 1;
    axis->tile = axis->ctas = 1;
    anchor->axes[loop] = loop;
  }
}

static bool is_as_long_as(const tirx_kernel_axis *axis, MlirOperation op, int loop) {
  if (!mlirShapedTypeIsDynamicSize(axis->extent))
    return axis->extent == tirx_generic_extent(op, loop);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (tirx_same(tirx_operand(op, i), axis->source) &&
        tirx_generic_loop_at(op, i, axis->dimension) == loop)
      return true;
  return false;
}

// Gives the loops that no shared value ties down, those of a reducing member and those of extent 1,
// the free axes of their kind in order. The member must end up with every axis that it could have.
static bool align_remaining_loops(const tirx_kernel *kernel, tirx_member *member) {
  unsigned taken = 0;
  int loop_count = tirx_generic_loop_count(member->op);
  for (int loop = 0; loop < loop_count; ++loop)
    if (member->axes[loop] != TIRX_NO_AXIS)
      taken |= 1U << member->axes[loop];
  for (int loop = 0; loop < loop_count; ++loop) {
    bool is_reduction = member->reductions >> loop & 1;
    if (member->axes[loop] != TIRX_NO_AXIS)
      continue;
    bool is_long = tirx_generic_extent(member->op, loop) != 1;
    if (!is_reduction && is_long && !member->reductions)
      return false;
    for (int axis = 0; axis < kernel->axis_count && member->axes[loop] == TIRX_NO_AXIS; ++axis)
      if (!(taken >> axis & 1) && kernel->axes[axis].is_reduction == is_reduction &&
          is_as_long_as(&kernel->axes[axis], member->op, loop)) {
        member->axes[loop] = axis;
        taken |= 1U << axis;
      }
    if ((is_reduction || is_long) && member->axes[loop] == TIRX_NO_AXIS)
      return false;
  }
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (!(taken >> axis & 1) && (member->reductions || !kernel->axes[axis].is_reduction))
      return false;
  return true;
}

// One end of a value that a member passes to another.
typedef struct {
  tirx_member *member;
  intptr_t operand;
} connection;

// Gives `to` the axes that `from` has on the value, or checks that it has them already.
static bool align_along(const tirx_kernel *kernel, connection from, connection to) {
  MlirValue value = tirx_operand(to.member->op, to.operand);
  for (int d = 0; d < tirx_rank(value); ++d) {
    if (mlirShapedTypeGetDimSize(tirx_type(value), d) == 1)
      continue;
    int axis = tirx_member_axis_at(from.member, from.operand, d);
    int *own = &to.member->axes[tirx_generic_loop_at(to.member->op, to.operand, d)];
    if (to.member->is_aligned && *own != axis)
      return false;
    *own = axis;
  }
  if (to.member->is_aligned)
    return true;
  to.member->is_aligned = true;
  return align_remaining_loops(kernel, to.member);
}

static bool align_operand(tirx_kernel *kernel, connection use) {
  MlirValue value = tirx_operand(use.member->op, use.operand);
  const tirx_member *producer = tirx_kernel_producer(kernel, value);
  if (!producer)
    return true;
  // Members' results exist only after the reduction axes have run.
  bool is_input = use.operand < tirx_generic_input_count(use.member->op);
  if ((is_input && use.member->reductions) ||
      !tirx_generic_is_one_to_one(use.member->op, use.operand))
    return false;
  connection definition = {
      &kernel->members.items[producer - kernel->members.items],
      tirx_generic_input_count(producer->op) + mlirOpResultGetResultNumber(value),
  };
  if (producer->is_aligned)
    return align_along(kernel, definition, use);
  return !use.member->is_aligned || align_along(kernel, use, definition);
}

// Gives a reducing member the axes that the anchor has on an input that both read.
static bool align_sibling(const tirx_kernel *kernel, tirx_member *member) {
  const tirx_member *anchor = kernel->anchor;
  for (intptr_t i = 0; i < tirx_generic_input_count(member->op); ++i)
    for (intptr_t j = 0; j < tirx_generic_input_count(anchor->op); ++j) {
      MlirValue input = tirx_operand(member->op, i);
      if (!tirx_same(input, tirx_operand(anchor->op, j)) || tirx_is_uniform(input))
        continue;
      unsigned taken = 0;
      for (int d = 0; d < tirx_rank(input); ++d) {
        int loop = tirx_generic_loop_at(member->op, i, d), axis = tirx_member_axis_at(anchor, j, d);
        if (loop == TIRX_NO_LOOP || axis == TIRX_NO_AXIS)
          continue;
        if (member->axes[loop] != TIRX_NO_AXIS || (taken >> axis & 1) ||
            kernel->axes[axis].is_reduction != (member->reductions >> loop & 1))
          return false;
        member->axes[loop] = axis;
        taken |= 1U << axis;
      }
      member->is_aligned = true;
      return align_remaining_loops(kernel, member);
    }
  return false;
}

// Spreads the known axes along the values between members, one step further in each round.
static bool spread_axes(tirx_kernel *kernel) {
  for (intptr_t round = 0; round < kernel->members.count; ++round)
    TIRX_EACH (member, kernel->members)
      for (intptr_t i = 0; i < tirx_operand_count(member->op); ++i)
        if (!align_operand(kernel, (connection){member, i}))
          return false;
  return true;
}

static bool align_members(tirx_kernel *kernel) {
  if (!spread_axes(kernel))
    return false;
  TIRX_EACH (member, kernel->members)
    if (!member->is_aligned && member->reductions &&
        !(align_sibling(kernel, member) && spread_axes(kernel)))
      return false;
  TIRX_EACH (member, kernel->members)
    if (!member->is_aligned)
      return false;
  return true;
}

// Whether a member looks into another's result from its body, at places of its own choosing.
static bool extracts_from_member(tirx_arena *arena, const tirx_kernel *kernel) {
  TIRX_EACH (member, kernel->members) {
    tirx_ops body = tirx_collect(arena, member->op, NULL);
    TIRX_EACH (op, body)
      for (intptr_t i = 0; i < tirx_operand_count(*op); ++i)
        if (tirx_kernel_producer(kernel, tirx_operand(*op, i)))
          return true;
  }
  return false;
}

static bool has_one_use(MlirValue value) {
  return !tirx_is_unused(value) && !mlirOpOperandGetNextUse(mlirValueGetFirstUse(value)).ptr;
}

static bool is_narrow_float(MlirType type) {
  return mlirTypeIsAFloat(type) && tirx_element_bytes(type) < (int64_t)sizeof(float);
}

// A product of floats may be kept wider than written. Integers multiply in the accumulator's type,
// so both factors may shed the same extension.
static void find_factors(tirx_sum *sum) {
  MlirOperation product = tirx_definition(sum->term);
  if (tirx_is(product, "arith.extf") || tirx_is(product, "arith.truncf"))
    product = tirx_definition(tirx_operand(product, 0));
  bool of_floats = tirx_is(product, "arith.mulf");
  if (!of_floats && !(tirx_is(product, "arith.muli") && mlirTypeIsAInteger(sum->type) &&
                      mlirIntegerTypeGetWidth(sum->type) > 1))
    return;
  MlirValue left = tirx_operand(product, 0), right = tirx_operand(product, 1);
  if (tirx_element_bytes(tirx_type(left)) > tirx_element_bytes(sum->type))
    sum->type = tirx_type(left);
  if (tirx_is_widening(tirx_definition(left)) && tirx_is_widening(tirx_definition(right))) {
    MlirValue narrow_left = tirx_operand(tirx_definition(left), 0);
    MlirValue narrow_right = tirx_operand(tirx_definition(right), 0);
    MlirType type = tirx_type(narrow_left);
    if (mlirTypeEqual(type, tirx_type(narrow_right)) &&
        (of_floats || mlirIntegerTypeGetWidth(type) > 1)) {
      left = narrow_left;
      right = narrow_right;
    }
  }
  sum->factors[0] = left;
  sum->factors[1] = right;
}

static bool find_sum(const tirx_member *member, intptr_t output, tirx_sum *out_sum) {
  MlirOperation op = member->op;
  MlirValue before = tirx_argument(tirx_body(op, 0), tirx_generic_input_count(op) + output);
  MlirValue after = tirx_generic_yielded(op, output);
  MlirOperation step = tirx_definition(after);
  const tirx_combiner *combiner = step.ptr ? tirx_combiner_named(tirx_op_name(step)) : NULL;
  if (!combiner || !has_one_use(before) || !has_one_use(after) ||
      mlirOpOperandGetOwner(mlirValueGetFirstUse(before)).ptr != step.ptr)
    return false;
  MlirType type = tirx_type(after);
  *out_sum = (tirx_sum){
      .member = member,
      .output = output,
      .combiner = combiner,
      .type = is_narrow_float(type) ? mlirF32TypeGet(mlirTypeGetContext(type)) : type,
      .term = tirx_operand(step, tirx_same(tirx_operand(step, 0), before)),
  };
  if (tirx_is(step, "arith.addf") || tirx_is(step, "arith.addi"))
    find_factors(out_sum);
  return true;
}

static bool find_sums(tirx_arena *arena, tirx_kernel *kernel) {
  TIRX_EACH (member, kernel->members)
    for (intptr_t i = 0; member->reductions && i < tirx_generic_output_count(member->op); ++i) {
      tirx_sum sum;
      if (!find_sum(member, i, &sum))
        return false;
      TIRX_PUSH(arena, &kernel->sums, sum);
    }
  return true;
}

static unsigned axis_bit(const tirx_member *member, int64_t loop) {
  return member->axes[loop] == TIRX_NO_AXIS ? 0 : 1U << member->axes[loop];
}

unsigned tirx_scalar_axes(tirx_arena *arena, const tirx_member *member, MlirValue scalar) {
  unsigned axes = 0;
  tirx_map seen = {0};
  tirx_values work = {0};
  TIRX_PUSH(arena, &work, scalar);
  while (work.count > 0) {
    MlirValue value = work.items[--work.count];
    if (tirx_map_get(&seen, value.ptr) || !tirx_is_defined_in(value, member->op))
      continue;
    tirx_map_set(arena, &seen, value.ptr, value.ptr);
    MlirOperation op = tirx_definition(value);
    if (tirx_is(op, "linalg.index")) {
      axes |= axis_bit(member, tirx_integer(op, "dim", 0));
    } else if (op.ptr) {
      tirx_ops users = tirx_collect(arena, op, NULL);
      TIRX_PUSH(arena, &users, op);
      TIRX_EACH (user, users)
        for (intptr_t i = 0; i < tirx_operand_count(*user); ++i)
          TIRX_PUSH(arena, &work, tirx_operand(*user, i));
    } else if (tirx_defining_block(value).ptr == tirx_body(member->op, 0).ptr) {
      intptr_t operand = mlirBlockArgumentGetArgNumber(value);
      for (int d = 0; d < tirx_rank(tirx_operand(member->op, operand)); ++d)
        for (int loop = 0; loop < tirx_generic_loop_count(member->op); ++loop)
          if (mlirAffineExprIsFunctionOfDim(tirx_generic_subscript(member->op, operand, d), loop))
            axes |= axis_bit(member, loop);
    }
  }
  return axes;
}

// The candidate that fills a tile best, and of those the innermost. A dynamic size outside a fair
// static one is taken for a batch, which may well be 1.
static int choose_axis(const tirx_kernel *kernel, unsigned candidates, bool is_reduction) {
  int best = TIRX_NO_AXIS;
  int64_t best_extent = 0;
  for (int axis = 0; axis < kernel->axis_count; ++axis) {
    int64_t extent = kernel->axes[axis].extent;
    extent = mlirShapedTypeIsDynamicSize(extent) ? AMPLE_EXTENT : tirx_min(extent, AMPLE_EXTENT);
    if ((candidates >> axis & 1) && kernel->axes[axis].is_reduction == is_reduction &&
        extent >= best_extent) {
      best = axis;
      best_extent = mlirShapedTypeIsDynamicSize(kernel->axes[axis].extent) ? FAIR_EXTENT : extent;
    }
  }
  return best;
}

// Takes the product's columns along the later dimension of the kernel's last output. A transposed
// result is then the product of the transposed operands, which costs nothing.
static void orient_by_output(tirx_kernel *kernel) {
  const tirx_member *last = &kernel->members.items[kernel->members.count - 1];
  intptr_t output = tirx_generic_input_count(last->op);
  for (int d = 0; d < tirx_rank(tirx_operand(last->op, output)); ++d) {
    int axis = tirx_member_axis_at(last, output, d);
    if (axis == kernel->n) {
      kernel->n = kernel->m;
      kernel->m = axis;
    }
    if (axis == kernel->m)
      return;
  }
}

// An axis of one element need not subscript an output, but a product's tiles would span it.
static bool subscripts_outputs(const tirx_kernel *kernel, int axis) {
  TIRX_EACH (member, kernel->members)
    for (intptr_t i = tirx_generic_input_count(member->op); i < tirx_operand_count(member->op);
         ++i) {
      bool is_found = false;
      for (int d = 0; d < tirx_rank(tirx_operand(member->op, i)); ++d)
        is_found |= tirx_member_axis_at(member, i, d) == axis;
      if (!is_found)
        return false;
    }
  return true;
}

static bool find_contraction(tirx_arena *arena, tirx_kernel *kernel) {
  unsigned steady = ~0U; // The axes along which every scale lasts for a step.
  TIRX_EACH (sum, kernel->sums)
    for (int axis = 0; axis < kernel->axis_count; ++axis)
      steady &= ~((unsigned)(sum->scale_periods[axis] == 1) << axis);
  TIRX_EACH (sum, kernel->sums) {
    if (!sum->factors[0].ptr)
      return false;
    unsigned left = tirx_scalar_axes(arena, sum->member, sum->factors[0]);
    unsigned right = tirx_scalar_axes(arena, sum->member, sum->factors[1]);
    if (sum == kernel->sums.items) {
      kernel->m = choose_axis(kernel, left & ~right, false);
      kernel->n = choose_axis(kernel, right & ~left, false);
      kernel->k = choose_axis(kernel, left & right & steady, true);
      if (kernel->m == TIRX_NO_AXIS || kernel->n == TIRX_NO_AXIS || kernel->k == TIRX_NO_AXIS ||
          !subscripts_outputs(kernel, kernel->m) || !subscripts_outputs(kernel, kernel->n))
        return false;
      orient_by_output(kernel);
    }
    unsigned m = 1U << kernel->m, n = 1U << kernel->n;
    if (!(left & n) && !(right & m))
      continue;
    if ((left & m) || (right & n))
      return false;
    MlirValue first = sum->factors[0];
    sum->factors[0] = sum->factors[1];
    sum->factors[1] = first;
  }
  return true;
}

static bool find_scaled_contraction(tirx_arena *arena, tirx_kernel *kernel) {
  tirx_kernel scaled = *kernel;
  scaled.sums = (__typeof__(scaled.sums)){0};
  TIRX_EACH (sum, kernel->sums) {
    TIRX_PUSH(arena, &scaled.sums, *sum);
    if (!tirx_sum_find_scales(arena, &scaled.sums.items[scaled.sums.count - 1]))
      return false;
  }
  if (!find_contraction(arena, &scaled))
    return false;
  *kernel = scaled;
  return true;
}

// Lists the members, and takes the axes from the first that reduces, or else from the last.
static void start_kernel(tirx_arena *arena, tirx_ops ops, tirx_kernel *out_kernel) {
  *out_kernel = (tirx_kernel){0};
  intptr_t anchor = -1;
  TIRX_EACH (op, ops) {
    tirx_member member = {.op = *op, .reductions = tirx_generic_reductions(*op)};
    for (int loop = 0; loop < TIRX_MAX_LOOPS; ++loop)
      member.axes[loop] = TIRX_NO_AXIS;
    if (anchor < 0 && (member.reductions || op == &ops.items[ops.count - 1]))
      anchor = out_kernel->members.count;
    TIRX_PUSH(arena, &out_kernel->members, member);
  }
  if (anchor >= 0)
    take_axes_from(out_kernel, &out_kernel->members.items[anchor]);
}

// A kernel whose sums all come before its other members.
static const char *describe_nest(tirx_arena *arena, tirx_kernel *kernel) {
  intptr_t reducing_count = 0;
  TIRX_EACH (member, kernel->members)
    reducing_count += member->reductions != 0;
  if (!align_members(kernel) || extracts_from_member(arena, kernel))
    return "its ops must share their loops, and use each other's results element by element";
  if (reducing_count == 0)
    kernel->kind = TIRX_KERNEL_ELEMENTWISE;
  else if (!find_sums(arena, kernel))
    kernel->kind = TIRX_KERNEL_RECURRENCE;
  else if (find_scaled_contraction(arena, kernel) || find_contraction(arena, kernel))
    kernel->kind = TIRX_KERNEL_CONTRACTION;
  else
    kernel->kind = TIRX_KERNEL_REDUCTION;
  if (reducing_count > 1 && kernel->kind != TIRX_KERNEL_CONTRACTION)
    return "several reductions share a kernel only if they are products of the same shape, or "
           "sums over the same rows";
  if (kernel->kind == TIRX_KERNEL_RECURRENCE)
    for (intptr_t i = 0; i < tirx_operand_count(kernel->anchor->op); ++i)
      if (tirx_kernel_producer(kernel, tirx_operand(kernel->anchor->op, i)))
        return "a reduction that is not a plain sum cannot start from a value of its own kernel";
  return NULL;
}

tirx_kernel_kind tirx_kernel_kind_of(tirx_arena *arena, MlirOperation op) {
  tirx_kernel kernel;
  return tirx_kernel_describe(arena, (tirx_ops){&op, 1, 1}, &kernel) ? TIRX_KERNEL_RECURRENCE
                                                                     : kernel.kind;
}

static bool describe_rows(tirx_arena *arena, tirx_kernel *kernel) {
  if (!kernel->anchor->reductions || !tirx_rows_align(kernel))
    return false;
  TIRX_EACH (member, kernel->members)
    if (member->reductions && tirx_kernel_kind_of(arena, member->op) != TIRX_KERNEL_REDUCTION)
      return false;
  kernel->kind = TIRX_KERNEL_ROWS;
  return !extracts_from_member(arena, kernel) && find_sums(arena, kernel);
}

const char *tirx_kernel_describe(tirx_arena *arena, tirx_ops ops, tirx_kernel *out_kernel) {
  TIRX_EACH (op, ops) {
    const char *problem = check_member(*op);
    if (problem)
      return problem;
  }
  start_kernel(arena, ops, out_kernel);
  if (!out_kernel->anchor)
    return "it is empty";
  const char *problem = describe_nest(arena, out_kernel);
  if (!problem || ops.count == 1)
    return problem;
  start_kernel(arena, ops, out_kernel);
  return describe_rows(arena, out_kernel) ? NULL : problem;
}
