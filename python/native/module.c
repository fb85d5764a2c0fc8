// tirx._native; _native.pyi describes it.

#include "arrays.h"
#include "emit/toolkit_search.h"
#include "launcher.h"

static PyObject *read_capsule(PyObject *module, PyObject *capsule) {
  (void)module;
  const dlpack_versioned_tensor *versioned = NULL;
  if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
    versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
  if (versioned && versioned->major != DLPACK_KNOWN_MAJOR)
    return PyErr_Format(PyExc_ValueError, "it has version %u of DLPack", versioned->major);
  const dlpack_tensor *tensor =
      versioned ? &versioned->tensor : PyCapsule_GetPointer(capsule, "dltensor");
  if (!tensor)
    return NULL;
  array buffer;
  if (!array_from_tensor(tensor, &buffer))
    return PyErr_Format(PyExc_ValueError,
                        "tirx has no arrays of rank %d with DLPack's type code %d and %d bits",
                        tensor->rank, tensor->type_code, tensor->bits * tensor->lanes);
  return Py_BuildValue("KsNNN", (unsigned long long)buffer.data, tirx_element_name(buffer.element),
                       tuple_of(buffer.rank, buffer.sizes), tuple_of(buffer.rank, buffer.strides),
                       PyBool_FromLong(versioned && versioned->flags & DLPACK_READ_ONLY));
}

static PyObject *scalar_bits(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *number = NULL;
  int element = 0;
  int64_t bits = 0;
  if (!PyArg_ParseTuple(arguments, "Oi", &number, &element))
    return NULL;
  if (!tirx_element_size((tirx_element_type)element) ||
      !scalar_from_number(number, (tirx_element_type)element, &bits))
    Py_RETURN_NONE;
  return PyLong_FromLongLong(bits);
}

static PyObject *toolkit_files(PyObject *module, PyObject *unused) {
  (void)module;
  (void)unused;
  PyObject *files = PyDict_New();
  for (int part = 0; files && part < TIRX_TOOLKIT_PART_COUNT; ++part) {
    tirx_path path;
    if (!tirx_toolkit_search((tirx_toolkit_part)part, &path))
      continue;
    PyObject *text = PyUnicode_DecodeFSDefault(path.text);
    if (!text || PyDict_SetItemString(files, tirx_toolkit_parts[part].name, text) != 0)
      Py_CLEAR(files);
    Py_XDECREF(text);
  }
  return files;
}

PyMODINIT_FUNC PyInit__native(void) {
  static PyMethodDef functions[] = {{"read_capsule", read_capsule, METH_O},
                                    {"scalar_bits", scalar_bits, METH_VARARGS},
                                    {"toolkit_files", toolkit_files, METH_NOARGS},
                                    {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tirx._native", NULL, -1, functions};
  PyObject *module = PyModule_Create(&definition);
  PyObject *launcher = module ? launcher_create_type() : NULL;
  if (!launcher || PyModule_AddObjectRef(module, "Launcher", launcher) != 0 ||
      PyModule_AddStringConstant(module, "version", TIRX_VERSION) != 0)
    Py_CLEAR(module);
  Py_XDECREF(launcher);
  return module;
}
