#include "sim/number.h"

#include <math.h>

const sim_type_facts sim_types[SIM_TYPE_COUNT] = {
    [SIM_NO_TYPE] = {"", 64},
    [SIM_PRED] = {"pred", 1},
    [SIM_B8] = {"b8", 8},
    [SIM_B16] = {"b16", 16},
    [SIM_B32] = {"b32", 32},
    [SIM_B64] = {"b64", 64},
    [SIM_B128] = {"b128", 128},
    [SIM_U8] = {"u8", 8},
    [SIM_U16] = {"u16", 16},
    [SIM_U32] = {"u32", 32},
    [SIM_U64] = {"u64", 64},
    [SIM_U16X2] = {"u16x2", 32, SIM_U16},
    [SIM_S8] = {"s8", 8},
    [SIM_S16] = {"s16", 16},
    [SIM_S32] = {"s32", 32},
    [SIM_S64] = {"s64", 64},
    [SIM_S16X2] = {"s16x2", 32, SIM_S16},
    [SIM_F16] = {"f16", 16, SIM_NO_TYPE, 5, 10},
    [SIM_BF16] = {"bf16", 16, SIM_NO_TYPE, 8, 7},
    [SIM_TF32] = {"tf32", 32, SIM_NO_TYPE, 8, 10},
    [SIM_F32] = {"f32", 32, SIM_NO_TYPE, 8, 23},
    [SIM_F64] = {"f64", 64, SIM_NO_TYPE, 11, 52},
    [SIM_E4M3] = {"e4m3", 8, SIM_NO_TYPE, 4, 3},
    [SIM_E5M2] = {"e5m2", 8, SIM_NO_TYPE, 5, 2},
    [SIM_E2M3] = {"e2m3", 8, SIM_NO_TYPE, 2, 3},
    [SIM_E3M2] = {"e3m2", 8, SIM_NO_TYPE, 3, 2},
    [SIM_E2M1] = {"e2m1", 4, SIM_NO_TYPE, 2, 1},
    [SIM_UE8M0] = {"ue8m0", 8, SIM_NO_TYPE, 8, 0},
    [SIM_UE4M3] = {"ue4m3", 8, SIM_NO_TYPE, 4, 3},
    [SIM_F16X2] = {"f16x2", 32, SIM_F16},
    [SIM_BF16X2] = {"bf16x2", 32, SIM_BF16},
    [SIM_F32X2] = {"f32x2", 64, SIM_F32},
    [SIM_E4M3X2] = {"e4m3x2", 16, SIM_E4M3},
    [SIM_E5M2X2] = {"e5m2x2", 16, SIM_E5M2},
    [SIM_E2M3X2] = {"e2m3x2", 16, SIM_E2M3},
    [SIM_E3M2X2] = {"e3m2x2", 16, SIM_E3M2},
    [SIM_E2M1X2] = {"e2m1x2", 8, SIM_E2M1},
    [SIM_UE8M0X2] = {"ue8m0x2", 16, SIM_UE8M0},
};

enum { TF32_UNUSED_BITS = 13 };

static bool has_infinity(sim_type type) { return type <= SIM_F64 || type == SIM_E5M2; }

static unsigned magnitude_bits(sim_type type) {
  return sim_types[type].exponent_bits + sim_types[type].mantissa_bits;
}

static int bias(sim_type type) { return (1 << (sim_types[type].exponent_bits - 1)) - 1; }

static uint64_t largest_finite(sim_type type) {
  uint64_t ones = sim_low_bits(magnitude_bits(type));
  if (has_infinity(type))
    return ones - (UINT64_C(1) << sim_types[type].mantissa_bits);
  return type == SIM_E4M3 || type == SIM_UE4M3 ? ones - 1 : ones;
}

double sim_float_value(sim_type type, uint64_t bits) {
  switch (type) {
  case SIM_F64:
    return sim_f64(bits);
  case SIM_F32:
    return sim_f32((uint32_t)bits);
  case SIM_TF32:
    return sim_f32((uint32_t)bits >> TF32_UNUSED_BITS << TF32_UNUSED_BITS);
  case SIM_BF16:
    return sim_f32((uint32_t)bits << 16);
  case SIM_F16:
    return sim_f16_value((uint32_t)bits);
  case SIM_UE8M0:
    return (bits & 0xff) == 0xff ? NAN : ldexp(1, (int)(bits & 0xff) - 127);
  default:
    break;
  }
  unsigned mantissa_bits = sim_types[type].mantissa_bits;
  uint64_t magnitude = bits & sim_low_bits(magnitude_bits(type));
  int exponent = (int)(magnitude >> mantissa_bits);
  uint64_t mantissa = magnitude & sim_low_bits(mantissa_bits);
  double value = ldexp((double)(mantissa | (uint64_t)(exponent != 0) << mantissa_bits),
                       SIM_MAX(exponent, 1) - bias(type) - (int)mantissa_bits);
  if (magnitude > largest_finite(type))
    value = has_infinity(type) && !mantissa ? INFINITY : NAN;
  return type != SIM_UE4M3 && bits >> magnitude_bits(type) & 1 ? -value : value;
}

static uint64_t scale_bits(long double value, sim_rounding rounding, bool finite) {
  if (isnan(value))
    return 0xff;
  value = fabsl(value);
  if (value <= 0x1p-127L)
    return 0;
  int exponent = isinf(value) ? 128 : ilogbl(value);
  if (rounding == SIM_UP && value > ldexpl(1, exponent))
    ++exponent;
  return (uint64_t)SIM_MIN(exponent + 127, finite ? 0xfe : 0xff);
}

// `rounding` applies to the magnitude here: SIM_UP is away from zero.
static uint64_t rounded_magnitude(sim_type type, long double value, sim_rounding rounding) {
  if (value == 0)
    return 0;
  int mantissa_bits = sim_types[type].mantissa_bits;
  int exponent = SIM_MAX(ilogbl(value), 1 - bias(type));
  if (exponent > bias(type) + 1)
    return UINT64_MAX;
  long double scaled = ldexpl(value, mantissa_bits - exponent);
  uint64_t units = (uint64_t)scaled;
  long double rest = scaled - (long double)units;
  if (rounding == SIM_NEAREST)
    units += rest > 0.5L || (rest == 0.5L && units & 1);
  else if (rounding == SIM_NEAREST_AWAY)
    units += rest >= 0.5L;
  else if (rounding == SIM_UP)
    units += rest > 0;
  return ((uint64_t)(exponent + bias(type) - 1) << mantissa_bits) + units;
}

uint64_t sim_float_bits(sim_type type, long double value, sim_rounding rounding, bool finite) {
  if (type == SIM_UE8M0)
    return scale_bits(value, rounding, finite);
  unsigned shift = type == SIM_TF32 ? TF32_UNUSED_BITS : 0;
  if (isnan(value))
    return sim_low_bits(magnitude_bits(type)) << shift;
  bool negative = signbit(value);
  if (rounding == SIM_UP || rounding == SIM_DOWN)
    rounding = negative == (rounding == SIM_DOWN) ? SIM_UP : SIM_TO_ZERO;
  uint64_t magnitude = isinf(value) ? UINT64_MAX : rounded_magnitude(type, fabsl(value), rounding);
  if (magnitude > largest_finite(type)) {
    bool infinite = !finite && has_infinity(type) && (isinf(value) || rounding != SIM_TO_ZERO);
    magnitude = largest_finite(type) + infinite;
  }
  return (magnitude | (uint64_t)negative << magnitude_bits(type)) << shift;
}

uint64_t sim_flush(sim_type type, uint64_t bits) {
  unsigned mantissa_bits = sim_types[type].mantissa_bits;
  return sim_field(bits, mantissa_bits, sim_types[type].exponent_bits)
             ? bits
             : bits & ~sim_low_bits(mantissa_bits);
}
