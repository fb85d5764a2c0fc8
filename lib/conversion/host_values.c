// The host function's scalars as terms of the plan.

#include "conversion/host_writer.h"

#include "analysis/host.h"

#include <string.h>

enum { MAX_VALUE_DEPTH = 1000 };

void tirx_host_refuse(tirx_host_writer *writer, MlirOperation op) {
  tirx_fail(writer->run, op,
            "'%s' cannot run on the host, which only computes integers, f64 arithmetic, views of "
            "memrefs, checks "
            "and branches; move it into a tile.launch",
            tirx_op_name(op));
}

MlirOperation tirx_host_enter_value(tirx_host_writer *writer, MlirValue value) {
  MlirOperation op = tirx_definition(value);
  if (++writer->value_depth > MAX_VALUE_DEPTH)
    tirx_fail(writer->run, op.ptr ? op : writer->function,
              "a host value depends on a chain of more than %d ops", MAX_VALUE_DEPTH);
  return op;
}

void tirx_host_leave_value(tirx_host_writer *writer) { --writer->value_depth; }

//===-- Widths and signs --------------------------------------------------------------------===//

static int width_of(MlirValue value) {
  MlirType type = tirx_type(value);
  return mlirTypeIsAInteger(type) ? (int)mlirIntegerTypeGetWidth(type) : 64;
}

static tirx_term low_bits(tirx_host_writer *writer, tirx_term term, int width) {
  if (width == 64)
    return term;
  return tirx_term_apply_constant(writer, "and", term, (int64_t)((UINT64_C(1) << width) - 1));
}

static tirx_term sign_extend(tirx_host_writer *writer, tirx_term term, int width) {
  if (width == 64)
    return term;
  term = tirx_term_apply_constant(writer, "shl", term, 64 - width);
  return tirx_term_apply_constant(writer, "shr", term, 64 - width);
}

/// Wraps `term` into the form in which a value of that width is held.
static tirx_term wrap(tirx_host_writer *writer, tirx_term term, int width) {
  return width == 1 ? low_bits(writer, term, 1) : sign_extend(writer, term, width);
}

static tirx_term as_signed(tirx_host_writer *writer, MlirValue value) {
  tirx_term term = tirx_host_scalar(writer, value);
  return width_of(value) == 1 ? sign_extend(writer, term, 1) : term;
}

static tirx_term as_unsigned(tirx_host_writer *writer, MlirValue value) {
  tirx_term term = tirx_host_scalar(writer, value);
  return width_of(value) == 1 ? term : low_bits(writer, term, width_of(value));
}

/// A term whose signed order is the value's unsigned one.
static tirx_term unsigned_rank(tirx_host_writer *writer, MlirValue value) {
  return tirx_term_apply_constant(writer, "xor", as_unsigned(writer, value), INT64_MIN);
}

/// The plan's arithmetic is signed, so an unsigned operand of 2^63 or more makes this undefined.
static tirx_term below_sign_bit(tirx_host_writer *writer, MlirValue value) {
  tirx_term term = as_unsigned(writer, value);
  if (width_of(value) < 64)
    return term;
  tirx_term is_natural = tirx_term_apply_constant(writer, "gt", term, -1);
  if (!is_natural.name && is_natural.constant)
    return term;
  return tirx_term_apply(writer, "div", term, is_natural);
}

//===-- Operations --------------------------------------------------------------------------===//

typedef tirx_term operand_reader(tirx_host_writer *writer, MlirValue value);

static tirx_term apply_to_operands(tirx_host_writer *writer, MlirOperation op,
                                   const char *operation, operand_reader *read) {
  tirx_term left = read(writer, tirx_operand(op, 0));
  return tirx_term_apply(writer, operation, left, read(writer, tirx_operand(op, 1)));
}

static const struct {
  const char *op;
  const char *operation;
  operand_reader *read;
  bool wraps;
} binary_ops[] = {
    {"arith.addi", "add", tirx_host_scalar, true},
    {"arith.subi", "sub", tirx_host_scalar, true},
    {"arith.muli", "mul", tirx_host_scalar, true},
    {"arith.shli", "shl", tirx_host_scalar, true},
    {"arith.andi", "and", tirx_host_scalar, false},
    {"arith.ori", "or", tirx_host_scalar, false},
    {"arith.xori", "xor", tirx_host_scalar, false},
    {"arith.divsi", "div", as_signed, true},
    {"arith.floordivsi", "floordiv", as_signed, true},
    {"arith.ceildivsi", "ceildiv", as_signed, true},
    {"arith.remsi", "rem", as_signed, true},
    {"arith.minsi", "min", as_signed, true},
    {"arith.maxsi", "max", as_signed, true},
    {"arith.shrsi", "shr", as_signed, true},
    {"arith.divui", "div", below_sign_bit, true},
    {"arith.ceildivui", "ceildiv", below_sign_bit, true},
    {"arith.remui", "rem", below_sign_bit, true},
    {"arith.shrui", "shr", below_sign_bit, true},
};

static tirx_term comparison(tirx_host_writer *writer, MlirOperation op) {
  // In the order of arith::CmpIPredicate.
  static const char *const operations[] = {"eq", "ne", "lt", "le", "gt",
                                           "ge", "lt", "le", "gt", "ge"};
  enum { FIRST_UNSIGNED = 6 };
  int64_t predicate = tirx_integer(op, "predicate", 0);
  return apply_to_operands(writer, op, operations[predicate],
                           predicate < FIRST_UNSIGNED ? as_signed : unsigned_rank);
}

static tirx_term unsigned_extreme(tirx_host_writer *writer, MlirOperation op) {
  tirx_term takes_left =
      apply_to_operands(writer, op, tirx_is(op, "arith.minui") ? "lt" : "gt", unsigned_rank);
  tirx_term left = tirx_host_scalar(writer, tirx_operand(op, 0));
  return tirx_term_select(writer, takes_left, left, tirx_host_scalar(writer, tirx_operand(op, 1)));
}

/// A predicate is the set of outcomes for which it holds.
static tirx_term float_comparison(tirx_host_writer *writer, MlirOperation op) {
  enum { EQUAL = 1, GREATER = 2, LESS = 4, UNORDERED = 8, ANY = 15 };
  // In the order of arith::CmpFPredicate, whose second half repeats this with UNORDERED.
  static const int ordered[] = {0,    EQUAL,        GREATER,        GREATER | EQUAL,
                                LESS, LESS | EQUAL, LESS | GREATER, LESS | GREATER | EQUAL};
  enum { FIRST_UNORDERED = 8, ONLY_UNORDERED = 14 };
  int64_t predicate = tirx_integer(op, "predicate", 0);
  int outcomes = predicate < FIRST_UNORDERED  ? ordered[predicate]
                 : predicate < ONLY_UNORDERED ? ordered[predicate - FIRST_UNORDERED + 1] | UNORDERED
                 : predicate == ONLY_UNORDERED ? UNORDERED
                                               : ANY;
  bool is_negated = outcomes & UNORDERED;
  outcomes ^= is_negated ? ANY : 0;
  tirx_term first = tirx_host_scalar(writer, tirx_operand(op, 0));
  tirx_term second = tirx_host_scalar(writer, tirx_operand(op, 1));
  tirx_term holds = tirx_term_constant(0);
  if (outcomes & EQUAL)
    holds = tirx_term_apply(writer, "feq", first, second);
  if (outcomes & GREATER)
    holds = tirx_term_either(writer, holds, tirx_term_apply(writer, "flt", second, first));
  if (outcomes & LESS)
    holds = tirx_term_either(writer, holds, tirx_term_apply(writer, "flt", first, second));
  return is_negated ? tirx_term_apply_constant(writer, "eq", holds, 0) : holds;
}

static const struct {
  const char *op;
  const char *operation;
} float_ops[] = {
    {"arith.addf", "fadd"}, {"arith.subf", "fsub"},   {"arith.mulf", "fmul"},
    {"arith.divf", "fdiv"}, {"arith.cmpf", NULL},     {"math.floor", "floor"},
    {"math.ceil", "ceil"},  {"arith.sitofp", "itof"}, {"arith.fptosi", "ftoi"},
};

static tirx_term float_operation(tirx_host_writer *writer, MlirOperation op,
                                 const char *operation) {
  if (!tirx_host_can_compute(op))
    tirx_host_refuse(writer, op);
  writer->has_floats = true;
  if (!operation)
    return float_comparison(writer, op);
  if (tirx_operand_count(op) == 2)
    return apply_to_operands(writer, op, operation, tirx_host_scalar);
  tirx_term term = tirx_term_apply_unary(writer, operation, as_signed(writer, tirx_operand(op, 0)));
  return wrap(writer, term, width_of(tirx_result(op, 0)));
}

static tirx_term constant(tirx_host_writer *writer, MlirOperation op) {
  MlirValue value = tirx_result(op, 0);
  int64_t bits = 0;
  if (tirx_is_integer_constant(value, &bits))
    return tirx_term_constant(width_of(value) == 1 ? bits & 1 : bits);
  MlirType type = tirx_type(value);
  if (!mlirTypeIsAFloat(type) || mlirFloatTypeGetWidth(type) > 64)
    tirx_host_refuse(writer, op);
  MlirAttribute splat = mlirDenseElementsAttrSplatGet(
      mlirRankedTensorTypeGet(0, NULL, type, mlirAttributeGetNull()), tirx_attr(op, "value"));
  memcpy(&bits, mlirDenseElementsAttrGetRawData(splat), (mlirFloatTypeGetWidth(type) + 7) / 8);
  return tirx_term_constant(bits);
}

static tirx_term dimension(tirx_host_writer *writer, MlirOperation op) {
  const tirx_host_view *view = tirx_host_view_of(writer, tirx_operand(op, 0));
  tirx_term axis = tirx_host_scalar(writer, tirx_operand(op, 1));
  tirx_term size = tirx_term_constant(0);
  for (intptr_t candidate = 0; candidate < view->rank; ++candidate)
    size = tirx_term_select(writer, tirx_term_apply_constant(writer, "eq", axis, candidate),
                            view->sizes[candidate], size);
  return size;
}

/// The results of memref.extract_strided_metadata are the base, the offset, sizes and strides.
static tirx_term metadata(tirx_host_writer *writer, MlirValue value) {
  const tirx_host_view *view = tirx_host_view_of(writer, tirx_operand(tirx_definition(value), 0));
  intptr_t position = mlirOpResultGetResultNumber(value) - 2;
  if (position < 0)
    return view->offset;
  return position < view->rank ? view->sizes[position] : view->strides[position - view->rank];
}

static tirx_term is_between(tirx_host_writer *writer, tirx_term term, int64_t below,
                            int64_t above) {
  tirx_term is_large_enough = tirx_term_apply_constant(writer, "gt", term, below);
  return tirx_term_both(writer, is_large_enough,
                        tirx_term_apply_constant(writer, "lt", term, above));
}

static tirx_term is_multiple(tirx_host_writer *writer, tirx_term term, int64_t power_of_two) {
  return tirx_term_apply_constant(
      writer, "eq", tirx_term_apply_constant(writer, "and", term, power_of_two - 1), 0);
}

static tirx_term is_aligned(tirx_host_writer *writer, MlirOperation op) {
  // What a tensor map and 32-bit coordinates allow.
  static const int64_t size_limit = INT64_C(1) << 31;
  static const int64_t byte_stride_limit = INT64_C(1) << 40;
  const tirx_host_view *view = tirx_host_view_of(writer, tirx_operand(op, 0));
  int64_t bytes = tirx_integer(op, "bytes", 1);
  int64_t elements = tirx_max(bytes / view->element_bytes, 1);
  tirx_term all = tirx_term_constant(1);
  for (intptr_t axis = 0; axis < view->rank; ++axis) {
    tirx_term size = view->sizes[axis];
    tirx_term stride = view->strides[axis];
    all = tirx_term_both(writer, all, is_between(writer, size, 0, size_limit));
    tirx_term suits;
    if (axis == view->rank - 1) {
      all = tirx_term_both(writer, all, is_multiple(writer, size, elements));
      suits = tirx_term_apply_constant(writer, "eq", stride, 1);
    } else {
      suits = is_between(writer, stride, 0, byte_stride_limit / view->element_bytes);
      suits = tirx_term_both(writer, suits, is_multiple(writer, stride, elements));
    }
    suits = tirx_term_either(writer, suits, tirx_term_apply_constant(writer, "eq", size, 1));
    all = tirx_term_both(writer, all, suits);
  }
  if (!all.name && !all.constant)
    return all;
  return tirx_term_both(writer, all, is_multiple(writer, tirx_host_address(writer, view), bytes));
}

static tirx_term sm_count(tirx_host_writer *writer) {
  const char *name = tirx_host_new_name(writer, "");
  tirx_host_print(writer, "%s = sm_count\n", name);
  return (tirx_term){.name = name};
}

static tirx_term translate(tirx_host_writer *writer, MlirOperation op, MlirValue value) {
  MlirValue condition, if_true, if_false;
  int width = width_of(value);
  if (width > 64 || tirx_is_tile(value))
    tirx_host_refuse(writer, op);
  for (intptr_t index = 0; index < TIRX_COUNT(binary_ops); ++index) {
    if (!tirx_is(op, binary_ops[index].op))
      continue;
    tirx_term term =
        apply_to_operands(writer, op, binary_ops[index].operation, binary_ops[index].read);
    return binary_ops[index].wraps ? wrap(writer, term, width) : term;
  }
  for (intptr_t index = 0; index < TIRX_COUNT(float_ops); ++index)
    if (tirx_is(op, float_ops[index].op))
      return float_operation(writer, op, float_ops[index].operation);
  if (tirx_host_is_choice(value, &condition, &if_true, &if_false)) {
    tirx_term test = tirx_host_scalar(writer, condition);
    tirx_term first = tirx_host_scalar(writer, if_true);
    return tirx_term_select(writer, test, first, tirx_host_scalar(writer, if_false));
  }
  if (tirx_is(op, "arith.extsi") || tirx_is(op, "arith.trunci") || tirx_is(op, "arith.index_cast"))
    return wrap(writer, as_signed(writer, tirx_operand(op, 0)), width);
  if (tirx_is(op, "arith.extui") || tirx_is(op, "arith.index_castui"))
    return wrap(writer, as_unsigned(writer, tirx_operand(op, 0)), width);
  if (tirx_is(op, "arith.minui") || tirx_is(op, "arith.maxui"))
    return unsigned_extreme(writer, op);
  if (tirx_is(op, "arith.cmpi"))
    return comparison(writer, op);
  if (tirx_is(op, "arith.constant"))
    return constant(writer, op);
  if (tirx_is(op, "memref.dim"))
    return dimension(writer, op);
  if (tirx_is(op, "memref.extract_strided_metadata"))
    return metadata(writer, value);
  if (tirx_is(op, "tile.is_aligned"))
    return is_aligned(writer, op);
  if (tirx_is(op, "tile.sm_count"))
    return sm_count(writer);
  tirx_host_refuse(writer, op);
}

tirx_term tirx_host_scalar(tirx_host_writer *writer, MlirValue value) {
  const char *argument = tirx_map_get(&writer->names, value.ptr);
  if (argument)
    return (tirx_term){.name = argument};
  const tirx_term *known = tirx_host_recall(writer, value.ptr);
  if (known)
    return *known;
  tirx_term *term = TIRX_NEW(writer->run->arena, tirx_term, 1);
  *term = translate(writer, tirx_host_enter_value(writer, value), value);
  tirx_host_leave_value(writer);
  tirx_host_remember(writer, value.ptr, term);
  return *term;
}
