// Gives every tile a register layout. Instructions fix some; those spread along the relations
// between operands and results; what none reaches gets a coalesced layout, which spreads in turn.
// Where a relation is left broken, a tile.convert_layout mends it.
#include "analysis/distribution.h"
#include "dialects/layout/layout.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

typedef enum {
  SAME,      // The operand has the partner's layout.
  TRANSPOSE, // The partner is the op's result, here and below.
  BROADCAST,
  RESHAPE, // As SAME, where the layout suits both shapes.
  INDICES, // The partner is the tile that a gather or scatter moves.
  DERIVED, // The result follows from the operand, by a reduction or a slice.
  FIXED,   // An instruction dictates the operand's layout.
} relation_kind;

typedef struct {
  relation_kind kind;
  MlirOperation op;
  intptr_t position; // Of the operand.
  MlirValue partner;
  const tirx_layout *fixed;
} relation;

typedef struct {
  tirx_run *run;
  tirx_values tiles;
  tirx_map leaders; // From a tile to the one whose type it must have.
  tirx_map layouts;
  TIRX_LIST(relation) relations;
} solver;

static const tirx_layout *layout_of(const solver *state, MlirValue tile) {
  return tirx_map_get(&state->layouts, tirx_mapped(&state->leaders, tile).ptr);
}

static const tirx_layout *keep(solver *state, tirx_layout layout) {
  tirx_layout *kept = TIRX_NEW(state->run->arena, tirx_layout, 1);
  *kept = layout;
  return kept;
}

// The first layout that a tile is offered stays.
static bool offer(solver *state, MlirValue tile, tirx_layout layout) {
  if (layout_of(state, tile))
    return false;
  tirx_map_set(state->run->arena, &state->layouts, tirx_mapped(&state->leaders, tile).ptr,
               keep(state, layout));
  return true;
}

static void relate(solver *state, relation_kind kind, MlirOperation op, intptr_t position,
                   MlirValue partner) {
  if (tirx_is_tile(tirx_operand(op, position)))
    TIRX_PUSH(state->run->arena, &state->relations,
              ((relation){kind, op, position, partner, NULL}));
}

static void fix(solver *state, MlirOperation op, intptr_t position, tirx_layout layout) {
  TIRX_PUSH(state->run->arena, &state->relations,
            ((relation){FIXED, op, position, {0}, keep(state, layout)}));
}

static void follow(solver *state, MlirValue tile, MlirValue leader) {
  tirx_map_set(state->run->arena, &state->leaders, tile.ptr, leader.ptr);
}

static void relate_control_flow(solver *state, MlirOperation op) {
  bool is_while = tirx_is(op, "scf.while");
  for (intptr_t i = 0; i < tirx_result_count(op); ++i) {
    MlirValue result = tirx_result(op, i);
    if (tirx_is(op, "scf.if")) {
      relate(state, SAME, tirx_terminator(op, 0), i, result);
      relate(state, SAME, tirx_terminator(op, 1), i, result);
      continue;
    }
    follow(state, is_while ? tirx_argument(tirx_body(op, 1), i) : tirx_for_carried(op, i), result);
    relate(state, SAME, tirx_terminator(op, 0), i + is_while, result);
    if (!is_while)
      relate(state, SAME, op, TIRX_FOR_FIRST_CARRIED + i, result);
  }
  for (intptr_t i = 0; is_while && i < tirx_operand_count(op); ++i) {
    relate(state, SAME, op, i, tirx_argument(tirx_body(op, 0), i));
    relate(state, SAME, tirx_terminator(op, 1), i, tirx_argument(tirx_body(op, 0), i));
  }
}

static void relate_indices(solver *state, MlirOperation op) {
  tirx_access access = tirx_access_of(op);
  for (int d = 0; d < access.rank; ++d) {
    if (!tirx_is_tile(access.indices[d]))
      continue;
    if (tirx_is_tile(access.tile)) {
      relate(state, INDICES, op, access.first_index + d, access.tile);
      continue;
    }
    tirx_layout layout = tirx_layout_attr_value(tirx_attr(op, "threads"));
    if (tirx_layout_of_indices(op, &layout, &layout))
      fix(state, op, access.first_index + d, layout);
  }
}

static tirx_shape shape_of(MlirValue value) { return tirx_shape_of(tirx_type(value)); }

static void relate_product(solver *state, MlirOperation mma) {
  MlirValue a = tirx_operand(mma, 0), result = tirx_result(mma, 0);
  relate(state, SAME, mma, 2, result);
  tirx_shape accumulator = shape_of(result), operand = shape_of(a);
  tirx_layout layout;
  // Sums that only go around a loop need suit nothing but their product.
  if (tirx_text_is(mma, "dispatch", "plain") && !tirx_definition(tirx_operand(mma, 2)).ptr &&
      tirx_fma_layout(&accumulator, tirx_warps_at(mma), &layout))
    offer(state, result, layout);
  if (!tirx_text_is(mma, "dispatch", "wgmma"))
    return;
  offer(state, result, tirx_wgmma_layout(&accumulator, tirx_warps_at(mma)));
  if (tirx_is_tile(a))
    fix(state, mma, 0, tirx_wgmma_layout(&operand, tirx_warps_at(mma)));
}

static void relate_tensor_memory(solver *state, MlirOperation op, bool writes) {
  MlirValue buffer = tirx_operand(op, writes);
  tirx_shape shape = shape_of(buffer);
  if (tirx_space_of(buffer) != TIRX_SPACE_TENSOR)
    return;
  int warps = tirx_warps_at(op);
  if (shape.rank != 2 || warps % TIRX_WARPGROUP_WARPS ||
      shape.extents[0] % ((int64_t)warps * TIRX_WARP_LANES))
    tirx_fail(state->run, op, "%d warps cannot share the rows of this tensor-memory buffer", warps);
  tirx_layout layout = tirx_row_per_thread_layout(&shape, warps);
  if (writes)
    fix(state, op, 0, layout);
  else
    offer(state, tirx_result(op, 0), layout);
}

// A tile that is loaded only to be stored transposed suits both accesses, if it is large enough for
// no threads to hold the same.
static void offer_transposing(solver *state, MlirOperation transpose) {
  MlirValue source = tirx_operand(transpose, 0);
  tirx_ops users = tirx_users(state->run->arena, tirx_result(transpose, 0));
  if (!tirx_is(tirx_definition(source), "tile.load") || users.count != 1 ||
      !tirx_is(users.items[0], "tile.store") || tirx_users(state->run->arena, source).count != 1)
    return;
  tirx_shape shape = shape_of(source);
  int64_t bytes = tirx_element_bytes(tirx_type(source)), order[TIRX_MAX_RANK];
  tirx_transpose_permutation(transpose, order);
  if (shape.rank != 2 || !order[0] || bytes > (int64_t)sizeof(int32_t) ||
      tirx_access_of(users.items[0]).alignment < TIRX_VECTOR_BYTES)
    return;
  int warps = tirx_warps_at(transpose);
  tirx_layout layout = tirx_transposing_layout(&shape, bytes, warps);
  if (tirx_layout_span(&layout, TIRX_AXIS_REGISTER) * warps * TIRX_WARP_LANES ==
      tirx_shape_size(&shape))
    offer(state, source, layout);
}

static void relate_op(solver *state, MlirOperation op) {
  MlirValue result = tirx_result_count(op) ? tirx_result(op, 0) : (MlirValue){0};
  if (tirx_is(op, "scf.for") || tirx_is(op, "scf.if") || tirx_is(op, "scf.while")) {
    relate_control_flow(state, op);
  } else if (tirx_is_access(op)) {
    if (tirx_is_memref(tirx_access_of(op).tile) && !tirx_has(op, "threads") &&
        !tirx_text_is(op, "dispatch", "tma"))
      tirx_place_copy_threads(op, tirx_warps_at(op));
    relate_indices(state, op);
  } else if (tirx_is(op, "tile.mma")) {
    relate_product(state, op);
  } else if (tirx_is(op, "tile.read") || tirx_is(op, "tile.write")) {
    relate_tensor_memory(state, op, !result.ptr);
  } else if (tirx_is(op, "tile.transpose") || tirx_is(op, "tile.broadcast")) {
    relate(state, tirx_is(op, "tile.transpose") ? TRANSPOSE : BROADCAST, op, 0, result);
    if (tirx_is(op, "tile.transpose") && tirx_is_tile(result))
      offer_transposing(state, op);
  } else if (tirx_is(op, "tile.reshape")) {
    relate(state, RESHAPE, op, 0, result);
  } else if (tirx_is(op, "tile.reduce") || tirx_is(op, "tile.slice")) {
    relate(state, DERIVED, op, 0, result);
  } else if (tirx_is(op, "async_barrier.wait_mma")) {
    for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
      relate(state, SAME, op, i, tirx_result(op, i));
  } else if (tirx_op_is_elementwise(op)) {
    for (intptr_t i = 1; i < tirx_result_count(op); ++i)
      follow(state, tirx_result(op, i), result);
    for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
      relate(state, SAME, op, i, result);
  }
}

// The layout that a relation asks of its operand; false while that is unknown.
static bool required_layout(const solver *state, const relation *link, tirx_layout *out) {
  const tirx_layout *partner = link->kind == FIXED ? link->fixed : layout_of(state, link->partner);
  if (!partner || link->kind == DERIVED)
    return false;
  *out = *partner;
  if (link->kind == TRANSPOSE)
    return tirx_layout_before_transpose(link->op, partner, out);
  if (link->kind == RESHAPE) {
    tirx_shape shape = shape_of(tirx_operand(link->op, 0));
    return tirx_layout_group(partner, &shape, &(tirx_grouping){0});
  }
  if (link->kind == BROADCAST)
    return tirx_layout_before_broadcast(link->op, partner, out);
  return link->kind != INDICES || tirx_layout_of_indices(link->op, partner, out);
}

static bool spread(solver *state, const relation *link) {
  MlirValue operand = tirx_operand(link->op, link->position);
  const tirx_layout *known = layout_of(state, operand);
  tirx_layout layout;
  if (!known)
    return required_layout(state, link, &layout) && offer(state, operand, layout);
  if (link->kind == SAME)
    return offer(state, link->partner, *known);
  return (link->kind == TRANSPOSE || link->kind == RESHAPE || link->kind == DERIVED) &&
         !layout_of(state, link->partner) && tirx_layout_after(link->op, known, &layout) &&
         offer(state, link->partner, layout);
}

static bool sweep(solver *state, bool same_size_only) {
  bool changed = false;
  intptr_t count = state->relations.count;
  for (intptr_t i = 0; i < 2 * count; ++i) {
    const relation *link = &state->relations.items[i < count ? i : 2 * count - 1 - i];
    if (!same_size_only || link->kind == SAME || link->kind == TRANSPOSE || link->kind == RESHAPE)
      changed |= spread(state, link);
  }
  return changed;
}

// Relations between tiles of one size go first, as they are the dearest to break.
static void spread_all(solver *state) {
  while (sweep(state, true) || sweep(state, false)) {
  }
}

// The elements that a thread should hold side by side, for the widest access of this tile.
static int64_t preferred_vector(solver *state, MlirValue tile) {
  tirx_ops ops = tirx_users(state->run->arena, tile);
  TIRX_PUSH(state->run->arena, &ops, tirx_definition(tile));
  int64_t vector = 0;
  TIRX_EACH (op, ops) {
    if (tirx_is_access(*op) && tirx_same(tirx_access_of(*op).tile, tile)) {
      tirx_access access = tirx_access_of(*op);
      vector = tirx_max(vector, access.width / access.element_bytes);
    } else if (tirx_is(*op, "tile.mma") || tirx_is(*op, "tile.write")) {
      vector = tirx_max(vector, TIRX_VECTOR_BYTES / tirx_element_bytes(tirx_type(tile)));
    }
  }
  return vector;
}

static bool seed_largest(solver *state) {
  MlirValue best = {0};
  int64_t best_size = 0, best_vector = 0;
  TIRX_EACH (tile, state->tiles) {
    tirx_shape shape = shape_of(*tile);
    int64_t size = tirx_shape_size(&shape);
    if (layout_of(state, *tile) || size < best_size)
      continue;
    int64_t vector = preferred_vector(state, *tile);
    if (size > best_size || vector > best_vector) {
      best = *tile;
      best_size = size;
      best_vector = vector;
    }
  }
  if (!best.ptr)
    return false;
  tirx_shape shape = shape_of(best);
  MlirOperation holder = mlirBlockGetFirstOperation(tirx_defining_block(best));
  return offer(state, best,
               tirx_coalesced_layout(&shape, tirx_max(best_vector, 1), tirx_warps_at(holder)));
}

static void set_layout(MlirValue tile, const tirx_layout *layout) {
  MlirType type = tirx_with_layout(tirx_type(tile), layout);
  mlirValueSetType(tile, type);
  MlirOperation op = tirx_definition(tile);
  if (tirx_is(op, "arith.constant") && mlirAttributeIsADenseElements(tirx_attr(op, "value")))
    tirx_set(op, "value", mlirDenseElementsAttrReshapeGet(tirx_attr(op, "value"), type));
}

static void mend(solver *state, const relation *link) {
  MlirValue operand = tirx_operand(link->op, link->position);
  tirx_layout actual = tirx_layout_of(tirx_type(operand)), wanted;
  if (link->kind == DERIVED) {
    MlirType stated = tirx_type(link->partner);
    if (!tirx_layout_after(link->op, &actual, &wanted) ||
        tirx_same_threads(&wanted, layout_of(state, link->partner)))
      return;
    tirx_builder b = tirx_after(state->run, link->op);
    MlirValue converted = tirx_value(&b, "tile.convert_layout", stated, 1, &link->partner);
    mlirValueReplaceAllUsesExcept(link->partner, converted, 1,
                                  (MlirOperation[]){tirx_definition(converted)});
    set_layout(link->partner, &wanted);
  } else if (required_layout(state, link, &wanted)) {
    MlirType type = tirx_with_layout(tirx_type(operand), &wanted);
    if (mlirTypeEqual(type, tirx_type(operand)))
      return;
    tirx_builder b = tirx_before(state->run, link->op);
    mlirOperationSetOperand(link->op, link->position,
                            tirx_value(&b, "tile.convert_layout", type, 1, &operand));
  }
}

// A cheap tile with several users would tie their layouts together for nothing.
static void unshare_cheap_tiles(tirx_placement *placement) {
  tirx_run *run = placement->run;
  tirx_ops ops = tirx_collect(run->arena, placement->launch, NULL);
  TIRX_EACH (op, ops)
    for (intptr_t i = 0; i < tirx_operand_count(*op); ++i) {
      MlirValue operand = tirx_operand(*op, i);
      if (!tirx_is_tile(operand) || !mlirOpOperandGetNextUse(mlirValueGetFirstUse(operand)).ptr)
        continue;
      tirx_builder b = tirx_before(run, *op);
      MlirValue own = tirx_place_recompute(&b, operand, false);
      if (own.ptr)
        mlirOperationSetOperand(*op, i, own);
    }
  tirx_erase_dead(run->arena, placement->launch);
}

static void add_tile(solver *state, MlirValue value) {
  if (tirx_is_tile(value))
    TIRX_PUSH(state->run->arena, &state->tiles, value);
}

void tirx_place_layouts(tirx_placement *placement) {
  unshare_cheap_tiles(placement);
  solver state = {.run = placement->run};
  tirx_ops ops = tirx_collect(state.run->arena, placement->launch, NULL);
  TIRX_EACH (op, ops) {
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i)
      add_tile(&state, tirx_result(*op, i));
    for (intptr_t region = 0; region < mlirOperationGetNumRegions(*op); ++region) {
      MlirBlock block = tirx_body(*op, region);
      for (intptr_t i = 0; block.ptr && i < mlirBlockGetNumArguments(block); ++i)
        add_tile(&state, tirx_argument(block, i));
    }
  }
  TIRX_EACH (tile, state.tiles)
    if (tirx_has_layout(tirx_type(*tile)))
      offer(&state, *tile, tirx_layout_of(tirx_type(*tile)));
  TIRX_EACH (op, ops)
    relate_op(&state, *op);
  do
    spread_all(&state);
  while (seed_largest(&state));

  TIRX_EACH (tile, state.tiles)
    set_layout(*tile, layout_of(&state, *tile));
  TIRX_EACH (link, state.relations)
    if (link->kind == RESHAPE && !required_layout(&state, link, &(tirx_layout){0}))
      link->kind = DERIVED;
  // Results first, so that operands are converted from their final types.
  TIRX_EACH (link, state.relations)
    if (link->kind == DERIVED)
      mend(&state, link);
  TIRX_EACH (link, state.relations)
    if (link->kind != DERIVED)
      mend(&state, link);
}
