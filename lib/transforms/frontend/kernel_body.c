// Builds a kernel's launch: the grid of tiles, the reduction loops and the epilogue.
#include "transforms/frontend/kernel_body.h"

#include "transforms/frontend/factors.h"
#include "transforms/frontend/launches.h"
#include "transforms/frontend/rows.h"

#include <math.h>

typedef struct {
  tirx_nest nest;
  tirx_arena *arena;
  tirx_map results;      // The tirx_tiled of each member's result.
  tirx_span accumulated; // What the reduction loops carry.
  int reduced;           // The tiled reduction axis, if there is one.
  // In a kernel that sums a part. The lengths count elements of that axis, or numbered steps.
  MlirValue part, part_length, split_length;
  intptr_t carried_count;
  MlirValue *carried; // Before, in or after the reduction loops, as the nest is.
} builder;

static bool is_partial(const tirx_kernel *kernel) {
  return kernel->parts > 1 && kernel->kind != TIRX_KERNEL_TOTAL;
}

static tirx_scalar_code enter(builder *kb, const tirx_member *member) {
  kb->nest.b.location = mlirOperationGetLocation(member->op);
  return (tirx_scalar_code){.nest = &kb->nest, .member = member, .results = &kb->results};
}

MlirValue tirx_sum_identity(tirx_builder *b, const tirx_sum *sum) {
  bool is_float = mlirTypeIsAFloat(sum->type);
  unsigned width = mlirTypeIsAInteger(sum->type) ? mlirIntegerTypeGetWidth(sum->type) : 64;
  int64_t highest = (int64_t)((UINT64_C(1) << (width - 1)) - 1);
  switch (sum->combiner->identity) {
  case TIRX_IDENTITY_ZERO:
    return tirx_number(b, sum->type, 0);
  case TIRX_IDENTITY_ONE:
    return tirx_number(b, sum->type, 1);
  case TIRX_IDENTITY_ALL_BITS:
    return tirx_int(b, sum->type, -1);
  case TIRX_IDENTITY_LOWEST:
    return is_float ? tirx_number(b, sum->type, -INFINITY) : tirx_int(b, sum->type, -highest - 1);
  case TIRX_IDENTITY_HIGHEST:
    return is_float ? tirx_number(b, sum->type, INFINITY) : tirx_int(b, sum->type, highest);
  default:
    return tirx_number(b, sum->type, NAN);
  }
}

MlirOperation tirx_nest_launch(tirx_builder *host, tirx_nest *nest, MlirValue *out_part) {
  const tirx_kernel *kernel = nest->kernel;
  MlirOperation launch = tirx_launch_create(host);
  if (kernel->warps)
    tirx_set_integer(launch, "warps", kernel->warps);
  nest->b = tirx_at_end(host, tirx_body(launch, 0));
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    nest->origins[axis] = tirx_index(&nest->b, 0);
  int order[TIRX_MAX_LOOPS], count = tirx_kernel_grid_axes(kernel, order);
  int rank = is_partial(kernel) + count;
  int first = is_partial(kernel) && !kernel->sweeps_memory, of_parts = first ? 0 : count;
  if (rank == 0)
    return launch;
  MlirValue sizes[TIRX_MAX_LOOPS + 1];
  int64_t steps[TIRX_MAX_LOOPS + 1];
  sizes[of_parts] = tirx_index(&nest->b, kernel->parts);
  steps[of_parts] = 1;
  for (int i = 0; i < count; ++i) {
    sizes[first + i] = nest->sizes[order[i]];
    steps[first + i] = kernel->axes[order[i]].tile;
  }
  MlirBlock body = tirx_body(tirx_forall_create(&nest->b, rank, sizes, steps), 0);
  if (is_partial(kernel))
    *out_part = tirx_argument(body, of_parts);
  for (int i = 0; i < count; ++i)
    nest->origins[order[i]] = tirx_argument(body, first + i);
  nest->b = tirx_at_end(&nest->b, body);
  return launch;
}

// Where the current tile of a part is in a sum's workspace.
static void locate_partials(builder *kb, tirx_tiled part, tirx_tiled *out_subscripts) {
  int axes[TIRX_MAX_LOOPS], count = tirx_kernel_grid_axes(kb->nest.kernel, axes);
  out_subscripts[0] = part;
  for (int i = 0; i < count; ++i)
    out_subscripts[i + 1] = tirx_tiled_coordinate(&kb->nest, axes[i]);
}

static tirx_tiled apply_scales(builder *kb, tirx_scalar_code *code, const tirx_sum *sum,
                               tirx_tiled product) {
  tirx_nest *nest = &kb->nest;
  tirx_tiled all = {0};
  TIRX_EACH (scale, sum->scales) {
    tirx_tiled next = tirx_tiled_convert(nest, tirx_scalar_code_value(code, *scale), sum->type);
    all = all.value.ptr ? tirx_tiled_binary(nest, "arith.mulf", all, next) : next;
  }
  return all.value.ptr ? tirx_tiled_binary(nest, "arith.mulf", product, all) : product;
}

static MlirValue multiply_step(builder *kb, tirx_scalar_code *code, const tirx_sum *sum,
                               MlirValue accumulator) {
  tirx_nest *nest = &kb->nest;
  const tirx_kernel *kernel = nest->kernel;
  const tirx_span spans[] = {{2, {kernel->tiled[0], kernel->k}},
                             {2, {kernel->k, kernel->tiled[2]}}};
  MlirValue operands[] = {{0}, {0}, accumulator};
  for (int i = 0; i < 2; ++i) {
    // Both sides are masked: zero times what a producer makes of the padding may be NaN.
    int position = i ^ kernel->is_swapped;
    MlirType element = tirx_sum_operand_type(sum, position);
    MlirValue zero = tirx_number(&nest->b, element, 0);
    tirx_tiled factor =
        tirx_tiled_convert(nest, tirx_scalar_code_value(code, sum->factors[position]), element);
    operands[i] =
        tirx_tiled_arrange(nest, tirx_tiled_mask(nest, factor, kernel->k, zero), spans[i]);
  }
  if (!sum->is_scaled_by_step)
    return tirx_value(&nest->b, "tile.mma", tirx_type(accumulator), 3, operands);
  // The scales are on their way while the product runs.
  TIRX_EACH (scale, sum->scales)
    tirx_scalar_code_value(code, *scale);
  bool is_integer = mlirTypeIsAInteger(tirx_sum_operand_type(sum, 0));
  MlirType type = tirx_span_type(kernel, kb->accumulated,
                                 is_integer ? tirx_integer_type(&nest->b, 32) : sum->type);
  operands[2] = tirx_number(&nest->b, type, 0);
  tirx_tiled product = {tirx_value(&nest->b, "tile.mma", type, 3, operands), kb->accumulated};
  product = tirx_tiled_convert(nest, product, sum->type);
  return tirx_binary(
      &nest->b, "arith.addf", accumulator,
      tirx_tiled_arrange(nest, apply_scales(kb, code, sum, product), kb->accumulated));
}

static tirx_tiled wide_value(tirx_scalar_code *code, const tirx_sum *sum, MlirValue scalar) {
  return tirx_tiled_convert(code->nest, tirx_scalar_code_value(code, scalar), sum->type);
}

// The loop combines whole tiles, so threads exchange values only once, after it.
static MlirValue accumulate(builder *kb, const tirx_sum *sum, MlirValue accumulator,
                            tirx_tiled term) {
  tirx_nest *nest = &kb->nest;
  for (int d = 0; d < kb->accumulated.rank; ++d)
    if (nest->kernel->axes[kb->accumulated.axes[d]].is_reduction)
      term = tirx_tiled_mask(nest, term, kb->accumulated.axes[d], tirx_sum_identity(&nest->b, sum));
  return tirx_binary(&nest->b, sum->combiner->op, accumulator,
                     tirx_tiled_arrange(nest, term, kb->accumulated));
}

tirx_tiled tirx_sum_term(tirx_scalar_code *code, const tirx_sum *sum) {
  if (!sum->factors[0].ptr)
    return wide_value(code, sum, sum->term);
  tirx_tiled left = wide_value(code, sum, sum->factors[0]);
  tirx_tiled right = wide_value(code, sum, sum->factors[1]);
  const char *multiply = mlirTypeIsAFloat(sum->type) ? "arith.mulf" : "arith.muli";
  tirx_tiled term = tirx_tiled_binary(code->nest, multiply, left, right);
  term.zero_padded = left.zero_padded & right.zero_padded;
  return term;
}

void tirx_run_terms(tirx_scalar_code *code) {
  MlirOperation op = code->member->op;
  tirx_builder *b = &code->nest->b;
  // Only the combiners read the outputs, and what they make here goes unused.
  for (intptr_t i = tirx_generic_input_count(op); i < tirx_operand_count(op); ++i) {
    MlirValue output = tirx_argument(tirx_body(op, 0), i);
    tirx_tiled_bind(b->run->arena, &code->values, output,
                    tirx_tiled_scalar(tirx_number(b, tirx_type(output), 0)));
  }
  tirx_scalar_code_run(code);
}

static void step_sums(builder *kb) {
  const tirx_kernel *kernel = kb->nest.kernel;
  tirx_scalar_code code = {0};
  for (intptr_t i = 0; i < kernel->sums.count; ++i) {
    const tirx_sum *sum = &kernel->sums.items[i];
    if (code.member != sum->member) {
      code = enter(kb, sum->member);
      tirx_run_terms(&code);
    }
    kb->carried[i] = kernel->kind == TIRX_KERNEL_CONTRACTION
                         ? multiply_step(kb, &code, sum, kb->carried[i])
                         : accumulate(kb, sum, kb->carried[i], tirx_sum_term(&code, sum));
  }
}

static void step_total(builder *kb) {
  tirx_nest *nest = &kb->nest;
  tirx_tiled subscripts[TIRX_MAX_LOOPS];
  locate_partials(kb, tirx_tiled_coordinate(nest, kb->reduced), subscripts);
  for (intptr_t i = 0; i < kb->carried_count; ++i) {
    const tirx_sum *sum = &nest->kernel->sums.items[i];
    tirx_tiled term = tirx_tiled_load(nest, sum->partials, subscripts, true);
    term.zero_padded = 1U << kb->reduced;
    kb->carried[i] = accumulate(kb, sum, kb->carried[i], term);
  }
}

static void step_recurrence(builder *kb) {
  tirx_scalar_code code = enter(kb, kb->nest.kernel->anchor);
  MlirOperation op = code.member->op;
  for (intptr_t i = 0; i < kb->carried_count; ++i)
    tirx_tiled_bind(kb->arena, &code.values,
                    tirx_argument(tirx_body(op, 0), tirx_generic_input_count(op) + i),
                    (tirx_tiled){kb->carried[i], kb->accumulated});
  tirx_scalar_code_run(&code);
  for (intptr_t i = 0; i < kb->carried_count; ++i)
    kb->carried[i] = tirx_tiled_arrange(
        &kb->nest, tirx_scalar_code_value(&code, tirx_generic_yielded(op, i)), kb->accumulated);
}

static MlirValue count_steps(tirx_builder *b, const tirx_nest *nest, int axis) {
  int64_t tile = nest->kernel->axes[axis].tile;
  return tirx_div_by(b, tirx_add_by(b, nest->sizes[axis], tile - 1), tile);
}

// The parts of such a kernel divide the steps of all its reduction axes, which one loop numbers.
static bool numbers_steps(const tirx_kernel *kernel) {
  int count = 0;
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    count += kernel->axes[axis].is_reduction && kernel->axes[axis].extent != 1;
  return is_partial(kernel) && kernel->kind == TIRX_KERNEL_REDUCTION && count > 1;
}

static void enter_numbered_step(tirx_nest *nest, MlirValue number) {
  tirx_builder *b = &nest->b;
  for (int axis = nest->kernel->axis_count - 1; axis >= 0; --axis) {
    if (!nest->kernel->axes[axis].is_reduction)
      continue;
    MlirValue steps = count_steps(b, nest, axis);
    nest->origins[axis] = tirx_mul_by(b, tirx_rem(b, number, steps), nest->kernel->axes[axis].tile);
    number = tirx_div(b, number, steps);
  }
}

static void enter_step(builder *kb, int axis, MlirValue variable) {
  if (numbers_steps(kb->nest.kernel))
    enter_numbered_step(&kb->nest, variable);
  else
    kb->nest.origins[axis] = variable;
}

// Builds a loop for each of `axes`, outermost first, around one step.
static void build_loops(builder *kb, int count, const int *axes) {
  tirx_nest *nest = &kb->nest;
  if (count == 0) {
    if (nest->kernel->kind == TIRX_KERNEL_TOTAL)
      step_total(kb);
    else
      (nest->kernel->kind == TIRX_KERNEL_RECURRENCE ? step_recurrence : step_sums)(kb);
    return;
  }
  tirx_builder outside = nest->b;
  bool is_numbered = numbers_steps(nest->kernel);
  MlirValue lower = tirx_index(&outside, 0), upper = nest->sizes[*axes];
  if (is_numbered || (is_partial(nest->kernel) && *axes == kb->reduced)) {
    lower = tirx_mul(&outside, kb->part, kb->part_length);
    if (nest->kernel->sweeps_memory) {
      enter_step(kb, *axes, lower);
      build_loops(kb, is_numbered ? 0 : count - 1, axes + 1);
      return;
    }
    upper = tirx_binary(&outside, "arith.minsi", tirx_add(&outside, lower, kb->part_length),
                        kb->split_length);
  }
  MlirValue step = tirx_index(&outside, is_numbered ? 1 : nest->kernel->axes[*axes].tile);
  MlirOperation loop = tirx_for(&outside, lower, upper, step, kb->carried_count, kb->carried);
  nest->b = tirx_at_end(&outside, tirx_body(loop, 0));
  enter_step(kb, *axes, tirx_for_variable(loop));
  for (intptr_t i = 0; i < kb->carried_count; ++i)
    kb->carried[i] = tirx_for_carried(loop, i);
  build_loops(kb, is_numbered ? 0 : count - 1, axes + 1);
  tirx_yield(tirx_body(loop, 0), kb->carried_count, kb->carried);
  for (intptr_t i = 0; i < kb->carried_count; ++i)
    kb->carried[i] = tirx_result(loop, i);
  nest->b = outside;
}

static void build_reduction(builder *kb) {
  tirx_nest *nest = &kb->nest;
  const tirx_kernel *kernel = nest->kernel;
  tirx_scalar_code code = enter(kb, kernel->anchor);
  MlirOperation op = kernel->anchor->op;
  bool is_recurrence = kernel->kind == TIRX_KERNEL_RECURRENCE;
  for (intptr_t i = 0; i < kb->carried_count; ++i) {
    tirx_tiled initial =
        is_recurrence ? tirx_scalar_code_read(&code, tirx_generic_input_count(op) + i)
                      : tirx_tiled_scalar(tirx_sum_identity(&nest->b, &kernel->sums.items[i]));
    kb->carried[i] = tirx_tiled_arrange(nest, initial, kb->accumulated);
  }
  int axes[TIRX_MAX_LOOPS], axis_count = 0;
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (kernel->axes[axis].is_reduction && axis != kb->reduced)
      axes[axis_count++] = axis;
  if (kb->reduced != TIRX_NO_AXIS)
    axes[axis_count++] = kb->reduced;
  build_loops(kb, axis_count, axes);
}

static bool is_same_number(MlirValue left, MlirValue right) {
  MlirAttribute a = tirx_value_constant(left), b = tirx_value_constant(right);
  if (!a.ptr || !b.ptr || tirx_is_tile(left))
    return false;
  return mlirAttributeIsAFloat(a) ? mlirFloatAttrGetValueDouble(a) == mlirFloatAttrGetValueDouble(b)
                                  : mlirAttributeEqual(a, b);
}

static tirx_tiled reduce_accumulator(builder *kb, const tirx_sum *sum) {
  tirx_tiled total = {kb->carried[sum - kb->nest.kernel->sums.items], kb->accumulated};
  return tirx_tiled_reduce(&kb->nest, total, sum->combiner->kind);
}

static void store_partials(builder *kb) {
  tirx_tiled subscripts[TIRX_MAX_LOOPS];
  locate_partials(kb, tirx_tiled_scalar(kb->part), subscripts);
  TIRX_EACH (sum, kb->nest.kernel->sums)
    tirx_tiled_store(&kb->nest, reduce_accumulator(kb, sum), sum->partials, subscripts);
}

tirx_tiled tirx_sum_finish(tirx_scalar_code *code, const tirx_sum *sum, tirx_tiled total) {
  tirx_nest *nest = code->nest;
  MlirOperation op = sum->member->op;
  tirx_tiled initial = tirx_scalar_code_read(code, tirx_generic_input_count(op) + sum->output);
  if (!is_same_number(initial.value, tirx_sum_identity(&nest->b, sum)))
    total = tirx_tiled_binary(nest, sum->combiner->op, total,
                              tirx_tiled_convert(nest, initial, sum->type));
  return tirx_tiled_convert(nest, total, tirx_type(tirx_generic_yielded(op, sum->output)));
}

static tirx_tiled finish_output(builder *kb, tirx_scalar_code *code, intptr_t output) {
  const tirx_kernel *kernel = kb->nest.kernel;
  if (!code->member->reductions)
    return tirx_scalar_code_value(code, tirx_generic_yielded(code->member->op, output));
  if (kernel->kind == TIRX_KERNEL_RECURRENCE)
    return (tirx_tiled){kb->carried[output], kb->accumulated};
  const tirx_sum *sum = kernel->sums.items;
  while (sum->member != code->member || sum->output != output)
    ++sum;
  tirx_tiled total = reduce_accumulator(kb, sum);
  return tirx_sum_finish(code, sum,
                         sum->is_scaled_by_step ? total : apply_scales(kb, code, sum, total));
}

static void finish_member(builder *kb, const tirx_member *member) {
  tirx_scalar_code code = enter(kb, member);
  MlirOperation op = member->op;
  if (!member->reductions)
    tirx_scalar_code_run(&code);
  // An output in place may be what another one reads, so all are computed before any is stored.
  intptr_t count = tirx_generic_output_count(op), first = tirx_generic_input_count(op);
  tirx_tiled *values = TIRX_NEW(kb->arena, tirx_tiled, count);
  for (intptr_t i = 0; i < count; ++i)
    values[i] = finish_output(kb, &code, i);
  for (intptr_t i = 0; i < count; ++i) {
    MlirValue destination = tirx_operand(op, first + i);
    if (tirx_result_count(op) > 0) {
      tirx_tiled_bind(kb->arena, &kb->results, tirx_result(op, i), values[i]);
      destination.ptr = tirx_map_get(&kb->nest.kernel->destinations, tirx_result(op, i).ptr);
    }
    if (destination.ptr)
      tirx_scalar_code_write(&code, first + i, values[i], destination);
  }
}

// Parts are whole steps, so that only an axis's own end is ragged.
static void measure_parts(tirx_builder *host, builder *kb) {
  const tirx_kernel *kernel = kb->nest.kernel;
  int64_t step = kernel->axes[kb->reduced].tile;
  kb->split_length = kb->nest.sizes[kb->reduced];
  if (numbers_steps(kernel)) {
    step = 1;
    kb->split_length = tirx_index(host, 1);
    for (int axis = 0; axis < kernel->axis_count; ++axis)
      if (kernel->axes[axis].is_reduction)
        kb->split_length = tirx_mul(host, kb->split_length, count_steps(host, &kb->nest, axis));
  }
  int64_t round = step * kernel->parts;
  kb->part_length = tirx_mul_by(
      host, tirx_div_by(host, tirx_add_by(host, kb->split_length, round - 1), round), step);
}

void tirx_kernel_build(tirx_builder *host, const tirx_kernel *kernel, const MlirValue *sizes) {
  unsigned parallel_axes = 0;
  for (int axis = 0; axis < kernel->axis_count; ++axis) {
    if (kernel->axes[axis].is_reduction)
      continue;
    if (kernel->axes[axis].extent == 0)
      return;
    parallel_axes |= 1U << axis;
  }
  if (kernel->kind == TIRX_KERNEL_ROWS) {
    tirx_rows_build(host, kernel, sizes);
    return;
  }
  bool reduces_tiles = kernel->kind == TIRX_KERNEL_REDUCTION || kernel->kind == TIRX_KERNEL_TOTAL;
  builder kb = {
      .nest = {.kernel = kernel, .sizes = sizes},
      .arena = host->run->arena,
      .accumulated = tirx_span_of(kernel, reduces_tiles ? ~0U : parallel_axes),
      .reduced = tirx_kernel_reduced_axis(kernel),
  };
  if (is_partial(kernel))
    measure_parts(host, &kb);
  kb.carried_count = kernel->kind == TIRX_KERNEL_RECURRENCE
                         ? tirx_generic_output_count(kernel->anchor->op)
                         : kernel->sums.count;
  kb.carried = TIRX_NEW(kb.arena, MlirValue, kb.carried_count + 1);
  MlirOperation launch = tirx_nest_launch(host, &kb.nest, &kb.part);
  if (kernel->kind != TIRX_KERNEL_ELEMENTWISE)
    build_reduction(&kb);
  if (is_partial(kernel))
    store_partials(&kb);
  else
    TIRX_EACH (member, kernel->members)
      finish_member(&kb, member);
  tirx_erase_dead(kb.arena, launch);
}
