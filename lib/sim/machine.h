// The state of a running kernel.
#ifndef TIRX_SIM_MACHINE_H
#define TIRX_SIM_MACHINE_H

#include "sim/memory.h"

enum {
  SIM_MAX_CLUSTER = 16,
  SIM_NAMED_BARRIERS = 16,
  SIM_WARPGROUP = 4,
  SIM_TENSOR_LANES = 128,
  SIM_TENSOR_COLUMNS = 512,
  SIM_TENSOR_BAND = 16, // lanes that share a cell of the shadow
  SIM_GROUP_HISTORY = 64,
  SIM_POISON = 0xff, // a NaN in every wide float format
};

#define SIM_EACH_LANE(lane, lanes)                                                                 \
  for (uint32_t rest_##lane = (lanes), lane;                                                       \
       rest_##lane && (lane = (uint32_t)__builtin_ctz(rest_##lane), true);                         \
       rest_##lane &= rest_##lane - 1)
#define SIM_ALL(lane) for (unsigned lane = 0; lane < SIM_LANES; ++lane)

static inline unsigned sim_first_lane(uint32_t lanes) { return (unsigned)__builtin_ctz(lanes); }
static inline unsigned sim_lane_count(uint32_t lanes) {
  return (unsigned)__builtin_popcount(lanes);
}

typedef struct sim_run sim_run;
typedef struct sim_mbarrier sim_mbarrier;

typedef enum {
  SIM_READY,
  SIM_YIELDING,         // to the other strands of its warp; executes the instruction again
  SIM_CONVERGING,       // for other lanes of its warp; executes the instruction again
  SIM_POLLING_MBARRIER, // these two go on whenever something has changed
  SIM_POLLING_MEMORY,
  SIM_AT_BARRIER,
  SIM_AT_WGMMA,
  SIM_AT_CLUSTER_BARRIER, // from here on, execute the instruction again whenever something changed
  SIM_AT_REGISTER_POOL,
  SIM_AT_TENSOR_ALLOCATOR,
} sim_state;

// Lanes of a warp that are at the same instruction.
typedef struct {
  uint32_t next, lanes;
  sim_state state;
  uint32_t stopped_at;
  uint32_t detail; // the lanes, parity or barrier that it waits for
  bool has_turn;   // after yielding
  const sim_mbarrier *mbarrier;
} sim_strand;

// When each lane committed its latest groups of asynchronous operations.
typedef struct {
  uint32_t counts[SIM_LANES];
  uint32_t times[SIM_LANES][SIM_GROUP_HISTORY];
} sim_groups;

// What wgmma needs to know about a register.
typedef struct {
  uint32_t owned_until, owner;  // a wgmma's time, and its instruction
  uint32_t touched_in, toucher; // the number of wgmma.fences before the last access, plus one
  bool accumulator, is_copy;
} sim_watch;

typedef sim_clock *sim_views[SIM_LANES];

struct sim_warp {
  uint32_t *registers, *predicates;
  sim_strand *strand; // the one that is executing
  const sim_instruction *instruction;
  bool interrupted; // the strands have changed
  bool runnable;
  uint32_t live, strand_count;
  sim_run *run;
  sim_cluster *cluster;
  sim_cta *cta;
  uint32_t index, cluster_index;
  uint32_t carry;
  sim_region local;
  uint64_t last_poll;
  uint32_t register_budget, budget_changes;
  uint32_t cluster_arrivals, cluster_waits;

  uint32_t agent; // of lane 0; the warp as a whole is agent + SIM_LANES
  uint32_t time;  // of the accesses since its last release
  sim_views views;
  sim_views released; // at the last releasing fence
  sim_views observed; // by relaxed reads, for the next acquiring fence
  sim_scope released_scope;

  uint32_t copy_agent, copy_time, copies_done[SIM_LANES];
  uint32_t bulk_agents[SIM_LANES], bulk_time; // reads; writes are the next agent
  sim_groups *copy_groups, *bulk_groups, *wgmma_groups;

  uint32_t wgmma_time, wgmma_done, wgmma_fences;
  sim_watch *watches;

  uint32_t tensor_agent, tensor_times[2]; // loads; stores are the next agent
  uint32_t mma_agents[SIM_LANES], mma_time;
  uint32_t mma_fenced[SIM_LANES]; // mma_time at the lane's last tcgen05.fence of either kind
  uint32_t after_fence_times[SIM_LANES];
  sim_views after_fence;
  uint32_t allocation_ticket;

  sim_strand strands[SIM_LANES];
};

typedef struct {
  uint32_t agent, generation;
  uint32_t expected;         // threads; 0 stands for all that have not exited
  uint32_t arrived, waiting; // masks of warps
  uint32_t votes, voters, first_instruction;
  sim_clock *clock;
} sim_named_barrier;

struct sim_mbarrier {
  sim_cta *cta;
  uint32_t offset, agent;
  uint32_t first_time; // phase p completes at time first_time + p + 1 of `agent`
  bool valid;
  uint32_t phase, expected, pending;
  int32_t bytes;
  uint32_t copies_in_flight, arrivals_in_flight;
  sim_record initializer, last_copy, last_completer;
  uint32_t initializer_lane, init_fenced_at;
  sim_clock *arriving, *completed;
  sim_record *waiters; // that have seen the latest phase complete
  uint32_t waiter_count;
  uint32_t arrivers[2][SIM_MAX_CLUSTER]; // masks of warps, in this phase and the one before
};

typedef struct {
  uint32_t column, count, instruction, warp;
} sim_allocation;

struct sim_cta {
  sim_cluster *cluster;
  uint32_t rank, position[3];
  sim_warp *warps;
  uint32_t live_warps; // a mask
  sim_region shared, tensor;
  sim_named_barrier barriers[SIM_NAMED_BARRIERS];
  sim_mbarrier **mbarriers; // sorted by offset
  uint32_t mbarrier_count;
  uint32_t wgmma_agents[SIM_LANES / SIM_WARPGROUP];
  uint32_t spare_registers; // for each lane of one warp
  sim_allocation allocations[SIM_TENSOR_COLUMNS / 32];
  uint32_t allocation_count, last_allocation_size, allocation_tickets;
  sim_warp *allocating_warp; // the last to take a ticket
  bool relinquished, cancel_failed;
  sim_clock *exit_clock;
  sim_record *visits;
  uint32_t visit_count;
};

// An mbarrier signal that is on its way.
typedef struct {
  sim_mbarrier *mbarrier;
  uint32_t bytes;   // of a copy; or 0 for
  uint32_t count;   // arrivals,
  sim_clock *clock; // which carry this
  sim_record origin;
} sim_signal;

struct sim_cluster {
  sim_run *run;
  uint32_t index, slot, position[3];
  sim_cta *ctas;
  sim_warp *warps;
  uint32_t warp_count, live_warps;
  uint32_t agent_count, now;
  uint32_t earlier_grid_agent; // of a dependent launch; its one event is its completion
  sim_ledger ledger;
  sim_signal *signals;
  uint32_t signal_count;
  uint32_t barrier_generation, barrier_arrivals;
  sim_clock *barrier_arriving, *barrier_completed;
  uint32_t idle_rounds; // since a thread last did anything that another could notice
  bool changed;         // something that a sleeping strand may wait for
  bool polled;          // memory, in this slice
  uint64_t steps, granules, idle_since;
};

// The clock of a location that threads release to and acquire from.
typedef struct {
  uint64_t address, owner;
  sim_clock *clock;
} sim_flag;

typedef struct {
  bool executed;
  uint32_t mode_count;
  char **modes;
} sim_coverage;

struct sim_run {
  sim_heap heap;
  const tirx_sim_module *module;
  const sim_kernel *kernel;
  const tirx_sim_launch *launch;
  uint32_t grid[3], block[3], cluster_shape[3], cluster_grid[3];
  uint32_t threads, cta_warps, cluster_size, sm_count;
  uint32_t dynamic_shared_base, shared_end, launch_registers;
  uint32_t cluster_count, next_cluster; // the first that has not been launched
  uint64_t step_limit, random;
  bool has_awaited_earlier_grid; // any thread
  uint32_t lateness;             // a signal lands at about one in this many turns of the scheduler
  sim_region *regions, *recent_region, parameters;
  size_t region_count;
  sim_ledger ledger;
  sim_flag *flags;
  size_t flag_count, flag_capacity;
  uint64_t clock_versions, strong_writes;
  uint32_t *tolerated; // kinds already recorded, for each instruction
  char *tolerated_text;
  sim_coverage *coverage; // for each instruction, or NULL
  struct sim_matrix_scratch *scratch;
};

uint32_t sim_random(sim_run *run, uint32_t bound);

static inline uint32_t sim_instruction_index(const sim_warp *warp) {
  return (uint32_t)(warp->instruction - warp->run->kernel->code);
}

//===-- Clusters (cluster.c) ----------------------------------------------===//

typedef enum { SIM_FINISHED, SIM_BUSY, SIM_STUCK } sim_outcome;

sim_cluster *sim_cluster_create(sim_run *run, uint32_t index, uint32_t slot);
void sim_cluster_destroy(sim_cluster *cluster);
sim_outcome sim_cluster_run(sim_cluster *cluster);
void sim_cluster_position(const sim_run *run, uint32_t index, uint32_t out_position[3]);
void sim_exit_lanes(sim_warp *warp, uint32_t lanes);

//===-- Strands (warp.c) --------------------------------------------------===//

void sim_warp_run(sim_warp *warp, uint32_t budget);
void sim_branch(sim_warp *warp, uint32_t lanes, uint32_t target);
// Stops the executing strand, which goes on after this instruction, or with it again.
void sim_suspend(sim_warp *warp, sim_state state, uint32_t detail);
void sim_retry(sim_warp *warp, sim_state state, uint32_t detail);
void sim_resume(sim_warp *warp, sim_state state);
// Whether the other strands have had a turn since this one came here. If not, it lets them.
bool sim_take_turn(sim_warp *warp);
// Whether those of `needed` that still live are all here. If not, the strand waits for them.
bool sim_converge(sim_warp *warp, uint32_t lanes, uint32_t needed);
// The same for all 32 lanes, none of which may have exited.
bool sim_converge_warp(sim_warp *warp, uint32_t lanes);
// The same, but the others may wait at other instructions of the same kind. They are left in
// `state`, after their instruction.
bool sim_gather(sim_warp *warp, uint32_t lanes, uint32_t needed, sim_state state);
// The value of an operand that all of `lanes` must agree on.
uint64_t sim_uniform(sim_warp *warp, const sim_operand *operand, uint32_t lanes);

//===-- What threads know (order.c) ---------------------------------------===//

uint32_t sim_new_agents(sim_cluster *cluster, uint32_t count);
uint32_t sim_tick(sim_cluster *cluster);
// Takes out of *lanes those that share the first one's clock, and returns them.
uint32_t sim_next_group(const sim_views views, uint32_t *lanes);
sim_clock *sim_edit_group(sim_warp *warp, sim_views views, uint32_t group);
void sim_set_views(sim_warp *warp, sim_views views, uint32_t lanes, sim_clock *clock);
void sim_learn(sim_warp *warp, uint32_t lanes, uint32_t agent, sim_sense sense, uint32_t time);
void sim_release(sim_warp *warp, uint32_t lanes, sim_clock **target, bool relaxed);
void sim_acquire(sim_warp *warp, uint32_t lanes, const sim_clock *source, bool relaxed);
void sim_synchronize(sim_warp *warp, uint32_t lanes);
// Gives a warp that acts as one the knowledge of all its lanes, though not of each other.
void sim_pool_views(sim_warp *warp);
void sim_commit_group(sim_warp *warp, sim_groups **groups, uint32_t lanes, uint32_t time);
// The time up to which a lane's operations are complete when `pending` groups remain.
uint32_t sim_group_time(const sim_groups *groups, unsigned lane, uint32_t pending);

//===-- Barriers (barrier.c, mbarrier.c) ----------------------------------===//

void sim_barriers_after_exit(sim_warp *warp);
sim_mbarrier *sim_find_mbarrier(sim_warp *warp, unsigned lane, sim_place place);
sim_mbarrier *sim_mbarrier_operand(sim_warp *warp, unsigned lane, sim_space space,
                                   const sim_operand *address);
// Starts a copy of `bytes` that signals `mbarrier`, and returns the access that it performs.
sim_access sim_start_copy(sim_warp *warp, unsigned lane, sim_mbarrier *mbarrier, uint32_t bytes,
                          unsigned flags);
// Takes over a reference to `clock`.
void sim_arrive_later(sim_warp *warp, sim_mbarrier *mbarrier, uint32_t count, sim_clock *clock);
void sim_deliver(sim_cluster *cluster, sim_signal signal);

//===-- Atomics (atomic.c, flags.c) ---------------------------------------===//

#define SIM_REDUCTIONS "add|min|max|inc|dec|and|or|xor"
// `operation` is a position in SIM_REDUCTIONS.
void sim_reduce(unsigned operation, sim_type type, bool flush, uint8_t *target,
                const uint8_t *source, size_t size);
// The synchronization of a strong access, given each lane's place. A read-modify-write
// `continues` what earlier writes released.
void sim_acquire_flags(sim_warp *warp, uint32_t lanes, const sim_place *places);
void sim_release_flags(sim_warp *warp, uint32_t lanes, const sim_place *places, bool continues);
void sim_wake_pollers(sim_warp *warp);
uint64_t sim_summarize(uint64_t summary, sim_place place, unsigned size);
// Puts the strand to sleep if its last strong read gave the same `summary`.
void sim_poll(sim_warp *warp, uint64_t summary);

//===-- Dependent launches (dependent_launch.c) ---------------------------===//

void sim_await_earlier_grid(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes);
void sim_check_after_earlier_grid(const sim_access *access, sim_place place);
void sim_check_earlier_grid_awaited(sim_run *run);

//===-- Registers in flight (watch.c) -------------------------------------===//

void sim_claim_registers(sim_warp *warp, const sim_instruction *instruction);
void sim_check_watches(sim_warp *warp, const sim_instruction *instruction);

#endif
