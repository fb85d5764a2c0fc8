// From addresses to places, with the checks that need no history.
#include "sim/finding.h"

#include <inttypes.h>

sim_access sim_agent_access(sim_warp *warp, unsigned lane, unsigned flags,
                            sim_completion completion, uint32_t agent, uint32_t time) {
  return (sim_access){.warp = warp,
                      .record = {.cluster = warp->cluster->index,
                                 .agent = agent,
                                 .time = time,
                                 .instruction = sim_instruction_index(warp),
                                 .warp = (uint16_t)warp->cluster_index,
                                 .flags = (uint8_t)flags,
                                 .completion = (uint8_t)completion},
                      .lane = lane,
                      .view = warp->views[lane],
                      .fenced = warp->after_fence[lane]};
}

sim_access sim_thread_access(sim_warp *warp, unsigned flags) {
  return sim_agent_access(warp, 0, flags | SIM_PER_LANE, SIM_BY_THREAD, warp->agent, warp->time);
}

void sim_access_lane(sim_access *access, unsigned lane) {
  access->lane = lane;
  access->view = access->warp->views[lane];
  access->cleared[0] = access->cleared[1] = 0;
}

static bool contains(const sim_region *region, uint64_t offset, uint64_t size) {
  return offset <= region->size && size <= region->size - offset;
}

static sim_place locate_global(sim_warp *warp, unsigned lane, uint64_t address, uint64_t size) {
  sim_run *run = warp->run;
  sim_region *region = run->recent_region;
  if (region && contains(region, address - region->address, size))
    return (sim_place){region, address - region->address};
  size_t low = 0, high = run->region_count;
  while (high - low > 1) {
    size_t middle = (low + high) / 2;
    *(run->regions[middle].address <= address ? &low : &high) = middle;
  }
  if (!run->region_count)
    sim_stop(warp, 1u << lane, TIRX_SIM_OUT_OF_BOUNDS,
             "out-of-bounds access at address 0x%" PRIx64 ": the launch has no buffers", address);
  region = &run->regions[low];
  if (contains(region, address - region->address, size))
    return (sim_place){run->recent_region = region, address - region->address};
  if (high < run->region_count && address >= region->address + region->size &&
      region[1].address - address < address - (region->address + region->size))
    ++region;
  sim_stop(warp, 1u << lane, TIRX_SIM_OUT_OF_BOUNDS,
           "out-of-bounds access of %" PRIu64 " bytes at address 0x%" PRIx64
           ", which is byte %" PRId64 " of %s (%" PRIu64 " bytes)",
           size, address, (int64_t)(address - region->address), region->name, region->size);
}

sim_place sim_in_rank(sim_warp *warp, unsigned lane, sim_place place, uint32_t rank) {
  if (rank >= warp->run->cluster_size)
    sim_stop(warp, 1u << lane, TIRX_SIM_OUT_OF_BOUNDS,
             "access to the shared memory of rank %u in a cluster of %u CTAs", rank,
             warp->run->cluster_size);
  sim_cta *cta = &warp->cluster->ctas[rank];
  place.region = &cta->shared;
  uint32_t instruction = sim_instruction_index(warp);
  if (!cta->live_warps && !sim_is_recorded(warp->run, instruction, TIRX_SIM_LIFETIME))
    sim_object(warp->run, instruction, TIRX_SIM_LIFETIME,
               "access to %s, which has exited\n  by %s: %s", sim_name_place(warp->run, place),
               sim_name_warp(warp->run, warp->cluster->index, warp->cluster_index, 1u << lane),
               sim_name_instruction(warp->run, instruction));
  return place;
}

static sim_place locate_shared(sim_warp *warp, unsigned lane, bool own_only, uint32_t address,
                               uint64_t size) {
  uint32_t rank = address >> SIM_RANK_SHIFT;
  sim_place place = {&warp->cta->shared, sim_field(address, 0, SIM_RANK_SHIFT)};
  if (place.offset < SIM_SHARED_BASE || !contains(place.region, place.offset, size))
    sim_stop(warp, 1u << lane, TIRX_SIM_OUT_OF_BOUNDS,
             "out-of-bounds access of %" PRIu64 " bytes at shared address 0x%x: the CTA's shared "
             "memory is 0x%x to 0x%x, and its dynamic part starts at 0x%x",
             size, address, SIM_SHARED_BASE, warp->run->shared_end, warp->run->dynamic_shared_base);
  if (rank == warp->cta->rank)
    return place;
  if (own_only)
    sim_stop(warp, 1u << lane, TIRX_SIM_OUT_OF_BOUNDS,
             "address 0x%x is in the CTA of rank %u, but must be in the executing CTA, of rank %u",
             address, rank, warp->cta->rank);
  return sim_in_rank(warp, lane, place, rank);
}

static sim_place locate_private(sim_warp *warp, unsigned lane, sim_space space, uint64_t address,
                                uint64_t size) {
  bool local = space == SIM_LOCAL;
  sim_region *region = local ? &warp->local : &warp->run->parameters;
  uint64_t limit = local ? region->size / SIM_LANES : region->size;
  if (address > limit || size > limit - address)
    sim_stop(warp, 1u << lane, TIRX_SIM_OUT_OF_BOUNDS,
             "out-of-bounds access of %" PRIu64 " bytes at byte %" PRId64 " of %s (%" PRIu64
             " bytes)",
             size, (int64_t)address, region->name, limit);
  return (sim_place){region, address + (local ? lane * limit : 0)};
}

sim_place sim_locate(sim_warp *warp, unsigned lane, sim_space space, uint64_t address,
                     uint64_t size, uint32_t alignment) {
  if (space == SIM_GENERIC) {
    uint64_t window = address >> SIM_WINDOW_SHIFT;
    space = window == SIM_SHARED                             ? SIM_CLUSTER_SHARED
            : window == SIM_LOCAL || window == SIM_PARAMETER ? (sim_space)window
                                                             : SIM_GLOBAL;
    address &= space == SIM_GLOBAL ? UINT64_MAX : sim_low_bits(SIM_WINDOW_SHIFT);
  }
  sim_place place;
  if (space == SIM_SHARED || space == SIM_CLUSTER_SHARED)
    place = locate_shared(warp, lane, space == SIM_SHARED, (uint32_t)address, size);
  else if (space == SIM_LOCAL || space == SIM_PARAMETER)
    place = locate_private(warp, lane, space, address, size);
  else
    place = locate_global(warp, lane, address, size);
  if (address & (alignment - 1))
    sim_stop(warp, 1u << lane, TIRX_SIM_MISALIGNED,
             "misaligned access at %s: address 0x%" PRIx64 " must be a multiple of %u",
             sim_name_place(warp->run, place), address, alignment);
  return place;
}

sim_place sim_locate_shared(sim_warp *warp, unsigned lane, sim_space space, uint64_t address,
                            uint64_t size, uint32_t alignment) {
  sim_place place = sim_locate(warp, lane, space, address, size, alignment);
  if (place.region->space != SIM_SHARED)
    sim_stop(warp, 1u << lane, TIRX_SIM_OPERAND, "%s is not in shared memory",
             sim_name_place(warp->run, place));
  return place;
}

static void check_states(const sim_access *access, sim_place place, uint64_t size) {
  uint8_t *states = place.region->states + place.offset, differs = 0;
  for (uint64_t i = 0; i < size; ++i)
    differs |= states[i] ^ TIRX_SIM_BYTE_DEFINED;
  for (uint64_t i = 0; differs && i < size; ++i) {
    sim_place byte = {place.region, place.offset + i};
    if (states[i] == TIRX_SIM_BYTE_FORBIDDEN)
      sim_stop(access->warp, 1u << access->lane, TIRX_SIM_OUT_OF_BOUNDS,
               "out-of-bounds %s %s, which is in a gap of that view",
               access->record.flags & SIM_WRITES ? "write to" : "read of",
               sim_name_place(access->warp->run, byte));
    if (states[i] == TIRX_SIM_BYTE_UNDEFINED && access->record.flags & SIM_READS)
      sim_report_uninitialized(access, byte);
    if (access->record.flags & SIM_WRITES)
      states[i] = TIRX_SIM_BYTE_DEFINED;
  }
}

uint8_t *sim_touch(sim_access *access, sim_place place, uint64_t size) {
  const sim_region *region = place.region;
  if (access->record.flags & SIM_WRITES && region->read_only)
    sim_stop(access->warp, 1u << access->lane, TIRX_SIM_OUT_OF_BOUNDS,
             "write to %s, which is read-only", sim_name_place(access->warp->run, place));
  if (region->space == SIM_GLOBAL && access->warp->run->launch->is_dependent)
    sim_check_after_earlier_grid(access, place);
  if (region->states)
    check_states(access, place, size);
  if (region->ledger)
    sim_shadow_touch(access, place, size);
  return region->data + place.offset;
}
