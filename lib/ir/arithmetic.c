// Builders of constants and integer arithmetic.
#include "ir/builder.h"

MlirType tirx_index_type(const tirx_builder *b) { return mlirIndexTypeGet(b->run->context); }

MlirType tirx_integer_type(const tirx_builder *b, unsigned width) {
  return mlirIntegerTypeGet(b->run->context, width);
}

static unsigned width_of(MlirType type) {
  return mlirTypeIsAInteger(type) ? mlirIntegerTypeGetWidth(type) : 64;
}

MlirValue tirx_constant(tirx_builder *b, MlirAttribute attribute) {
  MlirValue value = tirx_value(b, "arith.constant", mlirAttributeGetType(attribute), TIRX_NONE);
  tirx_set(tirx_definition(value), "value", attribute);
  return value;
}

static MlirValue splat(tirx_builder *b, MlirType type, MlirAttribute element) {
  return tirx_constant(b, mlirTypeIsAShaped(type) ? mlirDenseElementsAttrSplatGet(type, element)
                                                  : element);
}

MlirValue tirx_int(tirx_builder *b, MlirType type, int64_t value) {
  unsigned spare = 64 - (unsigned)tirx_min(64, width_of(tirx_element(type)));
  int64_t wrapped = (int64_t)((uint64_t)value << spare) >> spare;
  return splat(b, type, mlirIntegerAttrGet(tirx_element(type), wrapped));
}

MlirValue tirx_number(tirx_builder *b, MlirType type, double value) {
  if (!mlirTypeIsAFloat(tirx_element(type)))
    return tirx_int(b, type, (int64_t)value);
  return splat(b, type, mlirFloatAttrDoubleGet(b->run->context, tirx_element(type), value));
}

MlirValue tirx_index(tirx_builder *b, int64_t value) {
  return tirx_int(b, tirx_index_type(b), value);
}

MlirValue tirx_i32(tirx_builder *b, int64_t value) {
  return tirx_int(b, tirx_integer_type(b, 32), value);
}

MlirValue tirx_i64(tirx_builder *b, int64_t value) {
  return tirx_int(b, tirx_integer_type(b, 64), value);
}

MlirValue tirx_bool(tirx_builder *b, bool value) {
  return tirx_int(b, tirx_integer_type(b, 1), value);
}

MlirValue tirx_binary(tirx_builder *b, const char *name, MlirValue left, MlirValue right) {
  return tirx_value(b, name, tirx_type(left), TIRX_VALUES(left, right));
}

static bool both_constant(MlirValue left, MlirValue right, int64_t *out_left, int64_t *out_right) {
  return tirx_is_integer_constant(left, out_left) && tirx_is_integer_constant(right, out_right);
}

MlirValue tirx_add(tirx_builder *b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (tirx_equals(left, 0) || tirx_equals(right, 0))
    return tirx_equals(right, 0) ? left : right;
  if (both_constant(left, right, &x, &y))
    return tirx_int(b, tirx_type(left), (int64_t)((uint64_t)x + (uint64_t)y));
  return tirx_binary(b, "arith.addi", left, right);
}

MlirValue tirx_sub(tirx_builder *b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (tirx_equals(right, 0))
    return left;
  if (both_constant(left, right, &x, &y))
    return tirx_int(b, tirx_type(left), (int64_t)((uint64_t)x - (uint64_t)y));
  return tirx_binary(b, "arith.subi", left, right);
}

MlirValue tirx_mul(tirx_builder *b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (tirx_equals(right, 1) || tirx_equals(left, 0))
    return left;
  if (tirx_equals(left, 1) || tirx_equals(right, 0))
    return right;
  if (both_constant(left, right, &x, &y))
    return tirx_int(b, tirx_type(left), (int64_t)((uint64_t)x * (uint64_t)y));
  return tirx_binary(b, "arith.muli", left, right);
}

MlirValue tirx_div(tirx_builder *b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (tirx_equals(right, 1))
    return left;
  if (both_constant(left, right, &x, &y) && x >= 0 && y > 0)
    return tirx_int(b, tirx_type(left), x / y);
  return tirx_binary(b, "arith.divui", left, right);
}

MlirValue tirx_rem(tirx_builder *b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (tirx_equals(right, 1))
    return tirx_int(b, tirx_type(left), 0);
  if (both_constant(left, right, &x, &y) && x >= 0 && y > 0)
    return tirx_int(b, tirx_type(left), x % y);
  return tirx_binary(b, "arith.remui", left, right);
}

MlirValue tirx_and(tirx_builder *b, MlirValue left, MlirValue right) {
  if (tirx_equals(right, -1) || tirx_equals(left, 0))
    return left;
  if (tirx_equals(left, -1) || tirx_equals(right, 0))
    return right;
  return tirx_binary(b, "arith.andi", left, right);
}

MlirValue tirx_or(tirx_builder *b, MlirValue left, MlirValue right) {
  if (tirx_equals(right, 0) || tirx_equals(left, -1))
    return left;
  if (tirx_equals(left, 0) || tirx_equals(right, -1))
    return right;
  return tirx_binary(b, "arith.ori", left, right);
}

MlirValue tirx_add_by(tirx_builder *b, MlirValue left, int64_t right) {
  return right ? tirx_add(b, left, tirx_int(b, tirx_type(left), right)) : left;
}

MlirValue tirx_mul_by(tirx_builder *b, MlirValue left, int64_t right) {
  return right == 1 ? left : tirx_mul(b, left, tirx_int(b, tirx_type(left), right));
}

MlirValue tirx_div_by(tirx_builder *b, MlirValue left, int64_t right) {
  return right == 1 ? left : tirx_div(b, left, tirx_int(b, tirx_type(left), right));
}

MlirValue tirx_rem_by(tirx_builder *b, MlirValue left, int64_t right) {
  return tirx_rem(b, left, tirx_int(b, tirx_type(left), right));
}

static bool holds(tirx_predicate predicate, int64_t x, int64_t y) {
  bool less = predicate >= TIRX_ULT ? (uint64_t)x < (uint64_t)y : x < y;
  switch (predicate) {
  case TIRX_EQ:
    return x == y;
  case TIRX_NE:
    return x != y;
  case TIRX_SLT:
  case TIRX_ULT:
    return less;
  case TIRX_SLE:
  case TIRX_ULE:
    return less || x == y;
  case TIRX_SGT:
  case TIRX_UGT:
    return !less && x != y;
  default:
    return !less;
  }
}

MlirValue tirx_compare(tirx_builder *b, tirx_predicate predicate, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (both_constant(left, right, &x, &y))
    return tirx_bool(b, holds(predicate, x, y));
  MlirType type = tirx_integer_type(b, 1);
  if (tirx_is_tile(left)) {
    tirx_shape shape = tirx_shape_of(tirx_type(left));
    type = mlirRankedTensorTypeGet(shape.rank, shape.extents, type,
                                   mlirRankedTensorTypeGetEncoding(tirx_type(left)));
  }
  MlirValue value = tirx_value(b, "arith.cmpi", type, TIRX_VALUES(left, right));
  tirx_set_integer(tirx_definition(value), "predicate", predicate);
  return value;
}

MlirValue tirx_compare_floats(tirx_builder *b, int64_t predicate, MlirValue left, MlirValue right) {
  MlirValue value = tirx_value(b, "arith.cmpf", tirx_integer_type(b, 1), TIRX_VALUES(left, right));
  tirx_set_integer(tirx_definition(value), "predicate", predicate);
  return value;
}

MlirValue tirx_compare_to(tirx_builder *b, tirx_predicate predicate, MlirValue left,
                          int64_t right) {
  return tirx_compare(b, predicate, left, tirx_int(b, tirx_type(left), right));
}

MlirValue tirx_select(tirx_builder *b, MlirValue condition, MlirValue yes, MlirValue no) {
  int64_t constant;
  if (tirx_is_integer_constant(condition, &constant))
    return constant ? yes : no;
  return tirx_value(b, "arith.select", tirx_type(yes), TIRX_VALUES(condition, yes, no));
}

MlirValue tirx_cast(tirx_builder *b, MlirValue value, MlirType type) {
  MlirType source = tirx_type(value);
  if (mlirTypeEqual(source, type))
    return value;
  bool is_flag = width_of(source) == 1;
  int64_t constant;
  if (tirx_is_integer_constant(value, &constant))
    return tirx_int(b, type, is_flag ? constant & 1 : constant);
  const char *name = width_of(type) < width_of(source) ? "arith.trunci"
                     : is_flag                         ? "arith.extui"
                                                       : "arith.extsi";
  if (mlirTypeIsAIndex(source) || mlirTypeIsAIndex(type))
    name = is_flag ? "arith.index_castui" : "arith.index_cast";
  return tirx_value(b, name, type, 1, &value);
}

MlirValue tirx_size(tirx_builder *b, MlirValue memref, int64_t dimension) {
  if (!mlirShapedTypeIsDynamicDim(tirx_type(memref), dimension))
    return tirx_index(b, mlirShapedTypeGetDimSize(tirx_type(memref), dimension));
  MlirValue position = tirx_index(b, dimension);
  return tirx_value(b, "memref.dim", tirx_index_type(b), TIRX_VALUES(memref, position));
}
