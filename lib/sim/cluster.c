// A cluster from start to end: setting up its warps, choosing which runs next, and exits.
#include "sim/finding.h"
#include "sim/registers.h"

enum {
  SLICE_STEPS = 1 << 15,
  GRANULES_PER_STEP = 32,
  // A failed poll need not be a wait, so pollers get this many turns before they count as stuck.
  IDLE_ROUNDS = 256,
};

static uint32_t coordinate(uint32_t index, const uint32_t shape[3], uint32_t axis) {
  for (uint32_t i = 0; i < axis; ++i)
    index /= shape[i];
  return index % shape[axis];
}

void sim_cluster_position(const sim_run *run, uint32_t index, uint32_t out_position[3]) {
  for (uint32_t axis = 0; axis < 3; ++axis)
    out_position[axis] = coordinate(index, run->cluster_grid, axis);
}

static uint32_t preset_value(const sim_warp *warp, const sim_preset *preset, unsigned lane) {
  const sim_run *run = warp->run;
  uint32_t axis = preset->argument, rank = warp->cta->rank, below = (1u << lane) - 1;
  switch (preset->kind) {
  case SIM_TID:
    return coordinate(warp->index * SIM_LANES + lane, run->block, axis);
  case SIM_NTID:
    return run->block[axis];
  case SIM_CTAID:
    return warp->cta->position[axis];
  case SIM_NCTAID:
    return run->grid[axis];
  case SIM_CLUSTERID:
    return warp->cluster->position[axis];
  case SIM_NCLUSTERID:
    return run->cluster_grid[axis];
  case SIM_CLUSTER_CTAID:
    return coordinate(rank, run->cluster_shape, axis);
  case SIM_CLUSTER_NCTAID:
    return run->cluster_shape[axis];
  case SIM_CLUSTER_CTARANK:
    return rank;
  case SIM_CLUSTER_NCTARANK:
    return run->cluster_size;
  case SIM_LANEID:
    return lane;
  case SIM_WARPID:
    return warp->index;
  case SIM_NWARPID:
    return 64;
  case SIM_SMID:
    return warp->cluster->slot * run->cluster_size + rank;
  case SIM_NSMID:
    return SIM_MAX(run->sm_count, run->cluster_size);
  case SIM_LANEMASK_EQ:
    return below + 1;
  case SIM_LANEMASK_LT:
    return below;
  case SIM_LANEMASK_LE:
    return 2 * below + 1;
  case SIM_LANEMASK_GT:
    return ~(2 * below + 1);
  case SIM_LANEMASK_GE:
    return ~below;
  case SIM_DYNAMIC_SMEM_SIZE:
    return run->launch->dynamic_shared_bytes;
  case SIM_TOTAL_SMEM_SIZE:
    return run->shared_end - SIM_SHARED_BASE;
  case SIM_STATIC_SHARED_ADDRESS:
    return rank << SIM_RANK_SHIFT | preset->argument;
  default:
    return rank << SIM_RANK_SHIFT | run->dynamic_shared_base;
  }
}

static void start_warp(sim_cta *cta, uint32_t index) {
  sim_cluster *cluster = cta->cluster;
  sim_run *run = cluster->run;
  const sim_kernel *kernel = run->kernel;
  sim_heap *heap = &run->heap;
  sim_warp *warp = &cta->warps[index];
  warp->run = run;
  warp->cluster = cluster;
  warp->cta = cta;
  warp->index = index;
  warp->cluster_index = (uint32_t)(warp - cluster->warps);
  warp->live = (uint32_t)sim_low_bits(SIM_MIN(run->threads - index * SIM_LANES, SIM_LANES));
  warp->strands[warp->strand_count++].lanes = warp->live;
  warp->runnable = true;
  warp->agent = sim_new_agents(cluster, SIM_LANES + 1);
  warp->time = sim_tick(cluster);
  warp->register_budget = run->launch_registers;
  warp->registers =
      sim_allocate_filled(heap, kernel->register_words * sizeof(uint32_t), SIM_POISON);
  warp->predicates =
      sim_allocate_filled(heap, kernel->predicate_count * sizeof(uint32_t), SIM_POISON);
  warp->watches = sim_allocate(heap, kernel->watch_count * sizeof *warp->watches);
  size_t local_bytes = (size_t)kernel->local_bytes * SIM_LANES;
  warp->local = (sim_region){SIM_LOCAL, "local memory", .size = local_bytes,
                             .data = sim_allocate_filled(heap, local_bytes, SIM_POISON)};
  for (uint32_t i = 0; i < kernel->preset_count; ++i) {
    const sim_preset *preset = &kernel->presets[i];
    SIM_ALL (lane)
      sim_words(warp, &preset->target)[lane] = preset_value(warp, preset, lane);
  }
}

sim_cluster *sim_cluster_create(sim_run *run, uint32_t index, uint32_t slot) {
  sim_heap *heap = &run->heap;
  sim_cluster *cluster = sim_allocate(heap, sizeof *cluster);
  cluster->run = run;
  cluster->index = index;
  cluster->slot = slot;
  cluster->agent_count = 1;
  cluster->earlier_grid_agent = sim_new_agents(cluster, run->launch->is_dependent);
  sim_cluster_position(run, index, cluster->position);
  cluster->live_warps = cluster->warp_count = run->cluster_size * run->cta_warps;
  cluster->ctas = sim_allocate(heap, run->cluster_size * sizeof *cluster->ctas);
  cluster->warps = sim_allocate(heap, cluster->warp_count * sizeof *cluster->warps);
  for (uint32_t rank = 0; rank < run->cluster_size; ++rank) {
    sim_cta *cta = &cluster->ctas[rank];
    cta->cluster = cluster;
    cta->rank = rank;
    for (uint32_t axis = 0; axis < 3; ++axis)
      cta->position[axis] = cluster->position[axis] * run->cluster_shape[axis] +
                            coordinate(rank, run->cluster_shape, axis);
    cta->warps = &cluster->warps[(size_t)rank * run->cta_warps];
    cta->live_warps = (uint32_t)sim_low_bits(run->cta_warps);
    cta->shared = (sim_region){SIM_SHARED, .size = run->shared_end, .cta = cta,
                               .data = sim_allocate_filled(heap, run->shared_end, SIM_POISON),
                               .ledger = &cluster->ledger};
    cta->tensor = (sim_region){SIM_TENSOR, .cta = cta, .ledger = &cluster->ledger,
                               .size = SIM_TENSOR_LANES / SIM_TENSOR_BAND * SIM_TENSOR_COLUMNS};
    for (uint32_t warp = 0; warp < run->cta_warps; ++warp)
      start_warp(cta, warp);
  }
  return cluster;
}

static void destroy_warp(sim_heap *heap, sim_warp *warp) {
  sim_clock **views[] = {warp->views, warp->released, warp->observed, warp->after_fence};
  for (size_t i = 0; i < SIM_COUNT(views); ++i)
    sim_set_views(warp, views[i], SIM_ALL_LANES, NULL);
  void *blocks[] = {warp->registers,   warp->predicates,  warp->watches,     warp->local.data,
                    warp->copy_groups, warp->bulk_groups, warp->wgmma_groups};
  for (size_t i = 0; i < SIM_COUNT(blocks); ++i)
    sim_free(heap, blocks[i]);
}

static void destroy_cta(sim_heap *heap, sim_cta *cta) {
  sim_shadow_destroy(heap, &cta->shared);
  sim_shadow_destroy(heap, &cta->tensor);
  for (int i = 0; i < SIM_NAMED_BARRIERS; ++i)
    sim_clock_drop(heap, &cta->barriers[i].clock);
  for (uint32_t i = 0; i < cta->mbarrier_count; ++i) {
    sim_clock_drop(heap, &cta->mbarriers[i]->arriving);
    sim_clock_drop(heap, &cta->mbarriers[i]->completed);
    sim_free(heap, cta->mbarriers[i]->waiters);
    sim_free(heap, cta->mbarriers[i]);
  }
  sim_clock_drop(heap, &cta->exit_clock);
  void *blocks[] = {cta->shared.data, cta->tensor.data, cta->mbarriers, cta->visits};
  for (size_t i = 0; i < SIM_COUNT(blocks); ++i)
    sim_free(heap, blocks[i]);
}

void sim_cluster_destroy(sim_cluster *cluster) {
  sim_heap *heap = &cluster->run->heap;
  for (uint32_t i = 0; i < cluster->warp_count; ++i)
    destroy_warp(heap, &cluster->warps[i]);
  for (uint32_t rank = 0; rank < cluster->run->cluster_size; ++rank)
    destroy_cta(heap, &cluster->ctas[rank]);
  sim_clock_drop(heap, &cluster->barrier_arriving);
  sim_clock_drop(heap, &cluster->barrier_completed);
  void *blocks[] = {cluster->ctas,           cluster->warps,          cluster->signals,
                    cluster->ledger.records, cluster->ledger.sharers, cluster};
  for (size_t i = 0; i < SIM_COUNT(blocks); ++i)
    sim_free(heap, blocks[i]);
}

static void check_register_budgets(sim_warp *last) {
  const sim_cta *cta = last->cta;
  for (uint32_t i = 0; i < last->run->cta_warps; ++i) {
    const sim_warp *warp = &cta->warps[i], *first = warp - i % SIM_WARPGROUP;
    if (warp->budget_changes != first->budget_changes)
      sim_fail(&last->run->heap, TIRX_SIM_DIVERGENCE,
               "%s are in one warpgroup, but did not execute the same setmaxnreg instructions",
               sim_name_warps(cta, 1u << i | 1u << first->index));
  }
}

static void finish_cta(sim_warp *last) {
  sim_run *run = last->run;
  sim_cta *cta = last->cta;
  for (const sim_record *visit = cta->visits; visit < cta->visits + cta->visit_count; ++visit)
    if (sim_clock_time(cta->exit_clock, visit->agent, SIM_ORDERED) < visit->time &&
        !sim_is_recorded(run, visit->instruction, TIRX_SIM_LIFETIME))
      sim_object(run, visit->instruction, TIRX_SIM_LIFETIME,
                 "%s exits while its shared memory may still be in use: none of its threads has "
                 "waited for\n  %s",
                 sim_name_cta(cta), sim_name_record(run, visit, 0));
  for (uint32_t i = 0; i < cta->allocation_count; ++i) {
    const sim_allocation *allocation = &cta->allocations[i];
    sim_object(run, allocation->instruction, TIRX_SIM_LIFETIME,
               "%s exits without a tcgen05.dealloc of %u columns of tensor memory\n  allocated by "
               "%s: %s",
               sim_name_cta(cta), allocation->count,
               sim_name_warp(run, last->cluster->index, allocation->warp, 0),
               sim_name_instruction(run, allocation->instruction));
  }
  check_register_budgets(last);
}

void sim_exit_lanes(sim_warp *warp, uint32_t lanes) {
  sim_cta *cta = warp->cta;
  if (cta->visit_count || warp->run->cluster_size > 1 || cta->mbarrier_count)
    sim_release(warp, lanes, &cta->exit_clock, false);
  warp->live &= ~lanes;
  warp->strand->lanes &= ~lanes;
  warp->interrupted = true;
  warp->cluster->idle_rounds = 0;
  sim_resume(warp, SIM_CONVERGING);
  if (warp->live)
    return;
  cta->live_warps &= ~(1u << warp->index);
  --warp->cluster->live_warps;
  sim_barriers_after_exit(warp);
  if (!cta->live_warps)
    finish_cta(warp);
}

static void wake_sleepers(sim_cluster *cluster) {
  cluster->changed = false;
  for (sim_warp *warp = cluster->warps; warp < cluster->warps + cluster->warp_count; ++warp)
    for (uint32_t i = 0; i < warp->strand_count; ++i) {
      sim_state state = warp->strands[i].state;
      if (state == SIM_POLLING_MBARRIER || state == SIM_POLLING_MEMORY ||
          state >= SIM_AT_CLUSTER_BARRIER) {
        warp->strands[i].state = SIM_READY;
        warp->runnable = true;
      }
    }
}

static sim_warp *choose_warp(sim_cluster *cluster) {
  uint32_t at = sim_random(cluster->run, cluster->warp_count);
  for (uint32_t i = 0; i < cluster->warp_count; ++i) {
    if (cluster->warps[at].runnable)
      return &cluster->warps[at];
    at = at + 1 == cluster->warp_count ? 0 : at + 1;
  }
  return NULL;
}

static void deliver_any(sim_cluster *cluster) {
  sim_signal *chosen = &cluster->signals[sim_random(cluster->run, cluster->signal_count)];
  sim_signal signal = *chosen;
  *chosen = cluster->signals[--cluster->signal_count];
  sim_deliver(cluster, signal);
}

// Copies and MMAs count by their size, so that the limit also bounds the time of a loop of them.
static uint64_t work_done(const sim_cluster *cluster) {
  return cluster->steps + cluster->granules / GRANULES_PER_STEP;
}

static void forget_stale_accesses(sim_cluster *cluster) {
  sim_run *run = cluster->run;
  sim_region regions[2 * SIM_MAX_CLUSTER];
  for (size_t rank = 0; rank < run->cluster_size; ++rank) {
    regions[2 * rank] = cluster->ctas[rank].shared;
    regions[2 * rank + 1] = cluster->ctas[rank].tensor;
  }
  sim_ledger_compact(&run->heap, &cluster->ledger, regions, 2 * (size_t)run->cluster_size);
  sim_ledger_compact(&run->heap, &run->ledger, run->regions, run->region_count);
}

sim_outcome sim_cluster_run(sim_cluster *cluster) {
  sim_run *run = cluster->run;
  cluster->polled = false;
  cluster->changed = true;
  cluster->idle_rounds = SIM_MIN(cluster->idle_rounds, IDLE_ROUNDS - 2);
  forget_stale_accesses(cluster);
  for (uint64_t end = work_done(cluster) + SLICE_STEPS; work_done(cluster) < end;) {
    if (cluster->changed)
      wake_sleepers(cluster);
    sim_warp *warp = choose_warp(cluster);
    if (cluster->signal_count && (!warp || !sim_random(run, run->lateness)))
      deliver_any(cluster);
    else if (warp)
      sim_warp_run(warp, 4u << sim_random(run, 9));
    else if (!cluster->live_warps)
      return SIM_FINISHED;
    else if (cluster->idle_rounds++ < IDLE_ROUNDS)
      cluster->changed = true;
    else
      return SIM_STUCK;
    if (work_done(cluster) > run->step_limit)
      sim_fail(&run->heap, TIRX_SIM_LIMIT,
               "the kernel has not ended after %llu steps of one cluster%s",
               (unsigned long long)run->step_limit, sim_describe_waits(cluster));
  }
  return SIM_BUSY;
}
