// A program loaded on a GPU, as a launcher calls it.

#ifndef TIRX_PYTHON_TARGET_H
#define TIRX_PYTHON_TARGET_H

#include "arrays.h"

/// Calls with more of either take the path through Python.
enum { MAX_PARAMETERS = 64, MAX_RESULTS = 16 };

/// A call, by the position of each parameter. All its arrays are one framework's, on one GPU.
typedef struct bound_call {
  Py_ssize_t count;
  PyObject *values[MAX_PARAMETERS]; ///< borrowed
  bool is_array[MAX_PARAMETERS];
  array arrays[MAX_PARAMETERS];
  const dlpack_exchange *exchange;
  int32_t device;
} bound_call;

/// A capsule, from what Launcher._prepare returned; or None if the program is beyond the limits.
PyObject *target_create(PyObject *description);

/// Returns what the call returns. NULL with no exception means that nothing was enqueued, because
/// the arguments are wrong.
PyObject *target_launch(PyObject *capsule, const bound_call *call);

#endif
