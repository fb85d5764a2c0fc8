// Finds the comparisons of indices that hide all keys before or after a line.
#include "transforms/frontend/stream.h"

#include <math.h>
#include <stdlib.h>

typedef const tirx_formula *formula;

// So that a tile's own part of a limit fits 32 bits, and no sum here overflows.
enum { MAX_SLOPE = 1024, MAX_BOUNDS = 8 };
static const double MAX_OFFSET = 0x1p40;

// Programs write such numbers for minus infinity.
static const double HIDING_LOGIT = -1e9;

// key * the key + row * the row + rest, where the rest is the same in a whole tile.
typedef struct {
  double key, row;
  double rest; // NaN if only the kernel can tell.
} line;

static bool is_wide_integer(MlirType type) {
  return mlirTypeIsAIndex(type) ||
         (mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) >= 32);
}

static bool find_line(const tirx_stream *s, formula f, line *out) {
  if (f->has_dot || !is_wide_integer(f->type) ||
      (s->group != TIRX_NO_AXIS && tirx_formula_varies(f, s->group)))
    return false;
  unsigned tiled = 1U << TIRX_KEY_AXIS | 1U << s->row;
  *out = (line){(double)f->strides[TIRX_KEY_AXIS], (double)f->strides[s->row]};
  if (f->kind == TIRX_FORMULA_INDEX || !(f->axes & tiled)) {
    out->rest = f->kind == TIRX_FORMULA_INDEX && !(f->axes & ~tiled) ? 0 : tirx_formula_constant(f);
    return true;
  }
  if (tirx_formula_is(f, "arith.index_cast") || tirx_formula_is(f, "arith.extsi") ||
      tirx_formula_is(f, "arith.trunci"))
    return find_line(s, f->operands[0], out);
  line x, y;
  bool subtracts = tirx_formula_is(f, "arith.subi"), multiplies = tirx_formula_is(f, "arith.muli");
  if (!(subtracts || multiplies || tirx_formula_is(f, "arith.addi")) ||
      !find_line(s, f->operands[0], &x) || !find_line(s, f->operands[1], &y))
    return false;
  if (!multiplies) {
    double sign = subtracts ? -1 : 1;
    *out = (line){x.key + sign * y.key, x.row + sign * y.row, x.rest + sign * y.rest};
    return true;
  }
  bool is_left = f->operands[0]->axes & tiled;
  double factor = tirx_formula_constant(f->operands[is_left]);
  line scaled = is_left ? x : y;
  *out = (line){scaled.key * factor, scaled.row * factor, scaled.rest * factor};
  return fabs(factor) <= MAX_SLOPE;
}

static bool is_never_negative(line x) { return x.key >= 0 && x.row >= 0 && x.rest >= 0; }

static bool find_bound(const tirx_stream *s, formula comparison, bool hides_if,
                       tirx_key_bound *out) {
  int64_t predicate = mlirIntegerAttrGetValueInt(comparison->attribute);
  line x, y;
  if (predicate < TIRX_SLT || !find_line(s, comparison->operands[0], &x) ||
      !find_line(s, comparison->operands[1], &y) || fabs(x.key - y.key) != 1 ||
      fabs(x.row - y.row) > MAX_SLOPE || fabs(x.rest - y.rest) > MAX_OFFSET ||
      (predicate >= TIRX_ULT && !(is_never_negative(x) && is_never_negative(y))))
    return false;
  if (predicate >= TIRX_ULT)
    predicate += TIRX_SLT - TIRX_ULT;
  // A key is visible if `direction * (left - right) >= margin`.
  int64_t direction = (predicate >= TIRX_SGT) != hides_if ? 1 : -1;
  int64_t margin = (predicate == TIRX_SLT || predicate == TIRX_SGT) != hides_if;
  bool is_upper = (double)direction * (x.key - y.key) < 0;
  int64_t sign = is_upper ? direction : -direction;
  *out = (tirx_key_bound){
      .comparison = comparison,
      .hides_if = hides_if,
      .is_upper = is_upper,
      .slope = sign * (int64_t)(x.row - y.row),
      .sign = sign,
      .adjustment = is_upper ? 1 - margin : margin,
      .is_offset_known = !isnan(x.rest - y.rest),
  };
  if (out->is_offset_known)
    out->offset = sign * (int64_t)(x.rest - y.rest) + out->adjustment;
  return true;
}

// What a logit is at most, if its scores are small beside the constants in it.
static double ceiling(formula f) {
  double scale = 1;
  formula scaled = tirx_formula_scaled(f, &scale);
  if (scaled && scale > 0)
    return scale * ceiling(scaled);
  if (tirx_formula_is(f, "arith.select"))
    return fmax(ceiling(f->operands[1]), ceiling(f->operands[2]));
  if (tirx_formula_is(f, "arith.addf"))
    return ceiling(f->operands[0]) + ceiling(f->operands[1]);
  if (tirx_formula_is(f, "arith.extf"))
    return ceiling(f->operands[0]);
  return f->kind == TIRX_FORMULA_CONSTANT ? tirx_formula_constant(f) : 0;
}

static formula assume(tirx_stream *s, formula f, formula comparison, bool value) {
  return tirx_formula_replace(&s->pool, f, comparison,
                              tirx_formula_number(&s->pool, comparison->type, value));
}

static bool shows_first_key(const tirx_key_bound *bound) {
  return bound->is_upper && bound->is_offset_known && bound->offset > 0 && bound->slope >= 0;
}

void tirx_stream_find_bounds(tirx_stream *stream) {
  stream->visible_logit = stream->logit;
  bool is_finite = false, all_rows_see = true;
  for (intptr_t i = 0, count = stream->pool.all.count; i < count; ++i) {
    formula comparison = stream->pool.all.items[i];
    for (int hides_if = 0; hides_if < 2 && stream->bounds.count < MAX_BOUNDS; ++hides_if) {
      tirx_key_bound bound;
      if (!tirx_formula_is(comparison, "arith.cmpi") ||
          !find_bound(stream, comparison, hides_if, &bound))
        break;
      formula hidden = assume(stream, stream->logit, comparison, hides_if);
      formula visible = assume(stream, stream->visible_logit, comparison, !hides_if);
      if (!hidden || !visible || hidden == stream->logit || !visible->has_dot ||
          !(ceiling(hidden) * stream->rate <= HIDING_LOGIT))
        continue;
      is_finite |= isfinite(ceiling(hidden));
      all_rows_see &= shows_first_key(&bound);
      stream->visible_logit = visible;
      TIRX_PUSH(stream->pool.run->arena, &stream->bounds, bound);
      break;
    }
  }
  double scale = stream->visible_scale = 1;
  formula unscaled = tirx_logit_unscaled(&stream->pool, stream->visible_logit, &scale);
  if (unscaled) {
    stream->visible_logit = unscaled;
    stream->visible_scale = scale;
  }
  bool is_moderate = tirx_logit_is_moderate(stream->visible_logit, false);
  stream->all_rows_see = all_rows_see && is_moderate;
  if (is_finite && !is_moderate)
    stream->skipping = TIRX_SKIP_NEVER;
  else if (is_finite && !all_rows_see)
    stream->skipping = TIRX_SKIP_IF_ALL_ROWS_SEE;
}
