// Chooses the loads of a kernel on rows that prefetch, and how far ahead.
#include "analysis/access.h"
#include "transforms/frontend/rows.h"

#include <math.h>

// Whether the load's rows are long enough for bulk requests, in an array that goes on for so far.
static bool is_worth_prefetching(MlirOperation load, int64_t distance) {
  enum { LEAST_ROW_BYTES = 2048 };
  tirx_access access = tirx_access_of(load);
  tirx_shape shape = tirx_shape_of(tirx_type(access.global));
  double bytes = (double)access.element_bytes;
  for (int d = 0; d < shape.rank; ++d)
    bytes *= mlirShapedTypeIsDynamicSize(shape.extents[d]) ? INFINITY : (double)shape.extents[d];
  return access.rank > 1 && bytes > 2 * (double)distance && tirx_access_runs_along_rows(&access) &&
         access.shape.extents[access.shape.rank - 1] * access.element_bytes >= LEAST_ROW_BYTES;
}

void tirx_rows_prefetch(tirx_run *run, MlirOperation launch) {
  // Over all the inputs. Rows that are fetched much earlier leave L2 before they are read.
  enum { BYTES_FOR_AN_SM = 40 << 10 };
  int64_t distance = (int64_t)run->target->sm_count * BYTES_FOR_AN_SM;
  tirx_ops loads = tirx_collect(run->arena, launch, "tile.load"), chosen = {0};
  tirx_map seen = {0};
  int64_t inputs = 0;
  TIRX_EACH (load, loads) {
    MlirValue global = tirx_operand(*load, 0);
    if (!is_worth_prefetching(*load, distance))
      continue;
    inputs += !tirx_map_get(&seen, global.ptr);
    tirx_map_set(run->arena, &seen, global.ptr, global.ptr);
    TIRX_PUSH(run->arena, &chosen, *load);
  }
  TIRX_EACH (load, chosen)
    tirx_set_integer(*load, "prefetch", distance / tirx_max(inputs, 1));
}
