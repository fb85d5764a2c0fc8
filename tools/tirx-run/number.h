// Single elements as doubles.

#ifndef TIRX_RUN_NUMBER_H
#define TIRX_RUN_NUMBER_H

#include "tirx/runtime.h"

double tirx_number_load(tirx_element_type element, const void *data);

/// Rounds to nearest even. `element` is a float type.
void tirx_number_store_float(tirx_element_type element, double value, void *out_data);

/// The distance between neighbouring values of a float type around `value`, which is finite.
double tirx_number_ulp(tirx_element_type element, double value);

/// Converts one element. Fails if `to` is an integer type that cannot hold the value, except that
/// a signless integer also takes the unsigned ones of its width, as in MLIR.
bool tirx_number_convert(tirx_element_type from, const void *data, tirx_element_type to,
                         void *out_data);

/// Reads decimal text, with the same rule.
bool tirx_number_parse(const char *text, tirx_element_type element, void *out_data);

#endif
