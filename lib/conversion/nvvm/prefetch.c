// The `prefetch` of a load. Each row of the tile is one bulk request, from one lane of a warp.
#include "conversion/nvvm/global.h"
#include "conversion/nvvm/llvm.h"

// Moves on by whole rows, as an odometer does, so that the tiles of all programs still cover each
// element once. Only the first index can leave the global.
static void advance(const tirx_global *view, tirx_builder *b, int64_t bytes, MlirValue *indices) {
  MlirType i32 = tirx_integer_type(b, 32), index = tirx_index_type(b);
  int last = view->access.rank - 1;
  MlirValue one = tirx_index(b, 1), carry = tirx_index(b, bytes / view->access.element_bytes);
  for (int d = last; d > 0; --d) {
    if (d < last)
      carry = tirx_add(b, carry, indices[d]);
    // Dividing in 32 bits is much shorter, and a wrong row is only a wasted hint.
    MlirValue size =
        tirx_binary(b, "arith.minui", tirx_binary(b, "arith.maxui", view->sizes[d], one),
                    tirx_index(b, INT32_MAX));
    MlirValue dividend = tirx_cast(b, carry, i32), divisor = tirx_cast(b, size, i32);
    if (d < last)
      indices[d] = tirx_cast(b, tirx_rem(b, dividend, divisor), index);
    carry = tirx_cast(b, tirx_div(b, dividend, divisor), index);
  }
  indices[0] = tirx_add(b, indices[0], carry);
}

// Asks for the whole units of 16 bytes that lie within both the tile's row and the global's.
static void prefetch_row(const tirx_global *view, tirx_builder *b, MlirValue *indices) {
  const tirx_access *access = &view->access;
  int last = access->rank - 1;
  indices[last] = tirx_binary(b, "arith.maxsi", indices[last], tirx_index(b, 0));
  advance(view, b, tirx_integer(access->op, "prefetch", 0), indices);
  tirx_global_place first = tirx_locate_indices(view, b, indices, (int64_t[TIRX_MAX_RANK]){0});
  MlirValue length = tirx_binary(b, "arith.minsi", tirx_sub(b, view->sizes[last], indices[last]),
                                 tirx_index(b, access->shape.extents[access->shape.rank - 1]));
  MlirType i32 = tirx_integer_type(b, 32);
  MlirValue address = first.address, units = tirx_i32(b, -TIRX_VECTOR_BYTES);
  MlirValue bytes = tirx_mul_by(b, tirx_cast(b, length, i32), access->element_bytes);
  if (access->alignment < TIRX_VECTOR_BYTES) {
    address = tirx_and(b, tirx_add_by(b, address, TIRX_VECTOR_BYTES - 1),
                       tirx_i64(b, -TIRX_VECTOR_BYTES));
    bytes = tirx_sub(b, bytes, tirx_cast(b, tirx_sub(b, address, first.address), i32));
    bytes = tirx_and(b, bytes, units);
  }
  MlirValue is_wanted = tirx_and(b, tirx_compare_to(b, TIRX_EQ, view->strides[last], 1),
                                 tirx_compare_to(b, TIRX_SGT, bytes, 0));
  tirx_inline_ptx(b, (tirx_assembly){"@$2 cp.async.bulk.prefetch.L2.global [$0], $1;",
                                     .inputs = TIRX_LISTED(
                                         address, bytes, tirx_and(b, first.is_inside, is_wanted))});
}

void tirx_prefetch(const tirx_global *view, tirx_builder *b) {
  tirx_kernel *k = view->k;
  const tirx_access *access = &view->access;
  if (!tirx_has(access->op, "prefetch") || !tirx_access_runs_along_rows(access))
    return;
  int last = access->rank - 1;
  int64_t rows = tirx_shape_size(&access->shape) / access->shape.extents[access->shape.rank - 1];
  for (int64_t first = 0; first < rows; first += k->team.warps) {
    MlirValue row = tirx_add_by(b, k->team.warp, first), indices[TIRX_MAX_RANK];
    tirx_builder warp =
        first + k->team.warps <= rows ? *b : tirx_when(b, tirx_compare_to(b, TIRX_ULT, row, rows));
    tirx_builder lane = tirx_in_elected_lane(k, &warp);
    for (int d = last; d >= 0; --d) {
      indices[d] = tirx_scalar(k, access->indices[d]);
      if (d == last || access->spanned_by[d] < 0)
        continue;
      int64_t extent = access->shape.extents[access->spanned_by[d]];
      MlirValue within = tirx_cast(&lane, tirx_rem_by(&lane, row, extent), tirx_index_type(b));
      indices[d] = tirx_add(&lane, indices[d], within);
      row = tirx_div_by(&lane, row, extent);
    }
    prefetch_row(view, &lane, indices);
  }
}
