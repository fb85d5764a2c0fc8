// Shared-memory matrix descriptors, for wgmma and tcgen05.mma alike.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

enum { ADDRESS_MASK = 0x3FFFF };

tirx_operand_matrix tirx_operand_matrix_of(tirx_kernel *k, MlirOperation mma, int position,
                                           int64_t extent) {
  MlirValue buffer = tirx_operand(mma, position);
  if (!tirx_is_memref(buffer))
    tirx_fail(k->run, mma, "operand %d must be in shared memory; run --tirx-place first", position);
  tirx_operand_matrix operand = {.buffer = tirx_buffer_of(k, buffer), .k_dimension = !position};
  operand.matrix = tirx_require_matrix(k->run, mma, position, extent);
  tirx_require_aligned(k, mma, &operand.buffer, TIRX_VECTOR_BYTES);
  return operand;
}

// Only the low word varies. Its address field cannot overflow, as shared memory is smaller than the
// field's range, so offsets are simply added to it.
MlirValue tirx_descriptor_at(tirx_kernel *k, tirx_builder *b, const tirx_operand_matrix *operand,
                             MlirValue outer) {
  tirx_position position = tirx_origin(b, 2);
  position.at[!operand->k_dimension] = outer;
  MlirValue base = tirx_value(b, "llvm.ptrtoint", tirx_integer_type(b, 32), 1, &k->shared);
  base = tirx_div_by(b, tirx_and(b, base, tirx_i32(b, ADDRESS_MASK)), TIRX_VECTOR_BYTES);
  base = tirx_add_by(b, base, (int32_t)tirx_matrix_descriptor(k->run->target, &operand->matrix));
  return tirx_add(
      b, base,
      tirx_div_by(b, tirx_buffer_address(b, &operand->buffer, position), TIRX_VECTOR_BYTES));
}

MlirValue tirx_descriptor_deeper(tirx_builder *b, const tirx_operand_matrix *operand,
                                 MlirValue low_word, int64_t depth) {
  tirx_offset offset = {0};
  offset.at[operand->k_dimension] = depth;
  MlirValue words[] = {
      tirx_add_by(b, low_word, tirx_buffer_distance(&operand->buffer, offset) / TIRX_VECTOR_BYTES),
      {0}};
  words[1] = tirx_i32(b, (int64_t)(tirx_matrix_descriptor(b->run->target, &operand->matrix) >> 32));
  // As one instruction, or LLVM widens the sum to 64 bits.
  return tirx_inline_ptx(b, (tirx_assembly){"mov.b64 $0, {$1, $2};", 1, tirx_integer_type(b, 64),
                                            .inputs = {words, 2, 2}, .is_pure = true})
      .items[0];
}
