// Block scales go from shared to tensor memory by tcgen05.cp, which the products that the same
// thread issues next wait for (9.7.16.6.2). One copy moves 4 scales of each of 128 rows to 4
// columns.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

enum { STAGING_OPERAND = 6 };

static tirx_operand_matrix scale_matrix(tirx_kernel *k, MlirOperation op, int position) {
  MlirValue scales = tirx_scales_of(op, position);
  tirx_operand_matrix matrix = {
      tirx_buffer_of(k, scales),
      {true, 0, TIRX_VECTOR_BYTES, (int64_t)TIRX_SWIZZLE_ROWS * TIRX_VECTOR_BYTES},
      .k_dimension = !position};
  tirx_layout actual = tirx_layout_of(tirx_type(scales));
  tirx_layout wanted = tirx_scale_layout(&matrix.buffer.shape, matrix.k_dimension);
  if (!tirx_layout_equal(&actual, &wanted))
    tirx_fail(k->run, op,
              "the scales of operand %d must be in blocks of 512 bytes, with scale s of row r at r "
              "%% 32 * 16 + r / 32 * 4 + s",
              position);
  tirx_require_aligned(k, op, &matrix.buffer, TIRX_VECTOR_BYTES);
  return matrix;
}

// A's columns come first. A side has, for each group of scales along K, all its rows in order.
MlirValue tirx_scale_address(tirx_kernel *k, tirx_builder *b, MlirOperation op, int position,
                             int64_t row, int64_t scale) {
  tirx_shape left = tirx_shape_of(tirx_type(tirx_scales_of(op, 0)));
  int64_t rows = tirx_shape_of(tirx_type(tirx_operand(op, 2))).extents[position];
  int64_t words =
      position * tirx_shape_size(&left) / TIRX_SCALE_GROUP + scale / TIRX_SCALE_GROUP * rows + row;
  tirx_buffer staging = tirx_buffer_of(k, tirx_operand(op, STAGING_OPERAND));
  MlirValue start = tirx_buffer_address(b, &staging, tirx_origin(b, 2));
  return tirx_pointer_from(b, tirx_add_by(b, start, words / TIRX_WARP_LANES), TIRX_TENSOR_POINTER);
}

void tirx_stage_scales(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirType staging = tirx_type(tirx_operand(op, STAGING_OPERAND));
  tirx_shape shape = tirx_scale_staging_shape(op), stated = tirx_shape_of(staging);
  tirx_layout wanted = tirx_tensor_memory_layout(&shape), actual = tirx_layout_of(staging);
  if (stated.rank != 2 || !tirx_layout_equal(&wanted, &actual))
    tirx_fail(k->run, op,
              "these scales pass through a buffer of %d lanes by %lld consecutive columns",
              TIRX_TENSOR_LANES, (long long)shape.extents[1]);
  for (int position = 0; position < 2; ++position) {
    tirx_operand_matrix scales = scale_matrix(k, op, position);
    for (int64_t row = 0; row < scales.buffer.shape.extents[position]; row += TIRX_TENSOR_LANES) {
      MlirValue first = tirx_descriptor_at(k, b, &scales, tirx_i32(b, row));
      for (int64_t scale = 0; scale < scales.buffer.shape.extents[!position];
           scale += TIRX_SCALE_GROUP) {
        MlirValue from = tirx_descriptor_deeper(b, &scales, first, scale);
        MlirValue to = tirx_scale_address(k, b, op, position, row, scale);
        MlirOperation copy = tirx_op(b, "nvvm.tcgen05.cp", TIRX_VALUES(to, from));
        tirx_set_parsed(copy, "shape", "#nvvm.tcgen05_cp_shape<shape_32x128b>");
        tirx_set_parsed(copy, "multicast", "#nvvm.tcgen05_cp_multicast<warpx4>");
      }
    }
  }
}
