#include "transforms/frontend/formula_code.h"

#include "transforms/frontend/buffers.h"

void tirx_formula_bind(tirx_formula_code *code, const tirx_formula *formula, tirx_tiled value) {
  tirx_arena *arena = code->nest.b.run->arena;
  tirx_tiled *stored = TIRX_NEW(arena, tirx_tiled, 1);
  *stored = value;
  tirx_map_set(arena, &code->values, formula, stored);
}

tirx_tiled tirx_tiled_compare(tirx_nest *nest, const char *name, int64_t predicate, tirx_tiled left,
                              tirx_tiled right) {
  tirx_tiled result =
      tirx_tiled_apply(nest, name, tirx_integer_type(&nest->b, 1), 2, (tirx_tiled[]){left, right});
  tirx_set_integer(tirx_definition(result.value), "predicate", predicate);
  return result;
}

static tirx_tiled with_index(tirx_nest *nest, const char *name, tirx_tiled left, int64_t right) {
  return tirx_tiled_binary(nest, name, left, tirx_tiled_scalar(tirx_index(&nest->b, right)));
}

static tirx_tiled coordinate(tirx_formula_code *code, int axis) {
  const tirx_stream *s = code->stream;
  if (code->is_at_origin && (axis == s->row || axis == TIRX_KEY_AXIS))
    return tirx_tiled_coordinate(&code->nest, TIRX_NO_AXIS);
  if (s->group == TIRX_NO_AXIS || (axis != s->row && axis != s->group))
    return tirx_tiled_coordinate(&code->nest, axis);
  return with_index(&code->nest, axis == s->row ? "arith.remui" : "arith.divui",
                    tirx_tiled_coordinate(&code->nest, s->row), s->pool.extents[s->row]);
}

static tirx_tiled index_value(tirx_formula_code *code, const tirx_formula *index) {
  tirx_nest *nest = &code->nest;
  MlirValue offset = tirx_index(&nest->b, 0);
  tirx_tiled sum = {0};
  for (int axis = 0; axis < TIRX_MAX_LOOPS; ++axis) {
    int64_t stride = index->strides[axis];
    if (stride == 0)
      continue;
    tirx_tiled term = coordinate(code, axis);
    if (!tirx_is_tile(term.value)) {
      offset = tirx_add(&nest->b, offset, tirx_mul_by(&nest->b, term.value, stride));
      continue;
    }
    if (stride > 1)
      term = with_index(nest, "arith.muli", term, stride);
    sum = sum.value.ptr ? tirx_tiled_binary(nest, "arith.addi", sum, term) : term;
  }
  if (!sum.value.ptr)
    return tirx_tiled_scalar(offset);
  tirx_tiled result = tirx_tiled_binary(nest, "arith.addi", sum, tirx_tiled_scalar(offset));
  if (sum.start.ptr)
    result.start = tirx_add(&nest->b, sum.start, offset);
  return result;
}

static tirx_tiled compute(tirx_formula_code *code, const tirx_formula *formula) {
  tirx_nest *nest = &code->nest;
  tirx_tiled operands[TIRX_MAX_LOOPS] = {0};
  for (int i = 0; i < formula->count; ++i)
    operands[i] = tirx_formula_value(code, formula->operands[i]);
  nest->b.location = formula->location;
  if (formula->kind == TIRX_FORMULA_CONSTANT)
    return tirx_tiled_scalar(tirx_constant(&nest->b, formula->attribute));
  if (formula->kind == TIRX_FORMULA_SCALAR)
    return tirx_tiled_scalar(formula->source);
  if (formula->kind == TIRX_FORMULA_INDEX)
    return index_value(code, formula);
  if (formula->kind == TIRX_FORMULA_APPLY) {
    tirx_tiled result =
        tirx_tiled_apply(nest, formula->name, formula->type, formula->count, operands);
    if (formula->attribute.ptr)
      tirx_set(tirx_definition(result.value), "predicate", formula->attribute);
    if (tirx_formula_is(formula, "arith.extf") || tirx_formula_is(formula, "arith.truncf"))
      result.zero_padded = operands[0].zero_padded;
    return result;
  }
  tirx_require_buffer(nest->b.run, formula->source);
  tirx_tiled tile = tirx_tiled_load(nest, formula->source, operands, true);
  for (int d = 0; formula->kind == TIRX_FORMULA_ELEMENT && d < formula->count; ++d)
    if (tirx_formula_outer_axis(formula->operands[d]) != TIRX_NO_LOOP)
      tile.zero_padded |= 1U << tirx_formula_outer_axis(formula->operands[d]);
  return tile;
}

tirx_tiled tirx_formula_value(tirx_formula_code *code, const tirx_formula *formula) {
  const tirx_tiled *known = tirx_map_get(&code->values, formula);
  if (known)
    return *known;
  if (code->outer && !tirx_formula_varies(formula, TIRX_KEY_AXIS))
    return tirx_formula_value(code->outer, formula);
  tirx_tiled value = compute(code, formula);
  tirx_formula_bind(code, formula, value);
  return value;
}

// A subscript that is out of bounds wherever a tile overhangs the axis.
static tirx_tiled fence_off(tirx_nest *nest, tirx_tiled subscript, int axis) {
  tirx_tiled inside =
      tirx_tiled_compare(nest, "arith.cmpi", TIRX_SLT, tirx_tiled_coordinate(nest, axis),
                         tirx_tiled_scalar(nest->sizes[axis]));
  tirx_tiled outside = tirx_tiled_scalar(tirx_index(&nest->b, -1));
  return tirx_tiled_apply(nest, "arith.select", tirx_index_type(&nest->b), 3,
                          (tirx_tiled[]){inside, subscript, outside});
}

void tirx_formula_store(tirx_formula_code *code, const tirx_traced *result, MlirValue memref) {
  const tirx_stream *s = code->stream;
  tirx_nest *nest = &code->nest;
  tirx_tiled subscripts[TIRX_MAX_LOOPS];
  int rank = tirx_rank(memref);
  for (int d = 0; d < rank; ++d)
    subscripts[d] = tirx_formula_value(code, result->subscripts[d]);
  const int axes[] = {s->row, s->column};
  for (intptr_t i = 0; i < TIRX_COUNT(axes); ++i) {
    const tirx_kernel_axis *axis = &nest->kernel->axes[axes[i]];
    int d = rank - 1;
    while (d > 0 && !tirx_formula_varies(result->subscripts[d], axes[i]))
      --d;
    bool is_absent = axes[i] == s->column && !tirx_formula_varies(result->subscripts[d], axes[i]);
    bool ends_dimension = tirx_formula_outer_axis(result->subscripts[d]) == axes[i] &&
                          (axes[i] != s->row || s->group == TIRX_NO_AXIS);
    bool is_whole = !mlirShapedTypeIsDynamicSize(axis->extent) && axis->extent % axis->tile == 0;
    if (!is_absent && !ends_dimension && !is_whole && axis->tile > 1)
      subscripts[d] = fence_off(nest, subscripts[d], axes[i]);
  }
  tirx_tiled value = tirx_formula_value(code, result->formula);
  tirx_tiled_store(nest, tirx_tiled_convert(nest, value, tirx_element(tirx_type(memref))), memref,
                   subscripts);
}
