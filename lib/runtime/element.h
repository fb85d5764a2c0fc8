// The element types of buffers and scalars.

#ifndef TIRX_RUNTIME_ELEMENT_H
#define TIRX_RUNTIME_ELEMENT_H

#include "tirx/runtime.h"

/// Finds the type that MLIR calls `name`.
bool tirx_element_parse(const char *name, tirx_element_type *out_element);
bool tirx_element_is_float(tirx_element_type element);
bool tirx_element_is_signed_integer(tirx_element_type element);

/// One element as 64 bits: signed integers are sign-extended, everything else is zero-extended.
int64_t tirx_element_load_bits(tirx_element_type element, const void *data);

#endif
