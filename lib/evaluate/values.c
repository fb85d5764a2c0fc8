// The storage of values.

#include "evaluate/evaluator.h"

#include <string.h>

static const int64_t max_cells = INT64_C(1) << 32;

bool tirx_datum_pack(tirx_datum *datum) {
  datum->count = 1;
  for (int axis = datum->rank; axis--;) {
    datum->strides[axis] = datum->count;
    if (datum->sizes[axis] < 0 ||
        __builtin_mul_overflow(datum->count, datum->sizes[axis], &datum->count))
      return false;
  }
  return datum->count <= max_cells;
}

static tirx_datum *create(tirx_evaluator *e, MlirValue value) {
  MlirOperation owner = tirx_definition(value).ptr
                            ? tirx_definition(value)
                            : mlirBlockGetParentOperation(tirx_defining_block(value));
  MlirType type = tirx_type(value), element = tirx_element(type);
  tirx_datum *datum = TIRX_NEW(e->run->arena, tirx_datum, 1);
  datum->is_memref = tirx_is_memref(value);
  datum->is_float = mlirTypeIsAFloat(element);
  datum->width = datum->is_float               ? (int)mlirFloatTypeGetWidth(element)
                 : mlirTypeIsAInteger(element) ? (int)mlirIntegerTypeGetWidth(element)
                 : mlirTypeIsAIndex(element)   ? 64
                                               : 0;
  bool is_ranked = datum->is_memref || tirx_is_tile(value);
  datum->rank = is_ranked ? (int)mlirShapedTypeGetRank(type) : 0;
  bool is_known = datum->width >= 1 && datum->width <= 64 && datum->rank <= TIRX_DATUM_MAX_RANK &&
                  is_ranked == mlirTypeIsAShaped(type);
  for (int axis = 0; is_known && axis < datum->rank; ++axis)
    datum->sizes[axis] = mlirShapedTypeGetDimSize(type, axis);
  if (!is_known || (!datum->is_memref && !tirx_datum_pack(datum)))
    tirx_fail(e->run, owner, "a value of type %s cannot be evaluated on the host",
              tirx_type_text(type).text);
  if (!datum->is_memref)
    datum->cells = TIRX_NEW(e->run->arena, tirx_cell, datum->count + 1);
  return datum;
}

tirx_datum *tirx_datum_of(tirx_evaluator *e, MlirValue value) {
  tirx_datum *datum = tirx_map_get(&e->data, value.ptr);
  if (!datum) {
    datum = create(e, value);
    tirx_map_set(e->run->arena, &e->data, value.ptr, datum);
  }
  return datum;
}

void tirx_datum_assign(tirx_datum *to, const tirx_datum *from) {
  if (to->is_memref)
    *to = *from;
  else
    memmove(to->cells, from->cells, (size_t)to->count * sizeof(tirx_cell));
}

void tirx_datum_fill(tirx_datum *tile, tirx_cell cell) {
  for (int64_t i = 0, count = tile->count; i < count; ++i)
    tile->cells[i] = cell;
}

void tirx_datum_store_in(tirx_evaluator *e, MlirOperation op, MlirValue memref, tirx_cell *cells) {
  tirx_datum *datum = tirx_datum_of(e, memref);
  if (!tirx_datum_pack(datum))
    tirx_cannot_evaluate(e, op, "a buffer has a negative size, or more than 2^32 elements");
  int64_t strides[TIRX_DATUM_MAX_RANK], offset, dynamic = mlirShapedTypeGetDynamicSize();
  datum->is_repacked = mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(
                           tirx_type(memref), strides, &offset)) ||
                       (offset && offset != dynamic);
  for (int axis = 0; !datum->is_repacked && axis < datum->rank; ++axis)
    datum->is_repacked = strides[axis] != dynamic && strides[axis] != datum->strides[axis];
  datum->cells = cells ? cells : TIRX_NEW(e->run->arena, tirx_cell, datum->count + 1);
  if (!cells)
    tirx_datum_fill(datum, (tirx_cell){.integer = -1});
}

int tirx_mixed_list(tirx_evaluator *e, MlirOperation op, const char *name, intptr_t *next_operand,
                    int64_t out_list[TIRX_DATUM_MAX_RANK]) {
  MlirAttribute list = tirx_attr(op, name);
  intptr_t count = mlirDenseArrayGetNumElements(list);
  if (count > TIRX_DATUM_MAX_RANK)
    tirx_cannot_evaluate(e, op, "it has more than 16 dimensions");
  for (intptr_t i = 0; i < count; ++i) {
    out_list[i] = mlirDenseI64ArrayGetElement(list, i);
    if (out_list[i] == mlirShapedTypeGetDynamicSize())
      out_list[i] = tirx_input_integer(e, op, (*next_operand)++);
  }
  return (int)count;
}

int tirx_spanned_axis(MlirOperation op, int d, int count, int rank) {
  MlirAttribute dims = tirx_attr(op, "dims");
  return dims.ptr ? (int)mlirDenseI64ArrayGetElement(dims, d) : rank - count + d;
}

void tirx_copy_cells(int rank, const int64_t *sizes, tirx_cell *to, const int64_t *to_strides,
                     const tirx_cell *from, const int64_t *from_strides) {
  if (!rank) {
    *to = *from;
    return;
  }
  int64_t size = *sizes, to_stride = *to_strides, from_stride = *from_strides;
  for (int64_t i = 0; i < size; ++i) {
    if (rank == 1)
      to[i * to_stride] = from[i * from_stride];
    else
      tirx_copy_cells(rank - 1, sizes + 1, to + i * to_stride, to_strides + 1,
                      from + i * from_stride, from_strides + 1);
  }
}
