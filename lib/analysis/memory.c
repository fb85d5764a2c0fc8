#include "analysis/memory.h"

#include "analysis/host.h"
#include "dialects/layout/layout.h"

MlirValue tirx_root(MlirValue memref) {
  for (;;) {
    MlirOperation op = tirx_definition(memref);
    if (!op.ptr || !tirx_operand_count(op) || !tirx_is_memref(tirx_operand(op, 0)))
      return memref;
    memref = tirx_operand(op, 0);
  }
}

// Past this many choices within each other, any overlap is assumed.
enum { MAX_CHOICE_DEPTH = 8 };

typedef struct {
  MlirValue condition, roots[2];
} choice;

// Null in `condition` if the root is no choice.
static choice choice_of(MlirValue root) {
  MlirValue condition, if_true, if_false;
  if (!tirx_host_is_choice(root, &condition, &if_true, &if_false))
    return (choice){.roots = {root, root}};
  return (choice){condition, {tirx_root(if_true), tirx_root(if_false)}};
}

static bool may_overlap(MlirValue root, MlirValue other, int depth) {
  if (tirx_same(root, other))
    return true;
  choice left = choice_of(root), right = choice_of(other);
  if (!left.condition.ptr && !right.condition.ptr)
    return false;
  if (depth == MAX_CHOICE_DEPTH)
    return tirx_space_of(root) == tirx_space_of(other);
  // Two choices on one condition go the same way, as when they swap a pair of buffers.
  if (left.condition.ptr && right.condition.ptr && !tirx_same(left.condition, right.condition))
    right.roots[0] = right.roots[1] = other;
  return may_overlap(left.roots[0], right.roots[0], depth + 1) ||
         may_overlap(left.roots[1], right.roots[1], depth + 1);
}

bool tirx_may_overlap(MlirValue root, MlirValue other) { return may_overlap(root, other, 0); }

// For each op that touches memory, the operand that it writes; it reads its other memrefs.
enum { WRITES_NOTHING = -1 };
static const struct {
  const char *name;
  int written;
} memory_ops[] = {
    {"tile.load", WRITES_NOTHING},
    {"tile.gather", WRITES_NOTHING},
    {"tile.read", WRITES_NOTHING},
    {"tile.mma", WRITES_NOTHING},
    {"memref.load", WRITES_NOTHING},
    {"async_barrier.cancelled", WRITES_NOTHING},
    {"async_barrier.try_cancel", 0},
    {"tile.copy_out", 0},
    {"tile.store", 1},
    {"tile.scatter", 1},
    {"tile.write", 1},
    {"tile.copy_in", 1},
    {"tile.reduce", 1},
    {"memref.store", 1},
    {"tile.mma_into", 2},
};

tirx_touches tirx_touches_of(MlirOperation op) {
  tirx_touches touches = {0};
  for (intptr_t i = 0; tirx_is(op, "tile.inline_ptx") && i < tirx_operand_count(op); ++i)
    if (tirx_is_memref(tirx_operand(op, i)))
      touches.items[touches.count++] = (tirx_touch){tirx_root(tirx_operand(op, i)), true};
  for (intptr_t kind = 0; kind < TIRX_COUNT(memory_ops); ++kind) {
    if (!tirx_is(op, memory_ops[kind].name))
      continue;
    for (intptr_t i = 0; i < tirx_min(tirx_operand_count(op), TIRX_COUNT(touches.items)); ++i)
      if (tirx_is_memref(tirx_operand(op, i)))
        touches.items[touches.count++] =
            (tirx_touch){tirx_root(tirx_operand(op, i)), i == memory_ops[kind].written};
    break;
  }
  return touches;
}

static bool touches_root(MlirOperation op, MlirValue root, bool must_write) {
  tirx_touches touches = tirx_touches_of(op);
  for (int i = 0; i < touches.count; ++i)
    if ((touches.items[i].writes || !must_write) && tirx_may_overlap(touches.items[i].root, root))
      return true;
  return false;
}

bool tirx_writes_to(MlirOperation op, MlirValue root) { return touches_root(op, root, true); }

tirx_ops tirx_accessors(tirx_arena *arena, MlirOperation scope, MlirValue root) {
  tirx_ops ops = tirx_collect(arena, scope, NULL), accessors = {0};
  TIRX_EACH (op, ops)
    if (touches_root(*op, root, false))
      TIRX_PUSH(arena, &accessors, *op);
  return accessors;
}

static bool is_written_through(tirx_arena *arena, MlirOperation scope, MlirValue root,
                               MlirValue view) {
  tirx_ops users = tirx_users(arena, view);
  TIRX_EACH (user, users) {
    if (tirx_is_within(*user, scope) && tirx_writes_to(*user, root))
      return true;
    if (tirx_result_count(*user) && tirx_is_memref(tirx_result(*user, 0)) &&
        is_written_through(arena, scope, root, tirx_result(*user, 0)))
      return true;
  }
  return false;
}

static bool holds_write_to(MlirOperation op, MlirValue root) {
  for (intptr_t region = 0; region < mlirOperationGetNumRegions(op); ++region)
    for (MlirBlock block = tirx_body(op, region); block.ptr;
         block = mlirBlockGetNextInRegion(block))
      TIRX_EACH_OP (inner, block)
        if (tirx_writes_to(inner, root) || holds_write_to(inner, root))
          return true;
  return false;
}

// A global may have users in thousands of other kernels.
bool tirx_is_written_in(tirx_arena *arena, MlirOperation scope, MlirValue root) {
  return tirx_space_of(root) == TIRX_SPACE_GLOBAL
             ? tirx_writes_to(scope, root) || holds_write_to(scope, root)
             : is_written_through(arena, scope, root, root);
}

bool tirx_reads_constant_memory(tirx_arena *arena, MlirOperation read) {
  return !tirx_is_written_in(arena, tirx_enclosing(read, "tile.launch"),
                             tirx_root(tirx_operand(read, 0)));
}

static MlirAttribute layout_attribute(MlirType type) {
  if (mlirTypeIsAMemRef(type))
    return mlirMemRefTypeGetLayout(type);
  return mlirTypeIsARankedTensor(type) ? mlirRankedTensorTypeGetEncoding(type)
                                       : mlirAttributeGetNull();
}

bool tirx_has_layout(MlirType type) {
  MlirAttribute attribute = layout_attribute(type);
  return attribute.ptr && tirx_attr_is_layout(attribute);
}

tirx_layout tirx_layout_of(MlirType type) { return tirx_layout_attr_value(layout_attribute(type)); }

bool tirx_lacks_buffer_layout(MlirValue value) {
  return tirx_space_of(value) != TIRX_SPACE_GLOBAL && !tirx_has_layout(tirx_type(value));
}

bool tirx_layout_of_view(MlirOperation view, tirx_layout *out_layout) {
  MlirType type = tirx_type(tirx_operand(view, 0));
  tirx_layout source = tirx_layout_of(type);
  tirx_shape whole = tirx_shape_of(type), part = whole;
  tirx_shape result = tirx_shape_of(tirx_type(tirx_result(view, 0)));
  int64_t offsets[TIRX_MAX_RANK] = {0};
  for (int d = 0; d < whole.rank; ++d) {
    int from_end = whole.rank - d;
    part.extents[d] = from_end <= result.rank ? result.extents[result.rank - from_end] : 1;
    tirx_is_integer_constant(tirx_operand(view, d + 1), &offsets[d]);
  }
  if (!tirx_layout_slice(&source, &whole, offsets, &part, out_layout))
    return false;
  // The view's operands say where it starts.
  out_layout->offset = source.offset;
  out_layout->swizzle = source.swizzle;
  return true;
}

MlirType tirx_with_layout(MlirType tile, const tirx_layout *layout) {
  tirx_shape shape = tirx_shape_of(tile);
  return mlirRankedTensorTypeGet(shape.rank, shape.extents, tirx_element(tile),
                                 tirx_layout_attr_get(mlirTypeGetContext(tile), layout));
}

MlirType tirx_buffer_type(const tirx_shape *shape, MlirType element, const tirx_layout *layout,
                          tirx_space space) {
  MlirContext context = mlirTypeGetContext(element);
  return mlirMemRefTypeGet(element, shape->rank, shape->extents,
                           tirx_layout_attr_get(context, layout),
                           tirx_space_attr_get(context, space));
}

int64_t tirx_footprint(MlirType buffer) {
  tirx_layout layout = tirx_layout_of(buffer);
  if (tirx_memref_space(buffer) == TIRX_SPACE_TENSOR)
    return tirx_round_up(tirx_min(tirx_layout_span(&layout, TIRX_AXIS_TENSOR_COLUMN), INT32_MAX) *
                             tirx_element_bytes(buffer),
                         TIRX_TENSOR_COLUMN_BYTES) /
           TIRX_TENSOR_COLUMN_BYTES;
  int64_t span = tirx_min(tirx_layout_span(&layout, TIRX_AXIS_MEMORY), INT32_MAX);
  return tirx_round_up(span * tirx_element_bytes(buffer), tirx_least_alignment(buffer));
}

// A swizzle moves elements anywhere within a block of this size.
int64_t tirx_least_alignment(MlirType buffer) {
  tirx_swizzle swizzle = tirx_layout_of(buffer).swizzle;
  return tirx_element_bytes(buffer) << (swizzle.bits ? swizzle.bits + swizzle.base : 0);
}

MlirValue tirx_allocate(tirx_builder *b, MlirType tile, const tirx_layout *layout, tirx_space space,
                        const char *name) {
  tirx_shape shape = tirx_shape_of(tile);
  MlirType type = tirx_buffer_type(&shape, tirx_element(tile), layout, space);
  MlirValue buffer = tirx_value(b, "tile.alloc", type, TIRX_NONE);
  tirx_set_text(tirx_definition(buffer), "name", name);
  return buffer;
}

MlirValue tirx_overlay(tirx_builder *b, MlirValue storage, MlirType tile,
                       const tirx_layout *layout) {
  tirx_shape shape = tirx_shape_of(tile);
  MlirType type = tirx_buffer_type(&shape, tirx_element(tile), layout, tirx_space_of(storage));
  return tirx_value(b, "tile.reuse", type, 1, &storage);
}

MlirValue tirx_view_slice(tirx_builder *b, MlirValue buffer, MlirOperation slice) {
  tirx_shape part = tirx_shape_of(tirx_type(tirx_result(slice, 0)));
  int64_t offsets[TIRX_MAX_RANK] = {0};
  for (int d = 0; d < part.rank; ++d)
    offsets[d] = mlirDenseI64ArrayGetElement(tirx_attr(slice, "offsets"), d);
  return tirx_view_part(b, buffer, offsets, &part);
}

MlirValue tirx_view_part(tirx_builder *b, MlirValue buffer, const int64_t *offsets,
                         const tirx_shape *part) {
  MlirType type = tirx_type(buffer);
  tirx_shape whole = tirx_shape_of(type);
  tirx_layout layout = tirx_layout_of(type);
  if (!tirx_layout_slice(&layout, &whole, offsets, part, &layout))
    return (MlirValue){0};
  // The view's operands say where it starts.
  layout.offset = (tirx_point){0};
  MlirValue operands[TIRX_MAX_RANK + 1] = {buffer};
  for (int d = 0; d < whole.rank; ++d)
    operands[d + 1] = tirx_index(b, offsets[d]);
  MlirType view = tirx_buffer_type(part, tirx_element(type), &layout, tirx_memref_space(type));
  return tirx_value(b, "tile.view", view, whole.rank + 1, operands);
}
