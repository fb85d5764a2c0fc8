// Vector clocks. An agent is anything whose accesses happen in sequence: a thread, a warp acting as
// one, a warpgroup's wgmma queue, the copies that signal one mbarrier. A clock says, for each agent
// of a cluster, up to what time its accesses are behind us, in four senses.
//
// Clocks are shared and copied on write, so the lanes of a converged warp hold just one, and so do
// all the warps that leave a barrier. NULL is the clock that knows nothing.
#ifndef TIRX_SIM_CLOCK_H
#define TIRX_SIM_CLOCK_H

#include "sim/heap.h"

typedef enum {
  SIM_ORDERED,       // executed or completed earlier; relaxed synchronization is enough
  SIM_VISIBLE,       // and released and acquired on the way
  SIM_SHARED_FENCED, // and a proxy fence for shared memory lies on the way
  SIM_GLOBAL_FENCED,
  SIM_SENSES,
  // tcgen05 agents never become SIM_VISIBLE, so no proxy fence touches this entry of theirs.
  SIM_TENSOR_FENCED = SIM_SHARED_FENCED, // issued before a tcgen05.fence::before_thread_sync
} sim_sense;

typedef struct sim_clock sim_clock;

typedef struct {
  uint64_t cluster;
  sim_clock *clock;
} sim_foreign_clock;

struct sim_clock {
  uint32_t references, count;
  uint64_t version, last_joined;
  sim_foreign_clock *foreign; // what is known of other clusters, sorted by cluster
  size_t foreign_count;
  uint32_t times[][SIM_SENSES];
};

typedef struct sim_cluster sim_cluster;

static inline uint32_t sim_clock_time(const sim_clock *clock, uint32_t agent, sim_sense sense) {
  return clock && agent < clock->count ? clock->times[agent][sense] : 0;
}

static inline void sim_clock_raise(sim_clock *clock, uint32_t agent, sim_sense sense,
                                   uint32_t time) {
  clock->times[agent][sense] = SIM_MAX(clock->times[agent][sense], time);
}

static inline sim_clock *sim_clock_share(sim_clock *clock) {
  if (clock)
    ++clock->references;
  return clock;
}

void sim_clock_drop(sim_heap *heap, sim_clock **clock);
// Makes *clock unshared and long enough for every agent so far, and returns it.
sim_clock *sim_clock_edit(sim_cluster *cluster, sim_clock **clock);
// `target` comes from sim_clock_edit. A relaxed join makes nothing visible.
void sim_clock_join(sim_cluster *cluster, sim_clock *target, const sim_clock *source, bool relaxed);
// Leaves in *target only what `other` knows too, of this cluster.
void sim_clock_meet(sim_cluster *cluster, sim_clock **target, const sim_clock *other);
const sim_clock *sim_clock_of_cluster(const sim_clock *clock, uint64_t cluster);
// Adds `source` to a clock that belongs to no cluster, such as that of a flag in global memory.
// Joining such a clock works as for any other.
void sim_clock_export(sim_cluster *cluster, sim_clock **target, const sim_clock *source);

#endif
