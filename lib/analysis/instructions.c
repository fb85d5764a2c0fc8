#include "analysis/instructions.h"

#include "analysis/access.h"
#include "analysis/distribution.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"

tirx_box tirx_require_box(tirx_run *run, MlirOperation copy, int64_t max_rows) {
  tirx_access access = tirx_access_of(copy);
  tirx_layout layout = tirx_layout_of(tirx_type(access.tile));
  tirx_box box;
  if (access.rank > TIRX_TMA_MAX_RANK || !tirx_access_runs_along_rows(&access) ||
      !tirx_match_box(&layout, &access.shape, access.element_bytes, max_rows, &box))
    tirx_fail(run, copy,
              "TMA cannot move this buffer: its rows must run along the memref's last dimension, "
              "in dense boxes with no swizzle or one of 32, 64 or 128 bytes");
  return box;
}

void tirx_require_tensor_cores(tirx_run *run, MlirOperation mma) {
  const char *reason, *unit = tirx_is(mma, "tile.mma_into") ? "tcgen05" : "wgmma";
  if (!tirx_suits_tensor_cores(run, mma, &reason))
    tirx_fail(run, mma, "this product cannot use %s: %s", unit, reason);
}

tirx_matrix tirx_require_matrix(tirx_run *run, MlirOperation mma, int position, int64_t extent) {
  MlirType type = tirx_type(tirx_operand(mma, position));
  tirx_layout layout = tirx_layout_of(type);
  tirx_shape shape = tirx_shape_of(type);
  tirx_matrix matrix;
  if (!tirx_match_matrix(&layout, &shape, tirx_element_bytes(type), !position, extent, &matrix))
    tirx_fail(run, mma,
              "tensor cores cannot read the layout of operand %d: it needs groups of 8 rows that "
              "are 16 bytes wide, or as wide as their swizzle of 32, 64 or 128 bytes",
              position);
  if (!matrix.is_k_major && !tirx_mma_kind_of(run->target, mma)->transposes)
    tirx_fail(run, mma,
              "tensor cores read operand %d of this type only if it is contiguous along K",
              position);
  return matrix;
}

static int first_warp_at(MlirOperation op) {
  return (int)tirx_integer(tirx_team_of(op), "first_warp", 0);
}

// Whether whole warpgroups run the op, and share the tile's rows in blocks of that many.
static bool warpgroups_share(MlirOperation op, const tirx_shape *shape, int64_t rows) {
  int warps = tirx_warps_at(op);
  return shape->rank == 2 && warps % TIRX_WARPGROUP_WARPS == 0 &&
         first_warp_at(op) % TIRX_WARPGROUP_WARPS == 0 &&
         shape->extents[0] % (warps / TIRX_WARPGROUP_WARPS * rows) == 0;
}

void tirx_require_fragments(tirx_run *run, MlirOperation op, MlirValue tile) {
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  tirx_layout layout = tirx_layout_of(tirx_type(tile));
  bool fits = warpgroups_share(op, &shape, run->target->mma_rows);
  tirx_layout wanted = fits ? tirx_wgmma_layout(&shape, tirx_warps_at(op)) : layout;
  if (!fits || !tirx_same_threads(&wanted, &layout))
    tirx_fail(run, op, "%s is not laid out as wgmma on %d warps from warp %d needs it",
              tirx_type_text(tirx_type(tile)).text, tirx_warps_at(op), first_warp_at(op));
}

void tirx_require_tensor_buffer(tirx_run *run, MlirOperation op, MlirValue buffer) {
  tirx_shape shape = tirx_shape_of(tirx_type(buffer));
  tirx_layout layout = tirx_layout_of(tirx_type(buffer)), block, wanted = {0};
  int64_t bytes = tirx_element_bytes(tirx_type(buffer));
  bool fits = shape.rank == 2 && (bytes == sizeof(int32_t) || bytes == sizeof(int16_t)) &&
              shape.extents[0] % TIRX_TENSOR_LANES == 0 &&
              shape.extents[1] * bytes % TIRX_TENSOR_COLUMN_BYTES == 0;
  for (int i = 0; i < layout.digit_count; ++i)
    fits &= layout.digits[i].stride == 1 ||
            layout.digits[i].stride * bytes % TIRX_TENSOR_COLUMN_BYTES == 0 ||
            layout.digits[i].axis != TIRX_AXIS_TENSOR_COLUMN;
  if (fits) {
    tirx_shape part = {2, {TIRX_TENSOR_LANES, shape.extents[1]}};
    wanted = tirx_tensor_memory_layout(&part);
    fits = tirx_layout_slice(&layout, &shape, (int64_t[]){0, 0}, &part, &block);
    block.offset.along[TIRX_AXIS_TENSOR_COLUMN] = 0;
  }
  if (!fits || !tirx_layout_equal(&block, &wanted))
    tirx_fail(run, op,
              "a tensor-memory buffer must hold 32-bit elements, or pairs of 16-bit ones, in "
              "blocks of %d rows, with a lane for each row and consecutive columns",
              TIRX_TENSOR_LANES);
}

void tirx_require_room(tirx_run *run, MlirOperation reuse) {
  MlirType storage = tirx_type(tirx_operand(reuse, 0));
  bool is_shared = tirx_memref_space(storage) == TIRX_SPACE_SHARED;
  int64_t needed = tirx_footprint(tirx_type(tirx_result(reuse, 0))), held = tirx_footprint(storage);
  tirx_shape shape = tirx_shape_of(storage);
  if (!is_shared && tirx_shape_size(&shape) * tirx_element_bytes(storage) !=
                        held * TIRX_TENSOR_LANES * TIRX_TENSOR_COLUMN_BYTES)
    tirx_fail(run, reuse, "tensor memory that is reused must be whole columns, with no gaps");
  if (needed > held)
    tirx_fail(run, reuse, "this buffer takes %lld %s, and the storage that it reuses has %lld",
              (long long)needed, is_shared ? "bytes" : "columns", (long long)held);
}

// A warp reaches only the quarter of the lanes that its number in the CTA selects (9.7.16.8.1).
void tirx_require_tensor_rows(tirx_run *run, MlirOperation op, MlirValue tile) {
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  tirx_layout layout = tirx_layout_of(tirx_type(tile));
  bool fits = warpgroups_share(op, &shape, TIRX_TENSOR_LANES);
  tirx_layout wanted = fits ? tirx_row_per_thread_layout(&shape, tirx_warps_at(op)) : layout;
  if (!fits || !tirx_layout_equal(&wanted, &layout))
    tirx_fail(run, op, "%s must give each thread of whole warpgroups a row of tensor memory",
              tirx_type_text(tirx_type(tile)).text);
}
