#include "transforms/frontend/narrow_products.h"

#include "transforms/frontend/tensor_builder.h"

enum { MAX_MOVES = 8 };

static bool is_view(MlirOperation op) {
  return tirx_is(op, "tensor.cast") || tirx_is(op, "tensor.collapse_shape") ||
         tirx_is(op, "tensor.expand_shape") || tirx_is(op, "tensor.extract_slice");
}

// Whether a generic yields its one input, at most widened.
static bool passes_on(MlirOperation op) {
  if (!tirx_is_generic(op) || tirx_result_count(op) != 1 || tirx_operand_count(op) != 2 ||
      tirx_generic_reductions(op) || !tirx_generic_is_one_to_one(op, 1))
    return false;
  MlirValue element = tirx_argument(tirx_body(op, 0), 0);
  MlirOperation next = mlirBlockGetFirstOperation(tirx_body(op, 0));
  if (tirx_is(next, "arith.extf") && tirx_same(tirx_operand(next, 0), element)) {
    element = tirx_result(next, 0);
    next = tirx_next(next);
  }
  return tirx_op_is_terminator(next) && tirx_same(tirx_operand(next, 0), element);
}

// The tensor that `value` is a widened and rearranged form of, or null.
static MlirValue narrow_origin(MlirValue value) {
  for (int moves = 0; moves < MAX_MOVES; ++moves) {
    MlirOperation op = tirx_definition(value);
    if (!(is_view(op) || passes_on(op)) || !tirx_is_tile(tirx_operand(op, 0)))
      break;
    MlirValue source = tirx_operand(op, 0);
    if (!mlirTypeEqual(tirx_element(tirx_type(source)), tirx_element(tirx_type(value))))
      return source;
    value = source;
  }
  return (MlirValue){0};
}

static MlirType with_element(MlirValue tensor, MlirType element) {
  int64_t shape[TIRX_MAX_LOOPS];
  for (int d = 0; d < tirx_rank(tensor); ++d)
    shape[d] = mlirShapedTypeGetDimSize(tirx_type(tensor), d);
  return mlirRankedTensorTypeGet(tirx_rank(tensor), shape, element, mlirAttributeGetNull());
}

// Repeats the ops from `origin` to `value` on the narrow type.
static MlirValue rearrange(tirx_builder *b, MlirValue origin, MlirValue value) {
  if (tirx_same(value, origin))
    return origin;
  MlirOperation op = tirx_definition(value);
  MlirType element = tirx_element(tirx_type(origin)), type = with_element(value, element);
  tirx_values operands = tirx_operands(b->run->arena, op, 0);
  operands.items[0] = rearrange(b, origin, operands.items[0]);
  if (tirx_is_generic(op)) {
    MlirValue sizes[TIRX_MAX_LOOPS];
    tirx_tensor_sizes(b, operands.items[1], sizes);
    operands.items[1] = tirx_tensor_empty(b, type, sizes);
  }
  MlirOperation copy = tirx_create_like(b, op, operands.count, operands.items, 1, &type);
  if (tirx_is_generic(op)) {
    MlirBlock block = tirx_add_block(copy, 0, TIRX_TYPES(element, element));
    tirx_builder body = tirx_at_end(b, block);
    tirx_op(&body, "linalg.yield", TIRX_VALUES(tirx_argument(block, 0)));
  }
  return tirx_result(copy, 0);
}

static void narrow_input(tirx_run *run, MlirOperation product, intptr_t input, MlirValue origin) {
  tirx_builder b = tirx_before(run, product);
  mlirOperationSetOperand(product, input, rearrange(&b, origin, tirx_operand(product, input)));
  MlirValue element = tirx_argument(tirx_body(product, 0), input);
  b = tirx_at_start(&b, tirx_body(product, 0));
  MlirValue wide = tirx_value(&b, "arith.extf", tirx_type(element), 1, &element);
  mlirValueReplaceAllUsesOfWith(element, wide);
  mlirOperationSetOperand(tirx_definition(wide), 0, element);
  mlirValueSetType(element, tirx_element(tirx_type(origin)));
}

void tirx_narrow_products(tirx_run *run, MlirOperation function) {
  TIRX_EACH_OP (op, tirx_body(function, 0)) {
    if (!tirx_is_generic(op) || tirx_generic_input_count(op) != 2 || !tirx_generic_reductions(op))
      continue;
    MlirValue left = narrow_origin(tirx_operand(op, 0)), right = narrow_origin(tirx_operand(op, 1));
    // Dequantized operands are matched where they are, together with their scales.
    if (!left.ptr || !right.ptr || tirx_element_bytes(tirx_type(left)) != 2 ||
        !mlirTypeEqual(tirx_element(tirx_type(left)), tirx_element(tirx_type(right))))
      continue;
    narrow_input(run, op, 0, left);
    narrow_input(run, op, 1, right);
  }
}
