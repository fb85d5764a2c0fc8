#include "number.h"

#include "runtime/element.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/// A float format narrower than f32.
typedef struct narrow_format {
  int exponent_bits;
  int mantissa_bits;
  bool has_infinity; ///< otherwise only the pattern of all ones is a NaN
} narrow_format;

static const narrow_format narrow_formats[] = {
    [TIRX_ELEMENT_F16] = {5, 10, true},
    [TIRX_ELEMENT_BF16] = {8, 7, true},
    [TIRX_ELEMENT_F8E4M3FN] = {4, 3, false},
    [TIRX_ELEMENT_F8E5M2] = {5, 2, true},
};

enum { DOUBLE_MANTISSA_BITS = 52, DOUBLE_BIAS = 1023, E8M0_BIAS = 127, E8M0_NAN = 255 };

static int bias_of(narrow_format format) { return (1 << (format.exponent_bits - 1)) - 1; }

static uint32_t all_ones(narrow_format format) {
  return (1U << (format.exponent_bits + format.mantissa_bits)) - 1;
}

static uint32_t first_non_finite(narrow_format format) {
  return format.has_infinity ? all_ones(format) >> format.mantissa_bits << format.mantissa_bits
                             : all_ones(format);
}

static double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_MANTISSA_BITS;
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static double decode_narrow(narrow_format format, uint32_t bits) {
  uint32_t magnitude = bits & all_ones(format);
  double sign = magnitude == bits ? 1 : -1;
  if (magnitude >= first_non_finite(format))
    return format.has_infinity && magnitude == first_non_finite(format) ? sign * INFINITY : NAN;
  int exponent = (int)(magnitude >> format.mantissa_bits);
  exponent += exponent == 0; // subnormals share the first exponent, and lack the leading 1
  uint32_t significand = magnitude - ((uint32_t)(exponent - 1) << format.mantissa_bits);
  return sign * significand * power_of_two(exponent - bias_of(format) - format.mantissa_bits);
}

static uint32_t encode_narrow(narrow_format format, double value) {
  if (isnan(value))
    return all_ones(format);
  uint32_t sign = signbit(value) ? all_ones(format) + 1 : 0;
  int exponent = value == 0 ? INT32_MIN : ilogb(value);
  if (exponent > bias_of(format) + 1)
    return sign | first_non_finite(format);
  if (exponent < 1 - bias_of(format))
    exponent = 1 - bias_of(format);
  // A significand that rounds up to 2 carries into the exponent by itself.
  uint32_t significand =
      (uint32_t)lrint(fabs(value) * power_of_two(format.mantissa_bits - exponent));
  uint32_t magnitude =
      ((uint32_t)(exponent + bias_of(format) - 1) << format.mantissa_bits) + significand;
  return sign | (magnitude < first_non_finite(format) ? magnitude : first_non_finite(format));
}

static uint32_t encode_power_of_two(double value) {
  if (!(value > 0) || isinf(value))
    return E8M0_NAN;
  int exponent = 0;
  double fraction = frexp(value, &exponent);
  exponent += E8M0_BIAS - (fraction < 0.75);
  if (exponent > E8M0_NAN)
    return E8M0_NAN;
  return exponent < 0 ? 0 : (uint32_t)exponent;
}

double tirx_number_load(tirx_element_type element, const void *data) {
  int64_t bits = tirx_element_load_bits(element, data);
  float single = 0;
  double value = 0;
  switch (element) {
  case TIRX_ELEMENT_F64:
    memcpy(&value, data, sizeof value);
    return value;
  case TIRX_ELEMENT_F32:
    memcpy(&single, data, sizeof single);
    return single;
  case TIRX_ELEMENT_F8E8M0FNU:
    return bits == E8M0_NAN ? NAN : power_of_two((int)bits - E8M0_BIAS);
  case TIRX_ELEMENT_U64:
    return (double)(uint64_t)bits;
  default:
    return tirx_element_is_float(element) ? decode_narrow(narrow_formats[element], (uint32_t)bits)
                                          : (double)bits;
  }
}

void tirx_number_store_float(tirx_element_type element, double value, void *out_data) {
  if (element == TIRX_ELEMENT_F64) {
    memcpy(out_data, &value, sizeof value);
  } else if (element == TIRX_ELEMENT_F32) {
    float single = (float)value;
    memcpy(out_data, &single, sizeof single);
  } else {
    uint32_t bits = element == TIRX_ELEMENT_F8E8M0FNU
                        ? encode_power_of_two(value)
                        : encode_narrow(narrow_formats[element], value);
    memcpy(out_data, &bits, tirx_element_size(element));
  }
}

static bool store_integer(tirx_element_type element, __int128 value, void *out_data) {
  size_t size = tirx_element_size(element);
  __int128 limit = element == TIRX_ELEMENT_I1 ? 2 : (__int128)1 << (8 * size);
  if (value >= limit || value < (tirx_element_is_signed_integer(element) ? -limit / 2 : 0))
    return false;
  memcpy(out_data, &value, size);
  return true;
}

bool tirx_number_convert(tirx_element_type from, const void *data, tirx_element_type to,
                         void *out_data) {
  double value = tirx_number_load(from, data);
  if (tirx_element_is_float(to)) {
    tirx_number_store_float(to, value, out_data);
    return true;
  }
  if (tirx_element_is_float(from))
    return value == trunc(value) && fabs(value) <= 0x1p64 &&
           store_integer(to, (__int128)value, out_data);
  int64_t bits = tirx_element_load_bits(from, data);
  return store_integer(to, from == TIRX_ELEMENT_U64 ? (__int128)(uint64_t)bits : bits, out_data);
}

bool tirx_number_parse(const char *text, tirx_element_type element, void *out_data) {
  char *end = NULL;
  if (tirx_element_is_float(element)) {
    tirx_number_store_float(element, strtod(text, &end), out_data);
    return end != text && !*end;
  }
  errno = 0;
  __int128 value =
      strchr(text, '-') ? (__int128)strtoll(text, &end, 10) : (__int128)strtoull(text, &end, 10);
  return end != text && !*end && !errno && store_integer(element, value, out_data);
}

double tirx_number_ulp(tirx_element_type element, double value) {
  narrow_format format = element == TIRX_ELEMENT_F64   ? (narrow_format){11, DOUBLE_MANTISSA_BITS}
                         : element == TIRX_ELEMENT_F32 ? (narrow_format){8, 23}
                         : element == TIRX_ELEMENT_F8E8M0FNU ? (narrow_format){8, 0}
                                                             : narrow_formats[element];
  int least = 1 - bias_of(format), exponent = value ? ilogb(value) : least;
  return ldexp(1, (exponent > least ? exponent : least) - format.mantissa_bits);
}
