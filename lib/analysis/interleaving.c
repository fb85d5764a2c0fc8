// Decides whether two iterations of an interleaved or alternating loop can be in flight, and what
// they share.
#include "analysis/cluster.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "analysis/schedule.h"

#include <string.h>

// Each iteration's roles do nothing but its work, with buffers that have no stated place.
static bool holds_all_work(tirx_run *run, MlirOperation launch, MlirOperation loop) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops) {
    bool is_view = tirx_result_count(*op) && tirx_is_memref(tirx_result(*op, 0));
    bool is_harmless = tirx_in_dialect(*op, "scf") || (tirx_op_is_effect_free(*op) && !is_view);
    if (tirx_is(*op, "tile.alloc") ? tirx_has(*op, "offset")
                                   : !is_harmless && !tirx_is_within(*op, loop))
      return false;
  }
  return true;
}

static bool is_served(const tirx_side *side) {
  return side->role != TIRX_ROLE_COMPUTE ||
         (side->agent != TIRX_AGENT_LOADER && side->agent != TIRX_AGENT_TENSOR);
}

// The iterations take turns at each product. A ring can serve both if no round outlasts a turn.
static bool can_be_common(tirx_arena *arena, const tirx_handoff *handoff) {
  if (handoff->consumer.agent == TIRX_AGENT_STORER)
    return handoff->producer.role == TIRX_ROLE_CORRECTION && handoff->useful_depth > 1;
  if (!handoff->is_transient || handoff->producer.role != TIRX_ROLE_LOAD)
    return false;
  TIRX_EACH (round, handoff->rounds) {
    MlirOperation op = round->producer.first;
    while (op.ptr != round->consumer.first.ptr && !tirx_holds_product(arena, op))
      op = tirx_next(op);
    if (op.ptr != round->consumer.last.ptr || !tirx_is(op, "tile.mma_into"))
      return false;
  }
  return true;
}

// Alternating roles share what TMA loads, and each stages its own stores.
static const char *share_loads(tirx_handoff *handoff) {
  handoff->is_common = handoff->consumer.agent != TIRX_AGENT_STORER;
  bool is_fetched = handoff->producer.role == TIRX_ROLE_LOAD && handoff->is_transient &&
                    handoff->consumer.role == TIRX_ROLE_COMPUTE &&
                    !strcmp(handoff->producer.signal, "tma");
  return handoff->is_common && !is_fetched ? "an operand does not come by TMA from the load role"
                                           : NULL;
}

static const char *share_served(tirx_arena *arena, tirx_handoff *handoff) {
  if (!is_served(&handoff->producer) || !is_served(&handoff->consumer))
    return "a copy or a product stays in the compute role";
  handoff->is_common = can_be_common(arena, handoff);
  return NULL;
}

static const char *obstacle(tirx_run *run, MlirOperation launch, MlirOperation loop,
                            tirx_schedule *schedule, int64_t stages) {
  bool alternates = !tirx_has(loop, TIRX_INTERLEAVED_ATTRIBUTE);
  if (tirx_integer(launch, "warps", 0) != TIRX_WARPGROUP_WARPS ||
      (!alternates && tirx_cluster_of(launch).size > 1))
    return "its program is more than one warpgroup";
  if (tirx_is_hand_written(run->arena, launch) || !holds_all_work(run, launch, loop))
    return "its iterations are not all that the kernel does, each by itself";
  TIRX_EACH (handoff, *schedule) {
    const char *reason = alternates ? share_loads(handoff) : share_served(run->arena, handoff);
    if (reason)
      return reason;
    if (stages && handoff->is_innermost && handoff->useful_depth > 1)
      handoff->depth = stages;
  }
  if (!tirx_schedule_fits(run, launch, schedule, TIRX_SPACE_SHARED))
    return "shared memory cannot hold two";
  tirx_lodge_operands(run, launch, schedule);
  return tirx_schedule_fits(run, launch, schedule, TIRX_SPACE_TENSOR)
             ? NULL
             : "tensor memory cannot hold two";
}

void tirx_plan_interleaving(tirx_run *run, MlirOperation launch, tirx_schedule *schedule,
                            int64_t stages) {
  MlirOperation loop = tirx_interleaved_loop(run->arena, launch);
  if (!loop.ptr)
    loop = tirx_alternating_loop(run->arena, launch);
  if (!loop.ptr)
    return;
  if (!tirx_is_fallback(launch)) {
    const char *reason = obstacle(run, launch, loop, schedule, stages);
    if (!reason)
      return;
    tirx_emit_remark(tirx_remark_location(loop), "only one tile is in flight: %s", reason);
  }
  tirx_set(loop, TIRX_INTERLEAVED_ATTRIBUTE, mlirAttributeGetNull());
  tirx_set(loop, TIRX_ALTERNATING_ATTRIBUTE, mlirAttributeGetNull());
  TIRX_EACH (handoff, *schedule) {
    handoff->is_common = false;
    handoff->host = NULL;
  }
}
