// A dense row-major array in host memory.

#ifndef TIRX_RUN_ARRAY_H
#define TIRX_RUN_ARRAY_H

#include "runtime/binding.h"

/// Start from {0}; tirx_array_clear is always safe.
typedef struct tirx_array {
  tirx_element_type element;
  int rank;
  int64_t sizes[TIRX_MAX_BUFFER_RANK];
  size_t count;
  char *data;
} tirx_array;

/// The elements are zero.
tirx_error *tirx_array_create(tirx_element_type element, int rank, const int64_t *sizes,
                              tirx_array *out_array);
void tirx_array_clear(tirx_array *array);

size_t tirx_array_bytes(const tirx_array *array);
char *tirx_array_at(const tirx_array *array, size_t index);
double tirx_array_number(const tirx_array *array, size_t index);
/// The coordinates of an element, such as "3, 17".
tirx_shape_text tirx_array_position(const tirx_array *array, size_t index);

/// Changes the element type in place, by the rules of tirx_number_convert.
tirx_error *tirx_array_convert(tirx_array *array, tirx_element_type element);

/// Floats are standard normal, integers uniform in [0, 100), and booleans even.
void tirx_array_randomize(tirx_array *array, uint64_t seed);

/// Copy between the array and memory whose element (i, j, ...) lies at
/// `memory + (i * strides[0] + j * strides[1] + ...) * element size`.
void tirx_array_gather(tirx_array *array, const char *memory, const int64_t *strides);
void tirx_array_scatter(const tirx_array *array, char *memory, const int64_t *strides);
/// Sets every byte that tirx_array_scatter would write.
void tirx_array_mark(const tirx_array *array, char *memory, const int64_t *strides, int byte);

#endif
