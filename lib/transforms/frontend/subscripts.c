#include "transforms/frontend/subscripts.h"

typedef const tirx_formula *formula;

static int64_t size_of(MlirValue tensor, int dimension) {
  return mlirShapedTypeGetDimSize(tirx_type(tensor), dimension);
}

// The dimensions of `fine` from `first` to before `end` are one dimension of the other tensor.
typedef struct {
  MlirValue fine;
  int first, end;
} dimension_group;

// Or any, if all have the size 1. It is -1 if several are longer.
static int only_long_dimension(dimension_group group) {
  int only = group.first;
  for (int d = group.first + 1; d < group.end; ++d) {
    if (size_of(group.fine, d) != 1 && size_of(group.fine, only) != 1)
      return -1;
    only = size_of(group.fine, d) != 1 ? d : only;
  }
  return only;
}

static formula linearize(tirx_formulas *pool, dimension_group group, const formula *subscripts) {
  tirx_formula sum = {TIRX_FORMULA_INDEX, mlirIndexTypeGet(pool->run->context)};
  for (int d = group.first; d < group.end; ++d)
    for (int axis = 0; axis < pool->axis_count; ++axis) {
      int64_t size = size_of(group.fine, d), *stride = &sum.strides[axis];
      if (subscripts[d]->kind != TIRX_FORMULA_INDEX ||
          (*stride && (size <= 0 || __builtin_mul_overflow(*stride, size, stride))))
        return NULL;
      *stride += subscripts[d]->strides[axis];
    }
  return tirx_formula_make(pool, sum);
}

// Splits the axis that runs across a multiple of `unit` in the index.
static bool split_at(tirx_formulas *pool, formula index, int64_t unit) {
  for (int axis = 0; axis < pool->axis_count; ++axis) {
    int64_t stride = index->strides[axis], extent = pool->extents[axis];
    if (stride == 0 || stride % unit == 0 ||
        (stride < unit && !mlirShapedTypeIsDynamicSize(extent) && extent <= unit / stride))
      continue;
    return unit % stride == 0 && tirx_formulas_split_axis(pool, axis, unit / stride);
  }
  return true;
}

static bool delinearize(tirx_formulas *pool, dimension_group group, formula index, formula *out) {
  if (index->kind != TIRX_FORMULA_INDEX)
    return false;
  int outer = group.first;
  while (outer < group.end - 1 && size_of(group.fine, outer) == 1)
    out[outer++] = tirx_formula_axis(pool, TIRX_NO_LOOP);
  int64_t unit = 1;
  for (int d = group.end - 1; d >= outer; --d) {
    int64_t size = size_of(group.fine, d), next = 1;
    if (d > outer && (size <= 0 || __builtin_mul_overflow(unit, size, &next) || next <= 0 ||
                      !split_at(pool, index, next)))
      return false;
    tirx_formula part = {TIRX_FORMULA_INDEX, index->type};
    for (int axis = 0; axis < pool->axis_count; ++axis)
      if (index->strides[axis] >= unit && (d == outer || index->strides[axis] < next))
        part.strides[axis] = index->strides[axis] / unit;
    out[d] = tirx_formula_make(pool, part);
    unit = next;
  }
  return true;
}

bool tirx_cross_reshape(tirx_formulas *pool, MlirOperation op, bool is_forward, const formula *from,
                        formula *out) {
  MlirValue target = is_forward ? tirx_result(op, 0) : tirx_operand(op, 0);
  bool is_cast = tirx_is(op, "tensor.cast"), expands = tirx_is(op, "tensor.expand_shape");
  for (int d = 0; d < tirx_rank(target); ++d)
    out[d] = is_cast ? from[d] : tirx_formula_axis(pool, TIRX_NO_LOOP);
  MlirAttribute groups = tirx_attr(op, "reassociation");
  dimension_group group = {expands ? tirx_result(op, 0) : tirx_operand(op, 0)};
  for (intptr_t i = 0; !is_cast && i < mlirArrayAttrGetNumElements(groups); ++i) {
    group.first = group.end;
    group.end += (int)mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, i));
    int only = only_long_dimension(group);
    if (only >= 0)
      out[expands != is_forward ? i : only] = from[expands != is_forward ? only : i];
    else if (expands != is_forward)
      out[i] = linearize(pool, group, from);
    else if (!delinearize(pool, group, from[i], out))
      return false;
  }
  for (int d = 0; d < tirx_rank(target); ++d)
    if (!out[d])
      return false;
  return true;
}
