#include "ir/builder.h"

tirx_builder tirx_before(tirx_run *run, MlirOperation op) {
  return (tirx_builder){run, mlirOperationGetBlock(op), op, mlirOperationGetLocation(op)};
}

tirx_builder tirx_after(tirx_run *run, MlirOperation op) {
  tirx_builder b = tirx_before(run, op);
  b.before = tirx_next(op);
  return b;
}

tirx_builder tirx_at_start(const tirx_builder *b, MlirBlock block) {
  return (tirx_builder){b->run, block, mlirBlockGetFirstOperation(block), b->location};
}

tirx_builder tirx_at_end(const tirx_builder *b, MlirBlock block) {
  return (tirx_builder){b->run, block, mlirBlockGetTerminator(block), b->location};
}

static MlirOperation insert(tirx_builder *b, MlirOperation op) {
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, op);
  return op;
}

MlirOperation tirx_create(tirx_builder *b, const char *name, intptr_t operand_count,
                          const MlirValue *operands, intptr_t result_count, const MlirType *results,
                          int region_count) {
  MlirOperationState state = mlirOperationStateGet(tirx_string(name), b->location);
  if (operand_count)
    mlirOperationStateAddOperands(&state, operand_count, operands);
  if (result_count)
    mlirOperationStateAddResults(&state, result_count, results);
  for (int i = 0; i < region_count; ++i) {
    MlirRegion region = mlirRegionCreate();
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  return insert(b, mlirOperationCreate(&state));
}

MlirOperation tirx_op(tirx_builder *b, const char *name, intptr_t count,
                      const MlirValue *operands) {
  return tirx_create(b, name, count, operands, TIRX_NONE, 0);
}

MlirValue tirx_value(tirx_builder *b, const char *name, MlirType type, intptr_t count,
                     const MlirValue *operands) {
  return tirx_result(tirx_create(b, name, count, operands, 1, &type, 0), 0);
}

MlirBlock tirx_add_block(MlirOperation op, intptr_t region, intptr_t count, const MlirType *types) {
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, region), block);
  for (intptr_t i = 0; i < count; ++i)
    mlirBlockAddArgument(block, types[i], mlirOperationGetLocation(op));
  return block;
}

void tirx_move(tirx_builder *b, MlirOperation op) {
  if (op.ptr == b->before.ptr) {
    b->before = tirx_next(op);
    return;
  }
  mlirOperationRemoveFromParent(op);
  insert(b, op);
}

static void map_operands(MlirOperation op, const tirx_map *map) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    mlirOperationSetOperand(op, i, tirx_mapped(map, tirx_operand(op, i)));
}

MlirOperation tirx_clone(tirx_builder *b, MlirOperation op, tirx_map *map) {
  MlirOperation copy = insert(b, mlirOperationClone(op));
  if (!map)
    return copy;
  map_operands(copy, map);
  tirx_ops nested = tirx_collect(b->run->arena, copy, NULL);
  TIRX_EACH (inner, nested)
    map_operands(*inner, map);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    tirx_map_set(b->run->arena, map, tirx_result(op, i).ptr, tirx_result(copy, i).ptr);
  return copy;
}

MlirOperation tirx_create_like(tirx_builder *b, MlirOperation op, intptr_t operand_count,
                               const MlirValue *operands, intptr_t result_count,
                               const MlirType *results) {
  MlirOperation copy = tirx_create(b, tirx_op_name(op), operand_count, operands, result_count,
                                   results, (int)mlirOperationGetNumRegions(op));
  for (intptr_t i = 0, count = mlirOperationGetNumAttributes(op); i < count; ++i) {
    MlirNamedAttribute named = mlirOperationGetAttribute(op, i);
    mlirOperationSetAttributeByName(copy, mlirIdentifierStr(named.name), named.attribute);
  }
  return copy;
}
