// Holds an output against the expected one.

#ifndef TIRX_RUN_COMPARE_H
#define TIRX_RUN_COMPARE_H

#include "array.h"

/// The relative error that the narrowest float type of the program's signature allows.
double tirx_compare_default_tolerance(const tirx_program *program);

/// Integers must be equal. Floats must have their NaNs and infinities in the same places, and
/// ‖actual − expected‖ / ‖expected‖ over the rest must be at most `tolerance`.
tirx_error *tirx_compare_arrays(const tirx_array *actual, const tirx_array *expected,
                                double tolerance, double *out_relative_error);

#endif
