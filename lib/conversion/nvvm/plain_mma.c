// Products on the FMA units: each thread runs over K for the sums that it holds.
#include "analysis/launch.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

enum { MAX_UNROLL = 4, MAX_UNROLLED_TERMS = 2048 };

typedef struct {
  tirx_kernel *k;
  tirx_buffer buffer;
  int k_dimension;
  MlirType wide; // The accumulator's element type.
} operand;

static MlirValue widen(tirx_builder *b, MlirValue value, MlirType wide) {
  if (tirx_is_float8(tirx_type(value)))
    tirx_widen_float8(b, 1, &value);
  if (mlirTypeEqual(tirx_type(value), wide))
    return value;
  return mlirTypeIsAFloat(wide) ? tirx_value(b, "arith.extf", wide, 1, &value)
                                : tirx_cast(b, value, wide);
}

// Loads `count` neighbours along `dimension`, from row or column `outer` at `depth`.
static void load_run(const operand *self, tirx_builder *b, MlirValue outer, MlirValue depth,
                     int dimension, int64_t count, MlirValue *out_values) {
  tirx_position position = {0};
  position.at[self->k_dimension] = depth;
  position.at[!self->k_dimension] = outer;
  int64_t run = tirx_buffer_run(&self->buffer, dimension, count);
  for (int64_t i = 0; i < count; i += run) {
    tirx_offset offset = {0};
    offset.at[dimension] = i;
    MlirValue address = tirx_buffer_address(b, &self->buffer, tirx_moved(b, position, 2, offset));
    tirx_load_elements(b, tirx_element_pointer(self->k, b, &self->buffer, address, 0),
                       self->buffer.element, run, &out_values[i]);
  }
  for (int64_t i = 0; i < count; ++i)
    out_values[i] = widen(b, out_values[i], self->wide);
}

// What the thread needs of an operand for `unroll` steps: a value for each step and each register
// in its first row or column, by `register * unroll + step`.
static MlirValue *load_slab(const operand *self, tirx_builder *b, const tirx_spread *spread,
                            MlirValue thread, MlirValue depth, int64_t unroll) {
  int own = !self->k_dimension;
  MlirValue *values = TIRX_NEW(b->run->arena, MlirValue, spread->count * unroll);
  int64_t across = own && tirx_buffer_run(&self->buffer, own, TIRX_VECTOR_BYTES) > 1
                       ? tirx_spread_run(spread, TIRX_VECTOR_BYTES)
                       : 1;
  for (intptr_t r = 0; r < spread->count; r += across) {
    if (spread->offsets[r].at[!own])
      continue;
    MlirValue outer = tirx_add_by(b, thread, spread->offsets[r].at[own]);
    if (across == 1) {
      load_run(self, b, outer, depth, self->k_dimension, unroll, &values[r * unroll]);
      continue;
    }
    for (int64_t step = 0; step < unroll; ++step) {
      MlirValue run[TIRX_VECTOR_BYTES];
      load_run(self, b, outer, tirx_add_by(b, depth, step), own, across, run);
      for (int64_t i = 0; i < across; ++i)
        values[(r + i) * unroll + step] = run[i];
    }
  }
  return values;
}

static MlirValue multiply_add(tirx_builder *b, MlirValue x, MlirValue y, MlirValue sum) {
  if (mlirTypeIsAFloat(tirx_type(sum)))
    return tirx_value(b, "math.fma", tirx_type(sum), TIRX_VALUES(x, y, sum));
  return tirx_add(b, sum, tirx_mul(b, x, y));
}

void tirx_lower_plain_mma(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  if (!tirx_is_memref(tirx_operand(op, 0)) || !tirx_is_memref(tirx_operand(op, 1)))
    tirx_fail(k->run, op, "both operands must be in shared memory; run --tirx-place first");
  MlirValue result = tirx_result(op, 0);
  MlirType wide = tirx_element(tirx_type(result));
  if (tirx_is_float8(tirx_type(tirx_operand(op, 0))) && tirx_element_bytes(wide) < TIRX_WORD_BYTES)
    tirx_fail(k->run, op,
              "a product of 8-bit floats needs an f32 accumulator; run --tirx-place first");
  operand left = {k, tirx_buffer_of(k, tirx_operand(op, 0)), 1, wide};
  operand right = {k, tirx_buffer_of(k, tirx_operand(op, 1)), 0, wide};
  tirx_spread spread = tirx_spread_of(k, op, result);
  tirx_position thread = tirx_thread_position(k, b, &spread);
  int64_t depth = left.buffer.shape.extents[1], unroll = tirx_power_of_two_in(depth, MAX_UNROLL);

  tirx_values initial = tirx_lowered(k, tirx_operand(op, 2)),
              sums = tirx_new_values(k, spread.count);
  MlirValue lower = tirx_i32(b, 0), upper = tirx_i32(b, depth), step = tirx_i32(b, unroll);
  MlirOperation loop = tirx_for(b, lower, upper, step, initial.count, initial.items);
  // Unrolled, the loads of one iteration run beside the arithmetic of another.
  if (depth * spread.count <= MAX_UNROLLED_TERMS && !tirx_is_fallback(k->launch))
    tirx_set_parsed(loop, "loop_annotation", "#llvm.loop_annotation<unroll = <full = true>>");
  tirx_builder inside = tirx_at_end(b, tirx_body(loop, 0));
  MlirValue *x = load_slab(&left, &inside, &spread, thread.at[0], tirx_for_variable(loop), unroll);
  MlirValue *y = load_slab(&right, &inside, &spread, thread.at[1], tirx_for_variable(loop), unroll);
  for (intptr_t r = 0; r < spread.count; ++r) {
    intptr_t row = tirx_register_at(&spread, (tirx_offset){{spread.offsets[r].at[0], 0}});
    intptr_t column = tirx_register_at(&spread, (tirx_offset){{0, spread.offsets[r].at[1]}});
    sums.items[r] = tirx_for_carried(loop, r);
    for (int64_t i = 0; i < unroll; ++i)
      sums.items[r] =
          multiply_add(&inside, x[row * unroll + i], y[column * unroll + i], sums.items[r]);
  }
  tirx_yield(inside.block, sums.count, sums.items);
  for (intptr_t r = 0; r < spread.count; ++r)
    sums.items[r] = tirx_result(loop, r);
  tirx_bind(k, result, sums);
}
