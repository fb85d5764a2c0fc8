// Chooses the axes that tiles span, their sizes and the warps, for kernels without products.
#include "transforms/frontend/rows.h"

#include "analysis/budget.h"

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

  // Of kernels on rows. Two CTAs of this size share an SM, and one loads while the other waits.
  ROW_WARPS = 16,
  ROW_THREAD_BYTES = 128,
  MIN_THREAD_ELEMENTS = 8,
  ROW_COLUMNS = 32,    // How many rows lie side by side in a tile, if rows are not contiguous.
  MAX_LONE_STEPS = 16, // Of rows so few that most SMs idle.
};

// Axes in the order in which they deserve a share of the tile.
typedef struct {
  int count;
  int axes[TIRX_MAX_LOOPS];
} ranking;

static bool rank_axis(const tirx_kernel *kernel, ranking *order, int axis) {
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
static bool rank_axes(const tirx_kernel *kernel, ranking *out_order) {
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

// Of the widest operand, as a power of two.
static int64_t widest_element(const tirx_kernel *kernel) {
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
  int64_t elements = tirx_min(TILE_ELEMENTS, TILE_BYTES / widest_element(kernel)), weight = 0;
  TIRX_EACH (member, kernel->members)
    weight += tirx_generic_weight(member->op);
  while (elements > MIN_TILE_ELEMENTS && elements * weight > TILE_WEIGHT)
    elements /= 2;
  return elements;
}

static void choose_tile(tirx_kernel *kernel) {
  ranking order = {0};
  bool is_shared = rank_axes(kernel, &order);
  int64_t room = tile_elements(kernel);
  // To transpose bytes, a thread takes a vector of words.
  if (is_shared && !kernel->request.warps && kernel->members.count == 1 &&
      tirx_generic_copied(kernel->anchor->op).ptr && widest_element(kernel) == 1)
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

// The axes of more than one element, innermost in the main operand first.
static ranking order_in_memory(const tirx_kernel *kernel) {
  ranking order = {0};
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

static int64_t divide_up(int64_t value, int64_t divisor) { return (value - 1) / divisor + 1; }

// The most that a thread holds of a row. Less work is spread over more threads, while it fits.
static int64_t row_thread_elements(const tirx_target *target, const tirx_kernel *kernel) {
  if (kernel->request.thread_elements)
    return kernel->request.thread_elements;
  int64_t elements = ROW_THREAD_BYTES / tirx_max(widest_element(kernel), sizeof(float));
  double length = tirx_kernel_count_steps(kernel, true);
  double total = length * tirx_kernel_count_steps(kernel, false);
  double threads = (double)target->sm_count * TIRX_WARPGROUP_WARPS * TIRX_WARP_LANES;
  while (elements > MIN_THREAD_ELEMENTS && total < threads * (double)elements &&
         2 * length <= (double)(elements * TIRX_WARPGROUP_WARPS * TIRX_WARP_LANES))
    elements /= 2;
  return elements;
}

// A contiguous row is padded only to a whole number of vectors for each of its threads.
static int64_t pad_row(int64_t length, int64_t vector, int64_t thread_elements) {
  int64_t vectors = TIRX_WARP_LANES * tirx_min(vector, thread_elements);
  int64_t whole = tirx_covering_power_of_two(length, length);
  if (length <= vectors)
    return whole;
  return tirx_round_up(length, divide_up(whole, TIRX_WARP_LANES * thread_elements) * vectors);
}

typedef struct {
  tirx_kernel *kernel;
  int64_t size;   // Of the tile so far, with each extent rounded up to a power of two.
  unsigned tiled; // A bit for each axis.
} row_tile;

static void give_tile(row_tile *tile, int axis, int64_t extent) {
  if (extent == 1 || __builtin_popcount(tile->tiled) == TIRX_MAX_TILED_AXES)
    return;
  tile->kernel->axes[axis].tile = extent;
  tile->size *= tirx_covering_power_of_two(extent, extent);
  tile->tiled |= 1U << axis;
}

static bool has_dynamic_sum(const tirx_kernel *kernel) {
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (kernel->axes[axis].is_reduction && mlirShapedTypeIsDynamicSize(kernel->axes[axis].extent))
      return true;
  return false;
}

// Gives an axis of the row what it needs of the room, and a cluster if that is not enough.
static void cover_row_axis(row_tile *tile, int axis, int64_t capacity, int64_t thread_elements) {
  tirx_kernel *kernel = tile->kernel;
  int64_t room = tirx_max(capacity / tile->size, 1),
          length = tirx_kernel_likely_extent(kernel, axis);
  int64_t ctas = 1, vector = tirx_power_of_two_in(length, MIN_THREAD_ELEMENTS);
  if (!has_dynamic_sum(kernel) && kernel->request.parts != 1)
    ctas = tirx_covering_power_of_two(divide_up(length, room), TIRX_MAX_CLUSTER);
  length = tirx_min(divide_up(length, ctas), room);
  give_tile(tile, axis,
            tile->tiled ? tirx_covering_power_of_two(length, room)
                        : pad_row(length, vector, thread_elements));
  if (tile->tiled >> axis & 1)
    kernel->axes[axis].ctas = ctas;
}

// A CTA waits for its loads and its sums however little it holds, so the bandwidth follows how much
// of the rows an SM holds at once. This finds the cluster and the warps with the most, for a row
// along one contiguous axis. False if no cluster holds it.
static bool fit_row(tirx_kernel *kernel, int axis, int64_t thread_elements) {
  const double cost_of_a_peer = 0.02; // Larger clusters wait longer, and leave more SMs unused.
  tirx_kernel_axis *along = &kernel->axes[axis];
  int64_t vector = tirx_power_of_two_in(along->extent, MIN_THREAD_ELEMENTS);
  int64_t sm_warps = TIRX_SM_REGISTERS / (TIRX_SHARING_REGISTERS * TIRX_WARP_LANES);
  double best = 0;
  for (int64_t ctas = 1; ctas <= (kernel->request.parts == 1 ? 1 : TIRX_MAX_CLUSTER); ++ctas) {
    int64_t share = divide_up(along->extent, ctas);
    int64_t warps = divide_up(share, TIRX_WARP_LANES * thread_elements), sharers = sm_warps / warps;
    double held = (double)(sharers * share) * (1 - cost_of_a_peer * (double)ctas);
    if (warps > ROW_WARPS || held <= best)
      continue;
    best = held;
    along->ctas = ctas;
    along->tile = tirx_round_up(share, warps * TIRX_WARP_LANES * vector);
    kernel->warps = warps;
    if (ctas == 1)
      break; // It needs no exchange between CTAs, which outweighs any fit.
  }
  if (best > 0)
    kernel->tiled[kernel->tiled_count++] = axis;
  return best > 0;
}

static void choose_row_tile(const tirx_target *target, tirx_kernel *kernel) {
  ranking order = order_in_memory(kernel);
  int64_t thread_elements = row_thread_elements(target, kernel);
  int64_t warp_elements = TIRX_WARP_LANES * thread_elements, warps = kernel->request.warps;
  int64_t least = warp_elements * (warps ? warps : TIRX_WARPGROUP_WARPS);
  int64_t most = warp_elements * (warps ? warps : ROW_WARPS);
  const tirx_kernel_axis *inner = &kernel->axes[order.axes[0]];
  if (!warps && inner->is_reduction && inner->extent > least &&
      tirx_kernel_count_steps(kernel, true) == (double)inner->extent &&
      fit_row(kernel, order.axes[0], thread_elements))
    return;
  row_tile tile = {kernel, 1};
  if (!kernel->axes[order.axes[0]].is_reduction)
    give_tile(
        &tile, order.axes[0],
        tirx_covering_power_of_two(tirx_kernel_likely_extent(kernel, order.axes[0]), ROW_COLUMNS));
  for (int i = 0; i < order.count; ++i) {
    const tirx_kernel_axis *axis = &kernel->axes[order.axes[i]];
    if (axis->is_reduction)
      cover_row_axis(&tile, order.axes[i], mlirShapedTypeIsDynamicSize(axis->extent) ? least : most,
                     thread_elements);
  }
  // Short rows share a CTA.
  for (int i = 0; i < order.count; ++i) {
    int axis = order.axes[i];
    if (kernel->axes[axis].is_reduction || tile.size >= least)
      continue;
    tile.size /= kernel->axes[axis].tile;
    tile.tiled &= ~(1U << axis);
    give_tile(
        &tile, axis,
        tirx_covering_power_of_two(tirx_kernel_likely_extent(kernel, axis), least / tile.size));
  }
  for (int i = order.count - 1; i >= 0; --i)
    if (tile.tiled >> order.axes[i] & 1)
      kernel->tiled[kernel->tiled_count++] = order.axes[i];
  kernel->warps = divide_up(tile.size, warp_elements);
}

bool tirx_rows_suit_device(const tirx_target *target, const tirx_kernel *kernel) {
  tirx_kernel tiled = *kernel;
  choose_row_tile(target, &tiled);
  double programs = tirx_kernel_count_steps(&tiled, false);
  bool is_dynamic = false;
  for (int axis = 0; axis < tiled.axis_count; ++axis) {
    programs *= (double)tiled.axes[axis].ctas;
    is_dynamic |= mlirShapedTypeIsDynamicSize(tiled.axes[axis].extent);
  }
  // One row of any length is a whole array.
  if (is_dynamic && tirx_kernel_count_steps(kernel, false) == 1)
    return false;
  return 2 * programs >= target->sm_count ||
         tirx_kernel_count_steps(&tiled, true) <= MAX_LONE_STEPS;
}

static int64_t choose_parts(const tirx_target *target, const tirx_kernel *kernel) {
  // A split needs a dimension more in its workspace.
  int axes[TIRX_MAX_LOOPS];
  double tiles = tirx_kernel_count_steps(kernel, false),
         steps = tirx_kernel_count_steps(kernel, true);
  double resident = RESIDENT_PROGRAMS * target->sm_count;
  if (tirx_kernel_reduced_axis(kernel) == TIRX_NO_AXIS || kernel->request.parts == 1 ||
      tirx_kernel_grid_axes(kernel, axes) >= TIRX_MAX_RANK || tiles >= resident)
    return 1;
  // A dynamic sum with few results is likely a long one. Parts that find no steps cost little.
  if (has_dynamic_sum(kernel) && 2 * tiles <= target->sm_count)
    return (int64_t)(2 * resident / tiles);
  return steps < MIN_SPLIT_STEPS
             ? 1
             : tirx_kernel_parts_for(kernel, (int64_t)SPLIT_PROGRAMS * target->sm_count);
}

void tirx_kernel_choose_vector_tiles(const tirx_target *target, tirx_kernel *kernel) {
  if (kernel->kind == TIRX_KERNEL_ROWS) {
    choose_row_tile(target, kernel);
    return;
  }
  choose_tile(kernel);
  kernel->parts = choose_parts(target, kernel);
}
