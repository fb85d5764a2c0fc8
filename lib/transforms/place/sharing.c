// What the CTAs of a cluster share: a pair splits B between its two shared memories, and a tile
// that several CTAs load alike is fetched once and multicast.
#include "analysis/cluster.h"
#include "analysis/replication.h"
#include "analysis/schedule.h"
#include "target/atoms.h"
#include "transforms/place/place.h"

enum { UNSCALED_OPERANDS = 4 }; // Of a tile.mma_into.

typedef struct {
  tirx_placement *placement;
  tirx_cluster cluster;
  tirx_map varying[TIRX_CLUSTER_AXES];
} sharer;

static bool runs_in_step(const sharer *state, MlirOperation op) {
  return !tirx_control_varies(&state->varying[0], op) &&
         !tirx_control_varies(&state->varying[1], op) &&
         tirx_is_replicable(state->placement->run, op, TIRX_MAX_WARPS);
}

static bool is_alike_along(const sharer *state, MlirOperation copy, int axis) {
  for (intptr_t i = 0; i < tirx_operand_count(copy); ++i)
    if (tirx_map_get(&state->varying[axis], tirx_operand(copy, i).ptr))
      return false;
  return true;
}

static bool is_tma_load(MlirOperation op) {
  return tirx_is(op, "tile.copy_in") && tirx_text_is(op, "dispatch", "tma");
}

static tirx_ops accessors_of(const sharer *state, MlirValue buffer) {
  return tirx_accessors(state->placement->run->arena, state->placement->launch, tirx_root(buffer));
}

static const char *pairing_obstacle(const sharer *state, MlirOperation mma) {
  MlirValue b = tirx_operand(mma, 1);
  int64_t columns = tirx_shape_of(tirx_type(b)).extents[1];
  if (!state->placement->specialize)
    return "it needs warp specialization";
  if (tirx_operand_count(mma) > UNSCALED_OPERANDS)
    return "its operands are scaled";
  if (columns % TIRX_PAIR_COLUMN_UNIT || columns > TIRX_MMA_MAX_COLUMNS)
    return "N must be a multiple of 32, up to 256";
  if (!runs_in_step(state, mma))
    return "the CTAs may not run it equally often";
  tirx_ops users = accessors_of(state, b);
  TIRX_EACH (user, users) {
    bool is_filling = user == users.items;
    if (is_filling
            ? !is_tma_load(*user) || !runs_in_step(state, *user) || !is_alike_along(state, *user, 0)
            : !tirx_is(*user, "tile.mma_into") ||
                  tirx_same(tirx_root(tirx_operand(*user, 0)), tirx_root(b)) ||
                  !mlirTypeEqual(tirx_type(tirx_operand(*user, 1)), tirx_type(b)))
      return "TMA must load its B operand, the same in both CTAs and for no other use";
  }
  MlirOperation source = tirx_definition(b);
  if (!tirx_is(tirx_is(source, "tile.transpose") ? tirx_definition(tirx_operand(source, 0))
                                                 : source,
               "tile.alloc"))
    return "its B operand is part of a larger buffer";
  users = accessors_of(state, tirx_operand(mma, 0));
  TIRX_EACH (user, users)
    if (tirx_text_is(*user, "dispatch", "cp_async"))
      return "its A operand comes by cp.async, which cannot signal another CTA";
  return NULL;
}

static void halve_b(tirx_run *run, MlirOperation launch, MlirValue b) {
  MlirValue buffer = tirx_root(b);
  int axis = tirx_same(buffer, b);
  MlirType element = tirx_element(tirx_type(b));
  tirx_access access = tirx_access_of(tirx_accessors(run->arena, launch, buffer).items[0]);
  tirx_shape half = access.shape;
  half.extents[axis] /= TIRX_PAIR;
  tirx_builder before = tirx_before(run, access.op);
  MlirValue start = tirx_mul_by(&before, tirx_cluster_rank(&before, 0), half.extents[axis]);
  for (int d = 0; d < access.rank; ++d)
    if (access.spanned_by[d] == axis)
      mlirOperationSetOperand(access.op, access.first_index + d,
                              tirx_add(&before, access.indices[d], start));
  tirx_layout layout = tirx_swizzled_layout(&half, access.element_bytes);
  mlirValueSetType(buffer, tirx_buffer_type(&half, element, &layout, TIRX_SPACE_SHARED));
  tirx_ops users = tirx_users(run->arena, buffer);
  TIRX_EACH (user, users)
    if (tirx_is(*user, "tile.transpose")) {
      before = tirx_before(run, *user);
      tirx_replace(*user, tirx_place_transposed(&before, buffer));
    }
}

// A kernel cannot mix the two kinds of product, so all are paired or none.
static bool pair_products(const sharer *state) {
  tirx_placement *placement = state->placement;
  tirx_run *run = placement->run;
  tirx_ops products = tirx_collect(run->arena, placement->launch, "tile.mma_into");
  bool is_required = placement->cta_group == TIRX_PAIR && !placement->is_fallback;
  if (is_required && tirx_collect(run->arena, placement->launch, "tile.mma").count)
    tirx_fail(run, placement->launch,
              "cta-group=2 needs every product to run on tcgen05, which only sm_100a has");
  if (!products.count || placement->cta_group == 1 || state->cluster.extents[0] != TIRX_PAIR)
    return false;
  TIRX_EACH (mma, products) {
    const char *obstacle = pairing_obstacle(state, *mma);
    if (obstacle && is_required)
      tirx_fail(run, *mma, "this product cannot use cta-group=2: %s", obstacle);
    if (obstacle && !placement->is_fallback)
      tirx_emit_remark(tirx_remark_location(*mma), "this product cannot use cta-group=2: %s",
                       obstacle);
    if (obstacle)
      return false;
  }
  TIRX_EACH (mma, products) {
    if (tirx_shape_of(tirx_type(tirx_operand(*mma, 1))).extents[1] ==
        tirx_shape_of(tirx_type(tirx_operand(*mma, 2))).extents[1])
      halve_b(run, placement->launch, tirx_operand(*mma, 1));
    tirx_set_flag(*mma, "paired");
  }
  tirx_set_flag(placement->launch, "paired");
  return true;
}

static void multicast(const sharer *state, MlirOperation copy) {
  if (!is_tma_load(copy) || tirx_has(copy, "multicast") || !runs_in_step(state, copy))
    return;
  int64_t axes[TIRX_CLUSTER_AXES], count = 0, receivers = 1;
  for (int axis = state->cluster.is_paired; axis < TIRX_CLUSTER_AXES; ++axis)
    if (state->cluster.extents[axis] > 1 && is_alike_along(state, copy, axis)) {
      axes[count++] = axis;
      receivers *= state->cluster.extents[axis];
    }
  if (!count)
    return;
  tirx_access access = tirx_access_of(copy);
  tirx_layout layout = tirx_layout_of(tirx_type(access.tile));
  tirx_share share;
  if (tirx_match_share(&layout, &access.shape, access.element_bytes, receivers, &share))
    tirx_set_array(copy, "multicast", count, axes);
  else
    tirx_emit_remark(tirx_remark_location(copy),
                     "this load is not multicast: its tile does not split into %lld boxes",
                     (long long)receivers);
}

static void find_varying(sharer *state) {
  for (int axis = 0; axis < TIRX_CLUSTER_AXES; ++axis)
    state->varying[axis] =
        tirx_varying_along(state->placement->run->arena, state->placement->launch, axis);
}

void tirx_place_sharing(tirx_placement *placement) {
  tirx_run *run = placement->run;
  sharer state = {placement, tirx_cluster_of(placement->launch)};
  if (state.cluster.is_paired || tirx_is_hand_written(run->arena, placement->launch))
    return;
  find_varying(&state);
  state.cluster.is_paired = pair_products(&state);
  find_varying(&state);
  tirx_ops copies = tirx_collect(run->arena, placement->launch, "tile.copy_in");
  TIRX_EACH (copy, copies)
    multicast(&state, *copy);
}
