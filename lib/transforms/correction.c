// Threads that update an accumulator between a loop's products wait for the product before. Work
// that does not touch the accumulator need not wait with them. So the correction role takes all
// that follows from the accumulator's contents, and gets the vectors that it needs of the compute
// role through mailboxes in shared memory.
#include "transforms/correction.h"

#include "analysis/memory.h"
#include "analysis/replication.h"
#include "analysis/schedule.h"
#include "target/atoms.h"

// What a thread may hold of a tile that goes through a mailbox.
enum { MAX_MAILED_REGISTERS = 2 };

typedef struct {
  tirx_run *run;
  MlirOperation launch;
  MlirValue accumulator;
  tirx_ops members;
  tirx_map is_member;
  tirx_map is_redone; // The ops between mailed tiles and members, which both roles may need.
  tirx_values mailed;
  tirx_map seen; // The values that members need.
} correction;

static void join(correction *self, MlirOperation op) {
  if (tirx_map_get(&self->is_member, op.ptr))
    return;
  tirx_map_set(self->run->arena, &self->is_member, op.ptr, op.ptr);
  TIRX_PUSH(self->run->arena, &self->members, op);
}

// Memory that is written has all its accesses in one role, whose barriers order them.
static bool join_accessors(correction *self, MlirValue root) {
  if (!tirx_is_written_in(self->run->arena, self->launch, root))
    return true;
  tirx_ops accessors = tirx_accessors(self->run->arena, self->launch, root);
  TIRX_EACH (op, accessors) {
    tirx_agent agent = tirx_agent_of(*op);
    if (agent == TIRX_AGENT_THREADS || agent == TIRX_AGENT_STORER)
      join(self, *op);
    else if (!tirx_same(root, self->accumulator))
      return false;
  }
  return true;
}

static bool find_members(correction *self) {
  join_accessors(self, self->accumulator);
  for (intptr_t next = 0; next < self->members.count; ++next) {
    MlirOperation op = self->members.items[next];
    if (tirx_op_is_terminator(op) || mlirOperationGetNumRegions(op) ||
        tirx_is(op, "tile.inline_ptx") || tirx_is(op, "tile.mma_into") ||
        tirx_is(op, "tile.copy_in"))
      return false;
    tirx_touches touches = tirx_touches_of(op);
    for (int i = 0; i < touches.count; ++i)
      if (!join_accessors(self, touches.items[i].root))
        return false;
    for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
      tirx_ops users = tirx_users(self->run->arena, tirx_result(op, i));
      TIRX_EACH (user, users)
        join(self, *user);
    }
  }
  return true;
}

static bool is_vector(MlirValue value) {
  if (!tirx_is_tile(value) || tirx_shape_of(tirx_type(value)).rank != 1 ||
      !tirx_has_layout(tirx_type(value)))
    return false;
  tirx_layout layout = tirx_layout_of(tirx_type(value));
  return tirx_layout_span(&layout, TIRX_AXIS_REGISTER) <= MAX_MAILED_REGISTERS;
}

static bool is_pure(MlirOperation op) {
  return op.ptr && tirx_op_is_effect_free(op) && !mlirOperationGetNumRegions(op);
}

static bool find_inputs(correction *self) {
  tirx_arena *arena = self->run->arena;
  tirx_ops pending = {0};
  TIRX_EACH (member, self->members)
    TIRX_PUSH(arena, &pending, *member);
  while (pending.count) {
    MlirOperation op = pending.items[--pending.count];
    if (!tirx_are_replicable(self->run, op, (tirx_values){0}, TIRX_WARPGROUP_WARPS))
      return false;
    for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
      MlirValue value = tirx_operand(op, i);
      MlirOperation source = tirx_definition(value);
      if (tirx_map_get(&self->seen, value.ptr) ||
          (source.ptr && tirx_map_get(&self->is_member, source.ptr)))
        continue;
      tirx_map_set(arena, &self->seen, value.ptr, value.ptr);
      if (tirx_are_replicable(self->run, op, (tirx_values){&value, 1, 1}, TIRX_WARPGROUP_WARPS))
        continue;
      if (is_vector(value)) {
        TIRX_PUSH(arena, &self->mailed, value);
      } else if (tirx_is_tile(value) && is_pure(source)) {
        tirx_map_set(arena, &self->is_redone, source.ptr, source.ptr);
        TIRX_PUSH(arena, &pending, source);
      } else {
        return false;
      }
    }
  }
  return true;
}

static bool is_updated_in_loop(const correction *self, MlirOperation alloc) {
  TIRX_EACH (op, self->members)
    if (tirx_writes_to(*op, self->accumulator) &&
        mlirOperationGetBlock(*op).ptr != mlirOperationGetBlock(alloc).ptr)
      return true;
  return false;
}

static bool leaves_vector_work(const correction *self) {
  tirx_ops reads = tirx_collect(self->run->arena, self->launch, "tile.read");
  TIRX_EACH (read, reads)
    if (tirx_space_of(tirx_operand(*read, 0)) == TIRX_SPACE_TENSOR &&
        !tirx_map_get(&self->is_member, read->ptr))
      return true;
  return false;
}

// Computes a vector as early as its operands allow, so that the other role can start on it.
static void hoist(tirx_arena *arena, MlirValue vector, tirx_map *hoisted) {
  MlirOperation op = tirx_definition(vector);
  if (!is_pure(op) || !is_vector(vector) || tirx_map_get(hoisted, op.ptr))
    return;
  tirx_map_set(arena, hoisted, op.ptr, op.ptr);
  MlirBlock block = mlirOperationGetBlock(op);
  MlirOperation latest = {0};
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirOperation source = tirx_definition(tirx_operand(op, i));
    if (!source.ptr || mlirOperationGetBlock(source).ptr != block.ptr)
      continue;
    hoist(arena, tirx_operand(op, i), hoisted);
    if (!latest.ptr || mlirOperationIsBeforeInBlock(latest, source))
      latest = source;
  }
  MlirOperation first = mlirBlockGetFirstOperation(block);
  if (latest.ptr)
    mlirOperationMoveAfter(op, latest);
  else if (first.ptr != op.ptr)
    mlirOperationMoveBefore(op, first);
}

// Gives the tile as the correction role reads it.
static MlirValue mail(tirx_run *run, MlirValue tile) {
  hoist(run->arena, tile, &(tirx_map){0});
  MlirOperation source = tirx_definition(tile);
  tirx_builder b = source.ptr
                       ? tirx_after(run, source)
                       : tirx_before(run, mlirBlockGetFirstOperation(tirx_defining_block(tile)));
  tirx_shape shape = tirx_shape_of(tirx_type(tile));
  tirx_layout layout = tirx_row_major_layout(&shape, 0);
  MlirValue mailbox = tirx_allocate(&b, tirx_type(tile), &layout, TIRX_SPACE_SHARED, "mailbox");
  tirx_op(&b, "tile.write", TIRX_VALUES(tile, mailbox));
  MlirValue copy = tirx_value(&b, "tile.read", tirx_type(tile), 1, &mailbox);
  tirx_assign_role(tirx_definition(copy), TIRX_ROLE_CORRECTION);
  return copy;
}

static void sink_to_first_user(tirx_arena *arena, MlirOperation op) {
  MlirOperation first = {0};
  tirx_ops users = tirx_users(arena, tirx_result(op, 0));
  TIRX_EACH (user, users) {
    MlirOperation outer = tirx_ancestor_in(*user, mlirOperationGetBlock(op));
    if (!first.ptr || mlirOperationIsBeforeInBlock(outer, first))
      first = outer;
  }
  if (first.ptr)
    mlirOperationMoveBefore(op, first);
}

static void separate(const correction *self) {
  tirx_run *run = self->run;
  tirx_map own = {0};
  tirx_ops added = {0};
  TIRX_EACH (tile, self->mailed) {
    MlirValue copy = mail(run, *tile);
    tirx_map_set(run->arena, &own, tile->ptr, copy.ptr);
    TIRX_PUSH(run->arena, &added, tirx_definition(copy));
  }
  tirx_ops ops = tirx_collect(run->arena, self->launch, NULL);
  TIRX_EACH (op, ops) {
    if (tirx_map_get(&self->is_redone, op->ptr)) {
      tirx_builder b = tirx_after(run, *op);
      TIRX_PUSH(run->arena, &added, tirx_clone(&b, *op, &own));
    }
    if (!tirx_map_get(&self->is_member, op->ptr))
      continue;
    for (intptr_t i = 0; i < tirx_operand_count(*op); ++i)
      mlirOperationSetOperand(*op, i, tirx_mapped(&own, tirx_operand(*op, i)));
    if (!is_pure(*op))
      tirx_assign_role(*op, TIRX_ROLE_CORRECTION);
  }
  // The role waits for no mail before it needs it.
  for (intptr_t i = added.count - 1; i >= 0; --i)
    if (tirx_result_count(added.items[i]) == 1)
      sink_to_first_user(run->arena, added.items[i]);
  tirx_erase_dead(run->arena, self->launch);
}

void tirx_separate_corrections(tirx_run *run, MlirOperation launch) {
  // More warps than these would leave neither role the registers for a row.
  if (tirx_integer(launch, "warps", 0) != TIRX_WARPGROUP_WARPS)
    return;
  tirx_ops products = tirx_collect(run->arena, launch, "tile.mma_into");
  TIRX_EACH (product, products)
    if (!tirx_is_replicable(run, *product, 1))
      return;
  TIRX_EACH (product, products) {
    correction found = {run, launch, tirx_root(tirx_operand(*product, 2))};
    if (find_members(&found) && is_updated_in_loop(&found, tirx_definition(found.accumulator)) &&
        leaves_vector_work(&found) && find_inputs(&found)) {
      separate(&found);
      return;
    }
  }
}
