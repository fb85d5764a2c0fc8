#include "target.h"

#include <stdlib.h>
#include <string.h>

/// What a call must allocate. It follows from its arguments' extents and scalars.
typedef struct needs {
  size_t workspace_size;
  int64_t result_sizes[MAX_RESULTS][TIRX_MAX_BUFFER_RANK];
} needs;

typedef struct target {
  const tirx_program *program; ///< what is loaded on a GPU lives as long as the process
  const tirx_executable *executable;
  PyObject *allocate; ///< (shape, element) -> array
  PyObject *fail;     ///< (message) raises
  size_t argument_count, result_count;
  uint8_t positions[MAX_PARAMETERS]; ///< of each of the program's arguments in the call

  bool has_latest;
  needs latest_needs;
  array latest[]; ///< the arguments that they are for; a scalar's bits are its first size
} target;

static void destroy(PyObject *capsule) {
  target *self = PyCapsule_GetPointer(capsule, NULL);
  Py_DECREF(self->allocate);
  Py_DECREF(self->fail);
  free(self);
}

PyObject *target_create(PyObject *description) {
  unsigned long long program = 0, executable = 0;
  PyObject *positions = NULL, *allocate = NULL, *fail = NULL;
  if (!PyArg_ParseTuple(description, "KKSOO", &program, &executable, &positions, &allocate, &fail))
    return NULL;
  target value = {(const tirx_program *)program, (const tirx_executable *)executable, allocate,
                  fail};
  value.argument_count = (size_t)PyBytes_Size(positions);
  value.result_count = tirx_program_result_count(value.program);
  if (value.argument_count != tirx_program_argument_count(value.program) ||
      value.argument_count > MAX_PARAMETERS || value.result_count > MAX_RESULTS)
    Py_RETURN_NONE;
  memcpy(value.positions, PyBytes_AsString(positions), value.argument_count);

  target *self = calloc(1, sizeof *self + value.argument_count * sizeof *self->latest);
  if (!self)
    return PyErr_NoMemory();
  *self = value;
  PyObject *capsule = PyCapsule_New(self, NULL, destroy);
  if (!capsule) {
    free(self);
    return NULL;
  }
  Py_INCREF(allocate);
  Py_INCREF(fail);
  return capsule;
}

static tirx_view view_of(const array *buffer) {
  return (tirx_view){buffer->data, buffer->element, buffer->rank, buffer->sizes, buffer->strides};
}

static bool view_arguments(const target *self, const bound_call *call, int64_t *out_scalars,
                           tirx_view *out_views) {
  for (size_t index = 0; index < self->argument_count; ++index) {
    const tirx_parameter *parameter = tirx_program_argument(self->program, index);
    int position = self->positions[index];
    if (parameter->is_scalar == call->is_array[position])
      return false;
    if (!parameter->is_scalar)
      out_views[index] = view_of(&call->arrays[position]);
    else if (scalar_from_number(call->values[position], parameter->element, &out_scalars[index]))
      out_views[index] = (tirx_view){&out_scalars[index], parameter->element};
    else
      return false;
  }
  return true;
}

static bool replace(int64_t *remembered, int64_t value) {
  bool differs = *remembered != value;
  *remembered = value;
  return differs;
}

/// Asks the plan only if the arguments differ from the latest ones in more than their addresses.
static bool update_needs(target *self, const tirx_view *arguments, const int64_t *scalars) {
  bool differs = !self->has_latest;
  for (size_t index = 0; index < self->argument_count; ++index) {
    const tirx_view *view = &arguments[index];
    array *latest = &self->latest[index];
    if (!view->sizes) {
      differs |= replace(&latest->sizes[0], scalars[index]);
      continue;
    }
    for (int axis = 0; axis < view->rank; ++axis) {
      differs |= replace(&latest->sizes[axis], view->sizes[axis]);
      differs |= replace(&latest->strides[axis], view->strides[axis]);
    }
  }
  if (!differs)
    return true;
  tirx_error *error = tirx_executable_workspace_size(
      self->executable, arguments, self->argument_count, &self->latest_needs.workspace_size);
  for (size_t index = 0; !error && index < self->result_count; ++index)
    error = tirx_program_result_sizes(self->program, arguments, self->argument_count, index,
                                      self->latest_needs.result_sizes[index]);
  self->has_latest = !error;
  tirx_error_destroy(error);
  return self->has_latest;
}

/// Sets `out_array`'s strides and data, from its element and sizes. Returns their owner.
static PyObject *allocate(const target *self, const bound_call *call, array *out_array) {
  PyObject *shape = tuple_of(out_array->rank, out_array->sizes);
  PyObject *owner = shape ? PyObject_CallFunction(self->allocate, "Ns", shape,
                                                  tirx_element_name(out_array->element))
                          : NULL;
  dlpack_tensor tensor;
  if (!owner ||
      (exchange_of(owner) == call->exchange && call->exchange->borrow(owner, &tensor) == 0 &&
       array_from_tensor(&tensor, out_array)))
    return owner;
  Py_DECREF(owner);
  return NULL;
}

static bool enqueue(const target *self, const bound_call *call, tirx_call *launch) {
  if (call->exchange->current_stream(DLPACK_CUDA, call->device, &launch->stream) != 0)
    return false;
  PyThreadState *thread = PyEval_SaveThread(); // the driver blocks when its queue is full
  tirx_error *error = tirx_executable_launch(self->executable, launch);
  PyEval_RestoreThread(thread);
  if (!error)
    return true;
  Py_XDECREF(PyObject_CallFunction(self->fail, "y", tirx_error_message(error)));
  tirx_error_destroy(error);
  return false;
}

static PyObject *pack_results(size_t count, PyObject *const *results) {
  if (count < 2)
    return Py_NewRef(count ? results[0] : Py_None);
  PyObject *tuple = PyTuple_New((Py_ssize_t)count);
  for (size_t index = 0; tuple && index < count; ++index)
    PyTuple_SetItem(tuple, (Py_ssize_t)index, Py_NewRef(results[index]));
  return tuple;
}

PyObject *target_launch(PyObject *capsule, const bound_call *call) {
  target *self = PyCapsule_GetPointer(capsule, NULL);
  int64_t scalars[MAX_PARAMETERS];
  tirx_view arguments[MAX_PARAMETERS];
  if (!view_arguments(self, call, scalars, arguments) || !update_needs(self, arguments, scalars))
    return NULL;

  // The results, then the workspace. Another thread may change the needs once Python allocates.
  array buffers[MAX_RESULTS + 1];
  size_t result_count = self->result_count, buffer_count = result_count;
  for (size_t index = 0; index < result_count; ++index) {
    const tirx_parameter *result = tirx_program_result(self->program, index);
    buffers[index] = (array){.element = result->element, .rank = result->rank};
    memcpy(buffers[index].sizes, self->latest_needs.result_sizes[index], sizeof buffers->sizes);
  }
  tirx_view results[MAX_RESULTS + 1];
  tirx_call launch = {arguments, self->argument_count, results, result_count,
                      .workspace_size = self->latest_needs.workspace_size};
  if (launch.workspace_size)
    buffers[buffer_count++] = (array){NULL, TIRX_ELEMENT_U8, 1, {(int64_t)launch.workspace_size}};

  PyObject *owners[MAX_RESULTS + 1], *returned = NULL;
  size_t allocated = 0;
  for (; allocated < buffer_count; ++allocated) {
    owners[allocated] = allocate(self, call, &buffers[allocated]);
    if (!owners[allocated])
      break;
    results[allocated] = view_of(&buffers[allocated]);
  }
  launch.workspace = launch.workspace_size ? buffers[result_count].data : NULL;
  if (allocated == buffer_count && enqueue(self, call, &launch))
    returned = pack_results(result_count, owners);
  while (allocated)
    Py_DECREF(owners[--allocated]);
  return returned;
}
