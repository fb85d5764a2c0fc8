// Chooses the axes that tiles span, their sizes and the warps, for kernels without products.
#include "transforms/frontend/vector_tiles.h"

#include "transforms/frontend/rows.h"

enum {
  TILE_BYTES = 16384,
  TILE_ELEMENTS = 4096,
  TILE_WEIGHT = 256 * TILE_ELEMENTS, // Long bodies get smaller tiles, and so less code.
  MIN_TILE_ELEMENTS = 128,
  DYNAMIC_ROW = 256,     // The tile of an innermost size that may turn out small.
  SHARED_ROW = 64,       // The innermost tile, when another axis needs room too.
  RECURRENCE_TILE = 256, // One element a thread: the steps are sequential.

  // A sum with fewer programs than an SM runs at once leaves too few loads in flight. Split, it
  // gets several waves of them, so that the last one costs little.
  RESIDENT_PROGRAMS = 4,
  SPLIT_PROGRAMS = 16,
  MIN_SPLIT_STEPS = 32,

  MIN_SWEEP_BYTES = 32 << 20,
  SWEEP_WARPS = 16,
};

static const double MAX_SWEEP_BYTES = 0x1p38; // Its parts are counted in 32 bits.

static bool rank_axis(const tirx_kernel *kernel, tirx_ranking *order, int axis) {
  if (axis == TIRX_NO_AXIS || tirx_kernel_likely_extent(kernel, axis) == 1)
    return false;
  bool is_reduction = kernel->axes[axis].is_reduction;
  if (is_reduction && kernel->kind == TIRX_KERNEL_RECURRENCE)
    return false;
  for (int i = 0; i < order->count; ++i)
    if (order->axes[i] == axis)
      return false;
  order->axes[order->count++] = axis;
  return true;
}

static int innermost_axis(const tirx_kernel *kernel, const tirx_member *member, intptr_t operand) {
  for (int d = tirx_rank(tirx_operand(member->op, operand)) - 1; d >= 0; --d) {
    int axis = tirx_member_axis_at(member, operand, d);
    if (axis != TIRX_NO_AXIS && tirx_kernel_likely_extent(kernel, axis) > 1)
      return axis;
  }
  return TIRX_NO_AXIS;
}

static int long_dimension_count(MlirOperation op, intptr_t operand) {
  return tirx_long_dimension_count(tirx_operand(op, operand));
}

// The operand that most of the traffic is to: an output, or what a reduction reads.
static intptr_t main_operand(const tirx_member *anchor) {
  intptr_t main = tirx_generic_input_count(anchor->op);
  for (intptr_t i = 0; anchor->reductions && i < tirx_generic_input_count(anchor->op); ++i)
    if (long_dimension_count(anchor->op, i) > long_dimension_count(anchor->op, main))
      main = i;
  return main;
}

// The main operand's contiguous axis comes first. Returns whether the second needs room as well,
// because it is reduced or because an equally large operand is contiguous along it.
static bool rank_axes(const tirx_kernel *kernel, tirx_ranking *out_order) {
  const tirx_member *anchor = kernel->anchor;
  intptr_t main = main_operand(anchor);
  rank_axis(kernel, out_order, innermost_axis(kernel, anchor, main));
  bool reduces = out_order->count > 0 && kernel->axes[out_order->axes[0]].is_reduction;
  for (int axis = kernel->axis_count - 1; axis >= 0 && !reduces; --axis)
    reduces = kernel->axes[axis].is_reduction && rank_axis(kernel, out_order, axis);
  bool is_shared = reduces && out_order->count > 1;
  TIRX_EACH (member, kernel->members)
    for (intptr_t i = 0; i < tirx_operand_count(member->op) && out_order->count == 1; ++i)
      if (long_dimension_count(member->op, i) >= long_dimension_count(anchor->op, main))
        is_shared = rank_axis(kernel, out_order, innermost_axis(kernel, member, i));
  for (int d = tirx_rank(tirx_operand(anchor->op, main)) - 1; d >= 0; --d)
    rank_axis(kernel, out_order, tirx_member_axis_at(anchor, main, d));
  for (int axis = kernel->axis_count - 1; axis >= 0; --axis)
    if (!kernel->axes[axis].is_reduction)
      rank_axis(kernel, out_order, axis);
  return is_shared;
}

int64_t tirx_widest_element(const tirx_kernel *kernel) {
  int64_t widest = 1;
  TIRX_EACH (member, kernel->members)
    for (intptr_t i = 0; i < tirx_operand_count(member->op); ++i)
      if (long_dimension_count(member->op, i) > 0)
        widest = tirx_max(widest, tirx_element_bytes(tirx_type(tirx_operand(member->op, i))));
  return tirx_covering_power_of_two(widest, sizeof(int64_t));
}

// A sum down columns is slower in narrower strips than those of f32.
static int64_t shared_row(const tirx_kernel *kernel) {
  MlirValue main = tirx_operand(kernel->anchor->op, main_operand(kernel->anchor));
  bool is_narrow = tirx_element_bytes(tirx_type(main)) < (int64_t)sizeof(float);
  return kernel->sums.count && is_narrow ? 2 * SHARED_ROW : SHARED_ROW;
}

static int64_t tile_elements(const tirx_kernel *kernel) {
  if (kernel->request.warps)
    return kernel->request.warps * TIRX_WARP_LANES * kernel->request.thread_elements;
  if (kernel->kind == TIRX_KERNEL_RECURRENCE)
    return RECURRENCE_TILE;
  int64_t elements = tirx_min(TILE_ELEMENTS, TILE_BYTES / tirx_widest_element(kernel)), weight = 0;
  TIRX_EACH (member, kernel->members)
    weight += tirx_generic_weight(member->op);
  while (elements > MIN_TILE_ELEMENTS && elements * weight > TILE_WEIGHT)
    elements /= 2;
  return elements;
}

static void choose_tile(tirx_kernel *kernel) {
  tirx_ranking order = {0};
  bool is_shared = rank_axes(kernel, &order);
  int64_t room = tile_elements(kernel);
  // To transpose bytes, a thread takes a vector of words.
  if (is_shared && !kernel->request.warps && kernel->members.count == 1 &&
      tirx_generic_copied(kernel->anchor->op).ptr && tirx_widest_element(kernel) == 1)
    room = TILE_BYTES;
  int count = 0;
  for (; count < tirx_min(order.count, TIRX_MAX_TILED_AXES) && room > 1; ++count) {
    tirx_kernel_axis *axis = &kernel->axes[order.axes[count]];
    int64_t limit = room;
    if (count == 0 && is_shared)
      limit = tirx_min(room, shared_row(kernel));
    else if (count == 0 && order.count > 1 && mlirShapedTypeIsDynamicSize(axis->extent))
      limit = tirx_min(room, DYNAMIC_ROW);
    axis->tile =
        tirx_covering_power_of_two(tirx_kernel_likely_extent(kernel, order.axes[count]), limit);
    room /= axis->tile;
  }
  while (count > 0)
    kernel->tiled[kernel->tiled_count++] = order.axes[--count];
  kernel->warps = kernel->request.warps;
}

tirx_ranking tirx_order_in_memory(const tirx_kernel *kernel) {
  tirx_ranking order = {0};
  intptr_t main = main_operand(kernel->anchor);
  int rank = tirx_rank(tirx_operand(kernel->anchor->op, main));
  unsigned taken = 0;
  for (int i = rank + kernel->axis_count - 1; i >= 0; --i) {
    int axis = i < kernel->axis_count
                   ? i
                   : tirx_member_axis_at(kernel->anchor, main, i - kernel->axis_count);
    if (axis == TIRX_NO_AXIS || (taken >> axis & 1) || kernel->axes[axis].extent == 1)
      continue;
    taken |= 1U << axis;
    order.axes[order.count++] = axis;
  }
  return order;
}

bool tirx_has_dynamic_sum(const tirx_kernel *kernel) {
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (kernel->axes[axis].is_reduction && mlirShapedTypeIsDynamicSize(kernel->axes[axis].extent))
      return true;
  return false;
}

static int64_t choose_parts(const tirx_target *target, const tirx_kernel *kernel) {
  double tiles = tirx_kernel_count_steps(kernel, false),
         steps = tirx_kernel_count_steps(kernel, true);
  double resident = RESIDENT_PROGRAMS * target->sm_count;
  if (tirx_kernel_reduced_axis(kernel) == TIRX_NO_AXIS || kernel->request.parts == 1 ||
      !tirx_kernel_can_split(kernel) || tiles >= resident)
    return 1;
  // A dynamic sum with few results is likely a long one. Parts that find no steps cost little.
  if (tirx_has_dynamic_sum(kernel) && 2 * tiles <= target->sm_count)
    return (int64_t)(2 * resident / tiles);
  return steps < MIN_SPLIT_STEPS
             ? 1
             : tirx_kernel_parts_for(kernel, (int64_t)SPLIT_PROGRAMS * target->sm_count);
}

// The bytes of the main operand, if the sums read each once and run along its innermost axes, whose
// lengths are static. Otherwise 0.
static double swept_bytes(const tirx_kernel *kernel, tirx_ranking order) {
  intptr_t main = main_operand(kernel->anchor);
  MlirValue array = tirx_operand(kernel->anchor->op, main);
  unsigned axes = 0;
  for (int d = 0; d < tirx_rank(array); ++d)
    if (tirx_member_axis_at(kernel->anchor, main, d) != TIRX_NO_AXIS)
      axes |= 1U << tirx_member_axis_at(kernel->anchor, main, d);
  double bytes = (double)tirx_element_bytes(tirx_type(array));
  for (int i = 0; i < order.count; ++i) {
    bool is_reduction = kernel->axes[order.axes[i]].is_reduction;
    if (!(axes >> order.axes[i] & 1) ||
        (i == 0 ? !is_reduction : is_reduction && !kernel->axes[order.axes[i - 1]].is_reduction))
      return 0;
    bytes *= (double)tirx_kernel_likely_extent(kernel, order.axes[i]);
  }
  return tirx_has_dynamic_sum(kernel) || rank_axes(kernel, &(tirx_ranking){0}) ? 0 : bytes;
}

// A sum of more than L2 holds is fastest when the threads load one vector each and exit, in the
// order of their addresses. Programs that loop have more loads in flight, and those push more of
// L2's dirty lines out to memory.
static bool choose_sweep(tirx_kernel *kernel) {
  tirx_ranking order = tirx_order_in_memory(kernel);
  if (kernel->kind != TIRX_KERNEL_REDUCTION || kernel->request.warps ||
      kernel->request.parts == 1 || order.count >= TIRX_MAX_RANK)
    return false;
  double bytes = swept_bytes(kernel, order);
  MlirType main = tirx_type(tirx_operand(kernel->anchor->op, main_operand(kernel->anchor)));
  int64_t element_bytes = tirx_covering_power_of_two(tirx_element_bytes(main), sizeof(int64_t));
  int64_t warp_elements = TIRX_WARP_LANES * (TIRX_VECTOR_BYTES / element_bytes);
  tirx_kernel_axis *inner = &kernel->axes[order.axes[0]];
  if (bytes < MIN_SWEEP_BYTES || bytes > MAX_SWEEP_BYTES || inner->extent < 2 * warp_elements)
    return false;
  // One vector each is only just enough in flight, where rows fill all of an SM's threads.
  int64_t full = SWEEP_WARPS * warp_elements;
  if (inner->extent % full && full % inner->extent)
    warp_elements *= 2;
  int64_t row_warps = tirx_divide_up(inner->extent, warp_elements);
  kernel->warps = tirx_divide_up(row_warps, tirx_divide_up(row_warps, SWEEP_WARPS));
  inner->tile = kernel->warps * warp_elements;
  if (order.count > 1 && 2 * kernel->warps <= SWEEP_WARPS) {
    int64_t rows = tirx_covering_power_of_two(tirx_kernel_likely_extent(kernel, order.axes[1]),
                                              SWEEP_WARPS / (2 * kernel->warps) + 1);
    kernel->axes[order.axes[1]].tile = rows;
    kernel->tiled[kernel->tiled_count++] = order.axes[1];
    kernel->warps *= rows;
  }
  kernel->tiled[kernel->tiled_count++] = order.axes[0];
  kernel->parts = (int64_t)tirx_kernel_count_steps(kernel, true);
  kernel->sweeps_memory = true;
  return true;
}

void tirx_kernel_choose_vector_tiles(const tirx_target *target, tirx_kernel *kernel) {
  if (kernel->kind == TIRX_KERNEL_ROWS) {
    tirx_rows_choose_tile(target, kernel);
    return;
  }
  if (choose_sweep(kernel))
    return;
  choose_tile(kernel);
  kernel->parts = choose_parts(target, kernel);
}
