#include "analysis/channels.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "analysis/replication.h"
#include "analysis/schedule.h"

#include <string.h>

// A deeper ring than this hides no more of the latency of global memory.
enum { MAX_LOAD_DEPTH = 8, DOUBLE_BUFFERED = 2 };

int tirx_copy_warps(const tirx_target *target) {
  // The roles beside the compute role share a warpgroup, and so one register budget.
  return target->mma == TIRX_MMA_TCGEN05 ? TIRX_WARPGROUP_WARPS / 2 : TIRX_WARPGROUP_WARPS;
}

tirx_agent tirx_agent_of(MlirOperation op) {
  if (tirx_is(op, "tile.copy_in") || tirx_is(op, "async_barrier.try_cancel"))
    return TIRX_AGENT_LOADER;
  if (tirx_is(op, "tile.mma_into"))
    return TIRX_AGENT_TENSOR;
  if (tirx_is(op, "tile.copy_out") && tirx_text_is(op, "dispatch", "tma"))
    return TIRX_AGENT_STORER;
  return tirx_role_of(op) == TIRX_ROLE_CORRECTION ? TIRX_AGENT_CORRECTOR : TIRX_AGENT_THREADS;
}

bool tirx_is_last_turn(const tirx_handoff *handoff, const tirx_round *round) {
  return handoff->producer.role == TIRX_ROLE_CORRECTION &&
         handoff->consumer.agent == TIRX_AGENT_TENSOR && !round->consumer.first.ptr &&
         round == &handoff->rounds.items[handoff->rounds.count - 1];
}

typedef struct {
  tirx_run *run;
  MlirOperation launch;
  bool specialize;
  tirx_role mma_role;
  tirx_schedule schedule;
} planner;

static bool can_leave_compute_role(planner *plan, MlirOperation op) {
  if (!plan->specialize)
    return false;
  if (tirx_is_replicable(plan->run, op, tirx_copy_warps(plan->run->target)))
    return true;
  tirx_emit_remark(tirx_remark_location(op),
                   "this %s stays in the compute role: its address or the control flow around it "
                   "depends on what that role computes or writes",
                   tirx_is(op, "tile.copy_in") ? "copy" : "product");
  return false;
}

static const char *signal_of(MlirOperation op) {
  if (tirx_agent_of(op) == TIRX_AGENT_TENSOR)
    return "mma";
  if (tirx_agent_of(op) == TIRX_AGENT_LOADER && !tirx_text_is(op, "dispatch", "plain"))
    return tirx_text(op, "dispatch");
  return "threads";
}

static tirx_side side_of(planner *plan, tirx_ops accessors, tirx_agent agent) {
  tirx_side side = {agent, TIRX_ROLE_COMPUTE, NULL};
  if (agent == TIRX_AGENT_LOADER || agent == TIRX_AGENT_TENSOR)
    side.role = agent == TIRX_AGENT_LOADER ? TIRX_ROLE_LOAD : plan->mma_role;
  TIRX_EACH (op, accessors) {
    if (tirx_agent_of(*op) != agent)
      continue;
    if (side.signal && strcmp(side.signal, signal_of(*op)) != 0)
      tirx_fail(plan->run, *op, "the copies into one buffer must have one dispatch");
    side.signal = signal_of(*op);
    if (tirx_role_of(*op) == TIRX_ROLE_CORRECTION)
      side.role = TIRX_ROLE_CORRECTION;
    if (side.role == TIRX_ROLE_LOAD && !can_leave_compute_role(plan, *op))
      side.role = TIRX_ROLE_COMPUTE;
  }
  side.signal = side.signal ? side.signal : "threads";
  return side;
}

static void extend(tirx_span *span, MlirOperation op) {
  span->first = span->first.ptr ? span->first : op;
  span->last = op;
}

static void close_round(planner *plan, tirx_handoff *handoff, tirx_round *round) {
  if (round->producer.first.ptr || round->consumer.first.ptr)
    TIRX_PUSH(plan->run->arena, &handoff->rounds, *round);
  *round = (tirx_round){0};
}

static void find_rounds(planner *plan, tirx_handoff *handoff, tirx_ops accessors, MlirBlock block) {
  tirx_round round = {0};
  TIRX_EACH_OP (op, block) {
    bool produces = false, consumes = false;
    TIRX_EACH (accessor, accessors)
      if (tirx_is_within(*accessor, op))
        *(tirx_agent_of(*accessor) == handoff->producer.agent ? &produces : &consumes) = true;
    // A TMA round expects a fixed number of bytes, so its copies cannot be under control flow.
    bool counts_bytes = produces && !strcmp(handoff->producer.signal, "tma");
    if (mlirOperationGetNumRegions(op) && produces && (consumes || counts_bytes)) {
      close_round(plan, handoff, &round);
      for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i)
        if (tirx_body(op, i).ptr)
          find_rounds(plan, handoff, accessors, tirx_body(op, i));
    } else if (produces) {
      if (round.consumer.first.ptr)
        close_round(plan, handoff, &round);
      extend(&round.producer, op);
    } else if (consumes) {
      extend(&round.consumer, op);
    }
  }
  close_round(plan, handoff, &round);
}

static bool is_repeated(MlirOperation op) {
  return tirx_enclosing(op, "scf.for").ptr || tirx_enclosing(op, "scf.while").ptr;
}

static bool lives_one_round(const tirx_handoff *handoff) {
  const tirx_round *round = &handoff->rounds.items[0];
  return handoff->rounds.count == 1 && round->producer.first.ptr && round->consumer.first.ptr &&
         mlirOperationGetBlock(round->producer.first).ptr ==
             mlirOperationGetBlock(handoff->allocs.items[0]).ptr;
}

// Whether every round writes the whole buffer and then stores it, so that none needs the last.
static bool is_staging(tirx_ops accessors, MlirValue buffer) {
  for (intptr_t i = 0; i < accessors.count; i += 2) {
    if (i + 1 == accessors.count)
      return false;
    MlirOperation write = accessors.items[i], store = accessors.items[i + 1];
    if (!tirx_is(write, "tile.write") ||
        !tirx_same(tirx_before_transposes(tirx_operand(write, 1)), buffer) ||
        tirx_agent_of(store) != TIRX_AGENT_STORER ||
        mlirOperationGetBlock(write).ptr != mlirOperationGetBlock(store).ptr)
      return false;
  }
  return true;
}

static MlirOperation earlier(MlirOperation left, MlirOperation right) {
  return mlirOperationIsBeforeInBlock(left, right) ? left : right;
}

static MlirOperation later(MlirOperation left, MlirOperation right) {
  return mlirOperationIsBeforeInBlock(left, right) ? right : left;
}

// Whether only products and scalar work stand between two ops of a block.
static bool are_adjacent(MlirOperation left, MlirOperation right) {
  MlirOperation end = later(left, right);
  for (MlirOperation op = earlier(left, right); op.ptr != end.ptr; op = tirx_next(op)) {
    bool is_product = tirx_is(op, "tile.mma") || tirx_is(op, "tile.mma_into");
    bool makes_tile = tirx_result_count(op) && tirx_is_tile(tirx_result(op, 0));
    if (!is_product && !tirx_is(op, "arith.constant") &&
        (makes_tile || !tirx_op_is_effect_free(op)))
      return false;
  }
  return true;
}

// Loads that are needed from the same moment, and for as long, share their barriers.
static bool try_merge(planner *plan, tirx_handoff *into, const tirx_handoff *from) {
  if (into->producer.agent != TIRX_AGENT_LOADER || from->producer.agent != TIRX_AGENT_LOADER ||
      into->producer.role != from->producer.role || into->consumer.agent != from->consumer.agent ||
      strcmp(into->producer.signal, from->producer.signal) != 0 || !lives_one_round(into) ||
      !lives_one_round(from))
    return false;
  tirx_round *left = &into->rounds.items[0], *right = &from->rounds.items[0];
  if (mlirOperationGetBlock(left->producer.first).ptr !=
      mlirOperationGetBlock(right->producer.first).ptr)
    return false;
  tirx_round merged = {{earlier(left->producer.first, right->producer.first),
                        later(left->producer.last, right->producer.last)},
                       {earlier(left->consumer.first, right->consumer.first),
                        later(left->consumer.last, right->consumer.last)}};
  if (!mlirOperationIsBeforeInBlock(merged.producer.last, merged.consumer.first) ||
      !are_adjacent(left->consumer.first, right->consumer.first) ||
      !are_adjacent(left->consumer.last, right->consumer.last))
    return false;
  *left = merged;
  TIRX_PUSH(plan->run->arena, &into->allocs, from->allocs.items[0]);
  return true;
}

static int64_t useful_depth(planner *plan, const tirx_handoff *handoff) {
  MlirOperation alloc = handoff->allocs.items[0];
  if (!lives_one_round(handoff) || !is_repeated(alloc))
    return 1;
  if (handoff->producer.agent != TIRX_AGENT_LOADER)
    return handoff->producer.role != handoff->consumer.role ? DOUBLE_BUFFERED : 1;
  if (handoff->producer.role != handoff->consumer.role)
    return MAX_LOAD_DEPTH;
  // Within one role, only an asynchronous copy can be issued ahead of time.
  MlirOperation copy = handoff->rounds.items[0].producer.first;
  bool runs_ahead = strcmp(handoff->producer.signal, "threads") != 0 &&
                    tirx_is_replicable(plan->run, copy, TIRX_MAX_WARPS);
  return runs_ahead ? MAX_LOAD_DEPTH : 1;
}

static void plan_buffer(planner *plan, MlirOperation alloc) {
  tirx_run *run = plan->run;
  MlirValue buffer = tirx_result(alloc, 0);
  if (tirx_channel_of(run->arena, buffer).ptr || tirx_has(alloc, TIRX_MANUAL_ATTRIBUTE) ||
      tirx_crosses_roles(run->arena, buffer))
    return;
  tirx_ops accessors = tirx_accessors(run->arena, plan->launch, buffer);
  if (!accessors.count)
    return;
  tirx_agent first = tirx_agent_of(accessors.items[0]), second = TIRX_AGENT_THREADS;
  bool has_second = false;
  TIRX_EACH (op, accessors) {
    tirx_agent agent = tirx_agent_of(*op);
    if (agent == first || (has_second && agent == second))
      continue;
    if (has_second)
      tirx_fail(run, *op, "a third kind of agent touches this buffer; give it a buffer of its own");
    second = agent;
    has_second = true;
  }
  if (first == second)
    return;
  if (second == TIRX_AGENT_LOADER || first == TIRX_AGENT_STORER) {
    tirx_agent swapped = first;
    first = second;
    second = swapped;
  }

  tirx_handoff handoff = {.producer = side_of(plan, accessors, first),
                          .consumer = side_of(plan, accessors, second),
                          .depth = 1};
  TIRX_PUSH(run->arena, &handoff.allocs, alloc);
  MlirOperation team = tirx_team_of(accessors.items[0]);
  find_rounds(plan, &handoff, accessors,
              tirx_is_within(alloc, team) ? mlirOperationGetBlock(alloc) : tirx_body(team, 0));
  handoff.is_transient = lives_one_round(&handoff);
  handoff.useful_depth = useful_depth(plan, &handoff);
  if (second == TIRX_AGENT_STORER) {
    if (first != TIRX_AGENT_THREADS && first != TIRX_AGENT_CORRECTOR)
      tirx_fail(run, alloc, "a buffer that TMA stores must be written by threads");
    bool is_reused = handoff.rounds.count > 1 || is_repeated(alloc);
    handoff.useful_depth = is_reused && is_staging(accessors, buffer) ? MAX_LOAD_DEPTH : 1;
  }
  // More slots would reach past the place that the author gave it.
  if (tirx_has(alloc, "offset"))
    handoff.useful_depth = 1;
  TIRX_EACH (other, plan->schedule)
    if (other->useful_depth == handoff.useful_depth && try_merge(plan, other, &handoff))
      return;
  TIRX_PUSH(run->arena, &plan->schedule, handoff);
}

static void mark_innermost(tirx_schedule *schedule) {
  TIRX_EACH (handoff, *schedule) {
    if (handoff->producer.agent != TIRX_AGENT_LOADER)
      continue;
    MlirOperation loop = tirx_enclosing(handoff->allocs.items[0], "scf.for");
    handoff->is_innermost = loop.ptr;
    TIRX_EACH (other, *schedule) {
      MlirOperation inner = tirx_enclosing(other->allocs.items[0], "scf.for");
      if (other->producer.agent == TIRX_AGENT_LOADER && loop.ptr && inner.ptr != loop.ptr &&
          tirx_is_within(inner, loop))
        handoff->is_innermost = false;
    }
  }
}

tirx_schedule tirx_find_handoffs(tirx_run *run, MlirOperation launch, bool specialize) {
  planner plan = {run, launch, specialize, TIRX_ROLE_MMA, {0}};
  // Products that share an accumulator are ordered only if one thread issues them all.
  tirx_ops products = tirx_collect(run->arena, launch, "tile.mma_into");
  TIRX_EACH (product, products)
    if (plan.mma_role == TIRX_ROLE_MMA && !can_leave_compute_role(&plan, *product))
      plan.mma_role = TIRX_ROLE_COMPUTE;
  tirx_ops allocs = tirx_collect(run->arena, launch, "tile.alloc");
  TIRX_EACH (alloc, allocs)
    plan_buffer(&plan, *alloc);
  mark_innermost(&plan.schedule);
  return plan.schedule;
}
