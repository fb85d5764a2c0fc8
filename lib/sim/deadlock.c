// Says who waits for whom.
#include "sim/finding.h"

static const char *name_arrivers(sim_cluster *cluster, const uint32_t *warps_by_rank) {
  const char *text = NULL;
  for (uint32_t rank = 0; rank < cluster->run->cluster_size; ++rank) {
    if (!warps_by_rank[rank])
      continue;
    const char *name = sim_name_warps(&cluster->ctas[rank], warps_by_rank[rank]);
    text = text ? sim_format(&cluster->run->heap, "%s and %s", text, name) : name;
  }
  return text;
}

static const char *describe_mbarrier(sim_cluster *cluster, const sim_mbarrier *mbarrier) {
  sim_heap *heap = &cluster->run->heap;
  const char *text = sim_format(heap, "phase %u (parity %u) of %s, which has had %d of %u arrivals",
                                mbarrier->phase, mbarrier->phase & 1, sim_name_mbarrier(mbarrier),
                                (int)(mbarrier->expected - mbarrier->pending), mbarrier->expected);
  if (mbarrier->bytes > 0)
    text = sim_format(heap, "%s and expects %d more bytes", text, mbarrier->bytes);
  if (mbarrier->bytes < 0)
    text = sim_format(heap, "%s and %d bytes more than expected", text, -mbarrier->bytes);
  const char *now = name_arrivers(cluster, mbarrier->arrivers[0]);
  const char *before = name_arrivers(cluster, mbarrier->arrivers[1]);
  if (now)
    text = sim_format(heap, "%s\n    arrived in this phase: %s", text, now);
  if (before)
    text = sim_format(heap, "%s\n    arrived in the phase before: %s", text, before);
  return text;
}

static const char *describe_named_barrier(const sim_cta *cta, uint32_t number) {
  const sim_named_barrier *barrier = &cta->barriers[number];
  uint32_t expected =
      barrier->expected ? barrier->expected : sim_lane_count(cta->live_warps) * SIM_LANES;
  return sim_format(&cta->cluster->run->heap,
                    "barrier %u, which %u of %u threads have reached\n    not there: %s", number,
                    sim_lane_count(barrier->arrived) * SIM_LANES, expected,
                    sim_name_warps(cta, cta->live_warps & ~barrier->arrived));
}

static const char *describe_wait(const sim_warp *warp, const sim_strand *strand) {
  sim_cluster *cluster = warp->cluster;
  sim_heap *heap = &warp->run->heap;
  uint32_t absent[SIM_MAX_CLUSTER] = {0};
  switch (strand->state) {
  case SIM_CONVERGING:
    return sim_format(heap, "%s of the same warp to execute this instruction too",
                      sim_name_lanes(warp->run, strand->detail & warp->live & ~strand->lanes));
  case SIM_POLLING_MBARRIER:
    return describe_mbarrier(cluster, strand->mbarrier);
  case SIM_AT_BARRIER:
    return describe_named_barrier(warp->cta, strand->detail);
  case SIM_AT_WGMMA:
    return "the other warps of the warpgroup to execute this instruction too";
  case SIM_AT_CLUSTER_BARRIER:
    for (sim_warp *other = cluster->warps; other < cluster->warps + cluster->warp_count; ++other)
      if (other->live && other->cluster_arrivals == cluster->barrier_generation)
        absent[other->cta->rank] |= 1u << other->index;
    return sim_format(heap, "the cluster barrier\n    not there: %s",
                      name_arrivers(cluster, absent));
  case SIM_AT_REGISTER_POOL:
    return sim_format(heap,
                      "%u more registers for each thread, but the CTA's pool has %u: it was "
                      "launched with %u for each thread, and only setmaxnreg.dec adds to the pool",
                      strand->detail, warp->cta->spare_registers, warp->run->launch_registers);
  case SIM_AT_TENSOR_ALLOCATOR:
    return strand->detail ? sim_format(heap, "%u free columns of tensor memory", strand->detail)
                          : "a warp of the peer CTA to execute this instruction too";
  default:
    return "another thread to change the memory that it polls";
  }
}

static bool waits_alike(const sim_warp *a, const sim_warp *b) {
  const sim_strand *x = a->strands, *y = b->strands;
  return a->strand_count == 1 && b->strand_count == 1 && x->lanes == y->lanes &&
         x->next == y->next && x->state == y->state && x->detail == y->detail &&
         (x->state != SIM_POLLING_MBARRIER || x->mbarrier == y->mbarrier);
}

static const char *describe_strand(const sim_warp *warp, const sim_strand *strand, uint32_t warps) {
  sim_run *run = warp->run;
  const char *who = sim_name_warps(warp->cta, warps);
  if (strand->lanes != SIM_ALL_LANES)
    who = sim_format(&run->heap, "%s, %s", who, sim_name_lanes(run, strand->lanes));
  if (strand->state <= SIM_YIELDING)
    return sim_format(&run->heap, "%s: running %s", who, sim_name_instruction(run, strand->next));
  return sim_format(&run->heap, "%s: %s\n    waits for %s", who,
                    sim_name_instruction(run, strand->stopped_at), describe_wait(warp, strand));
}

const char *sim_describe_waits(sim_cluster *cluster) {
  sim_run *run = cluster->run;
  const char *text = "";
  for (sim_cta *cta = cluster->ctas; cta < cluster->ctas + run->cluster_size; ++cta) {
    for (uint32_t rest = cta->live_warps; rest;) {
      const sim_warp *warp = &cta->warps[sim_first_lane(rest)];
      uint32_t warps = 1u << warp->index;
      SIM_EACH_LANE (other, rest)
        warps |= (uint32_t)waits_alike(warp, &cta->warps[other]) << other;
      for (uint32_t i = 0; i < warp->strand_count; ++i)
        text = sim_format(&run->heap, "%s\n  %s", text,
                          describe_strand(warp, &warp->strands[i], warps));
      rest &= ~warps;
    }
    uint32_t exited = (uint32_t)sim_low_bits(run->cta_warps) & ~cta->live_warps;
    if (exited)
      text = sim_format(&run->heap, "%s\n  %s: exited", text, sim_name_warps(cta, exited));
  }
  return text;
}

static bool is_polling(const sim_warp *warp) {
  for (uint32_t i = 0; i < warp->strand_count; ++i)
    if (warp->strands[i].state == SIM_POLLING_MBARRIER ||
        warp->strands[i].state == SIM_POLLING_MEMORY)
      return true;
  return false;
}

// Lanes that wait for others which are merely stuck on the way are not divergent.
static bool is_divergent(const sim_warp *warp, const sim_strand *strand) {
  if (strand->state == SIM_CONVERGING)
    return !is_polling(warp);
  if (strand->state != SIM_AT_WGMMA)
    return false;
  for (uint32_t i = 0; i < SIM_WARPGROUP; ++i)
    if (is_polling(warp - warp->index % SIM_WARPGROUP + i))
      return false;
  return true;
}

void sim_report_deadlock(sim_cluster *cluster) {
  tirx_sim_kind kind = TIRX_SIM_DEADLOCK;
  for (sim_warp *warp = cluster->warps; warp < cluster->warps + cluster->warp_count; ++warp)
    for (sim_strand *strand = warp->strands; strand < warp->strands + warp->strand_count;
         ++strand) {
      if (strand->state == SIM_AT_REGISTER_POOL)
        kind = TIRX_SIM_REGISTERS;
      else if (kind == TIRX_SIM_DEADLOCK && is_divergent(warp, strand))
        kind = TIRX_SIM_DIVERGENCE;
    }
  const char *cause = kind == TIRX_SIM_REGISTERS    ? "a register budget cannot be met"
                      : kind == TIRX_SIM_DIVERGENCE ? "only some threads reach a collective"
                                                    : "no thread can go on";
  sim_fail(&cluster->run->heap, kind, "deadlock: %s%s", cause, sim_describe_waits(cluster));
}
