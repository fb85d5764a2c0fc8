#include "transforms/frontend/formula.h"

#include <math.h>

enum { MAX_FORMULAS = 2048, MAX_FORMULA_SIZE = 1 << 16 };

// Constants beyond this are not folded: doubles hold the others, and their sums, exactly.
static const double LARGEST_FOLDED_INTEGER = INT32_MAX;

static bool is_bool(MlirType type) {
  return mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 1;
}

double tirx_formula_constant(const tirx_formula *formula) {
  if (formula->kind != TIRX_FORMULA_CONSTANT)
    return NAN;
  if (mlirTypeIsAFloat(formula->type))
    return mlirFloatAttrGetValueDouble(formula->attribute);
  int64_t value = mlirIntegerAttrGetValueInt(formula->attribute);
  return is_bool(formula->type) ? value != 0 : (double)value;
}

const tirx_formula *tirx_formula_scaled(const tirx_formula *formula, double *scale) {
  bool divides = tirx_formula_is(formula, "arith.divf");
  for (int i = divides; i < 2 && (divides || tirx_formula_is(formula, "arith.mulf")); ++i) {
    double factor = tirx_formula_constant(formula->operands[i]);
    if (isfinite(factor) && factor != 0) {
      *scale *= divides ? 1 / factor : factor;
      return formula->operands[!i];
    }
  }
  return NULL;
}

const tirx_formula *tirx_formula_narrowed(const tirx_formula *formula, double *scale) {
  const tirx_formula *narrowest = formula;
  for (double factor = *scale; formula;) {
    if (tirx_is_half(formula->type) &&
        (!tirx_is_half(narrowest->type) || mlirTypeEqual(formula->type, narrowest->type))) {
      narrowest = formula;
      *scale = factor;
    }
    bool converts =
        tirx_formula_is(formula, "arith.extf") || tirx_formula_is(formula, "arith.truncf");
    if (converts && tirx_is_float8(formula->type))
      break;
    formula = converts ? formula->operands[0] : tirx_formula_scaled(formula, &factor);
  }
  return narrowest;
}

int tirx_formula_outer_axis(const tirx_formula *index) {
  int outer = TIRX_NO_LOOP;
  for (int axis = 0; axis < TIRX_MAX_LOOPS; ++axis)
    if (index->strides[axis] > (outer == TIRX_NO_LOOP ? 0 : index->strides[outer]))
      outer = axis;
  return outer;
}

static bool is_equal(const tirx_formula *left, const tirx_formula *right) {
  bool is_same = left->kind == right->kind && left->type.ptr == right->type.ptr &&
                 left->attribute.ptr == right->attribute.ptr &&
                 tirx_same(left->source, right->source) && left->count == right->count &&
                 (!left->name || !strcmp(left->name, right->name));
  for (int i = 0; is_same && i < left->count; ++i)
    is_same = left->operands[i] == right->operands[i];
  return is_same && !memcmp(left->strides, right->strides, sizeof left->strides);
}

static const tirx_formula *intern(tirx_formulas *pool, tirx_formula formula) {
  TIRX_EACH (known, pool->all)
    if (is_equal(*known, &formula))
      return *known;
  formula.axes = 0;
  formula.size = 1;
  formula.has_dot = formula.kind == TIRX_FORMULA_DOT;
  formula.has_reduce = formula.kind == TIRX_FORMULA_REDUCE;
  formula.location = pool->location;
  for (int axis = 0; axis < pool->axis_count; ++axis)
    formula.axes |= (unsigned)(formula.strides[axis] != 0) << axis;
  for (int i = 0; i < formula.count; ++i) {
    formula.axes |= formula.operands[i]->axes;
    formula.size += formula.operands[i]->size;
    formula.has_dot |= formula.operands[i]->has_dot;
    formula.has_reduce |= formula.operands[i]->has_reduce;
  }
  if (formula.kind == TIRX_FORMULA_DOT || formula.kind == TIRX_FORMULA_REDUCE)
    formula.axes &= ~(1U << (formula.kind == TIRX_FORMULA_DOT ? TIRX_DEPTH_AXIS : TIRX_KEY_AXIS));
  if (pool->all.count == MAX_FORMULAS || formula.size > MAX_FORMULA_SIZE)
    return NULL;
  tirx_formula *stored = TIRX_NEW(pool->run->arena, tirx_formula, 1);
  *stored = formula;
  TIRX_PUSH(pool->run->arena, &pool->all, stored);
  return stored;
}

const tirx_formula *tirx_formula_number(tirx_formulas *pool, MlirType type, double value) {
  MlirAttribute number = mlirTypeIsAFloat(type)
                             ? mlirFloatAttrDoubleGet(pool->run->context, type, value)
                             : mlirIntegerAttrGet(type, (int64_t)(is_bool(type) ? -value : value));
  return intern(pool, (tirx_formula){TIRX_FORMULA_CONSTANT, type, .attribute = number});
}

static double compare_integers(int64_t predicate, double left, double right) {
  if (predicate >= TIRX_ULT && (left < 0 || right < 0))
    return NAN;
  const bool results[] = {left == right, left != right, left<right, left <= right, left> right,
                          left >= right};
  return results[predicate >= TIRX_ULT ? predicate - TIRX_ULT + TIRX_SLT : predicate];
}

// What masks and scales are made of, on constants. NaN for anything else.
static double evaluate(const tirx_formula *f) {
  double x = tirx_formula_constant(f->operands[0]);
  double y = f->count > 1 ? tirx_formula_constant(f->operands[1]) : 0;
  MlirType from = f->operands[0]->type;
  if (isnan(x) || isnan(y) ||
      (!mlirTypeIsAFloat(from) && fmax(fabs(x), fabs(y)) > LARGEST_FOLDED_INTEGER))
    return NAN;
  if (tirx_formula_is(f, "arith.cmpi")) {
    int64_t predicate = mlirIntegerAttrGetValueInt(f->attribute);
    return is_bool(from) && predicate > TIRX_NE ? NAN : compare_integers(predicate, x, y);
  }
  double as_signed = is_bool(from) ? -x : x, as_unsigned = x < 0 ? NAN : x;
  const struct {
    const char *name;
    double value;
  } results[] = {
      {"arith.addf", x + y},
      {"arith.subf", x - y},
      {"arith.mulf", x * y},
      {"arith.divf", x / y},
      {"arith.negf", -x},
      {"math.sqrt", sqrt(x)},
      {"math.rsqrt", 1 / sqrt(x)},
      {"arith.extf", x},
      {"arith.truncf", x},
      {"arith.extsi", as_signed},
      {"arith.sitofp", as_signed},
      {"arith.extui", as_unsigned},
      {"arith.uitofp", as_unsigned},
      {"arith.xori", is_bool(from) ? x != y : NAN},
  };
  for (intptr_t i = 0; i < TIRX_COUNT(results); ++i)
    if (tirx_formula_is(f, results[i].name) && !tirx_is_float8(f->type))
      return results[i].value;
  return NAN;
}

// An operand that a constant beside it leaves unchanged, or that decides the result.
static const tirx_formula *fold_identity(const tirx_formula *f) {
  if (tirx_formula_is(f, "arith.select")) {
    double condition = tirx_formula_constant(f->operands[0]);
    return isnan(condition) && f->operands[1] != f->operands[2] ? NULL
                                                                : f->operands[1 + (condition == 0)];
  }
  for (int i = 0; f->count == 2 && i < 2; ++i) {
    double constant = tirx_formula_constant(f->operands[i]);
    bool is_and = tirx_formula_is(f, "arith.andi");
    if (is_bool(f->type) && !isnan(constant) && (is_and || tirx_formula_is(f, "arith.ori")))
      return f->operands[(constant != 0) == is_and ? !i : i];
    if ((tirx_formula_is(f, "arith.addf") && constant == 0) ||
        (tirx_formula_is(f, "arith.mulf") && constant == 1) ||
        ((tirx_formula_is(f, "arith.maximumf") || tirx_formula_is(f, "arith.maxnumf")) &&
         constant == -INFINITY))
      return f->operands[!i];
  }
  return NULL;
}

static bool selects_constants(const tirx_formula *f) {
  return tirx_formula_is(f, "arith.select") && f->operands[1]->kind == TIRX_FORMULA_CONSTANT &&
         f->operands[2]->kind == TIRX_FORMULA_CONSTANT;
}

// A mask that is added as 0 or minus infinity becomes a selection.
static const tirx_formula *fold_added_mask(tirx_formulas *pool, const tirx_formula *f) {
  if (tirx_formula_is(f, "arith.extf") && selects_constants(f->operands[0])) {
    const tirx_formula *const *parts = f->operands[0]->operands;
    return tirx_formula_select(pool, parts[0], tirx_formula_unary(pool, f->name, f->type, parts[1]),
                               tirx_formula_unary(pool, f->name, f->type, parts[2]));
  }
  for (int i = 0; i < 2 && tirx_formula_is(f, "arith.addf"); ++i) {
    if (!selects_constants(f->operands[i]) || !f->operands[!i]->has_dot)
      continue;
    tirx_formula mask = *f->operands[i];
    for (int seen = 1; seen <= 2; ++seen)
      if (tirx_formula_constant(mask.operands[seen]) == 0 &&
          tirx_formula_constant(mask.operands[3 - seen]) == -INFINITY) {
        mask.operands[seen] = f->operands[!i];
        return tirx_formula_make(pool, mask);
      }
  }
  return NULL;
}

// Takes an op on scores to f32.
static bool widen(tirx_formulas *pool, tirx_formula *f) {
  MlirType f32 = mlirF32TypeGet(pool->run->context);
  if (tirx_is_half(f->type))
    f->type = f32;
  for (int i = 0; i < f->count; ++i)
    if (tirx_is_half(f->operands[i]->type)) {
      f->operands[i] = tirx_formula_unary(pool, "arith.extf", f32, f->operands[i]);
      if (!f->operands[i])
        return false;
    }
  return !tirx_formula_is(f, "arith.bitcast");
}

const tirx_formula *tirx_formula_make(tirx_formulas *pool, tirx_formula formula) {
  bool has_dot = false;
  for (int i = 0; i < formula.count; ++i) {
    if (!formula.operands[i])
      return NULL;
    has_dot |= formula.operands[i]->has_dot;
  }
  bool applies = formula.kind == TIRX_FORMULA_APPLY;
  if (has_dot && (applies || formula.kind == TIRX_FORMULA_REDUCE) && !widen(pool, &formula))
    return NULL;
  if (!applies)
    return intern(pool, formula);
  if ((tirx_formula_is(&formula, "arith.extf") || tirx_formula_is(&formula, "arith.truncf")) &&
      mlirTypeEqual(formula.type, formula.operands[0]->type))
    return formula.operands[0];
  double value = evaluate(&formula);
  if (!isnan(value))
    return tirx_formula_number(pool, formula.type, value);
  const tirx_formula *folded = fold_identity(&formula);
  if (!folded)
    folded = fold_added_mask(pool, &formula);
  return folded ? folded : intern(pool, formula);
}

const tirx_formula *tirx_formula_unary(tirx_formulas *pool, const char *name, MlirType type,
                                       const tirx_formula *operand) {
  return tirx_formula_make(
      pool, (tirx_formula){TIRX_FORMULA_APPLY, type, name, .count = 1, .operands = {operand}});
}

const tirx_formula *tirx_formula_binary(tirx_formulas *pool, const char *name,
                                        const tirx_formula *left, const tirx_formula *right) {
  if (!left)
    return NULL;
  return tirx_formula_make(pool, (tirx_formula){TIRX_FORMULA_APPLY, left->type, name, .count = 2,
                                                .operands = {left, right}});
}

const tirx_formula *tirx_formula_select(tirx_formulas *pool, const tirx_formula *condition,
                                        const tirx_formula *yes, const tirx_formula *no) {
  if (!yes)
    return NULL;
  return tirx_formula_make(pool, (tirx_formula){TIRX_FORMULA_APPLY, yes->type, "arith.select",
                                                .count = 3, .operands = {condition, yes, no}});
}

const tirx_formula *tirx_formula_axis(tirx_formulas *pool, int axis) {
  tirx_formula index = {TIRX_FORMULA_INDEX, mlirIndexTypeGet(pool->run->context)};
  if (axis != TIRX_NO_LOOP)
    index.strides[axis] = 1;
  return intern(pool, index);
}

static const tirx_formula *replace_in(tirx_formulas *pool, const tirx_formula *formula,
                                      tirx_map *replaced) {
  const tirx_formula *known = tirx_map_get(replaced, formula);
  if (known)
    return known;
  tirx_formula copy = *formula;
  bool has_changed = false;
  for (int i = 0; i < copy.count; ++i) {
    copy.operands[i] = replace_in(pool, formula->operands[i], replaced);
    if (!copy.operands[i])
      return NULL;
    has_changed |= copy.operands[i] != formula->operands[i];
  }
  pool->location = formula->location;
  const tirx_formula *result = has_changed ? tirx_formula_make(pool, copy) : formula;
  tirx_map_set(pool->run->arena, replaced, formula, result);
  return result;
}

const tirx_formula *tirx_formula_replace(tirx_formulas *pool, const tirx_formula *formula,
                                         const tirx_formula *from, const tirx_formula *to) {
  if (!formula || !to)
    return NULL;
  tirx_map replaced = {0};
  tirx_map_set(pool->run->arena, &replaced, from, to);
  return replace_in(pool, formula, &replaced);
}

int tirx_formulas_add_axis(tirx_formulas *pool, int64_t extent) {
  if (pool->axis_count == TIRX_MAX_LOOPS)
    return TIRX_NO_LOOP;
  pool->extents[pool->axis_count] = extent;
  return pool->axis_count++;
}

bool tirx_formulas_split_axis(tirx_formulas *pool, int axis, int64_t factor) {
  int64_t *extent = &pool->extents[axis];
  bool is_dynamic = mlirShapedTypeIsDynamicSize(*extent);
  if (axis < TIRX_FIRST_PARALLEL_AXIS || (!is_dynamic && *extent % factor != 0))
    return false;
  int inner = tirx_formulas_add_axis(pool, factor);
  if (inner == TIRX_NO_LOOP)
    return false;
  if (!is_dynamic)
    *extent /= factor;
  TIRX_EACH (formula, pool->all) {
    (*formula)->strides[inner] = (*formula)->strides[axis];
    (*formula)->strides[axis] *= factor;
    (*formula)->axes |= (unsigned)tirx_formula_varies(*formula, axis) << inner;
  }
  return true;
}
