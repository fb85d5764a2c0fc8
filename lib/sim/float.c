// Floating-point arithmetic. f32 is computed as float and every other type as double. Approximate
// functions are the host's, which are well within the error that PTX allows.
#include "sim/decode.h"
#include "sim/registers.h"

#include <fenv.h>
#include <float.h>
#include <tgmath.h>

#define OPCODES                                                                                    \
  "add|sub|mul|fma|mad|div|min|max|rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh|abs|neg|copysign"
// clang-format off
enum {
  ADD, SUB, MUL, FMA, MAD, DIV, MIN, MAX, RCP, SQRT, RSQRT, SIN, COS, LG2, EX2, TANH,
  ABS, NEG, COPYSIGN,
};
// clang-format on

#define EACH(expression)                                                                           \
  SIM_ALL (i)                                                                                      \
    a[i] = (expression);                                                                           \
  break

// Leaves the result in in[0]. Zeros are ordered by sign, and a NaN loses unless .NaN is given.
#define DEFINE_COMPUTE(name, real)                                                                 \
  SIM_VECTORIZED static void name(const sim_instruction *instruction, real(*in)[SIM_LANES]) {      \
    real *a = in[0], *b = in[1], *c = in[2];                                                       \
    bool keep_nan = instruction->flags & SIM_KEEP_NAN, greater = instruction->operation == MAX;    \
    switch (instruction->operation) {                                                              \
    case ADD:                                                                                      \
      EACH(a[i] + b[i]);                                                                           \
    case SUB:                                                                                      \
      EACH(a[i] - b[i]);                                                                           \
    case MUL:                                                                                      \
      EACH(a[i] * b[i]);                                                                           \
    case FMA:                                                                                      \
    case MAD:                                                                                      \
      EACH(fma(a[i], b[i], c[i]));                                                                 \
    case DIV:                                                                                      \
      EACH(a[i] / b[i]);                                                                           \
    case RCP:                                                                                      \
      EACH(1 / a[i]);                                                                              \
    case SQRT:                                                                                     \
      EACH(sqrt(a[i]));                                                                            \
    case RSQRT:                                                                                    \
      EACH((real)(1 / sqrt((double)a[i])));                                                        \
    case SIN:                                                                                      \
      EACH(sin(a[i]));                                                                             \
    case COS:                                                                                      \
      EACH(cos(a[i]));                                                                             \
    case LG2:                                                                                      \
      EACH(log2(a[i]));                                                                            \
    case EX2:                                                                                      \
      EACH(exp2(a[i]));                                                                            \
    case TANH:                                                                                     \
      EACH(tanh(a[i]));                                                                            \
    default:                                                                                       \
      for (unsigned other = 1; other + 1 < instruction->operand_count; ++other)                    \
        SIM_ALL (i) {                                                                              \
          real x = a[i], y = in[other][i];                                                         \
          bool below = (x < y) | ((x == y) & (copysign((real)1, x) < 0));                          \
          real ordered = below != greater ? x : y;                                                 \
          a[i] = x != x ? (keep_nan ? x : y) : y != y ? (keep_nan ? y : x) : ordered;              \
        }                                                                                          \
    }                                                                                              \
    if (instruction->flags & SIM_SATURATE)                                                         \
      SIM_ALL (i)                                                                                  \
        a[i] = a[i] > 1 ? 1 : a[i] > 0 ? a[i] : 0;                                                 \
    if (instruction->flags & SIM_RELU)                                                             \
      SIM_ALL (i)                                                                                  \
        a[i] = a[i] <= 0 ? 0 : a[i];                                                               \
  }

DEFINE_COMPUTE(compute_floats, float)
DEFINE_COMPUTE(compute_doubles, double)

static void set_rounding(sim_rounding rounding) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  fesetround(modes[rounding]);
}

SIM_INLINE uint32_t flush_f32(uint32_t bits) {
  return bits & 0x7f800000 ? bits : bits & 0x80000000;
}

// Rounds to odd, so that a second rounding to 16 bits gives what one rounding would.
SIM_INLINE uint32_t sticky_f32(double value) {
  float rounded = (float)value;
  uint32_t bits = sim_f32_bits(rounded);
  return rounded != value && !isnan(value) ? (bits - (fabs(rounded) > fabs(value))) | 1 : bits;
}

SIM_INLINE void compute_f32(const sim_instruction *instruction, sim_values *in, unsigned shift,
                            uint64_t *result) {
  float values[3][SIM_LANES];
  bool flush = instruction->flags & SIM_FTZ;

  for (unsigned k = 0; k + 1 < instruction->operand_count; ++k)
    SIM_ALL (i) {
      uint32_t bits = (uint32_t)(in[k][i] >> shift);
      values[k][i] = sim_f32(flush ? flush_f32(bits) : bits);
    }
  // Measured on Hopper: a quotient just below the normal range is flushed before it can round up.
  if (flush && instruction->operation == DIV && instruction->operand_count > 2 &&
      instruction->rounding)
    SIM_ALL (i)
      if (fabs((double)values[0][i] / values[1][i]) <= FLT_MIN * (1 - FLT_EPSILON / 2.0))
        values[0][i] = copysign(0.0f, values[0][i]);
  if (instruction->rounding)
    set_rounding(instruction->rounding);
  compute_floats(instruction, values);
  if (instruction->rounding)
    set_rounding(SIM_NEAREST);
  SIM_ALL (i) {
    uint32_t bits = isnan(values[0][i]) ? INT32_MAX : sim_f32_bits(values[0][i]);
    result[i] |= (uint64_t)(flush ? flush_f32(bits) : bits) << shift;
  }
}

SIM_INLINE void compute_other(const sim_instruction *instruction, sim_values *in, unsigned shift,
                              uint64_t *result) {
  double values[3][SIM_LANES];
  sim_type type = sim_element(instruction->type);
  sim_values bits;
  for (unsigned k = 0; k + 1 < instruction->operand_count; ++k) {
    SIM_ALL (i)
      bits[i] = in[k][i] >> shift;
    if (instruction->flags & SIM_FTZ)
      SIM_ALL (i)
        bits[i] = sim_flush(type, bits[i]);
    SIM_ALL (i)
      values[k][i] = type == SIM_F64    ? sim_f64(bits[i])
                     : type == SIM_BF16 ? sim_f32((uint32_t)bits[i] << 16)
                                        : sim_f16_value((uint32_t)bits[i]);
  }
  if (instruction->rounding)
    set_rounding(instruction->rounding);
  compute_doubles(instruction, values);
  if (instruction->rounding)
    set_rounding(SIM_NEAREST);
  SIM_ALL (i)
    bits[i] = type == SIM_F64    ? sim_f64_bits(values[0][i])
              : type == SIM_BF16 ? sim_bf16_nearest(sticky_f32(values[0][i]))
                                 : sim_f16_nearest(sticky_f32(values[0][i]));
  if (instruction->flags & SIM_FTZ)
    SIM_ALL (i)
      bits[i] = sim_flush(type, bits[i]);
  SIM_ALL (i)
    result[i] |= bits[i] << shift;
}

static uint64_t sign_bits(sim_type type) {
  return UINT64_C(1) << (sim_bits(type) - 1) | UINT64_C(1) << (sim_bits(sim_element(type)) - 1);
}

static void restore_signs(const sim_warp *warp, const sim_instruction *instruction, unsigned shift,
                          uint64_t *result) {
  sim_type type = sim_element(instruction->type);
  SIM_ALL (i) {
    uint64_t signs = sim_value(warp, &instruction->operands[1], i) ^
                     sim_value(warp, &instruction->operands[2], i);
    if (!isnan(sim_float_value(type, result[i] >> shift)))
      result[i] |= signs & sign_bits(type) << shift;
  }
}

// SIM_VARIANT is .xorsign.
SIM_VECTORIZED static void run_float(sim_warp *warp, const sim_instruction *instruction,
                                     uint32_t lanes) {
  sim_values in[3], result = {0};
  for (unsigned k = 0; k + 1 < instruction->operand_count; ++k) {
    sim_read(warp, &instruction->operands[k + 1], in[k]);
    // In a mixed-precision form, only the last operand is f32.
    if (instruction->second_type && k + 2 < instruction->operand_count)
      SIM_ALL (i)
        in[k][i] = sim_f32_bits((float)sim_float_value(instruction->second_type, in[k][i]));
  }
  sim_type type = sim_element(instruction->type);
  for (unsigned k = 0; instruction->flags & SIM_ABSOLUTE && k + 1 < instruction->operand_count; ++k)
    SIM_ALL (i)
      in[k][i] &= ~sign_bits(instruction->type);
  for (unsigned shift = 0; shift < sim_bits(instruction->type); shift += sim_bits(type)) {
    if (type == SIM_F32)
      compute_f32(instruction, in, shift, result);
    else
      compute_other(instruction, in, shift, result);
    if (instruction->flags & SIM_VARIANT)
      restore_signs(warp, instruction, shift, result);
  }
  sim_write(warp, &instruction->operands[0], result, lanes);
}

SIM_VECTORIZED static void run_sign(sim_warp *warp, const sim_instruction *instruction,
                                    uint32_t lanes) {
  sim_type type = sim_element(instruction->type);
  uint64_t sign = sign_bits(instruction->type);
  sim_values first, last;
  sim_read(warp, &instruction->operands[1], first);
  sim_read(warp, &instruction->operands[instruction->operand_count - 1], last);
  if (instruction->flags & SIM_FTZ)
    SIM_ALL (i)
      last[i] = sim_flush(type, last[i]);
  if (instruction->flags & SIM_FTZ && instruction->type == SIM_F16X2)
    SIM_ALL (i)
      last[i] = (last[i] & 0xffff) | sim_flush(type, last[i] >> 16) << 16;
  uint64_t kept = instruction->operation == ABS ? 0 : sign;
  uint64_t flipped = instruction->operation == NEG ? sign : 0;
  SIM_ALL (i)
    last[i] = (last[i] & ~sign) | ((first[i] & kept) ^ flipped);
  sim_write(warp, &instruction->operands[0], last, lanes);
}

sim_handler *sim_decode_float(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  int operation = sim_opcode_among(decoder, OPCODES);
  if (operation < 0)
    return NULL;
  instruction->operation = (uint8_t)operation;
  sim_type type = instruction->type = sim_need_type(decoder, "f16|bf16|f32|f64|f16x2|bf16x2|f32x2");
  if (type == SIM_F32X2)
    sim_need_architecture(decoder, 100, UINT32_MAX);
  if (type == SIM_F32 && (operation == ADD || operation == SUB || operation == FMA) &&
      sim_peek_type(decoder))
    instruction->second_type = sim_need_type(decoder, "f16|bf16");
  sim_take_flag(decoder, "ftz", SIM_FTZ);
  bool extreme = operation == MIN || operation == MAX;
  if (extreme) {
    sim_take_flag(decoder, "NaN", SIM_KEEP_NAN);
    sim_take_flag(decoder, "xorsign", SIM_VARIANT);
    sim_take_flag(decoder, "abs", SIM_ABSOLUTE);
  } else if (operation < ABS) {
    int rounding =
        sim_take_choice(decoder, sim_bits(sim_element(type)) == 16 ? "rn" : "rn|rz|rm|rp");
    instruction->rounding = (uint8_t)SIM_MAX(rounding, SIM_NEAREST);
    if (operation >= DIV) {
      sim_take(decoder, "approx|full");
    } else {
      sim_take_flag(decoder, "sat", SIM_SATURATE);
      sim_take_flag(decoder, "relu", SIM_RELU);
    }
  }
  sim_need_operands(decoder, operation == FMA || operation == MAD        ? "dsss"
                             : extreme                                   ? "dss?s"
                             : operation <= DIV || operation == COPYSIGN ? "dss"
                                                                         : "ds");
  sim_need_width(decoder, &instruction->operands[0], sim_bits(type));
  return operation >= ABS ? run_sign : run_float;
}
