#include "launcher.h"

#include "target.h"

#include <string.h>

enum { KIND_SHAPED = 's', KIND_CONSTANT = 'c' };
enum { MAX_WORDS = 512 };

typedef struct launcher {
  PyObject base;
  PyObject *positions; ///< of each parameter, by name
  PyObject *defaults;  ///< by position; Ellipsis where there is none
  PyObject *targets;   ///< by the key of a call; None where Python must run it
  Py_ssize_t count;
  char kinds[MAX_PARAMETERS];
} launcher;

/// Everything about a call that can choose its program, but for the values of constants.
typedef struct signature {
  size_t count;
  int64_t words[MAX_WORDS];
} signature;

static void add_word(signature *key, int64_t word) {
  if (key->count < MAX_WORDS)
    key->words[key->count] = word;
  ++key->count;
}

/// Tells apart constants that Python takes for equal, such as 1 and True, or 0.0 and -0.0.
static void add_constant(signature *key, PyObject *value) {
  add_word(key, (intptr_t)Py_TYPE(value));
  if (PyFloat_Check(value)) {
    int64_t bits = 0;
    scalar_from_number(value, TIRX_ELEMENT_F64, &bits);
    add_word(key, bits);
  }
  Py_ssize_t count = PyTuple_Check(value) ? PyTuple_Size(value) : 0;
  for (Py_ssize_t index = 0; index < count && key->count <= MAX_WORDS; ++index)
    add_constant(key, PyTuple_GetItem(value, index));
}

static bool add_array(signature *key, bound_call *call, Py_ssize_t position, bool is_shaped) {
  const dlpack_exchange *exchange = exchange_of(call->values[position]);
  dlpack_tensor tensor;
  array *buffer = &call->arrays[position];
  if (!exchange || exchange->borrow(call->values[position], &tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  if (tensor.device_type != DLPACK_CUDA || !array_from_tensor(&tensor, buffer) ||
      (call->exchange && (call->exchange != exchange || call->device != tensor.device_id)))
    return false;
  call->exchange = exchange;
  call->device = tensor.device_id;
  // Negative, and so unlike the address of a type.
  add_word(key,
           ~(int64_t)(buffer->element << 16 | buffer->rank << 8 | (array_unit_axis(buffer) + 1)));
  for (int axis = 0; is_shaped && axis < buffer->rank; ++axis)
    add_word(key, buffer->sizes[axis]);
  return true;
}

static bool bind(const launcher *self, PyObject *arguments, PyObject *keywords,
                 bound_call *out_call) {
  Py_ssize_t given = PyTuple_Size(arguments);
  if (given < 0 || given > self->count)
    return false;
  out_call->count = self->count;
  for (Py_ssize_t index = 0; index < out_call->count; ++index)
    out_call->values[index] = PyTuple_GetItem(index < given ? arguments : self->defaults, index);
  PyObject *name = NULL, *value = NULL;
  for (Py_ssize_t cursor = 0; keywords && PyDict_Next(keywords, &cursor, &name, &value);) {
    PyObject *found = PyDict_GetItem(self->positions, name);
    Py_ssize_t position = found ? PyLong_AsSsize_t(found) : -1;
    if (position < given || position >= out_call->count)
      return false;
    out_call->values[position] = value;
  }
  return true;
}

/// Reads the call's arrays. Returns NULL, perhaps with an exception, if Python must run the call.
static PyObject *key_of(const launcher *self, bound_call *call) {
  signature key;
  key.count = 0;
  call->exchange = NULL;
  Py_ssize_t constant_count = 0;
  for (Py_ssize_t position = 0; position < call->count; ++position) {
    PyObject *value = call->values[position];
    bool is_constant = self->kinds[position] == KIND_CONSTANT;
    constant_count += is_constant;
    call->is_array[position] = !is_constant && value != Py_None && !PyLong_CheckExact(value) &&
                               !PyFloat_CheckExact(value) && !PyBool_Check(value);
    if (is_constant)
      add_constant(&key, value);
    else if (!call->is_array[position])
      add_word(&key, (intptr_t)Py_TYPE(value));
    else if (!add_array(&key, call, position, self->kinds[position] == KIND_SHAPED))
      return NULL;
  }
  if (!call->exchange)
    return NULL;
  add_word(&key, (intptr_t)call->exchange);
  add_word(&key, call->device);
  size_t size = key.count * sizeof *key.words;
  PyObject *words = size <= sizeof key.words
                        ? PyBytes_FromStringAndSize((const char *)key.words, (Py_ssize_t)size)
                        : NULL;
  if (!words || !constant_count)
    return words;

  PyObject *tuple = PyTuple_New(constant_count + 1);
  if (tuple)
    PyTuple_SetItem(tuple, constant_count, Py_NewRef(words));
  Py_DECREF(words);
  for (Py_ssize_t position = 0; tuple && position < call->count; ++position)
    if (self->kinds[position] == KIND_CONSTANT)
      PyTuple_SetItem(tuple, --constant_count, Py_NewRef(call->values[position]));
  return tuple;
}

static PyObject *call_method(PyObject *self, const char *name, PyObject *arguments,
                             PyObject *keywords) {
  return PyObject_CallMethod(self, name, "OO", arguments, keywords ? keywords : Py_None);
}

static PyObject *find_target(launcher *self, PyObject *key, PyObject *arguments,
                             PyObject *keywords) {
  PyObject *target = PyDict_GetItemWithError(self->targets, key);
  if (target)
    return Py_NewRef(target);
  if (PyErr_Occurred()) { // Python names the constant that cannot be hashed
    PyErr_Clear();
    Py_RETURN_NONE;
  }
  PyObject *description = call_method(&self->base, "_prepare", arguments, keywords);
  if (!description)
    return NULL;
  target = description == Py_None ? Py_NewRef(Py_None) : target_create(description);
  Py_DECREF(description);
  if (target && PyDict_SetItem(self->targets, key, target) != 0)
    Py_CLEAR(target);
  return target;
}

static PyObject *launcher_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
  launcher *self = (launcher *)object;
  bound_call call;
  PyObject *key =
      self->targets && bind(self, arguments, keywords, &call) ? key_of(self, &call) : NULL;
  PyObject *target = key ? find_target(self, key, arguments, keywords) : NULL;
  PyObject *result = target && target != Py_None ? target_launch(target, &call) : NULL;
  Py_XDECREF(key);
  Py_XDECREF(target);
  return result || PyErr_Occurred() ? result : call_method(object, "_run", arguments, keywords);
}

static int launcher_clear(PyObject *object) {
  launcher *self = (launcher *)object;
  Py_CLEAR(self->targets);
  Py_CLEAR(self->positions);
  Py_CLEAR(self->defaults);
  return 0;
}

static int launcher_initialize(PyObject *object, PyObject *arguments, PyObject *keywords) {
  (void)keywords;
  launcher *self = (launcher *)object;
  const char *kinds = NULL;
  PyObject *positions = NULL, *defaults = NULL;
  if (!PyArg_ParseTuple(arguments, "sO!O!", &kinds, &PyDict_Type, &positions, &PyTuple_Type,
                        &defaults))
    return -1;
  launcher_clear(object);
  self->count = PyTuple_Size(defaults);
  if (self->count > MAX_PARAMETERS || strlen(kinds) != (size_t)self->count)
    return 0;
  memcpy(self->kinds, kinds, (size_t)self->count);
  self->positions = Py_NewRef(positions);
  self->defaults = Py_NewRef(defaults);
  self->targets = PyDict_New();
  return self->targets ? 0 : -1;
}

static int launcher_traverse(PyObject *object, visitproc visit, void *arg) {
  launcher *self = (launcher *)object;
  Py_VISIT(Py_TYPE(object));
  Py_VISIT(self->positions);
  Py_VISIT(self->defaults);
  Py_VISIT(self->targets);
  return 0;
}

static void launcher_destroy(PyObject *object) {
  PyTypeObject *type = Py_TYPE(object);
  PyObject_GC_UnTrack(object);
  launcher_clear(object);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF(type);
}

PyObject *launcher_create_type(void) {
  static PyType_Slot slots[] = {
      {Py_tp_new, (void *)PyType_GenericNew},
      {Py_tp_init, (void *)launcher_initialize},
      {Py_tp_call, (void *)launcher_call},
      {Py_tp_traverse, (void *)launcher_traverse},
      {Py_tp_clear, (void *)launcher_clear},
      {Py_tp_dealloc, (void *)launcher_destroy},
      {0},
  };
  static PyType_Spec specification = {"tirx._native.Launcher", sizeof(launcher), 0,
                                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                                      slots};
  return PyType_FromSpec(&specification);
}
