// wgmma sums in registers, so the tensor core idles while a tile is finished and stored. If a whole
// tile fits one warpgroup, a second can use that time for the next tile.
#include "transforms/distribute/alternation.h"

#include "analysis/access.h"
#include "analysis/choices.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"

#include <string.h>

static bool states_threads(tirx_run *run, MlirOperation launch) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops)
    if (tirx_has(*op, "threads") || tirx_is(*op, "tile.per_thread") ||
        (tirx_result_count(*op) && tirx_is_tile(tirx_result(*op, 0)) &&
         tirx_has_layout(tirx_type(tirx_result(*op, 0)))))
      return true;
  return tirx_has(launch, "warps") || tirx_is_hand_written(run->arena, launch);
}

static int64_t accumulator_elements(tirx_ops products) {
  int64_t elements = 0;
  TIRX_EACH (product, products) {
    tirx_shape shape = tirx_shape_of(tirx_type(tirx_result(*product, 0)));
    if (!tirx_is(tirx_definition(tirx_operand(*product, 2)), "tile.mma"))
      elements += tirx_shape_size(&shape);
  }
  return elements;
}

static const char *obstacle(tirx_run *run, MlirOperation forall, tirx_ops products,
                            bool is_persistent) {
  if (run->target->mma != TIRX_MMA_WGMMA)
    return "its sums are in tensor memory, where an epilogue runs beside the next tile anyway";
  if (!is_persistent)
    return "its programs take one tile each; use scheduler=persistent";
  if (!tirx_integer_choice(run, forall, "warp-specialize") ||
      !strcmp(tirx_text_choice(run, forall, "copy"), "sync"))
    return "it needs a role that loads by TMA";
  if (tirx_integer_choice(run, forall, "consumers") > 1)
    return "its consumers share each tile";
  if (states_threads(run, tirx_parent(forall)))
    return "it states its own warps, layouts or barriers";
  TIRX_EACH (product, products)
    if (!tirx_suits_tensor_cores(run, *product, NULL))
      return "a product runs without tensor cores";
  return accumulator_elements(products) > TIRX_WARPGROUP_SUMS
             ? "its sums do not fit the registers of one warpgroup"
             : NULL;
}

static bool only_adds_up(tirx_arena *arena, MlirOperation product) {
  tirx_ops users = tirx_users(arena, tirx_result(product, 0));
  return users.count == 1 &&
         (tirx_is(users.items[0], "scf.yield") || tirx_is(users.items[0], "tile.mma"));
}

static bool has_aligned_rows(const tirx_access *access) {
  return tirx_access_runs_along_rows(access) &&
         tirx_expected_alignment(tirx_type(access->global)) >= TIRX_TMA_ALIGNMENT;
}

// Where it does not come by TMA after all, one warpgroup is left with all the work.
static bool suits_tma(tirx_run *run, MlirValue operand) {
  MlirOperation load = tirx_load_of(operand);
  if (!load.ptr)
    return false;
  tirx_access access = tirx_access_of(load);
  if (tirx_has(load, "dispatch"))
    return tirx_text_is(load, "dispatch", "tma");
  return has_aligned_rows(&access) && tirx_access_pads_with_zero(&access) &&
         tirx_reads_constant_memory(run->arena, load);
}

// A role keeps the turn while it is in the op, so a store there hides behind nothing. And the load
// role cannot follow control flow that depends on tiles.
static bool is_plain_sweep(tirx_arena *arena, MlirOperation op) {
  return !tirx_is(op, "scf.while") && !tirx_collect(arena, op, "tile.store").count &&
         !tirx_collect(arena, op, "tile.reduce").count;
}

// Work between the products of a loop has other ways to overlap, and needs the registers.
static bool is_products_then_epilogue(tirx_run *run, MlirOperation forall, tirx_ops products) {
  MlirOperation parent = tirx_parent(products.items[0]);
  TIRX_EACH (product, products)
    if (tirx_parent(*product).ptr != parent.ptr || tirx_is_promoted(run->target, *product) ||
        (parent.ptr != forall.ptr && !only_adds_up(run->arena, *product)) ||
        !suits_tma(run, tirx_operand(*product, 0)) || !suits_tma(run, tirx_operand(*product, 1)))
      return false;
  return is_plain_sweep(run->arena, tirx_ancestor_in(products.items[0], tirx_body(forall, 0)));
}

static bool loads_operand(MlirOperation op, tirx_ops products) {
  TIRX_EACH (product, products)
    for (intptr_t i = 0; i < 2; ++i)
      if (tirx_load_of(tirx_operand(*product, i)).ptr == op.ptr)
        return true;
  return false;
}

// Whether one warpgroup has registers for what the epilogue loads, beside all the sums. A matrix
// comes in chunks of all its rows, and if those are not aligned, in a register for each element.
static bool epilogue_fits(tirx_run *run, MlirOperation forall, tirx_ops products) {
  enum { CHUNK_ROWS = 128, FEW_SUMS = 128 * 128 };
  int64_t sums = accumulator_elements(products);
  int64_t rows = tirx_shape_of(tirx_type(tirx_result(products.items[0], 0))).extents[0];
  tirx_ops ops = tirx_collect(run->arena, forall, NULL);
  TIRX_EACH (op, ops) {
    if (!tirx_is_access(*op) || loads_operand(*op, products))
      continue;
    tirx_access access = tirx_access_of(*op);
    if (access.writes)
      continue;
    bool is_wide = access.shape.rank > 1 && (rows > CHUNK_ROWS || !has_aligned_rows(&access));
    if (sums == TIRX_WARPGROUP_SUMS || (is_wide && sums >= FEW_SUMS))
      return false;
  }
  return true;
}

bool tirx_choose_alternation(tirx_run *run, MlirOperation forall, bool is_persistent,
                             bool is_one_wave) {
  tirx_ops products = tirx_collect(run->arena, forall, "tile.mma");
  int64_t request = tirx_integer_choice(run, forall, "alternate");
  if (!products.count || !request)
    return false;
  const char *reason = obstacle(run, forall, products, is_persistent);
  if (reason && request > 0)
    tirx_fail(run, forall, "this kernel cannot alternate: %s", reason);
  if (request > 0)
    return true;
  if (reason || tirx_integer_choice(run, forall, "consumers") > 0 ||
      !is_products_then_epilogue(run, forall, products) || !epilogue_fits(run, forall, products) ||
      is_one_wave)
    return false;
  tirx_emit_remark(mlirOperationGetLocation(forall),
                   "two warpgroups take tiles in turn, so that one's epilogue runs beside the "
                   "other's products");
  return true;
}
