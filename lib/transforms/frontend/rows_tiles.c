// Chooses the tile, the warps and the cluster of a kernel on rows.
#include "analysis/budget.h"
#include "transforms/frontend/rows.h"
#include "transforms/frontend/vector_tiles.h"

enum {
  // Two CTAs of this size share an SM, and one loads while the other waits.
  ROW_WARPS = 16,
  ROW_THREAD_BYTES = 128,
  MIN_THREAD_ELEMENTS = 8,
  ROW_COLUMNS = 32,    // How many rows lie side by side in a tile, if rows are not contiguous.
  MAX_LONE_STEPS = 16, // Of rows so few that most SMs idle.
};

// The most that a thread holds of a row. Less work is spread over more threads, while it fits.
static int64_t row_thread_elements(const tirx_target *target, const tirx_kernel *kernel) {
  if (kernel->request.thread_elements)
    return kernel->request.thread_elements;
  int64_t elements = ROW_THREAD_BYTES / tirx_max(tirx_widest_element(kernel), sizeof(float));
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
  return tirx_round_up(length, tirx_divide_up(whole, TIRX_WARP_LANES * thread_elements) * vectors);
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

// Gives an axis of the row what it needs of the room, and a cluster if that is not enough.
static void cover_row_axis(row_tile *tile, int axis, int64_t capacity, int64_t thread_elements) {
  tirx_kernel *kernel = tile->kernel;
  int64_t room = tirx_max(capacity / tile->size, 1),
          length = tirx_kernel_likely_extent(kernel, axis);
  int64_t ctas = 1, vector = tirx_power_of_two_in(length, MIN_THREAD_ELEMENTS);
  if (!tirx_has_dynamic_sum(kernel) && kernel->request.parts != 1)
    ctas = tirx_covering_power_of_two(tirx_divide_up(length, room), TIRX_MAX_CLUSTER);
  length = tirx_min(tirx_divide_up(length, ctas), room);
  give_tile(tile, axis,
            tile->tiled ? tirx_covering_power_of_two(length, room)
                        : pad_row(length, vector, thread_elements));
  if (tile->tiled >> axis & 1)
    kernel->axes[axis].ctas = ctas;
}

// A CTA waits for its loads and its sums however little it holds, so the bandwidth follows how much
// of the rows an SM holds at once. This finds the cluster and the warps with the most, for a row
// along one contiguous axis. False if no cluster holds it.
static bool fit_row(tirx_kernel *kernel, int axis, int64_t thread_elements, int64_t early_unit) {
  const double cost_of_a_peer = 0.02; // Larger clusters wait longer, and leave more SMs unused.
  tirx_kernel_axis *along = &kernel->axes[axis];
  int64_t length =
      early_unit ? tirx_round_up(along->extent + early_unit - 1, early_unit) : along->extent;
  int64_t vector = tirx_power_of_two_in(length, MIN_THREAD_ELEMENTS);
  int64_t sm_warps = TIRX_SM_REGISTERS / (TIRX_SHARING_REGISTERS * TIRX_WARP_LANES);
  double best = 0;
  for (int64_t ctas = 1; ctas <= (kernel->request.parts == 1 ? 1 : TIRX_MAX_CLUSTER); ++ctas) {
    int64_t share = tirx_divide_up(length, ctas);
    int64_t warps = tirx_divide_up(share, TIRX_WARP_LANES * thread_elements);
    // Single elements take so many instructions that each scheduler must get as many warps.
    if (vector == 1)
      warps = tirx_round_up(warps, TIRX_WARPGROUP_WARPS);
    int64_t sharers = sm_warps / warps;
    double held = (double)(sharers * share) * (1 - cost_of_a_peer * (double)ctas);
    if (warps > ROW_WARPS || held <= best)
      continue;
    best = held;
    along->ctas = ctas;
    along->early_unit = early_unit;
    along->tile = tirx_round_up(share, warps * TIRX_WARP_LANES * vector);
    kernel->warps = warps;
    if (ctas == 1)
      break; // It needs no exchange between CTAs, which outweighs any fit.
  }
  if (best > 0)
    kernel->tiled[kernel->tiled_count++] = axis;
  return best > 0;
}

// Whether the rows of some dense input of narrow elements would not all start at a whole vector.
// Wider elements keep up with memory one at a time.
static bool starts_unaligned(const tirx_kernel *kernel, int64_t length) {
  TIRX_EACH (member, kernel->members)
    for (intptr_t i = 0; i < tirx_generic_input_count(member->op); ++i) {
      MlirValue input = tirx_operand(member->op, i);
      if (!tirx_kernel_producer(kernel, input) && tirx_long_dimension_count(input) > 1 &&
          tirx_element_bytes(tirx_type(input)) < (int64_t)sizeof(float) &&
          length * tirx_element_bytes(tirx_type(input)) % TIRX_VECTOR_BYTES)
        return true;
    }
  return false;
}

void tirx_rows_choose_tile(const tirx_target *target, tirx_kernel *kernel) {
  tirx_ranking order = tirx_order_in_memory(kernel);
  int64_t thread_elements = row_thread_elements(target, kernel);
  int64_t warp_elements = TIRX_WARP_LANES * thread_elements, warps = kernel->request.warps;
  int64_t least = warp_elements * (warps ? warps : TIRX_WARPGROUP_WARPS);
  int64_t most = warp_elements * (warps ? warps : ROW_WARPS);
  const tirx_kernel_axis *inner = &kernel->axes[order.axes[0]];
  if (!warps && inner->is_reduction && inner->extent > least &&
      tirx_kernel_count_steps(kernel, true) == (double)inner->extent &&
      ((starts_unaligned(kernel, inner->extent) &&
        fit_row(kernel, order.axes[0], thread_elements, TIRX_VECTOR_BYTES)) ||
       fit_row(kernel, order.axes[0], thread_elements, 0)))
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
  kernel->warps = tirx_divide_up(tile.size, warp_elements);
}

bool tirx_rows_suit_device(const tirx_target *target, const tirx_kernel *kernel) {
  tirx_kernel tiled = *kernel;
  tirx_rows_choose_tile(target, &tiled);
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
