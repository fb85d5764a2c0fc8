// Short names for reading and editing IR through the MLIR C API.
#ifndef TIRX_IR_IR_H
#define TIRX_IR_IR_H

#include "bridge/bridge.h"
#include "ir/arena.h"
#include "layout/layout.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/IR.h>

typedef TIRX_LIST(MlirOperation) tirx_ops;
typedef TIRX_LIST(MlirValue) tirx_values;

static inline MlirStringRef tirx_string(const char *text) {
  return mlirStringRefCreateFromCString(text);
}
static inline int64_t tirx_min(int64_t left, int64_t right) { return left < right ? left : right; }
static inline int64_t tirx_max(int64_t left, int64_t right) { return left > right ? left : right; }
static inline int64_t tirx_divide_up(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor > 0);
}
static inline int64_t tirx_round_up(int64_t value, int64_t unit) {
  return (value + unit - 1) / unit * unit;
}
// The largest power of two that divides `value`, up to `limit`.
static inline int64_t tirx_power_of_two_in(int64_t value, int64_t limit) {
  uint64_t lowest_bit = (uint64_t)value & -(uint64_t)value;
  return lowest_bit && lowest_bit < (uint64_t)limit ? (int64_t)lowest_bit : limit;
}

// Operations. The tests accept a null op.

bool tirx_is(MlirOperation op, const char *name);
bool tirx_in_dialect(MlirOperation op, const char *dialect);
const char *tirx_op_name(MlirOperation op);

static inline MlirValue tirx_operand(MlirOperation op, intptr_t position) {
  return mlirOperationGetOperand(op, position);
}
static inline intptr_t tirx_operand_count(MlirOperation op) {
  return mlirOperationGetNumOperands(op);
}
static inline MlirValue tirx_result(MlirOperation op, intptr_t position) {
  return mlirOperationGetResult(op, position);
}
static inline intptr_t tirx_result_count(MlirOperation op) {
  return mlirOperationGetNumResults(op);
}
static inline MlirOperation tirx_parent(MlirOperation op) {
  return mlirOperationGetParentOperation(op);
}
static inline MlirOperation tirx_next(MlirOperation op) { return mlirOperationGetNextInBlock(op); }
// The first block of a region; null if the region is empty.
static inline MlirBlock tirx_body(MlirOperation op, intptr_t region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}
static inline MlirValue tirx_argument(MlirBlock block, intptr_t position) {
  return mlirBlockGetArgument(block, position);
}
#define TIRX_EACH_OP(op, block)                                                                    \
  for (MlirOperation op = mlirBlockGetFirstOperation(block); op.ptr; op = tirx_next(op))

// The operands from `first` on.
tirx_values tirx_operands(tirx_arena *arena, MlirOperation op, intptr_t first);
// The ops nested in `root`, in program order, parents first; all of them if `name` is NULL.
tirx_ops tirx_collect(tirx_arena *arena, MlirOperation root, const char *name);
// The nearest op of that name around `op`, or null.
MlirOperation tirx_enclosing(MlirOperation op, const char *name);
// Whether `op` is `ancestor` or nested in it.
bool tirx_is_within(MlirOperation op, MlirOperation ancestor);
// `op` or the op around it that stands directly in `block`; null if there is none.
MlirOperation tirx_ancestor_in(MlirOperation op, MlirBlock block);
// Redirects the uses of the only result, and erases the op.
void tirx_replace(MlirOperation op, MlirValue value);
// Erases the unused, harmless ops nested in `root`.
void tirx_erase_dead(tirx_arena *arena, MlirOperation root);

// Attributes.

static inline MlirAttribute tirx_attr(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, tirx_string(name));
}
static inline bool tirx_has(MlirOperation op, const char *name) { return tirx_attr(op, name).ptr; }
int64_t tirx_integer(MlirOperation op, const char *name, int64_t absent);
// A string attribute's text; "" when absent.
const char *tirx_text(MlirOperation op, const char *name);
bool tirx_text_is(MlirOperation op, const char *name, const char *text);
void tirx_set(MlirOperation op, const char *name, MlirAttribute attribute); // Null removes it.
void tirx_set_integer(MlirOperation op, const char *name, int64_t value);
void tirx_set_text(MlirOperation op, const char *name, const char *text);
void tirx_set_flag(MlirOperation op, const char *name);
void tirx_set_array(MlirOperation op, const char *name, intptr_t count, const int64_t *values);
// The sizes of the operand groups of an upstream op that has several.
void tirx_set_segments(MlirOperation op, intptr_t count, const int32_t *sizes);

// Values.

static inline MlirType tirx_type(MlirValue value) { return mlirValueGetType(value); }
static inline bool tirx_same(MlirValue left, MlirValue right) { return left.ptr == right.ptr; }
static inline bool tirx_is_unused(MlirValue value) { return !mlirValueGetFirstUse(value).ptr; }
// The defining op; null for a block argument.
MlirOperation tirx_definition(MlirValue value);
MlirBlock tirx_defining_block(MlirValue value);
bool tirx_is_defined_in(MlirValue value, MlirOperation ancestor);
// Each op that uses the value, once, in no particular order.
tirx_ops tirx_users(tirx_arena *arena, MlirValue value);
bool tirx_is_integer_constant(MlirValue value, int64_t *out_value);
// Whether this is that integer constant.
bool tirx_equals(MlirValue value, int64_t expected);
// Of an i1, whose constants extend their sign.
static inline bool tirx_is_true(MlirValue condition) { return tirx_equals(condition, -1); }
// Whether this is a constant scalar or tile of positive zeros.
bool tirx_is_zero(MlirValue value);
// NaN unless every element is one float constant.
double tirx_float_constant(MlirValue value);

// What `map` holds for the value, or else the value itself.
MlirValue tirx_mapped(const tirx_map *map, MlirValue value);

// Types.

static inline bool tirx_is_tile(MlirValue value) {
  return mlirTypeIsARankedTensor(tirx_type(value));
}
static inline bool tirx_is_memref(MlirValue value) { return mlirTypeIsAMemRef(tirx_type(value)); }
// The element type of a shaped type; a scalar type itself.
MlirType tirx_element(MlirType type);
// Rank 0 for a scalar. The rank must not exceed TIRX_MAX_RANK.
tirx_shape tirx_shape_of(MlirType type);
// Of an element: i1 takes a byte, index eight.
int64_t tirx_element_bytes(MlirType type);
static inline bool tirx_is_float8(MlirType type) {
  return mlirTypeIsAFloat(tirx_element(type)) && tirx_element_bytes(type) == 1;
}
// A tensor without an encoding.
MlirType tirx_tile_type(const tirx_shape *shape, MlirType element);

#endif
