#include "arrays.h"

#include "runtime/element.h"
#include "tools/tirx-run/number.h"

static bool find_element(const dlpack_tensor *tensor, tirx_element_type *out_element) {
  static const struct {
    uint8_t code, bits;
  } types[] = {
      [TIRX_ELEMENT_I1] = {DLPACK_BOOL, 8},       [TIRX_ELEMENT_I8] = {DLPACK_INT, 8},
      [TIRX_ELEMENT_I16] = {DLPACK_INT, 16},      [TIRX_ELEMENT_I32] = {DLPACK_INT, 32},
      [TIRX_ELEMENT_I64] = {DLPACK_INT, 64},      [TIRX_ELEMENT_U8] = {DLPACK_UINT, 8},
      [TIRX_ELEMENT_U16] = {DLPACK_UINT, 16},     [TIRX_ELEMENT_U32] = {DLPACK_UINT, 32},
      [TIRX_ELEMENT_U64] = {DLPACK_UINT, 64},     [TIRX_ELEMENT_F16] = {DLPACK_FLOAT, 16},
      [TIRX_ELEMENT_BF16] = {DLPACK_BFLOAT, 16},  [TIRX_ELEMENT_F32] = {DLPACK_FLOAT, 32},
      [TIRX_ELEMENT_F64] = {DLPACK_FLOAT, 64},    [TIRX_ELEMENT_F8E4M3FN] = {DLPACK_F8E4M3FN, 8},
      [TIRX_ELEMENT_F8E5M2] = {DLPACK_F8E5M2, 8}, [TIRX_ELEMENT_F8E8M0FNU] = {DLPACK_F8E8M0FNU, 8},
  };
  for (size_t index = 0; index < sizeof types / sizeof *types; ++index) {
    if (types[index].code == tensor->type_code && types[index].bits == tensor->bits) {
      *out_element = (tirx_element_type)index;
      return tensor->lanes == 1;
    }
  }
  return false;
}

bool array_from_tensor(const dlpack_tensor *tensor, array *out_array) {
  if (tensor->rank < 0 || tensor->rank > TIRX_MAX_BUFFER_RANK ||
      !find_element(tensor, &out_array->element))
    return false;
  out_array->data = (void *)((uintptr_t)tensor->data + tensor->byte_offset);
  out_array->rank = tensor->rank;
  uint64_t dense_stride = 1;
  for (int axis = tensor->rank - 1; axis >= 0; --axis) {
    out_array->sizes[axis] = tensor->sizes[axis];
    out_array->strides[axis] = tensor->strides ? tensor->strides[axis] : (int64_t)dense_stride;
    dense_stride *= (uint64_t)tensor->sizes[axis];
  }
  return true;
}

int array_unit_axis(const array *buffer) {
  int last = buffer->rank - 1;
  for (int axis = last; axis >= 0; --axis)
    if (buffer->sizes[axis] == 0)
      return last;
  for (int axis = last; axis >= 0; --axis)
    if (buffer->strides[axis] == 1 || (axis == last && buffer->sizes[axis] == 1))
      return axis;
  return -1;
}

static const dlpack_exchange *look_up_exchange(PyObject *type) {
  PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
  const dlpack_exchange *exchange =
      capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
  Py_XDECREF(capsule); // the table lives as long as the process
  PyErr_Clear();
  while (exchange && exchange->major != DLPACK_KNOWN_MAJOR)
    exchange = exchange->older;
  return exchange && exchange->borrow && exchange->current_stream ? exchange : NULL;
}

const dlpack_exchange *exchange_of(PyObject *object) {
  enum { REMEMBERED_TYPES = 4 };
  static struct {
    PyObject *type;
    const dlpack_exchange *exchange;
  } recent[REMEMBERED_TYPES];
  static unsigned replacements;

  PyObject *type = (PyObject *)Py_TYPE(object);
  for (int index = 0; index < REMEMBERED_TYPES; ++index)
    if (recent[index].type == type)
      return recent[index].exchange;
  const dlpack_exchange *exchange = look_up_exchange(type);
  unsigned index = replacements++ % REMEMBERED_TYPES;
  PyObject *forgotten = recent[index].type;
  recent[index].type = Py_NewRef(type);
  recent[index].exchange = exchange;
  Py_XDECREF(forgotten);
  return exchange;
}

bool scalar_from_number(PyObject *number, tirx_element_type element, int64_t *out_bits) {
  *out_bits = 0;
  if (PyFloat_Check(number)) {
    double value = PyFloat_AsDouble(number);
    return tirx_element_is_float(element) &&
           tirx_number_convert(TIRX_ELEMENT_F64, &value, element, out_bits);
  }
  if (!PyLong_Check(number))
    return false;
  int overflow = 0;
  int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (!overflow)
    return tirx_number_convert(TIRX_ELEMENT_I64, &value, element, out_bits);
  uint64_t large = PyLong_AsUnsignedLongLong(number);
  bool fits = !PyErr_Occurred();
  PyErr_Clear();
  return fits && tirx_number_convert(TIRX_ELEMENT_U64, &large, element, out_bits);
}

PyObject *tuple_of(int count, const int64_t *values) {
  PyObject *tuple = PyTuple_New(count);
  for (int index = 0; tuple && index < count; ++index) {
    PyObject *item = PyLong_FromLongLong(values[index]);
    if (!item || PyTuple_SetItem(tuple, index, item) != 0)
      Py_CLEAR(tuple);
  }
  return tuple;
}
