// Memory and its shadow. Every access goes through sim_touch, which checks it against the accesses
// that the shadow remembers for those bytes, and then remembers it.
//
// An asynchronous operation touches memory, and moves its data, when it is issued, but in the name
// of an agent that others learn of only through its completion mechanism. So whether an access
// that races with it is found does not depend on how the two happened to interleave.
#ifndef TIRX_SIM_MEMORY_H
#define TIRX_SIM_MEMORY_H

#include "sim/clock.h"
#include "sim/program.h"

enum {
  SIM_READS = 1 << 0,
  SIM_WRITES = 1 << 1,
  SIM_ATOMIC = 1 << 2, // strong: does not race with other strong accesses in its scope
  SIM_ASYNC_PROXY = 1 << 3,
  SIM_PER_LANE = 1 << 4, // the agent is record.agent + lane
  SIM_MAKES_MBARRIER = 1 << 5,
  SIM_NONCOHERENT = 1 << 6, // ld.global.nc
};

// How an access becomes known to others, which is also the advice that a finding gives.
typedef enum {
  SIM_BY_THREAD,
  SIM_BY_COPY_GROUP,
  SIM_BY_BULK_GROUP,
  SIM_BY_MBARRIER,
  SIM_BY_WGMMA,
  SIM_BY_TENSOR_LOAD,
  SIM_BY_TENSOR_STORE,
  SIM_BY_TENSOR_MMA,
  SIM_BY_TENSOR_COPY,
} sim_completion;

typedef struct {
  uint32_t cluster, agent, time, instruction;
  uint32_t detail; // an mbarrier's shared address, or an MMA's accumulator and shape
  uint16_t warp;   // within the cluster
  uint8_t flags, completion;
} sim_record;

typedef struct {
  uint32_t record, lanes, next;
} sim_sharer;

// The records that a set of shadows refer to. Index 0 of both arrays is unused.
typedef struct {
  sim_record *records;
  sim_sharer *sharers;
  uint32_t record_count, sharer_count, spare_sharer;
  size_t kept; // what the last compaction cost, in records
  uint32_t recent[1024];
} sim_ledger;

typedef struct sim_page sim_page;
typedef struct sim_cta sim_cta;

typedef struct {
  sim_space space;
  const char *name;
  uint64_t address, size;
  uint8_t *data, *states;
  bool read_only;
  sim_cta *cta;       // of shared and tensor memory
  sim_ledger *ledger; // NULL where no race is possible
  sim_page **pages;
} sim_region;

typedef struct {
  sim_region *region;
  uint64_t offset;
} sim_place;

typedef struct {
  sim_warp *warp;
  sim_record record;
  unsigned lane;
  bool whole_warp;         // the warp performs it as one, in step
  bool by_warpgroup;       // so program order says nothing
  bool ignores_fences;     // completion is all that it needs
  bool only_checks;        // and is not remembered
  const sim_clock *view;   // what the accessing thread knows
  const sim_clock *fenced; // what it knew at its last tcgen05.fence::after_thread_sync
  const void *stored;      // the bytes that a plain store is about to write
  uint32_t identifiers[2]; // of `record` in the cluster's and the run's ledger
  uint32_t cleared[2];     // shadow words that this lane has just been checked against
  const sim_region *visited;
} sim_access;

// An access by the lanes of `warp` themselves; choose each with sim_access_lane.
sim_access sim_thread_access(sim_warp *warp, unsigned flags);
// An access that `lane` starts and `agent` performs.
sim_access sim_agent_access(sim_warp *warp, unsigned lane, unsigned flags,
                            sim_completion completion, uint32_t agent, uint32_t time);
void sim_access_lane(sim_access *access, unsigned lane);

// Checks bounds and alignment, and resolves a generic or a shared::cluster address.
sim_place sim_locate(sim_warp *warp, unsigned lane, sim_space space, uint64_t address,
                     uint64_t size, uint32_t alignment);
sim_place sim_locate_shared(sim_warp *warp, unsigned lane, sim_space space, uint64_t address,
                            uint64_t size, uint32_t alignment);
// The same offset in the shared memory of another CTA.
sim_place sim_in_rank(sim_warp *warp, unsigned lane, sim_place place, uint32_t rank);
// `place` must come from sim_locate with at least this size.
uint8_t *sim_touch(sim_access *access, sim_place place, uint64_t size);

void sim_shadow_touch(sim_access *access, sim_place place, uint64_t size);
void sim_shadow_clear(sim_region *region, uint64_t offset, uint64_t size);
void sim_shadow_destroy(sim_heap *heap, sim_region *region);
// Drops the records that no shadow refers to, if enough have come to pay for it. No access may be
// under way.
void sim_ledger_compact(sim_heap *heap, sim_ledger *ledger, const sim_region *regions,
                        size_t count);

// Reports unless the earlier access, by `lanes` of its warp, is ordered before this one. Returns
// whether that holds whatever the bytes are.
bool sim_check_order(const sim_access *access, const sim_record *earlier, uint32_t lanes,
                     sim_place place, uint64_t size);
void sim_report_uninitialized(const sim_access *access, sim_place place);
// Notes something that must be over before `cta` exits.
void sim_note_visit(sim_cta *cta, const sim_record *record);

#endif
