#include "compare.h"

#include "number.h"
#include "runtime/element.h"
#include "runtime/error.h"

#include <math.h>
#include <string.h>

static double tolerance_of(const tirx_parameter *parameter) {
  switch (parameter->element) {
  case TIRX_ELEMENT_F64:
    return 1e-12;
  case TIRX_ELEMENT_F32:
    return 2e-5;
  case TIRX_ELEMENT_F16:
    return 3e-3;
  case TIRX_ELEMENT_BF16:
    return 1.5e-2;
  default:
    // Rounding to an 8-bit float alone costs up to 2^-3.
    return tirx_element_is_float(parameter->element) ? 0.125 : 0;
  }
}

double tirx_compare_default_tolerance(const tirx_program *program) {
  double tolerance = 0;
  for (size_t index = 0; index < tirx_program_argument_count(program); ++index)
    tolerance = fmax(tolerance, tolerance_of(tirx_program_argument(program, index)));
  for (size_t index = 0; index < tirx_program_result_count(program); ++index)
    tolerance = fmax(tolerance, tolerance_of(tirx_program_result(program, index)));
  return tolerance;
}

static tirx_error *mismatch_at(const tirx_array *actual, const tirx_array *expected, size_t index) {
  return tirx_error_format("element [%s] is %.9g, expected %.9g",
                           tirx_array_position(actual, index).text,
                           tirx_array_number(actual, index), tirx_array_number(expected, index));
}

static tirx_error *compare_integers(const tirx_array *actual, const tirx_array *expected) {
  for (size_t index = 0; index < actual->count; ++index) {
    char wanted[sizeof(int64_t)];
    if (!tirx_number_convert(expected->element, tirx_array_at(expected, index), actual->element,
                             wanted) ||
        memcmp(wanted, tirx_array_at(actual, index), tirx_element_size(actual->element)) != 0)
      return mismatch_at(actual, expected, index);
  }
  return NULL;
}

tirx_error *tirx_compare_arrays(const tirx_array *actual, const tirx_array *expected,
                                double tolerance, double *out_relative_error) {
  *out_relative_error = 0;
  if (actual->rank != expected->rank ||
      memcmp(actual->sizes, expected->sizes, (size_t)actual->rank * sizeof *actual->sizes) != 0)
    return tirx_error_format("its shape is %s, expected %s",
                             tirx_shape_format(actual->rank, actual->sizes).text,
                             tirx_shape_format(expected->rank, expected->sizes).text);
  if (!tirx_element_is_float(actual->element))
    return compare_integers(actual, expected);

  // A long double's range holds the square of any double.
  long double error_squares = 0;
  long double expected_squares = 0;
  long double worst_error = 0;
  size_t worst_index = 0;
  for (size_t index = 0; index < actual->count; ++index) {
    long double got = tirx_array_number(actual, index);
    long double wanted = tirx_array_number(expected, index);
    if (!isfinite(got) || !isfinite(wanted)) {
      if (got != wanted && !(isnan(got) && isnan(wanted)))
        return mismatch_at(actual, expected, index);
      continue;
    }
    long double error = fabsl(got - wanted);
    error_squares += error * error;
    expected_squares += wanted * wanted;
    if (error > worst_error) {
      worst_error = error;
      worst_index = index;
    }
  }
  *out_relative_error = error_squares == 0 ? 0 : (double)sqrtl(error_squares / expected_squares);
  if (*out_relative_error <= tolerance)
    return NULL;
  return tirx_error_within(mismatch_at(actual, expected, worst_index),
                           "the relative error %.3g is above %.3g; at worst", *out_relative_error,
                           tolerance);
}
