#include "guarded_buffer.h"

#include "runtime/element.h"
#include "runtime/error.h"
#include "runtime/simulated_device.h"
#include "sim/sim.h"

#include <string.h>

enum {
  GUARD_BYTES = 4096,
  MAX_FILLED_GAP_BYTES = 64 << 20,
  // A NaN in every float type. It also surrounds inputs, so that a stray read spoils the result.
  POISON = 0xFF,
  // Differs from the poison, so that a stray copy of an input's guard shows.
  OUTPUT_GUARD = 0xA5,
};

static tirx_error *measure(tirx_guarded_buffer *buffer) {
  const tirx_array *array = &buffer->array;
  size_t element_size = tirx_element_size(array->element);
  int64_t span = array->count > 0;
  bool overflows = false;
  for (int axis = 0; array->count && axis < array->rank; ++axis) {
    int64_t reach = 0;
    overflows |= __builtin_mul_overflow(array->sizes[axis] - 1, buffer->strides[axis], &reach);
    overflows |= __builtin_add_overflow(span, reach, &span);
  }
  if (overflows || span > INT64_MAX / 32 || buffer->offset > INT64_MAX / 32)
    return tirx_error_format("its view does not fit in memory");
  buffer->first_byte = GUARD_BYTES + (size_t)buffer->offset * element_size;
  buffer->span = (size_t)span * element_size;
  return NULL;
}

static void place_elements(tirx_guarded_buffer *buffer, char *first_element) {
  if (buffer->is_poisoned) {
    tirx_array_mark(&buffer->array, first_element, buffer->strides, POISON);
    return;
  }
  tirx_array_scatter(&buffer->array, first_element, buffer->strides);
  // Elements that share an address keep the last value, and --accuracy must see the same.
  tirx_array_gather(&buffer->array, first_element, buffer->strides);
}

static tirx_error *upload_image(tirx_guarded_buffer *buffer, tirx_device *device, size_t size) {
  TIRX_RETURN_IF_ERROR(
      tirx_array_create(TIRX_ELEMENT_U8, 1, &(int64_t){(int64_t)size}, &buffer->image));
  memset(buffer->image.data, buffer->is_written ? OUTPUT_GUARD : POISON, size);
  place_elements(buffer, buffer->image.data + buffer->first_byte);
  return tirx_device_write(device, buffer->memory, buffer->image.data, size);
}

tirx_error *tirx_guarded_buffer_upload(tirx_guarded_buffer *buffer, tirx_device *device) {
  TIRX_RETURN_IF_ERROR(measure(buffer));
  size_t size = buffer->first_byte + buffer->span + GUARD_BYTES;
  void *memory = NULL;
  TIRX_RETURN_IF_ERROR(tirx_device_allocate(device, size, &memory));
  buffer->memory = memory;
  char *first_element = buffer->memory + buffer->first_byte;

  // Vast gaps in simulated memory, which is the host's, stay untouched and so take no room. They
  // are then undefined: reading one is a finding, and writing one shows in its state.
  bool is_simulated = !tirx_device_arch(device);
  if (is_simulated && size > tirx_array_bytes(&buffer->array) + MAX_FILLED_GAP_BYTES)
    place_elements(buffer, first_element);
  else
    TIRX_RETURN_IF_ERROR(upload_image(buffer, device, size));
  if (!is_simulated)
    return NULL;

  buffer->states =
      tirx_simulator_expose(device, first_element, buffer->span, buffer->name, !buffer->is_written);
  if (buffer->image.data)
    memset(buffer->states, TIRX_SIM_BYTE_FORBIDDEN, buffer->span);
  tirx_array_mark(&buffer->array, (char *)buffer->states, buffer->strides,
                  buffer->is_poisoned ? TIRX_SIM_BYTE_UNDEFINED : TIRX_SIM_BYTE_DEFINED);
  return NULL;
}

tirx_view tirx_guarded_buffer_view(const tirx_guarded_buffer *buffer) {
  return (tirx_view){.data = buffer->memory ? buffer->memory + buffer->first_byte : NULL,
                     .element = buffer->array.element,
                     .rank = buffer->array.rank,
                     .sizes = buffer->array.sizes,
                     .strides = buffer->strides};
}

static tirx_error *stray_write(const tirx_guarded_buffer *buffer, ptrdiff_t position) {
  return tirx_error_format("the program wrote %s, at byte %td from the first element",
                           buffer->is_written ? "outside it" : "to it, though it is an input",
                           position);
}

static tirx_error *check_unchanged(const tirx_guarded_buffer *buffer, const tirx_array *image) {
  if (memcmp(image->data, buffer->image.data, image->count) == 0)
    return NULL;
  size_t index = 0;
  while (image->data[index] == buffer->image.data[index])
    ++index;
  return stray_write(buffer, (ptrdiff_t)index - (ptrdiff_t)buffer->first_byte);
}

static tirx_error *download_without_image(tirx_guarded_buffer *buffer) {
  if (!buffer->is_written)
    return NULL; // the simulator refuses any write to it
  tirx_array *array = &buffer->array;
  tirx_array_gather(array, buffer->memory + buffer->first_byte, buffer->strides);

  // With the elements' own states set aside, any defined byte is in a gap.
  tirx_array element_states;
  TIRX_RETURN_IF_ERROR(
      tirx_array_create(array->element, array->rank, array->sizes, &element_states));
  char *states = (char *)buffer->states;
  tirx_array_gather(&element_states, states, buffer->strides);
  tirx_array_mark(array, states, buffer->strides, TIRX_SIM_BYTE_UNDEFINED);
  const char *stray = memchr(states, TIRX_SIM_BYTE_DEFINED, buffer->span);
  tirx_array_scatter(&element_states, states, buffer->strides);
  tirx_array_clear(&element_states);
  return stray ? stray_write(buffer, stray - states) : NULL;
}

tirx_error *tirx_guarded_buffer_download(tirx_guarded_buffer *buffer, tirx_device *device) {
  if (!buffer->image.data)
    return download_without_image(buffer);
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

/// The poison is a NaN that arithmetic never gives, but in 8 bits it is also a negative overflow.
static bool shows_poison(const tirx_array *array) {
  return tirx_element_is_float(array->element) && tirx_element_size(array->element) > 1;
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
  } else if (shows_poison(array) && !inputs_hold_poison) {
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
