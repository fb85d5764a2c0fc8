// The load role runs ahead by its slots, wherever a copy stands. But only products that have no
// other round between their copies and them can be reordered.
#include "transforms/late_loads.h"

#include "analysis/memory.h"
#include "analysis/replication.h"
#include "analysis/schedule.h"

static void delay(tirx_run *run, MlirOperation copy) {
  MlirValue buffer = tirx_root(tirx_operand(copy, 1));
  bool passes_vector_work = false;
  for (MlirOperation op = tirx_next(copy); op.ptr; op = tirx_next(op)) {
    tirx_touches touches = tirx_touches_of(op);
    for (int i = 0; i < touches.count; ++i) {
      if (!tirx_same(touches.items[i].root, buffer))
        continue;
      if (passes_vector_work && tirx_is(op, "tile.mma_into") &&
          tirx_is_replicable(run, copy, tirx_copy_warps(run->target)))
        mlirOperationMoveBefore(copy, op);
      return;
    }
    if (tirx_accessors(run->arena, op, buffer).count)
      return;
    passes_vector_work |=
        tirx_is(op, "tile.read") && tirx_space_of(tirx_operand(op, 0)) == TIRX_SPACE_TENSOR;
  }
}

void tirx_delay_loads(tirx_run *run, MlirOperation launch) {
  if (!run->target->tensor_columns)
    return;
  tirx_ops copies = tirx_collect(run->arena, launch, "tile.copy_in");
  TIRX_EACH (copy, copies)
    delay(run, *copy);
}
