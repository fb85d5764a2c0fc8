#include "target/atoms.h"

enum { FRAGMENT = 16, MATRIX = 8, LANES_PER_ROW = 4 };

static int64_t greatest_common_divisor(int64_t left, int64_t right) {
  return right ? greatest_common_divisor(right, left % right) : left;
}

// Register strides are left to the renumbering, and must only keep digits from merging.
static void append_registers(tirx_layout *layout, int64_t extent) {
  tirx_layout_append(layout, extent, 1, TIRX_AXIS_REGISTER);
}

static void append_row_blocks(tirx_layout *layout, int64_t rows, int64_t block_rows, int warps) {
  int warpgroups = warps / TIRX_WARPGROUP_WARPS;
  tirx_layout_append(layout, warpgroups, TIRX_WARPGROUP_WARPS, TIRX_AXIS_WARP);
  append_registers(layout, rows / warpgroups / block_rows);
  tirx_layout_append(layout, TIRX_WARPGROUP_WARPS, 1, TIRX_AXIS_WARP);
}

tirx_layout tirx_wgmma_layout(const tirx_shape *shape, int warps) {
  tirx_layout layout = {0};
  append_row_blocks(&layout, shape->extents[0], (int64_t)TIRX_WARPGROUP_WARPS * FRAGMENT, warps);
  append_registers(&layout, FRAGMENT / MATRIX);
  tirx_layout_append(&layout, MATRIX, LANES_PER_ROW, TIRX_AXIS_LANE);
  append_registers(&layout, shape->extents[1] / MATRIX);
  tirx_layout_append(&layout, LANES_PER_ROW, 1, TIRX_AXIS_LANE);
  append_registers(&layout, MATRIX / LANES_PER_ROW);
  return tirx_layout_renumber_registers(&layout);
}

tirx_layout tirx_row_per_thread_layout(const tirx_shape *shape, int warps) {
  tirx_layout layout = {0};
  append_row_blocks(&layout, shape->extents[0], TIRX_TENSOR_LANES, warps);
  tirx_layout_append(&layout, TIRX_WARP_LANES, 1, TIRX_AXIS_LANE);
  append_registers(&layout, shape->extents[1]);
  return tirx_layout_renumber_registers(&layout);
}

// Takes as many of the `total` threads as divide what is left of a dimension.
static tirx_digit take(int64_t *left, int64_t *taken, int64_t total, tirx_axis axis) {
  tirx_digit digit = {greatest_common_divisor(*left, total / *taken), *taken, axis};
  *left /= digit.extent;
  *taken *= digit.extent;
  return digit;
}

tirx_layout tirx_coalesced_layout(const tirx_shape *shape, int64_t vector, int warps) {
  tirx_shape left = *shape;
  int last = shape->rank - 1;
  while (vector > 1 && (last < 0 || left.extents[last] % vector ||
                        tirx_shape_size(shape) / vector < (int64_t)warps * TIRX_WARP_LANES))
    vector /= 2;
  if (last >= 0)
    left.extents[last] /= vector;

  // Lanes go inside for coalescing, and warps outside so that rows reduce within a warp.
  tirx_digit lane_digits[TIRX_MAX_RANK], warp_digits[TIRX_MAX_RANK];
  int64_t lanes_taken = 1, warps_taken = 1;
  for (int d = last; d >= 0; --d)
    lane_digits[d] = take(&left.extents[d], &lanes_taken, TIRX_WARP_LANES, TIRX_AXIS_LANE);
  for (int d = 0; d <= last; ++d)
    warp_digits[d] = take(&left.extents[d], &warps_taken, warps, TIRX_AXIS_WARP);

  tirx_layout layout = {0};
  for (int d = 0; d <= last; ++d) {
    append_registers(&layout, left.extents[d]);
    tirx_layout_append(&layout, warp_digits[d].extent, warp_digits[d].stride, TIRX_AXIS_WARP);
    tirx_layout_append(&layout, lane_digits[d].extent, lane_digits[d].stride, TIRX_AXIS_LANE);
  }
  append_registers(&layout, vector);
  tirx_layout_replicate(&layout, TIRX_WARP_LANES / lanes_taken, lanes_taken, TIRX_AXIS_LANE);
  tirx_layout_replicate(&layout, warps / warps_taken, warps_taken, TIRX_AXIS_WARP);
  return tirx_layout_renumber_registers(&layout);
}

bool tirx_fma_layout(const tirx_shape *shape, int warps, tirx_layout *out_layout) {
  enum { VECTOR = 4, LANES_ACROSS = 8, LANES_DOWN = 4, WARP_COLUMNS = 2 * VECTOR * LANES_ACROSS };
  int64_t rows = shape->extents[0], columns = shape->extents[1];
  int64_t across = greatest_common_divisor(warps, columns / WARP_COLUMNS), down = warps / across;
  if (columns % WARP_COLUMNS || rows % (down * LANES_DOWN))
    return false;
  // Lanes 1 apart read the same of B and lanes 2 apart the same of A, which halves the cost of
  // both.
  tirx_layout layout = {0};
  append_registers(&layout, rows / down / LANES_DOWN);
  tirx_layout_append(&layout, down, across, TIRX_AXIS_WARP);
  tirx_layout_append(&layout, 2, TIRX_WARP_LANES / 2, TIRX_AXIS_LANE);
  tirx_layout_append(&layout, 2, 1, TIRX_AXIS_LANE);
  append_registers(&layout, columns / across / LANES_ACROSS / VECTOR);
  tirx_layout_append(&layout, across, 1, TIRX_AXIS_WARP);
  tirx_layout_append(&layout, LANES_ACROSS, 2, TIRX_AXIS_LANE);
  append_registers(&layout, VECTOR);
  *out_layout = tirx_layout_renumber_registers(&layout);
  return true;
}

tirx_layout tirx_transposing_layout(const tirx_shape *shape, int64_t element_bytes, int warps) {
  int64_t height = greatest_common_divisor(shape->extents[0], TIRX_VECTOR_BYTES / element_bytes);
  int64_t width =
      greatest_common_divisor(shape->extents[1], (int64_t)sizeof(int32_t) / element_bytes);
  int64_t rows = shape->extents[0] / height, columns = shape->extents[1] / width;
  // Rows of blocks go to lanes too, which spreads the writes over more of the banks.
  int64_t lanes_taken = 1, warps_taken = 1;
  tirx_digit across = take(&columns, &lanes_taken, MATRIX, TIRX_AXIS_LANE);
  tirx_digit down = take(&rows, &lanes_taken, TIRX_WARP_LANES, TIRX_AXIS_LANE);
  tirx_digit warps_across = take(&columns, &warps_taken, warps, TIRX_AXIS_WARP);
  tirx_digit warps_down = take(&rows, &warps_taken, warps, TIRX_AXIS_WARP);
  const tirx_digit digits[] = {
      {rows, 1, TIRX_AXIS_REGISTER},    warps_down,   down,   {height, 1, TIRX_AXIS_REGISTER},
      {columns, 1, TIRX_AXIS_REGISTER}, warps_across, across, {width, 1, TIRX_AXIS_REGISTER}};
  tirx_layout layout = {0};
  for (unsigned i = 0; i < sizeof digits / sizeof digits[0]; ++i)
    tirx_layout_append(&layout, digits[i].extent, digits[i].stride, digits[i].axis);
  tirx_layout_replicate(&layout, TIRX_WARP_LANES / lanes_taken, lanes_taken, TIRX_AXIS_LANE);
  tirx_layout_replicate(&layout, warps / warps_taken, warps_taken, TIRX_AXIS_WARP);
  return tirx_layout_renumber_registers(&layout);
}

bool tirx_holds_matrix_fragments(const tirx_layout *layout, const tirx_shape *shape) {
  tirx_shape block = {2, {FRAGMENT, FRAGMENT}};
  tirx_layout first;
  if (shape->rank != 2 || shape->extents[0] % FRAGMENT || shape->extents[1] % FRAGMENT ||
      !tirx_layout_slice(layout, shape, (int64_t[]){0, 0}, &block, &first))
    return false;
  first = tirx_layout_renumber_registers(&first);
  tirx_layout atom = {0};
  append_registers(&atom, 2);
  tirx_layout_append(&atom, MATRIX, LANES_PER_ROW, TIRX_AXIS_LANE);
  append_registers(&atom, 2);
  tirx_layout_append(&atom, LANES_PER_ROW, 1, TIRX_AXIS_LANE);
  append_registers(&atom, 2);
  atom = tirx_layout_renumber_registers(&atom);
  tirx_grouping grouping;
  if (!tirx_layout_equal(&first, &atom) || !tirx_layout_group(layout, shape, &grouping))
    return false;
  // The other blocks are the first one moved, unless a digit straddles a block's edge unevenly.
  for (int i = 0; i < grouping.count; ++i) {
    int64_t end = grouping.weights[i] * grouping.digits[i].extent;
    if (end > FRAGMENT && end % FRAGMENT)
      return false;
  }
  return true;
}

int64_t tirx_rows_per_warp(const tirx_layout *layout, const tirx_shape *shape) {
  tirx_grouping grouping;
  if (!shape->rank || !tirx_layout_group(layout, shape, &grouping))
    return 0;
  for (int i = 0; i < layout->replica_count; ++i)
    if (layout->replicas[i].axis == TIRX_AXIS_WARP)
      return 0;
  int64_t rows = shape->extents[0];
  for (int i = 0; i < grouping.count; ++i) {
    if (grouping.digits[i].axis != TIRX_AXIS_WARP)
      continue;
    if (grouping.dimensions[i] != 0)
      return 0;
    rows = grouping.weights[i] < rows ? grouping.weights[i] : rows;
  }
  return rows;
}
