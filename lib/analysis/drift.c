// Only tiles drift, and always row by row: their first dimension is the peak's.
#include "analysis/drift.h"

#include "analysis/distribution.h"
#include "ir/builder.h"

#include <math.h>

enum { MAX_TERMS = 2, MAX_OPERANDS = 3 };
// Constants that are meant to be equal may have been rounded to f32 a few times.
static const double tolerance = 5e-7;

typedef struct {
  MlirValue value;
  double times;
} multiple;

// What is known of a scaled value besides.
typedef enum {
  NOTHING,
  SOME_WEIGHTS, // From 0 to 1 if nothing lags.
  WEIGHTS,      // Likewise, and of all the scores that the peak has just taken in.
  BLOCK_TOTAL,  // Their row sums.
  FACTOR,       // From one peak to the next.
  OLD_TOTAL,    // A total times that.
  TOTAL,
} meaning;

struct tirx_drift {
  // With d the sum of the terms' lags, the value is multiplied by 2^(unit * d), or else d is added.
  bool is_scaled;
  int count;
  multiple terms[MAX_TERMS];
  // A shifted value is exactly its terms' peaks plus `rest`, unless that is unknown.
  multiple rest;
  bool is_rest_unknown;
  meaning meaning;
  // Of a peak. If an op makes it, it is the maximum of `previous` and of the rows of `scores`.
  bool is_peak;
  MlirValue previous;
  multiple scores;
};

bool tirx_is_maximum(MlirOperation op) {
  return tirx_is(op, "arith.maximumf") || tirx_is(op, "arith.maxnumf");
}

const tirx_drift *tirx_drift_of(const tirx_drifts *drifts, MlirValue value) {
  return tirx_map_get(&drifts->of_value, value.ptr);
}

static void record(tirx_drifts *drifts, MlirValue value, tirx_drift drift) {
  if (!drift.count)
    return;
  tirx_drift *kept = TIRX_NEW(drifts->arena, tirx_drift, 1);
  *kept = drift;
  tirx_map_set(drifts->arena, &drifts->of_value, value.ptr, kept);
}

static multiple as_multiple(MlirValue value) {
  for (double times = 1;;) {
    MlirOperation op = tirx_definition(value);
    bool divides = tirx_is(op, "arith.divf");
    if (!divides && !tirx_is(op, "arith.mulf"))
      return (multiple){value, times};
    int side = divides || isnormal(tirx_float_constant(tirx_operand(op, 1)));
    double constant = tirx_float_constant(tirx_operand(op, side));
    if (!isnormal(constant))
      return (multiple){value, times};
    times *= divides ? 1 / constant : constant;
    value = tirx_operand(op, !side);
  }
}

static bool are_close(double left, double right) {
  return fabs(left - right) <= tolerance * fabs(left);
}

static tirx_drift times(tirx_drift drift, double factor) {
  for (int i = 0; i < drift.count; ++i)
    drift.terms[i].times *= factor;
  drift.rest.times *= factor;
  return drift;
}

// Adds the terms of `right` to those of `sum`. False if there are too many.
static bool add_terms(tirx_drift *sum, tirx_drift right) {
  for (const multiple *term = right.terms; term < right.terms + right.count; ++term) {
    int i = 0;
    while (i < sum->count && !tirx_same(sum->terms[i].value, term->value))
      ++i;
    if (i == MAX_TERMS)
      return false;
    if (i == sum->count)
      sum->terms[sum->count++] = *term;
    else if (are_close(sum->terms[i].times, -term->times))
      sum->terms[i] = sum->terms[--sum->count];
    else
      sum->terms[i].times += term->times;
  }
  return true;
}

static bool drift_alike(tirx_drift left, tirx_drift right) {
  return left.is_scaled == right.is_scaled && add_terms(&left, times(right, -1)) && !left.count;
}

static tirx_drift sum_under(MlirValue peak, meaning meaning) {
  return (tirx_drift){.is_scaled = true, 1, {{peak, -1}}, .meaning = meaning};
}

void tirx_assume_peak(tirx_drifts *drifts, MlirValue peak) {
  record(drifts, peak, (tirx_drift){.count = 1, {{peak, 1}}, .is_peak = true});
}

void tirx_assume_sum(tirx_drifts *drifts, MlirValue sum, MlirValue peak, bool is_total) {
  record(drifts, sum, sum_under(peak, is_total ? TOTAL : NOTHING));
}

bool tirx_is_peak(const tirx_drifts *drifts, MlirValue value) {
  return tirx_drift_of(drifts, value) && tirx_drift_of(drifts, value)->is_peak;
}

static bool is_exponential(MlirOperation op) {
  return tirx_is(op, "math.exp") || tirx_is(op, "math.exp2");
}

static bool is_row_reduction(MlirOperation op, const char *kind) {
  return tirx_is(op, "tile.reduce") && tirx_text_is(op, "kind", kind) &&
         tirx_integer(op, "axis", 0) > 0 && !tirx_has(op, "cluster");
}

static bool cannot_be_negative(MlirValue value) {
  if (is_row_reduction(tirx_definition(value), "add"))
    value = tirx_operand(tirx_definition(value), 0);
  return tirx_float_constant(value) >= 0 || is_exponential(tirx_definition(value));
}

bool tirx_is_sum_under(const tirx_drifts *drifts, MlirValue value, MlirValue peak, bool is_total) {
  const tirx_drift *drift = tirx_drift_of(drifts, value);
  if (!drift)
    return !peak.ptr && (!is_total || cannot_be_negative(value));
  return drift_alike(*drift, sum_under(peak, NOTHING)) && (!is_total || drift->meaning == TOTAL);
}

// An operand, or the product inside a math.fma. It has no terms if it does not drift.
typedef struct {
  tirx_drift drift;
  double constant;
} operand;

static bool add(operand left, operand right, double sign, tirx_drift *out) {
  if (left.drift.is_scaled || right.drift.is_scaled) {
    *out = left.drift.is_scaled ? left.drift : right.drift;
    meaning first = left.drift.meaning, second = right.drift.meaning;
    bool is_total = (first == OLD_TOTAL && second == BLOCK_TOTAL) ||
                    (first == BLOCK_TOTAL && second == OLD_TOTAL);
    out->meaning = is_total && sign > 0 ? TOTAL : NOTHING;
    return left.constant == 0 || right.constant == 0 || drift_alike(left.drift, right.drift);
  }
  tirx_drift added = times(right.drift, sign);
  *out = left.drift;
  out->is_rest_unknown |= added.is_rest_unknown || (added.rest.value.ptr && out->rest.value.ptr);
  if (added.rest.value.ptr)
    out->rest = added.rest;
  return add_terms(out, added);
}

static bool multiply(operand left, operand right, double power, tirx_drift *out) {
  if (!left.drift.is_scaled && !right.drift.is_scaled) {
    bool is_left_constant = power > 0 && isnormal(left.constant);
    double constant = is_left_constant ? left.constant : pow(right.constant, power);
    *out = isnormal(constant) ? times(is_left_constant ? right.drift : left.drift, constant)
                              : (tirx_drift){.is_rest_unknown = true};
    return isnormal(constant) || !(left.drift.count + right.drift.count);
  }
  if ((left.drift.count && !left.drift.is_scaled) || (right.drift.count && !right.drift.is_scaled))
    return false;
  // The longer one comes first, so that a factor and a sum cancel before they run out of room.
  tirx_drift parts[] = {left.drift, times(right.drift, power)};
  int longer = parts[1].count > parts[0].count;
  *out = parts[longer];
  if (!add_terms(out, parts[!longer]))
    return false;
  bool moves_total = power > 0 && out->meaning == FACTOR && parts[!longer].meaning == TOTAL;
  out->meaning = moves_total && out->count == 1 ? OLD_TOTAL : NOTHING;
  // A higher power would use up the range of f32 sooner than the stated bound allows.
  return out->count < 2
             ? !out->count || fabs(out->terms[0].times) == 1
             : fabs(out->terms[0].times) == 1 && out->terms[0].times == -out->terms[1].times;
}

// Every exponential must be of scores less the peak that took them in, or of a peak less the next.
static bool exponentiate(tirx_drifts *drifts, tirx_drift exponent, tirx_drift *out) {
  multiple lower = exponent.terms[exponent.count > 1 && exponent.terms[1].times < 0];
  multiple upper = exponent.terms[exponent.count > 1 && exponent.terms[1].times >= 0];
  const tirx_drift *peak = tirx_drift_of(drifts, lower.value);
  double unit = -lower.times;
  if (drifts->proof.unit == 0)
    drifts->proof.unit = unit;
  if (exponent.is_scaled || exponent.is_rest_unknown || !(unit > 0) ||
      !are_close(unit, drifts->proof.unit))
    return false;
  *out = sum_under(lower.value, WEIGHTS);
  if (exponent.count == 1)
    return peak->scores.value.ptr && tirx_same(exponent.rest.value, peak->scores.value) &&
           are_close(exponent.rest.times, unit * peak->scores.times);
  out->terms[out->count++] = (multiple){upper.value, 1};
  out->meaning = FACTOR;
  return !exponent.rest.value.ptr && tirx_same(upper.value, peak->previous) &&
         are_close(upper.times, unit);
}

// A peak so low that f32 has no room for a lag beside it is exact. Such a floor changes no other.
static bool is_floor(const tirx_drifts *drifts, tirx_drift drift, double constant) {
  return !drift.is_scaled && drift.count == 1 && drift.terms[0].times > 0 &&
         !drift.rest.value.ptr && !drift.is_rest_unknown &&
         constant * drifts->proof.unit / drift.terms[0].times < -0x1p32;
}

static bool take_maximum(tirx_drifts *drifts, MlirOperation op, tirx_drift *out) {
  int side = !tirx_is_peak(drifts, tirx_operand(op, 0));
  MlirValue previous = tirx_operand(op, side), other = tirx_operand(op, !side);
  if (!tirx_is_peak(drifts, previous) || tirx_drift_of(drifts, other))
    return false;
  *out = (tirx_drift){.count = 1, {{tirx_result(op, 0), 1}}, .is_peak = true, previous};
  multiple largest = as_multiple(other);
  MlirOperation reduce = tirx_definition(largest.value);
  if (largest.times > 0 &&
      (is_row_reduction(reduce, "max") || is_row_reduction(reduce, "maxnum"))) {
    out->scores = as_multiple(tirx_operand(reduce, 0));
    out->scores.times *= largest.times;
  }
  TIRX_PUSH(drifts->arena, &drifts->proof.steps, ((tirx_peak_step){op, side}));
  return true;
}

// No shift makes a number infinite, and no scale makes it zero.
static bool is_fixed_point(tirx_drift drift, double constant) {
  return drift.is_scaled ? constant == 0 : isinf(constant);
}

// Whether nothing of `value` lags where `condition` is `outcome`: its peak is infinite there, or
// its total zero. NaN stays NaN, whatever the lag.
static bool rules_out_lag(const tirx_drifts *drifts, MlirValue condition, bool outcome,
                          tirx_drift value) {
  MlirOperation test = tirx_definition(condition);
  if (!tirx_is(test, "arith.cmpf"))
    return false;
  int64_t predicate = tirx_integer(test, "predicate", 0);
  const tirx_drift *tested = tirx_drift_of(drifts, tirx_operand(test, 0));
  double constant = tirx_float_constant(tirx_operand(test, 1));
  if (!tested || tested->count != 1 || value.count != 1 ||
      !tirx_same(tested->terms[0].value, value.terms[0].value))
    return false;
  bool is_least =
      tested->is_peak ? constant == -INFINITY : tested->meaning == TOTAL && constant == 0;
  return is_least && (outcome ? predicate == TIRX_FLOAT_OEQ
                              : predicate == TIRX_FLOAT_UNE || predicate == TIRX_FLOAT_ONE ||
                                    predicate == TIRX_FLOAT_OGT);
}

static bool choose(const tirx_drifts *drifts, MlirValue condition, const operand *choices,
                   tirx_drift *out) {
  int side = !choices[0].drift.count;
  operand other = choices[!side];
  *out = choices[side].drift;
  bool is_masked = out->meaning == WEIGHTS || out->meaning == SOME_WEIGHTS;
  out->meaning = is_masked && other.constant == 0 ? SOME_WEIGHTS : NOTHING;
  if (other.drift.count) {
    out->is_rest_unknown = true;
    return drift_alike(*out, other.drift);
  }
  if (rules_out_lag(drifts, condition, side, *out))
    return true;
  out->is_rest_unknown = true;
  return is_fixed_point(*out, other.constant);
}

// f16 has the range only for weights, and no narrow type the precision for a peak.
static bool convert(MlirOperation op, tirx_drift drift) {
  MlirType type = tirx_element(tirx_type(tirx_result(op, 0)));
  bool is_weight = drift.meaning == WEIGHTS || drift.meaning == SOME_WEIGHTS;
  return drift.is_scaled && (tirx_is(op, "arith.extf") || mlirTypeIsABF16(type) ||
                             (mlirTypeIsAF16(type) && is_weight));
}

static void note_rescaling(tirx_drifts *drifts, MlirOperation op, const operand *operands) {
  int side = operands[1].drift.meaning == FACTOR;
  MlirValue matrix = tirx_operand(op, !side), factors = tirx_operand(op, side);
  if (operands[side].drift.meaning == FACTOR && mlirShapedTypeGetRank(tirx_type(matrix)) > 1)
    TIRX_PUSH(drifts->arena, &drifts->proof.rescalings, ((tirx_rescaling){op, matrix, factors}));
}

static bool follow_arithmetic(tirx_drifts *drifts, MlirOperation op, const operand *x,
                              tirx_drift *out) {
  if (!mlirTypeIsAF32(tirx_element(tirx_type(tirx_result(op, 0)))))
    return false;
  if (tirx_is(op, "arith.addf") || tirx_is(op, "arith.subf"))
    return add(x[0], x[1], tirx_is(op, "arith.addf") ? 1 : -1, out);
  if (tirx_is(op, "arith.mulf"))
    note_rescaling(drifts, op, x);
  if (tirx_is(op, "arith.mulf") || tirx_is(op, "arith.divf"))
    return multiply(x[0], x[1], tirx_is(op, "arith.mulf") ? 1 : -1, out);
  if (tirx_is(op, "arith.negf"))
    return multiply(x[0], (operand){.constant = -1}, 1, out);
  operand product = {.constant = NAN};
  if (tirx_is(op, "math.fma"))
    return multiply(x[0], x[1], 1, &product.drift) && add(product, x[2], 1, out);
  if (tirx_is(op, "tile.mma"))
    return !x[1].drift.count && (x[0].drift.is_scaled || !x[0].drift.count) &&
           (x[2].drift.is_scaled || !x[2].drift.count) && multiply(x[0], x[1], 1, &product.drift) &&
           add(product, x[2], 1, out);
  if (tirx_is_maximum(op)) {
    int side = !x[0].drift.count;
    *out = x[side].drift;
    return is_floor(drifts, *out, x[!side].constant) || take_maximum(drifts, op, out);
  }
  if (is_exponential(op))
    return exponentiate(drifts, times(x[0].drift, tirx_is(op, "math.exp") ? M_LOG2E : 1), out);
  *out = x[0].drift;
  out->meaning = out->meaning == WEIGHTS && tirx_is(op, "tile.reduce") ? BLOCK_TOTAL : NOTHING;
  if (tirx_is(op, "math.log") || tirx_is(op, "math.log2")) {
    *out = times(*out, drifts->proof.unit * (tirx_is(op, "math.log") ? M_LN2 : 1));
    out->is_scaled = false;
    out->is_rest_unknown = true;
    return x[0].drift.is_scaled && drifts->proof.unit > 0;
  }
  return is_row_reduction(op, "add") && out->is_scaled;
}

static bool follow(tirx_drifts *drifts, MlirOperation op, const operand *x, tirx_drift *out) {
  if (tirx_is(op, "arith.cmpf"))
    return x[0].drift.count ? is_fixed_point(x[0].drift, x[1].constant)
                            : is_fixed_point(x[1].drift, x[0].constant);
  if (tirx_is(op, "arith.select"))
    return choose(drifts, tirx_operand(op, 0), &x[1], out);
  *out = x[0].drift;
  if (tirx_is(op, "arith.truncf") || tirx_is(op, "arith.extf"))
    return convert(op, *out);
  if (!tirx_is(op, "tile.broadcast"))
    return follow_arithmetic(drifts, op, x, out);
  out->is_rest_unknown |= out->rest.value.ptr != NULL;
  return tirx_broadcast_dimension(op, 0) == 0;
}

bool tirx_follow_drift(tirx_drifts *drifts, MlirOperation op) {
  intptr_t count = tirx_operand_count(op);
  bool is_affected = false;
  for (intptr_t i = 0; i < count; ++i)
    is_affected |= tirx_drift_of(drifts, tirx_operand(op, i)) != NULL;
  if (!is_affected)
    return true;
  if (count > MAX_OPERANDS || tirx_result_count(op) != 1)
    return false;
  operand operands[MAX_OPERANDS] = {0};
  for (intptr_t i = 0; i < count; ++i) {
    MlirValue value = tirx_operand(op, i);
    const tirx_drift *drift = tirx_drift_of(drifts, value);
    operands[i] = drift ? (operand){*drift, NAN}
                        : (operand){{.rest = as_multiple(value)}, tirx_float_constant(value)};
    operands[i].drift.is_peak = false;
  }
  tirx_drift result = {0};
  if (!follow(drifts, op, operands, &result))
    return false;
  record(drifts, tirx_result(op, 0), result);
  return true;
}
