// Constant scalars, tiles and globals.

#include "evaluate/evaluator.h"

#include <string.h>

tirx_cell tirx_cell_of(MlirAttribute number, const tirx_datum *like) {
  if (mlirAttributeIsAFloat(number))
    return (tirx_cell){.real = mlirFloatAttrGetValueDouble(number)};
  int64_t value = mlirIntegerAttrGetValueInt(number);
  return like->is_float ? (tirx_cell){.real = (double)value}
                        : (tirx_cell){.integer = tirx_sign_extend((uint64_t)value, like->width)};
}

// `single` is the type of a tensor with one such element, through which MLIR reads narrow floats.
static tirx_cell decode(const char *bytes, size_t size, MlirType single, const tirx_datum *like) {
  tirx_cell cell = {.integer = 0};
  memcpy(&cell, bytes, size);
  if (!like->is_float)
    return (tirx_cell){.integer = tirx_sign_extend((uint64_t)cell.integer, like->width)};
  if (like->width == 64)
    return cell;
  if (like->width == 32) {
    float value;
    memcpy(&value, bytes, sizeof value);
    return (tirx_cell){.real = value};
  }
  MlirAttribute one = mlirDenseElementsAttrRawBufferGet(single, size, bytes);
  return tirx_cell_of(mlirDenseElementsAttrGetSplatValue(one), like);
}

static void read_elements(tirx_evaluator *e, MlirOperation op, MlirAttribute value) {
  tirx_datum *out = tirx_output(e, op);
  MlirType element = tirx_element(tirx_type(tirx_result(op, 0)));
  size_t size = (size_t)tirx_element_bytes(element);
  bool is_dense = value.ptr && mlirAttributeIsADenseElements(value);
  if (is_dense && mlirDenseElementsAttrIsSplat(value)) {
    tirx_datum_fill(out, tirx_cell_of(mlirDenseElementsAttrGetSplatValue(value), out));
    return;
  }
  if (!is_dense && !(value.ptr && mlirAttributeIsADenseResourceElements(value) &&
                     tirx_resource_bytes(value).length == (size_t)out->count * size))
    tirx_cannot_evaluate(e, op, "its elements are not in the file");
  const char *bytes =
      is_dense ? mlirDenseElementsAttrGetRawData(value) : tirx_resource_bytes(value).data;
  MlirType single = tirx_tile_type(&(tirx_shape){0}, element);
  for (int64_t i = 0; i < out->count; ++i)
    out->cells[i] = is_dense && out->width == 1
                        ? (tirx_cell){.integer = -mlirDenseElementsAttrGetBoolValue(value, i)}
                        : decode(bytes + (size_t)i * size, size, single, out);
}

// Nothing overwrites a constant, so it is read the first time only.
static bool is_new(tirx_evaluator *e, MlirOperation op) {
  return !tirx_map_get(&e->data, tirx_result(op, 0).ptr);
}

static void constant(tirx_evaluator *e, MlirOperation op) {
  if (!is_new(e, op))
    return;
  if (tirx_is_tile(tirx_result(op, 0)))
    read_elements(e, op, tirx_attr(op, "value"));
  else
    *tirx_output(e, op)->cells = tirx_cell_of(tirx_attr(op, "value"), tirx_output(e, op));
}

static void global(tirx_evaluator *e, MlirOperation op) {
  if (!is_new(e, op))
    return;
  tirx_datum_store_in(e, op, tirx_result(op, 0), NULL);
  MlirOperation definition = tirx_symbol_lookup(e->run->module, tirx_attr(op, "name"));
  read_elements(e, op, tirx_attr(definition, "initial_value"));
}

static void any_value(tirx_evaluator *e, MlirOperation op) { tirx_output(e, op); }

const tirx_rule tirx_constant_rules[] = {
    {"arith.constant", constant},
    {"memref.get_global", global},
    {"ub.poison", any_value},
    {0},
};
