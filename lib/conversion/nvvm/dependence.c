// Programmatic dependent launch: a kernel may start before the one before it has completed. It sets
// up its barriers, tensor maps and tensor memory, and then waits for that kernel to complete.
//
// Every thread waits before its first global access, and before it exits. So a kernel completes
// only after all earlier ones, which makes waiting for the latest enough.
//
// No kernel executes griddepcontrol.launch_dependents, so the next one starts when all its CTAs
// have exited. An earlier start is no faster on an H100, and crowds the next CTAs onto the idle
// SMs.
#include "conversion/nvvm/kernel.h"
#include "conversion/nvvm/llvm.h"

static bool holds_launch(tirx_arena *arena, MlirOperation op) {
  return tirx_is(op, "tile.launch") || tirx_collect(arena, op, "tile.launch").count;
}

bool tirx_precedes_launch(tirx_arena *arena, MlirOperation launch) {
  for (MlirOperation op = launch; !tirx_is(op, "func.func"); op = tirx_parent(op))
    for (MlirOperation later = tirx_next(op); later.ptr; later = tirx_next(later))
      if (holds_launch(arena, later))
        return true;
  return false;
}

static bool may_touch_global_memory(MlirOperation op) {
  if (tirx_is(op, "memref.dim"))
    return false;
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    if (tirx_is_memref(tirx_operand(op, i)) &&
        tirx_space_of(tirx_operand(op, i)) == TIRX_SPACE_GLOBAL)
      return true;
  return tirx_is(op, "tile.inline_ptx") || tirx_is(op, "async_barrier.role");
}

MlirOperation tirx_end_of_setup(tirx_kernel *k) {
  TIRX_EACH_OP (op, tirx_body(k->launch, 0)) {
    if (may_touch_global_memory(op))
      return op;
    tirx_ops nested = tirx_collect(k->run->arena, op, NULL);
    TIRX_EACH (inner, nested)
      if (may_touch_global_memory(*inner))
        return op;
  }
  return (MlirOperation){0};
}

void tirx_await_earlier_kernels(tirx_kernel *k, tirx_builder *b) {
  tirx_inline_ptx(b, (tirx_assembly){"griddepcontrol.wait;"});
  k->must_wait = false;
}
