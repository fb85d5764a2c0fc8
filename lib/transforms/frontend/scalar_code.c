#include "transforms/frontend/scalar_code.h"

#include "transforms/frontend/buffers.h"

void tirx_tiled_bind(tirx_arena *arena, tirx_map *map, MlirValue key, tirx_tiled value) {
  tirx_tiled *stored = TIRX_NEW(arena, tirx_tiled, 1);
  *stored = value;
  tirx_map_set(arena, map, key.ptr, stored);
}

static void bind(tirx_scalar_code *code, MlirValue scalar, tirx_tiled value) {
  tirx_tiled_bind(code->nest->b.run->arena, &code->values, scalar, value);
}

// A count stays a count when a scalar is added to it, so it can still address a window.
static tirx_tiled add_indices(tirx_nest *nest, tirx_tiled left, tirx_tiled right) {
  tirx_tiled sum = tirx_tiled_binary(nest, "arith.addi", left, right);
  if (left.start.ptr && !tirx_is_tile(right.value))
    sum.start = tirx_add(&nest->b, left.start, right.value);
  if (right.start.ptr && !tirx_is_tile(left.value))
    sum.start = tirx_add(&nest->b, left.value, right.start);
  return sum;
}

// Unless they start early, tiles start at multiples of their size.
static bool stays_in_block(const tirx_kernel_axis *axis, int64_t block) {
  return !axis->early_unit && block % axis->tile == 0;
}

static tirx_tiled evaluate_subscript(tirx_scalar_code *code, MlirAffineExpr expression) {
  tirx_nest *nest = code->nest;
  if (mlirAffineExprIsADim(expression))
    return tirx_tiled_coordinate(nest,
                                 code->member->axes[mlirAffineDimExprGetPosition(expression)]);
  if (mlirAffineExprIsAConstant(expression))
    return tirx_tiled_scalar(tirx_index(&nest->b, mlirAffineConstantExprGetValue(expression)));
  // The verifier of linalg.generic allows no symbols.
  tirx_tiled left = evaluate_subscript(code, mlirAffineBinaryOpExprGetLHS(expression));
  tirx_tiled right = evaluate_subscript(code, mlirAffineBinaryOpExprGetRHS(expression));
  int64_t divisor = tirx_subscript_divisor(expression);
  if (divisor > 1 && left.start.ptr &&
      stays_in_block(&nest->kernel->axes[left.span.axes[0]], divisor))
    return tirx_tiled_scalar(tirx_div_by(&nest->b, left.start, divisor));
  if (mlirAffineExprIsAAdd(expression))
    return add_indices(nest, left, right);
  if (mlirAffineExprIsAMul(expression))
    return tirx_tiled_binary(nest, "arith.muli", left, right);
  if (mlirAffineExprIsACeilDiv(expression))
    return tirx_tiled_binary(nest, "arith.ceildivsi", left, right);
  tirx_tiled quotient = tirx_tiled_binary(nest, "arith.floordivsi", left, right);
  if (mlirAffineExprIsAFloorDiv(expression))
    return quotient;
  return tirx_tiled_binary(nest, "arith.subi", left,
                           tirx_tiled_binary(nest, "arith.muli", quotient, right));
}

static void evaluate_subscripts(tirx_scalar_code *code, intptr_t operand,
                                tirx_tiled *out_subscripts) {
  MlirOperation op = code->member->op;
  for (int d = 0; d < tirx_rank(tirx_operand(op, operand)); ++d)
    out_subscripts[d] = evaluate_subscript(code, tirx_generic_subscript(op, operand, d));
}

tirx_tiled tirx_scalar_code_read(tirx_scalar_code *code, intptr_t operand) {
  tirx_nest *nest = code->nest;
  MlirValue source = tirx_operand(code->member->op, operand);
  const tirx_tiled *result = tirx_map_get(code->results, source.ptr);
  if (result)
    return *result;
  if (tirx_same(source, nest->kernel->filled))
    source = nest->kernel->fill;
  if (tirx_is_uniform(source))
    return tirx_tiled_scalar(tirx_uniform_element(&nest->b, source));
  tirx_require_buffer(nest->b.run, source);
  tirx_tiled subscripts[TIRX_MAX_LOOPS];
  evaluate_subscripts(code, operand, subscripts);
  tirx_tiled tile =
      tirx_tiled_load(nest, tirx_mapped(&nest->kernel->realigned, source), subscripts, true);
  for (int d = 0; d < tirx_rank(source); ++d) {
    int axis = tirx_member_axis_at(code->member, operand, d);
    if (axis != TIRX_NO_AXIS)
      tile.zero_padded |= 1U << axis;
  }
  return tile;
}

void tirx_scalar_code_write(tirx_scalar_code *code, intptr_t operand, tirx_tiled value,
                            MlirValue memref) {
  tirx_tiled subscripts[TIRX_MAX_LOOPS];
  evaluate_subscripts(code, operand, subscripts);
  tirx_tiled_store(code->nest, value, memref, subscripts);
}

tirx_tiled tirx_scalar_code_value(tirx_scalar_code *code, MlirValue scalar) {
  const tirx_tiled *known = tirx_map_get(&code->values, scalar.ptr);
  if (known)
    return *known;
  if (!tirx_is_defined_in(scalar, code->member->op))
    return tirx_tiled_scalar(scalar);
  tirx_tiled value = tirx_scalar_code_read(code, mlirBlockArgumentGetArgNumber(scalar));
  bind(code, scalar, value);
  return value;
}

static tirx_tiled *operand_values(tirx_scalar_code *code, MlirOperation op, intptr_t first) {
  tirx_tiled *values = TIRX_NEW(code->nest->b.run->arena, tirx_tiled, tirx_operand_count(op) + 1);
  for (intptr_t i = first; i < tirx_operand_count(op); ++i)
    values[i - first] = tirx_scalar_code_value(code, tirx_operand(op, i));
  return values;
}

static bool keeps_zero(MlirOperation op) {
  return tirx_is(op, "arith.extf") || tirx_is(op, "arith.truncf") || tirx_is(op, "arith.extsi") ||
         tirx_is(op, "arith.extui") || tirx_is(op, "arith.sitofp") || tirx_is(op, "arith.uitofp");
}

static void run_elementwise(tirx_scalar_code *code, MlirOperation op) {
  tirx_nest *nest = code->nest;
  tirx_arena *arena = nest->b.run->arena;
  intptr_t count = tirx_operand_count(op);
  tirx_tiled *operands = operand_values(code, op, 0);
  if (tirx_is(op, "arith.addi")) {
    bind(code, tirx_result(op, 0), add_indices(nest, operands[0], operands[1]));
    return;
  }
  if (tirx_is(op, "math.sincos")) {
    MlirType type = tirx_type(tirx_result(op, 0));
    bind(code, tirx_result(op, 0), tirx_tiled_apply(nest, "math.sin", type, 1, operands));
    bind(code, tirx_result(op, 1), tirx_tiled_apply(nest, "math.cos", type, 1, operands));
    return;
  }
  MlirValue *values = TIRX_NEW(arena, MlirValue, count + 1);
  tirx_span span = tirx_tiled_unify(nest, count, operands, values);
  MlirType *types = TIRX_NEW(arena, MlirType, tirx_result_count(op));
  for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
    types[i] = tirx_type(tirx_result(op, i));
    tirx_require_element_type(nest->b.run, op, types[i]);
    if (count > 0 && tirx_is_tile(values[0]))
      types[i] = tirx_span_type(nest->kernel, span, types[i]);
  }
  MlirOperation copy = tirx_create_like(&nest->b, op, count, values, tirx_result_count(op), types);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    bind(code, tirx_result(op, i),
         (tirx_tiled){tirx_result(copy, i), span,
                      .zero_padded = keeps_zero(op) ? operands[0].zero_padded : 0});
}

static void run_extract(tirx_scalar_code *code, MlirOperation op) {
  MlirValue source = tirx_operand(op, 0);
  if (tirx_is_uniform(source)) {
    bind(code, tirx_result(op, 0), tirx_tiled_scalar(tirx_uniform_element(&code->nest->b, source)));
    return;
  }
  tirx_require_buffer(code->nest->b.run, source);
  bool always_runs = tirx_parent(op).ptr == code->member->op.ptr;
  bind(code, tirx_result(op, 0),
       tirx_tiled_load(code->nest, source, operand_values(code, op, 1), always_runs));
}

static void run_block(tirx_scalar_code *code, MlirBlock block);

// Both branches run, and the condition selects among their results.
static void run_if(tirx_scalar_code *code, MlirOperation op) {
  for (intptr_t region = 0; region < 2; ++region)
    if (tirx_body(op, region).ptr)
      run_block(code, tirx_body(op, region));
  for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
    tirx_tiled operands[] = {
        tirx_scalar_code_value(code, tirx_operand(op, 0)),
        tirx_scalar_code_value(code, tirx_operand(tirx_terminator(op, 0), i)),
        tirx_scalar_code_value(code, tirx_operand(tirx_terminator(op, 1), i)),
    };
    MlirValue result = tirx_result(op, i);
    bind(code, result,
         tirx_tiled_apply(code->nest, "arith.select", tirx_type(result), 3, operands));
  }
}

// The loop carries tiles, so all their elements must take the same steps.
static void run_for(tirx_scalar_code *code, MlirOperation op) {
  tirx_nest *nest = code->nest;
  tirx_arena *arena = nest->b.run->arena;
  tirx_tiled *operands = operand_values(code, op, 0);
  for (int i = 0; i < TIRX_FOR_FIRST_CARRIED; ++i)
    if (tirx_is_tile(operands[i].value))
      tirx_fail(nest->b.run, op,
                "the bounds of an 'scf.for' in the body of a linalg op must be the same for all "
                "elements");
  intptr_t count = tirx_result_count(op);
  if (count == 0)
    tirx_fail(nest->b.run, op, "an 'scf.for' in the body of a linalg op must have results");
  tirx_span span =
      tirx_span_of(nest->kernel, tirx_scalar_axes(arena, code->member, tirx_result(op, 0)));
  // What is first read inside the loop must still be known after it.
  for (intptr_t i = 0; i < tirx_operand_count(code->member->op); ++i)
    if (!tirx_is_unused(tirx_argument(tirx_body(code->member->op, 0), i)))
      tirx_scalar_code_value(code, tirx_argument(tirx_body(code->member->op, 0), i));
  MlirValue *carried = TIRX_NEW(arena, MlirValue, count);
  for (intptr_t i = 0; i < count; ++i)
    carried[i] = tirx_tiled_arrange(nest, operands[TIRX_FOR_FIRST_CARRIED + i], span);
  tirx_builder outside = nest->b;
  MlirOperation loop =
      tirx_for(&outside, operands[TIRX_FOR_LOWER].value, operands[TIRX_FOR_UPPER].value,
               operands[TIRX_FOR_STEP].value, count, carried);
  if (tirx_has(op, "unsignedCmp"))
    tirx_set_flag(loop, "unsignedCmp");
  nest->b = tirx_at_end(&outside, tirx_body(loop, 0));
  bind(code, tirx_for_variable(op), tirx_tiled_scalar(tirx_for_variable(loop)));
  for (intptr_t i = 0; i < count; ++i)
    bind(code, tirx_for_carried(op, i), (tirx_tiled){tirx_for_carried(loop, i), span});
  run_block(code, tirx_body(op, 0));
  for (intptr_t i = 0; i < count; ++i) {
    carried[i] = tirx_tiled_arrange(
        nest, tirx_scalar_code_value(code, tirx_operand(tirx_terminator(op, 0), i)), span);
    bind(code, tirx_result(op, i), (tirx_tiled){tirx_result(loop, i), span});
  }
  tirx_yield(tirx_body(loop, 0), count, carried);
  nest->b = outside;
}

static void run_op(tirx_scalar_code *code, MlirOperation op) {
  tirx_nest *nest = code->nest;
  if (tirx_is(op, "linalg.index"))
    bind(code, tirx_result(op, 0),
         tirx_tiled_coordinate(nest, code->member->axes[tirx_integer(op, "dim", 0)]));
  else if (tirx_is(op, "tensor.extract") || tirx_is(op, "memref.load"))
    run_extract(code, op);
  else if (tirx_is(op, "tensor.dim") || tirx_is(op, "memref.dim"))
    bind(code, tirx_result(op, 0), tirx_tiled_scalar(tirx_evaluate_dim(&nest->b, op)));
  else if (tirx_is(op, "scf.if"))
    run_if(code, op);
  else if (tirx_is(op, "scf.for"))
    run_for(code, op);
  else if (tirx_is(op, "cf.assert"))
    tirx_emit_remark(nest->b.location, "this assertion inside a kernel is not checked");
  else if (tirx_op_is_elementwise(op) || tirx_is(op, "arith.constant"))
    run_elementwise(code, op);
  else
    tirx_fail(nest->b.run, op,
              "'%s' is not supported in the body of a linalg op; use arith, math, scf.if, scf.for, "
              "linalg.index and tensor.extract",
              tirx_op_name(op));
}

static void run_block(tirx_scalar_code *code, MlirBlock block) {
  tirx_builder *b = &code->nest->b;
  MlirLocation outer = b->location;
  TIRX_EACH_OP (op, block) {
    // The body of a named op has no locations of its own.
    MlirLocation location = mlirOperationGetLocation(op);
    b->location =
        mlirLocationEqual(location, mlirLocationUnknownGet(b->run->context)) ? outer : location;
    if (!tirx_op_is_terminator(op))
      run_op(code, op);
  }
  b->location = outer;
}

void tirx_scalar_code_run(tirx_scalar_code *code) {
  run_block(code, tirx_body(code->member->op, 0));
}
