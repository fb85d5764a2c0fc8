// The arith and math ops. Where MLIR leaves a result undefined, as in a division of a tile's
// padding by zero, it is some number and no error.

#include "evaluate/evaluator.h"

#include <math.h>

static uint64_t zero_extend(tirx_cell cell, int width) {
  return (uint64_t)cell.integer & UINT64_MAX >> (64 - width);
}

// Defines an element function. Its operands are x and y as doubles, s and t as signed integers, and
// u and v as unsigned ones. An integer result is cut to its width afterwards.
#define ELEMENT(name, field, type, expression)                                                     \
  static tirx_cell name(tirx_cell a, tirx_cell b, int width) {                                     \
    double x = a.real, y = b.real;                                                                 \
    int64_t s = a.integer, t = b.integer;                                                          \
    uint64_t u = zero_extend(a, width), v = zero_extend(b, width);                                 \
    (void)x, (void)y, (void)s, (void)t, (void)u, (void)v;                                          \
    return (tirx_cell){.field = (type)(expression)};                                               \
  }
#define REAL(name, expression) ELEMENT(name, real, double, expression)
#define INTEGER(name, expression) ELEMENT(name, integer, int64_t, expression)

static int64_t quotient(int64_t s, int64_t t) {
  return t == -1 ? (int64_t)-(uint64_t)s : t ? s / t : 0;
}
static int64_t rest(int64_t s, int64_t t) { return t && t != -1 ? s % t : 0; }

static int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1, square = (uint64_t)base;
  for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
    result *= bits & 1 ? square : 1;
  return (int64_t)result;
}

REAL(addf, x + y)
REAL(subf, x - y)
REAL(mulf, (x * y))
REAL(divf, x / y)
REAL(negf, -x)
REAL(maximumf, isnan(x) || x > y || (x == y && signbit(y)) ? x : y)
REAL(minimumf, isnan(x) || x < y || (x == y && signbit(x)) ? x : y)
REAL(maxnumf, fmax(x, y))
REAL(minnumf, fmin(x, y))
REAL(rsqrt, 1 / sqrt(x))
REAL(fpowi, pow(x, (double)t))
REAL(same_real, x)
REAL(sitofp, s)
REAL(uitofp, u)
INTEGER(addi, u + v)
INTEGER(subi, u - v)
INTEGER(muli, (u * v))
INTEGER(divsi, quotient(s, t))
INTEGER(remsi, rest(s, t))
INTEGER(ceildivsi, quotient(s, t) + (rest(s, t) && (s < 0) == (t < 0)))
INTEGER(floordivsi, quotient(s, t) - (rest(s, t) && (s < 0) != (t < 0)))
INTEGER(divui, v ? u / v : 0)
INTEGER(remui, v ? u % v : 0)
INTEGER(ceildivui, v ? u / v + (u % v != 0) : 0)
INTEGER(andi, (s & t))
INTEGER(ori, s | t)
INTEGER(xori, s ^ t)
INTEGER(shli, v < 64 ? u << v : 0)
INTEGER(shrui, v < 64 ? u >> v : 0)
INTEGER(shrsi, s >> (v < 64 ? v : 63))
INTEGER(maxsi, s > t ? s : t)
INTEGER(minsi, s < t ? s : t)
INTEGER(maxui, u > v ? u : v)
INTEGER(minui, u < v ? u : v)
INTEGER(absi, s < 0 ? -u : u)
INTEGER(ipowi, power(s, t))
INTEGER(ctlz, u ? __builtin_clzll(u) - (64 - width) : width)
INTEGER(cttz, u ? __builtin_ctzll(u) : width)
INTEGER(ctpop, __builtin_popcountll(u))
INTEGER(as_signed, s)
INTEGER(as_unsigned, u)
INTEGER(is_nan, isnan(x) != 0)
INTEGER(is_infinite, isinf(x) != 0)
INTEGER(is_finite, isfinite(x) != 0)
INTEGER(is_normal, isnormal(x) != 0)

void tirx_evaluate_elements(tirx_evaluator *e, MlirOperation op, const tirx_rule *rule) {
  const tirx_datum *a = tirx_input(e, op, 0), *b = tirx_input(e, op, tirx_operand_count(op) - 1);
  tirx_datum *out = tirx_output(e, op);
  for (int64_t i = 0; i < out->count; ++i) {
    tirx_cell cell = rule->element ? rule->element(a->cells[i], b->cells[i], a->width)
                     : rule->unary
                         ? (tirx_cell){.real = rule->unary(a->cells[i].real)}
                         : (tirx_cell){.real = rule->binary(a->cells[i].real, b->cells[i].real)};
    if (!out->is_float)
      cell.integer = tirx_sign_extend((uint64_t)cell.integer, out->width);
    out->cells[i] = cell;
  }
}

enum { LT = 1, EQ = 2, GT = 4, UNORDERED = 8, UNSIGNED = 16 };

static void compare(tirx_evaluator *e, MlirOperation op) {
  // The outcomes that each predicate accepts, in the order of arith's enumerations.
  static const int of_integers[] = {EQ,
                                    LT | GT,
                                    LT,
                                    LT | EQ,
                                    GT,
                                    GT | EQ,
                                    UNSIGNED | LT,
                                    UNSIGNED | LT | EQ,
                                    UNSIGNED | GT,
                                    UNSIGNED | GT | EQ};
  static const int of_floats[] = {0,
                                  EQ,
                                  GT,
                                  GT | EQ,
                                  LT,
                                  LT | EQ,
                                  LT | GT,
                                  LT | EQ | GT,
                                  UNORDERED | EQ,
                                  UNORDERED | GT,
                                  UNORDERED | GT | EQ,
                                  UNORDERED | LT,
                                  UNORDERED | LT | EQ,
                                  UNORDERED | LT | GT,
                                  UNORDERED,
                                  UNORDERED | LT | EQ | GT};
  const tirx_datum *a = tirx_input(e, op, 0), *b = tirx_input(e, op, 1);
  tirx_datum *out = tirx_output(e, op);
  int accepted = (a->is_float ? of_floats : of_integers)[tirx_integer(op, "predicate", 0)];
  int64_t bias = accepted & UNSIGNED ? INT64_MIN : 0;
  for (int64_t i = 0; i < out->count; ++i) {
    double x = a->cells[i].real, y = b->cells[i].real;
    int64_t s = a->cells[i].integer ^ bias, t = b->cells[i].integer ^ bias;
    int outcome = a->is_float ? (x < y    ? LT
                                 : x > y  ? GT
                                 : x == y ? EQ
                                          : UNORDERED)
                              : (s < t   ? LT
                                 : s > t ? GT
                                         : EQ);
    out->cells[i].integer = accepted & outcome ? -1 : 0;
  }
}

static void choose(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *test = tirx_input(e, op, 0);
  const tirx_datum *a = tirx_input(e, op, 1), *b = tirx_input(e, op, 2);
  tirx_datum *out = tirx_output(e, op);
  if (!test->rank)
    tirx_datum_assign(out, test->cells->integer ? a : b);
  for (int64_t i = 0; test->rank && i < out->count; ++i)
    out->cells[i] = (test->cells[i].integer ? a : b)->cells[i];
}

// Saturates, as the GPU does.
static void to_integer(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *a = tirx_input(e, op, 0);
  tirx_datum *out = tirx_output(e, op);
  bool is_signed = tirx_is(op, "arith.fptosi");
  __int128 end = (__int128)1 << (out->width - is_signed), least = is_signed ? -end : 0;
  for (int64_t i = 0; i < out->count; ++i) {
    double x = a->cells[i].real;
    __int128 whole = isnan(x)            ? 0
                     : x >= (double)end  ? end - 1
                     : x < (double)least ? least
                                         : (__int128)x;
    out->cells[i].integer = tirx_sign_extend((uint64_t)whole, out->width);
  }
}

static void bitcast(tirx_evaluator *e, MlirOperation op) {
  tirx_datum *a = tirx_input(e, op, 0), *out = tirx_output(e, op);
  if (out->is_memref || ((a->is_float || out->is_float) && out->width != 64))
    tirx_cannot_evaluate(e, op, "it depends on the bits of a narrow float");
  tirx_datum_assign(out, a);
}

static void of_three(tirx_evaluator *e, MlirOperation op,
                     double (*function)(double, double, double)) {
  const tirx_datum *a = tirx_input(e, op, 0), *b = tirx_input(e, op, 1), *c = tirx_input(e, op, 2);
  tirx_datum *out = tirx_output(e, op);
  for (int64_t i = 0; i < out->count; ++i)
    out->cells[i].real = function(a->cells[i].real, b->cells[i].real, c->cells[i].real);
}

static double clamped(double x, double least, double most) {
  return x < least ? least : x > most ? most : x;
}
static void clamp(tirx_evaluator *e, MlirOperation op) { of_three(e, op, clamped); }
static void multiply_add(tirx_evaluator *e, MlirOperation op) { of_three(e, op, fma); }

// The first result is the low half of a sum or a product, and the second what lies above it.
static void extended(tirx_evaluator *e, MlirOperation op) {
  const tirx_datum *a = tirx_input(e, op, 0), *b = tirx_input(e, op, 1);
  tirx_datum *low = tirx_output(e, op), *high = tirx_datum_of(e, tirx_result(op, 1));
  bool is_signed = tirx_is(op, "arith.mulsi_extended"),
       is_sum = tirx_is(op, "arith.addui_extended");
  for (int64_t i = 0; i < low->count; ++i) {
    unsigned __int128 u = zero_extend(a->cells[i], a->width),
                      v = zero_extend(b->cells[i], a->width);
    unsigned __int128 whole = is_sum ? u + v : u * v;
    if (is_signed)
      whole = (unsigned __int128)((__int128)a->cells[i].integer * b->cells[i].integer);
    low->cells[i].integer = tirx_sign_extend((uint64_t)whole, low->width);
    high->cells[i].integer = tirx_sign_extend((uint64_t)(whole >> low->width), high->width);
  }
}

#define ARITH(name) {"arith." #name, .element = (name)}
#define MATH(name) {"math." #name, .element = (name)}
#define LIBM(name) {"math." #name, .unary = (name)}

// clang-format off
const tirx_rule tirx_elementwise_rules[] = {
    ARITH(addf), ARITH(subf), ARITH(mulf), ARITH(divf), ARITH(negf), ARITH(maximumf),
    ARITH(minimumf), ARITH(maxnumf), ARITH(minnumf), ARITH(sitofp), ARITH(uitofp), ARITH(addi),
    ARITH(subi), ARITH(muli), ARITH(divsi), ARITH(remsi), ARITH(ceildivsi), ARITH(floordivsi),
    ARITH(divui), ARITH(remui), ARITH(ceildivui), ARITH(andi), ARITH(ori), ARITH(xori), ARITH(shli),
    ARITH(shrui), ARITH(shrsi), ARITH(maxsi), ARITH(minsi), ARITH(maxui), ARITH(minui),
    MATH(rsqrt), MATH(fpowi), MATH(absi), MATH(ipowi), MATH(ctlz), MATH(cttz), MATH(ctpop),
    LIBM(acos), LIBM(acosh), LIBM(asin), LIBM(asinh), LIBM(atan), LIBM(atanh), LIBM(cbrt),
    LIBM(ceil), LIBM(cos), LIBM(cosh), LIBM(erf), LIBM(erfc), LIBM(exp), LIBM(exp2), LIBM(expm1),
    LIBM(floor), LIBM(log), LIBM(log10), LIBM(log1p), LIBM(log2), LIBM(round), LIBM(sin),
    LIBM(sinh), LIBM(sqrt), LIBM(tan), LIBM(tanh), LIBM(trunc),
    {"arith.addui_extended", extended},
    {"arith.bitcast", bitcast},
    {"arith.cmpf", compare},
    {"arith.cmpi", compare},
    {"arith.extf", .element = same_real},
    {"arith.extsi", .element = as_signed},
    {"arith.extui", .element = as_unsigned},
    {"arith.fptosi", to_integer},
    {"arith.fptoui", to_integer},
    {"arith.index_cast", .element = as_signed},
    {"arith.index_castui", .element = as_unsigned},
    {"arith.mulsi_extended", extended},
    {"arith.mului_extended", extended},
    {"arith.remf", .binary = fmod},
    {"arith.select", choose},
    {"arith.truncf", .element = same_real},
    {"arith.trunci", .element = as_signed},
    {"math.absf", .unary = fabs},
    {"math.atan2", .binary = atan2},
    {"math.clampf", clamp},
    {"math.copysign", .binary = copysign},
    {"math.fma", multiply_add},
    {"math.isfinite", .element = is_finite},
    {"math.isinf", .element = is_infinite},
    {"math.isnan", .element = is_nan},
    {"math.isnormal", .element = is_normal},
    {"math.powf", .binary = pow},
    {"math.roundeven", .unary = nearbyint},
    {0},
};
// clang-format on
