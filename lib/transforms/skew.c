// A loop's body is cut into a head and a tail. The tail is a product that only adds to a carried
// tile, with the ops that serve it alone. The loop then runs the head of iteration j with the tail
// of j - 1, and carries what the one hands to the other:
//
//   head(0); for j = 1... { head(j) up to its last product; tail(j - 1); the rest }; tail(last)
#include "transforms/skew.h"

#include "analysis/budget.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"

enum { WORKING_REGISTERS = 24 }; // That a thread needs beside the tiles in flight.

typedef struct {
  tirx_run *run;
  MlirOperation loop;
  MlirOperation leading, trailing; // The head's last product, and the tail's.
  intptr_t position;               // Of the carried tile that the tail updates.
  tirx_map in_tail;
  tirx_values handed; // What the tail uses of its own iteration's head.
} cut;

static bool is_in_tail(const cut *self, MlirOperation op) {
  return tirx_map_get(&self->in_tail, op.ptr);
}

static void add_to_tail(cut *self, MlirOperation op) {
  tirx_map_set(self->run->arena, &self->in_tail, op.ptr, op.ptr);
}

static bool find_products(cut *self) {
  TIRX_EACH_OP (op, tirx_body(self->loop, 0)) {
    if (tirx_is(op, "scf.for") || tirx_is(op, "scf.while"))
      return false;
    if (!tirx_is(op, "tile.mma"))
      continue;
    if (!tirx_text_is(op, "dispatch", "wgmma") || tirx_has(op, "async") ||
        tirx_is_promoted(self->run->target, op))
      return false;
    self->leading = self->trailing;
    self->trailing = op;
  }
  if (!self->leading.ptr || !tirx_is_tile(tirx_operand(self->trailing, 0)))
    return false;
  MlirOpOperand use = mlirValueGetFirstUse(tirx_result(self->trailing, 0));
  if (!use.ptr || mlirOpOperandGetNextUse(use).ptr ||
      mlirOpOperandGetOwner(use).ptr != tirx_terminator(self->loop, 0).ptr)
    return false;
  self->position = mlirOpOperandGetOperandNumber(use);
  return true;
}

// Whether the value reaches nothing but the trailing product's accumulator.
static bool claim_users(cut *self, MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (user.ptr == self->trailing.ptr
            ? mlirOpOperandGetOperandNumber(use) != 2
            : !tirx_op_is_elementwise(user) || tirx_result_count(user) != 1 ||
                  tirx_parent(user).ptr != self->loop.ptr)
      return false;
    if (is_in_tail(self, user))
      continue;
    add_to_tail(self, user);
    if (!claim_users(self, tirx_result(user, 0)))
      return false;
  }
  return true;
}

// The buffer and the copies into it go with the product, if it is theirs alone.
static bool claim_buffer(cut *self, MlirValue buffer) {
  if (!tirx_is_defined_in(tirx_root(buffer), self->loop))
    return !tirx_is_defined_in(buffer, self->loop) &&
           !tirx_is_written_in(self->run->arena, self->loop, tirx_root(buffer));
  tirx_ops accessors = tirx_accessors(self->run->arena, self->loop, tirx_root(buffer));
  TIRX_EACH (op, accessors) {
    if (op->ptr == self->trailing.ptr)
      continue;
    if (!tirx_is(*op, "tile.copy_in") || !tirx_text_is(*op, "dispatch", "tma") ||
        tirx_parent(*op).ptr != self->loop.ptr ||
        !tirx_same(tirx_operand(*op, 1), tirx_root(buffer)) ||
        !tirx_reads_constant_memory(self->run->arena, *op))
      return false;
    add_to_tail(self, *op);
  }
  for (;; buffer = tirx_operand(tirx_definition(buffer), 0)) {
    add_to_tail(self, tirx_definition(buffer));
    if (tirx_same(buffer, tirx_root(buffer)))
      return true;
  }
}

// What would take more registers to carry than its operands do.
static void claim_spreading_ops(cut *self) {
  MlirOperation op = tirx_op_previous(self->trailing);
  for (; op.ptr; op = tirx_op_previous(op)) {
    if (!tirx_is(op, "tile.broadcast") && !tirx_is(op, "arith.constant"))
      continue;
    tirx_ops users = tirx_users(self->run->arena, tirx_result(op, 0));
    bool serves_tail = true;
    TIRX_EACH (user, users)
      serves_tail &= is_in_tail(self, *user);
    if (serves_tail)
      add_to_tail(self, op);
  }
}

static void hand_over(cut *self, MlirValue value) {
  TIRX_EACH (known, self->handed)
    if (tirx_same(*known, value))
      return;
  TIRX_PUSH(self->run->arena, &self->handed, value);
}

static void find_handed(cut *self) {
  TIRX_EACH_OP (op, tirx_body(self->loop, 0))
    for (intptr_t i = 0; is_in_tail(self, op) && i < tirx_operand_count(op); ++i) {
      MlirValue operand = tirx_operand(op, i);
      MlirOperation source = tirx_definition(operand);
      if (tirx_is_defined_in(operand, self->loop) && !(source.ptr && is_in_tail(self, source)) &&
          !tirx_same(operand, tirx_for_carried(self->loop, self->position)))
        hand_over(self, operand);
    }
}

static int64_t registers_of(MlirValue value) {
  if (!tirx_is_tile(value))
    return 1;
  tirx_layout layout = tirx_layout_of(tirx_type(value));
  return tirx_layout_span(&layout, TIRX_AXIS_REGISTER) * tirx_element_bytes(tirx_type(value)) /
         (int64_t)sizeof(int32_t);
}

static bool fits_registers(const cut *self) {
  int64_t needed = WORKING_REGISTERS + registers_of(tirx_result(self->leading, 0));
  for (intptr_t i = 0; i < tirx_result_count(self->loop); ++i)
    needed += registers_of(tirx_result(self->loop, i));
  TIRX_EACH (value, self->handed)
    needed += registers_of(*value);
  int warps = tirx_warps_at(self->loop), all = warps + TIRX_WARPGROUP_WARPS;
  int64_t shared_out =
      tirx_launch_registers(all) * all - tirx_lean_load_registers(warps) * TIRX_WARPGROUP_WARPS;
  return needed <= tirx_min(shared_out / warps, TIRX_MAX_REGISTERS);
}

static bool runs_at_most_once(MlirOperation loop) {
  int64_t bounds[TIRX_FOR_FIRST_CARRIED];
  for (int i = 0; i < TIRX_FOR_FIRST_CARRIED; ++i)
    if (!tirx_is_integer_constant(tirx_operand(loop, i), &bounds[i]))
      return false;
  int64_t lower = bounds[TIRX_FOR_LOWER], upper = bounds[TIRX_FOR_UPPER];
  bool is_empty =
      tirx_has(loop, "unsignedCmp") ? (uint64_t)upper <= (uint64_t)lower : upper <= lower;
  return is_empty || (uint64_t)upper - (uint64_t)lower <= (uint64_t)bounds[TIRX_FOR_STEP];
}

static bool find_cut(cut *self) {
  if (runs_at_most_once(self->loop) || !find_products(self))
    return false;
  add_to_tail(self, self->trailing);
  if (!claim_users(self, tirx_for_carried(self->loop, self->position)) ||
      !claim_buffer(self, tirx_operand(self->trailing, 1)))
    return false;
  claim_spreading_ops(self);
  find_handed(self);
  if (fits_registers(self))
    return true;
  tirx_emit_remark(tirx_remark_location(self->trailing),
                   "this product does not overlap the loop's vector work: the registers cannot "
                   "hold both");
  return false;
}

// A state is the loop's own carried values, and then the handed ones. This gives the updated tile.
static MlirValue emit_tail(const cut *self, tirx_builder *b, const MlirValue *state) {
  tirx_arena *arena = b->run->arena;
  tirx_map map = {0};
  tirx_map_set(arena, &map, tirx_for_carried(self->loop, self->position).ptr,
               state[self->position].ptr);
  for (intptr_t i = 0; i < self->handed.count; ++i)
    tirx_map_set(arena, &map, self->handed.items[i].ptr,
                 state[tirx_result_count(self->loop) + i].ptr);
  TIRX_EACH_OP (op, tirx_body(self->loop, 0))
    if (is_in_tail(self, op))
      tirx_clone(b, op, &map);
  return tirx_mapped(&map, tirx_result(self->trailing, 0));
}

// Gives the state after one iteration's head, and if `has_tail`, the tail of the one before.
static tirx_values emit_step(const cut *self, tirx_builder *b, MlirValue variable,
                             const MlirValue *state, bool has_tail) {
  tirx_arena *arena = b->run->arena;
  MlirOperation yield = tirx_terminator(self->loop, 0);
  tirx_map map = {0};
  tirx_map_set(arena, &map, tirx_for_variable(self->loop).ptr, variable.ptr);
  for (intptr_t i = 0; i < tirx_result_count(self->loop); ++i)
    tirx_map_set(arena, &map, tirx_for_carried(self->loop, i).ptr, state[i].ptr);
  MlirValue updated = state[self->position];
  TIRX_EACH_OP (op, tirx_body(self->loop, 0)) {
    if (!is_in_tail(self, op) && op.ptr != yield.ptr)
      tirx_clone(b, op, &map);
    if (has_tail && op.ptr == self->leading.ptr)
      updated = emit_tail(self, b, state);
  }
  // The next operand takes the registers of the one in flight, so it is made last.
  MlirValue operand = tirx_mapped(&map, tirx_operand(self->trailing, 0));
  if (tirx_defining_block(operand).ptr == b->block.ptr && tirx_is_unused(operand) &&
      tirx_definition(operand).ptr && tirx_op_is_elementwise(tirx_definition(operand)) &&
      tirx_result_count(tirx_definition(operand)) == 1)
    tirx_move(b, tirx_definition(operand));
  tirx_values next = {0};
  for (intptr_t i = 0; i < tirx_operand_count(yield); ++i)
    TIRX_PUSH(arena, &next,
              i == self->position ? updated : tirx_mapped(&map, tirx_operand(yield, i)));
  TIRX_EACH (value, self->handed)
    TIRX_PUSH(arena, &next, tirx_mapped(&map, *value));
  TIRX_EXPECT_ITEMS(next);
  return next;
}

// Gives the results of the loop, which must run at least once.
static tirx_values emit_skewed(const cut *self, tirx_builder *b, tirx_values initial) {
  MlirValue lower = tirx_operand(self->loop, TIRX_FOR_LOWER);
  MlirValue step = tirx_operand(self->loop, TIRX_FOR_STEP);
  TIRX_EXPECT_ITEMS(initial);
  tirx_values state = emit_step(self, b, lower, initial.items, false);
  MlirOperation loop =
      tirx_for(b, tirx_add(b, lower, step), tirx_operand(self->loop, TIRX_FOR_UPPER), step,
               state.count, state.items);
  tirx_set(loop, "unsignedCmp", tirx_attr(self->loop, "unsignedCmp"));
  tirx_builder inside = tirx_at_end(b, tirx_body(loop, 0));
  for (intptr_t i = 0; i < state.count; ++i)
    state.items[i] = tirx_for_carried(loop, i);
  state = emit_step(self, &inside, tirx_for_variable(loop), state.items, true);
  tirx_yield(inside.block, state.count, state.items);
  for (intptr_t i = 0; i < state.count; ++i)
    state.items[i] = tirx_result(loop, i);
  state.items[self->position] = emit_tail(self, b, state.items);
  state.count = initial.count;
  return state;
}

static void skew(const cut *self) {
  MlirOperation loop = self->loop;
  tirx_builder b = tirx_before(self->run, loop);
  tirx_values initial = tirx_operands(b.run->arena, loop, TIRX_FOR_FIRST_CARRIED);
  MlirType *types = TIRX_NEW(b.run->arena, MlirType, initial.count);
  for (intptr_t i = 0; i < initial.count; ++i)
    types[i] = tirx_type(initial.items[i]);
  MlirValue runs =
      tirx_compare(&b, tirx_has(loop, "unsignedCmp") ? TIRX_ULT : TIRX_SLT,
                   tirx_operand(loop, TIRX_FOR_LOWER), tirx_operand(loop, TIRX_FOR_UPPER));
  tirx_values results;
  if (tirx_is_true(runs)) {
    results = emit_skewed(self, &b, initial);
  } else {
    MlirOperation guard = tirx_if(&b, runs, initial.count, types, true);
    tirx_builder then = tirx_at_end(&b, tirx_body(guard, 0));
    results = emit_skewed(self, &then, initial);
    tirx_yield(then.block, results.count, results.items);
    tirx_yield(tirx_body(guard, 1), initial.count, initial.items);
    for (intptr_t i = 0; i < results.count; ++i)
      results.items[i] = tirx_result(guard, i);
  }
  for (intptr_t i = 0; i < results.count; ++i)
    mlirValueReplaceAllUsesOfWith(tirx_result(loop, i), results.items[i]);
  mlirOperationDestroy(loop);
}

void tirx_skew_loops(tirx_run *run, MlirOperation launch) {
  tirx_ops loops = tirx_collect(run->arena, launch, "scf.for");
  // Backwards, so that a loop is erased only after those inside it have been seen.
  for (intptr_t i = loops.count - 1; i >= 0; --i) {
    cut found = {.run = run, .loop = loops.items[i]};
    if (!tirx_has(found.loop, TIRX_INDEPENDENT_ATTRIBUTE) && find_cut(&found))
      skew(&found);
  }
}
