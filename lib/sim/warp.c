// Divergence. A warp is a set of strands. The one furthest behind runs first, and strands that
// meet at an instruction merge, so a warp reconverges without knowing the control-flow graph.
#include "sim/finding.h"
#include "sim/registers.h"

static bool can_merge(const sim_strand *a, const sim_strand *b) {
  return a->next == b->next && a->state <= SIM_CONVERGING && b->state <= SIM_CONVERGING;
}

static void merge_strands(sim_warp *warp) {
  uint32_t kept = 0;
  for (uint32_t i = 0; i < warp->strand_count; ++i) {
    const sim_strand *strand = &warp->strands[i];
    if (!strand->lanes)
      continue;
    uint32_t same = 0;
    while (same < kept && !can_merge(&warp->strands[same], strand))
      ++same;
    if (same == kept) {
      warp->strands[kept++] = *strand;
    } else {
      warp->strands[same].lanes |= strand->lanes;
      warp->strands[same].state = SIM_READY;
      warp->strands[same].has_turn = false;
    }
  }
  warp->strand_count = kept;
}

static sim_strand *first_to_yield(sim_warp *warp) {
  sim_strand *first = NULL;
  for (sim_strand *strand = warp->strands; strand < warp->strands + warp->strand_count; ++strand)
    if (strand->state == SIM_YIELDING && (!first || strand->detail < first->detail))
      first = strand;
  if (first) {
    first->state = SIM_READY;
    first->has_turn = true;
  }
  return first;
}

// Also gives the instruction at which the chosen strand catches up with another.
static sim_strand *choose_strand(sim_warp *warp, bool any, uint32_t *out_meeting) {
  *out_meeting = UINT32_MAX;
  if (warp->strand_count == 1 && warp->strands->lanes && warp->strands->state == SIM_READY)
    return warp->strands;
  merge_strands(warp);
  sim_strand *chosen = NULL, *end = warp->strands + warp->strand_count;
  for (sim_strand *strand = warp->strands; strand < end; ++strand)
    if (strand->state == SIM_READY &&
        (!chosen || (any ? sim_random(warp->run, 2) : strand->next < chosen->next)))
      chosen = strand;
  if (!chosen || (any && sim_random(warp->run, 2))) {
    sim_strand *yielded = first_to_yield(warp);
    chosen = yielded ? yielded : chosen;
  }
  for (sim_strand *strand = warp->strands; chosen && strand < end; ++strand)
    if (strand->state <= SIM_CONVERGING && strand->next > chosen->next)
      *out_meeting = SIM_MIN(*out_meeting, strand->next);
  return chosen;
}

void sim_warp_run(sim_warp *warp, uint32_t budget) {
  const sim_kernel *kernel = warp->run->kernel;
  if (kernel->clock.kind == SIM_REGISTER)
    SIM_ALL (lane)
      sim_set_value(warp, &kernel->clock, lane, warp->cluster->steps);
  sim_coverage *coverage = warp->run->coverage;
  uint32_t steps = 0, meeting;
  // Now and then a strand that is ahead gets a turn, in case the one behind spins on it.
  bool any = warp->strand_count > 1 && !sim_random(warp->run, 64);
  for (; steps < budget; any = false) {
    sim_strand *strand = warp->strand = choose_strand(warp, any, &meeting);
    if (!strand) {
      warp->runnable = false;
      break;
    }
    warp->interrupted = false;
    do {
      const sim_instruction *instruction = warp->instruction = &kernel->code[strand->next++];
      uint32_t lanes =
          strand->lanes & (warp->predicates[instruction->guard] ^ instruction->guard_flip);
      ++steps;
      if (!lanes)
        continue;
      if (coverage)
        coverage[instruction - kernel->code].executed = true;
      if (instruction->watched)
        sim_check_watches(warp, instruction);
      instruction->execute(warp, instruction, lanes);
    } while (!warp->interrupted && strand->next != meeting);
  }
  warp->cluster->steps += steps;
  warp->run->heap.report->steps += steps;
}

void sim_branch(sim_warp *warp, uint32_t lanes, uint32_t target) {
  warp->interrupted = true;
  if (lanes == warp->strand->lanes) {
    warp->strand->next = target;
    return;
  }
  warp->strand->lanes &= ~lanes;
  warp->strands[warp->strand_count++] = (sim_strand){target, lanes};
}

void sim_suspend(sim_warp *warp, sim_state state, uint32_t detail) {
  warp->strand->state = state;
  warp->strand->stopped_at = sim_instruction_index(warp);
  warp->strand->detail = detail;
  warp->interrupted = true;
}

void sim_retry(sim_warp *warp, sim_state state, uint32_t detail) {
  sim_suspend(warp, state, detail);
  warp->strand->next = warp->strand->stopped_at;
}

void sim_resume(sim_warp *warp, sim_state state) {
  for (uint32_t i = 0; i < warp->strand_count; ++i)
    if (warp->strands[i].state == state) {
      warp->strands[i].state = SIM_READY;
      warp->runnable = warp->interrupted = true;
    }
}

// Without this, lanes that skip a branch could fall a whole phase of an mbarrier behind the lane
// that takes it. On the hardware they reconverge.
bool sim_take_turn(sim_warp *warp) {
  sim_strand *own = warp->strand;
  bool has_turn = own->has_turn;
  own->has_turn = false;
  for (sim_strand *other = warp->strands; !has_turn && other < warp->strands + warp->strand_count;
       ++other)
    if (other != own && other->state <= SIM_YIELDING) {
      sim_retry(warp, SIM_YIELDING, sim_tick(warp->cluster));
      return false;
    }
  return true;
}

bool sim_converge(sim_warp *warp, uint32_t lanes, uint32_t needed) {
  uint32_t missing = needed & warp->live & ~lanes;
  if (missing & warp->strand->lanes)
    sim_stop(warp, lanes, TIRX_SIM_DIVERGENCE,
             "a collective instruction is predicated off in %s, which must take part",
             sim_name_lanes(warp->run, missing & warp->strand->lanes));
  if (missing)
    sim_retry(warp, SIM_CONVERGING, needed);
  return !missing;
}

bool sim_converge_warp(sim_warp *warp, uint32_t lanes) {
  if (warp->live != SIM_ALL_LANES)
    sim_stop(warp, lanes, TIRX_SIM_DIVERGENCE,
             "a collective instruction needs the whole warp, but %s exited or never existed",
             sim_name_lanes(warp->run, ~warp->live));
  return sim_converge(warp, lanes, SIM_ALL_LANES);
}

static bool waits_with(const sim_warp *warp, const sim_strand *strand, uint32_t needed) {
  const sim_instruction *other = &warp->run->kernel->code[strand->next];
  return strand->state == SIM_CONVERGING && strand->detail == needed &&
         other->execute == warp->instruction->execute &&
         other->operation == warp->instruction->operation &&
         !((other->flags | warp->instruction->flags) & SIM_ALIGNED);
}

bool sim_gather(sim_warp *warp, uint32_t lanes, uint32_t needed, sim_state state) {
  sim_strand *end = warp->strands + warp->strand_count;
  // Lanes that are predicated off go on, and may reach another instruction of this kind.
  if (lanes != warp->strand->lanes && !(warp->instruction->flags & SIM_ALIGNED)) {
    sim_branch(warp, warp->strand->lanes & ~lanes, warp->strand->next);
  }
  uint32_t present = lanes;
  for (sim_strand *strand = warp->strands; strand < end; ++strand)
    present |= waits_with(warp, strand, needed) ? strand->lanes : 0;
  if (!sim_converge(warp, present, needed))
    return false;
  for (sim_strand *strand = warp->strands; strand < end; ++strand)
    if (waits_with(warp, strand, needed)) {
      ++strand->next;
      strand->state = state;
      warp->interrupted = true;
    }
  return true;
}

uint64_t sim_uniform(sim_warp *warp, const sim_operand *operand, uint32_t lanes) {
  uint64_t first = sim_value(warp, operand, sim_first_lane(lanes));
  if (operand->kind == SIM_IMMEDIATE)
    return first;
  SIM_EACH_LANE (lane, lanes)
    if (sim_value(warp, operand, lane) != first)
      sim_stop(warp, 1u << lane, TIRX_SIM_DIVERGENCE,
               "an operand must be the same in all lanes, but is 0x%llx here and 0x%llx in lane %u",
               (unsigned long long)sim_value(warp, operand, lane), (unsigned long long)first,
               sim_first_lane(lanes));
  return first;
}
