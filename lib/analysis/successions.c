// Finds the hand-offs that can take turns in one ring: those of loops in a row, or of a loop and
// an iteration that was peeled from it.
#include "analysis/cluster.h"
#include "analysis/memory.h"
#include "analysis/schedule.h"

#include <string.h>

typedef struct {
  tirx_run *run;
  MlirOperation launch;
} joiner;

static bool are_alike(const tirx_side *left, const tirx_side *right) {
  return left->agent == right->agent && left->role == right->role &&
         !strcmp(left->signal, right->signal);
}

// A slot is released to the CTAs that fill it, so those must be the same in every round.
static unsigned multicast_axes(const joiner *state, MlirOperation alloc) {
  tirx_ops accessors = tirx_accessors(state->run->arena, state->launch, tirx_result(alloc, 0));
  unsigned axes = 0;
  TIRX_EACH (op, accessors)
    axes |= tirx_multicast_axes(*op);
  return axes;
}

static bool hold_the_same(const joiner *state, MlirOperation left, MlirOperation right) {
  return mlirTypeEqual(tirx_type(tirx_result(left, 0)), tirx_type(tirx_result(right, 0))) &&
         tirx_text_is(left, "name", tirx_text(right, "name")) && !tirx_has(left, "offset") &&
         !tirx_has(right, "offset") && tirx_team_of(left).ptr == tirx_team_of(right).ptr &&
         multicast_axes(state, left) == multicast_axes(state, right);
}

// Whether `op` is one of the ops of a round, stands among them, or is nested in one of these.
static bool falls_in(const tirx_round *round, MlirOperation op) {
  op = tirx_ancestor_in(op, mlirOperationGetBlock(round->producer.first));
  return op.ptr && !mlirOperationIsBeforeInBlock(op, round->producer.first) &&
         !mlirOperationIsBeforeInBlock(round->consumer.last, op);
}

bool tirx_lives_overlap(const tirx_handoff *left, const tirx_handoff *right) {
  TIRX_EACH (one, left->rounds)
    TIRX_EACH (other, right->rounds)
      if (falls_in(one, other->producer.first) || falls_in(other, one->producer.first))
        return true;
  return false;
}

static bool can_follow(const joiner *state, const tirx_handoff *first, const tirx_handoff *next) {
  if (!first->is_transient || !next->is_transient || first->allocs.count != next->allocs.count ||
      !are_alike(&first->producer, &next->producer) ||
      !are_alike(&first->consumer, &next->consumer) || first->consumer.agent == TIRX_AGENT_STORER)
    return false;
  for (intptr_t i = 0; i < first->allocs.count; ++i)
    if (!hold_the_same(state, first->allocs.items[i], next->allocs.items[i]))
      return false;
  return !tirx_lives_overlap(first, next);
}

static void absorb(tirx_run *run, tirx_handoff *first, const tirx_handoff *next) {
  for (intptr_t i = 0; i < first->allocs.count; ++i)
    tirx_replace(next->allocs.items[i], tirx_result(first->allocs.items[i], 0));
  TIRX_EACH (round, next->rounds)
    TIRX_PUSH(run->arena, &first->rounds, *round);
  first->is_innermost |= next->is_innermost;
  // A role can start its own copies early only within one loop.
  first->useful_depth = first->producer.role == first->consumer.role
                            ? 1
                            : tirx_max(first->useful_depth, next->useful_depth);
}

void tirx_join_successions(tirx_run *run, MlirOperation launch, tirx_schedule *schedule) {
  joiner state = {run, launch};
  intptr_t kept = 0;
  for (intptr_t i = 0; i < schedule->count; ++i) {
    intptr_t first = 0;
    while (first < kept && !can_follow(&state, &schedule->items[first], &schedule->items[i]))
      ++first;
    if (first < kept)
      absorb(run, &schedule->items[first], &schedule->items[i]);
    else
      schedule->items[kept++] = schedule->items[i];
  }
  schedule->count = kept;
}
