#include "transforms/frontend/trace.h"

#include "dialects/tile/tile.h"
#include "transforms/frontend/dynamic_shapes.h"
#include "transforms/frontend/subscripts.h"

enum { MAX_DEPTH = 256, MAX_FOLLOWED = 1024, MAX_CHEAP_CHAIN = 16 };

typedef const tirx_formula *formula;

// What to follow among the ops that do not depend on the scores.
typedef enum {
  FOLLOW_CHEAP, // Those that leave a product its operands straight from memory.
  FOLLOW_ALL,   // Masks and biases, which in memory would be as large as the scores.
} policy;

static int64_t size_of(MlirValue tensor, int dimension) {
  return mlirShapedTypeGetDimSize(tirx_type(tensor), dimension);
}

static bool is_view(MlirOperation op) { return tirx_is_reshape(op) || tirx_is(op, "tensor.cast"); }

bool tirx_is_product(MlirOperation op) {
  return tirx_is_generic(op) && tirx_generic_reductions(op) && tirx_generic_input_count(op) > 1;
}

static bool has_plain_subscripts(MlirOperation op, intptr_t operand) {
  MlirValue tensor = tirx_operand(op, operand);
  if (tirx_is_memref(tensor) && tirx_is(tirx_parent(op), "func.func"))
    return false; // The kernel may run later than the op, when the memory has changed.
  unsigned loops = 0;
  for (int d = 0; d < tirx_rank(tensor); ++d) {
    int loop = tirx_generic_loop_at(op, operand, d);
    if (loop == TIRX_NO_LOOP ? size_of(tensor, d) != 1 : loops >> loop & 1)
      return false;
    loops |= loop == TIRX_NO_LOOP ? 0 : 1U << loop;
  }
  return true;
}

static bool is_scalar_op(MlirOperation op) {
  return tirx_is(op, "arith.constant") ||
         ((tirx_in_dialect(op, "arith") || tirx_in_dialect(op, "math")) &&
          tirx_result_count(op) == 1 && !tirx_has(op, "roundingmode") &&
          !mlirTypeIsAShaped(tirx_type(tirx_result(op, 0))));
}

static bool has_traceable_type(MlirValue value) {
  MlirType type = tirx_type(value), element = tirx_element(type);
  if (mlirTypeIsAShaped(type) && !tirx_is_memref(value) && !tirx_is_tile(value))
    return false;
  return tirx_rank(value) <= TIRX_MAX_LOOPS && tirx_type_is_element(element);
}

static bool has_traceable_types(MlirOperation op) {
  bool is_traceable = true;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    is_traceable &= has_traceable_type(tirx_operand(op, i));
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    is_traceable &= has_traceable_type(tirx_result(op, i));
  return is_traceable;
}

bool tirx_can_trace(MlirOperation op) {
  if (!(is_view(op) || tirx_is_generic(op)) || !has_traceable_types(op))
    return false;
  if (is_view(op))
    return true;
  if (tirx_generic_loop_count(op) > TIRX_MAX_LOOPS || tirx_result_count(op) == 0)
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (!has_plain_subscripts(op, i) ||
        (i >= tirx_generic_input_count(op) && !tirx_generic_is_one_to_one(op, i)))
      return false;
  TIRX_EACH_OP (inner, tirx_body(op, 0))
    if (!(is_scalar_op(inner) || tirx_in_dialect(inner, "linalg") ||
          tirx_is(inner, "tensor.extract")) ||
        !has_traceable_types(inner))
      return false;
  return true;
}

//===-- Which ops to follow -----------------------------------------------------------------===//

// Whether an extract in a generic broadcasts: it covers a dimension, or takes its only element.
static bool is_broadcast(MlirOperation extract) {
  if (!tirx_is(extract, "tensor.extract") || !tirx_is_generic(tirx_parent(extract)))
    return false;
  MlirValue source = tirx_operand(extract, 0);
  for (int d = 0; d < tirx_rank(source); ++d) {
    MlirOperation index = tirx_broadcast_index(extract, d);
    bool is_covered =
        index.ptr &&
        (index.ptr != tirx_definition(tirx_operand(extract, d + 1)).ptr ||
         (size_of(source, d) > 0 &&
          size_of(source, d) ==
              tirx_generic_extent(tirx_parent(extract), (int)tirx_integer(index, "dim", 0))));
    if (!is_covered && size_of(source, d) != 1)
      return false;
  }
  return true;
}

// The one tensor that an op only moves, converts or scales; otherwise null.
static MlirValue cheap_source(MlirOperation op) {
  MlirValue source = {0};
  if (!tirx_can_trace(op))
    return source;
  // Other expansions are views already, and their own dimensions bound a tile.
  if (is_view(op))
    return tirx_long_dimension_count(tirx_result(op, 0)) <=
                   tirx_long_dimension_count(tirx_operand(op, 0))
               ? tirx_operand(op, 0)
               : source;
  if (tirx_generic_reductions(op))
    return source;
  MlirOperation last = tirx_definition(tirx_generic_yielded(op, 0));
  if (is_broadcast(last) && tirx_result_count(op) == 1)
    return tirx_operand(last, 0);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    if (tirx_is_unused(tirx_argument(tirx_body(op, 0), i)) || tirx_is_uniform(tirx_operand(op, i)))
      continue;
    if (source.ptr)
      return (MlirValue){0};
    source = tirx_operand(op, i);
  }
  TIRX_EACH_OP (inner, tirx_body(op, 0))
    if (!tirx_op_is_terminator(inner) && !tirx_is(inner, "arith.extf") &&
        !tirx_is(inner, "arith.truncf") && !tirx_is(inner, "arith.mulf") &&
        !tirx_is(inner, "arith.divf"))
      return (MlirValue){0};
  return source;
}

// Rounding is cheap only where it undoes a widening.
static bool is_cheap(MlirValue tensor) {
  MlirValue source = tensor;
  for (int i = 0; i < MAX_CHEAP_CHAIN; ++i) {
    source = cheap_source(tirx_definition(source));
    if (!source.ptr)
      return false;
    if (tirx_element_bytes(tirx_type(source)) <= tirx_element_bytes(tirx_type(tensor)))
      return true;
  }
  return false;
}

static bool is_dependent(const tirx_tracer *t, MlirValue tensor) {
  MlirOperation op = tirx_definition(tensor);
  return op.ptr && tirx_map_get(&t->dependents, op.ptr);
}

static bool should_follow(const tirx_tracer *t, MlirValue tensor, policy how) {
  MlirOperation op = tirx_definition(tensor);
  if (t->group.ptr)
    return op.ptr && tirx_parent(op).ptr == t->group.ptr;
  if (is_dependent(t, tensor))
    return true;
  if (how == FOLLOW_CHEAP)
    return is_cheap(tensor);
  return tirx_can_trace(op) && (is_view(op) || !tirx_generic_reductions(op));
}

//===-- Generics ----------------------------------------------------------------------------===//

static formula trace(tirx_tracer *t, MlirValue tensor, const formula *subscripts, policy how);

// One iteration of a generic.
typedef struct {
  tirx_tracer *tracer;
  MlirOperation op;
  policy how;
  formula loops[TIRX_MAX_LOOPS];
  tirx_map scalars;
} iteration;

static formula trace_operand(iteration *at, intptr_t operand) {
  formula subscripts[TIRX_MAX_LOOPS] = {0};
  MlirValue tensor = tirx_operand(at->op, operand);
  for (int d = 0; d < tirx_rank(tensor); ++d) {
    int loop = tirx_generic_loop_at(at->op, operand, d);
    subscripts[d] =
        loop == TIRX_NO_LOOP ? tirx_formula_axis(at->tracer->pool, TIRX_NO_LOOP) : at->loops[loop];
    if (!subscripts[d])
      return NULL;
  }
  return trace(at->tracer, tensor, subscripts, at->how);
}

static formula read_tensor(tirx_tracer *t, tirx_formula_kind kind, MlirValue tensor,
                           const formula *subscripts) {
  if (is_dependent(t, tensor) || (t->group.ptr && tirx_is_defined_in(tensor, t->group)))
    return NULL;
  TIRX_PUSH(t->pool->run->arena, &t->read, tensor);
  tirx_formula element = {kind, tirx_element(tirx_type(tensor)), .source = tensor,
                          .count = tirx_rank(tensor)};
  for (int d = 0; d < element.count; ++d)
    element.operands[d] = subscripts[d];
  return tirx_formula_make(t->pool, element);
}

static formula trace_uniform(tirx_tracer *t, MlirValue value) {
  value = tirx_uniform_source(value);
  MlirType type = tirx_element(tirx_type(value));
  MlirAttribute constant = tirx_value_constant(value);
  if (constant.ptr && mlirAttributeIsADenseElements(constant))
    constant = mlirDenseElementsAttrGetSplatValue(constant);
  if (constant.ptr && (mlirAttributeIsAFloat(constant) || mlirAttributeIsAInteger(constant)))
    return tirx_formula_make(t->pool,
                             (tirx_formula){TIRX_FORMULA_CONSTANT, type, .attribute = constant});
  if (tirx_is_tile(value))
    return tirx_formula_number(t->pool, type, 0);
  return tirx_formula_make(t->pool, (tirx_formula){TIRX_FORMULA_SCALAR, type, .source = value});
}

static formula trace_scalar(iteration *at, MlirValue scalar);

static formula trace_scalar_op(iteration *at, MlirOperation op) {
  tirx_tracer *t = at->tracer;
  if (tirx_is(op, "linalg.index"))
    return at->loops[tirx_integer(op, "dim", 0)];
  bool extracts = tirx_is(op, "tensor.extract");
  if (extracts && tirx_is_uniform(tirx_operand(op, 0)))
    return trace_uniform(t, tirx_operand(op, 0));
  tirx_formula result = {TIRX_FORMULA_APPLY, tirx_type(tirx_result(op, 0)), tirx_op_name(op),
                         tirx_attr(op, "predicate")};
  for (intptr_t i = extracts; i < tirx_operand_count(op); ++i) {
    result.operands[result.count] = trace_scalar(at, tirx_operand(op, i));
    if (!result.operands[result.count++])
      return NULL;
  }
  t->pool->location = mlirOperationGetLocation(at->op);
  if (!extracts)
    return tirx_formula_make(t->pool, result);
  MlirValue source = tirx_operand(op, 0);
  if (!is_broadcast(op) || is_dependent(t, source))
    return read_tensor(t, TIRX_FORMULA_LOOKUP, source, result.operands);
  for (int d = 0; d < result.count; ++d) {
    formula subscript = result.operands[d];
    // There are as many keys as values, which the host checks, so the two can be read in blocks.
    if (at->how == FOLLOW_CHEAP && tirx_formula_is(subscript, "arith.select") &&
        subscript->operands[2] == tirx_formula_axis(t->pool, TIRX_KEY_AXIS))
      subscript = subscript->operands[2];
    result.operands[d] =
        size_of(source, d) == 1 ? tirx_formula_axis(t->pool, TIRX_NO_LOOP) : subscript;
    if (!result.operands[d])
      return NULL;
  }
  return trace(t, source, result.operands, at->how);
}

static formula trace_scalar(iteration *at, MlirValue scalar) {
  tirx_tracer *t = at->tracer;
  MlirOperation op = tirx_definition(scalar);
  if (!tirx_is_defined_in(scalar, at->op) || tirx_is(op, "arith.constant"))
    return trace_uniform(t, scalar);
  formula result = tirx_map_get(&at->scalars, scalar.ptr);
  if (result || t->depth == MAX_DEPTH)
    return result;
  ++t->depth;
  if (op.ptr)
    result = trace_scalar_op(at, op);
  else if (!tirx_generic_reductions(at->op) ||
           mlirBlockArgumentGetArgNumber(scalar) < tirx_generic_input_count(at->op))
    result = trace_operand(at, mlirBlockArgumentGetArgNumber(scalar));
  --t->depth;
  tirx_map_set(t->pool->run->arena, &at->scalars, scalar.ptr, result);
  return result;
}

// The reduction loop of an op that has one, loops of extent 1 aside; otherwise TIRX_NO_LOOP.
static int reduced_loop(MlirOperation op) {
  int found = TIRX_NO_LOOP;
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop) {
    if (!(tirx_generic_reductions(op) >> loop & 1) || tirx_generic_extent(op, loop) == 1)
      continue;
    if (found != TIRX_NO_LOOP)
      return TIRX_NO_LOOP;
    found = loop;
  }
  return found;
}

static formula make_dot(tirx_formulas *pool, formula term) {
  if (tirx_formula_is(term, "arith.extf") && !mlirTypeIsAF64(term->type))
    term = term->operands[0];
  if (!tirx_formula_is(term, "arith.mulf") || mlirTypeIsAF64(term->type))
    return NULL;
  double scale = 1;
  tirx_formula dot = {TIRX_FORMULA_DOT, mlirF32TypeGet(pool->run->context), .count = 2};
  for (int i = 0; i < 2; ++i)
    dot.operands[i] = tirx_formula_narrowed(term->operands[i], &scale);
  return tirx_formula_binary(pool, "arith.mulf", tirx_formula_make(pool, dot),
                             tirx_formula_number(pool, dot.type, scale));
}

static formula trace_reduction(iteration *at, intptr_t output) {
  tirx_formulas *pool = at->tracer->pool;
  intptr_t operand = tirx_generic_input_count(at->op) + output;
  MlirValue before = tirx_argument(tirx_body(at->op, 0), operand);
  MlirOperation step = tirx_definition(tirx_generic_yielded(at->op, output));
  int loop = reduced_loop(at->op);
  if (loop == TIRX_NO_LOOP || !step.ptr || !is_scalar_op(step) || tirx_operand_count(step) != 2)
    return NULL;
  bool term_is_second = tirx_same(tirx_operand(step, 0), before);
  if (!tirx_same(tirx_operand(step, !term_is_second), before))
    return NULL;
  bool is_dot = at->op.ptr == at->tracer->dot.ptr;
  for (int other = 0; other < tirx_generic_loop_count(at->op); ++other)
    if (!at->loops[other] || (!is_dot && tirx_formula_varies(at->loops[other], TIRX_KEY_AXIS)))
      return NULL;
  if (is_dot)
    pool->extents[TIRX_DEPTH_AXIS] = tirx_generic_extent(at->op, loop);
  at->loops[loop] = tirx_formula_axis(pool, is_dot ? TIRX_DEPTH_AXIS : TIRX_KEY_AXIS);
  formula term = trace_scalar(at, tirx_operand(step, term_is_second));
  if (!term)
    return NULL;
  pool->location = mlirOperationGetLocation(at->op);
  formula total = NULL;
  if (!is_dot) {
    total =
        tirx_formula_make(pool, (tirx_formula){TIRX_FORMULA_REDUCE, term->type, tirx_op_name(step),
                                               .count = 1, .operands = {term}});
  } else if (tirx_is(step, "arith.addf")) {
    total = make_dot(pool, term);
    at->how = FOLLOW_ALL;
  }
  return tirx_formula_binary(pool, tirx_op_name(step), total, trace_operand(at, operand));
}

static void set_loops(iteration *at, intptr_t operand, const formula *subscripts) {
  for (int loop = 0; loop < tirx_generic_loop_count(at->op); ++loop)
    at->loops[loop] = tirx_formula_axis(at->tracer->pool, TIRX_NO_LOOP);
  for (int d = 0; d < tirx_rank(tirx_operand(at->op, operand)); ++d)
    if (tirx_generic_loop_at(at->op, operand, d) != TIRX_NO_LOOP)
      at->loops[tirx_generic_loop_at(at->op, operand, d)] = subscripts[d];
}

static formula trace_generic(tirx_tracer *t, MlirValue tensor, const formula *subscripts,
                             policy how) {
  iteration at = {t, tirx_definition(tensor), how};
  intptr_t output = mlirOpResultGetResultNumber(tensor);
  set_loops(&at, tirx_generic_input_count(at.op) + output, subscripts);
  if (is_dependent(t, tensor)) {
    bool has_keys = tirx_generic_reductions(at.op);
    for (int d = 0; d < tirx_rank(tensor); ++d)
      has_keys |= tirx_formula_varies(subscripts[d], TIRX_KEY_AXIS);
    at.how = has_keys && !tirx_is_product(at.op) ? FOLLOW_ALL : FOLLOW_CHEAP;
  }
  return tirx_generic_reductions(at.op) ? trace_reduction(&at, output)
                                        : trace_scalar(&at, tirx_generic_yielded(at.op, output));
}

//===-- Tensors -----------------------------------------------------------------------------===//

static formula trace(tirx_tracer *t, MlirValue tensor, const formula *subscripts, policy how) {
  if (tirx_is_uniform(tensor))
    return trace_uniform(t, tensor);
  tirx_traced place = {tensor};
  for (int d = 0; d < tirx_rank(tensor); ++d)
    place.subscripts[d] = subscripts[d];
  TIRX_EACH (known, t->followed)
    if (tirx_same((*known)->tensor, tensor) &&
        !memcmp((*known)->subscripts, place.subscripts, sizeof place.subscripts))
      return (*known)->formula;
  MlirOperation op = tirx_definition(tensor);
  formula inner[TIRX_MAX_LOOPS] = {0};
  if (!should_follow(t, tensor, how) || !tirx_can_trace(op) ||
      (is_view(op) && !tirx_cross_reshape(t->pool, op, false, subscripts, inner)))
    return read_tensor(t, TIRX_FORMULA_ELEMENT, tensor, subscripts);
  if (t->depth == MAX_DEPTH || t->followed.count >= MAX_FOLLOWED)
    return NULL;
  ++t->depth;
  place.formula = is_view(op) ? trace(t, tirx_operand(op, 0), inner, how)
                              : trace_generic(t, tensor, subscripts, how);
  --t->depth;
  if (place.formula) {
    tirx_traced *stored = TIRX_NEW(t->pool->run->arena, tirx_traced, 1);
    *stored = place;
    TIRX_PUSH(t->pool->run->arena, &t->followed, stored);
  }
  return place.formula;
}

const tirx_formula *tirx_trace_product(tirx_tracer *tracer, MlirOperation product) {
  tirx_formulas *pool = tracer->pool;
  if (!tirx_can_trace(product) || reduced_loop(product) == TIRX_NO_LOOP)
    return NULL;
  pool->location = mlirOperationGetLocation(product);
  pool->axis_count = TIRX_FIRST_PARALLEL_AXIS;
  pool->extents[TIRX_KEY_AXIS] = tirx_generic_extent(product, reduced_loop(product));
  MlirValue result = tirx_result(product, 0);
  formula subscripts[TIRX_MAX_LOOPS] = {0};
  for (int d = 0; d < tirx_rank(result); ++d) {
    bool is_long = size_of(result, d) != 1;
    int axis = is_long ? tirx_formulas_add_axis(pool, size_of(result, d)) : TIRX_NO_LOOP;
    if (is_long && (axis == TIRX_NO_LOOP || size_of(result, d) == 0))
      return NULL;
    subscripts[d] = tirx_formula_axis(pool, axis);
  }
  return trace(tracer, result, subscripts, FOLLOW_CHEAP);
}

const tirx_traced *tirx_traced_at(const tirx_tracer *tracer, MlirValue tensor) {
  TIRX_EACH (place, tracer->followed)
    if (tirx_same((*place)->tensor, tensor))
      return *place;
  return NULL;
}

const tirx_formula *tirx_trace_user(tirx_tracer *tracer, MlirOperation op) {
  if (!tirx_can_trace(op) || tirx_is_product(op))
    return NULL;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    const tirx_traced *place = tirx_traced_at(tracer, tirx_operand(op, i));
    if (!place || !place->formula->has_dot)
      continue;
    formula subscripts[TIRX_MAX_LOOPS] = {0};
    MlirValue result = tirx_result(op, 0);
    if (is_view(op))
      return tirx_cross_reshape(tracer->pool, op, true, place->subscripts, subscripts)
                 ? trace(tracer, result, subscripts, FOLLOW_CHEAP)
                 : NULL;
    iteration at = {tracer, op};
    set_loops(&at, i, place->subscripts);
    for (int d = 0; d < tirx_rank(result); ++d) {
      int loop = tirx_generic_loop_at(op, tirx_generic_input_count(op), d);
      subscripts[d] =
          loop == TIRX_NO_LOOP ? tirx_formula_axis(tracer->pool, TIRX_NO_LOOP) : at.loops[loop];
      // A broadcast is traced from its users, which know the axis that it adds.
      if (!subscripts[d] || (!subscripts[d]->axes && size_of(result, d) != 1))
        result.ptr = NULL;
      if (!result.ptr)
        break;
    }
    if (result.ptr)
      return trace(tracer, result, subscripts, FOLLOW_CHEAP);
  }
  return NULL;
}
