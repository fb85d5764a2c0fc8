// Addresses in shared and tensor memory, derived from a buffer's layout.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

// A tensor-memory address has the lane in its upper half (9.7.16.1.1).
enum { TENSOR_LANE_UNIT = 1 << 16, MAX_ALIGNMENT = 1024 };

// Distances are in bytes, also in tensor memory, whose addresses count columns.
static int64_t unit_of(const tirx_buffer *buffer, tirx_axis axis) {
  return axis == TIRX_AXIS_TENSOR_LANE ? (int64_t)TENSOR_LANE_UNIT * TIRX_TENSOR_COLUMN_BYTES
                                       : buffer->element_bytes;
}

static int64_t address_bytes_of(MlirValue buffer) {
  return tirx_space_of(buffer) == TIRX_SPACE_TENSOR ? TIRX_TENSOR_COLUMN_BYTES : 1;
}

static int64_t step_of(const tirx_buffer *buffer, int digit) {
  return buffer->grouping.digits[digit].stride *
         unit_of(buffer, buffer->grouping.digits[digit].axis);
}

static int64_t layout_offset(const tirx_buffer *buffer) {
  int64_t offset = 0;
  for (int axis = 0; axis < TIRX_AXIS_COUNT; ++axis)
    offset += buffer->layout.offset.along[axis] * unit_of(buffer, axis);
  return offset;
}

static tirx_buffer describe(MlirValue value) {
  MlirType type = tirx_type(value);
  tirx_buffer buffer = {.layout = tirx_layout_of(type),
                        .shape = tirx_shape_of(type),
                        .element = tirx_element(type),
                        .element_bytes = tirx_element_bytes(type),
                        .address_bytes = address_bytes_of(value)};
  buffer.swizzle = buffer.layout.swizzle;
  buffer.layout.swizzle = (tirx_swizzle){0};
  tirx_layout_group(&buffer.layout, &buffer.shape, &buffer.grouping);
  return buffer;
}

// A power of two that divides the distance to any multiple of `divisor` along a dimension.
static int64_t alignment_along(const tirx_buffer *buffer, int dimension, int64_t divisor) {
  int64_t alignment = MAX_ALIGNMENT;
  for (int i = 0; i < buffer->grouping.count; ++i) {
    int64_t weight = buffer->grouping.weights[i], extent = buffer->grouping.digits[i].extent;
    if (buffer->grouping.dimensions[i] != dimension || divisor % (weight * extent) == 0)
      continue;
    int64_t steps = divisor % weight ? 1 : tirx_power_of_two_in(extent, divisor / weight);
    alignment = tirx_power_of_two_in(steps * step_of(buffer, i), alignment);
  }
  return alignment;
}

static int64_t start_alignment(MlirValue value) {
  MlirOperation op = tirx_definition(value);
  if (tirx_is(op, "tile.alloc"))
    return tirx_power_of_two_in(tirx_integer(op, "offset", 0) * address_bytes_of(value),
                                MAX_ALIGNMENT);
  if (tirx_is(op, "tile.reuse"))
    return start_alignment(tirx_operand(op, 0));
  if (!tirx_is(op, "tile.view") && !tirx_is(op, "tile.transpose"))
    return 1;
  tirx_buffer source = describe(tirx_operand(op, 0));
  int64_t alignment = start_alignment(tirx_operand(op, 0));
  for (int d = 0; d + 1 < tirx_operand_count(op); ++d) {
    MlirValue index = tirx_operand(op, d + 1);
    if (!tirx_is_zero(index))
      alignment =
          tirx_min(alignment, alignment_along(&source, d, tirx_index_facts_of(index).divisor));
  }
  return alignment;
}

tirx_buffer tirx_buffer_of(tirx_kernel *k, MlirValue value) {
  tirx_buffer buffer = describe(value);
  buffer.start = tirx_scalar(k, value);
  buffer.alignment = tirx_power_of_two_in(layout_offset(&buffer), start_alignment(value));
  return buffer;
}

int64_t tirx_buffer_distance(const tirx_buffer *buffer, tirx_offset offset) {
  const tirx_grouping *grouping = &buffer->grouping;
  int64_t distance = 0;
  for (int i = 0; i < grouping->count; ++i)
    distance += offset.at[grouping->dimensions[i]] / grouping->weights[i] %
                grouping->digits[i].extent * step_of(buffer, i);
  return distance;
}

static MlirValue address_from(tirx_builder *b, const tirx_buffer *buffer, MlirValue address,
                              tirx_position position) {
  const tirx_grouping *grouping = &buffer->grouping;
  for (int i = 0; i < grouping->count; ++i) {
    int d = grouping->dimensions[i];
    MlirValue digit = tirx_div_by(b, position.at[d], grouping->weights[i]);
    if (grouping->weights[i] * grouping->digits[i].extent < buffer->shape.extents[d])
      digit = tirx_rem_by(b, digit, grouping->digits[i].extent);
    int64_t step = step_of(buffer, i), unit = buffer->address_bytes;
    address = tirx_add(b, address,
                       step % unit ? tirx_div_by(b, tirx_mul_by(b, digit, step), unit)
                                   : tirx_mul_by(b, digit, step / unit));
  }
  return address;
}

MlirValue tirx_buffer_address(tirx_builder *b, const tirx_buffer *buffer, tirx_position position) {
  MlirValue first = tirx_add_by(b, buffer->start, layout_offset(buffer) / buffer->address_bytes);
  return address_from(b, buffer, first, position);
}

MlirValue tirx_shared_pointer(tirx_kernel *k, tirx_builder *b, MlirValue address) {
  return tirx_pointer_add(b, k->shared, address);
}

MlirValue tirx_element_pointer(tirx_kernel *k, tirx_builder *b, const tirx_buffer *buffer,
                               MlirValue address, int64_t distance) {
  tirx_swizzle swizzle = buffer->swizzle;
  if (swizzle.bits) {
    // Whole periods are added after the swizzle, where they become the access's immediate offset.
    int base = swizzle.base + __builtin_ctzll((uint64_t)buffer->element_bytes);
    int64_t period = INT64_C(1) << (base + swizzle.shift + swizzle.bits);
    address = tirx_add_by(b, address, distance % period);
    distance -= distance % period;
    MlirValue mask = tirx_i32(b, ((INT64_C(1) << swizzle.bits) - 1) << base);
    MlirValue twist = tirx_and(b, tirx_div_by(b, address, INT64_C(1) << swizzle.shift), mask);
    address = tirx_binary(b, "arith.xori", address, twist);
  }
  return tirx_shared_pointer(k, b, tirx_add_by(b, address, distance));
}

int64_t tirx_buffer_run(const tirx_buffer *buffer, int dimension, int64_t limit) {
  const tirx_grouping *grouping = &buffer->grouping;
  int64_t run =
      tirx_min(limit, tirx_min(buffer->alignment, TIRX_VECTOR_BYTES) / buffer->element_bytes);
  if (buffer->swizzle.bits)
    run = tirx_min(run, INT64_C(1) << buffer->swizzle.base);
  bool is_contiguous = false;
  for (int i = 0; i < grouping->count; ++i) {
    bool is_lowest = grouping->dimensions[i] == dimension && grouping->weights[i] == 1;
    is_contiguous |= is_lowest && grouping->digits[i].stride == 1;
    run = tirx_power_of_two_in(is_lowest ? grouping->digits[i].extent : grouping->digits[i].stride,
                               tirx_max(run, 1));
  }
  return is_contiguous ? run : 1;
}

static void require_start(tirx_kernel *k, MlirOperation op, int64_t actual, int64_t needed) {
  if (actual < needed)
    tirx_fail(k->run, op, "this buffer must start at a multiple of %lld bytes, not just of %lld",
              (long long)needed, (long long)actual);
}

void tirx_require_aligned(tirx_kernel *k, MlirOperation op, const tirx_buffer *buffer,
                          int64_t alignment) {
  require_start(k, op, buffer->alignment, alignment);
}

// Of a tile.alloc or a tile.reuse, whose author may have stated the offset.
static void require_suitable_offset(tirx_kernel *k, MlirOperation op) {
  MlirValue buffer = tirx_result(op, 0);
  if (tirx_space_of(buffer) != TIRX_SPACE_SHARED)
    return;
  int64_t needed = tirx_least_alignment(tirx_type(buffer));
  int64_t offset = tirx_integer(tirx_definition(tirx_root(buffer)), "offset", 0);
  require_start(k, op, tirx_power_of_two_in(offset, needed), needed);
}

void tirx_lower_alloc(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue buffer = tirx_result(op, 0);
  bool is_shared = tirx_space_of(buffer) == TIRX_SPACE_SHARED;
  int64_t offset = tirx_integer(op, "offset", -1);
  int64_t limit = tirx_integer(k->launch, is_shared ? "shared_bytes" : "tensor_columns", 0);
  if (offset < 0 || offset > limit - tirx_footprint(tirx_type(buffer)))
    tirx_fail(k->run, op,
              "this buffer has no place within its launch's memory; run --tirx-allocate");
  require_suitable_offset(k, op);
  tirx_bind_scalar(k, buffer,
                   is_shared ? tirx_i32(b, offset) : tirx_add_by(b, k->tensor_memory, offset));
}

void tirx_lower_reuse(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  (void)b;
  tirx_require_room(k->run, op);
  require_suitable_offset(k, op);
  tirx_bind_scalar(k, tirx_result(op, 0), tirx_scalar(k, tirx_operand(op, 0)));
}

void tirx_lower_view(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  tirx_buffer source = tirx_buffer_of(k, tirx_operand(op, 0));
  tirx_position position = {0};
  for (int d = 0; d < source.shape.rank; ++d) {
    MlirValue index = tirx_operand(op, d + 1);
    position.at[d] = tirx_cast(b, tirx_scalar(k, index), tirx_integer_type(b, 32));
  }
  tirx_layout expected, stated = tirx_layout_of(tirx_type(tirx_result(op, 0)));
  if (!tirx_layout_of_view(op, &expected) || !tirx_layout_equal(&expected, &stated))
    tirx_fail(k->run, op, "this view's layout is not that of the part of the buffer that it names");
  tirx_bind_scalar(k, tirx_result(op, 0), address_from(b, &source, source.start, position));
}
