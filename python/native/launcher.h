// The base class of everything that Python calls on arrays.
//
// It runs a call without entering Python if the call's arrays are on one GPU, their framework has
// DLPack's exchange API, and a call with the same types and constants came before. _native.pyi
// gives the methods that it needs of a subclass for all other calls.

#ifndef TIRX_PYTHON_LAUNCHER_H
#define TIRX_PYTHON_LAUNCHER_H

#include <Python.h>

PyObject *launcher_create_type(void);

#endif
