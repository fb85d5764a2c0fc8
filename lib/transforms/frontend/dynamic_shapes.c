#include "transforms/frontend/dynamic_shapes.h"

// A number; or an index value; or a dimension of a tensor.
typedef struct {
  MlirValue value;
  int64_t number;
} size;

enum { OWN_VALUE = -1 };

static size size_of_value(MlirValue value) {
  MlirOperation op = tirx_definition(value);
  int64_t number;
  if (tirx_is_integer_constant(value, &number))
    return (size){.number = number};
  if (tirx_is(op, "tensor.dim") && tirx_is_tile(tirx_operand(op, 0)) &&
      tirx_is_integer_constant(tirx_operand(op, 1), &number) && number >= 0 &&
      number < tirx_rank(tirx_operand(op, 0)))
    return (size){tirx_operand(op, 0), number};
  return (size){value, OWN_VALUE};
}

static int count_dynamic(MlirType type, int64_t end) {
  int count = 0;
  for (int d = 0; d < end; ++d)
    count += mlirShapedTypeIsDynamicDim(type, d);
  return count;
}

static size size_of_dimension(MlirValue tensor, int64_t dimension) {
  MlirType type = tirx_type(tensor);
  if (!mlirShapedTypeIsDynamicDim(type, dimension))
    return (size){.number = mlirShapedTypeGetDimSize(type, dimension)};
  MlirOperation op = tirx_definition(tensor);
  for (; tirx_is_generic(op); op = tirx_definition(tensor))
    tensor = tirx_operand(op, tirx_generic_input_count(op) + mlirOpResultGetResultNumber(tensor));
  if (tirx_is(op, "tensor.expand_shape")) {
    int64_t number;
    MlirValue stated = tirx_expanded_size(op, dimension, &number);
    return stated.ptr ? size_of_value(stated) : (size){.number = number};
  }
  bool has_source = tirx_is(op, "tensor.splat");
  if (has_source || tirx_is(op, "tensor.empty"))
    return size_of_value(tirx_operand(op, has_source + count_dynamic(type, dimension)));
  return (size){tensor, dimension};
}

static bool is_same_size(size left, size right) {
  return tirx_same(left.value, right.value) && left.number == right.number;
}

//===-- Broadcasts --------------------------------------------------------------------------===//

MlirOperation tirx_broadcast_index(MlirOperation extract, int dimension) {
  MlirOperation op = tirx_definition(tirx_operand(extract, dimension + 1));
  if (tirx_is(op, "arith.select")) {
    MlirOperation test = tirx_definition(tirx_operand(op, 0));
    if (!tirx_is(test, "arith.cmpi") || tirx_integer(test, "predicate", 0) != TIRX_EQ ||
        !tirx_equals(tirx_operand(test, 1), 1) || !tirx_equals(tirx_operand(op, 1), 0))
      return (MlirOperation){0};
    op = tirx_definition(tirx_operand(op, 2));
  }
  return tirx_is(op, "linalg.index") ? op : (MlirOperation){0};
}

static void drop_idle_broadcast(MlirOperation op) {
  if (tirx_result_count(op) != 1 || tirx_generic_reductions(op))
    return;
  MlirValue result = tirx_result(op, 0);
  MlirOperation extract = tirx_definition(tirx_generic_yielded(op, 0));
  if (!tirx_is(extract, "tensor.extract") || tirx_parent(extract).ptr != op.ptr)
    return;
  MlirValue source = tirx_operand(extract, 0);
  if (tirx_is_defined_in(source, op) || !mlirTypeEqual(tirx_type(source), tirx_type(result)))
    return;
  for (int d = 0; d < tirx_rank(source); ++d) {
    size own = size_of_dimension(source, d);
    MlirValue subscript = tirx_operand(extract, d + 1);
    if (!own.value.ptr && own.number == 1 && tirx_equals(subscript, 0))
      continue;
    MlirOperation index = tirx_broadcast_index(extract, d), choice = tirx_definition(subscript);
    if (!index.ptr || !is_same_size(own, size_of_dimension(result, d)) ||
        tirx_integer(index, "dim", 0) != tirx_generic_loop_at(op, tirx_generic_input_count(op), d))
      return;
    if (choice.ptr != index.ptr &&
        !is_same_size(own,
                      size_of_value(tirx_operand(tirx_definition(tirx_operand(choice, 0)), 0))))
      return;
  }
  mlirValueReplaceAllUsesOfWith(result, source);
}

//===-- Reshapes ----------------------------------------------------------------------------===//

// The tensor's type with all but its last `kept` dimensions as one.
static MlirType with_one_leading(MlirValue tensor, int kept) {
  int64_t shape[TIRX_MAX_LOOPS] = {1};
  int leading = tirx_rank(tensor) - kept;
  for (int d = 0; d < tirx_rank(tensor); ++d) {
    int64_t extent = mlirShapedTypeGetDimSize(tirx_type(tensor), d);
    if (d >= leading)
      shape[d - leading + 1] = extent;
    else if (extent < 0 || shape[0] < 0 || __builtin_mul_overflow(shape[0], extent, shape))
      shape[0] = mlirShapedTypeGetDynamicSize();
  }
  return mlirRankedTensorTypeGet(kept + 1, shape, tirx_element(tirx_type(tensor)),
                                 mlirAttributeGetNull());
}

static void group_leading(MlirOperation reshape, int rank, int kept) {
  MlirContext context = mlirOperationGetContext(reshape);
  MlirAttribute dimensions[TIRX_MAX_LOOPS], groups[TIRX_MAX_LOOPS];
  for (int d = 0; d < rank; ++d)
    dimensions[d] = mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), d);
  groups[0] = mlirArrayAttrGet(context, rank - kept, dimensions);
  for (int i = 0; i < kept; ++i)
    groups[i + 1] = mlirArrayAttrGet(context, 1, &dimensions[rank - kept + i]);
  tirx_set(reshape, "reassociation", mlirArrayAttrGet(context, kept + 1, groups));
}

// Of an expansion of a flattened tensor.
static void keep_last_dimensions(tirx_run *run, MlirOperation expand) {
  MlirOperation flatten = tirx_definition(tirx_operand(expand, 0));
  if (!tirx_is(flatten, "tensor.collapse_shape") || tirx_rank(tirx_result(flatten, 0)) != 1)
    return;
  MlirValue source = tirx_operand(flatten, 0), result = tirx_result(expand, 0);
  int from = tirx_rank(source), to = tirx_rank(result), kept = 0;
  if (tirx_max(from, to) > TIRX_MAX_LOOPS)
    return;
  while (kept < tirx_min(from, to) - 1 && is_same_size(size_of_dimension(source, from - 1 - kept),
                                                       size_of_dimension(result, to - 1 - kept)))
    ++kept;
  MlirType between = with_one_leading(source, kept);
  if (kept == 0 || !mlirTypeEqual(between, with_one_leading(result, kept)))
    return;
  tirx_builder b = tirx_before(run, expand);
  if (from > kept + 1) {
    source = tirx_value(&b, "tensor.collapse_shape", between, 1, &source);
    group_leading(tirx_definition(source), from, kept);
  }
  if (to == kept + 1) {
    mlirValueReplaceAllUsesOfWith(result, source);
    return;
  }
  mlirOperationSetOperand(expand, 0, source);
  group_leading(expand, to, kept);
}

void tirx_simplify_dynamic_shapes(tirx_run *run, MlirOperation function) {
  if (tirx_collect(run->arena, function, "tensor.dim").count == 0)
    return;
  // Frontends allow for negative sizes, which ranges rule out.
  tirx_run_upstream(run, "int-range-optimizations,resolve-ranked-shaped-type-result-dims,"
                         "canonicalize,cse");
  TIRX_EACH_OP (op, tirx_body(function, 0)) {
    if (tirx_is_generic(op))
      drop_idle_broadcast(op);
    else if (tirx_is(op, "tensor.expand_shape"))
      keep_last_dimensions(run, op);
  }
  tirx_run_upstream(run, "canonicalize");
}
