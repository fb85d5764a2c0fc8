#include "transforms/frontend/slices.h"

#include "transforms/frontend/groups.h"
#include "transforms/frontend/kernel.h"

#include <mlir-c/AffineMap.h>

// These keep the search linear in the size of the function.
enum { MAX_PRODUCERS = 8, MAX_CONSUMERS = 64 };

enum { NO_DIMENSION = -1 };

typedef struct {
  int dimension;
  int64_t offset, size;
} range;

static int64_t entry(MlirOperation slice, const char *list, int dimension) {
  return mlirDenseI64ArrayGetElement(tirx_attr(slice, list), dimension);
}

// Its dimension is NO_DIMENSION unless the op is a static, dense slice that cuts just one.
static range range_of(MlirOperation op) {
  const range none = {NO_DIMENSION};
  range found = none;
  if (!tirx_is(op, "tensor.extract_slice") || tirx_operand_count(op) != 1 ||
      tirx_rank(tirx_result(op, 0)) != tirx_rank(tirx_operand(op, 0)))
    return none;
  for (int d = 0; d < tirx_rank(tirx_operand(op, 0)); ++d) {
    int64_t size = entry(op, "static_sizes", d);
    if (entry(op, "static_strides", d) != 1)
      return none;
    if (size == mlirShapedTypeGetDimSize(tirx_type(tirx_operand(op, 0)), d))
      continue;
    if (found.dimension != NO_DIMENSION)
      return none;
    found = (range){d, entry(op, "static_offsets", d), size};
  }
  return found;
}

// The dimension of an operand that a loop subscripts.
static int dimension_of(MlirOperation op, intptr_t operand, int loop) {
  for (int d = 0; d < tirx_rank(tirx_operand(op, operand)); ++d)
    if (tirx_generic_loop_at(op, operand, d) == loop)
      return d;
  return NO_DIMENSION;
}

// The loop that is to be shortened to make a part of the result; TIRX_NO_LOOP if that cannot be
// done by slicing the operands.
static int loop_to_cut(tirx_arena *arena, MlirOperation op, int dimension) {
  if (!tirx_is_generic(op) || tirx_result_count(op) != 1 ||
      tirx_collect(arena, op, "linalg.index").count)
    return TIRX_NO_LOOP;
  int loop = tirx_generic_loop_at(op, tirx_generic_input_count(op), dimension);
  for (intptr_t i = 0; i < tirx_operand_count(op) && loop != TIRX_NO_LOOP; ++i) {
    MlirValue operand = tirx_operand(op, i);
    if (tirx_is_memref(operand) ||
        (tirx_is_tile(operand) && !mlirShapedTypeHasStaticShape(tirx_type(operand))))
      return TIRX_NO_LOOP;
    for (int d = 0; d < tirx_rank(operand); ++d)
      if (d != dimension_of(op, i, loop) &&
          mlirAffineExprIsFunctionOfDim(tirx_generic_subscript(op, i, d), loop))
        return TIRX_NO_LOOP;
  }
  return loop;
}

static bool is_product(tirx_arena *arena, MlirOperation op) {
  return tirx_generic_reductions(op) && tirx_kernel_kind_of(arena, op) == TIRX_KERNEL_CONTRACTION;
}

static bool has_one_user(tirx_arena *arena, MlirValue value) {
  return tirx_users(arena, value).count == 1;
}

// Whether the value is a product, or its epilogue with nothing else to serve.
static bool ends_product(tirx_arena *arena, MlirValue value, int dimension, int *budget) {
  MlirOperation op = tirx_definition(value);
  int loop = loop_to_cut(arena, op, dimension);
  if (loop == TIRX_NO_LOOP || --*budget < 0)
    return false;
  if (tirx_generic_reductions(op))
    return is_product(arena, op);
  for (intptr_t i = 0; i < tirx_generic_input_count(op); ++i) {
    MlirValue input = tirx_operand(op, i);
    if (tirx_rank(input) == tirx_rank(value) && dimension_of(op, i, loop) != NO_DIMENSION &&
        !tirx_is_uniform(input) && has_one_user(arena, input) &&
        ends_product(arena, input, dimension_of(op, i, loop), budget))
      return true;
  }
  return false;
}

// The values that are elementwise functions of this one, itself included.
static tirx_values consumers_of(tirx_arena *arena, MlirValue value) {
  tirx_values found = {0};
  TIRX_PUSH(arena, &found, value);
  for (intptr_t i = 0; i < found.count && found.count < MAX_CONSUMERS; ++i) {
    tirx_ops users = tirx_users(arena, found.items[i]);
    TIRX_EACH (user, users)
      if (tirx_result_count(*user) && tirx_maps_elementwise(*user, found.items[i]))
        TIRX_PUSH(arena, &found, tirx_result(*user, 0));
  }
  return found;
}

static bool are_combined(tirx_arena *arena, MlirValue left, MlirValue right) {
  tirx_values lefts = consumers_of(arena, left), rights = consumers_of(arena, right);
  TIRX_EACH (one, lefts)
    TIRX_EACH (other, rights)
      if (tirx_same(*one, *other))
        return true;
  return false;
}

static MlirType type_of_part(MlirValue whole, range part, int64_t *out_sizes) {
  for (int d = 0; d < tirx_rank(whole); ++d)
    out_sizes[d] = d == part.dimension ? part.size : mlirShapedTypeGetDimSize(tirx_type(whole), d);
  return mlirRankedTensorTypeGet(tirx_rank(whole), out_sizes, tirx_element(tirx_type(whole)),
                                 mlirAttributeGetNull());
}

static MlirValue view_part(tirx_builder *b, MlirValue whole, range part) {
  int64_t offsets[TIRX_MAX_LOOPS] = {0}, sizes[TIRX_MAX_LOOPS], steps[TIRX_MAX_LOOPS];
  MlirType type = type_of_part(whole, part, sizes);
  if (tirx_is(tirx_definition(whole), "tensor.empty"))
    return tirx_value(b, "tensor.empty", type, TIRX_NONE);
  int rank = tirx_rank(whole);
  for (int d = 0; d < rank; ++d)
    steps[d] = 1;
  offsets[part.dimension] = part.offset;
  MlirValue view = tirx_value(b, "tensor.extract_slice", type, 1, &whole);
  tirx_set_array(tirx_definition(view), "static_offsets", rank, offsets);
  tirx_set_array(tirx_definition(view), "static_sizes", rank, sizes);
  tirx_set_array(tirx_definition(view), "static_strides", rank, steps);
  tirx_set_segments(tirx_definition(view), 4, (int32_t[]){1, 0, 0, 0});
  return view;
}

typedef struct {
  tirx_builder *b;
  tirx_map cut; // The ops that are redone on parts. Of other values, the parts are views.
} cutter;

// Marks the op that makes `value`, and the producers that serve only it or cost nothing.
static void mark_producers(cutter *state, MlirValue value, int dimension, int depth) {
  tirx_arena *arena = state->b->run->arena;
  MlirOperation op = tirx_definition(value);
  int loop = loop_to_cut(arena, op, dimension);
  if (loop == TIRX_NO_LOOP || depth > 2 * MAX_PRODUCERS || tirx_map_get(&state->cut, op.ptr))
    return;
  tirx_map_set(arena, &state->cut, op.ptr, op.ptr);
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue operand = tirx_operand(op, i);
    if (dimension_of(op, i, loop) != NO_DIMENSION &&
        (has_one_user(arena, operand) || tirx_is_uniform(operand) ||
         tirx_generic_copied(tirx_definition(operand)).ptr))
      mark_producers(state, operand, dimension_of(op, i, loop), depth + 1);
  }
}

static MlirValue compute_part(cutter *state, MlirValue whole, range part) {
  MlirOperation op = tirx_definition(whole);
  tirx_arena *arena = state->b->run->arena;
  int loop = op.ptr && tirx_map_get(&state->cut, op.ptr) ? loop_to_cut(arena, op, part.dimension)
                                                         : TIRX_NO_LOOP;
  if (loop == TIRX_NO_LOOP)
    return view_part(state->b, whole, part);
  tirx_values operands = tirx_operands(arena, op, 0);
  for (intptr_t i = 0; i < operands.count; ++i) {
    range own = {dimension_of(op, i, loop), part.offset, part.size};
    if (own.dimension == NO_DIMENSION)
      continue;
    // An operand that is given twice is cut once, or a chain of squares would take exponential
    // time.
    intptr_t first = 0;
    while (!tirx_same(tirx_operand(op, first), tirx_operand(op, i)) ||
           dimension_of(op, first, loop) != own.dimension)
      ++first;
    operands.items[i] =
        first < i ? operands.items[first] : compute_part(state, operands.items[i], own);
  }
  MlirOperation copy = tirx_clone(state->b, op, NULL);
  mlirOperationSetOperands(copy, operands.count, operands.items);
  mlirValueSetType(tirx_result(copy, 0), tirx_type(operands.items[operands.count - 1]));
  return tirx_result(copy, 0);
}

static bool try_to_halve(tirx_run *run, MlirValue whole) {
  tirx_ops slices = tirx_users(run->arena, whole);
  if (slices.count != 2)
    return false;
  range parts[] = {range_of(slices.items[0]), range_of(slices.items[1])};
  if (parts[0].dimension == NO_DIMENSION || parts[0].dimension != parts[1].dimension ||
      parts[0].size != parts[1].size ||
      tirx_max(parts[0].offset, parts[1].offset) - tirx_min(parts[0].offset, parts[1].offset) <
          parts[0].size ||
      !ends_product(run->arena, whole, parts[0].dimension, &(int){MAX_PRODUCERS}) ||
      !are_combined(run->arena, tirx_result(slices.items[0], 0), tirx_result(slices.items[1], 0)))
    return false;
  tirx_builder b = tirx_before(run, tirx_definition(whole));
  cutter state = {&b};
  mark_producers(&state, whole, parts[0].dimension, 0);
  for (int i = 0; i < 2; ++i)
    tirx_replace(slices.items[i], compute_part(&state, whole, parts[i]));
  return true;
}

void tirx_halve_products(tirx_run *run, MlirOperation function) {
  bool has_changed = false;
  TIRX_EACH_OP (op, tirx_body(function, 0))
    if (tirx_is_generic(op) && tirx_result_count(op) == 1)
      has_changed |= try_to_halve(run, tirx_result(op, 0));
  if (has_changed)
    tirx_run_upstream(run, "canonicalize,cse");
}
