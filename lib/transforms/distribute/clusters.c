#include "transforms/distribute/clusters.h"

#include "analysis/choices.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "target/rates.h"

#include <stdlib.h>
#include <string.h>

enum {
  NO_DIMENSION = -1,
  ASSUMED_TILES = 32, // Along a dynamic size.
};

// The last dimension of the forall that operand `position` of no product depends on.
static int sharing_dimension(tirx_run *run, MlirOperation forall, tirx_ops products, int position,
                             int taken) {
  MlirBlock body = tirx_body(forall, 0);
  for (int d = (int)mlirBlockGetNumArguments(body) - 1; d >= 0; --d) {
    MlirValue variable = tirx_argument(body, d);
    tirx_map dependents = tirx_dependents(run->arena, (tirx_values){&variable, 1, 1});
    bool is_shared = products.count && d != taken;
    TIRX_EACH (product, products)
      is_shared &= !tirx_map_get(&dependents, tirx_operand(*product, position).ptr);
    if (is_shared)
      return d;
  }
  return NO_DIMENSION;
}

// TMA can fetch these rows, but most of them touch one more line of L2 than they need.
static bool straddles_lines(MlirOperation load) {
  MlirType type = tirx_type(tirx_operand(load, 0));
  tirx_shape shape = tirx_shape_of(type);
  if (mlirShapedTypeIsDynamicSize(shape.extents[shape.rank - 1]))
    return false;
  int64_t alignment = tirx_power_of_two_in(shape.extents[shape.rank - 1], TIRX_CACHE_LINE_BYTES) *
                      tirx_element_bytes(type);
  return alignment >= TIRX_TMA_ALIGNMENT && alignment < TIRX_CACHE_LINE_BYTES;
}

static double tiles_beside(MlirOperation forall, const MlirValue *counts, int dimension) {
  double tiles = 1;
  for (intptr_t d = 0; d < mlirBlockGetNumArguments(tirx_body(forall, 0)); ++d) {
    int64_t count;
    if (d != dimension)
      tiles *= tirx_is_integer_constant(counts[d], &count) ? (double)count : ASSUMED_TILES;
  }
  return tiles;
}

// Two CTAs that share B fetch it once. On sm_100a each also holds only half of it, which always
// pays.
static bool gains_from_sharing(tirx_run *run, MlirOperation forall, tirx_ops products,
                               const MlirValue *counts, int dimension) {
  int64_t tiles = 0;
  bool has_few = tirx_is_integer_constant(counts[dimension], &tiles) && tiles < TIRX_MANY_TILES;
  if ((has_few && tiles % TIRX_PAIR) || !tirx_integer_choice(run, forall, "warp-specialize") ||
      tirx_integer_choice(run, forall, "cta-group") == 1 ||
      !strcmp(tirx_text_choice(run, forall, "copy"), "sync") ||
      tirx_collect(run->arena, forall, "scf.while").count)
    return false;
  bool can_pair = true, strains_cache = false;
  TIRX_EACH (product, products) {
    MlirOperation a = tirx_load_of(tirx_operand(*product, 0)),
                  b = tirx_load_of(tirx_operand(*product, 1));
    if (!a.ptr || !b.ptr || !tirx_suits_tensor_cores(run, *product, NULL))
      return false;
    can_pair &=
        tirx_shape_of(tirx_type(tirx_result(*product, 0))).extents[1] % TIRX_PAIR_COLUMN_UNIT == 0;
    strains_cache |= straddles_lines(a) || straddles_lines(b);
  }
  if (run->target->mma == TIRX_MMA_TCGEN05)
    return can_pair || (strains_cache && tiles >= TIRX_MANY_TILES);
  return tirx_multicast_pays(run->target, (double)tiles, tiles_beside(forall, counts, dimension),
                             strains_cache);
}

// A step that starts from zero loads scales too, so it needs L2 spared of its larger operand.
static bool is_tall_and_scaled(tirx_run *run, tirx_ops products) {
  tirx_shape tile = tirx_shape_of(tirx_type(tirx_result(products.items[0], 0)));
  return run->target->mma == TIRX_MMA_WGMMA && products.count == 1 &&
         tirx_is_float8(tirx_type(tirx_operand(products.items[0], 0))) &&
         tirx_is_zero(tirx_operand(products.items[0], 2)) && tile.extents[0] > tile.extents[1];
}

// False if no option asks for a shape.
static bool read_request(tirx_run *run, MlirOperation forall, int64_t *out_extents) {
  const char *text = tirx_text_choice(run, forall, "cluster");
  bool is_paired = tirx_integer_choice(run, forall, "cta-group") == TIRX_PAIR;
  if (!*text) {
    out_extents[0] = is_paired ? TIRX_PAIR : 1;
    return is_paired;
  }
  char *rest;
  out_extents[0] = strtol(text, &rest, 10);
  out_extents[1] = *rest == 'x' ? strtol(rest + 1, &rest, 10) : 0;
  if (*rest || out_extents[0] < 1 || out_extents[1] < 1 ||
      out_extents[0] > TIRX_MAX_CLUSTER / out_extents[1])
    tirx_fail(run, forall, "a cluster is MxN CTAs, at most %d in all, not '%s'", TIRX_MAX_CLUSTER,
              text);
  if (is_paired && out_extents[0] != TIRX_PAIR)
    tirx_fail(run, forall,
              "cta-group=2 pairs two rows of tiles, so it needs a cluster of 2xN, not %s", text);
  return true;
}

tirx_cluster_choice tirx_choose_cluster(tirx_run *run, MlirOperation forall,
                                        const MlirValue *counts) {
  tirx_ops products = tirx_collect(run->arena, forall, "tile.mma");
  tirx_cluster_choice choice = {{1, 1}};
  // A schedule is about products; the program's other kernels are left as they are.
  if (!products.count)
    return choice;
  choice.dimensions[0] = sharing_dimension(run, forall, products, 1, NO_DIMENSION);
  choice.dimensions[1] = sharing_dimension(run, forall, products, 0, choice.dimensions[0]);
  if (!read_request(run, forall, choice.extents) && choice.dimensions[0] != NO_DIMENSION &&
      gains_from_sharing(run, forall, products, counts, choice.dimensions[0])) {
    bool shares_a = is_tall_and_scaled(run, products) && choice.dimensions[1] != NO_DIMENSION &&
                    gains_from_sharing(run, forall, products, counts, choice.dimensions[1]);
    choice.extents[shares_a] = TIRX_PAIR;
    tirx_emit_remark(mlirOperationGetLocation(forall),
                     "two %s of tiles run as a cluster, which loads their %s operands only once",
                     shares_a ? "columns" : "rows", shares_a ? "A" : "B");
  }
  for (int axis = 0; axis < TIRX_CLUSTER_AXES; ++axis) {
    if (choice.extents[axis] == 1)
      continue;
    if (choice.dimensions[axis] == NO_DIMENSION)
      tirx_fail(
          run, forall,
          "a cluster cannot have %lld %s: no two tiles of this kernel share their %s operands",
          (long long)choice.extents[axis], axis ? "columns" : "rows", axis ? "A" : "B");
    // A CTA that overhangs the last tile computes on padding, with which a loop might never end.
    if (tirx_collect(run->arena, forall, "scf.while").count)
      tirx_fail(run, forall, "a kernel with an scf.while cannot run in clusters");
  }
  return choice;
}

static bool writes_global_memory(MlirOperation op) {
  tirx_touches touches = tirx_touches_of(op);
  for (int i = 0; i < touches.count; ++i)
    if (touches.items[i].writes && tirx_space_of(touches.items[i].root) == TIRX_SPACE_GLOBAL)
      return true;
  return false;
}

// Inline PTX may have results. Where it does not run they are zeros, as padding is.
static void guard(tirx_run *run, MlirOperation op, MlirValue condition) {
  intptr_t count = tirx_result_count(op);
  MlirType *types = TIRX_NEW(run->arena, MlirType, count);
  MlirValue *values = TIRX_NEW(run->arena, MlirValue, count);
  for (intptr_t i = 0; i < count; ++i)
    types[i] = tirx_type(tirx_result(op, i));
  tirx_builder b = tirx_before(run, op);
  MlirOperation branch = tirx_if(&b, condition, count, types, count);
  b = tirx_at_end(&b, tirx_body(branch, 0));
  tirx_move(&b, op);
  if (!count)
    return;
  for (intptr_t i = 0; i < count; ++i) {
    values[i] = tirx_result(op, i);
    mlirValueReplaceAllUsesOfWith(values[i], tirx_result(branch, i));
  }
  tirx_yield(b.block, count, values);
  b = tirx_at_end(&b, tirx_body(branch, 1));
  for (intptr_t i = 0; i < count; ++i)
    values[i] = tirx_number(&b, types[i], 0);
  tirx_yield(b.block, count, values);
}

void tirx_guard_writes(tirx_run *run, MlirOperation root, MlirValue condition) {
  if (tirx_is_true(condition))
    return;
  tirx_ops ops = tirx_collect(run->arena, root, NULL);
  TIRX_EACH (op, ops)
    if (writes_global_memory(*op))
      guard(run, *op, condition);
}
