// Reads Python's arrays and numbers.

#ifndef TIRX_PYTHON_ARRAYS_H
#define TIRX_PYTHON_ARRAYS_H

#include <Python.h>

#include "dlpack.h"
#include "tirx/runtime.h"

/// An array. It holds its own extents, since a framework lends them only until Python runs again.
typedef struct array {
  void *data;
  tirx_element_type element;
  int32_t rank;
  int64_t sizes[TIRX_MAX_BUFFER_RANK], strides[TIRX_MAX_BUFFER_RANK];
} array;

/// Fails for an element type or a rank that tirx lacks.
bool array_from_tensor(const dlpack_tensor *tensor, array *out_array);

/// The axis along which elements are adjacent, preferring the last; -1 if there is none.
int array_unit_axis(const array *buffer);

/// The exchange API of an object's type, or NULL. Raises nothing.
const dlpack_exchange *exchange_of(PyObject *object);

/// Converts a bool, int or float. Fails, raising nothing, if `element` cannot hold it.
bool scalar_from_number(PyObject *number, tirx_element_type element, int64_t *out_bits);

PyObject *tuple_of(int count, const int64_t *values);

#endif
