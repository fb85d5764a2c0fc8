// setp, set and testp.
#include "sim/decode.h"
#include "sim/registers.h"

#include <math.h>

// A comparison is the set of outcomes for which it holds.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
enum { ALONE, AND, OR, XOR };

SIM_INLINE void read_doubles(const sim_warp *warp, const sim_instruction *instruction,
                             unsigned operand, unsigned half, double *out_values) {
  sim_type type = sim_element(instruction->source_type);
  sim_values bits;
  sim_read(warp, &instruction->operands[operand], bits);
  if (half)
    SIM_ALL (i)
      bits[i] >>= sim_bits(type);
  if (instruction->flags & SIM_FTZ)
    SIM_ALL (i)
      bits[i] = sim_flush(type, bits[i]);
  if (type == SIM_F32)
    SIM_ALL (i)
      out_values[i] = sim_f32((uint32_t)bits[i]);
  else
    SIM_ALL (i)
      out_values[i] = sim_float_value(type, bits[i]);
}

SIM_INLINE uint32_t compare(const sim_warp *warp, const sim_instruction *instruction,
                            unsigned half) {
  sim_values holds;
  uint64_t accepted = instruction->operation;
  if (sim_is_float(instruction->source_type)) {
    double a[SIM_LANES], b[SIM_LANES];
    read_doubles(warp, instruction, 1, half, a);
    read_doubles(warp, instruction, 2, half, b);
    SIM_ALL (i)
      holds[i] = accepted >> (a[i] < b[i] ? 0 : a[i] == b[i] ? 1 : a[i] > b[i] ? 2 : 3);
  } else {
    sim_values a, b;
    sim_read_extended(warp, &instruction->operands[1], instruction->source_type, a);
    sim_read_extended(warp, &instruction->operands[2], instruction->source_type, b);
    uint64_t flip = (uint64_t)sim_is_signed(instruction->source_type) << 63;
    SIM_ALL (i)
      holds[i] = accepted >> ((a[i] ^ flip) < (b[i] ^ flip) ? 0 : a[i] == b[i] ? 1 : 2);
  }
  return sim_mask_of(holds);
}

static uint32_t combine(const sim_warp *warp, const sim_instruction *instruction, uint32_t mask) {
  if (instruction->mode == ALONE)
    return mask;
  uint32_t other = sim_read_mask(warp, &instruction->operands[3]);
  return instruction->mode == AND  ? mask & other
         : instruction->mode == OR ? mask | other
                                   : mask ^ other;
}

SIM_VECTORIZED static void set_predicates(sim_warp *warp, const sim_instruction *instruction,
                                          uint32_t lanes) {
  const sim_operand *results = &instruction->operands[0];
  uint32_t holds = compare(warp, instruction, 0), first = combine(warp, instruction, holds);
  if (results->count > 1) {
    holds = sim_is_pair(instruction->source_type) ? compare(warp, instruction, 1) : ~holds;
    sim_write_mask(warp, &results->items[1], combine(warp, instruction, holds), lanes);
  }
  sim_write_mask(warp, &results->items[0], first, lanes);
}

static void set_values(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  unsigned halves = sim_is_pair(instruction->source_type) ? 2 : 1;
  unsigned bits = sim_bits(instruction->type) / halves;
  uint64_t truth = sim_is_float(instruction->type)
                       ? sim_float_bits(sim_element(instruction->type), 1, SIM_NEAREST, false)
                       : sim_low_bits(bits);
  sim_values result = {0};
  for (unsigned half = 0; half < halves; ++half) {
    uint32_t holds = combine(warp, instruction, compare(warp, instruction, half));
    SIM_EACH_LANE (lane, holds)
      result[lane] |= truth << half * bits;
  }
  sim_write(warp, &instruction->operands[0], result, lanes);
}

static void test_class(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  sim_type type = instruction->type;
  SIM_EACH_LANE (lane, lanes) {
    uint64_t bits = sim_value(warp, &instruction->operands[1], lane);
    double value = sim_float_value(type, bits);
    bool subnormal = sim_flush(type, bits) != bits;
    bool classes[] = {
        isfinite(value), isinf(value), !isnan(value), isnan(value), isfinite(value) && !subnormal,
        subnormal};
    sim_set_value(warp, &instruction->operands[0], lane, classes[instruction->operation]);
  }
}

sim_handler *sim_decode_compare(sim_decoder *decoder) {
  static const uint8_t outcomes[] = {EQUAL,
                                     LESS | GREATER,
                                     LESS,
                                     LESS | EQUAL,
                                     GREATER,
                                     GREATER | EQUAL,
                                     LESS,
                                     LESS | EQUAL,
                                     GREATER,
                                     GREATER | EQUAL,
                                     UNORDERED | EQUAL,
                                     UNORDERED | LESS | GREATER,
                                     UNORDERED | LESS,
                                     UNORDERED | LESS | EQUAL,
                                     UNORDERED | GREATER,
                                     UNORDERED | GREATER | EQUAL,
                                     LESS | EQUAL | GREATER,
                                     UNORDERED};
  enum { SETP, SET, TESTP };
  sim_instruction *instruction = decoder->instruction;
  int opcode = sim_opcode_among(decoder, "setp|set|testp");
  if (opcode < 0)
    return NULL;
  if (opcode == TESTP) {
    instruction->operation =
        (uint8_t)sim_need_choice(decoder, "finite|infinite|number|notanumber|normal|subnormal");
    instruction->type = sim_need_type(decoder, "f32|f64");
    sim_need_operands(decoder, "ds");
    return test_class;
  }
  instruction->operation = outcomes[sim_need_choice(
      decoder, "eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan")];
  instruction->mode = (uint8_t)(1 + sim_take_choice(decoder, "and|or|xor"));
  if (opcode == SET)
    instruction->type = sim_need_type(decoder, "u16|s16|u32|s32|f32|f16|bf16|f16x2|bf16x2");
  instruction->source_type =
      sim_need_type(decoder, "b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64|f16|bf16|f16x2|bf16x2");
  sim_take_flag(decoder, "ftz", SIM_FTZ);
  if (opcode == SET) {
    sim_need_operands(decoder, instruction->mode ? "dsss" : "dss");
    return set_values;
  }
  sim_need_operands(decoder, instruction->mode ? "Dsss" : "Dss");
  return set_predicates;
}
