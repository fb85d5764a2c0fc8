#include "transforms/frontend/torch_ops.h"

#include "transforms/frontend/buffers.h"
#include "transforms/frontend/tensor_builder.h"

#include <string.h>

// `tensor` at the generic's own indices, except along one dimension.
static MlirValue extract_along(tirx_open_generic *generic, MlirValue tensor, int dimension,
                               MlirValue index) {
  MlirValue indices[TIRX_MAX_LOOPS];
  memcpy(indices, generic->indices, sizeof indices);
  indices[dimension] = index;
  return tirx_tensor_extract(&generic->body, tensor, indices);
}

static void replace_result(tirx_builder *b, MlirOperation op, intptr_t position, MlirValue value) {
  MlirValue result = tirx_result(op, position);
  mlirValueReplaceAllUsesOfWith(result, tirx_value(b, "tensor.cast", tirx_type(result), 1, &value));
}

//===-- Scans -------------------------------------------------------------------------------===//

// Blocks are scanned by themselves, and then their totals. The last level is one block of any size.
enum { SCAN_BLOCK = 32, SCAN_LEVELS = 4 };

typedef struct {
  MlirOperation op;
  int dimension;
  MlirType element; // In which it accumulates.
} scan;

static MlirValue convert_float(tirx_builder *b, MlirValue value, MlirType type) {
  if (mlirTypeEqual(tirx_type(value), type))
    return value;
  return tirx_value(b, mlirTypeIsAF32(type) ? "arith.extf" : "arith.truncf", type, 1, &value);
}

static bool adds_narrow_floats(MlirOperation op) {
  MlirBlock body = tirx_body(op, 0);
  MlirOperation sum = tirx_definition(tirx_operand(mlirBlockGetTerminator(body), 0));
  return tirx_is(sum, "arith.addf") && tirx_element_bytes(tirx_type(tirx_result(sum, 0))) < 4 &&
         tirx_same(tirx_operand(sum, 0), tirx_argument(body, 0)) &&
         tirx_same(tirx_operand(sum, 1), tirx_argument(body, 1));
}

static MlirValue combine(tirx_builder *b, const scan *s, MlirValue before, MlirValue next) {
  return adds_narrow_floats(s->op) ? tirx_binary(b, "arith.addf", before, next)
                                   : tirx_inline_region(b, s->op, (MlirValue[]){before, next});
}

// Scans the last of every `spacing` elements of `source`.
static MlirValue scan_level(tirx_builder *b, const scan *s, MlirValue source, int64_t spacing,
                            int level) {
  int d = s->dimension;
  MlirValue sizes[TIRX_MAX_LOOPS];
  tirx_tensor_sizes(b, source, sizes);
  sizes[d] = tirx_div_by(b, sizes[d], spacing);
  int64_t length;
  bool is_last =
      level == SCAN_LEVELS || (tirx_is_integer_constant(sizes[d], &length) && length <= SCAN_BLOCK);

  tirx_open_generic fold =
      tirx_generic_open_fold(b, tirx_tensor_of_sizes(b, s->element, tirx_rank(source), sizes),
                             is_last ? sizes[d] : tirx_index(b, SCAN_BLOCK));
  tirx_builder *body = &fold.body;
  MlirValue own = fold.indices[d], step = tirx_fold_step(&fold), at = step;
  if (!is_last)
    at = tirx_add(body, tirx_sub(body, own, tirx_rem_by(body, own, SCAN_BLOCK)), step);
  MlirValue place = tirx_binary(body, "arith.minui", at, own);
  place = tirx_add_by(body, tirx_mul_by(body, place, spacing), spacing - 1);
  MlirValue next = convert_float(body, extract_along(&fold, source, d, place), s->element);
  MlirValue before = tirx_fold_current(&fold);
  MlirValue after = tirx_select(body, tirx_compare_to(body, TIRX_EQ, step, 0), next,
                                combine(body, s, before, next));
  MlirValue blocks = tirx_generic_close(
      &fold, tirx_select(body, tirx_compare(body, TIRX_ULE, at, own), after, before));
  if (is_last)
    return blocks;

  MlirValue totals = scan_level(b, s, blocks, SCAN_BLOCK, level + 1);
  tirx_open_generic update = tirx_generic_open_map(b, blocks, s->element);
  body = &update.body;
  MlirValue partial = tirx_open_element(&update, 0);
  MlirValue has_earlier = tirx_compare_to(body, TIRX_UGE, update.indices[d], SCAN_BLOCK);
  update.indices[d] = tirx_add_by(body, tirx_div_by(body, update.indices[d], SCAN_BLOCK), -1);
  MlirValue earlier = tirx_tensor_extract_if(body, has_earlier, totals, update.indices, partial);
  return tirx_generic_close(
      &update, tirx_select(body, has_earlier, combine(body, s, earlier, partial), partial));
}

// `start`, and then all of `source` but its last elements.
static MlirValue shift_in(tirx_builder *b, MlirValue start, MlirValue source, int dimension) {
  unsigned all = tirx_all_loops(tirx_rank(source));
  tirx_open_generic generic =
      tirx_generic_open(b, tirx_rank(source), 2,
                        (tirx_subscripted[]){{start, all & ~(1U << dimension)},
                                             {tirx_tensor_empty_like(b, source), all}});
  tirx_builder *body = &generic.body;
  MlirValue is_later = tirx_compare_to(body, TIRX_NE, generic.indices[dimension], 0);
  generic.indices[dimension] = tirx_add_by(body, generic.indices[dimension], -1);
  return tirx_generic_close(&generic,
                            tirx_tensor_extract_if(body, is_later, source, generic.indices,
                                                   tirx_open_element(&generic, 0)));
}

static MlirValue last_or(tirx_builder *b, MlirValue source, int dimension, MlirValue otherwise) {
  MlirValue last = tirx_add_by(b, tirx_tensor_size(b, source, dimension), -1);
  MlirValue has_any = tirx_compare_to(b, TIRX_SGE, last, 0), indices[TIRX_MAX_LOOPS];
  tirx_open_generic generic =
      tirx_generic_open_map(b, otherwise, tirx_element(tirx_type(otherwise)));
  for (int d = 0; d < tirx_rank(source); ++d)
    indices[d] = d == dimension ? last : generic.indices[d - (d > dimension)];
  return tirx_generic_close(&generic,
                            tirx_tensor_extract_if(&generic.body, has_any, source, indices,
                                                   tirx_open_element(&generic, 0)));
}

static void decompose_scan(tirx_builder *b, MlirOperation op) {
  MlirValue source = tirx_operand(op, 0), start = tirx_operand(op, 2);
  MlirType element = tirx_element(tirx_type(source));
  scan s = {op, (int)tirx_integer(op, "dimension", 0),
            adds_narrow_floats(op) ? mlirF32TypeGet(b->run->context) : element};
  if (!mlirBoolAttrGetValue(tirx_attr(op, "inclusive")))
    source = shift_in(b, start, source, s.dimension);
  tirx_open_generic narrow = tirx_generic_open_map(b, scan_level(b, &s, source, 1, 1), element);
  MlirValue scanned = tirx_generic_close(
      &narrow, convert_float(&narrow.body, tirx_open_element(&narrow, 0), element));
  replace_result(b, op, 0, scanned);
  replace_result(b, op, 1, last_or(b, scanned, s.dimension, start));
}

//===-- Scatters ----------------------------------------------------------------------------===//

// Each element goes through all the windows, so repeated indices need no atomics.
static void decompose_scatter(tirx_builder *b, MlirOperation op) {
  MlirValue updates = tirx_operand(op, 0), rows = tirx_operand(op, 1);
  int rank = tirx_rank(tirx_operand(op, 2)), first_spanned = rank - (tirx_rank(updates) - 1);
  MlirValue sizes[TIRX_MAX_LOOPS], within[TIRX_MAX_LOOPS];
  tirx_tensor_sizes(b, updates, sizes);
  tirx_open_generic fold = tirx_generic_open_fold(b, tirx_operand(op, 2), sizes[0]);
  tirx_builder *body = &fold.body;
  MlirValue window = tirx_fold_step(&fold), *distances = fold.indices;
  MlirAttribute map = tirx_attr(op, "dimension_map");
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(map); ++i) {
    MlirValue start = tirx_tensor_extract(body, rows, (MlirValue[]){window, tirx_index(body, i)});
    int64_t d = mlirDenseI64ArrayGetElement(map, i);
    distances[d] = tirx_sub(body, distances[d], tirx_cast(body, start, tirx_index_type(body)));
  }
  MlirValue is_hit = tirx_bool(body, true);
  within[0] = window;
  for (int d = 0; d < rank; ++d) {
    int own = 1 + d - first_spanned;
    bool is_single = own < 1 || mlirShapedTypeGetDimSize(tirx_type(updates), own) == 1;
    is_hit = tirx_and(
        body, is_hit,
        tirx_compare(body, TIRX_ULT, distances[d], is_single ? tirx_index(body, 1) : sizes[own]));
    if (own >= 1)
      within[own] = is_single ? tirx_index(body, 0) : distances[d];
  }
  MlirValue current = tirx_fold_current(&fold);
  MlirValue update = tirx_tensor_extract_if(body, is_hit, updates, within, current);
  MlirValue combined = tirx_inline_region(body, op, (MlirValue[]){update, current});
  replace_result(b, op, 0, tirx_generic_close(&fold, tirx_select(body, is_hit, combined, current)));
}

//===-- Sorts -------------------------------------------------------------------------------===//

// No comparison orders NaN, so beside one the two values stand as 1 for NaN and 0 for a number.
static void order_nans(tirx_builder *b, MlirValue *pair) {
  MlirValue is_nan[2];
  for (int i = 0; i < 2; ++i)
    is_nan[i] = tirx_compare_floats(b, TIRX_FLOAT_UNO, pair[i], pair[i]);
  MlirValue one = tirx_number(b, tirx_type(pair[0]), 1), zero = tirx_number(b, tirx_type(one), 0);
  for (int i = 0; i < 2; ++i)
    pair[i] = tirx_select(b, is_nan[i], one, tirx_select(b, is_nan[!i], zero, pair[i]));
}

// Whether the elements at `other` belong before the generic's own.
static MlirValue precedes(tirx_open_generic *fold, MlirOperation op, int dimension,
                          MlirValue other) {
  tirx_builder *body = &fold->body;
  intptr_t count = 2 * tirx_operand_count(op);
  MlirValue own = fold->indices[dimension];
  MlirValue *pairs = TIRX_NEW(body->run->arena, MlirValue, count);
  MlirValue *swapped = TIRX_NEW(body->run->arena, MlirValue, count);
  for (intptr_t i = 0; i < count; i += 2) {
    pairs[i] = extract_along(fold, tirx_operand(op, i / 2), dimension, other);
    pairs[i + 1] = extract_along(fold, tirx_operand(op, i / 2), dimension, own);
    if (mlirTypeIsAFloat(tirx_type(pairs[i])))
      order_nans(body, &pairs[i]);
    swapped[i] = pairs[i + 1];
    swapped[i + 1] = pairs[i];
  }
  MlirValue in_order = tirx_inline_region(body, op, pairs);
  MlirValue is_tie = tirx_compare(body, TIRX_EQ, in_order, tirx_inline_region(body, op, swapped));
  return tirx_select(body, is_tie, tirx_compare(body, TIRX_ULT, other, own), in_order);
}

static tirx_open_generic open_sum_along(tirx_builder *b, MlirValue tensor, int dimension) {
  MlirValue sizes[TIRX_MAX_LOOPS];
  tirx_tensor_sizes(b, tensor, sizes);
  MlirType i32 = tirx_integer_type(b, 32);
  MlirValue zero = tirx_int(b, i32, 0);
  tirx_open_generic fill =
      tirx_generic_open_indexed(b, tirx_tensor_of_sizes(b, i32, tirx_rank(tensor), sizes));
  return tirx_generic_open_fold(b, tirx_generic_close(&fill, zero), sizes[dimension]);
}

static MlirValue close_sum(tirx_open_generic *fold, MlirValue condition, MlirValue term) {
  tirx_builder *body = &fold->body;
  term = tirx_select(body, condition, term, tirx_i32(body, 0));
  return tirx_generic_close(fold, tirx_add(body, tirx_fold_current(fold), term));
}

// An element's place is the number of those that precede it.
static void decompose_sort(tirx_builder *b, MlirOperation op) {
  int d = (int)tirx_integer(op, "dimension", 0);
  tirx_open_generic fold = open_sum_along(b, tirx_operand(op, 0), d);
  MlirValue is_before = precedes(&fold, op, d, tirx_fold_step(&fold));
  MlirValue places = close_sum(&fold, is_before, tirx_i32(&fold.body, 1));

  fold = open_sum_along(b, places, d);
  tirx_builder *body = &fold.body;
  MlirType i32 = tirx_integer_type(b, 32);
  MlirValue place = extract_along(&fold, places, d, tirx_fold_step(&fold));
  MlirValue is_here = tirx_compare(body, TIRX_EQ, place, tirx_cast(body, fold.indices[d], i32));
  MlirValue origins = close_sum(&fold, is_here, tirx_cast(body, tirx_fold_step(&fold), i32));

  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue source = tirx_operand(op, i);
    tirx_open_generic gather = tirx_generic_open_map(b, origins, tirx_element(tirx_type(source)));
    MlirValue origin = tirx_cast(&gather.body, tirx_open_element(&gather, 0), tirx_index_type(b));
    replace_result(b, op, i,
                   tirx_generic_close(&gather, extract_along(&gather, source, d, origin)));
  }
}

//===-- The function ------------------------------------------------------------------------===//

static const struct {
  const char *name;
  void (*replace_results)(tirx_builder *b, MlirOperation op);
} rules[] = {
    {"tm_tensor.attention", tirx_decompose_attention},
    {"tm_tensor.scan", decompose_scan},
    {"tm_tensor.scatter", decompose_scatter},
    {"tm_tensor.sort", decompose_sort},
};

void tirx_decompose_torch_ops(tirx_run *run, MlirOperation function) {
  for (intptr_t i = 0; i < TIRX_COUNT(rules); ++i) {
    tirx_ops ops = tirx_collect(run->arena, function, rules[i].name);
    // Backwards, so that an op goes before any that holds it.
    for (intptr_t j = ops.count - 1; j >= 0; --j) {
      tirx_require_array_types(run, ops.items[j]);
      tirx_builder b = tirx_before(run, ops.items[j]);
      rules[i].replace_results(&b, ops.items[j]);
      mlirOperationDestroy(ops.items[j]);
    }
  }
}
