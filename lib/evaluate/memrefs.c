// Allocations, and views of them.

#include "evaluate/evaluator.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

static int64_t static_size(MlirOperation op, int axis) {
  return mlirShapedTypeGetDimSize(tirx_type(tirx_result(op, 0)), axis);
}

static void allocate(tirx_evaluator *e, MlirOperation op) {
  tirx_datum *buffer = tirx_output(e, op);
  for (int axis = 0, next_operand = 0; axis < buffer->rank; ++axis)
    if (static_size(op, axis) == mlirShapedTypeGetDynamicSize())
      buffer->sizes[axis] = tirx_input_integer(e, op, next_operand++);
  tirx_datum_store_in(e, op, tirx_result(op, 0), NULL);
}

static void deallocate(tirx_evaluator *e, MlirOperation op) { (void)e, (void)op; }

static void dimension(tirx_evaluator *e, MlirOperation op) {
  int64_t axis = tirx_input_integer(e, op, 1);
  if (axis < 0 || axis >= tirx_input(e, op, 0)->rank)
    tirx_cannot_evaluate(e, op, "there is no such dimension");
  tirx_output(e, op)->cells->integer = tirx_input(e, op, 0)->sizes[axis];
}

// Nothing here is read in vectors, so the path that assumes nothing will do.
static void is_aligned(tirx_evaluator *e, MlirOperation op) {
  tirx_output(e, op)->cells->integer = 0;
}

// The result, as a copy of the source but for its rank.
static tirx_datum *start_view(tirx_evaluator *e, MlirOperation op) {
  tirx_datum *view = tirx_output(e, op);
  int rank = view->rank;
  *view = *tirx_input(e, op, 0);
  view->rank = rank;
  return view;
}

static void same_view(tirx_evaluator *e, MlirOperation op) { start_view(e, op); }

// Accesses are checked against a view's sizes, so this keeps them all within the storage.
static void check_view(tirx_evaluator *e, MlirOperation op, const tirx_datum *view) {
  int64_t ends[] = {view->offset, view->offset};
  bool is_wrong = false, is_empty = false;
  for (int axis = 0; axis < view->rank; ++axis) {
    int64_t reach = 0;
    is_empty |= !view->sizes[axis];
    is_wrong |= view->sizes[axis] < 0 ||
                __builtin_mul_overflow(view->sizes[axis] - 1, view->strides[axis], &reach) ||
                __builtin_add_overflow(ends[reach > 0], reach, &ends[reach > 0]);
  }
  if (is_wrong || (!is_empty && (ends[0] < 0 || ends[1] >= view->count)))
    tirx_fail(e->run, op, "'%s' reaches outside its source", tirx_op_name(op));
}

static int64_t wrapping_product(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a * (uint64_t)b);
}

typedef struct {
  int64_t offsets[TIRX_DATUM_MAX_RANK], sizes[TIRX_DATUM_MAX_RANK], strides[TIRX_DATUM_MAX_RANK];
} window;

static window window_of(tirx_evaluator *e, MlirOperation op) {
  window part = {0};
  intptr_t next_operand = 1;
  tirx_mixed_list(e, op, "static_offsets", &next_operand, part.offsets);
  tirx_mixed_list(e, op, "static_sizes", &next_operand, part.sizes);
  tirx_mixed_list(e, op, "static_strides", &next_operand, part.strides);
  return part;
}

static void subview(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *source = tirx_input(e, op, 0);
  tirx_datum *view = start_view(e, op);
  window part = window_of(e, op);
  for (int axis = 0, kept = 0; axis < source->rank; ++axis) {
    view->offset = (int64_t)((uint64_t)view->offset +
                             (uint64_t)wrapping_product(part.offsets[axis], source->strides[axis]));
    // Only a dimension of size 1 can be dropped, and which of several does not matter.
    if (kept == view->rank ||
        mlirDenseI64ArrayGetElement(tirx_attr(op, "static_sizes"), axis) != static_size(op, kept))
      continue;
    view->sizes[kept] = part.sizes[axis];
    view->strides[kept++] = wrapping_product(part.strides[axis], source->strides[axis]);
  }
  check_view(e, op, view);
}

static void require_declared_layout(tirx_evaluator *e, MlirOperation op) {
  if (tirx_input(e, op, 0)->is_repacked)
    tirx_cannot_evaluate(e, op, "it depends on the layout of a buffer that is not dense");
}

static void reinterpret(tirx_evaluator *e, MlirOperation op) {
  require_declared_layout(e, op);
  tirx_datum *view = start_view(e, op);
  window whole = window_of(e, op);
  view->offset = whole.offsets[0];
  for (int axis = 0; axis < view->rank; ++axis) {
    view->sizes[axis] = whole.sizes[axis];
    view->strides[axis] = whole.strides[axis];
  }
  check_view(e, op, view);
}

static void metadata(tirx_evaluator *e, MlirOperation op) {
  require_declared_layout(e, op);
  const tirx_datum *source = tirx_input(e, op, 0);
  tirx_datum *base = start_view(e, op);
  base->offset = 0;
  tirx_datum_of(e, tirx_result(op, 1))->cells->integer = source->offset;
  for (int axis = 0; axis < source->rank; ++axis) {
    tirx_datum_of(e, tirx_result(op, 2 + axis))->cells->integer = source->sizes[axis];
    tirx_datum_of(e, tirx_result(op, 2 + source->rank + axis))->cells->integer =
        source->strides[axis];
  }
}

static void transpose(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *source = tirx_input(e, op, 0);
  tirx_datum *view = start_view(e, op);
  MlirAffineMap permutation = mlirAffineMapAttrGetValue(tirx_attr(op, "permutation"));
  for (int axis = 0; axis < view->rank; ++axis) {
    intptr_t from = mlirAffineDimExprGetPosition(mlirAffineMapGetResult(permutation, axis));
    view->sizes[axis] = source->sizes[from];
    view->strides[axis] = source->strides[from];
  }
}

static int group_size(MlirOperation op, int group) {
  return (int)mlirArrayAttrGetNumElements(
      mlirArrayAttrGetElement(tirx_attr(op, "reassociation"), group));
}

static void expand(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *source = tirx_input(e, op, 0);
  tirx_datum *view = start_view(e, op);
  tirx_mixed_list(e, op, "static_output_shape", &(intptr_t){1}, view->sizes);
  for (int group = source->rank, axis = view->rank; group--;) {
    int64_t stride = source->strides[group];
    for (int left = group_size(op, group); left--;) {
      view->strides[--axis] = stride;
      stride = wrapping_product(stride, view->sizes[axis]);
    }
  }
  check_view(e, op, view);
}

static void collapse(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *source = tirx_input(e, op, 0);
  tirx_datum *view = start_view(e, op);
  bool is_even = true, is_empty = false;
  for (int group = view->rank, axis = source->rank; group--;) {
    int64_t count = 1, stride = 1;
    for (int left = group_size(op, group); left--;) {
      --axis;
      stride = count == 1 ? source->strides[axis] : stride;
      is_even &=
          source->sizes[axis] == 1 || source->strides[axis] == wrapping_product(stride, count);
      count = wrapping_product(count, source->sizes[axis]);
    }
    view->sizes[group] = count;
    view->strides[group] = stride;
    is_empty |= !count;
  }
  if (!is_even && !is_empty)
    tirx_cannot_evaluate(e, op, "it merges dimensions that are not contiguous");
  check_view(e, op, view);
}

const tirx_rule tirx_memref_rules[] = {
    {"memref.alloc", allocate},
    {"memref.assume_alignment", same_view},
    {"memref.cast", same_view},
    {"memref.collapse_shape", collapse},
    {"memref.dealloc", deallocate},
    {"memref.dim", dimension},
    {"memref.expand_shape", expand},
    {"memref.extract_strided_metadata", metadata},
    {"memref.reinterpret_cast", reinterpret},
    {"memref.subview", subview},
    {"memref.transpose", transpose},
    {"tile.is_aligned", is_aligned},
    {"tile.result", allocate},
    {0},
};
