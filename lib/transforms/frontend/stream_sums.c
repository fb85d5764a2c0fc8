// Rewrites sums over the keys so that one pass over the keys computes them all.
#include "transforms/frontend/stream.h"

#include <float.h>
#include <math.h>

typedef const tirx_formula *formula;

static bool has_keys(formula f) { return tirx_formula_varies(f, TIRX_KEY_AXIS); }

static formula number(tirx_stream *s, double value) {
  return tirx_formula_number(&s->pool, mlirF32TypeGet(s->pool.run->context), value);
}

static formula multiply(tirx_stream *s, formula left, formula right) {
  return tirx_formula_binary(&s->pool, "arith.mulf", left, right);
}

static formula reduce(tirx_stream *s, const char *combiner, formula term) {
  if (!term)
    return NULL;
  return tirx_formula_make(&s->pool, (tirx_formula){TIRX_FORMULA_REDUCE, term->type, combiner,
                                                    .count = 1, .operands = {term}});
}

// The position of the other choice, if the formula selects between it and that constant; else 0.
static int choice_beside(formula f, double constant) {
  for (int i = 1; i <= 2 && tirx_formula_is(f, "arith.select"); ++i)
    if (tirx_formula_constant(f->operands[3 - i]) == constant)
      return i;
  return 0;
}

const tirx_formula *tirx_logit_unscaled(tirx_formulas *pool, const tirx_formula *logit,
                                        double *scale) {
  double factor = 1;
  formula scaled = tirx_formula_scaled(logit, &factor);
  if (scaled && factor > 0) {
    *scale *= factor;
    return tirx_logit_unscaled(pool, scaled, scale);
  }
  int seen = choice_beside(logit, -INFINITY);
  if (!seen)
    return logit;
  tirx_formula masked = *logit;
  masked.operands[seen] = tirx_logit_unscaled(pool, logit->operands[seen], scale);
  return tirx_formula_make(pool, masked);
}

bool tirx_logit_is_moderate(const tirx_formula *logit, bool may_be_hidden) {
  double scale = 1;
  formula scaled = tirx_formula_scaled(logit, &scale);
  int seen = may_be_hidden ? choice_beside(logit, -INFINITY) : 0;
  if (scaled || seen)
    return tirx_logit_is_moderate(scaled ? scaled : logit->operands[seen], may_be_hidden);
  return logit->kind == TIRX_FORMULA_DOT || tirx_formula_is(logit, "math.tanh");
}

// The largest `x` of a row, if `x` is the stream's logit times `*out_scale`.
static formula largest(tirx_stream *s, formula x, double *out_scale) {
  *out_scale = 1;
  if (!x->has_dot || x->has_reduce || !has_keys(x) || !mlirTypeIsAF32(x->type))
    return NULL;
  formula logit = tirx_logit_unscaled(&s->pool, x, out_scale);
  if (!logit || (s->logit && s->logit != logit) || !isnormal((float)*out_scale))
    return NULL;
  s->logit = logit;
  s->peak = reduce(s, "arith.maximumf", logit);
  s->weight = tirx_formula_unary(&s->pool, "math.exp2", logit->type,
                                 tirx_formula_binary(&s->pool, "arith.subf", logit, s->peak));
  s->own_gap = tirx_formula_binary(&s->pool, "arith.subf", s->peak, s->peak);
  formula peak = s->weight && s->own_gap ? multiply(s, s->peak, number(s, *out_scale)) : NULL;
  if (*out_scale == 1 || tirx_logit_is_moderate(logit, true))
    return peak;
  // This keeps the product out of an fma, in which a huge peak would differ from itself.
  return tirx_formula_binary(&s->pool, "arith.minimumf", peak, number(s, FLT_MAX));
}

// A term is the product of the two. Both are NULL if it cannot be written so.
typedef struct {
  formula by_key; // Made of the weight, and of what needs no reduction.
  formula by_row;
} factors;

static factors factor_exponential(tirx_stream *s, formula term) {
  double rate = tirx_formula_is(term, "math.exp") ? 1 / log(2) : 1, scale;
  formula x = term->operands[0], center = number(s, 0);
  while (x->has_reduce && !tirx_formula_is(x, "arith.subf")) {
    x = tirx_formula_scaled(x, &rate);
    if (!x)
      return (factors){0};
  }
  if (x->has_reduce) {
    center = x->operands[1];
    x = x->operands[0];
  }
  formula peak = largest(s, x, &scale);
  if (!peak || !center || has_keys(center) || !(rate > 0) || !isnormal((float)(rate * scale)) ||
      (s->rate && (float)s->rate != (float)(rate * scale)))
    return (factors){0};
  s->rate = rate * scale;
  formula gap =
      center == peak ? s->own_gap : tirx_formula_binary(&s->pool, "arith.subf", peak, center);
  return (factors){s->weight, tirx_formula_unary(&s->pool, "math.exp2", x->type,
                                                 multiply(s, gap, number(s, rate)))};
}

static factors factor_term(tirx_stream *s, formula term) {
  if (tirx_formula_is(term, "math.exp") || tirx_formula_is(term, "math.exp2"))
    return factor_exponential(s, term);
  int inner = choice_beside(term, 0), other = 0;
  if (tirx_formula_is(term, "arith.mulf")) {
    formula left = term->operands[0], right = term->operands[1];
    inner = !has_keys(left) || !left->has_dot || (has_keys(right) && right->has_reduce);
    other = !inner;
  } else if (tirx_formula_is(term, "arith.divf")) {
    other = 1;
  } else if (!inner) {
    return (factors){0};
  }
  factors found = factor_term(s, term->operands[inner]);
  bool is_by_key = has_keys(term->operands[other]);
  if (!found.by_key || !found.by_row || (is_by_key && term->operands[other]->has_reduce))
    return (factors){0};
  formula *changed = is_by_key ? &found.by_key : &found.by_row;
  tirx_formula outer = *term;
  outer.operands[inner] = *changed;
  *changed = tirx_formula_make(&s->pool, outer);
  return found;
}

// A sum of no terms is zero, even if each would have been divided by zero.
static formula scale_total(tirx_stream *s, formula total, formula by_row) {
  if (by_row && by_row->has_reduce && mlirShapedTypeIsDynamicSize(s->pool.extents[TIRX_KEY_AXIS]))
    by_row = tirx_formula_select(&s->pool, s->has_keys, by_row, number(s, 0));
  return multiply(s, total, by_row);
}

static void add_sum(tirx_stream *s, formula sum) {
  TIRX_EACH (known, s->sums)
    if (*known == sum)
      return;
  TIRX_PUSH(s->pool.run->arena, &s->sums, sum);
}

static formula rewrite_sum(tirx_stream *s, formula term) {
  formula value = NULL;
  double scale = 1;
  for (int i = 0; i < 2 && !value && tirx_formula_is(term, "arith.mulf"); ++i)
    if (!term->operands[i]->has_dot && (term->operands[i]->axes & ~term->operands[!i]->axes)) {
      value = tirx_formula_narrowed(term->operands[i], &scale);
      term = term->operands[!i];
    }
  factors found = factor_term(s, term);
  formula weights = found.by_key ? reduce(s, "arith.addf", s->weight) : NULL;
  formula total = reduce(s, "arith.addf", value ? multiply(s, found.by_key, value) : found.by_key);
  if (!weights || !total || (value && s->product && s->product != total))
    return NULL;
  add_sum(s, weights);
  if (value) {
    s->product = total;
    s->factor = found.by_key;
    s->value = value;
  } else {
    add_sum(s, total);
  }
  return scale_total(s, total, multiply(s, found.by_row, number(s, scale)));
}

// Whether any logit is above minus infinity, or all are not, is a question about the largest.
static formula rewrite_test(tirx_stream *s, formula term, bool identity) {
  formula test = term;
  while (!tirx_formula_is(test, "arith.cmpf")) {
    if (test->kind != TIRX_FORMULA_APPLY)
      return NULL;
    test = test->operands[test->count > 1 && !test->operands[0]->has_dot];
  }
  int64_t predicate = mlirIntegerAttrGetValueInt(test->attribute);
  bool if_lowest = predicate == TIRX_FLOAT_OEQ || predicate == TIRX_FLOAT_UEQ;
  if (tirx_formula_constant(test->operands[1]) != -INFINITY ||
      !(if_lowest || predicate == TIRX_FLOAT_OGT || predicate == TIRX_FLOAT_ONE ||
        predicate == TIRX_FLOAT_UGT || predicate == TIRX_FLOAT_UNE))
    return NULL;
  tirx_formulas *pool = &s->pool;
  formula x = test->operands[0];
  x = tirx_formula_is(x, "arith.extf") ? x->operands[0] : x;
  formula at_lowest =
      tirx_formula_replace(pool, term, test, tirx_formula_number(pool, test->type, if_lowest));
  double scale;
  formula result = tirx_formula_replace(pool, term, x, largest(s, x, &scale));
  return result && !has_keys(result) && at_lowest && tirx_formula_constant(at_lowest) == identity
             ? result
             : NULL;
}

static formula rewrite_reduction(tirx_stream *s, formula reduction, formula term) {
  double scale;
  bool is_and = !strcmp(reduction->name, "arith.andi");
  if (!strcmp(reduction->name, "arith.addf"))
    return rewrite_sum(s, term);
  if (!strcmp(reduction->name, "arith.maximumf") || !strcmp(reduction->name, "arith.maxnumf"))
    return largest(s, term, &scale);
  if (mlirTypeEqual(term->type, s->has_keys->type) &&
      (is_and || !strcmp(reduction->name, "arith.ori")))
    return rewrite_test(s, term, is_and);
  return NULL;
}

static formula rewrite(tirx_stream *s, formula f, tirx_map *rewritten) {
  if (f->kind == TIRX_FORMULA_DOT) {
    s->dot = s->dot ? s->dot : f;
    return s->dot == f ? f : NULL;
  }
  formula result = f->has_dot ? tirx_map_get(rewritten, f) : f;
  if (result)
    return result;
  tirx_formula copy = *f;
  for (int i = 0; i < f->count; ++i) {
    copy.operands[i] = rewrite(s, f->operands[i], rewritten);
    if (!copy.operands[i])
      return NULL;
  }
  s->pool.location = f->location;
  result = f->kind == TIRX_FORMULA_REDUCE ? rewrite_reduction(s, f, copy.operands[0])
                                          : tirx_formula_make(&s->pool, copy);
  tirx_map_set(s->pool.run->arena, rewritten, f, result);
  return result;
}

bool tirx_stream_rewrite(tirx_stream *stream) {
  stream->dot = stream->logit = stream->product = NULL;
  stream->rate = 0;
  stream->sums.count = 0;
  MlirType truth = mlirIntegerTypeGet(stream->pool.run->context, 1);
  stream->has_keys = reduce(stream, "arith.ori", tirx_formula_number(&stream->pool, truth, 1));
  tirx_map rewritten = {0};
  TIRX_EACH (result, stream->results) {
    result->formula = stream->has_keys ? rewrite(stream, result->formula, &rewritten) : NULL;
    if (!result->formula || has_keys(result->formula))
      return false;
  }
  if (!stream->product)
    return false;
  bool key_is_second = has_keys(stream->dot->operands[1]);
  stream->query = stream->dot->operands[!key_is_second];
  stream->key = stream->dot->operands[key_is_second];
  return has_keys(stream->key) && !has_keys(stream->query);
}
