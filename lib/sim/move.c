// mov, selp, and the instructions that convert addresses.
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

SIM_VECTORIZED static void move_value(sim_warp *warp, const sim_instruction *instruction,
                                      uint32_t lanes) {
  sim_values values;
  const sim_operand *source = &instruction->operands[1];
  if (source->kind == SIM_ADDRESS)
    SIM_ALL (lane)
      values[lane] = sim_address(warp, source, lane);
  else
    sim_read(warp, source, values);
  sim_write(warp, &instruction->operands[0], values, lanes);
}

static void move_register(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *to = &instruction->operands[0], *from = to + 1;
  if (lanes == SIM_ALL_LANES && to->bytes <= 4)
    memmove(sim_words(warp, to), sim_words(warp, from), SIM_LANES * sizeof(uint32_t));
  else
    move_value(warp, instruction, lanes);
}

SIM_VECTORIZED static void pack_values(sim_warp *warp, const sim_instruction *instruction,
                                       uint32_t lanes) {
  const sim_operand *parts = &instruction->operands[1];
  unsigned bits = sim_bits(instruction->type) / parts->count;
  sim_values whole = {0}, part;
  for (unsigned i = 0; i < parts->count; ++i) {
    sim_read(warp, &parts->items[i], part);
    SIM_ALL (lane)
      whole[lane] |= (part[lane] & sim_low_bits(bits)) << i * bits;
  }
  sim_write(warp, &instruction->operands[0], whole, lanes);
}

SIM_VECTORIZED static void unpack_values(sim_warp *warp, const sim_instruction *instruction,
                                         uint32_t lanes) {
  const sim_operand *parts = &instruction->operands[0];
  unsigned bits = sim_bits(instruction->type) / parts->count;
  sim_values whole, part;
  sim_read(warp, &instruction->operands[1], whole);
  for (unsigned i = 0; i < parts->count; ++i) {
    SIM_ALL (lane)
      part[lane] = whole[lane] >> i * bits & sim_low_bits(bits);
    sim_write(warp, &parts->items[i], part, lanes);
  }
}

static void move_128_bits(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes) {
    uint8_t bytes[16];
    const sim_operand *to = &instruction->operands[0], *from = to + 1;
    sim_gather_bytes(warp, from, 16 / from->count, lane, bytes);
    sim_scatter_bytes(warp, to, 16 / to->count, false, lane, bytes);
  }
}

SIM_VECTORIZED static void select_value(sim_warp *warp, const sim_instruction *instruction,
                                        uint32_t lanes) {
  sim_values chosen, other;
  sim_read(warp, &instruction->operands[1], chosen);
  sim_read(warp, &instruction->operands[2], other);
  uint64_t mask = sim_read_mask(warp, &instruction->operands[3]);
  SIM_ALL (lane)
    chosen[lane] = mask >> lane & 1 ? chosen[lane] : other[lane];
  sim_write(warp, &instruction->operands[0], chosen, lanes);
}

enum { TO_GENERIC, FROM_GENERIC, IS_IN_SPACE, MAP_TO_RANK, RANK_OF };

static bool is_in_space(const sim_warp *warp, sim_space space, uint64_t address) {
  uint64_t window = address >> SIM_WINDOW_SHIFT;
  if (space == SIM_SHARED)
    return window == SIM_SHARED && (uint32_t)address >> SIM_RANK_SHIFT == warp->cta->rank;
  if (space == SIM_GLOBAL)
    return window != SIM_SHARED && window != SIM_LOCAL;
  return window == (space == SIM_CLUSTER_SHARED ? SIM_SHARED : space);
}

static void convert_address(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *source = &instruction->operands[1];
  sim_space space = instruction->space == SIM_CLUSTER_SHARED ? SIM_SHARED : instruction->space;
  bool windowed = space == SIM_SHARED || space == SIM_LOCAL || space == SIM_PARAMETER;
  SIM_EACH_LANE (lane, lanes) {
    uint64_t value = source->kind == SIM_ADDRESS ? sim_address(warp, source, lane)
                                                 : sim_value(warp, source, lane);
    if (instruction->operation == IS_IN_SPACE)
      value = is_in_space(warp, instruction->space, value);
    else if (instruction->operation == RANK_OF)
      value = (uint32_t)value >> SIM_RANK_SHIFT;
    else if (instruction->operation == MAP_TO_RANK)
      value = (value & ~(UINT64_C(0xff) << SIM_RANK_SHIFT)) | sim_word(warp, source + 1, lane)
                                                                  << SIM_RANK_SHIFT;
    else if (windowed)
      value = (uint32_t)value |
              (instruction->operation == TO_GENERIC ? (uint64_t)space << SIM_WINDOW_SHIFT : 0);
    sim_set_value(warp, &instruction->operands[0], lane, value);
  }
}

// The second operand may be `variable + offset`.
static bool has_offset(const sim_instruction *instruction) {
  return instruction->operand_count > 1 && instruction->operands[1].kind == SIM_ADDRESS;
}

static sim_handler *decode_mov(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  instruction->type =
      sim_need_type(decoder, "pred|b16|b32|b64|b128|u16|u32|u64|s16|s32|s64|f32|f64");
  if (has_offset(instruction)) {
    sim_need_operands(decoder, "da");
    return move_value;
  }
  sim_need_operands(decoder, "DS");
  sim_operand *to = &instruction->operands[0], *from = to + 1;
  unsigned parts = to->count * from->count, bits = sim_bits(instruction->type);
  if ((parts != 1 && parts != 2 && parts != 4) || (to->count > 1 && from->count > 1) ||
      (parts > 1 && bits / parts < 8))
    sim_refuse(decoder, "packs or unpacks 2 or 4 values of at least 8 bits");
  sim_need_width(decoder, to, bits / to->count);
  if (bits == 128) {
    sim_need_width(decoder, from, bits / from->count);
    return move_128_bits;
  }
  if (parts > 1) {
    bool packs = to->count == 1;
    sim_need_operands(decoder, packs ? "dS" : "Ds");
    return packs ? pack_values : unpack_values;
  }
  sim_need_operands(decoder, "ds");
  instruction->flags |= SIM_IS_RENAME;
  bool alike = to->kind == SIM_REGISTER && from->kind == SIM_REGISTER && to->bytes == from->bytes;
  return alike ? move_register : move_value;
}

sim_handler *sim_decode_move(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "mov") == 0)
    return decode_mov(decoder);
  if (sim_opcode_among(decoder, "selp") == 0) {
    instruction->type = sim_need_type(decoder, "b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64");
    sim_need_operands(decoder, "dsss");
    return select_value;
  }
  int operation = sim_opcode_among(decoder, "cvta||isspacep|mapa|getctarank");
  if (operation < 0)
    return NULL;
  instruction->operation =
      operation == TO_GENERIC && sim_take(decoder, "to") ? FROM_GENERIC : operation;
  instruction->space = sim_take_space(decoder);
  if (operation != IS_IN_SPACE)
    sim_need_type(decoder, "u32|u64");
  if (operation == MAP_TO_RANK)
    sim_need_operands(decoder, has_offset(instruction) ? "das" : "dss");
  else
    sim_need_operands(decoder, has_offset(instruction) ? "da" : "ds");
  return convert_address;
}
