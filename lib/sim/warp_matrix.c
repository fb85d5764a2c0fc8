// The matrix instructions of one warp: ldmatrix, stmatrix, movmatrix and mma.
#include "sim/decode.h"
#include "sim/matrix.h"
#include "sim/registers.h"

enum { ROW_BYTES = 16 };

// The row and byte that byte `part` of a lane's register `index` comes from or goes to.
SIM_INLINE unsigned byte_position(const sim_instruction *instruction, unsigned index, unsigned lane,
                                  unsigned part) {
  unsigned row, byte;
  if (instruction->type == SIM_B16) {
    row = index * 8 + lane % 4 * 2 + part / 2;
    byte = lane / 4 * 2 + part % 2;
  } else if (instruction->flags & SIM_VARIANT) {
    row = index * 8 + lane % 4 * 2 + part % 2;
    byte = lane / 4 + part / 2 * 8;
  } else {
    row = index / 2 * 16 + lane % 4 * 4 + part;
    byte = lane / 4 + index % 2 * 8;
  }
  return row * ROW_BYTES + byte;
}

// SIM_VARIANT is stmatrix. Each row is checked as its lane's access. A load is remembered as the
// warp's, since it is over when any lane has its registers; a store stays the lane's own.
static void move_matrices(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_converge_warp(warp, lanes))
    return;
  bool stores = instruction->flags & SIM_VARIANT, transposed = instruction->flags & SIM_TRANSPOSED;
  const sim_operand *registers = &instruction->operands[stores];
  const sim_operand *address = &instruction->operands[!stores];
  uint8_t rows[SIM_LANES * ROW_BYTES] = {0};
  for (unsigned index = 0; stores && index < registers->count; ++index)
    SIM_ALL (lane) {
      uint32_t word = sim_word(warp, &registers->items[index], lane);
      for (unsigned part = 0; part < 4; ++part)
        rows[transposed ? byte_position(instruction, index, lane, part)
                        : (index * SIM_LANES + lane) * 4 + part] = (uint8_t)(word >> 8 * part);
    }
  sim_access access = stores ? sim_thread_access(warp, SIM_WRITES)
                             : sim_agent_access(warp, 0, SIM_READS, SIM_BY_THREAD,
                                                warp->agent + SIM_LANES, warp->time);
  for (unsigned lane = 0; lane < 8 * registers->count; ++lane) {
    sim_place place = sim_locate_shared(warp, lane, instruction->space,
                                        sim_address(warp, address, lane), ROW_BYTES, ROW_BYTES);
    uint8_t *row = rows + (size_t)lane * ROW_BYTES;
    sim_access_lane(&access, lane);
    access.stored = stores ? row : NULL;
    uint8_t *shared = sim_touch(&access, place, ROW_BYTES);
    memcpy(stores ? shared : row, stores ? row : shared, ROW_BYTES);
  }
  for (unsigned index = 0; !stores && index < registers->count; ++index)
    SIM_ALL (lane) {
      uint32_t word = 0;
      if (!transposed)
        memcpy(&word, rows + (size_t)(index * SIM_LANES + lane) * 4, 4);
      for (unsigned part = 0; transposed && part < 4; ++part)
        word |= (uint32_t)rows[byte_position(instruction, index, lane, part)] << 8 * part;
      sim_set_value(warp, &registers->items[index], lane, word);
    }
}

static void transpose(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_converge_warp(warp, lanes))
    return;
  sim_values source, result = {0};
  sim_read(warp, &instruction->operands[1], source);
  SIM_ALL (lane)
    for (unsigned half = 0; half < 2; ++half)
      result[lane] |= (source[(lane % 4 * 2 + half) * 4 + lane / 8] >> lane / 4 % 2 * 16 & 0xffff)
                      << 16 * half;
  sim_write(warp, &instruction->operands[0], result, lanes);
}

// `count` is K.
static void multiply_fragments(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_converge_warp(warp, lanes))
    return;
  const sim_operand *operands = instruction->operands;
  sim_matrix_scratch *scratch = sim_scratch(warp->run);
  sim_read_fragments(warp, &operands[1], instruction->source_type, true, scratch->a, 0);
  sim_read_fragments(warp, &operands[2], instruction->second_type, false, scratch->b, 0);
  sim_multiply(scratch, scratch->a, 16, scratch->b, 8, instruction->count);
  sim_accumulate(warp, &operands[0], &operands[3], SIM_ALL_LANES, 0);
}

static sim_handler *decode_mma(sim_decoder *decoder) {
  static const char inputs[] = "f16|bf16|tf32|e4m3|e5m2|s8|u8";
  sim_instruction *instruction = decoder->instruction;
  uint32_t shape[3];
  sim_need_shape(decoder, shape);
  sim_need_choice(decoder, "row");
  sim_need_choice(decoder, "col");
  sim_take_flag(decoder, "satfinite", SIM_FINITE);
  sim_type type = instruction->type = sim_need_type(decoder, "f32|f16|s32");
  sim_type a = instruction->source_type = sim_need_type(decoder, inputs);
  sim_type b = instruction->second_type = sim_need_type(decoder, inputs);
  sim_need_type(decoder, sim_types[type].name);
  uint32_t depth_bits = shape[2] * sim_bits(a);
  if (shape[0] != 16 || shape[1] != 8 || (depth_bits != 128 && depth_bits != 256) ||
      sim_bits(a) != sim_bits(b) || sim_is_float(a) != sim_is_float(type) ||
      sim_is_float(b) != sim_is_float(type))
    sim_unsupported(decoder, "this shape with these types");
  instruction->count = (uint16_t)shape[2];
  sim_need_no_modifiers(decoder);
  sim_need_operands(decoder, "DSSS");
  uint32_t counts[] = {type == SIM_F16 ? 2 : 4, depth_bits / 64, depth_bits / 128};
  for (unsigned i = 0; i < 4; ++i)
    sim_need_items(decoder, i, counts[i % 3]);
  return multiply_fragments;
}

sim_handler *sim_decode_warp_matrix(sim_decoder *decoder) {
  enum { LDMATRIX, STMATRIX, MOVMATRIX, MMA };
  sim_instruction *instruction = decoder->instruction;
  int opcode = sim_opcode_among(decoder, "ldmatrix|stmatrix|movmatrix|mma");
  if (opcode < 0)
    return NULL;
  sim_need_choice(decoder, "sync");
  sim_need_choice(decoder, "aligned");
  if (opcode == MMA)
    return decode_mma(decoder);
  bool narrow = sim_need_choice(decoder, opcode == LDMATRIX   ? "m8n8|m16n16"
                                         : opcode == STMATRIX ? "m8n8|m16n8"
                                                              : "m8n8");
  instruction->type = sim_need_type(decoder, narrow ? "b8" : "b16");
  if (!sim_take_flag(decoder, "trans", SIM_TRANSPOSED) && (narrow || opcode == MOVMATRIX))
    sim_refuse(decoder, "needs .trans");
  if (opcode == MOVMATRIX) {
    sim_need_operands(decoder, "ds");
    return transpose;
  }
  bool stores = opcode == STMATRIX, doubled = narrow && !stores;
  instruction->flags |= stores ? SIM_VARIANT : 0;
  instruction->space = sim_take_space(decoder);
  uint32_t count = 1u << (sim_need_choice(decoder, doubled ? "x1|x2" : "x1|x2|x4") + doubled);
  sim_need_operands(decoder, stores ? "aS" : "Da");
  sim_need_items(decoder, stores, count);
  return move_matrices;
}
