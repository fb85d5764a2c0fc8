// A loop that adds `scales * (a @ b)` to its sums holds the whole product beside them. As one
// promoted product it holds only a piece at a time, so its tiles can be as large as unscaled ones.
// The scales are then needed at once, so their loads run an iteration ahead.
#include "analysis/memory.h"
#include "analysis/products.h"
#include "transforms/specialize/specialize.h"

// The most registers of a thread that scales may hold for an iteration longer.
enum { FEW_REGISTERS = 8 };

// The op's result has one use, by an op of that name, which is given with its other operand.
static MlirOperation only_user(MlirOperation op, const char *name, MlirValue *out_other) {
  MlirOpOperand use = op.ptr ? mlirValueGetFirstUse(tirx_result(op, 0)) : (MlirOpOperand){0};
  if (!use.ptr || mlirOpOperandGetNextUse(use).ptr || !tirx_is(mlirOpOperandGetOwner(use), name) ||
      tirx_parent(mlirOpOperandGetOwner(use)).ptr != tirx_parent(op).ptr)
    return (MlirOperation){0};
  *out_other = tirx_operand(mlirOpOperandGetOwner(use), !mlirOpOperandGetOperandNumber(use));
  return mlirOpOperandGetOwner(use);
}

static bool loads_constant(tirx_run *run, MlirOperation op) {
  return (tirx_is(op, "tile.load") || tirx_is(op, "tile.gather") || tirx_is(op, "memref.load")) &&
         tirx_space_of(tirx_operand(op, 0)) == TIRX_SPACE_GLOBAL &&
         tirx_reads_constant_memory(run->arena, op);
}

// Lists, operands first, the loop's ops that make a value. False unless they can run at any time,
// given only the loop's variable.
static bool trace(tirx_run *run, MlirOperation loop, MlirValue value, tirx_ops *recipe) {
  if (!tirx_is_defined_in(value, loop) || tirx_same(value, tirx_for_variable(loop)))
    return true;
  MlirOperation op = tirx_definition(value);
  TIRX_EACH (known, *recipe)
    if (known->ptr == op.ptr)
      return true;
  if (!op.ptr || mlirOperationGetNumRegions(op) ||
      !(tirx_op_is_effect_free(op) || loads_constant(run, op)))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (!trace(run, loop, tirx_operand(op, i), recipe))
      return false;
  TIRX_PUSH(run->arena, recipe, op);
  return true;
}

// What `value` will be in the iteration `step`, or zeros if the loop has no such iteration.
static MlirValue value_in(tirx_builder *b, MlirOperation loop, MlirValue value, MlirValue step) {
  MlirType type = tirx_type(value);
  MlirValue exists = tirx_compare(b, tirx_has(loop, "unsignedCmp") ? TIRX_ULT : TIRX_SLT, step,
                                  tirx_operand(loop, TIRX_FOR_UPPER));
  MlirOperation guard = tirx_if(b, exists, 1, &type, true);
  tirx_builder then = tirx_at_end(b, tirx_body(guard, 0));
  tirx_builder otherwise = tirx_at_end(b, tirx_body(guard, 1));
  tirx_ops recipe = {0};
  tirx_map map = {0};
  trace(b->run, loop, value, &recipe);
  tirx_map_set(b->run->arena, &map, tirx_for_variable(loop).ptr, step.ptr);
  TIRX_EACH (op, recipe)
    tirx_clone(&then, *op, &map);
  tirx_yield(then.block, 1, (MlirValue[]){tirx_mapped(&map, value)});
  tirx_yield(otherwise.block, 1, (MlirValue[]){tirx_number(&otherwise, type, 0)});
  return tirx_result(guard, 0);
}

static bool is_small(MlirValue value) {
  if (!tirx_is_tile(value))
    return true;
  tirx_layout layout = tirx_layout_of(tirx_type(value));
  return tirx_layout_span(&layout, TIRX_AXIS_REGISTER) <= FEW_REGISTERS;
}

// The next step's load goes ahead of `place`, where this step's has been used and its registers are
// free.
static MlirOperation load_ahead(tirx_run *run, MlirOperation loop, MlirOperation load,
                                MlirOperation place) {
  MlirValue loaded = tirx_result(load, 0);
  tirx_builder b = tirx_before(run, loop);
  MlirValue first = value_in(&b, loop, loaded, tirx_operand(loop, TIRX_FOR_LOWER));
  intptr_t position = tirx_result_count(loop);
  loop = tirx_for_extend(run, loop, 1, &first);
  b = tirx_before(run, place);
  MlirValue next = tirx_add(&b, tirx_for_variable(loop), tirx_operand(loop, TIRX_FOR_STEP));
  mlirOperationSetOperand(tirx_terminator(loop, 0), position, value_in(&b, loop, loaded, next));
  tirx_replace(load, tirx_for_carried(loop, position));
  return loop;
}

static bool is_carried_sum(MlirOperation loop, MlirValue before, MlirValue after) {
  for (intptr_t i = 0; i < tirx_result_count(loop); ++i)
    if (tirx_same(tirx_for_carried(loop, i), before))
      return tirx_same(tirx_operand(tirx_terminator(loop, 0), i), after);
  return false;
}

void tirx_absorb_scales(tirx_run *run, MlirOperation loop) {
  tirx_ops products = tirx_collect(run->arena, loop, "tile.mma"), recipe = {0};
  if (products.count != 1)
    return;
  MlirOperation mma = products.items[0];
  if (tirx_parent(mma).ptr != loop.ptr || !tirx_text_is(mma, "dispatch", "wgmma") ||
      !tirx_is_float8(tirx_type(tirx_operand(mma, 0))) || tirx_has(mma, "promoted") ||
      !tirx_is_zero(tirx_operand(mma, 2)))
    return;
  MlirValue scales = {0}, sums = {0};
  MlirOperation scaled = only_user(mma, "arith.mulf", &scales);
  MlirOperation added = only_user(scaled, "arith.addf", &sums);
  if (!added.ptr || !is_carried_sum(loop, sums, tirx_result(added, 0)) ||
      !tirx_is(tirx_definition(scales), "tile.broadcast") ||
      !is_small(tirx_operand(tirx_definition(scales), 0)) || !trace(run, loop, scales, &recipe))
    return;
  tirx_builder b = tirx_before(run, mma);
  MlirType type = tirx_type(sums);
  MlirOperation whole = tirx_create_like(
      &b, mma, TIRX_VALUES(tirx_operand(mma, 0), tirx_operand(mma, 1), sums, scales), 1, &type);
  tirx_set_flag(whole, "promoted");
  tirx_replace(added, tirx_result(whole, 0));
  mlirOperationDestroy(scaled);
  mlirOperationDestroy(mma);
  // The scales are made first, while the last step's product still runs.
  for (intptr_t i = recipe.count - 1; i >= 0; --i)
    if (mlirBlockGetFirstOperation(tirx_body(loop, 0)).ptr != recipe.items[i].ptr)
      mlirOperationMoveBefore(recipe.items[i], mlirBlockGetFirstOperation(tirx_body(loop, 0)));
  MlirOperation place = recipe.count ? tirx_next(recipe.items[recipe.count - 1]) : whole;
  // Last first, so that a load's address never comes from a value that the loop carries.
  for (intptr_t i = recipe.count - 1; i >= 0; --i)
    if (loads_constant(run, recipe.items[i]) && is_small(tirx_result(recipe.items[i], 0)))
      loop = load_ahead(run, loop, recipe.items[i], place);
}
