// cvt. The general path goes through long double, which holds every source value exactly.
#include "sim/decode.h"
#include "sim/registers.h"

#include <math.h>

// SIM_VARIANT is rounding to a whole number.

static uint64_t clamp_to_integer(sim_type type, long double value) {
  unsigned bits = sim_bits(type) - sim_is_signed(type);
  if (value >= (long double)sim_low_bits(bits))
    return sim_low_bits(bits);
  if (!sim_is_signed(type))
    return value > 0 ? (uint64_t)value : 0;
  return value <= -1 - (long double)sim_low_bits(bits) ? ~sim_low_bits(bits)
                                                       : (uint64_t)(int64_t)value;
}

static double round_to_whole(double value, sim_rounding rounding) {
  return rounding == SIM_TO_ZERO ? trunc(value)
         : rounding == SIM_DOWN  ? floor(value)
         : rounding == SIM_UP    ? ceil(value)
                                 : rint(value);
}

static uint64_t convert_one(const sim_instruction *instruction, uint64_t bits) {
  sim_type to = sim_element(instruction->type), from = sim_element(instruction->source_type);
  uint32_t flags = instruction->flags;
  long double value;
  // Measured on Hopper: .rna cuts a NaN's payload like any other bits, which can leave an infinity.
  if (instruction->rounding == SIM_NEAREST_AWAY && isnan(sim_f32((uint32_t)bits)))
    bits &= ~sim_low_bits(sim_types[SIM_F32].mantissa_bits - sim_types[SIM_TF32].mantissa_bits);
  if (sim_is_float(from)) {
    double exact =
        sim_float_value(from, flags & SIM_FTZ && from == SIM_F32 ? sim_flush(from, bits) : bits);
    value = flags & SIM_VARIANT ? round_to_whole(exact, instruction->rounding) : exact;
  } else {
    bits = sim_extend(bits, sim_bits(from), sim_is_signed(from));
    value = sim_is_signed(from) ? (long double)(int64_t)bits : (long double)bits;
  }
  if (!sim_is_float(to)) {
    if (!isnan(value))
      return clamp_to_integer(to, value);
    return from == SIM_F64 || sim_bits(to) == 64 ? UINT64_C(1) << (sim_bits(to) - 1) : 0;
  }
  if (flags & SIM_SATURATE)
    value = value > 1 ? 1 : value > 0 ? value : 0;
  if (flags & SIM_RELU && value <= 0)
    value = 0;
  bits = sim_float_bits(to, value, instruction->rounding, flags & SIM_FINITE);
  return flags & SIM_FTZ && to == SIM_F32 ? sim_flush(to, bits) : bits;
}

// Converts in place, if the conversion is one of the common ones.
SIM_INLINE bool convert_quickly(const sim_instruction *instruction, uint64_t *values) {
  sim_type to = sim_element(instruction->type), from = sim_element(instruction->source_type);
  if (instruction->flags || instruction->rounding != SIM_NEAREST)
    return false;
  if (from == SIM_F32 && to == SIM_BF16)
    SIM_ALL (i)
      values[i] = sim_bf16_nearest((uint32_t)values[i]);
  else if (from == SIM_F32 && to == SIM_F16)
    SIM_ALL (i)
      values[i] = sim_f16_nearest((uint32_t)values[i]);
  else if (from == SIM_BF16 && to == SIM_F32)
    SIM_ALL (i)
      values[i] = (uint32_t)values[i] << 16;
  else if (from == SIM_F16 && to == SIM_F32)
    SIM_ALL (i)
      values[i] = sim_f32_bits(sim_f16_value((uint32_t)values[i]));
  else if (from == SIM_S32 && to == SIM_F32)
    SIM_ALL (i)
      values[i] = sim_f32_bits((float)(int32_t)values[i]);
  else
    return false;
  return true;
}

SIM_VECTORIZED static void convert_floats(sim_warp *warp, const sim_instruction *instruction,
                                          uint32_t lanes) {
  unsigned halves = sim_is_pair(instruction->type) ? 2 : 1;
  unsigned from_bits = sim_bits(sim_element(instruction->source_type));
  unsigned to_bits = sim_bits(instruction->type) / halves;
  sim_values result = {0}, values;
  for (unsigned half = 0; half < halves; ++half) {
    // Of two source operands, the first goes to the upper half.
    sim_read(warp, &instruction->operands[half ? 1 : instruction->operand_count - 1], values);
    if (half && sim_is_pair(instruction->source_type))
      SIM_ALL (i)
        values[i] >>= from_bits;
    if (!convert_quickly(instruction, values))
      SIM_EACH_LANE (i, lanes)
        values[i] = convert_one(instruction, values[i]);
    SIM_ALL (i)
      result[i] |= values[i] << half * to_bits;
  }
  sim_write(warp, &instruction->operands[0], result, lanes);
}

SIM_VECTORIZED static void convert_integers(sim_warp *warp, const sim_instruction *instruction,
                                            uint32_t lanes) {
  sim_values values;
  sim_read_extended(warp, &instruction->operands[1], instruction->source_type, values);
  uint64_t mask = sim_low_bits(sim_bits(instruction->type));
  uint64_t sign = sim_is_signed(instruction->type) ? mask / 2 + 1 : 0;
  SIM_ALL (i)
    values[i] = ((values[i] & mask) ^ sign) - sign;
  sim_write(warp, &instruction->operands[0], values, lanes);
}

static void convert_and_pack(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  unsigned bits = sim_bits(instruction->type);
  SIM_EACH_LANE (lane, lanes) {
    uint64_t packed = bits < 16 ? sim_word(warp, &instruction->operands[3], lane) : 0;
    for (int i = 1; i <= 2; ++i) {
      int32_t value = (int32_t)sim_word(warp, &instruction->operands[i], lane);
      packed = packed << bits | (clamp_to_integer(instruction->type, value) & sim_low_bits(bits));
    }
    sim_set_value(warp, &instruction->operands[0], lane, packed);
  }
}

static sim_handler *decode_pack(sim_decoder *decoder) {
  sim_need_choice(decoder, "sat");
  decoder->instruction->type = sim_need_type(decoder, "u8|s8|u16|s16");
  sim_need_type(decoder, "s32");
  sim_take(decoder, "b32");
  sim_need_operands(decoder, sim_bits(decoder->instruction->type) < 16 ? "dsss" : "dss");
  return convert_and_pack;
}

sim_handler *sim_decode_convert(sim_decoder *decoder) {
  static const char types[] = "u8|u16|u32|u64|s8|s16|s32|s64|f16|bf16|tf32|f32|f64|f16x2|bf16x2|"
                              "e4m3x2|e5m2x2|e2m3x2|e3m2x2|e2m1x2|ue8m0x2";
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "cvt") < 0)
    return NULL;
  if (sim_take(decoder, "pack"))
    return decode_pack(decoder);
  sim_type to = instruction->type = sim_need_type(decoder, types);
  sim_type from = instruction->source_type = sim_need_type(decoder, types);
  int rounding = sim_take_choice(decoder, "rni|rzi|rmi|rpi");
  if (rounding >= 0)
    instruction->flags |= SIM_VARIANT;
  else if (sim_is_float(from) && !sim_is_float(to))
    sim_refuse(decoder, "needs .rni, .rzi, .rmi or .rpi");
  else
    rounding = sim_take_choice(decoder, "rn|rz|rm|rp|rna");
  instruction->rounding = (uint8_t)SIM_MAX(rounding, SIM_NEAREST);
  sim_take_flag(decoder, "ftz", SIM_FTZ);
  sim_take_flag(decoder, "sat", SIM_SATURATE);
  sim_take_flag(decoder, "relu", SIM_RELU);
  sim_take_flag(decoder, "satfinite", SIM_FINITE);
  sim_need_no_modifiers(decoder);
  if (sim_is_pair(from) && !sim_is_pair(to))
    sim_refuse(decoder, "converts a pair to one value");
  sim_need_operands(decoder, sim_is_pair(to) && !sim_is_pair(from) ? "dss" : "ds");
  sim_need_width(decoder, &instruction->operands[0], sim_bits(to));
  bool plain = !sim_is_float(to) && !sim_is_float(from) && !(instruction->flags & SIM_SATURATE);
  return plain ? convert_integers : convert_floats;
}
