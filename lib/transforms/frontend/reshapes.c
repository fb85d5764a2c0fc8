#include "transforms/frontend/reshapes.h"

#include "layout/layout.h"
#include "transforms/frontend/kernel.h"
#include "transforms/frontend/tensor_builder.h"

#include <mlir-c/AffineMap.h>

// How many broadcasts and transposes in a row are split with their user.
enum { MAX_SPLIT_COPIES = 8 };

// The static extents into which a loop or dimension is split; none if it stays whole.
typedef struct {
  int count;
  int64_t extents[TIRX_MAX_RANK];
} split;

static int pieces(const split *how) { return (int)tirx_max(how->count, 1); }

static void set_groups(tirx_builder *b, MlirValue reshaped, int rank, const split *splits) {
  MlirAttribute groups[TIRX_MAX_LOOPS], members[TIRX_MAX_RANK];
  for (int d = 0, next = 0; d < rank; ++d) {
    for (int i = 0; i < pieces(&splits[d]); ++i)
      members[i] = mlirIntegerAttrGet(tirx_integer_type(b, 64), next++);
    groups[d] = mlirArrayAttrGet(b->run->context, pieces(&splits[d]), members);
  }
  tirx_set(tirx_definition(reshaped), "reassociation",
           mlirArrayAttrGet(b->run->context, rank, groups));
}

static MlirValue expand(tirx_builder *b, MlirValue tensor, const split *splits) {
  int64_t shape[TIRX_MAX_LOOPS];
  int rank = 0;
  for (int d = 0; d < tirx_rank(tensor); ++d)
    for (int i = 0; i < pieces(&splits[d]); ++i)
      shape[rank++] =
          splits[d].count ? splits[d].extents[i] : mlirShapedTypeGetDimSize(tirx_type(tensor), d);
  if (rank == tirx_rank(tensor))
    return tensor;
  MlirValue operands[TIRX_MAX_LOOPS + 1] = {tensor};
  intptr_t count = 1;
  for (int d = 0; d < tirx_rank(tensor); ++d)
    if (mlirShapedTypeIsDynamicDim(tirx_type(tensor), d))
      operands[count++] = tirx_tensor_size(b, tensor, d);
  MlirType type =
      mlirRankedTensorTypeGet(rank, shape, tirx_element(tirx_type(tensor)), mlirAttributeGetNull());
  MlirValue fine = tirx_value(b, "tensor.expand_shape", type, count, operands);
  tirx_set_array(tirx_definition(fine), "static_output_shape", rank, shape);
  set_groups(b, fine, tirx_rank(tensor), splits);
  return fine;
}

static MlirValue collapse(tirx_builder *b, MlirValue fine, MlirValue like, const split *splits) {
  if (tirx_rank(fine) == tirx_rank(like))
    return fine;
  MlirValue merged = tirx_value(b, "tensor.collapse_shape", tirx_type(like), 1, &fine);
  set_groups(b, merged, tirx_rank(like), splits);
  return merged;
}

MlirValue tirx_merge_with_next(tirx_builder *b, MlirValue tensor, int dimension, MlirType type) {
  split splits[TIRX_MAX_LOOPS] = {0};
  splits[dimension].count = 2;
  MlirValue merged = tirx_value(b, "tensor.collapse_shape", type, 1, &tensor);
  set_groups(b, merged, tirx_rank(merged), splits);
  return merged;
}

// Splits both static shapes into the coarsest one that they merge from. Returns its rank, or 0.
static int refine(const MlirValue sides[2], split out_splits[2][TIRX_MAX_LOOPS]) {
  int64_t left[] = {1, 1};
  for (int rank = 0, next[] = {0, 0};; ++rank) {
    for (int i = 0; i < 2; ++i)
      if (left[i] == 1 && next[i] < tirx_rank(sides[i]))
        left[i] = mlirShapedTypeGetDimSize(tirx_type(sides[i]), next[i]++);
    int64_t size = tirx_min(left[0], left[1]);
    if (size == 1)
      return rank;
    if (size <= 0 || rank == TIRX_MAX_RANK || left[0] % size || left[1] % size)
      return 0;
    for (int i = 0; i < 2; ++i) {
      split *how = &out_splits[i][next[i] - 1];
      how->extents[how->count++] = size;
      left[i] /= size;
    }
  }
}

// A merge and then a split, as any reshape from StableHLO may be, become a split and then a merge.
static void split_first(tirx_builder *b, MlirOperation op) {
  MlirValue sides[] = {tirx_operand(tirx_definition(tirx_operand(op, 0)), 0), tirx_result(op, 0)};
  for (int i = 0; i < 2; ++i)
    if (tirx_rank(sides[i]) > TIRX_MAX_RANK ||
        tirx_long_dimension_count(sides[i]) < tirx_rank(sides[i]))
      return;
  split splits[2][TIRX_MAX_LOOPS] = {0};
  if (refine(sides, splits) > 0)
    mlirValueReplaceAllUsesOfWith(sides[1],
                                  collapse(b, expand(b, sides[0], splits[0]), sides[1], splits[1]));
}

// False unless every loop that is split subscripts static dimensions, and does so alone.
static bool can_split(tirx_arena *arena, MlirOperation op, const split *loops) {
  int added = 0;
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop)
    added += pieces(&loops[loop]) - 1;
  if (added == 0 || tirx_generic_loop_count(op) + added > TIRX_MAX_RANK ||
      tirx_collect(arena, op, "linalg.index").count > 0)
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirValue operand = tirx_operand(op, i);
    int rank = 0;
    for (int d = 0; d < tirx_rank(operand); ++d) {
      int loop = tirx_generic_loop_at(op, i, d);
      if (loop == TIRX_NO_LOOP
              ? !mlirAffineExprIsAConstant(tirx_generic_subscript(op, i, d))
              : loops[loop].count && mlirShapedTypeIsDynamicDim(tirx_type(operand), d))
        return false;
      rank += loop == TIRX_NO_LOOP ? 1 : pieces(&loops[loop]);
    }
    if (rank > TIRX_MAX_RANK || tirx_is_memref(operand))
      return false;
  }
  return true;
}

static void split_dimensions(MlirOperation op, intptr_t operand, const split *loops,
                             split *out_splits) {
  for (int d = 0; d < tirx_rank(tirx_operand(op, operand)); ++d) {
    int loop = tirx_generic_loop_at(op, operand, d);
    out_splits[d] = loop == TIRX_NO_LOOP ? (split){0} : loops[loop];
  }
}

static void split_attributes(tirx_run *run, MlirOperation op, const split *loops,
                             MlirOperation copy) {
  MlirAttribute iterators[TIRX_MAX_RANK];
  int firsts[TIRX_MAX_RANK], count = 0;
  for (int loop = 0; loop < tirx_generic_loop_count(op); ++loop) {
    firsts[loop] = count;
    for (int i = 0; i < pieces(&loops[loop]); ++i)
      iterators[count++] = mlirArrayAttrGetElement(tirx_attr(op, "iterator_types"), loop);
  }
  MlirAttribute *maps = TIRX_NEW(run->arena, MlirAttribute, tirx_operand_count(op));
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i) {
    MlirAffineExpr subscripts[TIRX_MAX_RANK];
    int rank = 0;
    for (int d = 0; d < tirx_rank(tirx_operand(op, i)); ++d) {
      int loop = tirx_generic_loop_at(op, i, d);
      if (loop == TIRX_NO_LOOP)
        subscripts[rank++] = tirx_generic_subscript(op, i, d);
      for (int piece = 0; loop != TIRX_NO_LOOP && piece < pieces(&loops[loop]); ++piece)
        subscripts[rank++] = mlirAffineDimExprGet(run->context, firsts[loop] + piece);
    }
    maps[i] = mlirAffineMapAttrGet(mlirAffineMapGet(run->context, count, 0, rank, subscripts));
  }
  tirx_set(copy, "iterator_types", mlirArrayAttrGet(run->context, count, iterators));
  tirx_set(copy, "indexing_maps", mlirArrayAttrGet(run->context, tirx_operand_count(op), maps));
}

static MlirOperation split_loops(tirx_run *run, MlirOperation op, const split *loops, int depth);

// A broadcast must not be materialized for the sake of its reshape.
static MlirValue split_operand(tirx_builder *b, MlirValue operand, const split *splits, int depth) {
  MlirOperation producer = tirx_definition(operand);
  if (depth == MAX_SPLIT_COPIES || !tirx_generic_copied(producer).ptr ||
      tirx_generic_loop_count(producer) > TIRX_MAX_RANK)
    return expand(b, operand, splits);
  split loops[TIRX_MAX_RANK] = {0};
  for (int d = 0; d < tirx_rank(operand); ++d)
    if (splits[d].count)
      loops[tirx_generic_loop_at(producer, tirx_generic_input_count(producer), d)] = splits[d];
  return can_split(b->run->arena, producer, loops)
             ? tirx_result(split_loops(b->run, producer, loops, depth + 1), 0)
             : expand(b, operand, splits);
}

// Puts a copy of the op with split loops before it.
static MlirOperation split_loops(tirx_run *run, MlirOperation op, const split *loops, int depth) {
  tirx_builder b = tirx_before(run, op);
  tirx_values operands = tirx_operands(run->arena, op, 0);
  MlirType *types = TIRX_NEW(run->arena, MlirType, operands.count);
  for (intptr_t i = 0; i < operands.count; ++i) {
    split splits[TIRX_MAX_LOOPS] = {0};
    split_dimensions(op, i, loops, splits);
    operands.items[i] = split_operand(&b, operands.items[i], splits, depth);
    types[i] = tirx_type(operands.items[i]);
  }
  MlirOperation copy = tirx_clone(&b, op, NULL);
  mlirOperationSetOperands(copy, operands.count, operands.items);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i)
    mlirValueSetType(tirx_result(copy, i), types[tirx_generic_input_count(op) + i]);
  split_attributes(run, op, loops, copy);
  return copy;
}

// Gives the loops that subscript an input the static dimensions that were merged into it.
static void undo_merge(MlirOperation op, intptr_t input, split *loops) {
  MlirOperation merge = tirx_definition(tirx_operand(op, input));
  for (int d = 0; d < tirx_rank(tirx_operand(op, input)); ++d) {
    MlirAttribute group = mlirArrayAttrGetElement(tirx_attr(merge, "reassociation"), d);
    int loop = tirx_generic_loop_at(op, input, d);
    split how = {0};
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(group); ++i) {
      int64_t size =
          mlirShapedTypeGetDimSize(tirx_type(tirx_operand(merge, 0)),
                                   mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(group, i)));
      if (size != 1)
        how.extents[how.count++] = size;
    }
    if (loop != TIRX_NO_LOOP && how.count > 1 && !loops[loop].count)
      loops[loop] = how;
  }
}

static bool is_argument_view(MlirValue value) {
  while (tirx_is_reshape(tirx_definition(value)) ||
         tirx_is(tirx_definition(value), "tensor.cast") ||
         tirx_is(tirx_definition(value), "tensor.extract_slice"))
    value = tirx_operand(tirx_definition(value), 0);
  return mlirValueIsABlockArgument(value);
}

// A product keeps its long axes if it can, and passes no merge on. `sunk` holds those that moved.
static bool sink_through(tirx_run *run, MlirOperation op, tirx_map *sunk) {
  split loops[TIRX_MAX_RANK] = {0};
  bool reads_argument = false;
  for (intptr_t i = 0; i < tirx_generic_input_count(op); ++i) {
    MlirValue input = tirx_operand(op, i);
    if (!tirx_is(tirx_definition(input), "tensor.collapse_shape") ||
        tirx_rank(tirx_operand(tirx_definition(input), 0)) > TIRX_MAX_RANK)
      continue;
    reads_argument |= is_argument_view(input);
    if (is_argument_view(input) || tirx_map_get(sunk, input.ptr))
      undo_merge(op, i, loops);
  }
  if (!can_split(run->arena, op, loops))
    return false;
  bool is_product = tirx_kernel_kind_of(run->arena, op) == TIRX_KERNEL_CONTRACTION;
  if (is_product && !reads_argument)
    return false;
  MlirOperation copy = split_loops(run, op, loops, 0);
  tirx_builder b = tirx_before(run, op);
  for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
    split splits[TIRX_MAX_LOOPS] = {0};
    split_dimensions(op, tirx_generic_input_count(op) + i, loops, splits);
    MlirValue merged = collapse(&b, tirx_result(copy, i), tirx_result(op, i), splits);
    mlirValueReplaceAllUsesOfWith(tirx_result(op, i), merged);
    if (!is_product)
      tirx_map_set(run->arena, sunk, merged.ptr, merged.ptr);
  }
  return true;
}

void tirx_sink_reshapes(tirx_run *run, MlirOperation function) {
  tirx_map sunk = {0};
  bool has_changed = false;
  TIRX_EACH_OP (op, tirx_body(function, 0)) {
    tirx_builder b = tirx_before(run, op);
    if (tirx_is(op, "tensor.expand_shape") &&
        tirx_is(tirx_definition(tirx_operand(op, 0)), "tensor.collapse_shape"))
      split_first(&b, op);
    else if (tirx_is_generic(op) && tirx_result_count(op) > 0 &&
             tirx_generic_loop_count(op) < TIRX_MAX_RANK)
      has_changed |= sink_through(run, op, &sunk);
  }
  if (has_changed)
    tirx_run_upstream(run, "resolve-ranked-shaped-type-result-dims,canonicalize,cse");
}
