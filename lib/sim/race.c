// The rules that say whether one access happens before another, and what to report if not.
#include "sim/finding.h"

typedef struct {
  tirx_sim_kind kind;
  const char *advice;
} verdict;

static const verdict ORDERED = {TIRX_SIM_OK};

static uint32_t agent_of(const sim_record *record, unsigned lane) {
  return record->agent + (record->flags & SIM_PER_LANE ? lane : 0);
}

static bool clock_covers(const sim_access *access, const sim_clock *clock,
                         const sim_record *earlier, unsigned lane, sim_sense sense) {
  if (earlier->cluster != access->record.cluster)
    clock = sim_clock_of_cluster(clock, earlier->cluster);
  return sim_clock_time(clock, agent_of(earlier, lane), sense) >= earlier->time;
}

static bool is_own_warp(const sim_access *access, const sim_record *earlier) {
  return earlier->warp == access->record.warp && earlier->cluster == access->record.cluster;
}

static bool in_program_order(const sim_access *access, const sim_record *earlier, unsigned lane) {
  if (!is_own_warp(access, earlier) || access->by_warpgroup)
    return false;
  bool own_lane = lane == access->lane || access->whole_warp || !(earlier->flags & SIM_PER_LANE);
  if (earlier->completion == SIM_BY_COPY_GROUP)
    return own_lane && access->warp->copies_done[lane] >= earlier->time;
  return own_lane && earlier->completion == SIM_BY_THREAD;
}

static bool knows(const sim_access *access, const sim_record *earlier, unsigned lane,
                  sim_sense sense) {
  return clock_covers(access, access->view, earlier, lane, sense) ||
         in_program_order(access, earlier, lane);
}

static verdict unordered(const sim_record *earlier) {
  static const char *const advice[] = {
      [SIM_BY_THREAD] = "no barrier, or release and acquire, lies between them",
      [SIM_BY_COPY_GROUP] = "the copy may be in flight: it takes cp.async.commit_group and "
                            "wait_group, or an mbarrier, and a barrier for other threads",
      [SIM_BY_BULK_GROUP] = "the copy may be in flight: it takes cp.async.bulk.commit_group and "
                            "wait_group, and a barrier for other threads",
      [SIM_BY_MBARRIER] = "the copy may be in flight: no wait for that phase lies between them",
      [SIM_BY_WGMMA] = "the wgmma may be in flight: it takes wgmma.commit_group and wait_group, "
                       "and a barrier for other warpgroups",
      [SIM_BY_TENSOR_LOAD] = "the load may be in flight: it takes tcgen05.wait::ld, and a barrier "
                             "for other warps",
      [SIM_BY_TENSOR_STORE] = "the store may be in flight: it takes tcgen05.wait::st, and a "
                              "barrier for other warps",
      [SIM_BY_TENSOR_MMA] = "the MMA may be in flight: it takes a tcgen05.commit by the same "
                            "thread, and a wait on that mbarrier",
      [SIM_BY_TENSOR_COPY] = "the copy may be in flight: it takes a tcgen05.commit by the same "
                             "thread, and a wait on that mbarrier",
  };
  return (verdict){TIRX_SIM_RACE, advice[earlier->completion]};
}

static bool are_mutually_strong(const sim_access *access, const sim_record *earlier) {
  const sim_record *later = &access->record;
  if (!(later->flags & earlier->flags & SIM_ATOMIC) ||
      (later->flags ^ earlier->flags) & SIM_ASYNC_PROXY)
    return false;
  const sim_run *run = access->warp->run;
  unsigned scope = SIM_MIN(run->kernel->code[earlier->instruction].scope,
                           run->kernel->code[later->instruction].scope);
  if (earlier->cluster != later->cluster)
    return scope == SIM_GPU_SCOPE;
  return scope != SIM_CTA_SCOPE || earlier->warp / run->cta_warps == later->warp / run->cta_warps;
}

static verdict judge_memory(const sim_access *access, const sim_record *earlier, unsigned lane,
                            sim_space space) {
  bool was_async = earlier->flags & SIM_ASYNC_PROXY;
  bool is_async = access->record.flags & SIM_ASYNC_PROXY;
  if (are_mutually_strong(access, earlier))
    return ORDERED;
  if (earlier->flags & SIM_MAKES_MBARRIER && !access->ignores_fences)
    return (verdict){TIRX_SIM_BARRIER, "this memory is an mbarrier until mbarrier.inval"};
  if (!knows(access, earlier, lane, SIM_ORDERED))
    return unordered(earlier);
  if (access->record.flags & SIM_NONCOHERENT)
    return (verdict){TIRX_SIM_RACE, "ld.global.nc may not read what the same kernel writes"};
  if (is_async && !was_async) {
    sim_sense sense = space == SIM_SHARED ? SIM_SHARED_FENCED : SIM_GLOBAL_FENCED;
    if (clock_covers(access, access->view, earlier, lane, sense))
      return ORDERED;
    return (verdict){TIRX_SIM_PROXY_FENCE,
                     "the first is in the generic proxy and the second in the async proxy, and no "
                     "fence.proxy.async lies between them"};
  }
  if ((was_async && (is_async || !(earlier->flags & SIM_WRITES))) || access->ignores_fences ||
      knows(access, earlier, lane, SIM_VISIBLE))
    return ORDERED;
  return (verdict){TIRX_SIM_RACE, "the synchronization between them is relaxed, or its scope is "
                                  "too narrow, so it orders no memory"};
}

// PTX ISA 9.7.16.6.2.
static bool is_pipelined(const sim_record *earlier, const sim_record *later) {
  if (later->completion != SIM_BY_TENSOR_MMA)
    return false;
  return earlier->completion == SIM_BY_TENSOR_COPY ||
         (earlier->completion == SIM_BY_TENSOR_MMA && earlier->detail == later->detail);
}

static verdict judge_tensor_memory(const sim_access *access, const sim_record *earlier) {
  const sim_record *later = &access->record;
  bool complete = clock_covers(access, access->view, earlier, 0, SIM_ORDERED);
  if (access->ignores_fences)
    return complete ? ORDERED : unordered(earlier);
  if (earlier->completion <= SIM_BY_TENSOR_STORE && is_own_warp(access, earlier))
    return complete ? ORDERED : (verdict){TIRX_SIM_IN_FLIGHT, unordered(earlier).advice};
  if (earlier->agent == later->agent) {
    if (is_pipelined(earlier, later) || access->warp->mma_fenced[access->lane] >= earlier->time)
      return ORDERED;
    return (verdict){TIRX_SIM_IN_FLIGHT,
                     "only a tcgen05.cp, or an MMA of the same shape and accumulator, is pipelined "
                     "with a later MMA; any other pair takes a tcgen05.fence between them"};
  }
  bool announced = clock_covers(access, access->view, earlier, 0, SIM_TENSOR_FENCED);
  if (!complete && !(announced && is_pipelined(earlier, later)))
    return unordered(earlier);
  if (!announced)
    return (verdict){TIRX_SIM_TCGEN05_FENCE, "the first thread has no "
                                             "tcgen05.fence::before_thread_sync before it signals"};
  sim_sense sense = is_pipelined(earlier, later) ? SIM_TENSOR_FENCED : SIM_ORDERED;
  if (!clock_covers(access, access->fenced, earlier, 0, sense))
    return (verdict){TIRX_SIM_TCGEN05_FENCE, "the second thread has no "
                                             "tcgen05.fence::after_thread_sync after it waits"};
  return ORDERED;
}

static const char *describe(sim_cluster *cluster, const sim_record *record, uint32_t lanes) {
  sim_run *run = cluster->run;
  bool by_warp = record->completion == SIM_BY_WGMMA || record->completion == SIM_BY_TENSOR_LOAD ||
                 record->completion == SIM_BY_TENSOR_STORE;
  const char *text =
      sim_format(&run->heap, "%s by %s", record->flags & SIM_WRITES ? "write" : "read",
                 sim_name_record(run, record, by_warp ? 0 : lanes));
  if (record->completion != SIM_BY_MBARRIER || record->cluster != cluster->index)
    return text;
  const sim_cta *cta = &cluster->ctas[record->detail >> SIM_RANK_SHIFT];
  for (uint32_t i = 0; i < cta->mbarrier_count; ++i) {
    const sim_mbarrier *mbarrier = cta->mbarriers[i];
    if (mbarrier->agent == record->agent && record->time > mbarrier->first_time)
      return sim_format(&run->heap, "%s\n    which completes in phase %u of %s", text,
                        record->time - mbarrier->first_time - 1, sim_name_mbarrier(mbarrier));
  }
  return text;
}

static void report(const sim_access *access, const sim_record *earlier, unsigned lane,
                   sim_place place, verdict problem) {
  sim_cluster *cluster = access->warp->cluster;
  sim_run *run = cluster->run;
  if (sim_is_recorded(run, access->record.instruction, problem.kind))
    return;
  const char *headline = problem.kind == TIRX_SIM_PROXY_FENCE     ? "missing proxy fence"
                         : problem.kind == TIRX_SIM_TCGEN05_FENCE ? "missing tcgen05 fence"
                         : problem.kind == TIRX_SIM_BARRIER       ? "access to an mbarrier"
                                                                  : "race";
  sim_object(run, access->record.instruction, problem.kind,
             "%s at %s\n  first: %s\n  then: %s\n  %s", headline, sim_name_place(run, place),
             describe(cluster, earlier, 1u << lane),
             describe(cluster, &access->record, 1u << access->lane), problem.advice);
}

// Threads that hold replicas of a value may all store it with one instruction.
static bool repeats_store(const sim_access *access, const sim_record *earlier, sim_place place,
                          uint64_t size) {
  return access->stored && earlier->instruction == access->record.instruction &&
         !memcmp(place.region->data + place.offset, access->stored, size);
}

bool sim_check_order(const sim_access *access, const sim_record *earlier, uint32_t lanes,
                     sim_place place, uint64_t size) {
  sim_space space = place.region->space;
  SIM_EACH_LANE (lane, lanes) {
    verdict result = space == SIM_TENSOR ? judge_tensor_memory(access, earlier)
                                         : judge_memory(access, earlier, lane, space);
    if (result.kind == TIRX_SIM_OK)
      continue;
    if (repeats_store(access, earlier, place, size))
      return false;
    report(access, earlier, lane, place, result);
    break;
  }
  return true;
}

void sim_report_uninitialized(const sim_access *access, sim_place place) {
  sim_run *run = access->warp->run;
  if (!sim_is_recorded(run, access->record.instruction, TIRX_SIM_UNINITIALIZED))
    sim_object(run, access->record.instruction, TIRX_SIM_UNINITIALIZED,
               "read of uninitialized memory at %s\n  by %s\n  nothing has written it, or nothing "
               "makes this read wait for the write",
               sim_name_place(run, place),
               sim_name_record(run, &access->record, access->whole_warp ? 0 : 1u << access->lane));
}

void sim_note_visit(sim_cta *cta, const sim_record *record) {
  sim_record visit = *record;
  if (visit.flags & SIM_PER_LANE)
    visit.agent = cta->cluster->warps[visit.warp].agent + SIM_LANES;
  for (uint32_t i = 0; i < cta->visit_count; ++i)
    if (cta->visits[i].agent == visit.agent) {
      cta->visits[i] = visit;
      return;
    }
  *SIM_APPEND(&cta->cluster->run->heap, cta->visits, cta->visit_count) = visit;
}
