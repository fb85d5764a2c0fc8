#include "transforms/frontend/folds.h"

#include "transforms/frontend/tensor_builder.h"

#include <mlir-c/AffineMap.h>

// Integer arithmetic would be left to the host, which knows only some of it.
static bool computes_one_float(MlirOperation op) {
  if (tirx_result_count(op) != 1 || tirx_generic_reductions(op) ||
      tirx_is_uniform(tirx_result(op, 0)))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (!tirx_is_unused(tirx_argument(tirx_body(op, 0), i)) &&
        !tirx_is_uniform(tirx_operand(op, i)))
      return false;
  TIRX_EACH_OP (inner, tirx_body(op, 0))
    if (!tirx_op_is_terminator(inner) && !tirx_is(inner, "arith.cmpf") &&
        !(tirx_op_is_elementwise(inner) && mlirTypeIsAFloat(tirx_type(tirx_result(inner, 0)))))
      return false;
  return true;
}

static void hoist_body(tirx_builder *b, MlirOperation op) {
  MlirBlock body = tirx_body(op, 0);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (!tirx_is_unused(tirx_argument(body, i)))
      mlirValueReplaceAllUsesOfWith(tirx_argument(body, i),
                                    tirx_uniform_element(b, tirx_operand(op, i)));
  while (!tirx_op_is_terminator(mlirBlockGetFirstOperation(body)))
    tirx_move(b, mlirBlockGetFirstOperation(body));
}

void tirx_fold_uniform_ops(tirx_run *run, MlirOperation function) {
  TIRX_EACH_OP (op, tirx_body(function, 0)) {
    tirx_builder b = tirx_before(run, op);
    if (tirx_is_generic(op) && computes_one_float(op))
      hoist_body(&b, op);
    else if (tirx_is(op, "tensor.extract") && tirx_is_uniform(tirx_operand(op, 0)))
      mlirValueReplaceAllUsesOfWith(tirx_result(op, 0),
                                    tirx_uniform_element(&b, tirx_operand(op, 0)));
  }
}

static bool is_unit(MlirValue array, int dimension) {
  return mlirShapedTypeGetDimSize(tirx_type(array), dimension) == 1;
}

static void read_source(tirx_run *run, MlirOperation op, intptr_t input) {
  MlirValue reshaped = tirx_operand(op, input), source = tirx_operand(tirx_definition(reshaped), 0);
  MlirAffineExpr subscripts[TIRX_MAX_LOOPS];
  for (int d = 0, other = 0; d < tirx_rank(source); ++d) {
    while (!is_unit(source, d) && is_unit(reshaped, other))
      ++other;
    subscripts[d] = is_unit(source, d) ? mlirAffineConstantExprGet(run->context, 0)
                                       : tirx_generic_subscript(op, input, other++);
  }
  tirx_generic_set_subscripts(run, op, input, tirx_rank(source), subscripts, false);
  mlirOperationSetOperand(op, input, source);
}

// An input that is never read tells the extent of a loop that no other operand has any more.
static void add_unit_input(tirx_run *run, MlirOperation op, int loop) {
  tirx_builder b = tirx_before(run, op);
  MlirType element = tirx_integer_type(&b, 1);
  tirx_values operands = {0};
  TIRX_PUSH(run->arena, &operands,
            tirx_tensor_of_sizes(&b, element, 1, (MlirValue[]){tirx_index(&b, 1)}));
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    TIRX_PUSH(run->arena, &operands, tirx_operand(op, i));
  mlirOperationSetOperands(op, operands.count, operands.items);
  mlirBlockInsertArgument(tirx_body(op, 0), 0, element, b.location);
  MlirAffineExpr subscript = mlirAffineDimExprGet(run->context, loop);
  tirx_generic_set_subscripts(run, op, 0, 1, &subscript, true);
  tirx_set_segments(
      op, 2,
      (int32_t[]){(int32_t)tirx_generic_input_count(op), (int32_t)tirx_generic_output_count(op)});
}

static bool is_foldable(MlirValue input, bool also_dropping) {
  MlirOperation op = tirx_definition(input);
  return (tirx_is(op, "tensor.expand_shape") ||
          (also_dropping && tirx_is(op, "tensor.collapse_shape"))) &&
         tirx_rank(tirx_operand(op, 0)) <= TIRX_MAX_LOOPS &&
         tirx_long_dimension_count(tirx_operand(op, 0)) == tirx_long_dimension_count(input);
}

static void fold_unit_dimensions(tirx_run *run, MlirOperation op, bool also_dropping) {
  unsigned units = 0, reductions = tirx_generic_reductions(op);
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop)
    units |= (unsigned)(tirx_generic_extent(op, loop) == 1) << loop;
  for (intptr_t i = 0; i < tirx_generic_input_count(op); ++i)
    while (is_foldable(tirx_operand(op, i), also_dropping))
      read_source(run, op, i);
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop) {
    if ((units >> loop & 1) && tirx_generic_extent(op, loop) != 1)
      add_unit_input(run, op, loop);
    if (also_dropping && (reductions >> loop & 1) && !(reductions & ~units))
      tirx_generic_make_parallel(run, op, loop);
  }
}

void tirx_fold_unit_dimensions(tirx_run *run, MlirOperation function, bool also_dropping) {
  TIRX_EACH_OP (op, tirx_body(function, 0))
    if (tirx_is_generic(op) && tirx_result_count(op) > 0 &&
        tirx_generic_loop_count(op) <= TIRX_MAX_LOOPS)
      fold_unit_dimensions(run, op, also_dropping);
}
