// NumPy's .npy format, versions 1 to 3 (numpy.lib.format).

#ifndef TIRX_RUN_NPY_H
#define TIRX_RUN_NPY_H

#include "array.h"

#include <stdio.h>

/// Takes booleans, integers and floats, in either byte order and either memory order. The opaque
/// bytes that NumPy saves for a type it lacks, such as bfloat16, are taken as `opaque_element`.
tirx_error *tirx_npy_parse(const char *bytes, size_t size, tirx_element_type opaque_element,
                           tirx_array *out_array);

/// A type that NumPy lacks is written as float32. Failures show in ferror(`file`).
void tirx_npy_write(const tirx_array *array, FILE *file);

#endif
