// Shared-memory matrix descriptors, for wgmma and tcgen05.mma alike.
#include "conversion/nvvm/kernel.h"

enum { ADDRESS_MASK = 0x3FFFF };

tirx_operand_matrix tirx_operand_matrix_of(tirx_kernel *k, MlirOperation mma, int position,
                                           int64_t extent) {
  MlirValue buffer = tirx_operand(mma, position);
  if (!tirx_is_memref(buffer))
    tirx_fail(k->run, mma, "operand %d must be in shared memory; run --tirx-place first", position);
  tirx_operand_matrix operand = {.buffer = tirx_buffer_of(k, buffer), .k_dimension = !position};
  tirx_layout layout = tirx_layout_of(tirx_type(buffer));
  if (!tirx_match_matrix(&layout, &operand.buffer.shape, operand.buffer.element_bytes,
                         operand.k_dimension, extent, &operand.matrix))
    tirx_fail(k->run, mma,
              "tensor cores cannot read the layout of operand %d: it needs groups of 8 rows that "
              "are 16 bytes wide, or as wide as their swizzle of 32, 64 or 128 bytes",
              position);
  tirx_require_aligned(k, mma, &operand.buffer, TIRX_VECTOR_BYTES);
  return operand;
}

MlirValue tirx_descriptor_at(tirx_kernel *k, tirx_builder *b, const tirx_operand_matrix *operand,
                             MlirValue outer) {
  tirx_position position = tirx_origin(b, 2);
  position.at[!operand->k_dimension] = outer;
  MlirValue base = tirx_value(b, "llvm.ptrtoint", tirx_integer_type(b, 32), 1, &k->shared);
  MlirValue address = tirx_add(b, base, tirx_buffer_address(b, &operand->buffer, position));
  address = tirx_div_by(b, tirx_and(b, address, tirx_i32(b, ADDRESS_MASK)), TIRX_VECTOR_BYTES);
  MlirValue fields = tirx_i64(b, (int64_t)tirx_matrix_descriptor(k->run->target, &operand->matrix));
  return tirx_or(b, tirx_value(b, "arith.extui", tirx_type(fields), 1, &address), fields);
}

MlirValue tirx_descriptor_deeper(tirx_builder *b, const tirx_operand_matrix *operand,
                                 MlirValue descriptor, int64_t depth) {
  tirx_offset offset = {0};
  offset.at[operand->k_dimension] = depth;
  return tirx_add_by(b, descriptor,
                     tirx_buffer_distance(&operand->buffer, offset) / TIRX_VECTOR_BYTES);
}
