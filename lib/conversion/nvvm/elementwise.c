// arith and math ops, on scalars and on each register of a tile.
#include "analysis/narrowing.h"
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

#include <float.h>
#include <math.h>
#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

// What LLVM's NVPTX back end can do itself. It aborts on the rest of the math dialect.
static const char *const native_math[] = {
    "math.absf",  "math.absi",      "math.ceil",  "math.floor",    "math.trunc",
    "math.round", "math.roundeven", "math.sqrt",  "math.copysign", "math.fma",
    "math.ctlz",  "math.cttz",      "math.ctpop", "math.isnan",    "math.isfinite"};

static const struct {
  const char *op, *function; // The f64 function; the f32 one has an "f" appended.
} libdevice[] = {
    {"math.acos", "acos"},   {"math.acosh", "acosh"}, {"math.asin", "asin"},
    {"math.asinh", "asinh"}, {"math.atan", "atan"},   {"math.atan2", "atan2"},
    {"math.atanh", "atanh"}, {"math.cbrt", "cbrt"},   {"math.cos", "cos"},
    {"math.cosh", "cosh"},   {"math.erf", "erf"},     {"math.erfc", "erfc"},
    {"math.exp", "exp"},     {"math.exp2", "exp2"},   {"math.expm1", "expm1"},
    {"math.log", "log"},     {"math.log10", "log10"}, {"math.log1p", "log1p"},
    {"math.log2", "log2"},   {"math.powf", "pow"},    {"math.fpowi", "powi"},
    {"math.rsqrt", "rsqrt"}, {"math.sin", "sin"},     {"math.sinh", "sinh"},
    {"math.tan", "tan"},     {"math.tanh", "tanh"},   {"arith.remf", "fmod"},
};

static const char *const fusable[] = {"arith.addf", "arith.subf", "arith.mulf"};

enum { MAX_OPERANDS = 3, MAX_NARROWING_USES = 16 };

static bool is_among(MlirOperation op, const char *const *names, intptr_t count) {
  for (intptr_t i = 0; i < count; ++i)
    if (tirx_is(op, names[i]))
      return true;
  return false;
}

static MlirValue instruction(tirx_builder *b, const char *text, tirx_values inputs) {
  return tirx_inline_ptx(b, (tirx_assembly){text, 1, tirx_type(inputs.items[0]), .inputs = inputs,
                                            .is_pure = true})
      .items[0];
}

static bool is_power_of_two(MlirValue value) {
  MlirAttribute constant = tirx_value_constant(value);
  int exponent;
  return constant.ptr && fabs(frexp(mlirFloatAttrGetValueDouble(constant), &exponent)) == 0.5;
}

// The f32 approximations that docs/architecture.md lists; null for other ops.
static MlirValue approximate(tirx_builder *b, MlirOperation op, const MlirValue *operands) {
  MlirValue x = operands[0];
  if (tirx_is(op, "math.exp"))
    x = tirx_binary(b, "arith.mulf", x, tirx_number(b, tirx_type(x), M_LOG2E));
  if (tirx_is(op, "math.exp") || tirx_is(op, "math.exp2"))
    return instruction(b, "ex2.approx.ftz.f32 $0, $1;", TIRX_LISTED(x));
  if (tirx_is(op, "math.tanh") && tirx_ends_narrow(tirx_result(op, 0), MAX_NARROWING_USES))
    return instruction(b, "tanh.approx.f32 $0, $1;", TIRX_LISTED(x));
  if (tirx_is(op, "math.rsqrt"))
    return instruction(b, "rsqrt.approx.f32 $0, $1;", TIRX_LISTED(x));
  if (!tirx_is(op, "arith.divf"))
    return (MlirValue){0};
  return is_power_of_two(operands[1])
             ? tirx_binary(b, "arith.divf", x, operands[1])
             : instruction(b, "div.full.f32 $0, $1, $2;", TIRX_LISTED(x, operands[1]));
}

static const char *libdevice_function(MlirOperation op) {
  for (intptr_t i = 0; i < TIRX_COUNT(libdevice); ++i)
    if (tirx_is(op, libdevice[i].op))
      return libdevice[i].function;
  return NULL;
}

static bool fits_i32(MlirValue integer) {
  int64_t constant;
  return tirx_element_bytes(tirx_type(integer)) <= (int64_t)sizeof(int32_t) ||
         (tirx_is_integer_constant(integer, &constant) && constant == (int32_t)constant);
}

// Past 2^31, a power of an f32 no longer changes, except in its sign.
static MlirValue saturate_exponent(tirx_builder *b, MlirValue exponent) {
  MlirType type = tirx_type(exponent);
  MlirValue size = tirx_binary(b, "arith.minsi", exponent, tirx_int(b, type, INT32_MAX - 1));
  size = tirx_binary(b, "arith.maxsi", size, tirx_int(b, type, INT32_MIN + 2));
  return tirx_binary(b, "arith.ori", size,
                     tirx_binary(b, "arith.andi", exponent, tirx_int(b, type, 1)));
}

// The sign is taken apart, since an f64 loses the exponent's last bit past 2^53.
static MlirValue long_power_of_f64(tirx_builder *b, MlirValue base, MlirValue exponent) {
  MlirType type = tirx_type(base);
  MlirValue operands[] = {tirx_value(b, "math.absf", type, 1, &base),
                          tirx_value(b, "arith.sitofp", type, 1, &exponent)};
  MlirValue size = tirx_call(b, "__nv_pow", type, TIRX_COUNT(operands), operands);
  MlirValue is_odd = tirx_value(b, "arith.trunci", tirx_integer_type(b, 1), 1, &exponent);
  return tirx_select(b, is_odd, tirx_value(b, "math.copysign", type, TIRX_VALUES(size, base)),
                     size);
}

// Functions of narrow floats are computed in f32 and rounded once.
static MlirValue compute_function(tirx_builder *b, MlirOperation op, MlirValue *operands) {
  MlirType type = tirx_type(operands[0]);
  MlirType wide = mlirTypeIsAF64(type) ? type : mlirF32TypeGet(b->run->context);
  // libdevice's powi takes 32 bits.
  if (tirx_is(op, "math.fpowi") && !fits_i32(operands[1])) {
    if (mlirTypeIsAF64(type))
      return long_power_of_f64(b, operands[0], operands[1]);
    operands[1] = saturate_exponent(b, operands[1]);
  }
  intptr_t count = tirx_operand_count(op);
  for (intptr_t i = 0; i < count; ++i)
    if (!mlirTypeIsAFloat(tirx_type(operands[i])))
      operands[i] = tirx_cast(b, operands[i], tirx_integer_type(b, 32));
    else if (!mlirTypeEqual(type, wide))
      operands[i] = tirx_value(b, "arith.extf", wide, 1, &operands[i]);
  MlirValue result = mlirTypeIsAF32(wide) ? approximate(b, op, operands) : (MlirValue){0};
  if (!result.ptr && tirx_is(op, "arith.divf"))
    result = tirx_binary(b, "arith.divf", operands[0], operands[1]);
  if (!result.ptr)
    result = tirx_call(b,
                       tirx_arena_format(b->run->arena, "__nv_%s%s", libdevice_function(op),
                                         mlirTypeIsAF32(wide) ? "f" : ""),
                       wide, count, operands);
  return mlirTypeEqual(type, wide) ? result : tirx_value(b, "arith.truncf", type, 1, &result);
}

// Whether the op does more with this operand or result than move its bits, and so needs it in f32.
static bool computes_on_float8(MlirOperation op, MlirValue value) {
  return tirx_is_float8(tirx_type(value)) && !tirx_is(op, "arith.select") &&
         !tirx_is(op, "arith.bitcast");
}

// By squaring. A negative exponent gives zero, except with 1 and -1.
static MlirValue integer_power(tirx_builder *b, MlirValue base, MlirValue exponent) {
  MlirType type = tirx_type(base);
  MlirValue zero = tirx_int(b, type, 0), one = tirx_int(b, type, 1);
  MlirValue bits = tirx_index(b, mlirTypeIsAIndex(type) ? 64 : mlirIntegerTypeGetWidth(type));
  MlirOperation loop =
      tirx_for(b, tirx_index(b, 0), bits, tirx_index(b, 1), TIRX_VALUES(one, base, exponent));
  tirx_builder body = tirx_at_end(b, tirx_body(loop, 0));
  MlirValue power = tirx_for_carried(loop, 0), square = tirx_for_carried(loop, 1),
            rest = tirx_for_carried(loop, 2);
  MlirValue is_odd =
      tirx_compare(&body, TIRX_NE, tirx_binary(&body, "arith.andi", rest, one), zero);
  power = tirx_select(&body, is_odd, tirx_mul(&body, power, square), power);
  square = tirx_mul(&body, square, square);
  tirx_yield(body.block, TIRX_VALUES(power, square, tirx_binary(&body, "arith.shrui", rest, one)));
  MlirValue is_unit = tirx_compare(b, TIRX_EQ, tirx_value(b, "math.absi", type, 1, &base), one);
  return tirx_select(b, tirx_or(b, is_unit, tirx_compare(b, TIRX_SGE, exponent, zero)),
                     tirx_result(loop, 0), zero);
}

static MlirValue is_normal(tirx_builder *b, MlirOperation op, MlirValue value) {
  enum { ORDERED_AT_LEAST = 3, ORDERED_LESS = 4 };
  MlirType type = tirx_type(value), stated = tirx_element(tirx_type(tirx_operand(op, 0)));
  if (tirx_is_float8(stated))
    tirx_fail(b->run, op, "'math.isnormal' is not supported with 8-bit floats");
  double least = mlirTypeIsAF64(type) ? DBL_MIN : mlirTypeIsAF16(type) ? 0x1p-14 : FLT_MIN;
  MlirValue size = tirx_value(b, "math.absf", type, 1, &value);
  MlirValue is_finite = tirx_compare_floats(b, ORDERED_LESS, size, tirx_number(b, type, INFINITY));
  return tirx_and(b, is_finite,
                  tirx_compare_floats(b, ORDERED_AT_LEAST, size, tirx_number(b, type, least)));
}

// Ops that are written with others; null for the rest.
static MlirValue expand(tirx_builder *b, MlirOperation op, MlirValue *operands) {
  if (tirx_is(op, "arith.divf") || libdevice_function(op))
    return compute_function(b, op, operands);
  MlirType type = tirx_type(operands[0]);
  if (tirx_is(op, "arith.truncf") && computes_on_float8(op, tirx_result(op, 0))) {
    if (tirx_integer(op, "roundingmode", 0))
      tirx_fail(b->run, op, "a rounding mode is not supported with 8-bit floats; leave it out");
    return operands[0];
  }
  if (tirx_is(op, "arith.extf") && computes_on_float8(op, tirx_operand(op, 0))) {
    MlirType wanted = tirx_element(tirx_type(tirx_result(op, 0)));
    if (!mlirTypeIsAF64(wanted))
      return mlirTypeIsAF32(wanted) ? operands[0]
                                    : tirx_value(b, "arith.truncf", wanted, 1, operands);
  }
  if (tirx_is(op, "math.isinf"))
    return tirx_compare_floats(b, TIRX_FLOAT_OEQ, tirx_value(b, "math.absf", type, 1, operands),
                               tirx_number(b, type, INFINITY));
  if (tirx_is(op, "math.isnormal"))
    return is_normal(b, op, operands[0]);
  if (tirx_is(op, "math.ipowi"))
    return integer_power(b, operands[0], operands[1]);
  if (tirx_is(op, "math.clampf"))
    return tirx_binary(b, "arith.maximumf",
                       tirx_binary(b, "arith.minimumf", operands[0], operands[2]), operands[1]);
  return (MlirValue){0};
}

static void compute(tirx_kernel *k, tirx_builder *b, MlirOperation op, MlirValue *operands,
                    MlirValue *out_results) {
  static const char *const divisions[] = {"arith.divsi",     "arith.divui",     "arith.remsi",
                                          "arith.remui",     "arith.ceildivsi", "arith.ceildivui",
                                          "arith.floordivsi"};
  out_results[0] = expand(b, op, operands);
  if (out_results[0].ptr)
    return;
  if (tirx_is(op, "arith.scaling_extf") || tirx_is(op, "arith.scaling_truncf") ||
      (tirx_in_dialect(op, "math") && !is_among(op, native_math, TIRX_COUNT(native_math))))
    tirx_fail(k->run, op, "'%s' is not supported in a kernel; write it with other ops",
              tirx_op_name(op));
  // A tile's padding divides by zero, which LLVM may take as proof that it is never reached.
  if (tirx_is_tile(tirx_result(op, 0)) && is_among(op, divisions, TIRX_COUNT(divisions)))
    operands[1] = tirx_select(b, tirx_compare_to(b, TIRX_EQ, operands[1], 0),
                              tirx_int(b, tirx_type(operands[1]), 1), operands[1]);
  MlirType types[2];
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    types[i] = computes_on_float8(op, tirx_result(op, i))
                   ? mlirF32TypeGet(b->run->context)
                   : tirx_element(tirx_type(tirx_result(op, i)));
  MlirOperation copy =
      tirx_create_like(b, op, tirx_operand_count(op), operands, tirx_result_count(op), types);
  tirx_set(copy, TIRX_SKIP_ONES_ATTRIBUTE, mlirAttributeGetNull());
  if (is_among(op, fusable, TIRX_COUNT(fusable)))
    tirx_set(copy, "fastmath", k->contract);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    out_results[i] = tirx_result(copy, i);
}

static bool is_laid_out_otherwise(MlirValue value, MlirValue result) {
  return tirx_is_tile(value) && mlirRankedTensorTypeGetEncoding(tirx_type(value)).ptr !=
                                    mlirRankedTensorTypeGetEncoding(tirx_type(result)).ptr;
}

void tirx_require_one_layout(tirx_kernel *k, MlirOperation op) {
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (is_laid_out_otherwise(tirx_operand(op, i), tirx_result(op, 0)))
      tirx_fail(k->run, op, "operand %d has another layout than the result; convert it", (int)i);
  for (intptr_t i = 1; i < tirx_result_count(op); ++i)
    if (is_laid_out_otherwise(tirx_result(op, i), tirx_result(op, 0)))
      tirx_fail(k->run, op, "the results must have one layout");
}

// Inline PTX, because LLVM would take the pair apart again.
static MlirValue round_pair(tirx_builder *b, MlirType element, const MlirValue *wide) {
  const char *text =
      mlirTypeIsABF16(element) ? "cvt.rn.bf16x2.f32 $0, $2, $1;" : "cvt.rn.f16x2.f32 $0, $2, $1;";
  tirx_assembly assembly = {text, 1, tirx_integer_type(b, 32),
                            .inputs = TIRX_LISTED(wide[0], wide[1]), .is_pure = true};
  return tirx_bitcast(b, tirx_inline_ptx(b, assembly).items[0], tirx_vector_type(2, element));
}

// Makes 16-bit floats two to an instruction. Where ptxas has to pair roundings of an accumulator
// itself, it serializes the wgmmas that made it (C7514).
static bool lower_in_pairs(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue result = tirx_result(op, 0);
  MlirType element = tirx_element(tirx_type(result));
  bool rounds = tirx_is(op, "arith.truncf") && !tirx_has(op, "roundingmode") &&
                mlirTypeIsAF32(tirx_element(tirx_type(tirx_operand(op, 0))));
  if (!(rounds || is_among(op, fusable, TIRX_COUNT(fusable))) || !tirx_is_tile(result) ||
      tirx_element_bytes(element) != 2 || tirx_spread_of(k, op, result).count % 2)
    return false;
  tirx_values left = tirx_lowered(k, tirx_operand(op, 0));
  tirx_values right = tirx_lowered(k, tirx_operand(op, !rounds));
  tirx_values registers = tirx_new_values(k, left.count);
  for (intptr_t r = 0; r < registers.count; r += 2) {
    MlirValue pair;
    if (rounds) {
      pair = round_pair(b, element, &left.items[r]);
    } else {
      pair = tirx_make_vector(b, 2, &left.items[r]);
      pair = tirx_binary(b, tirx_op_name(op), pair, tirx_make_vector(b, 2, &right.items[r]));
      tirx_set(tirx_definition(pair), "fastmath", k->contract);
    }
    tirx_split_vector(b, pair, 2, &registers.items[r]);
  }
  tirx_bind(k, result, registers);
  return true;
}

void tirx_lower_elementwise(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue first = tirx_result(op, 0);
  intptr_t count = tirx_is_tile(first) ? tirx_spread_of(k, op, first).count : 1;
  intptr_t operand_count = tirx_operand_count(op);
  tirx_values inputs[MAX_OPERANDS] = {0},
              outputs[] = {tirx_new_values(k, count), tirx_new_values(k, count)};
  tirx_require_one_layout(k, op);
  if (lower_in_pairs(k, b, op))
    return;
  for (intptr_t i = 0; i < operand_count; ++i) {
    inputs[i] = tirx_lowered(k, tirx_operand(op, i));
    if (computes_on_float8(op, tirx_operand(op, i))) {
      tirx_values wide = tirx_new_values(k, inputs[i].count);
      memcpy(wide.items, inputs[i].items, (size_t)wide.count * sizeof(MlirValue));
      tirx_widen_float8(b, wide.count, wide.items);
      inputs[i] = wide;
    }
  }
  for (intptr_t r = 0; r < count; ++r) {
    MlirValue operands[MAX_OPERANDS] = {0}, results[2] = {0};
    for (intptr_t i = 0; i < operand_count; ++i)
      operands[i] = inputs[i].items[inputs[i].count > 1 ? r : 0];
    compute(k, b, op, operands, results);
    outputs[0].items[r] = results[0];
    outputs[1].items[r] = results[1];
  }
  if (computes_on_float8(op, first))
    tirx_narrow_float8(b, tirx_element(tirx_type(first)), count, outputs[0].items);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    tirx_bind(k, tirx_result(op, i), outputs[i]);
}

// A tile of different constants is a table in global memory.
static void load_table(tirx_kernel *k, tirx_builder *b, MlirOperation op, const tirx_spread *spread,
                       tirx_values registers) {
  MlirType type = tirx_type(tirx_result(op, 0)), element = tirx_element(type);
  tirx_shape flat = {1, {tirx_shape_size(&spread->shape)}};
  if (mlirTypeIsAIndex(element) || mlirTypeEqual(element, tirx_integer_type(b, 1)))
    tirx_fail(k->run, op,
              "a tile of different index or i1 constants is not supported; cast one of i32");
  const char *name = tirx_arena_format(k->run->arena, "%s_table%d",
                                       tirx_text(k->function, "sym_name"), k->tables++);
  MlirAttribute values =
      mlirDenseElementsAttrReshapeGet(tirx_attr(op, "value"), tirx_tile_type(&flat, element));
  MlirType stored = tirx_is_float8(element) ? tirx_integer_type(b, 8) : element;
  if (tirx_is_float8(element))
    values =
        mlirDenseElementsAttrRawBufferGet(tirx_tile_type(&flat, stored), (size_t)flat.extents[0],
                                          mlirDenseElementsAttrGetRawData(values));
  tirx_create_global(k->run, name, mlirLLVMArrayTypeGet(stored, (unsigned)flat.extents[0]),
                     TIRX_GLOBAL_POINTER, values);
  MlirValue table = tirx_address_of(b, name, TIRX_GLOBAL_POINTER);
  tirx_position thread = tirx_thread_position(k, b, spread);
  for (intptr_t r = 0; r < spread->count; ++r) {
    tirx_position position = tirx_moved(b, thread, spread->shape.rank, spread->offsets[r]);
    MlirValue number = tirx_i32(b, 0);
    for (int d = 0; d < spread->shape.rank; ++d)
      number = tirx_add(b, tirx_mul_by(b, number, spread->shape.extents[d]), position.at[d]);
    MlirValue distance = tirx_mul_by(b, number, tirx_element_bytes(element));
    tirx_load_elements(b, tirx_pointer_add(b, table, distance), element, 1, &registers.items[r]);
  }
}

void tirx_lower_constant(tirx_kernel *k, tirx_builder *b, MlirOperation op) {
  MlirValue result = tirx_result(op, 0);
  MlirAttribute value = tirx_attr(op, "value");
  if (!mlirTypeIsAShaped(tirx_type(result))) {
    tirx_bind_scalar(k, result, tirx_constant(b, value));
    return;
  }
  if (!tirx_is_tile(result) || !mlirAttributeIsADenseElements(value))
    tirx_fail(k->run, op, "a constant in a kernel must be a scalar or a dense tile");
  tirx_spread spread = tirx_spread_of(k, op, result);
  tirx_values registers = tirx_new_values(k, spread.count);
  if (mlirDenseElementsAttrIsSplat(value)) {
    MlirValue element = tirx_constant(b, mlirDenseElementsAttrGetSplatValue(value));
    TIRX_EACH (each, registers)
      *each = element;
  } else {
    load_table(k, b, op, &spread, registers);
  }
  tirx_bind(k, result, registers);
}
