// Threads copy unaligned rows three to ten times as slowly as tensor cores use them, and do so
// again for every tile. One pass over the operand costs less. Its rows are padded with zeros, which
// is what a load past their end would have given.
#include "transforms/frontend/realign.h"

#include "target/rates.h"
#include "transforms/frontend/buffers.h"
#include "transforms/frontend/factors.h"
#include "transforms/frontend/launches.h"

enum {
  MIN_ROW_LINES = 2, // So that padding adds less than half.
  COPIED_ROWS = 16,
  COPIED_COLUMNS = 256,
};

static int64_t row_length(MlirValue array) {
  return mlirShapedTypeGetDimSize(tirx_type(array), tirx_rank(array) - 1);
}

static bool is_worth_copying(const tirx_kernel *kernel, const tirx_sum *sum, int position) {
  intptr_t number = tirx_factor_array(kernel, sum, position);
  if (number < 0)
    return false;
  MlirValue array = tirx_operand(sum->member->op, number);
  int64_t length = row_length(array), element_bytes = tirx_element_bytes(tirx_type(array));
  double multiply_adds = 1;
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    multiply_adds *= (double)tirx_kernel_likely_extent(kernel, axis);
  return !mlirShapedTypeIsDynamicSize(length) && length <= INT32_MAX && element_bytes <= 2 &&
         length * element_bytes % TIRX_TMA_ALIGNMENT &&
         length * element_bytes >= (int64_t)MIN_ROW_LINES * TIRX_CACHE_LINE_BYTES &&
         tirx_rank(array) >= 2 && tirx_rank(array) <= TIRX_TMA_MAX_RANK &&
         tirx_copying_pays(tirx_kernel_likely_extent(kernel, position ? kernel->m : kernel->n),
                           multiply_adds);
}

int64_t tirx_factor_row_length(const tirx_kernel *kernel, const tirx_sum *sum, int position) {
  MlirValue array = tirx_operand(sum->member->op, tirx_factor_array(kernel, sum, position));
  return is_worth_copying(kernel, sum, position)
             ? tirx_round_up(row_length(array),
                             TIRX_CACHE_LINE_BYTES / tirx_element_bytes(tirx_type(array)))
             : row_length(array);
}

static MlirValue copy_padded(tirx_builder *host, MlirValue array, int64_t length) {
  tirx_shape shape = tirx_shape_of(tirx_type(array));
  MlirType element = tirx_element(tirx_type(array));
  int last = shape.rank - 1;
  MlirValue sizes[TIRX_TMA_MAX_RANK], operands[TIRX_TMA_MAX_RANK + 2];
  int64_t steps[TIRX_TMA_MAX_RANK];
  for (int d = 0; d <= last; ++d) {
    sizes[d] = d == last ? tirx_index(host, length) : tirx_array_size(host, array, d);
    steps[d] = d == last ? COPIED_COLUMNS : d == last - 1 ? COPIED_ROWS : 1;
  }
  shape.extents[last] = length;
  MlirValue padded = tirx_allocate_array(host, tirx_tile_type(&shape, element), sizes, false);
  tirx_builder b = tirx_at_end(host, tirx_body(tirx_launch_create(host), 0));
  MlirBlock body = tirx_body(tirx_forall_create(&b, shape.rank, sizes, steps), 0);
  b = tirx_at_end(&b, body);
  for (int d = 0; d <= last; ++d)
    operands[d + 2] = tirx_argument(body, d);
  operands[1] = array;
  MlirType tile = tirx_tile_type(&(tirx_shape){2, {COPIED_ROWS, COPIED_COLUMNS}}, element);
  operands[0] = tirx_value(&b, "tile.load", tile, shape.rank + 1, &operands[1]);
  operands[1] = padded;
  tirx_op(&b, "tile.store", shape.rank + 2, operands);
  return padded;
}

void tirx_realign_factors(tirx_builder *host, tirx_kernel *kernel) {
  if (kernel->kind != TIRX_KERNEL_CONTRACTION)
    return;
  TIRX_EACH (sum, kernel->sums)
    for (int position = 0; position < 2; ++position) {
      if (!is_worth_copying(kernel, sum, position))
        continue;
      MlirValue array = tirx_operand(sum->member->op, tirx_factor_array(kernel, sum, position));
      if (tirx_is_memref(array) && !tirx_same(array, kernel->filled) &&
          !tirx_map_get(&kernel->realigned, array.ptr))
        tirx_map_set(host->run->arena, &kernel->realigned, array.ptr,
                     copy_padded(host, array, tirx_factor_row_length(kernel, sum, position)).ptr);
    }
}
