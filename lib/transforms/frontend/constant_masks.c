#include "transforms/frontend/constant_masks.h"

#include "dialects/tile/tile.h"
#include "transforms/frontend/tensor_builder.h"

#include <string.h>

// A constant with one or two dimensions that are longer than 1.
typedef struct {
  MlirAttribute value;
  MlirType element;
  const char *bytes; // Null if the elements are packed bits.
  int long_count, long_dimensions[2];
  int64_t rows, columns;
  int64_t offsets[TIRX_MAX_LOOPS]; // Of the slice.
} table;

static bool read_table(MlirValue tensor, table *out) {
  MlirType type = tirx_type(tensor);
  *out = (table){tirx_value_constant(tensor), tirx_element(type), .rows = 1, .columns = 1};
  if (!out->value.ptr || tirx_rank(tensor) > TIRX_MAX_LOOPS || tirx_is_uniform(tensor) ||
      !(mlirTypeIsAInteger(out->element) || mlirTypeIsAFloat(out->element)))
    return false;
  for (int d = 0; d < tirx_rank(tensor); ++d) {
    int64_t size = mlirShapedTypeGetDimSize(type, d);
    if (size == 1)
      continue;
    if (size < 1 || size > INT32_MAX || out->long_count == 2)
      return false;
    out->long_dimensions[out->long_count++] = d;
    out->rows = out->columns;
    out->columns = size;
  }
  if (out->long_count == 0 || !tirx_type_is_element(out->element))
    return false;
  if (mlirAttributeIsADenseResourceElements(out->value)) {
    MlirStringRef blob = tirx_resource_bytes(out->value);
    out->bytes = blob.data;
    return (int64_t)blob.length / tirx_element_bytes(type) == out->rows * out->columns;
  }
  if (!mlirAttributeIsADenseElements(out->value))
    return false;
  if (!mlirTypeIsAInteger(out->element) || mlirIntegerTypeGetWidth(out->element) > 1)
    out->bytes = mlirDenseElementsAttrGetRawData(out->value);
  return true;
}

static uint64_t bits_at(const table *t, int64_t row, int64_t column) {
  int64_t position = row * t->columns + column, width = tirx_element_bytes(t->element);
  uint64_t bits = 0;
  if (!t->bytes)
    return mlirDenseElementsAttrGetBoolValue(t->value, position);
  memcpy(&bits, t->bytes + position * width, (size_t)width);
  return bits;
}

static MlirValue element_of(tirx_builder *b, const table *t, uint64_t bits) {
  if (mlirTypeIsAInteger(t->element))
    return tirx_int(b, t->element, (int64_t)bits);
  MlirAttribute one = mlirDenseElementsAttrRawBufferGet(
      tirx_tile_type(&(tirx_shape){0}, t->element), (size_t)tirx_element_bytes(t->element), &bits);
  return tirx_constant(b, mlirDenseElementsAttrGetSplatValue(one));
}

static bool counts_up(const table *t) {
  if (t->long_count != 1 || !mlirTypeIsAInteger(t->element))
    return false;
  uint64_t mask = UINT64_MAX >> (64 - mlirIntegerTypeGetWidth(t->element));
  for (int64_t i = 1; i < t->columns; ++i)
    if (bits_at(t, 0, i) != ((bits_at(t, 0, 0) + (uint64_t)i) & mask))
      return false;
  return true;
}

// Runs of diagonals, each of one value. A diagonal's number is its column less its row.
typedef struct {
  int count;
  int64_t starts[3];
  uint64_t bits[3];
} bands;

static bool find_bands(const table *t, bands *out) {
  *out = (bands){0};
  for (int64_t diagonal = 1 - t->rows; t->long_count == 2 && diagonal < t->columns; ++diagonal) {
    uint64_t bits = bits_at(t, tirx_max(-diagonal, 0), tirx_max(diagonal, 0));
    if (out->count > 0 && bits == out->bits[out->count - 1])
      continue;
    if (out->count == 3)
      return false;
    out->starts[out->count] = diagonal;
    out->bits[out->count++] = bits;
  }
  for (int64_t row = 1; row < t->rows; ++row)
    for (int64_t column = 1; column < t->columns; ++column)
      if (bits_at(t, row, column) != bits_at(t, row - 1, column - 1))
        return false;
  return out->count > 0;
}

static MlirValue position_along(tirx_open_generic *generic, const table *t, int which) {
  int d = t->long_dimensions[which];
  return tirx_add_by(&generic->body, generic->indices[d], t->offsets[d]);
}

static bool find_offsets(MlirOperation slice, table *t) {
  int rank = tirx_rank(tirx_operand(slice, 0));
  bool is_plain = rank == tirx_rank(tirx_result(slice, 0));
  for (int d = 0; d < rank; ++d) {
    t->offsets[d] = mlirDenseI64ArrayGetElement(tirx_attr(slice, "static_offsets"), d);
    is_plain &= t->offsets[d] >= 0 &&
                mlirDenseI64ArrayGetElement(tirx_attr(slice, "static_strides"), d) == 1;
  }
  return is_plain;
}

MlirValue tirx_compute_constant(tirx_run *run, MlirValue tensor) {
  MlirOperation op = tirx_definition(tensor);
  bool is_slice = tirx_is(op, "tensor.extract_slice");
  table t;
  bands found = {0};
  if (!tirx_is_tile(tensor) || !read_table(is_slice ? tirx_operand(op, 0) : tensor, &t) ||
      (is_slice && !find_offsets(op, &t)) || !(counts_up(&t) || find_bands(&t, &found)))
    return (MlirValue){0};
  tirx_builder b = tirx_after(run, op);
  tirx_values sizes = tirx_operands(run->arena, op, is_slice);
  tirx_open_generic generic = tirx_generic_open_indexed(
      &b, tirx_value(&b, "tensor.empty", tirx_type(tensor), sizes.count, sizes.items));
  tirx_builder *body = &generic.body;
  if (found.count == 0)
    return tirx_generic_close(
        &generic, tirx_add(body, tirx_cast(body, position_along(&generic, &t, 0), t.element),
                           element_of(body, &t, bits_at(&t, 0, 0))));
  MlirValue diagonal =
      tirx_sub(body, position_along(&generic, &t, 1), position_along(&generic, &t, 0));
  MlirValue element = element_of(body, &t, found.bits[0]);
  for (int i = 1; i < found.count; ++i)
    element = tirx_select(body, tirx_compare_to(body, TIRX_SGE, diagonal, found.starts[i]),
                          element_of(body, &t, found.bits[i]), element);
  return tirx_generic_close(&generic, element);
}
