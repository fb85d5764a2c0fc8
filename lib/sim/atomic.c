// atom and red, and the reductions that bulk copies share with them.
#include "sim/decode.h"
#include "sim/registers.h"

#include <math.h>

enum { ADD, MIN, MAX, INC, DEC, AND, OR, XOR, EXCHANGE, COMPARE_AND_SWAP };

static uint64_t reduce_floats(unsigned operation, sim_type type, bool flush, uint64_t a,
                              uint64_t b) {
  double x = sim_float_value(type, flush ? sim_flush(type, a) : a);
  double y = sim_float_value(type, flush ? sim_flush(type, b) : b);
  double result = operation == ADD ? x + y : operation == MIN ? fmin(x, y) : fmax(x, y);
  if (type == SIM_F64)
    return sim_f64_bits(result);
  uint32_t single = isnan(result) ? INT32_MAX : sim_f32_bits((float)result);
  if (type == SIM_F32)
    return flush ? sim_flush(type, single) : single;
  return type == SIM_F16 ? sim_f16_nearest(single) : sim_bf16_nearest(single);
}

static uint64_t reduce_integers(unsigned operation, sim_type type, uint64_t a, uint64_t b) {
  bool less = sim_is_signed(type) ? (int64_t)sim_extend(a, sim_bits(type), true) <
                                        (int64_t)sim_extend(b, sim_bits(type), true)
                                  : a < b;
  switch (operation) {
  case ADD:
    return a + b;
  case MIN:
    return less ? a : b;
  case MAX:
    return less ? b : a;
  case INC:
    return less ? a + 1 : 0;
  case DEC:
    return !a || a > b ? b : a - 1;
  case AND:
    return a & b;
  case OR:
    return a | b;
  default:
    return a ^ b;
  }
}

void sim_reduce(unsigned operation, sim_type type, bool flush, uint8_t *target,
                const uint8_t *source, size_t size) {
  type = sim_element(type);
  size_t step = sim_bits(type) / 8;
  for (size_t at = 0; at + step <= size; at += step) {
    uint64_t a = 0, b = 0;
    memcpy(&a, target + at, step);
    memcpy(&b, source + at, step);
    a = sim_is_float(type) ? reduce_floats(operation, type, flush, a, b)
                           : reduce_integers(operation, type, a, b);
    memcpy(target + at, &a, step);
  }
}

// SIM_VARIANT is atom, which has a result.
static void run_atomic(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  bool returns = instruction->flags & SIM_VARIANT, changed = false;
  const sim_operand *address = &instruction->operands[returns], *values = address + 1;
  unsigned size = sim_bits(instruction->type) / 8, total = size * values->count;
  sim_access access = sim_thread_access(warp, SIM_READS | SIM_WRITES | SIM_ATOMIC);
  sim_place places[SIM_LANES];
  uint64_t summary = 0;
  uint32_t writers = 0;
  SIM_EACH_LANE (lane, lanes) {
    sim_place place = places[lane] =
        sim_locate(warp, lane, instruction->space, sim_address(warp, address, lane), total, total);
    sim_access_lane(&access, lane);
    uint8_t *memory = sim_touch(&access, place, total), old[16], operand[16];
    memcpy(old, memory, total);
    sim_gather_bytes(warp, values, size, lane, operand);
    bool writes = instruction->operation != COMPARE_AND_SWAP || !memcmp(old, operand, total);
    if (instruction->operation == EXCHANGE)
      memcpy(memory, operand, total);
    else if (instruction->operation != COMPARE_AND_SWAP)
      sim_reduce(instruction->operation, instruction->type,
                 instruction->type == SIM_F32 && !place.region->cta, memory, operand, total);
    else if (writes)
      sim_gather_bytes(warp, values + 1, size, lane, memory);
    writers |= (uint32_t)writes << lane;
    changed |= memcmp(old, memory, total) != 0;
    if (returns) {
      sim_scatter_bytes(warp, instruction->operands, size, false, lane, old);
      summary = sim_summarize(summary, place, total);
    }
  }
  if (returns)
    sim_acquire_flags(warp, lanes, places);
  uint32_t idle_rounds = warp->cluster->idle_rounds;
  sim_release_flags(warp, writers, places, true);
  warp->cluster->idle_rounds = idle_rounds;
  if (changed)
    sim_wake_pollers(warp);
  else if (returns)
    sim_poll(warp, summary);
}

sim_handler *sim_decode_atomic(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  int returns = sim_opcode_among(decoder, "red|atom");
  if (returns < 0)
    return NULL;
  bool asynchronous = !returns && sim_take(decoder, "async");
  if (asynchronous)
    sim_need_choice(decoder, "mbarrier::complete_tx::bytes");
  decoder->parser->kernel->communicates = true;
  instruction->flags |= returns || asynchronous ? SIM_VARIANT : 0;
  instruction->space = sim_take_space(decoder);
  sim_take(decoder, "relaxed");
  sim_take_flag(decoder, "acquire", SIM_ACQUIRE);
  sim_take_flag(decoder, "release", SIM_RELEASE);
  sim_take_flag(decoder, "acq_rel", SIM_ACQUIRE | SIM_RELEASE);
  sim_take_scope(decoder, SIM_GPU_SCOPE);
  decoder->parser->kernel->read_scopes |= returns << instruction->scope;
  sim_take_cache_hints(decoder);
  sim_take(decoder, "noftz");
  unsigned operation = instruction->operation =
      (uint8_t)sim_need_choice(decoder, returns ? SIM_REDUCTIONS "|exch|cas" : SIM_REDUCTIONS);
  uint32_t count = 1u << (1 + sim_take_choice(decoder, "v2|v4|v8"));
  instruction->type =
      sim_need_type(decoder, operation <= MAX   ? "u32|s32|u64|s64|f32|f64|f16|bf16|f16x2|bf16x2"
                             : operation <= DEC ? "u32"
                             : operation < EXCHANGE ? "b32|b64"
                                                    : "b16|b32|b64|b128");
  if (count * sim_bits(instruction->type) > 128)
    sim_refuse(decoder, "works on more than 16 bytes");
  sim_need_operands(decoder, asynchronous                    ? "aSa"
                             : !returns                      ? "aS?s"
                             : operation == COMPARE_AND_SWAP ? "DaSS"
                                                             : "DaS?s");
  for (unsigned i = 0; i < instruction->operand_count; ++i)
    if (instruction->operands[i].kind == SIM_VECTOR) {
      sim_need_items(decoder, i, count);
      sim_need_width(decoder, &instruction->operands[i], sim_bits(instruction->type));
    }
  return asynchronous ? sim_store_asynchronously : run_atomic;
}
