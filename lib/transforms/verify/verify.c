#include "transforms/verify/verify.h"

#include "analysis/access.h"
#include "analysis/budget.h"
#include "analysis/channels.h"
#include "analysis/instructions.h"
#include "analysis/memory.h"
#include "transforms/passes.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_BYTES = 1024 };

static tirx_times times_around(MlirOperation op) {
  if (tirx_is(op, "async_barrier.role"))
    return (tirx_times){1, 1};
  if (tirx_is(op, "scf.if"))
    return (tirx_times){0, 1};
  int64_t bounds[TIRX_FOR_FIRST_CARRIED];
  for (int i = 0; i < TIRX_FOR_FIRST_CARRIED; ++i)
    if (!tirx_is(op, "scf.for") || !tirx_is_integer_constant(tirx_operand(op, i), &bounds[i]) ||
        bounds[i] < (i == TIRX_FOR_STEP) || bounds[i] >= TIRX_UNBOUNDED)
      return (tirx_times){0, TIRX_UNBOUNDED};
  int64_t length = tirx_max(bounds[TIRX_FOR_UPPER] - bounds[TIRX_FOR_LOWER], 0);
  int64_t trips = tirx_round_up(length, bounds[TIRX_FOR_STEP]) / bounds[TIRX_FOR_STEP];
  return (tirx_times){trips, trips};
}

tirx_times tirx_times_run(MlirOperation op, MlirOperation scope) {
  tirx_times times = {1, 1};
  for (op = tirx_parent(op); op.ptr != scope.ptr; op = tirx_parent(op)) {
    tirx_times factor = times_around(op);
    times = (tirx_times){tirx_min(times.least * factor.least, TIRX_UNBOUNDED),
                         tirx_min(times.most * factor.most, TIRX_UNBOUNDED)};
  }
  return times;
}

const char *tirx_team_text(tirx_run *run, MlirOperation op) {
  MlirOperation role = tirx_enclosing(op, "async_barrier.role");
  return role.ptr ? tirx_declaration_text(run, role, "role") : "the launch";
}

const char *tirx_declaration_text(tirx_run *run, MlirOperation declaration, const char *kind) {
  const char *name = tirx_text(declaration, "name");
  return *name ? tirx_arena_format(run->arena, "%s '%s'", kind, name)
               : tirx_arena_format(run->arena, "this %s", kind);
}

void tirx_reject(tirx_run *run, MlirOperation op, tirx_ops related, const char *note,
                 const char *format, ...) {
  char message[MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  tirx_note *notes = TIRX_NEW(run->arena, tirx_note, related.count);
  for (intptr_t i = 0; i < related.count; ++i)
    notes[i] = (tirx_note){mlirOperationGetLocation(related.items[i]), note};
  tirx_diagnostic_emit(MlirDiagnosticError, mlirOperationGetLocation(op), message, related.count,
                       notes);
  tirx_abandon(run);
}

static bool is_laid_out(MlirValue value) { return tirx_has_layout(tirx_type(value)); }

static void verify_product(tirx_run *run, MlirOperation mma) {
  bool is_wgmma = tirx_text_is(mma, "dispatch", "wgmma");
  if (!is_wgmma && !tirx_is(mma, "tile.mma_into"))
    return;
  tirx_require_tensor_cores(run, mma);
  // What an instruction reads in wide blocks it can read in the narrowest too.
  for (int position = 0; position < 3; ++position) {
    MlirValue operand = tirx_operand(mma, position);
    if (!tirx_is_memref(operand) || !is_laid_out(operand))
      continue;
    if (tirx_space_of(operand) == TIRX_SPACE_TENSOR)
      tirx_require_tensor_buffer(run, mma, operand);
    else
      tirx_require_matrix(run, mma, position, position ? TIRX_SWIZZLE_ROWS : run->target->mma_rows);
  }
  if (is_wgmma && is_laid_out(tirx_result(mma, 0)) && tirx_warps_at(mma))
    tirx_require_fragments(run, mma, tirx_result(mma, 0));
}

static void verify_layouts(tirx_run *run, MlirOperation op) {
  if (tirx_is_copy(op) && tirx_text_is(op, "dispatch", "tma") && is_laid_out(tirx_operand(op, 1)))
    tirx_require_box(run, op, INT64_MAX);
  verify_product(run, op);
  if (tirx_is(op, "tile.reuse") && is_laid_out(tirx_operand(op, 0)) &&
      is_laid_out(tirx_result(op, 0)))
    tirx_require_room(run, op);
  if (tirx_is(op, "tile.read") && tirx_space_of(tirx_operand(op, 0)) == TIRX_SPACE_TENSOR &&
      is_laid_out(tirx_result(op, 0)) && tirx_warps_at(op))
    tirx_require_tensor_rows(run, op, tirx_result(op, 0));
}

// Nothing but an arrival tells when a product or a cp.async is complete. Where the buffer is not
// the author's to order, that arrival may be still to come from --tirx-pipeline.
static void verify_completion(tirx_run *run, MlirOperation op) {
  bool is_product = tirx_is(op, "tile.mma_into");
  if (!is_product && !(tirx_is(op, "tile.copy_in") && tirx_text_is(op, "dispatch", "cp_async")))
    return;
  MlirValue buffer = tirx_root(tirx_operand(op, is_product ? 2 : 1));
  if (!tirx_has_reached(tirx_enclosing(op, "tile.launch"), TIRX_LAUNCH_PIPELINED) &&
      !tirx_channel_of(run->arena, buffer).ptr)
    return;
  const char *agent = is_product ? "mma" : "cp_async";
  tirx_ops ops = tirx_collect(run->arena, tirx_enclosing(op, "tile.launch"), NULL);
  TIRX_EACH (other, ops) {
    bool shares_threads =
        tirx_is_within(op, tirx_team_of(*other)) || tirx_is_within(*other, tirx_team_of(op));
    if (shares_threads && (tirx_text_is(*other, "by", agent) ||
                           (tirx_is(*other, "tile.inline_ptx") && !tirx_has(*other, "pure"))))
      return;
  }
  tirx_fail(run, op, "nothing can learn that this %s is complete: %s never signals by %s",
            is_product ? "product" : "copy", tirx_team_text(run, op), agent);
}

static void verify_launch(tirx_run *run, MlirOperation launch) {
  tirx_require_barriers_outermost(run, launch);
  tirx_require_roles_fit(run, launch);
  // Until then, buffers may yet come to share their storage.
  if (tirx_has_reached(launch, TIRX_LAUNCH_PIPELINED) || tirx_is_hand_written(run->arena, launch))
    for (tirx_space space = TIRX_SPACE_SHARED; space <= TIRX_SPACE_TENSOR; ++space) {
      tirx_claims claims = tirx_claims_of(run, launch, space);
      tirx_require_end_fits(run, launch, space, claims, tirx_least_end(claims));
    }
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops) {
    if (tirx_is(*op, "async_barrier.channel"))
      tirx_verify_channel(run, *op);
    if (tirx_is(*op, "async_barrier.mbarriers"))
      tirx_verify_mbarriers(run, *op);
    verify_layouts(run, *op);
    verify_completion(run, *op);
  }
}

static void verify_module(tirx_run *run) {
  tirx_ops launches = tirx_collect(run->arena, run->module, "tile.launch");
  TIRX_EACH (launch, launches)
    verify_launch(run, *launch);
}

static bool run_verify(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, verify_module);
}

const tirx_pass_def tirx_verify_barriers_pass = {
    .name = "tirx-verify-barriers",
    .summary = "Reject synchronization, layouts and budgets that are provably broken",
    .description =
        "Changes nothing, and checks what a launch states at any stage. It rejects:\n\n"
        "- a channel or mbarriers declared in a role or a loop, where the CTA cannot await them;\n"
        "- a channel that is never committed or never released, whose sides run different numbers "
        "of times, or whose slots are committed by another agent than fills them;\n"
        "- mbarriers whose arrivals or bytes cannot add up, or a slot past their end;\n"
        "- a product or `cp_async` copy whose completion nothing signals;\n"
        "- a layout that TMA, wgmma or tcgen05 cannot use;\n"
        "- too much shared memory, tensor memory or registers, with a note at each claim.\n\n"
        "What depends on run-time values is left to the simulator.",
    .options = {TIRX_ARCH_OPTION},
    .run = run_verify,
};
