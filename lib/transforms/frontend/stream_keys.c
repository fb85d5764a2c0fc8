// Turns a stream's bounds into the runs of keys that a tile visits, and into each block's mask.
#include "transforms/frontend/stream_body.h"

// Beyond this, a limit is far from any block.
enum { FAR = 1 << 30 };

static MlirValue smaller(tirx_builder *b, MlirValue left, MlirValue right) {
  return tirx_binary(b, "arith.minsi", left, right);
}

static MlirValue larger(tirx_builder *b, MlirValue left, MlirValue right) {
  return tirx_binary(b, "arith.maxsi", left, right);
}

static MlirValue round_down(tirx_builder *b, MlirValue key, int64_t block) {
  return tirx_mul_by(b, tirx_div_by(b, key, block), block);
}

static MlirValue round_up(tirx_builder *b, MlirValue key, int64_t block) {
  return round_down(b, tirx_add_by(b, key, block - 1), block);
}

static MlirValue offset_of(const tirx_formula_code *code, const tirx_key_bound *bound) {
  tirx_formula_code origin = {.nest = code->nest, .stream = code->stream, .is_at_origin = true};
  tirx_builder *b = &origin.nest.b;
  if (bound->is_offset_known)
    return tirx_index(b, bound->offset);
  MlirValue sides[2];
  for (int i = 0; i < 2; ++i)
    sides[i] = tirx_cast(b, tirx_formula_value(&origin, bound->comparison->operands[i]).value,
                         tirx_index_type(b));
  MlirValue gap = tirx_sub(b, sides[bound->sign < 0], sides[bound->sign > 0]);
  // The largest integer, as a length that hides nothing, must not wrap around.
  gap = smaller(b, gap, tirx_index(b, INT64_MAX / 2));
  return tirx_add_by(b, gap, bound->adjustment);
}

// The keys from `begin` to before `end`.
typedef struct {
  MlirValue begin, end;
} key_range;

// The row with which a tile starts. Those of a group repeat.
static MlirValue first_row(tirx_formula_code *code) {
  const tirx_stream *s = code->stream;
  return s->group == TIRX_NO_AXIS ? code->nest.origins[s->row] : tirx_index(&code->nest.b, 0);
}

static MlirValue last_row(tirx_formula_code *code) {
  const tirx_stream *s = code->stream;
  tirx_builder *b = &code->nest.b;
  const tirx_kernel_axis *rows = &code->nest.kernel->axes[s->row];
  if (s->group != TIRX_NO_AXIS)
    return tirx_index(b, s->pool.extents[s->row] - 1);
  MlirValue end = tirx_add_by(b, first_row(code), rows->tile);
  if (mlirShapedTypeIsDynamicSize(rows->extent) || rows->extent % rows->tile != 0)
    end = smaller(b, end, code->nest.sizes[s->row]);
  return tirx_add_by(b, end, -1);
}

// The keys that every row of the tile sees, or else those that any does.
static key_range seen_keys(tirx_formula_code *code, const MlirValue *offsets, MlirValue top,
                           MlirValue bottom, bool by_every_row) {
  tirx_builder *b = &code->nest.b;
  key_range seen = {tirx_index(b, 0), code->nest.sizes[TIRX_KEY_AXIS]};
  TIRX_EACH (bound, code->stream->bounds) {
    bool takes_lowest = bound->is_upper == by_every_row;
    MlirValue row = takes_lowest == (bound->slope >= 0) ? top : bottom;
    MlirValue limit = tirx_add(b, tirx_mul_by(b, row, bound->slope), *offsets++);
    if (bound->is_upper)
      seen.end = smaller(b, seen.end, larger(b, limit, tirx_index(b, 0)));
    else
      seen.begin = larger(b, seen.begin, limit);
  }
  return seen;
}

// The bounds are straight, so if two rows see a key, so do all between them.
static MlirValue may_skip(tirx_formula_code *code, const MlirValue *offsets,
                          const MlirValue *rows) {
  tirx_builder *b = &code->nest.b;
  MlirValue all_see = tirx_bool(b, code->stream->skipping != TIRX_SKIP_NEVER);
  for (int i = 0; i < 2 && code->stream->skipping == TIRX_SKIP_IF_ALL_ROWS_SEE; ++i) {
    key_range seen = seen_keys(code, offsets, rows[i], rows[i], true);
    all_see = tirx_and(b, all_see, tirx_compare(b, TIRX_SLT, seen.begin, seen.end));
  }
  return all_see;
}

// Whether the limits of a tile's rows all lie in one block of keys, or at its end.
static bool cuts_one_block(const tirx_formula_code *code, const tirx_key_bound *bound) {
  const tirx_kernel *kernel = code->nest.kernel;
  int64_t rows = kernel->axes[code->stream->row].tile;
  return bound->is_upper &&
         (bound->slope == 0 ||
          (bound->slope == 1 && bound->is_offset_known && code->stream->group == TIRX_NO_AXIS &&
           kernel->axes[TIRX_KEY_AXIS].tile % rows == 0 &&
           (bound->offset % rows == 0 || (bound->offset - 1) % rows == 0)));
}

tirx_key_runs tirx_plan_key_runs(tirx_formula_code *code, MlirValue part) {
  const tirx_stream *s = code->stream;
  tirx_builder *b = &code->nest.b;
  const tirx_kernel_axis *keys = &code->nest.kernel->axes[TIRX_KEY_AXIS];
  int64_t block = keys->tile;
  tirx_key_runs runs = {
      .offsets = TIRX_NEW(b->run->arena, MlirValue, s->bounds.count + 1),
      .has_last_run = mlirShapedTypeIsDynamicSize(keys->extent) || keys->extent % block != 0,
      .last_is_one_block = !part.ptr && s->skipping == TIRX_SKIP_ALWAYS,
  };
  TIRX_EACH (bound, s->bounds) {
    runs.offsets[bound - s->bounds.items] = offset_of(code, bound);
    runs.has_first_run |= !bound->is_upper;
    runs.has_last_run |= bound->is_upper;
    runs.last_is_one_block &= cuts_one_block(code, bound);
  }
  runs.last_is_one_block &= runs.has_last_run;
  MlirValue rows[] = {first_row(code), last_row(code)}, zero = tirx_index(b, 0);
  key_range any = seen_keys(code, runs.offsets, rows[0], rows[1], false);
  key_range every = seen_keys(code, runs.offsets, rows[0], rows[1], true);
  MlirValue skips = may_skip(code, runs.offsets, rows);
  runs.begin = tirx_select(b, skips, round_down(b, any.begin, block), zero);
  runs.end = tirx_select(b, skips, any.end, code->nest.sizes[TIRX_KEY_AXIS]);
  if (part.ptr) {
    int64_t round = block * code->nest.kernel->parts;
    MlirValue count = larger(b, tirx_sub(b, runs.end, runs.begin), zero);
    MlirValue length =
        tirx_mul_by(b, tirx_div_by(b, tirx_add_by(b, count, round - 1), round), block);
    runs.begin = tirx_add(b, runs.begin, tirx_mul(b, part, length));
    runs.end = smaller(b, runs.end, tirx_add(b, runs.begin, length));
    every.end = smaller(b, every.end, runs.end);
  }
  runs.whole_begin = runs.begin;
  if (runs.has_first_run)
    runs.whole_begin = larger(b, runs.begin, round_up(b, smaller(b, every.begin, runs.end), block));
  if (runs.last_is_one_block)
    runs.whole_end = round_down(b, larger(b, tirx_add_by(b, runs.end, -1), zero), block);
  else if (runs.has_last_run)
    runs.whole_end = larger(b, runs.whole_begin, round_down(b, every.end, block));
  else
    runs.whole_end = runs.end;
  return runs;
}

static tirx_tiled count_along(tirx_nest *nest, tirx_span span, int position) {
  MlirType type = tirx_span_type(nest->kernel, span, tirx_integer_type(&nest->b, 32));
  MlirValue count = tirx_value(&nest->b, "tile.iota", type, TIRX_NONE);
  tirx_set_integer(tirx_definition(count), "axis", position);
  return (tirx_tiled){count, span};
}

static tirx_tiled with_scalar(tirx_nest *nest, const char *name, tirx_tiled left, MlirValue right) {
  return tirx_tiled_binary(nest, name, left, tirx_tiled_scalar(right));
}

// Counts within the block and in 32 bits, so that each element costs one comparison.
static tirx_tiled compare_block(tirx_formula_code *code, const tirx_key_bound *bound,
                                MlirValue offset) {
  const tirx_stream *s = code->stream;
  tirx_nest *nest = &code->nest;
  tirx_builder *b = &nest->b;
  MlirType i32 = tirx_integer_type(b, 32);
  tirx_span span = {2, {s->row, TIRX_KEY_AXIS}};
  MlirValue start = tirx_sub(b, tirx_add(b, tirx_mul_by(b, first_row(code), bound->slope), offset),
                             nest->origins[TIRX_KEY_AXIS]);
  start = larger(b, smaller(b, start, tirx_index(b, FAR)), tirx_index(b, -FAR));
  tirx_tiled rows = count_along(nest, span, 0);
  if (s->group != TIRX_NO_AXIS) {
    int64_t period = s->pool.extents[s->row];
    MlirValue phase = tirx_cast(b, tirx_rem_by(b, nest->origins[s->row], period), i32);
    rows = with_scalar(nest, "arith.remui", with_scalar(nest, "arith.addi", rows, phase),
                       tirx_i32(b, period));
  }
  rows = with_scalar(nest, "arith.muli", rows, tirx_i32(b, bound->slope));
  return tirx_tiled_compare(
      nest, "arith.cmpi", bound->is_upper == bound->hides_if ? TIRX_SGE : TIRX_SLT,
      count_along(nest, span, 1), with_scalar(nest, "arith.addi", rows, tirx_cast(b, start, i32)));
}

void tirx_bind_key_bounds(tirx_formula_code *code, const tirx_key_runs *runs, bool is_whole) {
  const MlirValue *offset = runs->offsets;
  TIRX_EACH (bound, code->stream->bounds) {
    tirx_formula_bind(code, bound->comparison,
                      is_whole ? tirx_tiled_scalar(tirx_bool(&code->nest.b, !bound->hides_if))
                               : compare_block(code, bound, *offset));
    ++offset;
  }
}
