// What an op's table row says about it: where its groups lie, whether it fits, and its effects.
#include "bridge/internal.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <stdio.h>
#include <string.h>

static int count_slots(const tirx_value_slot *slots) {
  int count = 0;
  while (count < TIRX_MAX_GROUPS && slots[count].name)
    count++;
  return count;
}

static int count_variable_slots(const tirx_value_slot *slots) {
  int count = 0;
  for (int i = count_slots(slots); i-- > 0;)
    count += slots[i].arity != TIRX_ONE;
  return count;
}

int tirx_slots_find(const tirx_value_slot *slots, const char *name, size_t length) {
  for (int i = 0; i < TIRX_MAX_GROUPS && slots[i].name; i++)
    if (strncmp(slots[i].name, name, length) == 0 && slots[i].name[length] == '\0')
      return i;
  return -1;
}

bool tirx_op_def_has_segments(const tirx_op_def *def) {
  return count_variable_slots(def->operands) > 1 && !def->operand_sizes;
}

static MlirAttribute attribute_of(MlirOperation op, const char *name) {
  return mlirOperationGetDiscardableAttributeByName(op, mlirStringRefCreateFromCString(name));
}

// With at most one group of variable size, that group takes whatever the others leave.
static tirx_range range_without_segments(const tirx_value_slot *slots, intptr_t total, int group) {
  intptr_t variable_size = total - count_slots(slots) + 1;
  tirx_range range = {0, 0};
  for (int i = 0; i <= group; i++) {
    range.start += range.count;
    range.count = slots[i].arity == TIRX_ONE ? 1 : variable_size;
  }
  return range;
}

static void read_segments(const tirx_op_def *def, MlirOperation op, int32_t *out_sizes) {
  if (def->operand_sizes) {
    def->operand_sizes(op, out_sizes);
    return;
  }
  MlirAttribute sizes = attribute_of(op, TIRX_SEGMENT_SIZES);
  for (int i = count_slots(def->operands); i-- > 0;)
    out_sizes[i] = mlirDenseI32ArrayGetElement(sizes, i);
}

tirx_range tirx_op_operand_range(const tirx_op_def *def, MlirOperation op, int group) {
  if (count_variable_slots(def->operands) <= 1)
    return range_without_segments(def->operands, mlirOperationGetNumOperands(op), group);
  int32_t sizes[TIRX_MAX_GROUPS] = {0};
  read_segments(def, op, sizes);
  tirx_range range = {0, 0};
  for (int i = 0; i <= group; i++) {
    range.start += range.count;
    range.count = sizes[i];
  }
  return range;
}

tirx_range tirx_op_result_range(const tirx_op_def *def, MlirOperation op, int group) {
  return range_without_segments(def->results, mlirOperationGetNumResults(op), group);
}

tirx_range tirx_op_operand_group(MlirOperation op, const char *name) {
  const tirx_op_def *def = tirx_op_definition(op);
  int group = def ? tirx_slots_find(def->operands, name, strlen(name)) : -1;
  return group < 0 ? (tirx_range){0, 0} : tirx_op_operand_range(def, op, group);
}

MlirValue tirx_op_named_operand(MlirOperation op, const char *name) {
  tirx_range range = tirx_op_operand_group(op, name);
  return range.count ? mlirOperationGetOperand(op, range.start) : (MlirValue){NULL};
}

// An op's operands or its results, so that one check serves both.
typedef struct {
  const char *noun;
  const tirx_value_slot *slots;
  intptr_t total;
  tirx_range (*range)(const tirx_op_def *def, MlirOperation op, int group);
  MlirValue (*value)(MlirOperation op, intptr_t position);
} side;

static side operands_of(const tirx_op_def *def, MlirOperation op) {
  return (side){"operand", def->operands, mlirOperationGetNumOperands(op), tirx_op_operand_range,
                mlirOperationGetOperand};
}

static side results_of(const tirx_op_def *def, MlirOperation op) {
  return (side){"result", def->results, mlirOperationGetNumResults(op), tirx_op_result_range,
                mlirOperationGetResult};
}

static bool verify_segments(const tirx_op_def *def, MlirOperation op, side operands) {
  MlirAttribute written = attribute_of(op, TIRX_SEGMENT_SIZES);
  int groups = count_slots(operands.slots);
  if (!def->operand_sizes &&
      (mlirAttributeIsNull(written) || !mlirAttributeIsADenseI32Array(written) ||
       mlirDenseArrayGetNumElements(written) != groups))
    return tirx_emit_op_error(op, "needs '%s', an array<i32> of %d sizes", TIRX_SEGMENT_SIZES,
                              groups);
  int32_t sizes[TIRX_MAX_GROUPS] = {0};
  read_segments(def, op, sizes);
  intptr_t sum = 0;
  for (int i = 0; i < groups; i++) {
    const tirx_value_slot *slot = &operands.slots[i];
    int32_t size = sizes[i];
    if (size < (slot->arity == TIRX_ONE) || (size > 1 && slot->arity != TIRX_VARIADIC))
      return tirx_emit_op_error(op, "cannot have %d operands for '%s'", size, slot->name);
    sum += size;
  }
  return sum == operands.total ||
         tirx_emit_op_error(op, "has %td operands, but its groups need %td", operands.total, sum);
}

static bool verify_count(const tirx_op_def *def, MlirOperation op, side values) {
  int variable = count_variable_slots(values.slots);
  if (variable > 1)
    return verify_segments(def, op, values);
  intptr_t most = count_slots(values.slots), least = most - variable;
  for (int i = count_slots(values.slots); i-- > 0;)
    if (values.slots[i].arity == TIRX_VARIADIC)
      most = INTPTR_MAX;
  if (values.total >= least && values.total <= most)
    return true;
  bool few = values.total < least;
  intptr_t bound = few ? least : most;
  const char *qualifier = few ? "at least " : "at most ";
  return tirx_emit_op_error(op, "takes %s%td %s%s, not %td", variable ? qualifier : "", bound,
                            values.noun, bound == 1 ? "" : "s", values.total);
}

static bool verify_kinds(const tirx_op_def *def, MlirOperation op, side values) {
  for (int group = 0; group < count_slots(values.slots); group++) {
    const tirx_value_slot *slot = &values.slots[group];
    tirx_range range = values.range(def, op, group);
    for (intptr_t i = 0; slot->kind && i < range.count; i++) {
      MlirType type = mlirValueGetType(values.value(op, range.start + i));
      if (!slot->kind->accepts(type))
        return tirx_emit_op_error(op, "%s '%s' must be %s, not %s", values.noun, slot->name,
                                  slot->kind->summary, tirx_type_text(type).text);
    }
  }
  return true;
}

// Checks the groups whose type follows from another's. One source value types them all; several
// type them one for one.
static bool verify_derived_types(const tirx_op_def *def, MlirOperation op, side values) {
  for (int group = 0; group < count_slots(values.slots); group++) {
    const tirx_value_slot *slot = &values.slots[group];
    if (!slot->type_of)
      continue;
    size_t length = strlen(slot->type_of);
    bool from_operand = tirx_slots_find(def->operands, slot->type_of, length) >= 0;
    side source = from_operand ? operands_of(def, op) : results_of(def, op);
    int source_group = tirx_slots_find(source.slots, slot->type_of, length);
    if (source_group < 0)
      return tirx_emit_op_error(op, "has no group '%s' in its table row", slot->type_of);
    tirx_range from = source.range(def, op, source_group), range = values.range(def, op, group);
    bool paired = source.slots[source_group].arity != TIRX_ONE;
    if (paired && from.count != range.count)
      return tirx_emit_op_error(op, "needs one '%s' for each '%s'", slot->name, slot->type_of);
    for (intptr_t i = 0; i < range.count; i++) {
      MlirType origin = mlirValueGetType(source.value(op, from.start + (paired ? i : 0)));
      MlirType wanted = slot->derive ? slot->derive(origin) : origin;
      MlirType type = mlirValueGetType(values.value(op, range.start + i));
      if (mlirTypeIsNull(wanted))
        return tirx_emit_op_error(op, "cannot have '%s' when '%s' is %s", slot->name, slot->type_of,
                                  tirx_type_text(origin).text);
      if (!mlirTypeEqual(type, wanted))
        return tirx_emit_op_error(op, "%s '%s' must be %s to suit '%s', not %s", values.noun,
                                  slot->name, tirx_type_text(wanted).text, slot->type_of,
                                  tirx_type_text(type).text);
    }
  }
  return true;
}

static bool kind_accepts(const tirx_attribute_kind *kind, MlirAttribute value) {
  if (!kind->keywords)
    return kind->accepts(value);
  for (const char *const *word = kind->keywords; *word && mlirAttributeIsAString(value); word++)
    if (mlirStringRefEqual(mlirStringAttrGetValue(value), mlirStringRefCreateFromCString(*word)))
      return true;
  return false;
}

tirx_short_text tirx_attribute_kind_text(const tirx_attribute_kind *kind) {
  tirx_short_text result;
  size_t used = (size_t)snprintf(result.text, sizeof result.text, "%s",
                                 kind->keywords ? "one of" : kind->summary);
  for (int i = 0; kind->keywords && kind->keywords[i] && used < sizeof result.text; i++)
    used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s %s", i ? "," : "",
                             kind->keywords[i]);
  return result;
}

static bool verify_attributes(const tirx_op_def *def, MlirOperation op) {
  for (int i = 0; i < TIRX_MAX_ATTRIBUTES && def->attributes[i].name; i++) {
    const tirx_attribute_slot *slot = &def->attributes[i];
    MlirAttribute value = attribute_of(op, slot->name);
    if (mlirAttributeIsNull(value)) {
      if (slot->arity == TIRX_ONE)
        return tirx_emit_op_error(op, "needs the attribute '%s'", slot->name);
    } else if (slot->kind && !kind_accepts(slot->kind, value)) {
      return tirx_emit_op_error(op, "attribute '%s' must be %s, not %s", slot->name,
                                tirx_attribute_kind_text(slot->kind).text,
                                tirx_attribute_text(value).text);
    }
  }
  return true;
}

static bool is_named(MlirOperation op, const char *name) {
  return !mlirOperationIsNull(op) && mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)),
                                                        mlirStringRefCreateFromCString(name));
}

static bool verify_regions(const tirx_op_def *def, MlirOperation op) {
  intptr_t count = 0;
  while (count < TIRX_MAX_REGIONS && def->regions[count])
    count++;
  if (mlirOperationGetNumRegions(op) != count)
    return tirx_emit_op_error(op, "takes %td region%s, not %td", count, count == 1 ? "" : "s",
                              mlirOperationGetNumRegions(op));
  for (intptr_t i = 0; i < count; i++) {
    MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, i));
    if (mlirBlockIsNull(block) || !mlirBlockIsNull(mlirBlockGetNextInRegion(block)))
      return tirx_emit_op_error(op, "region '%s' must have exactly one block", def->regions[i]);
    if (def->terminator && !is_named(tirx_block_last_op(block), def->terminator))
      return tirx_emit_op_error(op, "region '%s' must end with '%s'", def->regions[i],
                                def->terminator);
  }
  return true;
}

static bool verify_position(const tirx_op_def *def, MlirOperation op) {
  if (mlirOperationGetNumSuccessors(op))
    return tirx_emit_op_error(op, "takes no successors");
  if (def->parent && !is_named(mlirOperationGetParentOperation(op), def->parent))
    return tirx_emit_op_error(op, "must be directly inside '%s'", def->parent);
  if ((def->traits & TIRX_TRAIT_TERMINATOR) && !mlirBlockIsNull(mlirOperationGetBlock(op)) &&
      !mlirOperationIsNull(mlirOperationGetNextInBlock(op)))
    return tirx_emit_op_error(op, "must be the last op of its block");
  return true;
}

bool tirx_op_verify_signature(const tirx_op_def *def, MlirOperation op) {
  side operands = operands_of(def, op), results = results_of(def, op);
  return verify_count(def, op, operands) && verify_count(def, op, results) &&
         verify_kinds(def, op, operands) && verify_kinds(def, op, results) &&
         verify_derived_types(def, op, operands) && verify_derived_types(def, op, results) &&
         verify_attributes(def, op) && verify_regions(def, op) && verify_position(def, op);
}

static void report_side(const tirx_op_def *def, MlirOperation op, side values,
                        tirx_effect_callback callback, void *user_data) {
  for (int group = 0; group < TIRX_MAX_GROUPS && values.slots[group].name; group++) {
    unsigned effects = values.slots[group].effects;
    tirx_range range = effects ? values.range(def, op, group) : (tirx_range){0, 0};
    for (intptr_t i = 0; i < range.count; i++) {
      MlirValue value = values.value(op, range.start + i);
      if (!mlirTypeIsATensor(mlirValueGetType(value)))
        callback(effects, value, user_data);
    }
  }
}

void tirx_op_report_effects(const tirx_op_def *def, MlirOperation op, tirx_effect_callback callback,
                            void *user_data) {
  report_side(def, op, operands_of(def, op), callback, user_data);
  report_side(def, op, results_of(def, op), callback, user_data);
  if (def->effects)
    callback(def->effects, (MlirValue){NULL}, user_data);
  if (def->more_effects)
    def->more_effects(op, callback, user_data);
}
