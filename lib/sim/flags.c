// Synchronization through memory: what a strong write releases waits at its location for a strong
// read. A release of narrow scope is filed under its cluster or CTA, where no other finds it.
#include "sim/machine.h"

static sim_flag *probe(sim_flag *flags, size_t capacity, uint64_t address, uint64_t owner) {
  size_t at = ((address ^ owner << 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
  for (;; ++at) {
    sim_flag *flag = &flags[at & (capacity - 1)];
    if (!flag->address || (flag->address == address && flag->owner == owner))
      return flag;
  }
}

static void grow_flags(sim_run *run) {
  size_t capacity = SIM_MAX(2 * run->flag_capacity, 64);
  sim_flag *flags = sim_allocate(&run->heap, capacity * sizeof *flags);
  for (size_t i = 0; i < run->flag_capacity; ++i)
    if (run->flags[i].address)
      *probe(flags, capacity, run->flags[i].address, run->flags[i].owner) = run->flags[i];
  sim_free(&run->heap, run->flags);
  run->flags = flags;
  run->flag_capacity = capacity;
}

static sim_flag *find_flag(sim_warp *warp, sim_place place, sim_scope scope, bool create) {
  sim_run *run = warp->run;
  const sim_cta *holder = place.region->cta;
  uint64_t address = place.region->address + place.offset;
  if (holder) {
    address |= (uint64_t)SIM_SHARED << SIM_WINDOW_SHIFT | holder->rank << SIM_RANK_SHIFT;
    scope = SIM_MIN(scope, SIM_CLUSTER_SCOPE);
  }
  uint64_t owner = scope == SIM_GPU_SCOPE ? 0 : ((uint64_t)warp->cluster->index + 1) << 8;
  owner += scope == SIM_CTA_SCOPE ? warp->cta->rank + 1 : 0;
  if (create && 2 * run->flag_count >= run->flag_capacity)
    grow_flags(run);
  if (!run->flag_capacity || !place.region->ledger)
    return NULL;
  sim_flag *flag = probe(run->flags, run->flag_capacity, address, owner);
  if (create && !flag->address) {
    *flag = (sim_flag){address, owner};
    ++run->flag_count;
  }
  return flag->address ? flag : NULL;
}

static uint32_t next_location(const sim_place *places, uint32_t *lanes) {
  sim_place first = places[sim_first_lane(*lanes)];
  uint32_t group = 0;
  SIM_EACH_LANE (lane, *lanes)
    group |= (uint32_t)(places[lane].region == first.region && places[lane].offset == first.offset)
             << lane;
  *lanes &= ~group;
  return group;
}

void sim_acquire_flags(sim_warp *warp, uint32_t lanes, const sim_place *places) {
  const sim_instruction *instruction = warp->instruction;
  while (lanes && warp->run->flag_count) {
    uint32_t group = next_location(places, &lanes);
    for (sim_scope scope = SIM_CTA_SCOPE; scope <= instruction->scope; ++scope) {
      const sim_flag *flag = find_flag(warp, places[sim_first_lane(group)], scope, false);
      if (flag)
        sim_acquire(warp, group, flag->clock, !(instruction->flags & SIM_ACQUIRE));
    }
  }
}

// A read meets a release in the narrower of their scopes.
static void file_release(sim_warp *warp, sim_place place, sim_scope widest,
                         const sim_clock *clock) {
  for (sim_scope scope = SIM_CTA_SCOPE; clock && scope <= widest; ++scope) {
    unsigned readers = warp->run->kernel->read_scopes >> scope;
    sim_flag *flag =
        (scope == widest ? readers : readers & 1) ? find_flag(warp, place, scope, true) : NULL;
    if (flag)
      sim_clock_export(warp->cluster, &flag->clock, clock);
  }
}

void sim_release_flags(sim_warp *warp, uint32_t lanes, const sim_place *places, bool continues) {
  const sim_instruction *instruction = warp->instruction;
  sim_heap *heap = &warp->run->heap;
  bool releases = instruction->flags & SIM_RELEASE, fenced = false;
  SIM_EACH_LANE (lane, lanes)
    fenced |= warp->released[lane] != NULL;
  while (lanes && (releases || fenced || (!continues && warp->run->flag_count))) {
    uint32_t group = next_location(places, &lanes);
    sim_place place = places[sim_first_lane(group)];
    for (sim_scope scope = SIM_CTA_SCOPE; !continues && scope <= SIM_GPU_SCOPE; ++scope) {
      sim_flag *flag = find_flag(warp, place, scope, false);
      if (flag)
        sim_clock_drop(heap, &flag->clock);
    }
    if (releases) {
      sim_clock *clock = NULL;
      sim_release(warp, group, &clock, false);
      file_release(warp, place, instruction->scope, clock);
      sim_clock_drop(heap, &clock);
    }
    while (fenced && group)
      file_release(warp, place, SIM_MIN(instruction->scope, warp->released_scope),
                   warp->released[sim_first_lane(sim_next_group(warp->released, &group))]);
  }
}

void sim_wake_pollers(sim_warp *warp) {
  ++warp->run->strong_writes;
  warp->cluster->idle_rounds = 0;
  warp->cluster->changed |= warp->cluster->polled;
}

uint64_t sim_summarize(uint64_t summary, sim_place place, unsigned size) {
  summary += place.region->address + place.offset;
  for (unsigned i = 0; i < size; ++i)
    summary = (summary ^ place.region->data[place.offset + i]) * UINT64_C(0x100000001b3);
  return summary;
}

void sim_poll(sim_warp *warp, uint64_t summary) {
  summary += sim_instruction_index(warp);
  if (summary == warp->last_poll) {
    warp->cluster->polled = true;
    sim_suspend(warp, SIM_POLLING_MEMORY, 0);
  }
  warp->last_poll = summary;
}
