// An array on a device, as a strided view with guard bytes before, between and after its elements.

#ifndef TIRX_RUN_GUARDED_BUFFER_H
#define TIRX_RUN_GUARDED_BUFFER_H

#include "array.h"

/// The caller fills the first group of fields, and starts the rest from zero.
typedef struct tirx_guarded_buffer {
  const char *name;
  tirx_array array;
  int64_t offset; ///< in elements, from an address aligned to 256 bytes
  int64_t strides[TIRX_MAX_BUFFER_RANK];
  bool is_written;
  bool is_poisoned; ///< starts with no value, rather than with the array's

  tirx_array image; ///< the bytes that were uploaded
  size_t first_byte;
  size_t span; ///< from there to just past the last element
  char *memory;
  uint8_t *states; ///< the simulator's, from the first element on
} tirx_guarded_buffer;

tirx_error *tirx_guarded_buffer_upload(tirx_guarded_buffer *buffer, tirx_device *device);
tirx_view tirx_guarded_buffer_view(const tirx_guarded_buffer *buffer);

/// Reads a written buffer back into its array. Fails if any other byte has changed.
tirx_error *tirx_guarded_buffer_download(tirx_guarded_buffer *buffer, tirx_device *device);

/// After a download, fails if an element still has no value. The simulator knows; on a GPU this
/// looks for the poison, which tells only for floats, and only if no input holds the same NaN.
tirx_error *tirx_guarded_buffer_check_filled(const tirx_guarded_buffer *buffer,
                                             bool inputs_hold_poison);
bool tirx_guarded_buffer_holds_poison(const tirx_guarded_buffer *buffer);

void tirx_guarded_buffer_clear(tirx_guarded_buffer *buffer, tirx_device *device);

#endif
