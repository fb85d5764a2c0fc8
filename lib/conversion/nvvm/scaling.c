// A product marked `tile.skip_ones` is left out by each warp whose factors are all exactly 1. Where
// it scales tensor memory in place, so are the load and the store.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

static bool is_scaling(MlirOperation op) {
  return tirx_is(op, "arith.mulf") && tirx_has(op, TIRX_SKIP_ONES_ATTRIBUTE);
}

// The one use of the op's one result, if it is as a first operand in the same block.
static MlirOperation next_in_chain(MlirOperation op) {
  MlirOpOperand use = mlirValueGetFirstUse(tirx_result(op, 0));
  if (!use.ptr || mlirOpOperandGetNextUse(use).ptr || mlirOpOperandGetOperandNumber(use))
    return (MlirOperation){0};
  MlirOperation user = mlirOpOperandGetOwner(use);
  return mlirOperationGetBlock(user).ptr == mlirOperationGetBlock(op).ptr ? user
                                                                          : (MlirOperation){0};
}

static bool are_same_place(MlirValue left, MlirValue right) {
  if (tirx_same(left, right))
    return true;
  if (tirx_value_constant(left).ptr)
    return tirx_value_constant(left).ptr == tirx_value_constant(right).ptr;
  MlirOperation views[] = {tirx_definition(left), tirx_definition(right)};
  bool are_same = tirx_is(views[0], "tile.view") && tirx_is(views[1], "tile.view") &&
                  mlirTypeEqual(tirx_type(left), tirx_type(right));
  for (intptr_t i = 0; are_same && i < tirx_operand_count(views[0]); ++i)
    are_same = are_same_place(tirx_operand(views[0], i), tirx_operand(views[1], i));
  return are_same;
}

// Another role can change the buffer only between an arrival of this one and a later wait.
static bool stays_unchanged(MlirOperation read, MlirOperation write) {
  bool has_arrived = false;
  for (MlirOperation op = tirx_next(read); op.ptr != write.ptr; op = tirx_next(op)) {
    has_arrived |= tirx_is(op, "async_barrier.arrive");
    if (!tirx_op_is_effect_free(op) && !tirx_is(op, "tile.read") &&
        !tirx_is(op, "async_barrier.fence") && !tirx_is(op, "async_barrier.next") &&
        !tirx_is(op, "async_barrier.arrive") &&
        (has_arrived || !tirx_is(op, "async_barrier.wait_parity")))
      return false;
  }
  return true;
}

typedef struct {
  MlirOperation read, product, write;
} update;

// The scaling in place that `op` is a part of; nulls if there is none.
static update update_around(MlirOperation op) {
  update found = {.read = op};
  if (tirx_is(found.read, "tile.write"))
    found.read = tirx_definition(tirx_operand(found.read, 0));
  if (is_scaling(found.read))
    found.read = tirx_definition(tirx_operand(found.read, 0));
  if (!tirx_is(found.read, "tile.read") ||
      tirx_space_of(tirx_operand(found.read, 0)) != TIRX_SPACE_TENSOR)
    return (update){0};
  found.product = next_in_chain(found.read);
  if (is_scaling(found.product))
    found.write = next_in_chain(found.product);
  bool is_in_place = tirx_is(found.write, "tile.write") &&
                     are_same_place(tirx_operand(found.read, 0), tirx_operand(found.write, 1));
  return is_in_place && stays_unchanged(found.read, found.write) ? found : (update){0};
}

// Whether this thread has a factor other than 1.
static MlirValue must_scale(tirx_kernel *k, tirx_builder *b, MlirOperation product) {
  tirx_values factors = tirx_lowered(k, tirx_operand(product, 1));
  MlirValue one = tirx_number(b, tirx_type(factors.items[0]), 1), differs = tirx_bool(b, false);
  tirx_map seen = {0};
  TIRX_EACH (factor, factors) {
    if (!tirx_map_get(&seen, factor->ptr))
      differs = tirx_or(b, differs, tirx_compare_floats(b, TIRX_FLOAT_UNE, *factor, one));
    tirx_map_set(k->run->arena, &seen, factor->ptr, factor->ptr);
  }
  return differs;
}

static MlirValue in_any_lane(tirx_builder *b, MlirValue flag) {
  MlirValue vote =
      tirx_value(b, "nvvm.vote.sync", tirx_type(flag), TIRX_VALUES(tirx_i32(b, -1), flag));
  tirx_set_parsed(tirx_definition(vote), "kind", "#nvvm<vote_sync_kind any>");
  return vote;
}

MlirOperation tirx_begin_update(tirx_kernel *k, tirx_builder *b, MlirValue asks, MlirValue kept) {
  tirx_values tile = tirx_lowered(k, kept);
  MlirType *types = TIRX_NEW(k->run->arena, MlirType, tile.count);
  for (intptr_t r = 0; r < tile.count; ++r)
    types[r] = tirx_type(tile.items[r]);
  MlirOperation branch = tirx_if(b, in_any_lane(b, asks), tile.count, types, true);
  tirx_yield(tirx_body(branch, 1), tile.count, tile.items);
  return branch;
}

void tirx_end_update(tirx_kernel *k, MlirOperation branch, MlirValue updated) {
  tirx_values results = tirx_lowered(k, updated);
  tirx_yield(tirx_body(branch, 0), results.count, results.items);
  for (intptr_t r = 0; r < results.count; ++r)
    results.items[r] = tirx_result(branch, r);
}

static void scale_registers(tirx_kernel *k, tirx_builder *b, MlirOperation product) {
  MlirOperation branch =
      tirx_begin_update(k, b, must_scale(k, b, product), tirx_operand(product, 0));
  tirx_builder then = tirx_at_end(b, tirx_body(branch, 0));
  tirx_lower_elementwise(k, &then, product);
  tirx_end_update(k, branch, tirx_result(product, 0));
}

static void scale_in_place(tirx_kernel *k, tirx_builder *b, update parts) {
  MlirValue condition = in_any_lane(b, must_scale(k, b, parts.product));
  // An unwritten buffer gets its zeros now.
  if (tirx_operand_count(parts.read) > 1)
    condition =
        tirx_select(b, tirx_scalar(k, tirx_operand(parts.read, 1)), condition, tirx_bool(b, true));
  tirx_builder then = tirx_when(b, condition);
  tirx_lower_read(k, &then, parts.read);
  tirx_lower_elementwise(k, &then, parts.product);
  tirx_lower_tensor_write(k, &then, parts.write);
}

bool tirx_lower_scaling(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  update parts = update_around(op);
  if (parts.write.ptr == op.ptr)
    scale_in_place(k, b, parts);
  else if (!parts.write.ptr && is_scaling(op))
    scale_registers(k, b, op);
  return parts.write.ptr || is_scaling(op);
}
