// Ops that only rename a thread's registers, and iota.
#include "analysis/distribution.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

// The coordinates in the operand of the result's element at `offset`.
static tirx_offset source_offset(MlirOperation op, const tirx_shape *source, tirx_offset offset) {
  tirx_offset from = {0};
  int64_t permutation[TIRX_MAX_RANK] = {0};
  if (tirx_is(op, "tile.transpose"))
    tirx_transpose_permutation(op, permutation);
  for (int d = 0; d < source->rank; ++d) {
    if (tirx_is(op, "tile.transpose"))
      from.at[permutation[d]] = offset.at[d];
    else if (tirx_is(op, "tile.broadcast"))
      from.at[d] = source->extents[d] > 1 ? offset.at[tirx_broadcast_dimension(op, d)] : 0;
    else if (tirx_is(op, "tile.slice"))
      from.at[d] = offset.at[d] + mlirDenseI64ArrayGetElement(tirx_attr(op, "offsets"), d);
    else
      from.at[d] = offset.at[d];
  }
  return from;
}

static tirx_offset reshaped_offset(const tirx_shape *source, const tirx_shape *result,
                                   tirx_offset offset) {
  int64_t number = 0;
  for (int d = 0; d < result->rank; ++d)
    number = number * result->extents[d] + offset.at[d];
  for (int d = source->rank - 1; d >= 0; number /= source->extents[d--])
    offset.at[d] = number % source->extents[d];
  return offset;
}

static bool stays_in_thread(MlirOperation op, const tirx_layout *source,
                            const tirx_layout *result) {
  tirx_layout expected;
  if (tirx_is(op, "tile.convert_layout"))
    return tirx_same_threads(source, result);
  if (tirx_is(op, "tile.broadcast"))
    return tirx_layout_before_broadcast(op, result, &expected) &&
           tirx_same_threads(&expected, source);
  return tirx_layout_after(op, source, &expected) && tirx_same_threads(&expected, result);
}

static void lower_buffer_transpose(tirx_kernel *k, MlirOperation op) {
  MlirType type = tirx_type(tirx_operand(op, 0));
  tirx_shape shape = tirx_shape_of(type);
  tirx_layout expected = tirx_layout_of(type),
              actual = tirx_layout_of(tirx_type(tirx_result(op, 0)));
  int64_t permutation[TIRX_MAX_RANK];
  tirx_transpose_permutation(op, permutation);
  if (!tirx_layout_transpose(&expected, &shape, permutation, &expected) ||
      !tirx_layout_equal(&expected, &actual))
    tirx_fail(k->run, op, "the result's layout is not the transpose of the buffer's");
  tirx_bind(k, tirx_result(op, 0), tirx_lowered(k, tirx_operand(op, 0)));
}

void tirx_lower_rearrangement(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  (void)b;
  MlirValue operand = tirx_operand(op, 0);
  if (tirx_is_memref(operand)) {
    lower_buffer_transpose(k, op);
    return;
  }
  tirx_spread result = tirx_spread_of(k, op, tirx_result(op, 0)), source = {0};
  if (tirx_is_tile(operand)) {
    source = tirx_spread_of(k, op, operand);
    if (!stays_in_thread(op, &source.layout, &result.layout))
      tirx_fail(k->run, op,
                "these layouts would move elements between threads; write the tile to a "
                "buffer and read it back, as --tirx-place does");
  }
  tirx_values from = tirx_lowered(k, operand), registers = tirx_new_values(k, result.count);
  for (intptr_t r = 0; r < result.count; ++r) {
    tirx_offset offset = tirx_is(op, "tile.reshape")
                             ? reshaped_offset(&source.shape, &result.shape, result.offsets[r])
                             : source_offset(op, &source.shape, result.offsets[r]);
    registers.items[r] = from.items[tirx_register_at(&source, offset)];
  }
  tirx_bind(k, tirx_result(op, 0), registers);
}

void tirx_lower_iota(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue result = tirx_result(op, 0);
  tirx_spread spread = tirx_spread_of(k, op, result);
  int64_t axis = tirx_integer(op, "axis", 0);
  MlirValue first = tirx_thread_position(k, b, &spread).at[axis];
  // Hoisted out of a loop of products, the coordinates would hold a register each throughout.
  MlirOperation loop = tirx_enclosing(op, "scf.for");
  if (loop.ptr && tirx_collect(k->run->arena, loop, "async_barrier.wait_parity").count)
    first = tirx_inline_ptx(b, (tirx_assembly){"", .updated = TIRX_LISTED(first)}).items[0];
  first = tirx_cast(b, first, tirx_element(tirx_type(result)));
  tirx_values registers = tirx_new_values(k, spread.count);
  for (intptr_t r = 0; r < spread.count; ++r)
    registers.items[r] = tirx_add_by(b, first, spread.offsets[r].at[axis]);
  tirx_bind(k, result, registers);
}

void tirx_lower_extract(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  (void)b;
  tirx_shape shape = tirx_spread_of(k, op, tirx_operand(op, 0)).shape;
  if (tirx_shape_size(&shape) != 1)
    tirx_fail(k->run, op,
              "only a tile of one element is held by every thread; run --tirx-place first");
  tirx_bind(k, tirx_result(op, 0), tirx_lowered(k, tirx_operand(op, 0)));
}
