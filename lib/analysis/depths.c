// Shares out the SM's memories among the hand-offs.
#include "analysis/budget.h"
#include "analysis/cluster.h"
#include "analysis/memory.h"
#include "analysis/schedule.h"
#include "target/atoms.h"

int64_t tirx_slot_pitch(MlirType buffer) {
  tirx_layout layout = tirx_layout_of(buffer);
  bool is_shared = tirx_memref_space(buffer) == TIRX_SPACE_SHARED;
  return tirx_round_up(tirx_footprint(buffer), is_shared ? tirx_shared_alignment(&layout) : 1);
}

typedef struct {
  tirx_run *run;
  const tirx_schedule *schedule;
  tirx_ops allocs;
  int64_t stated_barriers; // The mbarriers that the author declared, also as channels.
  int64_t iterations;      // In flight, each with buffers of its own.
} planner;

static int64_t slots_of(const planner *plan, const tirx_handoff *handoff) {
  return handoff->depth * (handoff->is_common ? 1 : plan->iterations);
}

static int64_t copies_of(const planner *plan, MlirOperation alloc) {
  TIRX_EACH (handoff, *plan->schedule)
    TIRX_EACH (member, handoff->allocs)
      if (member->ptr == alloc.ptr)
        return handoff->host ? 0 : slots_of(plan, handoff);
  return plan->iterations;
}

static tirx_claims claims_on(const planner *plan, tirx_space space) {
  tirx_claims claims = {0};
  TIRX_EACH (alloc, plan->allocs) {
    MlirValue buffer = tirx_result(*alloc, 0);
    if (tirx_space_of(buffer) != space)
      continue;
    int64_t slots = copies_of(plan, *alloc);
    TIRX_PUSH(plan->run->arena, &claims,
              ((tirx_claim){*alloc, slots * tirx_slot_pitch(tirx_type(buffer)), slots}));
  }
  return claims;
}

// What the mbarriers will take: a full and an empty one for each slot.
static int64_t reserved(const planner *plan, tirx_space space) {
  // Cluster launch control's channel comes later.
  int64_t bytes = TIRX_TENSOR_ADDRESS_BYTES +
                  TIRX_CANCEL_DEPTH * (TIRX_CANCEL_ANSWER_BYTES + 2 * TIRX_MBARRIER_BYTES);
  bytes += plan->stated_barriers * TIRX_MBARRIER_BYTES;
  TIRX_EACH (handoff, *plan->schedule) {
    int64_t channels = 1;
    TIRX_EACH (round, handoff->rounds)
      channels += tirx_is_last_turn(handoff, round);
    bytes += 2 * channels * slots_of(plan, handoff) * TIRX_MBARRIER_BYTES;
  }
  return space == TIRX_SPACE_SHARED ? bytes : 0;
}

static bool fits(const planner *plan, tirx_space space) {
  return tirx_claims_fit(plan->run, space, claims_on(plan, space), reserved(plan, space));
}

static planner plan_for(tirx_run *run, MlirOperation launch, const tirx_schedule *schedule) {
  planner plan = {run, schedule, tirx_collect(run->arena, launch, "tile.alloc")};
  plan.iterations = tirx_tiles_in_flight(run->arena, launch);
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops)
    plan.stated_barriers += tirx_mbarrier_count(*op);
  return plan;
}

bool tirx_schedule_fits(tirx_run *run, MlirOperation launch, const tirx_schedule *schedule,
                        tirx_space space) {
  planner plan = plan_for(run, launch, schedule);
  return fits(&plan, space);
}

typedef enum { INNER_LOADS, STORES, OTHERS } handoff_class;

static handoff_class class_of(const tirx_handoff *handoff) {
  if (handoff->is_innermost)
    return INNER_LOADS;
  return handoff->consumer.agent == TIRX_AGENT_STORER ? STORES : OTHERS;
}

static bool shares_storage(const planner *plan, const tirx_handoff *handoff) {
  TIRX_EACH (other, *plan->schedule)
    if (other->host == handoff)
      return true;
  return handoff->host;
}

// Raises all hand-offs of a class by one slot at a time, as far as `depth` and memory allow.
static void deepen(planner *plan, handoff_class class, int64_t depth) {
  for (bool grew = true; grew;) {
    grew = false;
    TIRX_EACH (handoff, *plan->schedule) {
      if (class_of(handoff) != class || handoff->depth >= tirx_min(depth, handoff->useful_depth) ||
          shares_storage(plan, handoff))
        continue;
      ++handoff->depth;
      if (fits(plan, TIRX_SPACE_SHARED) && fits(plan, TIRX_SPACE_TENSOR))
        grew = true;
      else
        --handoff->depth;
    }
  }
}

void tirx_choose_depths(tirx_run *run, MlirOperation launch, tirx_schedule *schedule,
                        int64_t stages) {
  int64_t inner_rings = 0;
  TIRX_EACH (handoff, *schedule)
    inner_rings += handoff->is_innermost;
  // In order of what a slot is worth: four in all cover the latency of most loads.
  const struct {
    handoff_class class;
    int64_t depth;
  } steps[] = {{INNER_LOADS, inner_rings > 1 ? 2 : 4},
               {STORES, 2},
               {OTHERS, 2},
               {INNER_LOADS, 6},
               {STORES, 4},
               {INNER_LOADS, INT64_MAX}};
  planner plan = plan_for(run, launch, schedule);
  TIRX_EACH (handoff, *schedule)
    if (stages && handoff->is_innermost && handoff->useful_depth > 1) {
      handoff->useful_depth = stages;
      // The variant for any alignment may have larger slots, and takes as many as fit.
      handoff->depth = tirx_is_fallback(launch) ? 1 : stages;
    }
  for (tirx_space space = TIRX_SPACE_SHARED; space <= TIRX_SPACE_TENSOR; ++space)
    tirx_require_fit(run, launch, space, claims_on(&plan, space), reserved(&plan, space));
  for (intptr_t i = 0; i < TIRX_COUNT(steps); ++i)
    deepen(&plan, steps[i].class, steps[i].depth);
}
