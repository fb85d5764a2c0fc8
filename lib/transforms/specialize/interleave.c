// Two neighbouring iterations of an interleaved loop are in flight at once. Each has a compute role
// and buffers of its own. The other roles serve both, a product at a time:
//
//   first(a); first(b); for ... { second(a); second(b); third(a); third(b) }; ...
//
// A load that is the same for both is done once. Where only one of the two exists, or has steps
// left in an inner loop, the other's ops are skipped. The result is again a sequential program, so
// roles that keep their share of its order cannot deadlock.
#include "analysis/access.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "transforms/specialize/specialize.h"

typedef struct {
  tirx_run *run;
  MlirOperation loop;
  tirx_map maps[TIRX_INTERLEAVED]; // From the loop's values to those of each iteration.
  tirx_map is_shared;              // The ops that run once for both.
} weaver;

typedef struct {
  MlirValue of[TIRX_INTERLEAVED];
} pair;

static pair both(const weaver *self, MlirValue value) {
  return (pair){{tirx_mapped(&self->maps[0], value), tirx_mapped(&self->maps[1], value)}};
}

static bool is_alike(const weaver *self, MlirValue value) {
  pair values = both(self, value);
  return tirx_same(values.of[0], values.of[1]) &&
         !(tirx_same(values.of[0], value) && tirx_is_defined_in(value, self->loop));
}

// Control flow cannot carry a view, and should not hide a constant.
static bool is_remade(MlirOperation op) {
  return op.ptr && tirx_result_count(op) == 1 &&
         (tirx_is_memref(tirx_result(op, 0)) ||
          (tirx_is(op, "arith.constant") && tirx_is_tile(tirx_result(op, 0))));
}

static MlirOperation copy_op(weaver *self, tirx_builder *b, MlirOperation op, int side);

static void remake_operands(weaver *self, tirx_builder *b, MlirOperation user, MlirOperation scope,
                            int side) {
  for (intptr_t i = 0; i < tirx_operand_count(user); ++i) {
    MlirOperation source = tirx_definition(tirx_operand(user, i));
    if (is_remade(source) && tirx_is_within(source, self->loop) && !tirx_is_within(source, scope))
      copy_op(self, b, source, side);
  }
}

static MlirOperation copy_op(weaver *self, tirx_builder *b, MlirOperation op, int side) {
  tirx_ops users = tirx_collect(self->run->arena, op, NULL);
  TIRX_PUSH(self->run->arena, &users, op);
  TIRX_EACH (user, users)
    remake_operands(self, b, *user, op, side);
  return tirx_clone(b, op, &self->maps[side]);
}

static void copy_for_both(weaver *self, tirx_builder *b, MlirOperation op) {
  MlirOperation copy = copy_op(self, b, op, 0);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    tirx_map_set(self->run->arena, &self->maps[1], tirx_result(op, i).ptr,
                 tirx_result(copy, i).ptr);
}

static void share(weaver *self, MlirOperation op) {
  tirx_map_set(self->run->arena, &self->is_shared, op.ptr, op.ptr);
}

static bool is_shared_scalar(const weaver *self, MlirOperation op) {
  bool is_shared = tirx_result_count(op) && !tirx_is_tile(tirx_result(op, 0)) && !is_remade(op) &&
                   !mlirOperationGetNumRegions(op);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    is_shared &= is_alike(self, tirx_operand(op, i));
  if (is_shared && tirx_is(op, "memref.load"))
    return !tirx_is_written_in(self->run->arena, self->loop, tirx_root(tirx_operand(op, 0)));
  return is_shared && tirx_op_is_effect_free(op);
}

// Shares the round that an acquire starts, if both iterations would load the same into one ring.
static void try_share_round(weaver *self, tirx_ops group, MlirOperation acquire) {
  MlirValue channel = tirx_operand(acquire, 0);
  tirx_ops round = {0};
  if (!is_alike(self, channel))
    return;
  TIRX_EACH (op, group) {
    bool belongs = tirx_in_dialect(*op, "async_barrier") && tirx_operand_count(*op) &&
                   tirx_same(tirx_operand(*op, 0), channel);
    for (intptr_t i = 0; i < tirx_operand_count(tirx_definition(channel)); ++i)
      belongs |= tirx_writes_to(*op, tirx_operand(tirx_definition(channel), i));
    if (belongs)
      TIRX_PUSH(self->run->arena, &round, *op);
  }
  if (!round.count || !tirx_is(round.items[round.count - 1], "async_barrier.release"))
    return;
  TIRX_EACH (op, round) {
    tirx_access access = tirx_access_of(*op);
    for (int d = 0; d < access.rank; ++d)
      if (!is_alike(self, access.indices[d]))
        return;
  }
  TIRX_EACH (op, round)
    share(self, *op);
}

static bool is_among(tirx_ops ops, MlirOperation op) {
  op = tirx_ancestor_in(op, mlirOperationGetBlock(ops.items[0]));
  return !mlirOperationIsBeforeInBlock(op, ops.items[0]) &&
         !mlirOperationIsBeforeInBlock(ops.items[ops.count - 1], op);
}

static bool is_private(const weaver *self, MlirOperation op) {
  return !is_remade(op) && !tirx_map_get(&self->is_shared, op.ptr);
}

static tirx_values escaping_values(const weaver *self, tirx_ops ops) {
  tirx_values escaping = {0};
  TIRX_EACH (op, ops)
    for (intptr_t i = 0; is_private(self, *op) && i < tirx_result_count(*op); ++i) {
      tirx_ops users = tirx_users(self->run->arena, tirx_result(*op, i));
      bool escapes = false;
      TIRX_EACH (user, users)
        escapes |= !is_among(ops, *user) || is_remade(*user);
      if (escapes)
        TIRX_PUSH(self->run->arena, &escaping, tirx_result(*op, i));
    }
  return escaping;
}

// An scf.if that gives values of the types of `like`.
static MlirOperation branch_on(tirx_builder *b, MlirValue condition, tirx_values like) {
  MlirType *types = TIRX_NEW(b->run->arena, MlirType, like.count);
  for (intptr_t i = 0; i < like.count; ++i)
    types[i] = tirx_type(like.items[i]);
  return tirx_if(b, condition, like.count, types, like.count);
}

static void copy_private_ops(weaver *self, tirx_builder *b, tirx_ops ops, int side) {
  TIRX_EACH (op, ops)
    if (is_private(self, *op))
      copy_op(self, b, *op, side);
}

// What an iteration that is not active hands on is never looked at.
static void copy_if_active(weaver *self, tirx_builder *b, tirx_ops ops, int side,
                           MlirValue is_active) {
  if (tirx_is_true(is_active)) {
    copy_private_ops(self, b, ops, side);
    return;
  }
  if (!ops.count)
    return;
  tirx_values escaping = escaping_values(self, ops);
  MlirOperation branch = branch_on(b, is_active, escaping);
  tirx_builder then = tirx_at_end(b, tirx_body(branch, 0));
  copy_private_ops(self, &then, ops, side);
  if (!escaping.count)
    return;
  tirx_builder otherwise = tirx_at_end(b, tirx_body(branch, 1));
  tirx_values made = {0}, zeros = {0};
  for (intptr_t i = 0; i < escaping.count; ++i) {
    MlirValue value = escaping.items[i];
    TIRX_PUSH(b->run->arena, &made, tirx_mapped(&self->maps[side], value));
    TIRX_PUSH(b->run->arena, &zeros, tirx_number(&otherwise, tirx_type(value), 0));
    tirx_map_set(b->run->arena, &self->maps[side], value.ptr, tirx_result(branch, i).ptr);
  }
  tirx_yield(then.block, made.count, made.items);
  tirx_yield(otherwise.block, zeros.count, zeros.items);
}

// A group is some other work, and from `issue` on, one product with its waits and signals.
static void weave_group(weaver *self, tirx_builder *b, tirx_ops group, intptr_t issue,
                        pair active) {
  TIRX_EACH (op, group)
    if (is_shared_scalar(self, *op)) {
      share(self, *op);
      copy_for_both(self, b, *op);
    }
  TIRX_EACH (op, group)
    if (tirx_is(*op, "async_barrier.acquire"))
      try_share_round(self, group, *op);
  tirx_ops releases = {0};
  TIRX_EACH (op, group)
    if (!tirx_map_get(&self->is_shared, op->ptr) || is_shared_scalar(self, *op))
      continue;
    else if (tirx_is(*op, "async_barrier.release"))
      TIRX_PUSH(self->run->arena, &releases, *op);
    else
      copy_for_both(self, b, *op);
  for (int side = 0; side < TIRX_INTERLEAVED; ++side) {
    copy_if_active(self, b, (tirx_ops){group.items, issue}, side, active.of[side]);
    copy_if_active(self, b, (tirx_ops){group.items + issue, group.count - issue}, side,
                   active.of[side]);
  }
  TIRX_EACH (release, releases)
    copy_for_both(self, b, *release);
}

static void weave_block(weaver *self, tirx_builder *b, MlirBlock block, pair active);

static tirx_values operands_for(weaver *self, tirx_builder *b, MlirOperation op, intptr_t first,
                                int side) {
  remake_operands(self, b, op, op, side);
  tirx_values operands = tirx_operands(self->run->arena, op, first);
  TIRX_EACH (operand, operands)
    *operand = tirx_mapped(&self->maps[side], *operand);
  return operands;
}

// The steps of an inner loop go in pairs. If the two start apart, they are counted from zero.
static void weave_loop(weaver *self, tirx_builder *b, MlirOperation loop, pair active) {
  tirx_arena *arena = self->run->arena;
  pair lower = both(self, tirx_operand(loop, TIRX_FOR_LOWER));
  pair upper = both(self, tirx_operand(loop, TIRX_FOR_UPPER));
  bool starts_alike = tirx_same(lower.of[0], lower.of[1]);
  bool runs_alike = starts_alike && tirx_same(upper.of[0], upper.of[1]);
  MlirValue start = starts_alike ? lower.of[0] : tirx_index(b, 0);
  tirx_values carried = {0};
  for (int side = 0; side < TIRX_INTERLEAVED; ++side) {
    MlirValue runs = active.of[side];
    if (!starts_alike) {
      runs = tirx_and(b, runs, tirx_compare(b, TIRX_SLT, lower.of[side], upper.of[side]));
      upper.of[side] = tirx_sub(b, upper.of[side], lower.of[side]);
    }
    if (!runs_alike)
      upper.of[side] = tirx_select(b, runs, upper.of[side], start);
    tirx_values initial = operands_for(self, b, loop, TIRX_FOR_FIRST_CARRIED, side);
    TIRX_EACH (value, initial)
      TIRX_PUSH(arena, &carried, *value);
  }
  MlirValue end =
      runs_alike ? upper.of[0] : tirx_binary(b, "arith.maxsi", upper.of[0], upper.of[1]);
  MlirOperation woven = tirx_for(b, start, end, both(self, tirx_operand(loop, TIRX_FOR_STEP)).of[0],
                                 carried.count, carried.items);
  tirx_builder inside = tirx_at_end(b, tirx_body(woven, 0));
  MlirValue variable = tirx_for_variable(woven);
  intptr_t count = tirx_result_count(loop);
  for (int side = 0; side < TIRX_INTERLEAVED; ++side) {
    if (!runs_alike)
      active.of[side] = tirx_compare(&inside, TIRX_SLT, variable, upper.of[side]);
    tirx_map_set(arena, &self->maps[side], tirx_for_variable(loop).ptr,
                 (starts_alike ? variable : tirx_add(&inside, lower.of[side], variable)).ptr);
    for (intptr_t i = 0; i < count; ++i) {
      tirx_map_set(arena, &self->maps[side], tirx_for_carried(loop, i).ptr,
                   tirx_for_carried(woven, side * count + i).ptr);
      tirx_map_set(arena, &self->maps[side], tirx_result(loop, i).ptr,
                   tirx_result(woven, side * count + i).ptr);
    }
  }
  weave_block(self, &inside, tirx_body(loop, 0), active);
  for (int side = 0; side < TIRX_INTERLEAVED && count; ++side) {
    tirx_values next = operands_for(self, &inside, tirx_terminator(loop, 0), 0, side);
    MlirOperation choice = branch_on(&inside, active.of[side], next);
    tirx_yield(tirx_body(choice, 0), count, next.items);
    for (intptr_t i = 0; i < count; ++i) {
      next.items[i] = tirx_for_carried(woven, side * count + i);
      carried.items[side * count + i] = tirx_result(choice, i);
    }
    tirx_yield(tirx_body(choice, 1), count, next.items);
  }
  tirx_yield(inside.block, carried.count, carried.items);
}

static bool is_plain_loop(MlirOperation op) {
  return tirx_is(op, "scf.for") && !tirx_has(op, "unsignedCmp") &&
         mlirTypeIsAIndex(tirx_type(tirx_for_variable(op)));
}

static void weave_block(weaver *self, tirx_builder *b, MlirBlock block, pair active) {
  tirx_arena *arena = self->run->arena;
  tirx_ops group = {0};
  MlirOperation op = mlirBlockGetFirstOperation(block);
  for (; !tirx_op_is_terminator(op); op = tirx_next(op)) {
    if (!tirx_holds_product(arena, op)) {
      TIRX_PUSH(arena, &group, op);
      continue;
    }
    if (is_plain_loop(op)) {
      weave_group(self, b, group, group.count, active);
      group.count = 0;
      if (is_alike(self, tirx_operand(op, TIRX_FOR_STEP))) {
        weave_loop(self, b, op, active);
        continue;
      }
    }
    intptr_t issue = group.count;
    while (issue && tirx_prepares_product(group.items[issue - 1]))
      --issue;
    for (MlirOperation last = tirx_last_signal_after(op);; op = tirx_next(op)) {
      TIRX_PUSH(arena, &group, op);
      if (op.ptr == last.ptr)
        break;
    }
    weave_group(self, b, group, issue, active);
    group.count = 0;
  }
  weave_group(self, b, group, group.count, active);
}

void tirx_take_every_other(tirx_run *run, MlirOperation loop, int side) {
  tirx_builder b = tirx_before(run, loop);
  MlirValue step = tirx_operand(loop, TIRX_FOR_STEP);
  MlirValue lower = tirx_add(&b, tirx_operand(loop, TIRX_FOR_LOWER), tirx_mul_by(&b, step, side));
  mlirOperationSetOperand(loop, TIRX_FOR_LOWER, lower);
  mlirOperationSetOperand(loop, TIRX_FOR_STEP, tirx_mul_by(&b, step, TIRX_INTERLEAVED));
  tirx_set(loop, TIRX_INTERLEAVED_ATTRIBUTE, mlirAttributeGetNull());
}

tirx_map tirx_declare_twins(tirx_run *run, MlirOperation launch) {
  tirx_map twins = {0};
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops) {
    if (!tirx_is_declaration(*op))
      continue;
    if (tirx_parent(*op).ptr != launch.ptr)
      tirx_fail(run, *op, "with an interleaved loop, this must be declared directly in the launch");
    if (tirx_has(*op, TIRX_COMMON_ATTRIBUTE)) {
      tirx_set(*op, TIRX_COMMON_ATTRIBUTE, mlirAttributeGetNull());
      continue;
    }
    tirx_builder b = tirx_after(run, *op);
    MlirOperation twin = tirx_clone(&b, *op, &twins);
    if (tirx_has(twin, "name"))
      tirx_set_text(twin, "name", tirx_twin_name(run->arena, tirx_text(twin, "name")));
  }
  return twins;
}

void tirx_interleave(tirx_run *run, MlirOperation loop, const tirx_map *twins) {
  weaver self = {run, loop};
  TIRX_EACH_OP (op, tirx_body(tirx_enclosing(loop, "tile.launch"), 0))
    if (tirx_is_declaration(op))
      tirx_map_set(run->arena, &self.maps[1], tirx_result(op, 0).ptr,
                   tirx_map_get(twins, tirx_result(op, 0).ptr));
  tirx_builder b = tirx_before(run, loop);
  MlirValue upper = tirx_operand(loop, TIRX_FOR_UPPER), step = tirx_operand(loop, TIRX_FOR_STEP);
  MlirOperation woven = tirx_for(&b, tirx_operand(loop, TIRX_FOR_LOWER), upper,
                                 tirx_mul_by(&b, step, TIRX_INTERLEAVED), TIRX_NONE);
  tirx_set_flag(woven, TIRX_INDEPENDENT_ATTRIBUTE);
  b = tirx_at_end(&b, tirx_body(woven, 0));
  pair variables = {{tirx_for_variable(woven), tirx_add(&b, tirx_for_variable(woven), step)}};
  for (int side = 0; side < TIRX_INTERLEAVED; ++side)
    tirx_map_set(run->arena, &self.maps[side], tirx_for_variable(loop).ptr, variables.of[side].ptr);
  pair active = {{tirx_bool(&b, true), tirx_compare(&b, TIRX_SLT, variables.of[1], upper)}};
  weave_block(&self, &b, tirx_body(loop, 0), active);
  mlirOperationDestroy(loop);
}
