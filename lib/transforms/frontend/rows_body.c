// Builds a kernel on rows. Wherever it needs values it runs all the members, with zeros for the
// sums that are not known yet, and what goes unused is erased at the end.
#include "analysis/access.h"
#include "analysis/cluster.h"
#include "transforms/frontend/kernel_body.h"
#include "transforms/frontend/rows.h"
#include "transforms/frontend/vector_tiles.h"

#include <float.h>
#include <math.h>

// What is known of a sum after some tiles: its terms add up to `total` with `pivot` as the center.
typedef struct {
  tirx_tiled total, pivot;
  tirx_tiled count; // Of the terms.
} running_sum;

typedef struct {
  tirx_nest nest;
  tirx_arena *arena;
  tirx_span whole, per_row;
  int loop_count;
  int loops[TIRX_MAX_LOOPS]; // The axes of the row that take several steps.
  int pass;                  // The sums of earlier passes are complete.
  running_sum *sums;
  tirx_scalar_code *codes; // Of each member, as it last ran.
  tirx_map results;
} row_builder;

static bool is_stored(const tirx_kernel *kernel, MlirValue result) {
  return tirx_map_get(&kernel->destinations, result.ptr);
}

// Where this CTA's tile starts, in a step that starts at `first`.
static void enter_step(row_builder *rb, int axis, MlirValue first) {
  tirx_builder *b = &rb->nest.b;
  const tirx_kernel_axis *along = &rb->nest.kernel->axes[axis];
  rb->nest.origins[axis] =
      along->ctas > 1 ? tirx_add(b, first, tirx_mul_by(b, tirx_cluster_rank(b, 1), along->tile))
                      : first;
}

static tirx_tiled number(row_builder *rb, const tirx_sum *sum, double value) {
  return tirx_tiled_scalar(tirx_number(&rb->nest.b, sum->type, value));
}

static double largest_finite(const tirx_sum *sum) {
  return mlirTypeIsAF64(sum->type) ? DBL_MAX : FLT_MAX;
}

static tirx_tiled apply(row_builder *rb, const char *name, tirx_tiled left, tirx_tiled right) {
  return tirx_tiled_binary(&rb->nest, name, left, right);
}

static tirx_tiled exp_of_difference(row_builder *rb, tirx_tiled left, tirx_tiled right) {
  tirx_tiled difference = apply(rb, "arith.subf", left, right);
  return tirx_tiled_apply(&rb->nest, "math.exp", tirx_element(tirx_type(left.value)), 1,
                          &difference);
}

static tirx_tiled squared_difference(row_builder *rb, tirx_tiled left, tirx_tiled right) {
  tirx_tiled difference = apply(rb, "arith.subf", left, right);
  return apply(rb, "arith.mulf", difference, difference);
}

// Combines the elements of the current step that lie within the row.
static tirx_tiled reduce(row_builder *rb, tirx_tiled terms, const char *kind, MlirValue identity) {
  tirx_nest *nest = &rb->nest;
  for (int d = 0; d < rb->whole.rank; ++d)
    if (nest->kernel->axes[rb->whole.axes[d]].is_reduction)
      terms = tirx_tiled_mask(nest, terms, rb->whole.axes[d], identity);
  return tirx_tiled_reduce(
      nest, (tirx_tiled){tirx_tiled_arrange(nest, terms, rb->whole), rb->whole}, kind);
}

static tirx_scalar_code *code_of(const row_builder *rb, const tirx_member *member) {
  return &rb->codes[member - rb->nest.kernel->members.items];
}

static tirx_tiled reduce_terms(row_builder *rb, const tirx_sum *sum) {
  return reduce(rb, tirx_sum_term(code_of(rb, sum->member), sum), sum->combiner->kind,
                tirx_sum_identity(&rb->nest.b, sum));
}

static tirx_tiled wide_value(row_builder *rb, const tirx_sum *sum, tirx_scalar scalar) {
  return tirx_tiled_convert(
      &rb->nest, tirx_scalar_code_value(code_of(rb, scalar.member), scalar.value), sum->type);
}

// The total of the terms with another center.
static tirx_tiled recenter(row_builder *rb, const tirx_sum *sum, running_sum known,
                           tirx_tiled center) {
  if (sum->terms == TIRX_TERMS_EXPONENTIAL)
    return apply(rb, "arith.mulf", known.total, exp_of_difference(rb, known.pivot, center));
  // The pivot is the mean, so the deviations from it add up to zero.
  return apply(rb, "arith.addf", known.total,
               apply(rb, "arith.mulf", known.count, squared_difference(rb, known.pivot, center)));
}

static tirx_tiled total_of(row_builder *rb, const tirx_sum *sum) {
  tirx_builder *b = &rb->nest.b;
  const tirx_kernel *kernel = rb->nest.kernel;
  if (rb->loop_count == 0)
    return reduce_terms(rb, sum);
  running_sum known = rb->sums[sum - kernel->sums.items];
  if (sum->pass >= rb->pass)
    return number(rb, sum, 0);
  if (sum->terms == TIRX_TERMS_PLAIN)
    return known.total;
  // The center of an empty row need not be a number.
  MlirValue has_terms = tirx_bool(b, true);
  for (int i = 0; i < rb->loop_count; ++i)
    has_terms =
        tirx_and(b, has_terms, tirx_compare_to(b, TIRX_NE, rb->nest.sizes[rb->loops[i]], 0));
  tirx_tiled total = recenter(rb, sum, known, wide_value(rb, sum, sum->center));
  return tirx_tiled_apply(&rb->nest, "arith.select", sum->type, 3,
                          (tirx_tiled[]){tirx_tiled_scalar(has_terms), total, known.total});
}

// In a step, the members with one value for each row keep what they had before the loops.
static void run_members(row_builder *rb, bool is_step) {
  const tirx_kernel *kernel = rb->nest.kernel;
  const tirx_sum *sum = kernel->sums.items;
  TIRX_EACH (member, kernel->members) {
    tirx_scalar_code *code = code_of(rb, member);
    *code = (tirx_scalar_code){.nest = &rb->nest, .member = member, .results = &rb->results};
    rb->nest.b.location = mlirOperationGetLocation(member->op);
    (member->reductions ? tirx_run_terms : tirx_scalar_code_run)(code);
    if (is_step && !tirx_rows_is_wide(kernel, member))
      continue;
    for (intptr_t i = 0; i < tirx_result_count(member->op); ++i) {
      tirx_tiled value = member->reductions
                             ? tirx_sum_finish(code, sum, total_of(rb, sum))
                             : tirx_scalar_code_value(code, tirx_generic_yielded(member->op, i));
      sum += member->reductions != 0;
      tirx_tiled_bind(rb->arena, &rb->results, tirx_result(member->op, i), value);
    }
  }
}

static void store_results(row_builder *rb, bool are_wide) {
  const tirx_kernel *kernel = rb->nest.kernel;
  TIRX_EACH (member, kernel->members)
    for (intptr_t i = 0; i < tirx_result_count(member->op); ++i) {
      MlirValue result = tirx_result(member->op, i);
      if (tirx_rows_is_wide(kernel, member) != are_wide || !is_stored(kernel, result))
        continue;
      rb->nest.b.location = mlirOperationGetLocation(member->op);
      tirx_scalar_code_write(code_of(rb, member), tirx_generic_input_count(member->op) + i,
                             *(const tirx_tiled *)tirx_map_get(&rb->results, result.ptr),
                             (MlirValue){tirx_map_get(&kernel->destinations, result.ptr)});
    }
}

bool tirx_rows_store_any(const tirx_kernel *kernel, bool are_wide) {
  TIRX_EACH (member, kernel->members)
    for (intptr_t i = 0; i < tirx_result_count(member->op); ++i)
      if (tirx_rows_is_wide(kernel, member) == are_wide &&
          is_stored(kernel, tirx_result(member->op, i)))
        return true;
  return false;
}

// The pivot is the largest element so far, kept finite so that infinite elements give no NaN.
static void gather_exponentials(row_builder *rb, const tirx_sum *sum, running_sum *known) {
  tirx_tiled elements = wide_value(rb, sum, sum->varying);
  tirx_tiled peak = reduce(rb, elements, "max", number(rb, sum, -INFINITY).value);
  peak = apply(rb, "arith.minimumf", apply(rb, "arith.maximumf", known->pivot, peak),
               number(rb, sum, largest_finite(sum)));
  tirx_tiled added =
      reduce(rb, exp_of_difference(rb, elements, peak), "add", number(rb, sum, 0).value);
  known->total = apply(rb, "arith.addf", recenter(rb, sum, *known, peak), added);
  known->pivot = peak;
}

// How many elements of a row the current step has.
static tirx_tiled count_elements(row_builder *rb, const tirx_sum *sum, const MlirValue *firsts) {
  tirx_builder *b = &rb->nest.b;
  MlirValue count = tirx_index(b, 1);
  for (int d = 0; d < rb->whole.rank; ++d) {
    int axis = rb->whole.axes[d];
    const tirx_kernel_axis *along = &rb->nest.kernel->axes[axis];
    if (!along->is_reduction)
      continue;
    MlirValue left = rb->nest.sizes[axis];
    if (firsts[axis].ptr)
      left = tirx_binary(b, "arith.minsi", tirx_sub(b, left, firsts[axis]),
                         tirx_index(b, along->tile * along->ctas));
    count = tirx_mul(b, count, left);
  }
  return tirx_tiled_convert(
      &rb->nest, tirx_tiled_scalar(tirx_cast(b, count, tirx_integer_type(b, 32))), sum->type);
}

// Each step takes its squares around its own mean, which cancels nothing, as in Chan's update.
static void gather_squares(row_builder *rb, const tirx_sum *sum, running_sum *known,
                           const MlirValue *firsts) {
  tirx_tiled elements = wide_value(rb, sum, sum->varying);
  MlirValue zero = number(rb, sum, 0).value;
  running_sum step = {.count = count_elements(rb, sum, firsts)};
  step.pivot = apply(rb, "arith.divf", reduce(rb, elements, "add", zero), step.count);
  step.total = reduce(rb, squared_difference(rb, elements, step.pivot), "add", zero);
  tirx_tiled count = apply(rb, "arith.addf", known->count, step.count);
  tirx_tiled share = apply(rb, "arith.divf", step.count, count);
  tirx_tiled distance = apply(rb, "arith.subf", step.pivot, known->pivot);
  tirx_tiled shift = apply(rb, "arith.mulf", distance, share);
  tirx_tiled between =
      apply(rb, "arith.mulf", apply(rb, "arith.mulf", known->count, shift), distance);
  known->total =
      apply(rb, "arith.addf", known->total, apply(rb, "arith.addf", step.total, between));
  known->pivot = apply(rb, "arith.addf", known->pivot, shift);
  known->count = count;
}

// A pass without sums is the one that writes.
static void run_step(row_builder *rb, const MlirValue *firsts, bool writes) {
  const tirx_kernel *kernel = rb->nest.kernel;
  run_members(rb, true);
  if (writes)
    store_results(rb, true);
  TIRX_EACH (sum, kernel->sums) {
    running_sum *known = &rb->sums[sum - kernel->sums.items];
    if (sum->pass != rb->pass)
      continue;
    rb->nest.b.location = mlirOperationGetLocation(sum->member->op);
    if (sum->terms == TIRX_TERMS_EXPONENTIAL)
      gather_exponentials(rb, sum, known);
    else if (sum->terms == TIRX_TERMS_SQUARED)
      gather_squares(rb, sum, known, firsts);
    else
      known->total = apply(rb, sum->combiner->op, known->total, reduce_terms(rb, sum));
  }
}

typedef TIRX_LIST(tirx_tiled *) carried_list;

static tirx_values values_of(tirx_arena *arena, carried_list carried) {
  tirx_values values = {0};
  TIRX_EACH (each, carried)
    TIRX_PUSH(arena, &values, (*each)->value);
  return values;
}

static void build_loops(row_builder *rb, int depth, carried_list carried, MlirValue *firsts) {
  if (depth == rb->loop_count) {
    run_step(rb, firsts, carried.count == 0);
    return;
  }
  tirx_builder outside = rb->nest.b;
  int axis = rb->loops[depth];
  const tirx_kernel_axis *along = &rb->nest.kernel->axes[axis];
  MlirValue origin = rb->nest.origins[axis], lower = tirx_index(&outside, 0);
  tirx_values values = values_of(rb->arena, carried);
  MlirOperation loop =
      tirx_for(&outside, lower, rb->nest.sizes[axis],
               tirx_index(&outside, along->tile * along->ctas), values.count, values.items);
  rb->nest.b = tirx_at_end(&outside, tirx_body(loop, 0));
  firsts[axis] = tirx_for_variable(loop);
  enter_step(rb, axis, firsts[axis]);
  for (intptr_t i = 0; i < carried.count; ++i)
    carried.items[i]->value = tirx_for_carried(loop, i);
  build_loops(rb, depth + 1, carried, firsts);
  values = values_of(rb->arena, carried);
  tirx_yield(tirx_body(loop, 0), values.count, values.items);
  for (intptr_t i = 0; i < carried.count; ++i)
    carried.items[i]->value = tirx_result(loop, i);
  rb->nest.b = outside;
  rb->nest.origins[axis] = origin;
}

static tirx_tiled for_each_row(row_builder *rb, tirx_tiled scalar) {
  return (tirx_tiled){tirx_tiled_arrange(&rb->nest, scalar, rb->per_row), rb->per_row};
}

static void build_pass(row_builder *rb) {
  const tirx_kernel *kernel = rb->nest.kernel;
  carried_list carried = {0};
  TIRX_EACH (sum, kernel->sums) {
    if (sum->pass != rb->pass)
      continue;
    running_sum *known = &rb->sums[sum - kernel->sums.items];
    known->total = for_each_row(rb, tirx_tiled_scalar(tirx_sum_identity(&rb->nest.b, sum)));
    TIRX_PUSH(rb->arena, &carried, &known->total);
    if (sum->terms == TIRX_TERMS_PLAIN)
      continue;
    bool is_squared = sum->terms == TIRX_TERMS_SQUARED;
    known->pivot = for_each_row(rb, number(rb, sum, is_squared ? 0 : -largest_finite(sum)));
    TIRX_PUSH(rb->arena, &carried, &known->pivot);
    known->count = number(rb, sum, 0);
    if (is_squared)
      TIRX_PUSH(rb->arena, &carried, &known->count);
  }
  build_loops(rb, 0, carried, (MlirValue[TIRX_MAX_LOOPS]){0});
}

// Minus the row's distance from the last aligned place in a dense array. Only speed depends on it.
static MlirValue early_start(tirx_nest *nest, int row) {
  tirx_builder *b = &nest->b;
  tirx_ranking order = tirx_order_in_memory(nest->kernel);
  MlirValue before = tirx_index(b, 0);
  for (int i = order.count - 1; i > 0; --i)
    before = tirx_mul(b, tirx_add(b, before, nest->origins[order.axes[i]]),
                      nest->sizes[order.axes[i - 1]]);
  return tirx_sub(b, tirx_index(b, 0), tirx_rem_by(b, before, nest->kernel->axes[row].early_unit));
}

static void move_rows_in_vectors(tirx_arena *arena, MlirOperation launch) {
  tirx_ops ops = tirx_collect(arena, launch, NULL);
  TIRX_EACH (op, ops)
    if ((tirx_is(*op, "tile.load") || tirx_is(*op, "tile.store")) &&
        tirx_access_of(*op).shape.rank == 1)
      tirx_set_flag(*op, "in_vectors");
}

MlirOperation tirx_rows_build_launch(tirx_builder *host, const tirx_kernel *kernel,
                                     const MlirValue *sizes, bool is_short) {
  tirx_arena *arena = host->run->arena;
  row_builder rb = {.nest = {.kernel = kernel, .sizes = sizes},
                    .arena = arena,
                    .whole = tirx_span_of(kernel, ~0U),
                    .sums = TIRX_NEW(arena, running_sum, kernel->sums.count),
                    .codes = TIRX_NEW(arena, tirx_scalar_code, kernel->members.count)};
  MlirOperation launch = tirx_nest_launch(host, &rb.nest, NULL);
  unsigned parallel = 0;
  int64_t ctas = 1;
  for (int axis = 0; axis < kernel->axis_count; ++axis) {
    const tirx_kernel_axis *along = &kernel->axes[axis];
    ctas *= along->ctas;
    enter_step(&rb, axis, along->early_unit ? early_start(&rb.nest, axis) : rb.nest.origins[axis]);
    if (!along->is_reduction)
      parallel |= 1U << axis;
    else if (mlirShapedTypeIsDynamicSize(along->extent) ? !is_short
                                                        : along->extent > along->tile * along->ctas)
      rb.loops[rb.loop_count++] = axis;
  }
  rb.per_row = tirx_span_of(kernel, parallel);
  if (ctas > 1)
    tirx_set_array(launch, "cluster", TIRX_CLUSTER_AXES, (int64_t[]){1, ctas});

  int passes = rb.loop_count ? tirx_rows_plan_passes(arena, kernel) : 0;
  for (run_members(&rb, false); rb.pass < passes; run_members(&rb, false)) {
    build_pass(&rb);
    ++rb.pass;
  }
  if (rb.loop_count == 0)
    store_results(&rb, true);
  else if (tirx_rows_store_any(kernel, true))
    build_pass(&rb);
  if (ctas > 1 && tirx_rows_store_any(kernel, false)) {
    tirx_builder *b = &rb.nest.b;
    *b = tirx_when(b, tirx_compare_to(b, TIRX_EQ, tirx_cluster_rank(b, 1), 0));
  }
  store_results(&rb, false);
  tirx_erase_dead(arena, launch);
  if (kernel->tiled_count == 1 && kernel->axes[kernel->tiled[0]].early_unit)
    move_rows_in_vectors(arena, launch);
  if (rb.loop_count == 0)
    tirx_rows_prefetch(host->run, launch);
  return launch;
}
