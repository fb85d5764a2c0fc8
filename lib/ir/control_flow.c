// Builds and edits scf.for and scf.if.
#include "ir/builder.h"

static MlirBlock add_yielding_block(tirx_builder *b, MlirOperation op, intptr_t region,
                                    intptr_t count, const MlirType *types) {
  MlirBlock block = tirx_add_block(op, region, count, types);
  tirx_builder inside = tirx_at_end(b, block);
  tirx_op(&inside, "scf.yield", TIRX_NONE);
  return block;
}

MlirOperation tirx_for(tirx_builder *b, MlirValue lower, MlirValue upper, MlirValue step,
                       intptr_t count, const MlirValue *initial) {
  MlirValue *operands = TIRX_NEW(b->run->arena, MlirValue, TIRX_FOR_FIRST_CARRIED + count);
  MlirType *types = TIRX_NEW(b->run->arena, MlirType, count + 1);
  operands[TIRX_FOR_LOWER] = lower;
  operands[TIRX_FOR_UPPER] = upper;
  operands[TIRX_FOR_STEP] = step;
  types[0] = tirx_type(lower);
  for (intptr_t i = 0; i < count; ++i) {
    operands[TIRX_FOR_FIRST_CARRIED + i] = initial[i];
    types[i + 1] = tirx_type(initial[i]);
  }
  MlirOperation loop =
      tirx_create(b, "scf.for", TIRX_FOR_FIRST_CARRIED + count, operands, count, types + 1, 1);
  add_yielding_block(b, loop, 0, count + 1, types);
  return loop;
}

MlirOperation tirx_if(tirx_builder *b, MlirValue condition, intptr_t count, const MlirType *results,
                      bool has_else) {
  MlirOperation branch = tirx_create(b, "scf.if", 1, &condition, count, results, 2);
  add_yielding_block(b, branch, 0, TIRX_NONE);
  if (has_else)
    add_yielding_block(b, branch, 1, TIRX_NONE);
  return branch;
}

void tirx_yield(MlirBlock block, intptr_t count, const MlirValue *values) {
  mlirOperationSetOperands(mlirBlockGetTerminator(block), count, values);
}

tirx_builder tirx_when(tirx_builder *b, MlirValue condition) {
  int64_t constant;
  if (tirx_is_integer_constant(condition, &constant) && constant)
    return *b;
  return tirx_at_end(b, tirx_body(tirx_if(b, condition, TIRX_NONE, false), 0));
}

MlirOperation tirx_recreate(tirx_run *run, MlirOperation op, tirx_values operands, intptr_t count,
                            const MlirType *results) {
  tirx_builder b = tirx_before(run, op);
  MlirOperation copy = tirx_create_like(&b, op, operands.count, operands.items, count, results);
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); ++i)
    mlirRegionTakeBody(mlirOperationGetRegion(copy, i), mlirOperationGetRegion(op, i));
  return copy;
}

MlirOperation tirx_for_extend(tirx_run *run, MlirOperation loop, intptr_t count,
                              const MlirValue *initial) {
  MlirBlock body = tirx_body(loop, 0);
  tirx_values operands = tirx_operands(run->arena, loop, 0);
  tirx_values yielded = tirx_operands(run->arena, tirx_terminator(loop, 0), 0);
  for (intptr_t i = 0; i < count; ++i) {
    TIRX_PUSH(run->arena, &operands, initial[i]);
    TIRX_PUSH(run->arena, &yielded,
              mlirBlockAddArgument(body, tirx_type(initial[i]), mlirOperationGetLocation(loop)));
  }
  tirx_yield(body, yielded.count, yielded.items);
  MlirType *types = TIRX_NEW(run->arena, MlirType, yielded.count);
  for (intptr_t i = 0; i < yielded.count; ++i)
    types[i] = tirx_type(tirx_for_carried(loop, i));
  MlirOperation extended = tirx_recreate(run, loop, operands, yielded.count, types);
  for (intptr_t i = 0; i < tirx_result_count(loop); ++i)
    mlirValueReplaceAllUsesOfWith(tirx_result(loop, i), tirx_result(extended, i));
  mlirOperationDestroy(loop);
  return extended;
}
