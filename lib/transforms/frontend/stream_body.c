// The loops of a stream over its keys: the online softmax.
#include "transforms/frontend/stream_body.h"

#include <float.h>
#include <math.h>

enum { PEAK, FIRST_SUM };

typedef struct {
  tirx_formula_code *code;
  tirx_kernel *kernel;
  tirx_key_runs runs;
  MlirValue query;
  tirx_stream_state state;
} sweep;

static MlirType f32_type(const tirx_nest *nest) { return mlirF32TypeGet(nest->b.run->context); }

static tirx_tiled number(tirx_nest *nest, double value) {
  return tirx_tiled_scalar(tirx_number(&nest->b, f32_type(nest), value));
}

static tirx_tiled times(tirx_nest *nest, tirx_tiled value, double factor) {
  return (float)factor == 1 ? value
                            : tirx_tiled_binary(nest, "arith.mulf", value, number(nest, factor));
}

// exp2(rate * (value - peak))
static tirx_tiled power_below(tirx_nest *nest, tirx_tiled value, tirx_tiled peak, double rate) {
  tirx_tiled exponent = times(nest, tirx_tiled_binary(nest, "arith.subf", value, peak), rate);
  return tirx_tiled_apply(nest, "math.exp2", f32_type(nest), 1, &exponent);
}

// The peak is kept as the largest logit times this. It is the rate, unless that could overflow, as
// it does with the lowest float for a mask.
static double peak_unit(const tirx_stream *s) {
  return tirx_logit_is_moderate(s->logit, true) ? s->rate : 1;
}

static MlirType operand_type(const tirx_nest *nest, MlirType left, MlirType right) {
  return mlirTypeEqual(left, right) && tirx_is_half(left) ? left : f32_type(nest);
}

// An operand of a product, which is zero past the end of the axis that it is summed over.
static MlirValue make_operand(tirx_nest *nest, tirx_tiled value, MlirType type, int summed,
                              tirx_span span) {
  value = tirx_tiled_convert(nest, value, type);
  if (summed != TIRX_NO_AXIS)
    value = tirx_tiled_mask(nest, value, summed, tirx_number(&nest->b, type, 0));
  return tirx_tiled_arrange(nest, value, span);
}

static MlirValue dot_operand(tirx_formula_code *code, const tirx_formula *formula, tirx_span span) {
  const tirx_stream *s = code->stream;
  return make_operand(&code->nest, tirx_formula_value(code, formula),
                      operand_type(&code->nest, s->query->type, s->key->type), TIRX_DEPTH_AXIS,
                      span);
}

static void score(sweep *w, tirx_formula_code *block) {
  const tirx_stream *s = block->stream;
  tirx_nest *nest = &block->nest;
  w->kernel->tiled[2] = TIRX_DEPTH_AXIS;
  MlirValue key = dot_operand(block, s->key, (tirx_span){2, {TIRX_DEPTH_AXIS, TIRX_KEY_AXIS}});
  tirx_span span = {2, {s->row, TIRX_KEY_AXIS}};
  MlirType type = tirx_span_type(w->kernel, span, f32_type(nest));
  nest->b.location = s->dot->location;
  MlirValue dots = tirx_value(&nest->b, "tile.mma", type,
                              TIRX_VALUES(w->query, key, tirx_number(&nest->b, type, 0)));
  tirx_formula_bind(block, s->dot, (tirx_tiled){dots, span});
  w->kernel->tiled[2] = s->column;
}

// Whether all of a tile's rows see all keys of a block.
typedef enum { WHOLE, CUT, WHOLE_OR_CUT } block_kind;

// Sets the logits of the hidden keys to minus infinity, in a branch that whole blocks pass by.
static tirx_tiled hide_if_cut(sweep *w, tirx_formula_code *block, tirx_tiled logit) {
  tirx_builder *b = &block->nest.b;
  MlirValue origin = block->nest.origins[TIRX_KEY_AXIS];
  MlirValue is_cut = tirx_compare(b, TIRX_SGE, origin, w->runs.whole_end);
  if (w->runs.has_first_run)
    is_cut = tirx_or(b, is_cut, tirx_compare(b, TIRX_SLT, origin, w->runs.whole_begin));
  tirx_span span = {2, {block->stream->row, TIRX_KEY_AXIS}};
  logit = (tirx_tiled){tirx_tiled_arrange(&block->nest, logit, span), span};
  MlirOperation branch = tirx_if(b, is_cut, TIRX_TYPES(tirx_type(logit.value)), true);
  tirx_yield(tirx_body(branch, 1), 1, &logit.value);
  tirx_formula_code cut = {.nest = block->nest, .stream = block->stream};
  tirx_nest *nest = &cut.nest;
  nest->b = tirx_at_end(b, tirx_body(branch, 0));
  tirx_bind_key_bounds(&cut, &w->runs, false);
  tirx_tiled hidden = number(nest, -INFINITY);
  TIRX_EACH (bound, block->stream->bounds) {
    tirx_tiled choices[] = {tirx_formula_value(&cut, bound->comparison),
                            bound->hides_if ? hidden : logit, bound->hides_if ? logit : hidden};
    logit = tirx_tiled_apply(nest, "arith.select", f32_type(nest), 3, choices);
  }
  logit = tirx_tiled_mask(nest, logit, TIRX_KEY_AXIS, hidden.value);
  tirx_yield(tirx_body(branch, 0), TIRX_VALUES(tirx_tiled_arrange(nest, logit, span)));
  return (tirx_tiled){tirx_result(branch, 0), span};
}

// Binds the block's weights and raises the peak. Returns the factor by which earlier sums shrink.
static tirx_tiled weigh(sweep *w, tirx_formula_code *block, block_kind kind) {
  const tirx_stream *s = block->stream;
  tirx_nest *nest = &block->nest;
  const tirx_formula *formula = kind == CUT ? s->logit : s->visible_logit;
  double scale = kind == CUT ? 1 : s->visible_scale, unit = peak_unit(s);
  tirx_tiled logit = tirx_formula_value(block, formula);
  if (kind == CUT)
    logit = tirx_tiled_mask(nest, logit, TIRX_KEY_AXIS, number(nest, -INFINITY).value);
  else if (kind == WHOLE_OR_CUT)
    logit = hide_if_cut(w, block, logit);
  nest->b.location = s->weight->location;
  tirx_tiled before = w->state.values[PEAK];
  tirx_tiled peak =
      tirx_tiled_binary(nest, "arith.maximumf", before,
                        times(nest, tirx_tiled_reduce(nest, logit, "max"), scale * unit));
  // One fma and one exp2. The fma's product is exact and the peak is rounded, so their difference
  // is small only for logits of a moderate size.
  tirx_tiled weights = tirx_logit_is_moderate(formula, true)
                           ? power_below(nest, times(nest, logit, scale * s->rate),
                                         times(nest, peak, s->rate / unit), 1)
                           : power_below(nest, times(nest, logit, scale), peak, s->rate);
  tirx_formula_bind(block, s->weight, weights);
  w->state.values[PEAK] = peak;
  return power_below(nest, before, peak, s->rate / unit);
}

// A term that has more in it than the weight may not be zero past the last key.
static tirx_tiled term_value(tirx_formula_code *block, const tirx_formula *term, bool is_whole) {
  tirx_tiled value = tirx_formula_value(block, term);
  if (is_whole || term == block->stream->weight)
    return value;
  return tirx_tiled_mask(&block->nest, value, TIRX_KEY_AXIS, number(&block->nest, 0).value);
}

static void absorb(sweep *w, tirx_formula_code *block, block_kind kind) {
  bool is_whole = kind == WHOLE;
  const tirx_stream *s = block->stream;
  tirx_nest *nest = &block->nest;
  score(w, block);
  tirx_bind_key_bounds(block, &w->runs, is_whole);
  tirx_tiled shrink = weigh(w, block, kind);
  tirx_tiled *sum = &w->state.values[FIRST_SUM];
  TIRX_EACH (total, s->sums) {
    tirx_tiled added =
        tirx_tiled_reduce(nest, term_value(block, (*total)->operands[0], is_whole), "add");
    *sum = tirx_tiled_binary(nest, "arith.addf",
                             tirx_tiled_binary(nest, "arith.mulf", *sum, shrink), added);
    ++sum;
  }
  MlirValue rescaled = tirx_tiled_binary(nest, "arith.mulf", *sum, shrink).value;
  MlirType type = operand_type(nest, s->value->type, s->value->type);
  MlirValue left = make_operand(nest, term_value(block, s->factor, is_whole), type, TIRX_NO_AXIS,
                                (tirx_span){2, {s->row, TIRX_KEY_AXIS}});
  MlirValue right = make_operand(nest, tirx_formula_value(block, s->value), type,
                                 is_whole ? TIRX_NO_AXIS : TIRX_KEY_AXIS,
                                 (tirx_span){2, {TIRX_KEY_AXIS, s->column}});
  nest->b.location = s->product->location;
  sum->value =
      tirx_value(&nest->b, "tile.mma", tirx_type(rescaled), TIRX_VALUES(left, right, rescaled));
}

static void absorb_run(sweep *w, MlirValue begin, MlirValue end, block_kind kind) {
  tirx_builder after = w->code->nest.b;
  tirx_stream_state state = w->state;
  MlirValue *carried = TIRX_NEW(after.run->arena, MlirValue, state.count);
  for (intptr_t i = 0; i < state.count; ++i)
    carried[i] = state.values[i].value;
  MlirValue step = tirx_index(&after, w->kernel->axes[TIRX_KEY_AXIS].tile);
  MlirOperation loop = tirx_for(&after, begin, end, step, state.count, carried);
  tirx_formula_code block = {.nest = w->code->nest, .stream = w->code->stream, .outer = w->code};
  w->code->nest.b = tirx_before(after.run, loop);
  block.nest.b = tirx_at_end(&after, tirx_body(loop, 0));
  block.nest.origins[TIRX_KEY_AXIS] = tirx_for_variable(loop);
  for (intptr_t i = 0; i < state.count; ++i)
    state.values[i].value = tirx_for_carried(loop, i);
  absorb(w, &block, kind);
  for (intptr_t i = 0; i < state.count; ++i) {
    carried[i] = state.values[i].value;
    state.values[i].value = tirx_result(loop, i);
  }
  tirx_yield(tirx_body(loop, 0), state.count, carried);
  w->code->nest.b = after;
}

// With wgmma, the products of a block overlap the softmax of the next only within one loop. One
// loop can serve all runs if hidden keys count for nothing.
static bool suits_one_loop(const sweep *w) {
  const tirx_stream *s = w->code->stream;
  return w->code->nest.b.run->target->mma == TIRX_MMA_WGMMA && s->skipping == TIRX_SKIP_ALWAYS &&
         (w->runs.has_first_run || w->runs.has_last_run);
}

tirx_stream_state tirx_stream_sweep(tirx_formula_code *code, tirx_kernel *kernel, MlirValue part) {
  const tirx_stream *s = code->stream;
  tirx_nest *nest = &code->nest;
  sweep w = {.code = code, .kernel = kernel, .state.count = FIRST_SUM + s->sums.count + 1};
  kernel->tiled[2] = TIRX_DEPTH_AXIS;
  w.query = dot_operand(code, s->query, (tirx_span){2, {s->row, TIRX_DEPTH_AXIS}});
  w.runs = tirx_plan_key_runs(code, part);
  w.state.values = TIRX_NEW(nest->b.run->arena, tirx_tiled, w.state.count);
  for (intptr_t i = 0; i < w.state.count; ++i) {
    tirx_span span = {i == w.state.count - 1 ? 2 : 1, {s->row, s->column}};
    // With a finite peak, a row that has seen no key yet has weights of zero, and needs no guard.
    w.state.values[i] =
        (tirx_tiled){tirx_number(&nest->b, tirx_span_type(kernel, span, f32_type(nest)),
                                 i == PEAK ? -FLT_MAX : 0),
                     span};
  }
  if (suits_one_loop(&w)) {
    absorb_run(&w, w.runs.begin, w.runs.end, WHOLE_OR_CUT);
    return w.state;
  }
  if (w.runs.has_first_run)
    absorb_run(&w, w.runs.begin, w.runs.whole_begin, CUT);
  absorb_run(&w, w.runs.whole_begin, w.runs.whole_end, WHOLE);
  if (w.runs.last_is_one_block) {
    tirx_formula_code block = {.nest = *nest, .stream = s, .outer = code};
    block.nest.origins[TIRX_KEY_AXIS] = w.runs.whole_end;
    absorb(&w, &block, CUT);
  } else if (w.runs.has_last_run) {
    absorb_run(&w, w.runs.whole_end, w.runs.end, CUT);
  }
  return w.state;
}

void tirx_stream_merge(tirx_formula_code *code, tirx_stream_state state) {
  tirx_nest *nest = &code->nest;
  tirx_tiled peaks =
      tirx_tiled_mask(nest, state.values[PEAK], TIRX_KEY_AXIS, number(nest, -INFINITY).value);
  state.values[PEAK] = tirx_tiled_reduce(nest, peaks, "max");
  tirx_tiled shrink =
      power_below(nest, peaks, state.values[PEAK], code->stream->rate / peak_unit(code->stream));
  for (intptr_t i = FIRST_SUM; i < state.count; ++i)
    state.values[i] = tirx_tiled_reduce(
        nest, tirx_tiled_binary(nest, "arith.mulf", state.values[i], shrink), "add");
}

void tirx_stream_finish(tirx_formula_code *code, tirx_stream_state state, MlirValue key_count) {
  const tirx_stream *s = code->stream;
  tirx_nest *nest = &code->nest;
  tirx_tiled choices[] = {
      tirx_tiled_compare(nest, "arith.cmpf", TIRX_FLOAT_OEQ, state.values[FIRST_SUM],
                         number(nest, 0)),
      number(nest, -INFINITY),
      times(nest, state.values[PEAK], 1 / peak_unit(s)),
  };
  tirx_formula_bind(code, s->peak,
                    tirx_tiled_apply(nest, "arith.select", f32_type(nest), 3, choices));
  if (s->all_rows_see)
    tirx_formula_bind(code, s->own_gap, number(nest, 0));
  tirx_formula_bind(code, s->has_keys,
                    tirx_tiled_scalar(tirx_compare_to(&nest->b, TIRX_SGT, key_count, 0)));
  for (intptr_t i = 0; i < s->sums.count; ++i)
    tirx_formula_bind(code, s->sums.items[i], state.values[FIRST_SUM + i]);
  tirx_formula_bind(code, s->product, state.values[state.count - 1]);
}
