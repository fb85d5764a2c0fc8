// The MMA role issues in order, so a product that waits for vector work holds up those behind it.
// The last product of a loop therefore moves behind the first of the next iteration, which gives
// the threads their next work before it waits for their last:
//
//   for j { first(j); last(j - 1); others(j) }; last(final)
#include "analysis/channels.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "transforms/specialize/specialize.h"

static bool is_take(MlirOperation op) {
  return tirx_is(op, "async_barrier.acquire") || tirx_is(op, "async_barrier.wait");
}

static bool is_give(MlirOperation op) {
  return tirx_is(op, "async_barrier.commit") || tirx_is(op, "async_barrier.release");
}

bool tirx_prepares_product(MlirOperation op) {
  if (is_take(op))
    return tirx_role_of(op) == TIRX_ROLE_MMA;
  return tirx_result_count(op) && !tirx_is_tile(tirx_result(op, 0)) &&
         !mlirOperationGetNumRegions(op) && tirx_op_is_effect_free(op);
}

MlirOperation tirx_last_signal_after(MlirOperation product) {
  MlirOperation last = product;
  // The other side's empty turns may stand among them.
  for (MlirOperation op = tirx_next(product);
       is_give(op) || (is_take(op) && is_give(tirx_next(op))); op = tirx_next(op))
    if (is_give(op) && tirx_role_of(op) == TIRX_ROLE_MMA)
      last = op;
  return last;
}

typedef struct {
  tirx_run *run;
  MlirOperation loop;
  MlirOperation head_end; // The last op of the first product's.
  tirx_ops tail;          // The last product, its waits and its signals.
  tirx_map in_tail;
  tirx_map is_copied;  // Those, and the views and constants that they use.
  tirx_values carried; // The other scalars of its iteration that the tail uses.
} lag;

static tirx_ops with_nested(tirx_arena *arena, MlirOperation op) {
  tirx_ops ops = tirx_collect(arena, op, NULL);
  TIRX_PUSH(arena, &ops, op);
  return ops;
}

static bool is_in_tail(const lag *self, MlirOperation op) {
  return tirx_map_get(&self->in_tail, tirx_ancestor_in(op, tirx_body(self->loop, 0)).ptr);
}

static bool uses_tail(const lag *self, MlirOperation op) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirOperation source = tirx_definition(tirx_operand(op, i));
    if (source.ptr && tirx_map_get(&self->in_tail, source.ptr))
      return true;
  }
  return false;
}

static bool only_issues(tirx_arena *arena, MlirOperation op) {
  tirx_ops ops = with_nested(arena, op);
  TIRX_EACH (inner, ops)
    if (tirx_role_of(*inner) != TIRX_ROLE_MMA && !tirx_prepares_product(*inner) &&
        !tirx_is(*inner, "scf.if") && !tirx_is(*inner, "scf.yield"))
      return false;
  return true;
}

static bool find_tail(lag *self) {
  tirx_arena *arena = self->run->arena;
  MlirOperation first = {0}, last = {0};
  TIRX_EACH_OP (op, tirx_body(self->loop, 0))
    if (tirx_holds_product(arena, op)) {
      first = first.ptr ? first : op;
      last = op;
    }
  if (first.ptr == last.ptr)
    return false;
  self->head_end = tirx_last_signal_after(first);
  MlirOperation op = last, end = tirx_next(tirx_last_signal_after(last));
  while (tirx_prepares_product(tirx_op_previous(op)))
    op = tirx_op_previous(op);
  for (; op.ptr != end.ptr; op = tirx_next(op)) {
    if (!only_issues(arena, op))
      return false;
    if (!tirx_op_is_effect_free(op) || uses_tail(self, op)) {
      tirx_map_set(arena, &self->in_tail, op.ptr, op.ptr);
      TIRX_PUSH(arena, &self->tail, op);
    }
  }
  return true;
}

static bool need_operands(lag *self, MlirOperation op) {
  tirx_map_set(self->run->arena, &self->is_copied, op.ptr, op.ptr);
  tirx_ops users = with_nested(self->run->arena, op);
  TIRX_EACH (user, users)
    for (intptr_t i = 0; i < tirx_operand_count(*user); ++i) {
      MlirValue value = tirx_operand(*user, i);
      MlirOperation source = tirx_definition(value);
      if (!tirx_is_defined_in(value, self->loop) || (source.ptr && is_in_tail(self, source)))
        continue;
      if (tirx_is_tile(value) || (source.ptr && tirx_is_declaration(source)))
        return false;
      if (!tirx_is_memref(value) && !tirx_is(source, "arith.constant"))
        TIRX_PUSH(self->run->arena, &self->carried, value);
      else if (!source.ptr || !need_operands(self, source))
        return false;
    }
  return true;
}

static bool is_self_contained(lag *self) {
  TIRX_EACH (op, self->tail) {
    if (!need_operands(self, *op))
      return false;
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i) {
      tirx_ops users = tirx_users(self->run->arena, tirx_result(*op, i));
      TIRX_EACH (user, users)
        if (!is_in_tail(self, *user))
          return false;
    }
  }
  return true;
}

static bool conflict(MlirOperation left, MlirOperation right) {
  if ((is_take(left) || is_give(left)) && (is_take(right) || is_give(right)))
    return tirx_same(tirx_operand(left, 0), tirx_operand(right, 0));
  tirx_touches touches[] = {tirx_touches_of(left), tirx_touches_of(right)};
  for (int i = 0; i < touches[0].count; ++i)
    for (int j = 0; j < touches[1].count; ++j)
      if (tirx_may_overlap(touches[0].items[i].root, touches[1].items[j].root) &&
          (touches[0].items[i].writes || touches[1].items[j].writes))
        return true;
  return false;
}

static bool awaits_threads(const lag *self, MlirOperation op) {
  if (!tirx_is(op, "async_barrier.wait"))
    return false;
  tirx_ops commits =
      tirx_channel_ops(self->run->arena, self->loop, tirx_operand(op, 0), "async_barrier.commit");
  return commits.count && tirx_role_of(commits.items[0]) != TIRX_ROLE_LOAD;
}

// Whether the tail waits for threads, and has nothing to do with the ops that it would move past.
static bool can_and_should_move(const lag *self) {
  tirx_arena *arena = self->run->arena;
  tirx_ops passed = {0}, moved = {0}, all = tirx_collect(arena, self->loop, NULL);
  TIRX_EACH (op, all) {
    MlirOperation outer = tirx_ancestor_in(*op, tirx_body(self->loop, 0));
    if (is_in_tail(self, outer))
      TIRX_PUSH(arena, &moved, *op);
    else if (moved.count || !mlirOperationIsBeforeInBlock(self->head_end, outer))
      TIRX_PUSH(arena, &passed, *op);
  }
  bool waits = false;
  TIRX_EACH (op, moved) {
    waits |= awaits_threads(self, *op);
    TIRX_EACH (other, passed)
      if (conflict(*op, *other))
        return false;
  }
  return waits;
}

// `state` is whether a tail is due, and then the scalars of its iteration.
static void copy_tail(const lag *self, tirx_builder *b, tirx_ops copied, const MlirValue *state) {
  tirx_map map = {0};
  for (intptr_t i = 0; i < self->carried.count; ++i)
    tirx_map_set(b->run->arena, &map, self->carried.items[i].ptr, state[i + 1].ptr);
  tirx_builder due = tirx_when(b, state[0]);
  TIRX_EACH (op, copied)
    tirx_clone(&due, *op, &map);
}

static void move_tail(const lag *self) {
  tirx_run *run = self->run;
  tirx_ops copied = {0};
  TIRX_EACH_OP (op, tirx_body(self->loop, 0))
    if (tirx_map_get(&self->is_copied, op.ptr))
      TIRX_PUSH(run->arena, &copied, op);
  tirx_builder b = tirx_before(run, self->loop);
  intptr_t first = tirx_result_count(self->loop);
  tirx_values next = {0};
  TIRX_PUSH(run->arena, &next, tirx_bool(&b, true));
  TIRX_EACH (value, self->carried)
    TIRX_PUSH(run->arena, &next, *value);
  MlirValue *state = TIRX_NEW(run->arena, MlirValue, next.count);
  for (intptr_t i = 0; i < next.count; ++i)
    state[i] = tirx_number(&b, tirx_type(next.items[i]), 0);
  MlirOperation loop = tirx_for_extend(run, self->loop, next.count, state);
  for (intptr_t i = 0; i < next.count; ++i) {
    mlirOperationSetOperand(tirx_terminator(loop, 0), first + i, next.items[i]);
    state[i] = tirx_for_carried(loop, first + i);
  }
  b = tirx_after(run, self->head_end);
  copy_tail(self, &b, copied, state);
  for (intptr_t i = 0; i < next.count; ++i)
    state[i] = tirx_result(loop, first + i);
  b = tirx_after(run, loop);
  copy_tail(self, &b, copied, state);
  for (intptr_t i = self->tail.count - 1; i >= 0; --i)
    mlirOperationDestroy(self->tail.items[i]);
}

void tirx_lag_last_product(tirx_run *run, MlirOperation loop) {
  lag self = {run, loop};
  if (!tirx_has(loop, TIRX_INDEPENDENT_ATTRIBUTE) && find_tail(&self) && is_self_contained(&self) &&
      can_and_should_move(&self))
    move_tail(&self);
}
