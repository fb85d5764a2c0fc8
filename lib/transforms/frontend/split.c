// A split kernel is two: one whose programs each sum a part of the terms into
// workspace, and one that reduces those partial sums, in a fixed order, and runs the epilogue.
#include "transforms/frontend/buffers.h"
#include "transforms/frontend/kernel.h"

#include <math.h>

// The second kernel's tiles: small, because the sums that it finishes are few.
enum { TOTAL_TILE_ELEMENTS = 2048, TOTAL_TILE_ROW = 64 };
// With very many parts, rows down to this width and tiles up to this size save it steps.
enum { NARROW_TILE_ROW = 8, LARGE_TILE_ELEMENTS = 16384 };

int tirx_kernel_grid_axes(const tirx_kernel *kernel, int *out_axes) {
  unsigned tiled = 0;
  for (int d = 0; d < kernel->tiled_count; ++d)
    tiled |= 1U << kernel->tiled[d];
  int count = 0;
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (!kernel->axes[axis].is_reduction && !(tiled >> axis & 1) && kernel->axes[axis].extent != 1)
      out_axes[count++] = axis;
  for (int d = 0; d < kernel->tiled_count; ++d)
    if (!kernel->axes[kernel->tiled[d]].is_reduction)
      out_axes[count++] = kernel->tiled[d];
  return count;
}

bool tirx_kernel_can_split(const tirx_kernel *kernel) {
  int axes[TIRX_MAX_LOOPS];
  return tirx_kernel_grid_axes(kernel, axes) < TIRX_MAX_RANK;
}

int tirx_kernel_reduced_axis(const tirx_kernel *kernel) {
  for (int d = 0; d < kernel->tiled_count; ++d)
    if (kernel->axes[kernel->tiled[d]].is_reduction)
      return kernel->tiled[d];
  return TIRX_NO_AXIS;
}

// A dimension for the parts and one for each axis of the grid. Rows are padded for wide accesses,
// within the last tile, so that all of the padding is written.
static MlirValue allocate_partials(tirx_builder *b, const tirx_kernel *kernel,
                                   const MlirValue *sizes, MlirType element) {
  int axes[TIRX_MAX_LOOPS], count = tirx_kernel_grid_axes(kernel, axes);
  int64_t shape[TIRX_MAX_LOOPS + 1] = {kernel->parts};
  MlirValue extents[TIRX_MAX_LOOPS + 1] = {0};
  for (int i = 0; i < count; ++i) {
    const tirx_kernel_axis *axis = &kernel->axes[axes[i]];
    int64_t widest = i == count - 1 ? TIRX_VECTOR_BYTES / tirx_element_bytes(element) : 1;
    int64_t unit = tirx_power_of_two_in(axis->tile, widest);
    extents[i + 1] =
        tirx_mul_by(b, tirx_div_by(b, tirx_add_by(b, sizes[axes[i]], unit - 1), unit), unit);
    if (!tirx_is_integer_constant(extents[i + 1], &shape[i + 1]) || shape[i + 1] < 0)
      shape[i + 1] = mlirShapedTypeGetDynamicSize();
  }
  MlirType type = mlirRankedTensorTypeGet(count + 1, shape, element, mlirAttributeGetNull());
  return tirx_allocate_array(b, type, extents, false);
}

// The parts take the place of the axis that they divide, and the other reductions are done.
static tirx_kernel describe_total(const tirx_kernel *kernel) {
  tirx_kernel total = *kernel;
  total.kind = TIRX_KERNEL_TOTAL;
  total.warps = 0;
  total.sweeps_memory = false;
  int reduced = tirx_kernel_reduced_axis(kernel);
  total.tiled[0] = reduced;
  total.tiled_count = 1;
  for (int d = 0; d < kernel->tiled_count; ++d)
    if (!kernel->axes[kernel->tiled[d]].is_reduction)
      total.tiled[total.tiled_count++] = kernel->tiled[d];
  int grid[TIRX_MAX_LOOPS], grid_rank = tirx_kernel_grid_axes(kernel, grid);
  if (total.tiled_count == 1 && grid_rank > 0)
    total.tiled[total.tiled_count++] = grid[grid_rank - 1];
  for (int axis = 0; axis < total.axis_count; ++axis)
    if (total.axes[axis].is_reduction) {
      total.axes[axis].extent = axis == reduced ? kernel->parts : 1;
      total.axes[axis].tile = 1;
    }

  int64_t room = TOTAL_TILE_ELEMENTS;
  int64_t row = TOTAL_TILE_ROW;
  while (kernel->kind == TIRX_KERNEL_REDUCTION && row > NARROW_TILE_ROW &&
         kernel->parts * row > room)
    row /= 2;
  double results = 1;
  for (int i = 0; i < grid_rank; ++i)
    results *= (double)tirx_kernel_likely_extent(kernel, grid[i]);
  if (kernel->kind == TIRX_KERNEL_REDUCTION &&
      (double)kernel->parts * fmin((double)row, results) > (double)room) {
    room = LARGE_TILE_ELEMENTS;
    total.warps = TIRX_MAX_WARPS;
  }
  int order[] = {total.tiled_count - 1, 0, 1};
  for (int i = total.tiled_count == 1; i < tirx_max(total.tiled_count, 2); ++i) {
    tirx_kernel_axis *axis = &total.axes[total.tiled[order[i]]];
    int64_t limit = i == 0 ? row : room;
    axis->tile = mlirShapedTypeIsDynamicSize(axis->extent)
                     ? limit
                     : tirx_covering_power_of_two(axis->extent, limit);
    room /= axis->tile;
  }
  return total;
}

void tirx_kernel_build_split(tirx_builder *host, tirx_kernel *kernel, const MlirValue *sizes) {
  TIRX_EACH (sum, kernel->sums)
    sum->partials = allocate_partials(host, kernel, sizes, sum->type);
  tirx_kernel_build(host, kernel, sizes);
  tirx_kernel total = describe_total(kernel);
  MlirValue total_sizes[TIRX_MAX_LOOPS];
  for (int axis = 0; axis < total.axis_count; ++axis)
    total_sizes[axis] =
        total.axes[axis].is_reduction ? tirx_index(host, total.axes[axis].extent) : sizes[axis];
  tirx_kernel_build(host, &total, total_sizes);
}
