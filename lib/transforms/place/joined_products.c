// Two sums of products with the same A, as in a gated layer, become one of twice the width. Their B
// tiles are copied side by side, so the tensor core reads A once, and one hand-off covers all
// loads.
#include "analysis/cluster.h"
#include "analysis/products.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

typedef struct {
  MlirOperation mma, copy; // The copy fills B's buffer, which serves nothing else.
  MlirValue buffer;
  intptr_t position; // Of the sum, among what the loop carries.
} half;

static MlirValue untransposed(MlirValue operand) {
  MlirOperation source = tirx_definition(operand);
  return tirx_is(source, "tile.transpose") ? tirx_operand(source, 0) : operand;
}

// A pair of CTAs would hold one B each, and no copy chooses among memrefs.
static bool may_widen(const tirx_placement *placement, MlirOperation mma) {
  if (tirx_text_is(mma, "dispatch", "tcgen05"))
    return placement->cta_group == 1 || tirx_cluster_of(placement->launch).extents[0] != TIRX_PAIR;
  return tirx_text_is(mma, "dispatch", "wgmma") && !tirx_is_promoted(placement->run->target, mma);
}

static bool has_one_user(tirx_arena *arena, MlirValue value) {
  return tirx_users(arena, value).count == 1;
}

// False unless the loop only adds one product in each iteration to that tile, which starts at zero.
static bool find_half(const tirx_placement *placement, MlirOperation loop, intptr_t position,
                      half *out_half) {
  tirx_arena *arena = placement->run->arena;
  MlirValue before = tirx_for_carried(loop, position);
  MlirValue after = tirx_operand(tirx_terminator(loop, 0), position);
  MlirOperation mma = tirx_definition(after);
  if (!tirx_is(mma, "tile.mma") || !may_widen(placement, mma) || tirx_scales_of(mma, 0).ptr ||
      !tirx_same(tirx_operand(mma, 2), before) || tirx_has_layout(tirx_type(after)) ||
      !tirx_is_zero(tirx_operand(loop, TIRX_FOR_FIRST_CARRIED + position)) ||
      !has_one_user(arena, before) || !has_one_user(arena, after))
    return false;
  for (intptr_t i = 0; i < tirx_result_count(loop); ++i)
    if (i != position && tirx_same(tirx_operand(tirx_terminator(loop, 0), i), after))
      return false;
  MlirValue buffer = untransposed(tirx_operand(mma, 1));
  if (!tirx_is(tirx_definition(buffer), "tile.alloc") ||
      tirx_parent(tirx_definition(buffer)).ptr != loop.ptr ||
      tirx_same(untransposed(tirx_operand(mma, 0)), buffer))
    return false;
  tirx_ops accessors = tirx_accessors(arena, loop, buffer);
  *out_half = (half){mma, accessors.items[0], buffer, position};
  return accessors.count == 2 && tirx_is(out_half->copy, "tile.copy_in") &&
         tirx_same(tirx_operand(out_half->copy, 1), buffer);
}

// The dimension of B's buffer that runs along the sum's columns.
static int column_dimension(const half *side) {
  return tirx_same(side->buffer, tirx_operand(side->mma, 1));
}

static bool have_same_attributes(MlirOperation left, MlirOperation right) {
  intptr_t count = mlirOperationGetNumAttributes(left);
  for (intptr_t i = 0; i < count; ++i) {
    MlirNamedAttribute named = mlirOperationGetAttribute(left, i);
    if (mlirOperationGetAttributeByName(right, mlirIdentifierStr(named.name)).ptr !=
        named.attribute.ptr)
      return false;
  }
  return count == mlirOperationGetNumAttributes(right);
}

static bool match(tirx_arena *arena, const half sides[2]) {
  MlirOperation left = sides[0].mma, right = sides[1].mma;
  MlirValue a = untransposed(tirx_operand(left, 0));
  for (intptr_t i = 0; i < 3; ++i)
    if (!mlirTypeEqual(tirx_type(tirx_operand(left, i)), tirx_type(tirx_operand(right, i))))
      return false;
  if (!tirx_same(a, untransposed(tirx_operand(right, 0))) ||
      tirx_same(a, tirx_operand(left, 0)) != tirx_same(a, tirx_operand(right, 0)))
    return false;
  // The joined product reads A where the later one did.
  int writers = 0;
  tirx_ops accessors =
      tirx_is_tile(a) ? (tirx_ops){0} : tirx_accessors(arena, tirx_parent(left), tirx_root(a));
  TIRX_EACH (op, accessors)
    if (tirx_writes_to(*op, tirx_root(a)))
      writers +=
          !mlirOperationIsBeforeInBlock(tirx_ancestor_in(*op, mlirOperationGetBlock(left)), left);
  return !writers && column_dimension(&sides[0]) == column_dimension(&sides[1]) &&
         have_same_attributes(left, right) &&
         tirx_text_is(sides[0].copy, "dispatch", tirx_text(sides[1].copy, "dispatch")) &&
         2 * tirx_shape_of(tirx_type(tirx_result(left, 0))).extents[1] <= TIRX_MMA_MAX_COLUMNS;
}

// Moves both copies into one buffer. Null if its halves would not be laid out as theirs are.
static MlirValue join_buffers(tirx_run *run, MlirOperation loop, const half sides[2]) {
  MlirType type = tirx_type(sides[0].buffer);
  int dimension = column_dimension(&sides[0]);
  tirx_shape part = tirx_shape_of(type), whole = part;
  whole.extents[dimension] *= 2;
  tirx_layout layout = tirx_swizzled_layout(&whole, tirx_element_bytes(type));
  tirx_layout own = tirx_layout_of(type), first;
  int64_t offsets[TIRX_MAX_RANK] = {0};
  if (!tirx_layout_slice(&layout, &whole, offsets, &part, &first) ||
      !tirx_layout_equal(&first, &own) || tirx_footprint(type) % tirx_shared_alignment(&own))
    return (MlirValue){0};
  tirx_builder b = tirx_before(run, tirx_definition(sides[0].buffer));
  b = tirx_at_start(&b, tirx_body(loop, 0));
  const char *name =
      tirx_arena_format(run->arena, "%s+%s", tirx_text(tirx_definition(sides[0].buffer), "name"),
                        tirx_text(tirx_definition(sides[1].buffer), "name"));
  MlirValue joined = tirx_allocate(&b, tirx_tile_type(&whole, tirx_element(type)), &layout,
                                   TIRX_SPACE_SHARED, name);
  for (int i = 0; i < 2; ++i) {
    b = tirx_before(run, sides[i].copy);
    offsets[dimension] = i * part.extents[dimension];
    mlirOperationSetOperand(sides[i].copy, 1, tirx_view_part(&b, joined, offsets, &part));
  }
  return joined;
}

// Gives the uses of `sum` the columns of `joined` from `start` on. Slices take theirs directly.
static void replace_by_columns(tirx_run *run, MlirValue sum, MlirValue joined, int64_t start) {
  tirx_builder b = tirx_after(run, tirx_definition(joined));
  tirx_ops users = tirx_users(run->arena, sum);
  MlirValue columns = tirx_value(&b, "tile.slice", tirx_type(sum), 1, &joined);
  tirx_set_array(tirx_definition(columns), "offsets", 2, (int64_t[]){0, start});
  mlirValueReplaceAllUsesOfWith(sum, columns);
  TIRX_EACH (user, users)
    if (tirx_is(*user, "tile.slice")) {
      MlirAttribute offsets = tirx_attr(*user, "offsets");
      tirx_set_array(*user, "offsets", 2,
                     (int64_t[]){mlirDenseI64ArrayGetElement(offsets, 0),
                                 mlirDenseI64ArrayGetElement(offsets, 1) + start});
      mlirOperationSetOperand(*user, 0, joined);
    }
}

// Returns the loop that replaces this one.
static MlirOperation join_sums(tirx_run *run, MlirOperation loop, const half sides[2],
                               MlirValue buffer) {
  MlirType type = tirx_type(tirx_result(sides[0].mma, 0));
  tirx_shape shape = tirx_shape_of(type);
  int64_t columns = shape.extents[1];
  shape.extents[1] *= 2;
  type = tirx_tile_type(&shape, tirx_element(type));
  tirx_builder b = tirx_before(run, loop);
  MlirValue zero = tirx_number(&b, type, 0);
  intptr_t position = tirx_result_count(loop);
  loop = tirx_for_extend(run, loop, 1, &zero);
  b = tirx_before(run, sides[1].mma);
  MlirValue operands[] = {tirx_operand(sides[1].mma, 0),
                          column_dimension(&sides[1]) ? buffer : tirx_place_transposed(&b, buffer),
                          tirx_for_carried(loop, position)};
  MlirOperation mma = tirx_create_like(&b, sides[1].mma, 3, operands, 1, &type);
  mlirOperationSetOperand(tirx_terminator(loop, 0), position, tirx_result(mma, 0));
  for (int i = 0; i < 2; ++i) {
    tirx_replace(sides[i].mma, tirx_for_carried(loop, sides[i].position));
    replace_by_columns(run, tirx_result(loop, sides[i].position), tirx_result(loop, position),
                       i * columns);
  }
  return loop;
}

// Returns the loop that replaces this one, or null if no two of its sums can be joined.
static MlirOperation join_first_pair(const tirx_placement *placement, MlirOperation loop) {
  tirx_run *run = placement->run;
  TIRX_LIST(half) halves = {0};
  for (intptr_t position = 0; position < tirx_result_count(loop); ++position) {
    half found;
    if (find_half(placement, loop, position, &found))
      TIRX_PUSH(run->arena, &halves, found);
  }
  TIRX_EACH (left, halves)
    TIRX_EACH (right, halves) {
      half sides[] = {*left, *right};
      if (left == right || !mlirOperationIsBeforeInBlock(left->mma, right->mma) ||
          !match(run->arena, sides))
        continue;
      MlirValue buffer = join_buffers(run, loop, sides);
      if (buffer.ptr)
        return join_sums(run, loop, sides, buffer);
    }
  return (MlirOperation){0};
}

void tirx_place_joined_products(tirx_placement *placement) {
  tirx_run *run = placement->run;
  if (placement->is_fallback || tirx_is_hand_written(run->arena, placement->launch))
    return;
  bool has_changed = false;
  tirx_ops loops = tirx_collect(run->arena, placement->launch, "scf.for");
  TIRX_EACH (loop, loops)
    while ((*loop = join_first_pair(placement, *loop)).ptr)
      has_changed = true;
  if (has_changed)
    tirx_prune(run, placement->launch);
}
