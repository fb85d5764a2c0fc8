// An array that passes through L2 once, and is too large to stay, only pushes out lines that are
// worth more: operands that other tiles need, or earlier results that would have to be written
// back.
#include "transforms/distribute/eviction.h"

#include "analysis/access.h"
#include "analysis/cluster.h"
#include "analysis/memory.h"
#include "target/rates.h"

enum {
  // A kernel that writes about as much as it reads runs 2% slower with a hint on its loads.
  READS_FOR_EACH_WRITE = 8,
};

static double likely_bytes(MlirValue global) {
  tirx_shape shape = tirx_shape_of(tirx_type(global));
  double bytes = (double)tirx_element_bytes(tirx_type(global));
  for (int d = 0; d < shape.rank; ++d)
    bytes *= (double)(mlirShapedTypeIsDynamicSize(shape.extents[d]) ? TIRX_ASSUMED_EXTENT
                                                                    : shape.extents[d]);
  return bytes;
}

static bool moves_with(tirx_arena *arena, const tirx_access *access, MlirValue variable) {
  tirx_map dependents = tirx_dependents(arena, (tirx_values){&variable, 1, 1});
  for (int d = 0; d < access->rank; ++d)
    if (tirx_map_get(&dependents, access->indices[d].ptr))
      return true;
  return false;
}

// Without `counts`, tiles that share an element count as one visit.
static bool visits_once(tirx_arena *arena, const tirx_access *access, MlirOperation forall,
                        const MlirValue *counts) {
  if (access->has_index_tiles || tirx_accessors(arena, forall, tirx_root(access->global)).count > 1)
    return false;
  for (MlirOperation outer = tirx_parent(access->op); outer.ptr != forall.ptr;
       outer = tirx_parent(outer))
    if (!tirx_is(outer, "scf.if") &&
        !(tirx_is(outer, "scf.for") && moves_with(arena, access, tirx_for_variable(outer))))
      return false;
  MlirBlock body = tirx_body(forall, 0);
  for (intptr_t d = 0; counts && d < mlirBlockGetNumArguments(body); ++d)
    if (!tirx_equals(counts[d], 1) && !moves_with(arena, access, tirx_argument(body, d)))
      return false;
  return true;
}

void tirx_hint_evictions(tirx_run *run, MlirOperation forall, const MlirValue *counts,
                         bool is_one_wave) {
  tirx_ops ops = tirx_collect(run->arena, forall, NULL);
  double written = 0, cache = tirx_rates_of(run->target)->l2_bytes;
  bool shares_operands = tirx_collect(run->arena, forall, "tile.mma").count;
  TIRX_EACH (op, ops)
    if (tirx_is_access(*op) && tirx_access_of(*op).writes)
      written += likely_bytes(tirx_access_of(*op).global);
  TIRX_EACH (op, ops) {
    if (!tirx_is(*op, "tile.load") && !tirx_is(*op, "tile.store"))
      continue;
    tirx_access access = tirx_access_of(*op);
    double bytes = likely_bytes(access.global);
    // Each half of L2 keeps its own copy of what its SMs read.
    bool is_worth_it = access.writes ? shares_operands && bytes > cache
                                     : bytes > cache / 2 && bytes >= READS_FOR_EACH_WRITE * written;
    if (is_worth_it && visits_once(run->arena, &access, forall, is_one_wave ? NULL : counts))
      tirx_set_flag(*op, "evict_first");
  }
}
