// bar.warp.sync, the named barriers of a CTA, and the barrier of a cluster.
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

enum { SYNC, ARRIVE, REDUCE };
enum { POPC, AND, OR };

static void sync_warp(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  uint32_t needed = 0;
  SIM_EACH_LANE (lane, lanes) {
    uint32_t mask = sim_word(warp, &instruction->operands[0], lane);
    if (!(mask >> lane & 1))
      sim_stop(warp, 1u << lane, TIRX_SIM_DIVERGENCE, "this lane is not in its member mask 0x%x",
               mask);
    needed |= mask;
  }
  if (!sim_gather(warp, lanes, needed, SIM_READY))
    return;
  while (lanes) {
    uint32_t group = sim_word(warp, &instruction->operands[0], sim_first_lane(lanes)) & warp->live;
    sim_synchronize(warp, group);
    lanes &= ~group;
  }
}

static void give_reduction(sim_warp *warp, const sim_named_barrier *barrier) {
  for (const sim_strand *strand = warp->strands; strand < warp->strands + warp->strand_count;
       ++strand) {
    const sim_instruction *instruction = &warp->run->kernel->code[strand->next - 1];
    if (!strand->lanes || instruction->operation != REDUCE)
      continue;
    uint32_t results[] = {barrier->votes, barrier->votes == barrier->voters, barrier->votes != 0};
    SIM_EACH_LANE (lane, strand->lanes)
      sim_set_value(warp, &instruction->operands[0], lane, results[instruction->mode]);
  }
}

static void complete_if_full(sim_cta *cta, sim_named_barrier *barrier) {
  bool full = barrier->expected ? sim_lane_count(barrier->arrived) * SIM_LANES == barrier->expected
                                : barrier->arrived && !(cta->live_warps & ~barrier->arrived);
  if (!full)
    return;
  sim_clock *clock = sim_clock_edit(cta->cluster, &barrier->clock);
  clock->times[barrier->agent][SIM_ORDERED] = ++barrier->generation;
  SIM_EACH_LANE (index, barrier->waiting) {
    sim_warp *warp = &cta->warps[index];
    sim_set_views(warp, warp->views, warp->live, clock);
    if (barrier->voters)
      give_reduction(warp, barrier);
    sim_resume(warp, SIM_AT_BARRIER);
  }
  sim_clock_drop(&cta->cluster->run->heap, &barrier->clock);
  *barrier = (sim_named_barrier){barrier->agent, barrier->generation,
                                 .first_instruction = barrier->first_instruction};
}

static void check_arrival(sim_warp *warp, sim_named_barrier *barrier, uint32_t number,
                          uint32_t expected) {
  sim_run *run = warp->run;
  if (barrier->arrived >> warp->index & 1)
    sim_stop(warp, 0, TIRX_SIM_BARRIER,
             "the warp arrives at barrier %u a second time before it has completed", number);
  uint32_t everyone = run->cta_warps * SIM_LANES;
  if (barrier->arrived &&
      (expected ? expected : everyone) != (barrier->expected ? barrier->expected : everyone))
    sim_stop(warp, 0, TIRX_SIM_BARRIER,
             "barrier %u is given a count of %u threads, but of %u by %s: %s", number,
             expected ? expected : everyone, barrier->expected ? barrier->expected : everyone,
             sim_name_warps(warp->cta, barrier->arrived),
             sim_name_instruction(run, barrier->first_instruction));
  uint32_t known = 0, instruction = sim_instruction_index(warp);
  for (uint32_t rest = warp->live; rest;) {
    const sim_clock *view = warp->views[sim_first_lane(sim_next_group(warp->views, &rest))];
    known = SIM_MAX(known, sim_clock_time(view, barrier->agent, SIM_ORDERED));
  }
  if (known < barrier->generation && !sim_is_recorded(run, instruction, TIRX_SIM_BARRIER))
    sim_object(
        run, instruction, TIRX_SIM_BARRIER,
        "an arrival at barrier %u could also count toward its previous use: more threads use "
        "it than its count of %u, or nothing orders the two uses\n  first: %s\n  then: %s: %s",
        number, expected ? expected : everyone,
        sim_name_instruction(run, barrier->first_instruction),
        sim_name_warps(warp->cta, 1u << warp->index), sim_name_instruction(run, instruction));
}

// `count` is the operand that holds the number of threads, or 0.
static void arrive_at_barrier(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  bool waits = instruction->operation != ARRIVE, reduces = instruction->operation == REDUCE;
  if (!sim_gather(warp, lanes, SIM_ALL_LANES, waits ? SIM_AT_BARRIER : SIM_READY))
    return;
  uint32_t number = (uint32_t)sim_uniform(warp, &instruction->operands[reduces], lanes);
  uint32_t expected =
      instruction->count
          ? (uint32_t)sim_uniform(warp, &instruction->operands[instruction->count], lanes)
          : 0;
  if (number >= SIM_NAMED_BARRIERS || expected % SIM_LANES || (!expected && !waits))
    sim_stop(warp, 0, TIRX_SIM_BARRIER,
             "barrier %u with %u threads: there are 16 barriers, and a count is a multiple of 32",
             number, expected);
  sim_named_barrier *barrier = &warp->cta->barriers[number];
  if (!barrier->agent)
    barrier->agent = sim_new_agents(warp->cluster, 1);
  check_arrival(warp, barrier, number, expected);
  if (!barrier->arrived) {
    barrier->expected = expected;
    barrier->first_instruction = sim_instruction_index(warp);
  }
  barrier->arrived |= 1u << warp->index;
  sim_release(warp, warp->live, &barrier->clock, false);
  if (reduces) {
    const sim_operand *vote = &instruction->operands[instruction->operand_count - 1];
    barrier->votes += sim_lane_count(sim_read_mask(warp, vote) & lanes);
    barrier->voters += sim_lane_count(lanes);
  }
  if (waits) {
    barrier->waiting |= 1u << warp->index;
    sim_suspend(warp, SIM_AT_BARRIER, number);
    for (uint32_t i = 0; i < warp->strand_count; ++i)
      warp->strands[i].detail = number;
  }
  complete_if_full(warp->cta, barrier);
}

static void complete_cluster_barrier(sim_cluster *cluster) {
  if (!cluster->barrier_arrivals || cluster->barrier_arrivals < cluster->live_warps)
    return;
  ++cluster->barrier_generation;
  cluster->barrier_arrivals = 0;
  sim_clock_drop(&cluster->run->heap, &cluster->barrier_completed);
  cluster->barrier_completed = sim_clock_share(cluster->barrier_arriving);
  cluster->changed = true;
}

static void arrive_at_cluster(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_gather(warp, lanes, SIM_ALL_LANES, SIM_READY))
    return;
  if (warp->cluster_arrivals++ != warp->cluster_waits)
    sim_stop(warp, 0, TIRX_SIM_BARRIER,
             "the warp arrives at the cluster barrier twice with no barrier.cluster.wait between");
  sim_release(warp, warp->live, &warp->cluster->barrier_arriving,
              !(instruction->flags & SIM_RELEASE));
  ++warp->cluster->barrier_arrivals;
  complete_cluster_barrier(warp->cluster);
}

static void wait_for_cluster(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  if (warp->cluster->barrier_generation == warp->cluster_waits) {
    sim_retry(warp, SIM_AT_CLUSTER_BARRIER, 0);
    return;
  }
  if (!sim_gather(warp, lanes, SIM_ALL_LANES, SIM_READY))
    return;
  ++warp->cluster_waits;
  sim_acquire(warp, warp->live, warp->cluster->barrier_completed, false);
}

void sim_barriers_after_exit(sim_warp *warp) {
  for (int i = 0; i < SIM_NAMED_BARRIERS; ++i)
    complete_if_full(warp->cta, &warp->cta->barriers[i]);
  warp->cluster->barrier_arrivals -= warp->cluster_arrivals > warp->cluster->barrier_generation;
  complete_cluster_barrier(warp->cluster);
}

static sim_handler *decode_cluster_barrier(sim_decoder *decoder) {
  sim_need_operands(decoder, "");
  if (sim_need_choice(decoder, "arrive|wait")) {
    sim_take(decoder, "acquire");
    return wait_for_cluster;
  }
  if (sim_take_choice(decoder, "release|relaxed") < 1)
    decoder->instruction->flags |= SIM_RELEASE;
  return arrive_at_cluster;
}

sim_handler *sim_decode_barrier(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  int opcode = sim_opcode_among(decoder, "bar|barrier");
  if (opcode < 0)
    return NULL;
  if (sim_take(decoder, "warp")) {
    sim_need_choice(decoder, "sync");
    sim_need_operands(decoder, "s");
    return sync_warp;
  }
  if (sim_take(decoder, "aligned") || opcode == 0)
    instruction->flags |= SIM_ALIGNED;
  if (sim_take(decoder, "cluster"))
    return decode_cluster_barrier(decoder);
  sim_take(decoder, "cta");
  instruction->operation = (uint8_t)sim_need_choice(decoder, "sync|arrive|red");
  if (instruction->operation == REDUCE) {
    instruction->flags |= SIM_ALIGNED;
    instruction->mode = (uint8_t)sim_need_choice(decoder, "popc|and|or");
    sim_need_type(decoder, "u32|pred");
    sim_need_operands(decoder, "dss?s");
    instruction->count = instruction->operand_count == 4 ? 2 : 0;
  } else {
    sim_need_operands(decoder, instruction->operation == ARRIVE ? "ss" : "s?s");
    instruction->count = instruction->operand_count - 1;
  }
  return arrive_at_barrier;
}
