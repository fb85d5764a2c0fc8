// cp.async, which is in the generic proxy, and belongs to the thread that issues it.
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

// `count` is the operand that limits the source, or 0.
static void start_copy(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!warp->copy_agent)
    warp->copy_agent = sim_new_agents(warp->cluster, SIM_LANES);
  const sim_operand *operands = instruction->operands, *limit = &operands[instruction->count];
  uint32_t size = (uint32_t)operands[2].value, time = warp->copy_time = sim_tick(warp->cluster);
  sim_access read = sim_agent_access(warp, 0, SIM_READS | SIM_PER_LANE, SIM_BY_COPY_GROUP,
                                     warp->copy_agent, time);
  sim_access write = sim_agent_access(warp, 0, SIM_WRITES | SIM_PER_LANE, SIM_BY_COPY_GROUP,
                                      warp->copy_agent, time);
  SIM_EACH_LANE (lane, lanes) {
    uint32_t copied = size;
    if (instruction->count)
      copied = limit->kind == SIM_PREDICATE ? size * !sim_word(warp, limit, lane)
                                            : sim_word(warp, limit, lane);
    if (copied > size)
      sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND, "a source of %u bytes for a copy of %u", copied,
               size);
    uint8_t bytes[16] = {0};
    if (copied) {
      sim_place source =
          sim_locate(warp, lane, SIM_GLOBAL, sim_address(warp, &operands[1], lane), copied, size);
      sim_access_lane(&read, lane);
      memcpy(bytes, sim_touch(&read, source, copied), copied);
    }
    sim_place target =
        sim_locate(warp, lane, SIM_SHARED, sim_address(warp, &operands[0], lane), size, size);
    sim_access_lane(&write, lane);
    write.stored = bytes;
    memcpy(sim_touch(&write, target, size), bytes, size);
  }
}

static void commit_copies(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  sim_commit_group(warp, &warp->copy_groups, lanes, warp->copy_time);
}

static void wait_for_copies(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!instruction->operand_count)
    commit_copies(warp, instruction, lanes);
  SIM_EACH_LANE (lane, lanes) {
    uint32_t time = sim_group_time(warp->copy_groups, lane, instruction->count);
    warp->copies_done[lane] = SIM_MAX(warp->copies_done[lane], time);
  }
}

// SIM_VARIANT is .noinc. The arrival publishes the copies, but not the thread's other accesses.
static void arrive_after_copies(sim_warp *warp, const sim_instruction *instruction,
                                uint32_t lanes) {
  while (lanes) {
    sim_mbarrier *mbarrier = NULL;
    uint32_t group = 0;
    SIM_EACH_LANE (lane, lanes) {
      sim_mbarrier *own =
          sim_mbarrier_operand(warp, lane, instruction->space, instruction->operands);
      mbarrier = mbarrier ? mbarrier : own;
      group |= (uint32_t)(own == mbarrier) << lane;
    }
    lanes &= ~group;
    sim_clock *clock = NULL;
    sim_release(warp, group, &clock, true);
    for (uint32_t rest = group; rest;)
      sim_clock_join(warp->cluster, clock,
                     warp->views[sim_first_lane(sim_next_group(warp->views, &rest))], false);
    SIM_EACH_LANE (lane, warp->copy_agent ? group : 0) {
      sim_clock_raise(clock, warp->copy_agent + lane, SIM_ORDERED, warp->copy_time);
      sim_clock_raise(clock, warp->copy_agent + lane, SIM_VISIBLE, warp->copy_time);
    }
    mbarrier->pending += instruction->flags & SIM_VARIANT ? 0 : sim_lane_count(group);
    sim_arrive_later(warp, mbarrier, sim_lane_count(group), clock);
  }
}

void sim_need_group_count(sim_decoder *decoder) {
  sim_need_operands(decoder, "i");
  if (decoder->instruction->operands[0].value >= SIM_GROUP_HISTORY)
    sim_unsupported(decoder, "more than 63 pending groups");
  decoder->instruction->count = (uint16_t)decoder->instruction->operands[0].value;
}

sim_handler *sim_decode_copy(sim_decoder *decoder) {
  enum { COMMIT_GROUP, WAIT_GROUP, WAIT_ALL, MBARRIER };
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "cp") < 0)
    return NULL;
  sim_need_choice(decoder, "async");
  int operation = sim_take_choice(decoder, "commit_group|wait_group|wait_all|mbarrier");
  switch (operation) {
  case COMMIT_GROUP:
  case WAIT_ALL:
    sim_need_operands(decoder, "");
    return operation == WAIT_ALL ? wait_for_copies : commit_copies;
  case WAIT_GROUP:
    sim_need_group_count(decoder);
    return wait_for_copies;
  case MBARRIER:
    sim_need_choice(decoder, "arrive");
    sim_take_flag(decoder, "noinc", SIM_VARIANT);
    instruction->space = sim_take_space(decoder);
    sim_need_type(decoder, "b64");
    sim_need_operands(decoder, "a");
    return arrive_after_copies;
  default:
    break;
  }
  bool only_16 = sim_need_choice(decoder, "ca|cg"),
       has_policy = sim_take(decoder, "L2::cache_hint");
  sim_need_choice(decoder, "shared|shared::cta");
  sim_need_choice(decoder, "global");
  sim_take_cache_hints(decoder);
  sim_need_operands(decoder, "aai?ss");
  uint64_t size = instruction->operands[2].value;
  if (size != 16 && (only_16 || (size != 4 && size != 8)))
    sim_refuse(decoder, "copies %s bytes", only_16 ? "16" : "4, 8 or 16");
  instruction->count = instruction->operand_count - has_policy > 3 ? 3 : 0;
  return start_copy;
}
