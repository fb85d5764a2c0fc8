#include "transforms/frontend/tiled_value.h"

#include <string.h>

static unsigned bits_of(tirx_span span) {
  unsigned axes = 0;
  for (int d = 0; d < span.rank; ++d)
    axes |= 1U << span.axes[d];
  return axes;
}

// The axes of `span` that are among the bits of `axes`, in its order.
static tirx_span restrict_span(tirx_span span, unsigned axes) {
  tirx_span result = {0};
  for (int d = 0; d < span.rank; ++d)
    if (axes >> span.axes[d] & 1)
      result.axes[result.rank++] = span.axes[d];
  return result;
}

static bool is_ordered_like(tirx_span part, tirx_span whole) {
  tirx_span expected = restrict_span(whole, bits_of(part));
  return expected.rank == part.rank && !memcmp(expected.axes, part.axes, part.rank * sizeof(int));
}

// Where each axis of `part` stands in `whole`.
static void find_positions(tirx_span part, tirx_span whole, int64_t *out_positions) {
  for (int d = 0; d < part.rank; ++d)
    for (int position = 0; position < whole.rank; ++position)
      if (whole.axes[position] == part.axes[d])
        out_positions[d] = position;
}

// Sets `dims`, unless they are the trailing ones of `rank`, which is the default.
static void set_dimensions(MlirOperation op, int count, const int64_t *dimensions, int rank) {
  if (count > 0 && dimensions[0] != rank - count)
    tirx_set_array(op, "dims", count, dimensions);
}

tirx_span tirx_span_of(const tirx_kernel *kernel, unsigned axes) {
  tirx_span all = {.rank = kernel->tiled_count};
  memcpy(all.axes, kernel->tiled, sizeof all.axes);
  return restrict_span(all, axes);
}

MlirType tirx_span_type(const tirx_kernel *kernel, tirx_span span, MlirType element) {
  tirx_shape shape = {.rank = span.rank};
  for (int d = 0; d < span.rank; ++d)
    shape.extents[d] = kernel->axes[span.axes[d]].tile;
  return tirx_tile_type(&shape, element);
}

static tirx_tiled iota(tirx_nest *nest, int axis, MlirType element) {
  tirx_span span = {1, {axis}};
  MlirValue value =
      tirx_value(&nest->b, "tile.iota", tirx_span_type(nest->kernel, span, element), TIRX_NONE);
  tirx_set_integer(tirx_definition(value), "axis", 0);
  return (tirx_tiled){value, span};
}

tirx_tiled tirx_tiled_coordinate(tirx_nest *nest, int axis) {
  if (axis == TIRX_NO_AXIS)
    return tirx_tiled_scalar(tirx_index(&nest->b, 0));
  tirx_tiled origin = tirx_tiled_scalar(nest->origins[axis]);
  if (tirx_span_of(nest->kernel, 1U << axis).rank == 0)
    return origin;
  tirx_tiled result =
      tirx_tiled_binary(nest, "arith.addi", iota(nest, axis, tirx_index_type(&nest->b)), origin);
  result.start = origin.value;
  return result;
}

MlirValue tirx_tiled_arrange(tirx_nest *nest, tirx_tiled value, tirx_span span) {
  MlirType element = tirx_element(tirx_type(value.value));
  MlirValue tile = value.value;
  int64_t positions[TIRX_MAX_TILED_AXES] = {0};
  tirx_span ordered = restrict_span(span, bits_of(value.span));
  if (!is_ordered_like(value.span, span)) {
    tile = tirx_value(&nest->b, "tile.transpose", tirx_span_type(nest->kernel, ordered, element), 1,
                      &tile);
    find_positions(ordered, value.span, positions);
    if (ordered.rank > 2)
      tirx_set_array(tirx_definition(tile), "permutation", ordered.rank, positions);
  }
  if (ordered.rank == span.rank && tirx_is_tile(tile))
    return tile;
  tile =
      tirx_value(&nest->b, "tile.broadcast", tirx_span_type(nest->kernel, span, element), 1, &tile);
  find_positions(ordered, span, positions);
  set_dimensions(tirx_definition(tile), ordered.rank, positions, span.rank);
  return tile;
}

// An operand's own order, if the others agree with it, spares all transposes.
static tirx_span common_span(const tirx_kernel *kernel, intptr_t count,
                             const tirx_tiled *operands) {
  tirx_span widest = {0};
  unsigned axes = 0;
  for (intptr_t i = 0; i < count; ++i) {
    axes |= bits_of(operands[i].span);
    if (operands[i].span.rank > widest.rank)
      widest = operands[i].span;
  }
  for (intptr_t i = 0; i < count; ++i)
    if (!is_ordered_like(operands[i].span, widest))
      return tirx_span_of(kernel, axes);
  return widest;
}

tirx_span tirx_tiled_unify(tirx_nest *nest, intptr_t count, const tirx_tiled *operands,
                           MlirValue *out_values) {
  tirx_span span = common_span(nest->kernel, count, operands);
  bool has_tile = false;
  for (intptr_t i = 0; i < count; ++i)
    has_tile |= tirx_is_tile(operands[i].value);
  for (intptr_t i = 0; i < count; ++i)
    out_values[i] = has_tile ? tirx_tiled_arrange(nest, operands[i], span) : operands[i].value;
  return span;
}

tirx_tiled tirx_tiled_apply(tirx_nest *nest, const char *name, MlirType element, intptr_t count,
                            const tirx_tiled *operands) {
  MlirValue *values = TIRX_NEW(nest->b.run->arena, MlirValue, count);
  tirx_span span = tirx_tiled_unify(nest, count, operands, values);
  MlirType type = tirx_is_tile(values[0]) ? tirx_span_type(nest->kernel, span, element) : element;
  return (tirx_tiled){tirx_value(&nest->b, name, type, count, values), span};
}

tirx_tiled tirx_tiled_binary(tirx_nest *nest, const char *name, tirx_tiled left, tirx_tiled right) {
  return tirx_tiled_apply(nest, name, tirx_element(tirx_type(left.value)), 2,
                          (tirx_tiled[]){left, right});
}

tirx_tiled tirx_tiled_convert(tirx_nest *nest, tirx_tiled value, MlirType element) {
  MlirType source = tirx_element(tirx_type(value.value));
  if (mlirTypeEqual(source, element))
    return value;
  bool widens = tirx_element_bytes(source) < tirx_element_bytes(element);
  const char *name = !mlirTypeIsAFloat(element)  ? "arith.extsi"
                     : !mlirTypeIsAFloat(source) ? "arith.sitofp"
                     : widens                    ? "arith.extf"
                                                 : "arith.truncf";
  tirx_tiled result = tirx_tiled_apply(nest, name, element, 1, &value);
  result.zero_padded = value.zero_padded;
  return result;
}

tirx_tiled tirx_tiled_mask(tirx_nest *nest, tirx_tiled value, int axis, MlirValue padding) {
  const tirx_kernel_axis *along = &nest->kernel->axes[axis];
  bool is_whole = !along->early_unit && !mlirShapedTypeIsDynamicSize(along->extent) &&
                  along->extent % (along->tile * along->ctas) == 0;
  if (is_whole || ((value.zero_padded >> axis & 1) && tirx_is_zero(padding)))
    return value;
  tirx_builder *b = &nest->b;
  MlirValue left =
      tirx_binary(b, "arith.minsi", tirx_sub(b, nest->sizes[axis], nest->origins[axis]),
                  tirx_index(b, along->tile));
  MlirType i32 = tirx_integer_type(b, 32);
  // Counting over the whole tile leaves the compare in the tile's own layout.
  tirx_span span = bits_of(value.span) >> axis & 1
                       ? value.span
                       : tirx_span_of(nest->kernel, bits_of(value.span) | 1U << axis);
  int64_t position = 0;
  find_positions((tirx_span){1, {axis}}, span, &position);
  MlirValue count = tirx_value(b, "tile.iota", tirx_span_type(nest->kernel, span, i32), TIRX_NONE);
  tirx_set_integer(tirx_definition(count), "axis", position);
  // Neighbours that a row's end cannot part share one compare, and one predicate across its sums.
  int64_t unit =
      mlirShapedTypeIsDynamicSize(along->extent) ? tirx_max(along->unit, 1) : along->extent;
  int64_t run = tirx_power_of_two_in(unit | along->tile, TIRX_VECTOR_BYTES);
  if (nest->kernel->kind == TIRX_KERNEL_ROWS && run > 1 && !along->early_unit)
    count = tirx_binary(b, "arith.andi", count, tirx_number(b, tirx_type(count), (double)-run));
  MlirValue limit = tirx_tiled_arrange(nest, tirx_tiled_scalar(tirx_cast(b, left, i32)), span);
  tirx_tiled inside = {tirx_compare(b, TIRX_SLT, count, limit), span};
  if (along->early_unit) {
    MlirValue early = tirx_sub(b, tirx_i32(b, 0), tirx_cast(b, nest->origins[axis], i32));
    limit = tirx_tiled_arrange(nest, tirx_tiled_scalar(early), span);
    inside.value = tirx_and(b, inside.value, tirx_compare(b, TIRX_SGE, count, limit));
  }
  return tirx_tiled_apply(nest, "arith.select", tirx_type(padding), 3,
                          (tirx_tiled[]){inside, value, tirx_tiled_scalar(padding)});
}

tirx_tiled tirx_tiled_reduce(tirx_nest *nest, tirx_tiled value, const char *kind) {
  MlirType element = tirx_element(tirx_type(value.value));
  bool is_shared = false;
  // Outer axes go first: more of them lies within each thread, unless that has just one vector.
  tirx_span all = value.span;
  for (int i = 0; i < all.rank; ++i) {
    int axis = all.axes[nest->kernel->sweeps_memory ? all.rank - 1 - i : i];
    if (!nest->kernel->axes[axis].is_reduction)
      continue;
    is_shared |= nest->kernel->axes[axis].ctas > 1;
    int64_t position = 0;
    find_positions((tirx_span){1, {axis}}, value.span, &position);
    tirx_span rest = restrict_span(value.span, ~(1U << axis));
    MlirType type = tirx_span_type(nest->kernel, rest, element);
    value = (tirx_tiled){tirx_value(&nest->b, "tile.reduce", type, 1, &value.value), rest};
    tirx_set_text(tirx_definition(value.value), "kind", kind);
    tirx_set_integer(tirx_definition(value.value), "axis", position);
  }
  if (is_shared)
    tirx_set_flag(tirx_definition(value.value), "cluster");
  return value;
}

// The operands and shape of an access to global memory.
typedef struct {
  tirx_values operands;
  bool is_gather;
  tirx_span span; // The axes of the index tiles, and then those of the window.
  int window_rank;
  int64_t window[TIRX_MAX_TILED_AXES];
} access;

// A subscript that counts along an axis which no other one uses becomes a dimension of the window.
static void plan_access(tirx_nest *nest, MlirValue memref, const tirx_tiled *subscripts,
                        access *plan) {
  tirx_arena *arena = nest->b.run->arena;
  unsigned counted = 0, gathered = 0;
  for (int d = 0; d < tirx_rank(memref); ++d) {
    unsigned axes = bits_of(subscripts[d].span);
    gathered |= subscripts[d].start.ptr ? axes & counted : axes;
    counted |= axes;
  }
  tirx_span index_span = tirx_span_of(nest->kernel, gathered);
  plan->span = index_span;
  TIRX_PUSH(arena, &plan->operands, memref);
  for (int d = 0; d < tirx_rank(memref); ++d) {
    MlirValue index = subscripts[d].value;
    if (subscripts[d].start.ptr && !(bits_of(subscripts[d].span) & gathered)) {
      index = subscripts[d].start;
      plan->window[plan->window_rank++] = d;
      plan->span.axes[plan->span.rank++] = subscripts[d].span.axes[0];
    } else if (tirx_is_tile(index)) {
      index = tirx_tiled_arrange(nest, subscripts[d], index_span);
      plan->is_gather = true;
    }
    TIRX_PUSH(arena, &plan->operands, index);
  }
}

tirx_tiled tirx_tiled_load(tirx_nest *nest, MlirValue memref, const tirx_tiled *subscripts,
                           bool in_bounds) {
  access plan = {0};
  plan_access(nest, memref, subscripts, &plan);
  MlirType element = tirx_element(tirx_type(memref));
  if (in_bounds && !plan.is_gather && plan.span.rank == 0)
    return tirx_tiled_scalar(
        tirx_value(&nest->b, "memref.load", element, plan.operands.count, plan.operands.items));
  MlirValue tile = tirx_value(&nest->b, plan.is_gather ? "tile.gather" : "tile.load",
                              tirx_span_type(nest->kernel, plan.span, element), plan.operands.count,
                              plan.operands.items);
  set_dimensions(tirx_definition(tile), plan.window_rank, plan.window, tirx_rank(memref));
  return (tirx_tiled){tile, plan.span};
}

void tirx_tiled_store(tirx_nest *nest, tirx_tiled value, MlirValue memref,
                      const tirx_tiled *subscripts) {
  access plan = {0};
  TIRX_PUSH(nest->b.run->arena, &plan.operands, value.value);
  plan_access(nest, memref, subscripts, &plan);
  plan.operands.items[0] = tirx_tiled_arrange(nest, value, plan.span);
  MlirOperation store = tirx_op(&nest->b, plan.is_gather ? "tile.scatter" : "tile.store",
                                plan.operands.count, plan.operands.items);
  set_dimensions(store, plan.window_rank, plan.window, tirx_rank(memref));
}
