// Exchanges of register values within a warp. None of them orders memory.
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

#include <math.h>

// The member mask is always the last operand.
static bool meet(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes,
                 uint32_t *out_members) {
  uint32_t needed = 0;
  SIM_EACH_LANE (lane, lanes) {
    uint32_t mask = sim_word(warp, &instruction->operands[instruction->operand_count - 1], lane);
    if (!(mask >> lane & 1))
      sim_stop(warp, 1u << lane, TIRX_SIM_DIVERGENCE, "this lane is not in its member mask 0x%x",
               mask);
    out_members[lane] = mask & warp->live;
    needed |= mask;
  }
  return sim_converge(warp, lanes, needed);
}

static void shuffle(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  enum { UP, DOWN, BUTTERFLY, INDEX };
  uint32_t members[SIM_LANES], in_range = 0;
  if (!meet(warp, instruction, lanes, members))
    return;
  const sim_operand *operands = instruction->operands;
  sim_values source, result = {0};
  sim_read(warp, &operands[1], source);
  SIM_EACH_LANE (lane, lanes) {
    int self = (int)lane, b = (int)(sim_word(warp, &operands[2], lane) & 31);
    uint32_t c = sim_word(warp, &operands[3], lane);
    int segment = (int)(c >> 8 & 31), bound = (self & segment) | ((int)(c & 31) & ~segment);
    int from = instruction->mode == UP          ? self - b
               : instruction->mode == DOWN      ? self + b
               : instruction->mode == BUTTERFLY ? self ^ b
                                                : (self & segment) | (b & ~segment);
    bool valid = instruction->mode == UP ? from >= bound : from <= bound;
    from = valid ? from : self;
    in_range |= (uint32_t)valid << lane;
    result[lane] = members[lane] >> from & 1 ? source[from] : UINT32_MAX;
  }
  sim_write(warp, &operands[0].items[0], result, lanes);
  if (operands[0].count > 1)
    sim_write_mask(warp, &operands[0].items[1], in_range, lanes);
}

static void vote(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  uint32_t members[SIM_LANES];
  if (!meet(warp, instruction, lanes, members))
    return;
  uint32_t votes = sim_read_mask(warp, &instruction->operands[1]);
  SIM_EACH_LANE (lane, lanes) {
    uint32_t yes = votes & members[lane];
    uint32_t results[] = {yes == members[lane], yes != 0, !yes || yes == members[lane], yes};
    sim_set_value(warp, &instruction->operands[0], lane, results[instruction->mode]);
  }
}

static void match(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  uint32_t members[SIM_LANES];
  if (!meet(warp, instruction, lanes, members))
    return;
  const sim_operand *results = &instruction->operands[0];
  sim_values values;
  sim_read_extended(warp, &instruction->operands[1], instruction->type, values);
  SIM_EACH_LANE (lane, lanes) {
    uint32_t same = 0;
    SIM_EACH_LANE (other, members[lane])
      same |= (uint32_t)(values[other] == values[lane]) << other;
    bool all = same == members[lane];
    sim_set_value(warp, &results->items[0], lane, !instruction->mode || all ? same : 0);
    if (results->count > 1)
      sim_set_value(warp, &results->items[1], lane, all);
  }
}

static uint32_t reduce_floats(const sim_instruction *instruction, uint32_t a, uint32_t b) {
  enum { MIN = 1 };
  float x = sim_f32(a), y = sim_f32(b);
  if (isnan(x) || isnan(y))
    return instruction->flags & SIM_KEEP_NAN || (isnan(x) && isnan(y)) ? INT32_MAX
           : isnan(x)                                                  ? b
                                                                       : a;
  bool below = x < y || (x == y && signbit(x));
  return below == (instruction->operation == MIN) ? a : b;
}

static void reduce(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  uint32_t members[SIM_LANES], values[SIM_LANES], total = 0, reduced = 0;
  if (!meet(warp, instruction, lanes, members))
    return;
  uint32_t mask = instruction->flags & SIM_ABSOLUTE ? INT32_MAX : UINT32_MAX;
  SIM_ALL (lane)
    values[lane] = sim_word(warp, &instruction->operands[1], lane) & mask;
  SIM_EACH_LANE (lane, lanes) {
    if (members[lane] != reduced) {
      reduced = members[lane];
      total = values[sim_first_lane(reduced)];
      SIM_EACH_LANE (other, reduced & (reduced - 1)) {
        if (instruction->type == SIM_F32)
          total = reduce_floats(instruction, total, values[other]);
        else
          sim_reduce(instruction->operation, instruction->type, false, (uint8_t *)&total,
                     (const uint8_t *)&values[other], sizeof total);
      }
    }
    sim_set_value(warp, &instruction->operands[0], lane, total);
  }
}

static void elect(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  uint32_t members[SIM_LANES];
  if (!meet(warp, instruction, lanes, members))
    return;
  SIM_EACH_LANE (lane, lanes) {
    unsigned leader = sim_first_lane(members[lane]);
    sim_set_value(warp, &instruction->operands[0].items[0], lane, leader);
    sim_set_value(warp, &instruction->operands[0].items[1], lane, lane == leader);
  }
}

static void active_mask(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes)
    sim_set_value(warp, &instruction->operands[0], lane, lanes);
}

sim_handler *sim_decode_collective(sim_decoder *decoder) {
  enum { SHFL, VOTE, MATCH, REDUX, ELECT, ACTIVEMASK };
  sim_instruction *instruction = decoder->instruction;
  int opcode = sim_opcode_among(decoder, "shfl|vote|match|redux|elect|activemask");
  if (opcode >= 0 && opcode != ACTIVEMASK)
    sim_need_choice(decoder, "sync");
  switch (opcode) {
  case SHFL:
    instruction->mode = (uint8_t)sim_need_choice(decoder, "up|down|bfly|idx");
    sim_need_type(decoder, "b32");
    sim_need_operands(decoder, "Dssss");
    return shuffle;
  case VOTE:
    instruction->mode = (uint8_t)sim_need_choice(decoder, "all|any|uni|ballot");
    sim_need_type(decoder, "pred|b32");
    sim_need_operands(decoder, "dss");
    return vote;
  case MATCH:
    instruction->mode = (uint8_t)sim_need_choice(decoder, "any|all");
    instruction->type = sim_need_type(decoder, "b32|b64");
    sim_need_operands(decoder, "Dss");
    return match;
  case REDUX:
    instruction->type = sim_need_type(decoder, "u32|s32|b32|f32");
    instruction->operation = (uint8_t)sim_need_choice(
        decoder, instruction->type == SIM_F32 ? "|min|max" : "add|min|max|||and|or|xor");
    if (instruction->type == SIM_F32) {
      sim_need_architecture(decoder, 100, UINT32_MAX);
      sim_take_flag(decoder, "abs", SIM_ABSOLUTE);
      sim_take_flag(decoder, "NaN", SIM_KEEP_NAN);
    }
    sim_need_operands(decoder, "dss");
    return reduce;
  case ELECT:
    sim_need_operands(decoder, "Ds");
    sim_need_items(decoder, 0, 2);
    return elect;
  case ACTIVEMASK:
    sim_need_type(decoder, "b32");
    sim_need_operands(decoder, "d");
    return active_mask;
  default:
    return NULL;
  }
}
