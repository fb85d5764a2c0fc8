#include "transforms/frontend/generic.h"

#include <mlir-c/AffineMap.h>

MlirOperation tirx_host_function(tirx_run *run) {
  MlirOperation function = {0};
  TIRX_EACH_OP (op, tirx_body(run->module, 0)) {
    if (!tirx_is(op, "func.func"))
      continue;
    if (function.ptr || !tirx_body(op, 0).ptr || mlirBlockGetNextInRegion(tirx_body(op, 0)).ptr)
      tirx_fail(run, op, "expected one function with one block; run --tirx-normalize first");
    function = op;
  }
  return function;
}

bool tirx_is_array_op(MlirOperation op) {
  return tirx_in_dialect(op, "linalg") || tirx_in_dialect(op, "tensor") ||
         tirx_in_dialect(op, "bufferization") || tirx_is(op, "memref.copy");
}

bool tirx_is_only_for_arrays(MlirOperation op) {
  return tirx_is_array_op(op) && !tirx_is(op, "tensor.splat") && !tirx_is(op, "tensor.empty") &&
         !tirx_is(op, "tensor.extract");
}

bool tirx_is_array_program(MlirOperation function) {
  MlirBlock body = tirx_body(function, 0);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); ++i)
    if (mlirTypeIsATensor(tirx_type(tirx_argument(body, i))))
      return true;
  TIRX_EACH_OP (op, body) {
    if (tirx_is_only_for_arrays(op) || tirx_is(op, "scf.execute_region"))
      return true;
    for (intptr_t i = 0; tirx_is(op, "func.return") && i < tirx_operand_count(op); ++i)
      if (!tirx_is_memref(tirx_operand(op, i)) || mlirValueIsABlockArgument(tirx_operand(op, i)))
        return true;
  }
  return false;
}

int tirx_long_dimension_count(MlirValue array) {
  int count = 0;
  for (int d = 0; d < tirx_rank(array); ++d)
    count += mlirShapedTypeGetDimSize(tirx_type(array), d) != 1;
  return count;
}

MlirValue tirx_expanded_size(MlirOperation expand, int64_t dimension, int64_t *out_size) {
  MlirAttribute sizes = tirx_attr(expand, "static_output_shape");
  intptr_t position = 1;
  for (intptr_t d = 0; d < dimension; ++d)
    position += mlirShapedTypeIsDynamicSize(mlirDenseI64ArrayGetElement(sizes, d));
  *out_size = mlirDenseI64ArrayGetElement(sizes, dimension);
  return mlirShapedTypeIsDynamicSize(*out_size) ? tirx_operand(expand, position) : (MlirValue){0};
}

intptr_t tirx_generic_output_count(MlirOperation op) {
  return tirx_operand_count(tirx_terminator(op, 0));
}

intptr_t tirx_generic_input_count(MlirOperation op) {
  return tirx_operand_count(op) - tirx_generic_output_count(op);
}

MlirValue tirx_generic_yielded(MlirOperation op, intptr_t output) {
  return tirx_operand(tirx_terminator(op, 0), output);
}

int tirx_generic_loop_count(MlirOperation op) {
  return (int)mlirArrayAttrGetNumElements(tirx_attr(op, "iterator_types"));
}

// The C API has no constructor for this attribute.
MlirAttribute tirx_iterator_type(MlirContext context, bool is_parallel) {
  return mlirAttributeParseGet(context,
                               tirx_string(is_parallel ? "#linalg.iterator_type<parallel>"
                                                       : "#linalg.iterator_type<reduction>"));
}

unsigned tirx_generic_reductions(MlirOperation op) {
  MlirAttribute iterators = tirx_attr(op, "iterator_types");
  MlirAttribute parallel = tirx_iterator_type(mlirOperationGetContext(op), true);
  unsigned reductions = 0;
  for (int loop = 0; loop < tirx_min(tirx_generic_loop_count(op), TIRX_MAX_LOOPS); ++loop)
    if (!mlirAttributeEqual(mlirArrayAttrGetElement(iterators, loop), parallel))
      reductions |= 1U << loop;
  return reductions;
}

MlirAffineExpr tirx_generic_subscript(MlirOperation op, intptr_t operand, int dimension) {
  MlirAttribute map = mlirArrayAttrGetElement(tirx_attr(op, "indexing_maps"), operand);
  return mlirAffineMapGetResult(mlirAffineMapAttrGetValue(map), dimension);
}

// Replaces an element of an array attribute, or inserts one.
static void set_element(tirx_run *run, MlirOperation op, const char *name, intptr_t position,
                        MlirAttribute element, bool inserts) {
  MlirAttribute old = tirx_attr(op, name);
  intptr_t count = mlirArrayAttrGetNumElements(old) + inserts;
  MlirAttribute *elements = TIRX_NEW(run->arena, MlirAttribute, count);
  for (intptr_t i = 0; i < count; ++i)
    elements[i] =
        i == position ? element : mlirArrayAttrGetElement(old, i - (inserts && i > position));
  tirx_set(op, name, mlirArrayAttrGet(run->context, count, elements));
}

void tirx_generic_set_subscripts(tirx_run *run, MlirOperation op, intptr_t operand, int rank,
                                 MlirAffineExpr *subscripts, bool inserts) {
  MlirAffineMap map =
      mlirAffineMapGet(run->context, tirx_generic_loop_count(op), 0, rank, subscripts);
  set_element(run, op, "indexing_maps", operand, mlirAffineMapAttrGet(map), inserts);
}

void tirx_generic_make_parallel(tirx_run *run, MlirOperation op, int loop) {
  set_element(run, op, "iterator_types", loop, tirx_iterator_type(run->context, true), false);
}

int64_t tirx_subscript_divisor(MlirAffineExpr subscript) {
  if (!mlirAffineExprIsAFloorDiv(subscript) ||
      !mlirAffineExprIsADim(mlirAffineBinaryOpExprGetLHS(subscript)))
    return 1;
  MlirAffineExpr divisor = mlirAffineBinaryOpExprGetRHS(subscript);
  return mlirAffineExprIsAConstant(divisor) ? tirx_max(mlirAffineConstantExprGetValue(divisor), 1)
                                            : 1;
}

int tirx_generic_loop_at(MlirOperation op, intptr_t operand, int dimension) {
  MlirAffineExpr subscript = tirx_generic_subscript(op, operand, dimension);
  return mlirAffineExprIsADim(subscript) ? (int)mlirAffineDimExprGetPosition(subscript)
                                         : TIRX_NO_LOOP;
}

bool tirx_generic_find_extent(MlirOperation op, int loop, MlirValue *out_operand,
                              int *out_dimension) {
  bool found = false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue operand = tirx_operand(op, i);
    for (int d = 0; d < tirx_rank(operand); ++d) {
      bool is_static = !mlirShapedTypeIsDynamicDim(tirx_type(operand), d);
      if (tirx_generic_loop_at(op, i, d) != loop || (found && !is_static))
        continue;
      *out_operand = operand;
      *out_dimension = d;
      if (is_static)
        return true;
      found = true;
    }
  }
  return found;
}

int64_t tirx_generic_extent(MlirOperation op, int loop) {
  MlirValue operand;
  int dimension;
  return tirx_generic_find_extent(op, loop, &operand, &dimension)
             ? mlirShapedTypeGetDimSize(tirx_type(operand), dimension)
             : mlirShapedTypeGetDynamicSize();
}

bool tirx_generic_is_one_to_one(MlirOperation op, intptr_t operand) {
  if (tirx_generic_loop_count(op) > TIRX_MAX_LOOPS)
    return false;
  MlirValue value = tirx_operand(op, operand);
  unsigned taken = tirx_generic_reductions(op);
  for (int d = 0; d < tirx_rank(value); ++d) {
    int loop = tirx_generic_loop_at(op, operand, d);
    if (mlirShapedTypeGetDimSize(tirx_type(value), d) == 1)
      continue;
    if (loop == TIRX_NO_LOOP || (taken >> loop & 1))
      return false;
    taken |= 1U << loop;
  }
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop)
    if (!(taken >> loop & 1) && tirx_generic_extent(op, loop) != 1)
      return false;
  return true;
}

MlirValue tirx_generic_copied(MlirOperation op) {
  if (!tirx_is_generic(op) || tirx_generic_output_count(op) != 1 ||
      !tirx_op_is_terminator(mlirBlockGetFirstOperation(tirx_body(op, 0))) ||
      tirx_generic_reductions(op) || !tirx_generic_is_one_to_one(op, tirx_generic_input_count(op)))
    return (MlirValue){0};
  MlirValue yielded = tirx_generic_yielded(op, 0);
  if (!tirx_is_defined_in(yielded, op))
    return yielded;
  return tirx_operand(op, mlirBlockArgumentGetArgNumber(yielded));
}

bool tirx_generic_only_widens(MlirOperation op) {
  if (!tirx_is_generic(op) || tirx_result_count(op) != 1 || tirx_generic_reductions(op))
    return false;
  MlirOperation first = mlirBlockGetFirstOperation(tirx_body(op, 0));
  return tirx_is_widening(first) && tirx_op_is_terminator(tirx_next(first));
}

bool tirx_generic_reads_output(MlirOperation op, intptr_t output) {
  return !tirx_is_unused(tirx_argument(tirx_body(op, 0), tirx_generic_input_count(op) + output));
}

static MlirWalkResult add_weight(MlirOperation op, void *user_data) {
  // Sines and their kin carry a reduction of huge arguments.
  enum { ACCESS = 12, FUNCTION = 16, LONG_FUNCTION = 128 };
  int64_t *weight = user_data;
  if (tirx_is_generic(op))
    *weight += ACCESS * tirx_generic_input_count(op);
  else if (tirx_is(op, "tensor.extract"))
    *weight += ACCESS;
  else if (tirx_is(op, "math.sin") || tirx_is(op, "math.cos") || tirx_is(op, "math.tan") ||
           tirx_is(op, "math.powf"))
    *weight += LONG_FUNCTION;
  else
    *weight += tirx_in_dialect(op, "math") ? FUNCTION : !tirx_op_is_terminator(op);
  return MlirWalkResultAdvance;
}

int64_t tirx_generic_weight(MlirOperation op) {
  int64_t weight = 0;
  mlirOperationWalk(op, add_weight, &weight, MlirWalkPreOrder);
  return weight;
}

MlirOperation tirx_generic_create_copy(tirx_builder *b, MlirValue source, MlirValue destination) {
  MlirContext context = b->run->context;
  MlirOperation op =
      tirx_create(b, "linalg.generic", TIRX_VALUES(source, destination), TIRX_NONE, 1);
  int rank = tirx_rank(destination);
  MlirAttribute *iterators = TIRX_NEW(b->run->arena, MlirAttribute, rank + 1);
  for (int loop = 0; loop < rank; ++loop)
    iterators[loop] = tirx_iterator_type(context, true);
  MlirAttribute identity = mlirAffineMapAttrGet(mlirAffineMapMultiDimIdentityGet(context, rank));
  tirx_set(op, "iterator_types", mlirArrayAttrGet(context, rank, iterators));
  tirx_set(op, "indexing_maps",
           mlirArrayAttrGet(context, 2, (MlirAttribute[]){identity, identity}));
  tirx_set_segments(op, 2, (int32_t[]){1, 1});
  MlirType element = tirx_element(tirx_type(destination));
  MlirBlock body = tirx_add_block(op, 0, TIRX_TYPES(element, element));
  tirx_builder inside = tirx_at_end(b, body);
  tirx_op(&inside, "linalg.yield", TIRX_VALUES(tirx_argument(body, 0)));
  return op;
}

MlirValue tirx_uniform_source(MlirValue value) {
  while (tirx_is_tile(value)) {
    MlirOperation op = tirx_definition(value);
    if (tirx_is(op, "tensor.splat") ||
        (tirx_is(op, "tensor.from_elements") && tirx_operand_count(op) == 1))
      return tirx_operand(op, 0);
    MlirValue copied = tirx_is_reshape(op) ? tirx_operand(op, 0) : tirx_generic_copied(op);
    if (!copied.ptr)
      break;
    value = copied;
  }
  return value;
}

bool tirx_is_uniform(MlirValue value) {
  value = tirx_uniform_source(value);
  if (!mlirTypeIsAShaped(tirx_type(value)) || tirx_is(tirx_definition(value), "tensor.empty"))
    return true;
  MlirAttribute constant = tirx_value_constant(value);
  return constant.ptr && mlirAttributeIsADenseElements(constant) &&
         mlirDenseElementsAttrIsSplat(constant);
}

MlirValue tirx_uniform_element(tirx_builder *b, MlirValue value) {
  value = tirx_uniform_source(value);
  if (!mlirTypeIsAShaped(tirx_type(value)))
    return value;
  MlirAttribute constant = tirx_value_constant(value);
  return constant.ptr ? tirx_constant(b, mlirDenseElementsAttrGetSplatValue(constant))
                      : tirx_number(b, tirx_element(tirx_type(value)), 0);
}
