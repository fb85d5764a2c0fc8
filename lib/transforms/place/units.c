// Chooses the unit that runs each product, and the number of warps that compute.
#include "analysis/launch.h"
#include "analysis/products.h"
#include "dialects/layout/layout.h"
#include "transforms/place/place.h"

enum {
  WARPGROUP_THREADS = TIRX_WARPGROUP_WARPS * TIRX_WARP_LANES,
  LARGE_TILE = 4096, // Elements from which a second warpgroup has enough to do.
  MAX_WARPGROUPS = 4,
  WORKING_REGISTERS = 24, // That a thread needs beside its accumulators.
};

static bool choose_dispatch(tirx_placement *placement, MlirOperation mma) {
  tirx_run *run = placement->run;
  const char *reason;
  if (tirx_suits_tensor_cores(run, mma, &reason)) {
    tirx_set_text(mma, "dispatch", run->target->mma == TIRX_MMA_WGMMA ? "wgmma" : "tcgen05");
    return true;
  }
  if (tirx_has(mma, "dispatch") && !tirx_text_is(mma, "dispatch", "plain"))
    tirx_fail(run, mma, "this product cannot use %s: %s", tirx_text(mma, "dispatch"), reason);
  if (!placement->is_fallback)
    tirx_emit_remark(tirx_remark_location(mma), "this product runs without tensor cores: %s",
                     reason);
  tirx_set_text(mma, "dispatch", "plain");
  return false;
}

// The widest register layout that the author wrote, in warps; 0 if there is none.
static int stated_warps(tirx_ops ops) {
  int64_t warps = 0;
  TIRX_EACH (op, ops)
    if (tirx_is_copy(*op) && tirx_has(*op, "threads")) {
      tirx_layout layout = tirx_layout_attr_value(tirx_attr(*op, "threads"));
      warps = tirx_max(warps, tirx_layout_span(&layout, TIRX_AXIS_WARP));
    }
  TIRX_EACH (op, ops)
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i) {
      MlirValue result = tirx_result(*op, i);
      if (!tirx_is_tile(result) || !tirx_has_layout(tirx_type(result)))
        continue;
      tirx_layout layout = tirx_layout_of(tirx_type(result));
      warps = tirx_max(warps, tirx_layout_span(&layout, TIRX_AXIS_WARP));
    }
  return (int)tirx_min(warps, TIRX_MAX_WARPS + 1);
}

static int warps_for_vector_work(tirx_ops ops) {
  // One warpgroup reaches all the lanes of tensor memory.
  TIRX_EACH (op, ops)
    if (tirx_is(*op, "tile.alloc") && tirx_space_of(tirx_result(*op, 0)) == TIRX_SPACE_TENSOR)
      return TIRX_WARPGROUP_WARPS;
  TIRX_EACH (op, ops)
    if (tirx_result_count(*op) && tirx_is_tile(tirx_result(*op, 0))) {
      tirx_shape shape = tirx_shape_of(tirx_type(tirx_result(*op, 0)));
      if (tirx_shape_size(&shape) >= LARGE_TILE)
        return 2 * TIRX_WARPGROUP_WARPS;
    }
  return TIRX_WARPGROUP_WARPS;
}

static tirx_shape accumulator_shape(MlirOperation mma) {
  return tirx_shape_of(tirx_type(tirx_result(mma, 0)));
}

static MlirOperation first_indivisible(tirx_run *run, tirx_ops products, int64_t warpgroups) {
  TIRX_EACH (mma, products)
    if (accumulator_shape(*mma).extents[0] % (warpgroups * run->target->mma_rows))
      return *mma;
  return (MlirOperation){0};
}

static int warps_for_products(tirx_placement *placement, tirx_ops products) {
  tirx_run *run = placement->run;
  // One consumer of a large tile still needs several warpgroups' registers.
  if (placement->consumers > 1)
    return (int)tirx_min(placement->consumers, TIRX_MAX_WARPS) * TIRX_WARPGROUP_WARPS;
  for (int warpgroups = 2; warpgroups < MAX_WARPGROUPS; ++warpgroups)
    if (!first_indivisible(run, products, warpgroups).ptr)
      return warpgroups * TIRX_WARPGROUP_WARPS;
  return TIRX_WARPGROUP_WARPS;
}

static void check_product(tirx_run *run, MlirOperation mma) {
  int warps = tirx_warps_at(mma), warpgroups = warps / TIRX_WARPGROUP_WARPS;
  if (warps % TIRX_WARPGROUP_WARPS || warpgroups > MAX_WARPGROUPS)
    tirx_fail(run, mma, "tensor cores need 1 to %d whole warpgroups, not %d warps", MAX_WARPGROUPS,
              warps);
  if (first_indivisible(run, (tirx_ops){&mma, 1, 1}, warpgroups).ptr)
    tirx_fail(run, mma, "%d warpgroups cannot share this product: each needs a multiple of %d rows",
              warpgroups, run->target->mma_rows);
  int64_t available = tirx_integer(tirx_team_of(mma), "registers", tirx_launch_registers(warps)) -
                      WORKING_REGISTERS;
  tirx_shape shape = accumulator_shape(mma);
  int64_t needed = tirx_shape_size(&shape) / warpgroups / WARPGROUP_THREADS;
  if (tirx_is_promoted(run->target, mma))
    needed += tirx_promoted_columns(tirx_mma_kind_of(run->target, mma), shape.extents[1], warps) *
              run->target->mma_rows / WARPGROUP_THREADS;
  if (run->target->mma == TIRX_MMA_WGMMA && needed > available)
    tirx_fail(run, mma,
              "this accumulator needs %lld registers in each thread of %d warpgroups, and %lld "
              "are free; use a smaller tile",
              (long long)needed, warpgroups, (long long)available);
}

void tirx_place_choose_units(tirx_placement *placement) {
  tirx_run *run = placement->run;
  tirx_ops ops = tirx_collect(run->arena, placement->launch, NULL), products = {0};
  TIRX_EACH (op, ops)
    if (tirx_is(*op, "tile.mma") && choose_dispatch(placement, *op))
      TIRX_PUSH(run->arena, &products, *op);
  int64_t warps = tirx_integer(placement->launch, "warps", stated_warps(ops));
  if (!warps)
    warps = products.count ? warps_for_products(placement, products) : warps_for_vector_work(ops);
  if (warps > TIRX_MAX_WARPS)
    tirx_fail(run, placement->launch, "a kernel may have at most %d warps", TIRX_MAX_WARPS);
  tirx_set_integer(placement->launch, "warps", warps);
  TIRX_EACH (mma, products)
    check_product(run, *mma);
}
