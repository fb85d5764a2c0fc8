#include "guarded_buffer.h"

#include "runtime/element.h"
#include "runtime/error.h"
#include "runtime/simulated_device.h"
#include "sim/sim.h"

#include <string.h>

enum {
  GUARD_BYTES = 4096,
  // A NaN in every float type. It also surrounds inputs, so that a stray read spoils the result.
  POISON = 0xFF,
  // Differs from the poison, so that a stray copy of an input's guard shows.
  OUTPUT_GUARD = 0xA5,
};

static tirx_error *create_image(tirx_guarded_buffer *buffer) {
  const tirx_array *array = &buffer->array;
  int64_t element_size = (int64_t)tirx_element_size(array->element);
  int64_t bytes = buffer->offset;
  bool overflows = false;
  for (int axis = 0; array->count && axis < array->rank; ++axis) {
    int64_t reach = 0;
    overflows |= __builtin_mul_overflow(array->sizes[axis] - 1, buffer->strides[axis], &reach);
    overflows |= __builtin_add_overflow(bytes, reach, &bytes);
  }
  if (overflows || bytes > INT64_MAX / 16)
    return tirx_error_format("its view does not fit in memory");
  bytes = (bytes + (array->count > 0)) * element_size + GUARD_BYTES + GUARD_BYTES;
  buffer->first_byte = GUARD_BYTES + (size_t)(buffer->offset * element_size);
  return tirx_array_create(TIRX_ELEMENT_U8, 1, &bytes, &buffer->image);
}

tirx_error *tirx_guarded_buffer_upload(tirx_guarded_buffer *buffer, tirx_device *device) {
  TIRX_RETURN_IF_ERROR(create_image(buffer));
  size_t size = buffer->image.count;
  char *elements = buffer->image.data + buffer->first_byte;
  memset(buffer->image.data, buffer->is_written ? OUTPUT_GUARD : POISON, size);
  if (buffer->is_poisoned)
    tirx_array_mark(&buffer->array, elements, buffer->strides, POISON);
  else
    tirx_array_scatter(&buffer->array, elements, buffer->strides);

  void *memory = NULL;
  TIRX_RETURN_IF_ERROR(tirx_device_allocate(device, size, &memory));
  buffer->memory = memory;
  TIRX_RETURN_IF_ERROR(tirx_device_write(device, memory, buffer->image.data, size));
  if (tirx_device_arch(device))
    return NULL;
  size_t span = size - buffer->first_byte - GUARD_BYTES;
  uint8_t *states = tirx_simulator_expose(device, buffer->memory + buffer->first_byte, span,
                                          buffer->name, !buffer->is_written);
  memset(states, TIRX_SIM_BYTE_FORBIDDEN, span);
  tirx_array_mark(&buffer->array, (char *)states, buffer->strides,
                  buffer->is_poisoned ? TIRX_SIM_BYTE_UNDEFINED : TIRX_SIM_BYTE_DEFINED);
  buffer->states = states;
  return NULL;
}

tirx_view tirx_guarded_buffer_view(const tirx_guarded_buffer *buffer) {
  return (tirx_view){.data = buffer->memory ? buffer->memory + buffer->first_byte : NULL,
                     .element = buffer->array.element,
                     .rank = buffer->array.rank,
                     .sizes = buffer->array.sizes,
                     .strides = buffer->strides};
}

static tirx_error *check_unchanged(const tirx_guarded_buffer *buffer, const tirx_array *image) {
  if (memcmp(image->data, buffer->image.data, image->count) == 0)
    return NULL;
  size_t index = 0;
  while (image->data[index] == buffer->image.data[index])
    ++index;
  return tirx_error_format("the program wrote %s, at byte %td from the first element",
                           buffer->is_written ? "outside it" : "to it, though it is an input",
                           (ptrdiff_t)index - (ptrdiff_t)buffer->first_byte);
}

tirx_error *tirx_guarded_buffer_download(tirx_guarded_buffer *buffer, tirx_device *device) {
  tirx_array image;
  TIRX_RETURN_IF_ERROR(tirx_array_create(TIRX_ELEMENT_U8, 1, buffer->image.sizes, &image));
  tirx_error *error = tirx_device_read(device, buffer->memory, image.count, image.data);
  if (!error && buffer->is_written) {
    tirx_array_gather(&buffer->array, image.data + buffer->first_byte, buffer->strides);
    tirx_array_scatter(&buffer->array, buffer->image.data + buffer->first_byte, buffer->strides);
  }
  if (!error)
    error = check_unchanged(buffer, &image);
  tirx_array_clear(&image);
  return error;
}

/// The first element whose bytes all equal `byte`, or the count.
static size_t find_uniform_element(const tirx_array *array, int byte) {
  char pattern[sizeof(int64_t)];
  memset(pattern, byte, sizeof pattern);
  size_t size = tirx_element_size(array->element);
  size_t index = 0;
  for (const char *data = array->data; index < array->count; ++index, data += size)
    if (*data == *pattern && memcmp(data, pattern, size) == 0)
      break;
  return index;
}

bool tirx_guarded_buffer_holds_poison(const tirx_guarded_buffer *buffer) {
  return tirx_element_is_float(buffer->array.element) &&
         find_uniform_element(&buffer->array, POISON) < buffer->array.count;
}

tirx_error *tirx_guarded_buffer_check_filled(const tirx_guarded_buffer *buffer,
                                             bool inputs_hold_poison) {
  const tirx_array *array = &buffer->array;
  size_t index = array->count;
  if (buffer->states) {
    tirx_array states;
    TIRX_RETURN_IF_ERROR(tirx_array_create(array->element, array->rank, array->sizes, &states));
    tirx_array_gather(&states, (const char *)buffer->states, buffer->strides);
    index = find_uniform_element(&states, TIRX_SIM_BYTE_UNDEFINED);
    tirx_array_clear(&states);
  } else if (tirx_element_is_float(array->element) && !inputs_hold_poison) {
    index = find_uniform_element(array, POISON);
  }
  if (index == array->count)
    return NULL;
  return tirx_error_format("element [%s] was never written",
                           tirx_array_position(array, index).text);
}

void tirx_guarded_buffer_clear(tirx_guarded_buffer *buffer, tirx_device *device) {
  tirx_device_free(device, buffer->memory);
  tirx_array_clear(&buffer->array);
  tirx_array_clear(&buffer->image);
}
