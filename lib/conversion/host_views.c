// The host function's memrefs as addresses, sizes and strides of the plan.

#include "conversion/host_writer.h"

#include "analysis/host.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

static bool is_dynamic(int64_t extent) { return extent == mlirShapedTypeGetDynamicSize(); }

static int64_t static_size(MlirValue memref, intptr_t axis) {
  return mlirShapedTypeGetDimSize(tirx_type(memref), axis);
}

int64_t *tirx_host_static_strides(tirx_host_writer *writer, MlirValue memref) {
  MlirType type = tirx_type(memref);
  intptr_t rank = mlirShapedTypeGetRank(type);
  int64_t *strides = TIRX_NEW(writer->run->arena, int64_t, rank + 1);
  if (mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(type, strides, &strides[rank])))
    tirx_fail(writer->run, tirx_definition(memref).ptr ? tirx_definition(memref) : writer->function,
              "%s has no strides; give it the identity layout or a strided one",
              tirx_type_text(type).text);
  return strides;
}

tirx_term tirx_host_address(tirx_host_writer *writer, const tirx_host_view *view) {
  return tirx_term_apply(
      writer, "add", view->base,
      tirx_term_apply_constant(writer, "mul", view->offset, view->element_bytes));
}

/// Reads the entries of an attribute such as `static_sizes`, whose dynamic ones are operands.
static tirx_term *mixed_list(tirx_host_writer *writer, MlirOperation op, const char *name,
                             intptr_t *next_operand) {
  MlirAttribute list = tirx_attr(op, name);
  intptr_t count = mlirDenseArrayGetNumElements(list);
  tirx_term *terms = TIRX_NEW(writer->run->arena, tirx_term, count + 1);
  for (intptr_t index = 0; index < count; ++index) {
    int64_t entry = mlirDenseI64ArrayGetElement(list, index);
    terms[index] = is_dynamic(entry) ? tirx_host_scalar(writer, tirx_operand(op, (*next_operand)++))
                                     : tirx_term_constant(entry);
  }
  return terms;
}

typedef struct window {
  tirx_term *offsets, *sizes, *strides;
} window;

static window window_of(tirx_host_writer *writer, MlirOperation op) {
  intptr_t next_operand = 1;
  window result;
  result.offsets = mixed_list(writer, op, "static_offsets", &next_operand);
  result.sizes = mixed_list(writer, op, "static_sizes", &next_operand);
  result.strides = mixed_list(writer, op, "static_strides", &next_operand);
  return result;
}

//===-- Whole buffers -----------------------------------------------------------------------===//

static tirx_term field(tirx_host_writer *writer, const char *buffer, const char *name,
                       intptr_t axis) {
  return (tirx_term){tirx_arena_format(writer->run->arena, "%s.%s%d", buffer, name, (int)axis)};
}

/// An argument or a result, which the caller provides.
static void view_provided(tirx_host_writer *writer, MlirValue memref, const char *name,
                          tirx_host_view *view) {
  for (intptr_t axis = 0; axis < view->rank; ++axis) {
    view->sizes[axis] = field(writer, name, "size", axis);
    view->strides[axis] = field(writer, name, "stride", axis);
  }
  // The caller passes the first element, whatever offset the type claims for it.
  int64_t offset = tirx_host_static_strides(writer, memref)[view->rank];
  view->offset = tirx_term_constant(is_dynamic(offset) ? 0 : offset);
  view->base = tirx_term_apply(
      writer, "add", (tirx_term){tirx_arena_format(writer->run->arena, "%s.address", name)},
      tirx_term_apply_constant(writer, "mul", view->offset, -view->element_bytes));
}

static void read_allocated_sizes(tirx_host_writer *writer, MlirValue memref, tirx_host_view *view) {
  intptr_t next_operand = 0;
  for (intptr_t axis = 0; axis < view->rank; ++axis)
    view->sizes[axis] =
        is_dynamic(static_size(memref, axis))
            ? tirx_host_scalar(writer, tirx_operand(tirx_definition(memref), next_operand++))
            : tirx_term_constant(static_size(memref, axis));
}

static void view_workspace(tirx_host_writer *writer, MlirValue memref, const char *name,
                           tirx_host_view *view) {
  const int64_t *required = tirx_host_static_strides(writer, memref);
  tirx_term stride = tirx_term_constant(1);
  bool is_dense = required[view->rank] == 0 || is_dynamic(required[view->rank]);
  read_allocated_sizes(writer, memref, view);
  for (intptr_t axis = view->rank - 1; axis >= 0; --axis) {
    is_dense &= is_dynamic(required[axis]) || (!stride.name && stride.constant == required[axis]);
    view->strides[axis] = stride;
    stride = tirx_term_apply(writer, "mul", stride, view->sizes[axis]);
  }
  if (!is_dense)
    tirx_fail(writer->run, tirx_definition(memref),
              "a workspace buffer is dense; allocate a larger one and take a memref.subview of it");
  view->base = (tirx_term){name};
}

//===-- Views of other memrefs --------------------------------------------------------------===//

static void view_subview(tirx_host_writer *writer, MlirOperation op, const tirx_host_view *source,
                         tirx_host_view *view) {
  window part = window_of(writer, op);
  MlirAttribute sizes = tirx_attr(op, "static_sizes");
  intptr_t kept = 0;
  for (intptr_t axis = 0; axis < source->rank; ++axis) {
    view->offset =
        tirx_term_apply(writer, "add", view->offset,
                        tirx_term_apply(writer, "mul", part.offsets[axis], source->strides[axis]));
    // Only a dimension of size 1 can be dropped, and which of several does not matter.
    if (kept == view->rank ||
        mlirDenseI64ArrayGetElement(sizes, axis) != static_size(tirx_result(op, 0), kept))
      continue;
    view->sizes[kept] = part.sizes[axis];
    view->strides[kept++] =
        tirx_term_apply(writer, "mul", part.strides[axis], source->strides[axis]);
  }
}

static tirx_term subview_fits(tirx_host_writer *writer, MlirOperation op,
                              const tirx_host_view *source) {
  window part = window_of(writer, op);
  tirx_term all = tirx_term_constant(1);
  for (intptr_t axis = 0; axis < source->rank; ++axis) {
    tirx_term steps = tirx_term_apply_constant(writer, "add", part.sizes[axis], -1);
    tirx_term ends[] = {
        part.offsets[axis],
        tirx_term_apply(writer, "add", part.offsets[axis],
                        tirx_term_apply(writer, "mul", steps, part.strides[axis])),
    };
    tirx_term fits = tirx_term_apply_constant(writer, "gt", steps, -1);
    for (intptr_t end = 0; end < TIRX_COUNT(ends); ++end) {
      fits = tirx_term_both(writer, fits, tirx_term_apply_constant(writer, "gt", ends[end], -1));
      fits = tirx_term_both(writer, fits,
                            tirx_term_apply(writer, "lt", ends[end], source->sizes[axis]));
    }
    fits = tirx_term_either(writer, fits, tirx_term_apply_constant(writer, "eq", steps, -1));
    all = tirx_term_both(writer, all, fits);
  }
  return all;
}

static void view_transpose(MlirOperation op, const tirx_host_view *source, tirx_host_view *view) {
  MlirAffineMap permutation = mlirAffineMapAttrGetValue(tirx_attr(op, "permutation"));
  for (intptr_t axis = 0; axis < view->rank; ++axis) {
    intptr_t from = mlirAffineDimExprGetPosition(mlirAffineMapGetResult(permutation, axis));
    view->sizes[axis] = source->sizes[from];
    view->strides[axis] = source->strides[from];
  }
}

/// A reshape's groups are runs of consecutive dimensions; this is the end of one.
static intptr_t group_end(MlirOperation op, intptr_t group) {
  MlirAttribute axes = mlirArrayAttrGetElement(tirx_attr(op, "reassociation"), group);
  MlirAttribute last = mlirArrayAttrGetElement(axes, mlirArrayAttrGetNumElements(axes) - 1);
  return (intptr_t)mlirIntegerAttrGetValueInt(last) + 1;
}

/// Gives whether the sizes of each group multiply to the source's.
static tirx_term view_expanded(tirx_host_writer *writer, MlirOperation op,
                               const tirx_host_view *source, tirx_host_view *view) {
  intptr_t next_operand = 1;
  view->sizes = mixed_list(writer, op, "static_output_shape", &next_operand);
  tirx_term all = tirx_term_constant(1);
  for (intptr_t group = 0, begin = 0; group < source->rank; begin = group_end(op, group++)) {
    tirx_term count = tirx_term_constant(1);
    for (intptr_t axis = group_end(op, group) - 1; axis >= begin; --axis) {
      view->strides[axis] = tirx_term_apply(writer, "mul", source->strides[group], count);
      count = tirx_term_apply(writer, "mul", count, view->sizes[axis]);
    }
    all = tirx_term_both(writer, all, tirx_term_apply(writer, "eq", count, source->sizes[group]));
  }
  return all;
}

/// Gives whether each group is evenly spaced in memory, as one stride requires.
static tirx_term view_collapsed(tirx_host_writer *writer, MlirOperation op,
                                const tirx_host_view *source, tirx_host_view *view) {
  tirx_term all = tirx_term_constant(1);
  tirx_term is_empty = tirx_term_constant(0);
  for (intptr_t group = 0, begin = 0; group < view->rank; begin = group_end(op, group++)) {
    tirx_term count = tirx_term_constant(1);
    tirx_term stride = tirx_term_constant(1);
    for (intptr_t axis = group_end(op, group) - 1; axis >= begin; --axis) {
      tirx_term is_first = tirx_term_apply_constant(writer, "eq", count, 1);
      tirx_term follows = tirx_term_apply(writer, "eq", source->strides[axis],
                                          tirx_term_apply(writer, "mul", stride, count));
      follows = tirx_term_either(writer, follows,
                                 tirx_term_apply_constant(writer, "eq", source->sizes[axis], 1));
      all = tirx_term_both(writer, all, tirx_term_either(writer, is_first, follows));
      stride = tirx_term_select(writer, is_first, source->strides[axis], stride);
      count = tirx_term_apply(writer, "mul", count, source->sizes[axis]);
    }
    view->sizes[group] = count;
    view->strides[group] = stride;
    is_empty = tirx_term_either(writer, is_empty, tirx_term_apply_constant(writer, "eq", count, 0));
  }
  return tirx_term_either(writer, all, is_empty);
}

static tirx_term cast_holds(tirx_host_writer *writer, MlirValue result,
                            const tirx_host_view *source) {
  const int64_t *strides = tirx_host_static_strides(writer, result);
  tirx_term sizes_agree = tirx_term_constant(1);
  tirx_term strides_agree = tirx_term_constant(1);
  tirx_term is_empty = tirx_term_constant(0);
  for (intptr_t axis = 0; axis < source->rank; ++axis) {
    tirx_term size = source->sizes[axis];
    if (!is_dynamic(static_size(result, axis)))
      sizes_agree =
          tirx_term_both(writer, sizes_agree,
                         tirx_term_apply_constant(writer, "eq", size, static_size(result, axis)));
    if (is_dynamic(strides[axis]))
      continue;
    tirx_term agrees = tirx_term_apply_constant(writer, "eq", source->strides[axis], strides[axis]);
    if (!agrees.name && agrees.constant)
      continue;
    agrees = tirx_term_either(writer, agrees, tirx_term_apply_constant(writer, "eq", size, 1));
    strides_agree = tirx_term_both(writer, strides_agree, agrees);
    is_empty = tirx_term_either(writer, is_empty, tirx_term_apply_constant(writer, "eq", size, 0));
  }
  return tirx_term_both(writer, sizes_agree, tirx_term_either(writer, strides_agree, is_empty));
}

static void view_choice(tirx_host_writer *writer, MlirValue condition, MlirValue if_true,
                        MlirValue if_false, tirx_host_view *view) {
  tirx_term test = tirx_host_scalar(writer, condition);
  const tirx_host_view *first = tirx_host_view_of(writer, if_true);
  const tirx_host_view *second = tirx_host_view_of(writer, if_false);
  view->base = tirx_term_select(writer, test, first->base, second->base);
  view->offset = tirx_term_select(writer, test, first->offset, second->offset);
  for (intptr_t axis = 0; axis < view->rank; ++axis) {
    view->sizes[axis] = tirx_term_select(writer, test, first->sizes[axis], second->sizes[axis]);
    view->strides[axis] =
        tirx_term_select(writer, test, first->strides[axis], second->strides[axis]);
  }
}

static void view_derived(tirx_host_writer *writer, MlirOperation op, tirx_host_view *view) {
  if (!tirx_in_dialect(op, "memref") || !tirx_operand_count(op) ||
      !tirx_is_memref(tirx_operand(op, 0)))
    tirx_host_refuse(writer, op);
  const tirx_host_view *source = tirx_host_view_of(writer, tirx_operand(op, 0));
  view->base = source->base;
  view->offset = source->offset;
  if (tirx_is(op, "memref.cast") || tirx_is(op, "memref.assume_alignment")) {
    for (intptr_t axis = 0; axis < view->rank; ++axis) {
      view->sizes[axis] = source->sizes[axis];
      view->strides[axis] = source->strides[axis];
    }
  } else if (tirx_is(op, "memref.reinterpret_cast")) {
    window whole = window_of(writer, op);
    view->offset = whole.offsets[0];
    view->sizes = whole.sizes;
    view->strides = whole.strides;
  } else if (tirx_is(op, "memref.extract_strided_metadata")) {
    view->offset = tirx_term_constant(0);
  } else if (tirx_is(op, "memref.subview")) {
    view_subview(writer, op, source, view);
  } else if (tirx_is(op, "memref.transpose")) {
    view_transpose(op, source, view);
  } else if (tirx_is(op, "memref.expand_shape")) {
    view_expanded(writer, op, source, view);
  } else if (tirx_is(op, "memref.collapse_shape")) {
    view_collapsed(writer, op, source, view);
  } else {
    tirx_host_refuse(writer, op);
  }
}

static tirx_host_view *new_view(tirx_host_writer *writer, MlirValue memref) {
  tirx_arena *arena = writer->run->arena;
  tirx_host_view *view = TIRX_NEW(arena, tirx_host_view, 1);
  view->rank = mlirShapedTypeGetRank(tirx_type(memref));
  view->sizes = TIRX_NEW(arena, tirx_term, view->rank + 1);
  view->strides = TIRX_NEW(arena, tirx_term, view->rank + 1);
  view->element_bytes = tirx_element_bytes(tirx_type(memref));
  return view;
}

const tirx_host_view *tirx_host_view_of(tirx_host_writer *writer, MlirValue memref) {
  const tirx_host_view *known = tirx_host_recall(writer, memref.ptr);
  if (known)
    return known;
  MlirOperation op = tirx_host_enter_value(writer, memref);
  tirx_host_view *view = new_view(writer, memref);
  const char *name = tirx_map_get(&writer->names, memref.ptr);
  MlirValue condition, if_true, if_false;
  if (name) {
    view_provided(writer, memref, name, view);
    if (op.ptr)
      read_allocated_sizes(writer, memref, view);
  } else if (tirx_map_get(&writer->workspaces, memref.ptr)) {
    view_workspace(writer, memref, tirx_map_get(&writer->workspaces, memref.ptr), view);
  } else if (tirx_host_is_choice(memref, &condition, &if_true, &if_false)) {
    view_choice(writer, condition, if_true, if_false, view);
  } else {
    view_derived(writer, op, view);
  }

  const int64_t *strides = tirx_host_static_strides(writer, memref);
  for (intptr_t axis = 0; axis < view->rank; ++axis) {
    if (!is_dynamic(static_size(memref, axis)))
      view->sizes[axis] = tirx_term_constant(static_size(memref, axis));
    if (!is_dynamic(strides[axis]))
      view->strides[axis] = tirx_term_constant(strides[axis]);
  }
  tirx_host_leave_value(writer);
  tirx_host_remember(writer, memref.ptr, view);
  return view;
}

static void check_at(tirx_host_writer *writer, MlirOperation op, tirx_term condition,
                     const char *problem) {
  MlirLocation location = mlirOperationGetLocation(op);
  const char *line = mlirLocationIsAFileLineColRange(location)
                         ? tirx_arena_format(writer->run->arena, " on line %d",
                                             mlirLocationFileLineColRangeGetStartLine(location))
                         : "";
  tirx_host_check(writer, condition,
                  tirx_string(tirx_arena_format(writer->run->arena, "%s%s %s", tirx_op_name(op),
                                                line, problem)));
}

void tirx_host_check_view(tirx_host_writer *writer, MlirOperation op) {
  bool is_cast = tirx_is(op, "memref.cast");
  bool is_subview = tirx_is(op, "memref.subview");
  bool is_expansion = tirx_is(op, "memref.expand_shape");
  if (!is_cast && !is_subview && !is_expansion && !tirx_is(op, "memref.collapse_shape"))
    return;
  MlirValue result = tirx_result(op, 0);
  if (tirx_is_unused(result))
    return;
  if (!tirx_is_memref(result) || !tirx_is_memref(tirx_operand(op, 0)))
    tirx_host_refuse(writer, op);
  const tirx_host_view *source = tirx_host_view_of(writer, tirx_operand(op, 0));
  if (is_cast)
    check_at(writer, op, cast_holds(writer, result, source), "claims other sizes or strides");
  else if (is_subview)
    check_at(writer, op, subview_fits(writer, op, source), "reaches outside its source");
  else if (is_expansion)
    check_at(writer, op, view_expanded(writer, op, source, new_view(writer, result)),
             "has sizes that do not multiply to its source's");
  else
    check_at(writer, op, view_collapsed(writer, op, source, new_view(writer, result)),
             "merges dimensions that are not contiguous; pass a dense buffer");
}
