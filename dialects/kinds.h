// The builtin kinds of operand and attribute that the op tables share, and how verifiers read them.
#ifndef TIRX_DIALECTS_KINDS_H
#define TIRX_DIALECTS_KINDS_H

#include "bridge/dialect.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

// The kind of a keyword attribute: TIRX_KEYWORDS("plain", "tma").
#define TIRX_KEYWORDS(...)                                                                         \
  (&(const tirx_attribute_kind){.keywords = (const char *const[]){__VA_ARGS__, NULL}})

extern const tirx_type_kind tirx_kind_index, tirx_kind_bool;
extern const tirx_attribute_kind tirx_kind_string, tirx_kind_unit, tirx_kind_integer_list;
// i64 attributes below 2^31, from 0 and from 1.
extern const tirx_attribute_kind tirx_kind_count, tirx_kind_positive;

static inline MlirType operand_type(MlirOperation op, intptr_t position) {
  return mlirValueGetType(mlirOperationGetOperand(op, position));
}

static inline MlirType result_type(MlirOperation op) {
  return mlirValueGetType(mlirOperationGetResult(op, 0));
}

static inline MlirAttribute attribute_named(MlirOperation op, const char *name) {
  return mlirOperationGetDiscardableAttributeByName(op, mlirStringRefCreateFromCString(name));
}

static inline bool has_attribute(MlirOperation op, const char *name) {
  return !mlirAttributeIsNull(attribute_named(op, name));
}

static inline int64_t integer_attribute_or(MlirOperation op, const char *name, int64_t absent) {
  MlirAttribute value = attribute_named(op, name);
  return mlirAttributeIsNull(value) ? absent : mlirIntegerAttrGetValueInt(value);
}

static inline bool text_is(MlirStringRef text, const char *expected) {
  return mlirStringRefEqual(text, mlirStringRefCreateFromCString(expected));
}

static inline bool has_keyword(MlirOperation op, const char *name, const char *keyword) {
  MlirAttribute value = attribute_named(op, name);
  return !mlirAttributeIsNull(value) && mlirAttributeIsAString(value) &&
         text_is(mlirStringAttrGetValue(value), keyword);
}

static inline bool op_is_named(MlirOperation op, const char *name) {
  return !mlirOperationIsNull(op) && text_is(mlirIdentifierStr(mlirOperationGetName(op)), name);
}

static inline bool is_inside(MlirOperation op, const char *ancestor) {
  do
    op = mlirOperationGetParentOperation(op);
  while (!mlirOperationIsNull(op) && !op_is_named(op, ancestor));
  return !mlirOperationIsNull(op);
}

// Checks a dialect's attribute on any op, if it is called `name`.
bool tirx_verify_annotation(MlirOperation op, MlirNamedAttribute attribute, const char *name,
                            const tirx_attribute_kind *kind);

// Checks that the op's only region takes no arguments.
bool tirx_verify_no_arguments(MlirOperation op);

#endif
