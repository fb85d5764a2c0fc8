// Finds room for the operands that threads hand to the tensor core in tensor memory.
#include "analysis/memory.h"
#include "analysis/schedule.h"
#include "target/atoms.h"

// Whether the hand-off's buffer is only ever written whole, and read as A.
static bool is_operand(tirx_arena *arena, const tirx_handoff *handoff) {
  MlirValue buffer = tirx_result(handoff->allocs.items[0], 0);
  if (tirx_space_of(buffer) != TIRX_SPACE_TENSOR || !handoff->is_transient ||
      tirx_has(handoff->allocs.items[0], "offset"))
    return false;
  tirx_ops users = tirx_users(arena, buffer);
  TIRX_EACH (user, users)
    if (!tirx_is(*user, "tile.write") &&
        !(tirx_is(*user, "tile.mma_into") && tirx_same(tirx_operand(*user, 0), buffer)))
      return false;
  return true;
}

void tirx_evict_operands(tirx_run *run, MlirOperation launch, const tirx_schedule *schedule) {
  TIRX_EACH (handoff, *schedule) {
    if (!is_operand(run->arena, handoff) ||
        tirx_schedule_fits(run, launch, schedule, TIRX_SPACE_TENSOR))
      continue;
    MlirValue buffer = tirx_result(handoff->allocs.items[0], 0);
    MlirType type = tirx_type(buffer);
    tirx_shape shape = tirx_shape_of(type);
    tirx_layout layout = tirx_swizzled_layout(&shape, tirx_element_bytes(type));
    mlirValueSetType(buffer,
                     tirx_buffer_type(&shape, tirx_element(type), &layout, TIRX_SPACE_SHARED));
    tirx_emit_remark(mlirOperationGetLocation(handoff->allocs.items[0]),
                     "this operand goes through shared memory, because tensor memory is full");
  }
}
