// ld and st in every state space, st.async and st.bulk.
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

enum { MAX_ACCESS_BYTES = 32 };

static unsigned element_bytes(const sim_instruction *instruction) {
  return sim_bits(instruction->type) / 8;
}

// A plain access to another CTA needs that CTA to have started.
static void check_started(sim_warp *warp, unsigned lane, sim_place place) {
  const sim_cta *cta = place.region->cta;
  for (uint32_t i = 0; i < warp->run->cta_warps; ++i)
    if (sim_clock_time(warp->views[lane], cta->warps[i].agent + SIM_LANES, SIM_ORDERED))
      return;
  uint32_t instruction = sim_instruction_index(warp);
  if (!sim_is_recorded(warp->run, instruction, TIRX_SIM_LIFETIME))
    sim_object(
        warp->run, instruction, TIRX_SIM_LIFETIME,
        "access to %s, which may not have started: no cluster barrier comes first\n  by %s: %s",
        sim_name_place(warp->run, place),
        sim_name_warp(warp->run, warp->cluster->index, warp->cluster_index, 1u << lane),
        sim_name_instruction(warp->run, instruction));
}

static sim_place locate(sim_warp *warp, const sim_operand *address, unsigned lane, unsigned size) {
  sim_place place = sim_locate(warp, lane, warp->instruction->space,
                               sim_address(warp, address, lane), size, size);
  if (place.region->cta && place.region->cta != warp->cta)
    check_started(warp, lane, place);
  return place;
}

static void load_parameter(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *results = &instruction->operands[0];
  unsigned size = element_bytes(instruction);
  sim_place place = locate(warp, results + 1, sim_first_lane(lanes), size * results->count);
  SIM_EACH_LANE (lane, lanes)
    sim_scatter_bytes(warp, results, size, sim_is_signed(instruction->type), lane,
                      place.region->data + place.offset);
}

// SIM_VARIANT is .nc.
static void load(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *results = &instruction->operands[0];
  unsigned size = element_bytes(instruction), total = size * results->count;
  bool strong = instruction->flags & SIM_STRONG;
  sim_access access =
      sim_thread_access(warp, SIM_READS | (strong ? SIM_ATOMIC : 0) |
                                  (instruction->flags & SIM_VARIANT ? SIM_NONCOHERENT : 0));
  uint64_t summary = 0;
  sim_place places[SIM_LANES];
  SIM_EACH_LANE (lane, lanes) {
    sim_place place = places[lane] = locate(warp, results + 1, lane, total);
    sim_access_lane(&access, lane);
    const uint8_t *bytes = sim_touch(&access, place, total);
    sim_scatter_bytes(warp, results, size, sim_is_signed(instruction->type), lane, bytes);
    if (strong)
      summary = sim_summarize(summary, place, total);
  }
  if (!strong)
    return;
  sim_acquire_flags(warp, lanes, places);
  sim_poll(warp, summary);
}

static void store(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *values = &instruction->operands[1];
  unsigned size = element_bytes(instruction), total = size * values->count;
  bool strong = instruction->flags & SIM_STRONG;
  sim_access access = sim_thread_access(warp, SIM_WRITES | (strong ? SIM_ATOMIC : 0));
  uint8_t bytes[MAX_ACCESS_BYTES];
  access.stored = bytes;
  sim_place places[SIM_LANES];
  SIM_EACH_LANE (lane, lanes) {
    places[lane] = locate(warp, values - 1, lane, total);
    sim_gather_bytes(warp, values, size, lane, bytes);
    sim_access_lane(&access, lane);
    memcpy(sim_touch(&access, places[lane], total), bytes, total);
  }
  if (instruction->space != SIM_LOCAL)
    warp->cluster->idle_rounds = 0;
  if (strong) {
    sim_release_flags(warp, lanes, places, false);
    sim_wake_pollers(warp);
  }
}

// SIM_VARIANT is red.async.
void sim_store_asynchronously(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *values = &instruction->operands[1];
  unsigned size = element_bytes(instruction), total = size * values->count;
  SIM_EACH_LANE (lane, lanes) {
    sim_place place = sim_locate_shared(warp, lane, instruction->space,
                                        sim_address(warp, values - 1, lane), total, total);
    sim_mbarrier *mbarrier = sim_mbarrier_operand(warp, lane, instruction->space, values + 1);
    if (mbarrier->cta != place.region->cta)
      sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND,
               "the mbarrier must be in the same CTA as the destination");
    bool reduces = instruction->flags & SIM_VARIANT;
    sim_access access = sim_start_copy(warp, lane, mbarrier, total,
                                       SIM_WRITES | (reduces ? SIM_READS | SIM_ATOMIC : 0));
    uint8_t *memory = sim_touch(&access, place, total), operand[MAX_ACCESS_BYTES];
    sim_gather_bytes(warp, values, size, lane, reduces ? operand : memory);
    if (reduces)
      sim_reduce(instruction->operation, instruction->type, false, memory, operand, total);
  }
}

static void store_zeros(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  sim_access access = sim_thread_access(warp, SIM_WRITES);
  SIM_EACH_LANE (lane, lanes) {
    uint64_t size = sim_value(warp, &instruction->operands[1], lane);
    if (size % 8 || instruction->operands[2].value)
      sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND, "st.bulk stores zeros, a multiple of 8 bytes");
    sim_place place = sim_locate_shared(warp, lane, instruction->space,
                                        sim_address(warp, instruction->operands, lane), size, 8);
    sim_access_lane(&access, lane);
    memset(sim_touch(&access, place, size), 0, size);
  }
}

static void decode_semantics(sim_decoder *decoder, bool loads) {
  sim_instruction *instruction = decoder->instruction;
  sim_take(decoder, "weak|mmio");
  sim_take_flag(decoder, "relaxed|volatile", SIM_STRONG);
  sim_take_flag(decoder, loads ? "acquire" : "release",
                SIM_STRONG | (loads ? SIM_ACQUIRE : SIM_RELEASE));
  sim_take_scope(decoder, SIM_GPU_SCOPE);
  if (loads)
    sim_take_flag(decoder, "nc", SIM_VARIANT);
  if (loads && instruction->flags & SIM_STRONG) {
    decoder->parser->kernel->communicates = true;
    decoder->parser->kernel->read_scopes |= 1 << instruction->scope;
  }
  sim_take_cache_hints(decoder);
}

sim_handler *sim_decode_load_store(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  int opcode = sim_opcode_among(decoder, "st|ld|ldu");
  if (opcode < 0)
    return NULL;
  bool loads = opcode > 0;
  instruction->space = sim_take_space(decoder);
  decode_semantics(decoder, loads);
  if (!loads && sim_take(decoder, "bulk")) {
    sim_need_operands(decoder, "asi");
    return store_zeros;
  }
  bool asynchronous = !loads && sim_take(decoder, "async");
  if (asynchronous)
    sim_need_choice(decoder, "mbarrier::complete_tx::bytes");
  uint32_t count = 1u << (1 + sim_take_choice(decoder, "v2|v4|v8"));
  instruction->type =
      sim_need_type(decoder, "b8|b16|b32|b64|b128|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64");
  if (count * element_bytes(instruction) > MAX_ACCESS_BYTES)
    sim_refuse(decoder, "moves more than %d bytes", MAX_ACCESS_BYTES);
  if (count * element_bytes(instruction) > 16)
    sim_need_architecture(decoder, 100, UINT32_MAX);
  sim_need_operands(decoder, loads ? "Da?s" : asynchronous ? "aSa" : "aS?s");
  sim_need_items(decoder, !loads, count);
  sim_need_width(decoder, &instruction->operands[!loads], sim_bits(instruction->type));
  const sim_operand *base = instruction->operands[loads].items;
  if (base->in_frame)
    instruction->space = SIM_LOCAL;
  if (loads && instruction->space == SIM_PARAMETER && base->kind == SIM_IMMEDIATE)
    return load_parameter;
  return loads ? load : asynchronous ? sim_store_asynchronously : store;
}
