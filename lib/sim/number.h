// PTX's types, and conversions between its floating-point formats and the host's.
#ifndef TIRX_SIM_NUMBER_H
#define TIRX_SIM_NUMBER_H

#include "sim/heap.h"

// clang-format off
typedef enum {
  SIM_NO_TYPE, SIM_PRED,
  SIM_B8, SIM_B16, SIM_B32, SIM_B64, SIM_B128,
  SIM_U8, SIM_U16, SIM_U32, SIM_U64, SIM_U16X2,
  SIM_S8, SIM_S16, SIM_S32, SIM_S64, SIM_S16X2,
  SIM_F16, SIM_BF16, SIM_TF32, SIM_F32, SIM_F64,
  SIM_E4M3, SIM_E5M2, SIM_E2M3, SIM_E3M2, SIM_E2M1, SIM_UE8M0, SIM_UE4M3,
  SIM_F16X2, SIM_BF16X2, SIM_F32X2,
  SIM_E4M3X2, SIM_E5M2X2, SIM_E2M3X2, SIM_E3M2X2, SIM_E2M1X2, SIM_UE8M0X2,
  SIM_TYPE_COUNT
} sim_type;
// clang-format on

typedef struct {
  const char *name;
  uint8_t bits;    // of the container
  uint8_t element; // of a pair; else SIM_NO_TYPE
  uint8_t exponent_bits, mantissa_bits;
} sim_type_facts;

extern const sim_type_facts sim_types[SIM_TYPE_COUNT];

static inline unsigned sim_bits(sim_type type) { return sim_types[type].bits; }
static inline bool sim_is_signed(sim_type type) { return type >= SIM_S8 && type <= SIM_S16X2; }
static inline bool sim_is_float(sim_type type) { return type >= SIM_F16; }
static inline bool sim_is_pair(sim_type type) { return sim_types[type].element != SIM_NO_TYPE; }
static inline sim_type sim_element(sim_type type) {
  return sim_is_pair(type) ? sim_types[type].element : type;
}

typedef enum { SIM_NEAREST, SIM_TO_ZERO, SIM_DOWN, SIM_UP, SIM_NEAREST_AWAY } sim_rounding;

double sim_float_value(sim_type type, uint64_t bits);
// With `finite`, an overflow or an infinity becomes the largest finite value.
uint64_t sim_float_bits(sim_type type, long double value, sim_rounding rounding, bool finite);
// Sign-preserving flush of a subnormal to zero.
uint64_t sim_flush(sim_type type, uint64_t bits);

SIM_INLINE float sim_f32(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

SIM_INLINE uint32_t sim_f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

SIM_INLINE double sim_f64(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

SIM_INLINE uint64_t sim_f64_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

// Branch-free forms of the conversions that kernels spend their time in.
SIM_INLINE float sim_f16_value(uint32_t bits) {
  uint32_t magnitude = (bits & 0x7fff) << 13;
  float small = (float)(int32_t)(bits & 0x3ff) * 0x1p-24f;
  uint32_t result = magnitude >= 0x0f800000   ? magnitude | 0x7f800000
                    : magnitude >= 0x00800000 ? magnitude + (112u << 23)
                                              : sim_f32_bits(small);
  return sim_f32(result | (bits & 0x8000) << 16);
}

SIM_INLINE uint32_t sim_f16_nearest(uint32_t f32) {
  uint32_t magnitude = f32 & 0x7fffffff;
  uint32_t normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  uint32_t small = sim_f32_bits(sim_f32(magnitude) + 0.5f) - sim_f32_bits(0.5f);
  uint32_t result = magnitude >= 0x47800000 ? 0x7c00 : magnitude < 0x38800000 ? small : normal;
  return magnitude > 0x7f800000 ? 0x7fff : result | (f32 >> 16 & 0x8000);
}

SIM_INLINE uint32_t sim_bf16_nearest(uint32_t f32) {
  return (f32 & 0x7fffffff) > 0x7f800000 ? 0x7fff : (f32 + 0x7fff + (f32 >> 16 & 1)) >> 16;
}

SIM_INLINE uint64_t sim_extend(uint64_t value, unsigned bits, bool is_signed) {
  unsigned unused = 64 - bits;
  return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

#endif
