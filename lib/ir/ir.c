#include "ir/ir.h"

#include <math.h>
#include <string.h>

// MLIR keeps identifiers and string attributes NUL-terminated.
const char *tirx_op_name(MlirOperation op) {
  return mlirIdentifierStr(mlirOperationGetName(op)).data;
}

bool tirx_is(MlirOperation op, const char *name) {
  return op.ptr && !strcmp(tirx_op_name(op), name);
}

bool tirx_in_dialect(MlirOperation op, const char *dialect) {
  size_t length = strlen(dialect);
  return op.ptr && !strncmp(tirx_op_name(op), dialect, length) && tirx_op_name(op)[length] == '.';
}

tirx_values tirx_operands(tirx_arena *arena, MlirOperation op, intptr_t first) {
  tirx_values operands = {0};
  for (intptr_t i = first; i < tirx_operand_count(op); ++i)
    TIRX_PUSH(arena, &operands, tirx_operand(op, i));
  return operands;
}

static void collect_into(tirx_arena *arena, MlirOperation root, const char *name, tirx_ops *ops) {
  for (intptr_t region = 0; region < mlirOperationGetNumRegions(root); ++region)
    for (MlirBlock block = tirx_body(root, region); block.ptr;
         block = mlirBlockGetNextInRegion(block))
      TIRX_EACH_OP (op, block) {
        if (!name || tirx_is(op, name))
          TIRX_PUSH(arena, ops, op);
        collect_into(arena, op, name, ops);
      }
}

tirx_ops tirx_collect(tirx_arena *arena, MlirOperation root, const char *name) {
  tirx_ops ops = {0};
  collect_into(arena, root, name, &ops);
  return ops;
}

MlirOperation tirx_enclosing(MlirOperation op, const char *name) {
  do
    op = tirx_parent(op);
  while (op.ptr && !tirx_is(op, name));
  return op;
}

bool tirx_is_within(MlirOperation op, MlirOperation ancestor) {
  while (op.ptr && op.ptr != ancestor.ptr)
    op = tirx_parent(op);
  return op.ptr;
}

MlirOperation tirx_ancestor_in(MlirOperation op, MlirBlock block) {
  while (op.ptr && mlirOperationGetBlock(op).ptr != block.ptr)
    op = tirx_parent(op);
  return op;
}

void tirx_replace(MlirOperation op, MlirValue value) {
  mlirValueReplaceAllUsesOfWith(tirx_result(op, 0), value);
  mlirOperationDestroy(op);
}

void tirx_erase_dead(tirx_arena *arena, MlirOperation root) {
  tirx_ops ops = tirx_collect(arena, root, NULL);
  for (intptr_t i = ops.count - 1; i >= 0; --i)
    if (tirx_op_is_trivially_dead(ops.items[i]))
      mlirOperationDestroy(ops.items[i]);
}

int64_t tirx_integer(MlirOperation op, const char *name, int64_t absent) {
  MlirAttribute attribute = tirx_attr(op, name);
  return attribute.ptr && mlirAttributeIsAInteger(attribute) ? mlirIntegerAttrGetValueInt(attribute)
                                                             : absent;
}

const char *tirx_text(MlirOperation op, const char *name) {
  MlirAttribute attribute = tirx_attr(op, name);
  if (!attribute.ptr || !mlirAttributeIsAString(attribute))
    return "";
  MlirStringRef text = mlirStringAttrGetValue(attribute);
  return text.length ? text.data : "";
}

bool tirx_text_is(MlirOperation op, const char *name, const char *text) {
  return !strcmp(tirx_text(op, name), text);
}

void tirx_set(MlirOperation op, const char *name, MlirAttribute attribute) {
  if (attribute.ptr)
    mlirOperationSetAttributeByName(op, tirx_string(name), attribute);
  else
    mlirOperationRemoveAttributeByName(op, tirx_string(name));
}

void tirx_set_integer(MlirOperation op, const char *name, int64_t value) {
  tirx_set(op, name,
           mlirIntegerAttrGet(mlirIntegerTypeGet(mlirOperationGetContext(op), 64), value));
}

void tirx_set_text(MlirOperation op, const char *name, const char *text) {
  tirx_set(op, name, mlirStringAttrGet(mlirOperationGetContext(op), tirx_string(text)));
}

void tirx_set_flag(MlirOperation op, const char *name) {
  tirx_set(op, name, mlirUnitAttrGet(mlirOperationGetContext(op)));
}

void tirx_set_array(MlirOperation op, const char *name, intptr_t count, const int64_t *values) {
  tirx_set(op, name, mlirDenseI64ArrayGet(mlirOperationGetContext(op), count, values));
}

MlirOperation tirx_definition(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : (MlirOperation){0};
}

MlirBlock tirx_defining_block(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOperationGetBlock(mlirOpResultGetOwner(value))
                                     : mlirBlockArgumentGetOwner(value);
}

bool tirx_is_defined_in(MlirValue value, MlirOperation ancestor) {
  return tirx_is_within(mlirBlockGetParentOperation(tirx_defining_block(value)), ancestor);
}

tirx_ops tirx_users(tirx_arena *arena, MlirValue value) {
  tirx_ops users = {0};
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    intptr_t first = 0;
    while (!tirx_same(tirx_operand(user, first), value))
      ++first;
    if (first == (intptr_t)mlirOpOperandGetOperandNumber(use))
      TIRX_PUSH(arena, &users, user);
  }
  return users;
}

bool tirx_is_integer_constant(MlirValue value, int64_t *out_value) {
  MlirAttribute constant = tirx_value_constant(value);
  if (!constant.ptr || !mlirAttributeIsAInteger(constant))
    return false;
  MlirType type = tirx_type(value);
  if (mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) > 64)
    return false;
  *out_value = mlirIntegerAttrGetValueInt(constant);
  return true;
}

bool tirx_equals(MlirValue value, int64_t expected) {
  int64_t constant;
  return tirx_is_integer_constant(value, &constant) && constant == expected;
}

bool tirx_is_zero(MlirValue value) {
  MlirAttribute constant = tirx_value_constant(value);
  if (constant.ptr && mlirAttributeIsADenseElements(constant) &&
      mlirDenseElementsAttrIsSplat(constant))
    constant = mlirDenseElementsAttrGetSplatValue(constant);
  if (!constant.ptr)
    return false;
  if (mlirAttributeIsAFloat(constant)) {
    double number = mlirFloatAttrGetValueDouble(constant);
    return number == 0 && !signbit(number);
  }
  return mlirAttributeIsAInteger(constant) && !mlirIntegerAttrGetValueInt(constant);
}

double tirx_float_constant(MlirValue value) {
  while (tirx_is(tirx_definition(value), "tile.broadcast"))
    value = tirx_operand(tirx_definition(value), 0);
  MlirAttribute constant = tirx_value_constant(value);
  if (constant.ptr && mlirAttributeIsADenseElements(constant) &&
      mlirDenseElementsAttrIsSplat(constant))
    constant = mlirDenseElementsAttrGetSplatValue(constant);
  return constant.ptr && mlirAttributeIsAFloat(constant) ? mlirFloatAttrGetValueDouble(constant)
                                                         : NAN;
}

MlirValue tirx_mapped(const tirx_map *map, MlirValue value) {
  void *found = tirx_map_get(map, value.ptr);
  return found ? (MlirValue){found} : value;
}

MlirType tirx_element(MlirType type) {
  return mlirTypeIsAShaped(type) ? mlirShapedTypeGetElementType(type) : type;
}

tirx_shape tirx_shape_of(MlirType type) {
  tirx_shape shape = {0};
  if (mlirTypeIsAShaped(type))
    shape.rank = (int)tirx_min(mlirShapedTypeGetRank(type), TIRX_MAX_RANK);
  for (int d = 0; d < shape.rank; ++d)
    shape.extents[d] = mlirShapedTypeGetDimSize(type, d);
  return shape;
}

int64_t tirx_element_bytes(MlirType type) {
  type = tirx_element(type);
  if (mlirTypeIsAInteger(type))
    return (mlirIntegerTypeGetWidth(type) + 7) / 8;
  return mlirTypeIsAFloat(type) ? (mlirFloatTypeGetWidth(type) + 7) / 8 : 8;
}

MlirType tirx_tile_type(const tirx_shape *shape, MlirType element) {
  return mlirRankedTensorTypeGet(shape->rank, shape->extents, element, mlirAttributeGetNull());
}

void tirx_set_segments(MlirOperation op, intptr_t count, const int32_t *sizes) {
  tirx_set(op, "operandSegmentSizes",
           mlirDenseI32ArrayGet(mlirOperationGetContext(op), count, sizes));
}
