// The schedule of a placed launch: which buffers pass between agents that run concurrently, in
// which rounds, through how many slots, and which role drives each side.
//
// An agent is a part of the SM with its own order of execution. A buffer that two agents touch is
// handed back and forth: a round is a run of the first agent's accesses followed by a run of the
// second's, either of which may be empty. Rounds follow program order, so roles that each keep
// their share of that order cannot deadlock. A buffer that lives for just one round can have
// several slots, and that is what lets its producer run ahead.
#ifndef TIRX_ANALYSIS_SCHEDULE_H
#define TIRX_ANALYSIS_SCHEDULE_H

#include "analysis/launch.h"
#include "dialects/tile/tile.h"

typedef enum {
  TIRX_AGENT_THREADS,
  TIRX_AGENT_CORRECTOR, // The threads of the correction role, until roles are split.
  TIRX_AGENT_LOADER,    // tile.copy_in
  TIRX_AGENT_TENSOR,    // tile.mma_into
  TIRX_AGENT_STORER,    // tile.copy_out by TMA
} tirx_agent;

// Ops of one block, from `first` to `last`. Both are null if the run is empty.
typedef struct {
  MlirOperation first, last;
} tirx_span;

typedef struct {
  tirx_span producer, consumer;
} tirx_round;

typedef struct {
  tirx_agent agent;
  tirx_role role;
  const char *signal; // The `by` of its commit or release.
} tirx_side;

// Buffers that are handed over together.
typedef struct tirx_handoff {
  tirx_ops allocs;
  tirx_side producer, consumer;
  TIRX_LIST(tirx_round) rounds;
  int64_t depth;
  int64_t useful_depth;            // Beyond this, more slots gain nothing.
  bool is_innermost;               // Feeds a loop that contains no other hand-off's loop.
  bool is_transient;               // No round needs what an earlier one left in the buffers.
  bool is_common;                  // One ring serves both iterations of an interleaved loop.
  const struct tirx_handoff *host; // If set, this one lies over the host's only slot.
} tirx_handoff;

typedef TIRX_LIST(tirx_handoff) tirx_schedule;

tirx_agent tirx_agent_of(MlirOperation op);

// Whether the correction role's turn in this round is the accumulator's last. The MMA role then
// only says that its products are complete, through a second channel, and goes on to other work.
bool tirx_is_last_turn(const tirx_handoff *handoff, const tirx_round *round);

// Finds the hand-offs, each with one slot. Without `specialize`, all are in the compute role.
tirx_schedule tirx_find_handoffs(tirx_run *run, MlirOperation launch, bool specialize);
// Makes one hand-off of those that pass the same kind of tile at different times, and erases the
// buffers that this spares. The one that stays may then not dominate its uses.
void tirx_join_successions(tirx_run *run, MlirOperation launch, tirx_schedule *schedule);
// Whether a round of one starts within a round of the other. Both must be transient.
bool tirx_lives_overlap(const tirx_handoff *left, const tirx_handoff *right);
// Lets the launch's interleaved loop keep its mark only if two iterations can be in flight.
void tirx_plan_interleaving(tirx_run *run, MlirOperation launch, tirx_schedule *schedule,
                            int64_t stages);
// Lets operands overwrite results that have been read, for as long as tensor memory overflows.
void tirx_lodge_operands(tirx_run *run, MlirOperation launch, tirx_schedule *schedule);
// Moves operands from tensor memory to shared memory, for as long as the former overflows.
void tirx_evict_operands(tirx_run *run, MlirOperation launch, const tirx_schedule *schedule);
// Starts the threads' turn at an operand where they read the result that it comes from. With no
// wait in between, its first columns are stored, and their registers free, before its last are
// computed.
void tirx_take_operand_slots_early(tirx_run *run, MlirOperation launch, tirx_schedule *schedule);
// Whether the buffers fit in that memory, with the slots that they have now.
bool tirx_schedule_fits(tirx_run *run, MlirOperation launch, const tirx_schedule *schedule,
                        tirx_space space);
// Spends the shared and tensor memory that is left on slots. `stages`, unless 0, is the depth of
// the innermost loads.
void tirx_choose_depths(tirx_run *run, MlirOperation launch, tirx_schedule *schedule,
                        int64_t stages);

// The distance between the slots of a buffer, in the units of tirx_footprint.
int64_t tirx_slot_pitch(MlirType buffer);
// The warps of the load role when its threads copy.
int tirx_copy_warps(const tirx_target *target);

#endif
