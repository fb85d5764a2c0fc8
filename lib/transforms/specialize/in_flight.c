// Within an iteration, wgmma products that do not need each other are issued together, and each is
// awaited only where something needs it. Where that leaves one running beside vector work, the
// warpgroups take turns at issuing, so that one's products also cover the others' vector work.
#include "analysis/channels.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "transforms/specialize/specialize.h"

typedef struct {
  MlirOperation mma;
  tirx_ops releases; // Of its operands' slots, which must wait for it.
} flight;

typedef struct {
  tirx_run *run;
  MlirOperation loop;
  TIRX_LIST(flight) flights; // Of this group, in the order of issue.
  intptr_t landed;           // How many of them have been awaited.
  bool may_take_turns;
} issuer;

static bool can_fly(const issuer *self, MlirOperation op) {
  if (!tirx_is(op, "tile.mma") || !tirx_text_is(op, "dispatch", "wgmma") ||
      tirx_is_promoted(self->run->target, op))
    return false;
  for (intptr_t i = 0; i < 2; ++i)
    if (tirx_is_memref(tirx_operand(op, i)) && tirx_is_manual(tirx_root(tirx_operand(op, i))))
      return false;
  return true;
}

static MlirValue channel_of_operand(const issuer *self, MlirOperation mma, intptr_t position) {
  MlirValue operand = tirx_operand(mma, position);
  return tirx_is_tile(operand) ? (MlirValue){0}
                               : tirx_channel_of(self->run->arena, tirx_root(operand));
}

static bool is_chained(MlirValue sum) {
  MlirOpOperand use = mlirValueGetFirstUse(sum);
  return use.ptr && !mlirOpOperandGetNextUse(use).ptr &&
         tirx_is(mlirOpOperandGetOwner(use), "tile.mma") && mlirOpOperandGetOperandNumber(use) == 2;
}

// Whether the op makes what the product's A will be in the next iteration, in the same registers.
static bool overwrites_operand(const issuer *self, MlirOperation op, MlirOperation mma) {
  MlirOperation yield = tirx_terminator(self->loop, 0);
  for (intptr_t i = 0; i < tirx_operand_count(yield); ++i)
    if (tirx_same(tirx_for_carried(self->loop, i), tirx_operand(mma, 0)))
      return tirx_definition(tirx_operand(yield, i)).ptr == op.ptr;
  return false;
}

static bool uses_inside(tirx_arena *arena, MlirOperation op, MlirValue value) {
  tirx_ops users = tirx_users(arena, value);
  TIRX_EACH (user, users)
    if (user->ptr != op.ptr && tirx_is_within(*user, op))
      return true;
  return false;
}

static bool is_vector_work(tirx_arena *arena, MlirOperation op) {
  return tirx_op_is_effect_free(op) && !tirx_op_is_terminator(op) &&
         (!mlirOperationGetNumRegions(op) ||
          (tirx_is(op, "scf.if") && !tirx_collect(arena, op, "tile.mma").count));
}

// Whether an op on a channel may need a slot whose release is being put off. It does not if the
// load role fills the channel, and has a slot to spare.
static bool may_need_slot(const issuer *self, MlirOperation op, MlirValue channel) {
  int64_t held = 0;
  for (intptr_t i = self->landed; i < self->flights.count; ++i)
    TIRX_EACH (release, self->flights.items[i].releases)
      held += tirx_same(tirx_operand(*release, 0), channel);
  tirx_ops acquires =
      tirx_channel_ops(self->run->arena, self->loop, channel, "async_barrier.acquire");
  TIRX_EACH (acquire, acquires)
    if (tirx_role_of(*acquire) != TIRX_ROLE_LOAD)
      return true;
  return !acquires.count || (tirx_is(op, "async_barrier.wait") &&
                             held >= tirx_integer(tirx_definition(channel), "depth", 1));
}

static bool needs(const issuer *self, MlirOperation op, const flight *product) {
  MlirValue sum = tirx_result(product->mma, 0);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    if (tirx_same(tirx_operand(op, i), sum) && !(can_fly(self, op) && is_chained(sum)))
      return true;
    TIRX_EACH (release, product->releases)
      if (tirx_same(tirx_operand(op, i), tirx_operand(*release, 0)) &&
          may_need_slot(self, op, tirx_operand(op, i)))
        return true;
  }
  bool leaves_it_alone = can_fly(self, op) || tirx_is(op, "async_barrier.wait") ||
                         tirx_is(op, "async_barrier.release") ||
                         tirx_role_of(op) != TIRX_ROLE_COMPUTE ||
                         is_vector_work(self->run->arena, op);
  return !leaves_it_alone || uses_inside(self->run->arena, op, sum) ||
         overwrites_operand(self, op, product->mma);
}

// A barrier of the whole role inside a turn would never end. None is needed for what TMA wrote.
static bool reads_only_copies(const issuer *self, MlirOperation mma) {
  MlirOperation launch = tirx_enclosing(mma, "tile.launch");
  for (intptr_t i = 0; i < 2; ++i) {
    if (tirx_is_tile(tirx_operand(mma, i)))
      continue;
    MlirValue buffer = tirx_root(tirx_operand(mma, i));
    tirx_ops accessors = tirx_accessors(self->run->arena, launch, buffer);
    TIRX_EACH (op, accessors)
      if (tirx_writes_to(*op, buffer) && tirx_role_of(*op) != TIRX_ROLE_LOAD)
        return false;
  }
  return true;
}

static void take_turns(issuer *self) {
  MlirOperation first = self->flights.items[0].mma;
  MlirOperation last = self->flights.items[self->flights.count - 1].mma;
  bool suits = self->may_take_turns;
  TIRX_EACH (product, self->flights)
    suits &= reads_only_copies(self, product->mma);
  if (!suits)
    return;
  tirx_builder before = tirx_before(self->run, first), after = tirx_after(self->run, last);
  tirx_set_text(tirx_op(&before, "async_barrier.turn", TIRX_NONE), "step", "take");
  tirx_set_text(tirx_op(&after, "async_barrier.turn", TIRX_NONE), "step", "pass");
}

// Awaits the first `count` products of the group, ahead of `op`.
static void land(issuer *self, MlirOperation op, intptr_t count) {
  tirx_arena *arena = self->run->arena;
  tirx_values tiles = {0};
  if (!self->landed && count < self->flights.count)
    take_turns(self);
  for (intptr_t i = self->landed; i < count; ++i) {
    MlirOperation mma = self->flights.items[i].mma;
    MlirValue sum = tirx_result(mma, 0);
    tirx_set_flag(mma, "async");
    if (!is_chained(sum) || !mlirOperationIsBeforeInBlock(
                                tirx_ancestor_in(mlirOpOperandGetOwner(mlirValueGetFirstUse(sum)),
                                                 tirx_body(self->loop, 0)),
                                op))
      TIRX_PUSH(arena, &tiles, sum);
  }
  tirx_builder b = tirx_before(self->run, op);
  MlirValue source = tirx_operand_count(op) == 1 ? tirx_operand(op, 0) : (MlirValue){0};
  // Tying the op's operand to the wait keeps the work that makes it ahead, beside the product.
  // ptxas moves some of that work behind again, which is faster than holding it all in place.
  bool ties_source = tirx_op_is_elementwise(op) && source.ptr && tirx_is_tile(source) &&
                     mlirTypeIsAF32(tirx_element(tirx_type(source))) &&
                     !tirx_is(tirx_definition(source), "tile.mma");
  if (ties_source)
    TIRX_PUSH(arena, &tiles, source);
  tirx_wait_for_products(&b, tiles, self->flights.count - count);
  for (; self->landed < count; ++self->landed)
    TIRX_EACH (release, self->flights.items[self->landed].releases)
      tirx_move(&b, *release);
}

static void put_off_release(issuer *self, MlirOperation release) {
  for (intptr_t i = self->flights.count - 1; i >= self->landed; --i)
    for (intptr_t position = 0; position < 2; ++position)
      if (tirx_same(channel_of_operand(self, self->flights.items[i].mma, position),
                    tirx_operand(release, 0))) {
        TIRX_PUSH(self->run->arena, &self->flights.items[i].releases, release);
        return;
      }
  // Another warpgroup's turn must not depend on what happens in this one's.
  self->may_take_turns &= self->flights.count == 0 || self->landed > 0;
}

void tirx_issue_together(tirx_run *run, MlirOperation loop) {
  tirx_ops all = tirx_collect(run->arena, loop, "tile.mma");
  TIRX_EACH (mma, all)
    if (tirx_has(*mma, "async"))
      return;
  issuer self = {.run = run, .loop = loop};
  self.may_take_turns = tirx_warps_at(loop) > TIRX_WARPGROUP_WARPS;
  TIRX_EACH_OP (op, tirx_body(loop, 0)) {
    intptr_t count = self.flights.count;
    // A group is closed by its first wait.
    while (count > self.landed && !needs(&self, op, &self.flights.items[count - 1]) &&
           !(self.landed && can_fly(&self, op)))
      --count;
    if (can_fly(&self, op) && count > self.landed)
      count = self.flights.count;
    if (count > self.landed && self.flights.count > 1)
      land(&self, op, count);
    if (count == self.flights.count)
      self.flights.count = self.landed = 0;
    if (can_fly(&self, op))
      TIRX_PUSH(run->arena, &self.flights, ((flight){op}));
    else if (tirx_is(op, "async_barrier.release"))
      put_off_release(&self, op);
  }
}
