#include "runtime/tensor_map.h"

#include "runtime/error.h"

#include <inttypes.h>

// From the documentation of cuTensorMapEncodeTiled.
enum { ALIGNMENT = 16, MAX_BOX = 256, L2_PROMOTION_128_BYTES = 2 };
static const int64_t max_size = INT64_C(1) << 32;
static const int64_t byte_stride_limit = INT64_C(1) << 40;

/// A copy needs only the width; the rest matters to reductions.
static uint32_t data_type_of(tirx_element_type element) {
  enum { UINT8, UINT16, UINT32, INT32, UINT64, INT64, FLOAT16, FLOAT32, FLOAT64, BFLOAT16 };
  switch (element) {
  case TIRX_ELEMENT_I16:
  case TIRX_ELEMENT_U16:
    return UINT16;
  case TIRX_ELEMENT_U32:
    return UINT32;
  case TIRX_ELEMENT_I32:
    return INT32;
  case TIRX_ELEMENT_U64:
    return UINT64;
  case TIRX_ELEMENT_I64:
    return INT64;
  case TIRX_ELEMENT_F16:
    return FLOAT16;
  case TIRX_ELEMENT_F32:
    return FLOAT32;
  case TIRX_ELEMENT_F64:
    return FLOAT64;
  case TIRX_ELEMENT_BF16:
    return BFLOAT16;
  default:
    return UINT8;
  }
}

static tirx_error *resolve_dimension(const tirx_plan_tensor_map *map, const tirx_plan_value *slots,
                                     int axis, tirx_tensor_map *out_map) {
  int64_t element_size = (int64_t)tirx_element_size(map->element);
  int64_t size = slots[map->sizes[axis]].value;
  int64_t stride = slots[map->strides[axis]].value;
  int64_t box = slots[map->box[axis]].value;
  if (!slots[map->sizes[axis]].is_known || !slots[map->strides[axis]].is_known)
    return tirx_error_format("its size or stride is undefined");
  if (size < 1 || size > max_size)
    return tirx_error_format("size %" PRId64 " is not between 1 and 2^32", size);
  if (box < 1 || box > MAX_BOX)
    return tirx_error_format("box size %" PRId64 " is not between 1 and %d", box, MAX_BOX);

  int index = map->rank - 1 - axis;
  out_map->sizes[index] = (uint64_t)size;
  out_map->box[index] = (uint32_t)box;
  if (index == 0) {
    int64_t box_bytes = box * element_size;
    if (size > 1 && stride != 1)
      return tirx_error_format("the innermost stride is %" PRId64 ", not 1", stride);
    if (box_bytes % ALIGNMENT || (map->swizzle_bytes && box_bytes > map->swizzle_bytes))
      return tirx_error_format("a box row of %" PRId64 " bytes must be a multiple of %d, and no "
                               "wider than the swizzle",
                               box_bytes, ALIGNMENT);
    return NULL;
  }

  bool is_legal = stride >= 0 && stride < byte_stride_limit / element_size &&
                  stride * element_size % ALIGNMENT == 0;
  if (!is_legal && size > 1)
    return tirx_error_format("a stride of %" PRId64 " elements is not a multiple of %d bytes "
                             "below 2^40",
                             stride, ALIGNMENT);
  // No address depends on the stride of a single row, but the driver checks it all the same.
  out_map->byte_strides[index - 1] = is_legal ? (uint64_t)(stride * element_size) : ALIGNMENT;
  return NULL;
}

tirx_error *tirx_tensor_map_resolve(const tirx_plan_tensor_map *map, const tirx_plan_value *slots,
                                    tirx_tensor_map *out_map) {
  *out_map = (tirx_tensor_map){
      .data_type = data_type_of(map->element),
      .swizzle = map->swizzle_bytes == 128 ? 3 : (uint32_t)map->swizzle_bytes / 32,
      .l2_promotion = L2_PROMOTION_128_BYTES,
      .rank = (uint32_t)map->rank,
      .address = (uint64_t)slots[map->address].value,
  };
  for (int axis = 0; axis < map->rank; ++axis) {
    tirx_error *error = resolve_dimension(map, slots, axis, out_map);
    if (error)
      return tirx_error_within(error, "tensor map %s, dimension %d", map->name, axis);
  }
  if (!out_map->address || out_map->address % ALIGNMENT)
    return tirx_error_format("tensor map %s: the address is null or not aligned to %d bytes",
                             map->name, ALIGNMENT);
  return NULL;
}
