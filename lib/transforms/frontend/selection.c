// Finds out what a reduction selects, by running its body.
#include "transforms/frontend/selection.h"

#include <math.h>
#include <mlir-c/AffineMap.h>

enum { MAX_EVALUATED = 256 };

typedef struct {
  tirx_selection *selection;
  MlirValue kept[2];       // The body's arguments for the outputs.
  tirx_map dependent;      // The scalars that depend on those.
  double old[2], fresh[2]; // The numbers that `kept` and the terms stand for.
  int budget;
  bool has_failed;
} trial;

static const struct {
  const char *name;
  bool takes_largest, keeps_nan;
} extrema[] = {
    {"arith.maximumf", true, true}, {"arith.minimumf", false, true}, {"arith.maxnumf", true},
    {"arith.minnumf", false},       {"arith.maxsi", true},           {"arith.minsi", false},
};

static intptr_t extremum_of(MlirOperation op) {
  for (intptr_t i = 0; i < TIRX_COUNT(extrema); ++i)
    if (tirx_is(op, extrema[i].name))
      return i;
  return -1;
}

// Whether `value` is always either the output's old value or one and the same term, which it finds.
static bool find_term(trial *t, int role, MlirValue value) {
  MlirValue *term = &t->selection->terms[role];
  if (!tirx_map_get(&t->dependent, value.ptr)) {
    *term = term->ptr ? *term : value;
    return tirx_same(*term, value);
  }
  MlirOperation op = tirx_definition(value);
  bool selects = tirx_is(op, "arith.select");
  if (!selects && extremum_of(op) < 0)
    return tirx_same(value, t->kept[role]);
  return --t->budget > 0 && find_term(t, role, tirx_operand(op, selects)) &&
         find_term(t, role, tirx_operand(op, selects + 1));
}

static bool compare(trial *t, MlirOperation op, double left, double right) {
  enum { LESS = 1, EQUAL = 2, GREATER = 4, ORDERED = 7, UNORDERED = 8 };
  // In the order of arith's predicates. Unsigned ones are left out.
  static const unsigned of_floats[] = {0,    EQUAL,        GREATER,        GREATER | EQUAL,
                                       LESS, LESS | EQUAL, LESS | GREATER, ORDERED};
  static const unsigned of_integers[] = {EQUAL,        LESS | GREATER, LESS,
                                         LESS | EQUAL, GREATER,        GREATER | EQUAL};
  unsigned outcome = left < right    ? LESS
                     : left > right  ? GREATER
                     : left == right ? EQUAL
                                     : UNORDERED;
  int64_t predicate = tirx_integer(op, "predicate", 0), ordered = TIRX_COUNT(of_floats);
  if (tirx_is(op, "arith.cmpi")) {
    t->has_failed |= predicate >= TIRX_COUNT(of_integers);
    return !t->has_failed && (of_integers[predicate] & outcome);
  }
  if (predicate < ordered)
    return of_floats[predicate] & outcome;
  // Six unordered twins follow, and then "uno" and "true".
  predicate -= ordered - 1;
  return (UNORDERED | (predicate == ORDERED ? 0 : of_floats[tirx_min(predicate, ORDERED)])) &
         outcome;
}

// `out_role` tells which output the number belongs to; a condition belongs to none.
static double evaluate(trial *t, MlirValue value, int *out_role) {
  for (*out_role = 0; *out_role < t->selection->count; ++*out_role) {
    if (tirx_same(value, t->kept[*out_role]))
      return t->old[*out_role];
    if (tirx_same(value, t->selection->terms[*out_role]))
      return t->fresh[*out_role];
  }
  *out_role = -1;
  MlirOperation op = tirx_definition(value);
  MlirAttribute constant = tirx_value_constant(value);
  if (constant.ptr && mlirAttributeIsABool(constant))
    return mlirBoolAttrGetValue(constant);
  bool selects = tirx_is(op, "arith.select");
  t->has_failed |= !op.ptr || tirx_operand_count(op) != 2 + selects || --t->budget < 0;
  if (t->has_failed)
    return 0;
  int role, other_role;
  double left = evaluate(t, tirx_operand(op, selects), &role);
  double right = evaluate(t, tirx_operand(op, selects + 1), &other_role);
  t->has_failed |= role != other_role;
  if (role >= 0 && (tirx_is(op, "arith.cmpf") || tirx_is(op, "arith.cmpi")))
    return compare(t, op, left, right);
  *out_role = role;
  if (selects)
    return evaluate(t, tirx_operand(op, 0), &other_role) != 0 ? left : right;
  intptr_t extremum = extremum_of(op);
  if (role >= 0 && extremum >= 0) {
    if (extrema[extremum].keeps_nan && isnan(left + right))
      return NAN;
    return extrema[extremum].takes_largest ? fmax(left, right) : fmin(left, right);
  }
  bool is_and = tirx_is(op, "arith.andi"), is_or = tirx_is(op, "arith.ori");
  t->has_failed |= role >= 0 || !(is_and || is_or || tirx_is(op, "arith.xori"));
  return is_and ? fmin(left, right) : is_or ? fmax(left, right) : left != right;
}

// Which place a step keeps, when the term's is before, and when it is after the old one.
typedef enum { OLD, SMALLER, LARGER, FRESH } choice;

typedef struct {
  double best;
  choice place;
} step;

static bool is_same(double left, double right) {
  return left == right || (isnan(left) && isnan(right));
}

static step run_step(trial *t, double old, double fresh) {
  const tirx_selection *s = t->selection;
  double bests[3], places[3] = {0};
  int role;
  for (int i = 0; i < 3; ++i) {
    t->budget = MAX_EVALUATED;
    t->old[TIRX_BEST] = old;
    t->fresh[TIRX_BEST] = fresh;
    t->old[TIRX_PLACE] = 1;
    t->fresh[TIRX_PLACE] = i;
    bests[i] = evaluate(t, tirx_generic_yielded(s->op, s->outputs[TIRX_BEST]), &role);
    if (s->count > 1)
      places[i] = evaluate(t, tirx_generic_yielded(s->op, s->outputs[TIRX_PLACE]), &role);
    t->has_failed |= !is_same(bests[i], bests[0]);
  }
  return (step){bests[0],
                (choice)((places[0] == 0 ? SMALLER : OLD) | (places[2] == 2 ? LARGER : OLD))};
}

static bool gives(const trial *t, step actual, double best, choice place) {
  return is_same(actual.best, best) && (t->selection->count == 1 || actual.place == place);
}

static bool add_weights(MlirValue value, double weight, double *weights);

static bool add_affine_weights(MlirOperation apply, MlirAffineExpr term, double weight,
                               double *weights) {
  if (mlirAffineExprIsADim(term))
    return add_weights(tirx_operand(apply, mlirAffineDimExprGetPosition(term)), weight, weights);
  if (mlirAffineExprIsASymbol(term)) {
    intptr_t first = mlirAffineMapGetNumDims(mlirAffineMapAttrGetValue(tirx_attr(apply, "map")));
    return add_weights(tirx_operand(apply, first + mlirAffineSymbolExprGetPosition(term)), weight,
                       weights);
  }
  if (!mlirAffineExprIsAAdd(term) && !mlirAffineExprIsAMul(term))
    return false;
  MlirAffineExpr left = mlirAffineBinaryOpExprGetLHS(term),
                 right = mlirAffineBinaryOpExprGetRHS(term);
  if (mlirAffineExprIsAAdd(term))
    return add_affine_weights(apply, left, weight, weights) &&
           add_affine_weights(apply, right, weight, weights);
  return mlirAffineExprIsAConstant(right) &&
         add_affine_weights(apply, left, weight * (double)mlirAffineConstantExprGetValue(right),
                            weights);
}

// Writes the value as a weighted sum of loop indices, if it is one of at least 32 bits.
static bool add_weights(MlirValue value, double weight, double *weights) {
  MlirOperation op = tirx_definition(value);
  for (;
       tirx_is(op, "arith.index_cast") || tirx_is(op, "arith.trunci") || tirx_is(op, "arith.extsi");
       op = tirx_definition(tirx_operand(op, 0)))
    if (tirx_element_bytes(tirx_type(tirx_result(op, 0))) < (int64_t)sizeof(int32_t))
      return false;
  if (tirx_is(op, "affine.apply"))
    return add_affine_weights(
        op, mlirAffineMapGetResult(mlirAffineMapAttrGetValue(tirx_attr(op, "map")), 0), weight,
        weights);
  if (!tirx_is(op, "linalg.index"))
    return false;
  weights[tirx_integer(op, "dim", 0)] += weight;
  return true;
}

// Whether the place grows with every step, so that a smaller one is an earlier one.
static bool counts_steps(const tirx_selection *s) {
  double weights[TIRX_MAX_LOOPS] = {0}, reach = 0;
  if (!add_weights(s->terms[TIRX_PLACE], 1, weights))
    return false;
  bool is_dynamic = false;
  for (int loop = tirx_generic_loop_count(s->op) - 1; loop >= 0; --loop) {
    int64_t extent = tirx_generic_extent(s->op, loop);
    bool steps = (tirx_generic_reductions(s->op) >> loop & 1) && extent != 1;
    if (steps ? is_dynamic || weights[loop] <= reach : extent != 1 && weights[loop] != 0)
      return false;
    is_dynamic |= steps && mlirShapedTypeIsDynamicSize(extent);
    reach += steps && !is_dynamic ? weights[loop] * (double)(extent - 1) : 0;
  }
  return reach < INT32_MAX;
}

static bool find_tie_rule(const tirx_selection *s, choice place, bool *out_takes_last) {
  *out_takes_last = s->count > 1 && (place == LARGER || place == FRESH);
  return s->count == 1 || place == SMALLER || place == LARGER || counts_steps(s);
}

static bool find_nan_rule(trial *t) {
  tirx_selection *s = t->selection;
  step arrives = run_step(t, 0, NAN), stays = run_step(t, NAN, 0), both = run_step(t, NAN, NAN);
  if (gives(t, arrives, 0, OLD))
    return gives(t, both, NAN, OLD) && (gives(t, stays, NAN, OLD) || gives(t, stays, 0, FRESH));
  s->nan = gives(t, arrives, NAN, FRESH) ? TIRX_NAN_WINS : TIRX_NAN_STOPS;
  if (!gives(t, stays, NAN, OLD))
    return false;
  return s->nan == TIRX_NAN_WINS
             ? find_tie_rule(s, both.place, &s->takes_last_nan)
             : gives(t, arrives, NAN, OLD) && both.place == OLD && counts_steps(s);
}

static bool find_rules(trial *t) {
  tirx_selection *s = t->selection;
  for (int role = 0; role < s->count; ++role) {
    MlirValue yielded = tirx_generic_yielded(s->op, s->outputs[role]);
    MlirType type = tirx_type(yielded);
    t->kept[role] =
        tirx_argument(tirx_body(s->op, 0), tirx_generic_input_count(s->op) + s->outputs[role]);
    bool is_number = mlirTypeIsAFloat(type)
                         ? role == TIRX_BEST && !tirx_is_float8(type)
                         : mlirTypeIsAIndex(type) ||
                               (mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) > 1);
    if (!is_number || !find_term(t, role, yielded) || !s->terms[role].ptr)
      return false;
  }
  step rises = run_step(t, 0, 1), falls = run_step(t, 1, 0);
  s->takes_largest = rises.best == 1;
  return !tirx_same(s->terms[TIRX_BEST], s->terms[TIRX_PLACE]) &&
         gives(t, s->takes_largest ? rises : falls, s->takes_largest, FRESH) &&
         gives(t, s->takes_largest ? falls : rises, s->takes_largest, OLD) &&
         find_tie_rule(s, run_step(t, 0, 0).place, &s->takes_last) &&
         (!mlirTypeIsAFloat(tirx_type(t->kept[TIRX_BEST])) || find_nan_rule(t)) && !t->has_failed;
}

bool tirx_selection_find(tirx_arena *arena, MlirOperation op, tirx_selection *out_selection) {
  int count = (int)tirx_result_count(op);
  if (count < 1 || count > 2 || !tirx_generic_reductions(op))
    return false;
  tirx_map dependent = {0};
  for (intptr_t i = tirx_generic_input_count(op); i < tirx_operand_count(op); ++i) {
    if (!tirx_generic_is_one_to_one(op, i))
      return false;
    tirx_map_set(arena, &dependent, tirx_argument(tirx_body(op, 0), i).ptr, op.ptr);
  }
  for (int d = 0; count > 1 && d < tirx_rank(tirx_result(op, 0)); ++d)
    if (tirx_rank(tirx_result(op, 0)) != tirx_rank(tirx_result(op, 1)) ||
        tirx_generic_loop_at(op, tirx_operand_count(op) - 2, d) !=
            tirx_generic_loop_at(op, tirx_operand_count(op) - 1, d))
      return false;
  TIRX_EACH_OP (inner, tirx_body(op, 0)) {
    tirx_ops users = tirx_collect(arena, inner, NULL);
    TIRX_PUSH(arena, &users, inner);
    bool depends = false;
    TIRX_EACH (user, users)
      for (intptr_t i = 0; i < tirx_operand_count(*user); ++i)
        depends |= tirx_map_get(&dependent, tirx_operand(*user, i).ptr) != NULL;
    for (intptr_t i = 0; depends && i < tirx_result_count(inner); ++i)
      tirx_map_set(arena, &dependent, tirx_result(inner, i).ptr, op.ptr);
  }
  for (intptr_t best = 0; best < count; ++best) {
    *out_selection = (tirx_selection){op, count, {best, !best}};
    if (find_rules(&(trial){out_selection, .dependent = dependent, .budget = MAX_EVALUATED}))
      return true;
  }
  return false;
}
