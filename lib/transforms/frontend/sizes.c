#include "transforms/frontend/sizes.h"

#include "transforms/frontend/tensor_builder.h"

static bool is_dynamic(MlirValue value) {
  return tirx_is_tile(value) && !mlirShapedTypeHasStaticShape(tirx_type(value)) &&
         tirx_rank(value) <= TIRX_MAX_LOOPS;
}

// `known` has an array for each tensor met so far, with a value for each dynamic dimension.
static MlirValue size_of(tirx_builder *b, const tirx_map *known, MlirValue tensor, int64_t d) {
  const MlirValue *sizes = tirx_map_get(known, tensor.ptr);
  return sizes && sizes[d].ptr ? sizes[d] : tirx_tensor_size(b, tensor, d);
}

// `earlier` dynamic dimensions come before `d`. Null for an op that this does not know.
static MlirValue derive_size(tirx_builder *b, const tirx_map *known, MlirValue result, int d,
                             int earlier) {
  MlirOperation op = tirx_definition(result);
  if (tirx_is_generic(op))
    return size_of(
        b, known,
        tirx_operand(op, tirx_generic_input_count(op) + mlirOpResultGetResultNumber(result)), d);
  if (tirx_is(op, "tensor.empty"))
    return tirx_operand(op, earlier);
  if (tirx_is(op, "tensor.cast") && tirx_is_tile(tirx_operand(op, 0)))
    return size_of(b, known, tirx_operand(op, 0), d);
  if (tirx_is(op, "tensor.insert_slice"))
    return size_of(b, known, tirx_operand(op, 1), d);
  if (tirx_is(op, "tensor.extract_slice"))
    return tirx_operand(
        op, 1 + mlirDenseI32ArrayGetElement(tirx_attr(op, "operandSegmentSizes"), 1) + earlier);
  if (tirx_is(op, "tensor.expand_shape")) {
    int64_t number;
    MlirValue size = tirx_expanded_size(op, d, &number);
    return size.ptr ? size : tirx_index(b, number);
  }
  if (tirx_is(op, "tensor.collapse_shape")) {
    MlirAttribute group = mlirArrayAttrGetElement(tirx_attr(op, "reassociation"), d);
    MlirValue product = tirx_index(b, 1);
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(group); ++i)
      product = tirx_mul(b, product,
                         size_of(b, known, tirx_operand(op, 0),
                                 mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(group, i))));
    return product;
  }
  if (!tirx_is(op, "tensor.concat"))
    return (MlirValue){0};
  MlirValue sum = size_of(b, known, tirx_operand(op, 0), d);
  for (intptr_t i = 1; d == tirx_integer(op, "dim", 0) && i < tirx_operand_count(op); ++i)
    sum = tirx_add(b, sum, size_of(b, known, tirx_operand(op, i), d));
  return sum;
}

static void record_sizes(tirx_builder *b, tirx_map *known, MlirValue result) {
  MlirValue *sizes = TIRX_NEW(b->run->arena, MlirValue, tirx_rank(result));
  for (int d = 0, earlier = 0; d < tirx_rank(result); ++d)
    if (mlirShapedTypeIsDynamicDim(tirx_type(result), d))
      sizes[d] = derive_size(b, known, result, d, earlier++);
  tirx_map_set(b->run->arena, known, result.ptr, sizes);
}

static void replace_idle_outputs(tirx_builder *b, tirx_map *known, MlirOperation generic) {
  for (intptr_t i = tirx_generic_input_count(generic); i < tirx_operand_count(generic); ++i) {
    MlirValue output = tirx_operand(generic, i), sizes[TIRX_MAX_LOOPS];
    if (!is_dynamic(output) || tirx_is(tirx_definition(output), "tensor.empty") ||
        !tirx_is_unused(tirx_argument(tirx_body(generic, 0), i)) ||
        tirx_generic_reductions(generic) || !tirx_generic_is_one_to_one(generic, i))
      continue;
    for (int d = 0; d < tirx_rank(output); ++d)
      sizes[d] = size_of(b, known, output, d);
    mlirOperationSetOperand(generic, i, tirx_tensor_empty(b, tirx_type(output), sizes));
    record_sizes(b, known, tirx_operand(generic, i));
  }
}

void tirx_resolve_sizes(tirx_run *run, MlirOperation function) {
  tirx_map known = {0};
  tirx_ops ops = tirx_collect(run->arena, function, NULL);
  TIRX_EACH (op, ops) {
    tirx_builder b = tirx_before(run, *op);
    int64_t d;
    if (tirx_is(*op, "tensor.dim") && is_dynamic(tirx_operand(*op, 0)) &&
        tirx_is_integer_constant(tirx_operand(*op, 1), &d) && d >= 0 &&
        d < tirx_rank(tirx_operand(*op, 0))) {
      tirx_replace(*op, size_of(&b, &known, tirx_operand(*op, 0), d));
      continue;
    }
    if (tirx_is_generic(*op))
      replace_idle_outputs(&b, &known, *op);
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i)
      if (is_dynamic(tirx_result(*op, i)))
        record_sizes(&b, &known, tirx_result(*op, i));
  }
}
