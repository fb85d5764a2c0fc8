// Where products and vector work wait for each other, one tile leaves the tensor core idle half of
// the time. A second tile fills the gaps, and costs no loads if it has the same B operands.
#include "transforms/distribute/neighbours.h"

#include "analysis/choices.h"
#include "analysis/launch.h"
#include "analysis/products.h"
#include "ir/builder.h"

// Whether a step of the loops around `value` may give another one for another `variable`.
static bool varies_with(tirx_arena *arena, MlirValue value, MlirValue variable) {
  MlirOperation forall = mlirBlockGetParentOperation(tirx_defining_block(variable));
  tirx_values pending = {0};
  tirx_map seen = {0};
  for (TIRX_PUSH(arena, &pending, value); pending.count;) {
    value = pending.items[--pending.count];
    if (tirx_same(value, variable))
      return true;
    MlirOperation op = tirx_definition(value);
    MlirOperation owner = mlirBlockGetParentOperation(tirx_defining_block(value));
    if (!tirx_is_defined_in(value, forall) || tirx_map_get(&seen, value.ptr) ||
        (!op.ptr && owner.ptr == forall.ptr))
      continue;
    tirx_map_set(arena, &seen, value.ptr, value.ptr);
    if (!op.ptr && tirx_is(owner, "scf.for") && tirx_same(value, tirx_for_variable(owner))) {
      // Loops that start apart are still in step, but not on the same operands.
      TIRX_PUSH(arena, &pending, tirx_operand(owner, TIRX_FOR_STEP));
      continue;
    }
    if (!op.ptr || mlirOperationGetNumRegions(op))
      return true;
    for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
      TIRX_PUSH(arena, &pending, tirx_operand(op, i));
  }
  return false;
}

// The products of an inner loop in which one takes what threads make of another's result.
static tirx_ops alternating_products(tirx_run *run, MlirOperation forall) {
  tirx_ops products = tirx_collect(run->arena, forall, "tile.mma");
  MlirOperation loop = {0};
  TIRX_EACH (product, products) {
    if (!tirx_suits_tensor_cores(run, *product, NULL) ||
        tirx_shape_of(tirx_type(tirx_result(*product, 0))).extents[0] != TIRX_TENSOR_LANES)
      return (tirx_ops){0};
    if (!loop.ptr && tirx_is(tirx_parent(*product), "scf.for") &&
        tirx_follows_product(run->arena, *product))
      loop = tirx_parent(*product);
  }
  return loop.ptr ? tirx_collect(run->arena, loop, "tile.mma") : (tirx_ops){0};
}

int tirx_interleaved_dimension(tirx_run *run, MlirOperation forall, const MlirValue *counts) {
  if (!run->target->tensor_columns || !tirx_integer_choice(run, forall, "warp-specialize") ||
      tirx_integer_choice(run, forall, "consumers") > 0)
    return -1;
  tirx_ops products = alternating_products(run, forall);
  int64_t columns = 0;
  TIRX_EACH (product, products)
    if (!tirx_is(tirx_definition(tirx_operand(*product, 2)), "tile.mma"))
      columns += tirx_shape_of(tirx_type(tirx_result(*product, 0))).extents[1];
  if (!columns || TIRX_INTERLEAVED * columns > run->target->tensor_columns)
    return -1;
  MlirBlock body = tirx_body(forall, 0);
  for (int d = (int)mlirBlockGetNumArguments(body) - 1; d >= 0; --d) {
    int64_t count;
    bool is_shared = !tirx_is_integer_constant(counts[d], &count) || count > 1;
    TIRX_EACH (product, products)
      is_shared &= !varies_with(run->arena, tirx_operand(*product, 1), tirx_argument(body, d));
    if (is_shared)
      return d;
  }
  return -1;
}

void tirx_loop_over_neighbours(tirx_run *run, MlirOperation forall, int dimension, MlirValue step,
                               MlirValue length, MlirValue end) {
  MlirBlock body = tirx_body(forall, 0);
  MlirValue first = tirx_argument(body, dimension);
  tirx_builder b = tirx_before(run, mlirBlockGetFirstOperation(body));
  b.location = mlirOperationGetLocation(forall);
  MlirOperation loop = tirx_for(&b, end, end, step, TIRX_NONE);
  tirx_set_flag(loop, TIRX_INDEPENDENT_ATTRIBUTE);
  tirx_set_flag(loop, TIRX_INTERLEAVED_ATTRIBUTE);
  mlirValueReplaceAllUsesOfWith(first, tirx_for_variable(loop));
  b = tirx_before(run, loop);
  mlirOperationSetOperand(loop, TIRX_FOR_LOWER, first);
  mlirOperationSetOperand(loop, TIRX_FOR_UPPER,
                          tirx_binary(&b, "arith.minsi", tirx_add(&b, first, length), end));
  b = tirx_at_end(&b, tirx_body(loop, 0));
  while (!tirx_op_is_terminator(tirx_next(loop)))
    tirx_move(&b, tirx_next(loop));
}
