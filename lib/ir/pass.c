#include "ir/pass.h"

#include "ir/schedule_marks.h"

#include <mlir-c/Pass.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 4096 };

_Noreturn void tirx_abandon(tirx_run *run) { longjmp(*run->failure, 1); }

_Noreturn void tirx_fail(tirx_run *run, MlirOperation op, const char *format, ...) {
  char message[MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  tirx_emit_error(mlirOperationGetLocation(op), "%s", message);
  tirx_abandon(run);
}

void tirx_run_upstream(tirx_run *run, const char *pipeline) {
  if (!tirx_pass_run_pipeline(run->pass, run->module, pipeline))
    tirx_abandon(run);
}

static void ignore_text(MlirStringRef text, void *user_data) { (void)text, (void)user_data; }

bool tirx_run_conversions(MlirOperation module, const char *pipeline) {
  MlirPassManager manager = mlirPassManagerCreateOnOperation(mlirOperationGetContext(module),
                                                             tirx_string("builtin.module"));
  mlirPassManagerEnableVerifier(manager, false);
  MlirLogicalResult parsed = mlirOpPassManagerAddPipeline(
      mlirPassManagerGetAsOpPassManager(manager), tirx_string(pipeline), ignore_text, NULL);
  bool succeeded =
      mlirLogicalResultIsSuccess(parsed)
          ? mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, module))
          : tirx_emit_error(mlirOperationGetLocation(module), "bad pipeline: %s", pipeline);
  mlirPassManagerDestroy(manager);
  return succeeded;
}

static __attribute__((noinline)) int
attempt_step(tirx_run *scratch, void (*body)(tirx_run *scratch, void *user_data), void *user_data) {
  switch (setjmp(*scratch->failure)) {
  case 0:
    body(scratch, user_data);
    return 0;
  case TIRX_ARENA_EXHAUSTED:
    return TIRX_ARENA_EXHAUSTED;
  default:
    return 1;
  }
}

void tirx_with_scratch(tirx_run *run, void (*body)(tirx_run *scratch, void *user_data),
                       void *user_data) {
  jmp_buf failure, *outer = run->arena->exhausted;
  tirx_arena arena = {.exhausted = &failure};
  tirx_run scratch = *run;
  scratch.arena = &arena;
  scratch.failure = &failure;
  run->arena->exhausted = &failure;
  int outcome = attempt_step(&scratch, body, user_data);
  run->arena->exhausted = outer;
  tirx_arena_release(&arena);
  if (outcome)
    longjmp(*run->failure, outcome);
}

static void settle_target(tirx_run *run) {
  // The tile dialect checks this too, but bytecode without its ops does not load it.
  int64_t version = tirx_integer(run->module, "tile.version", TIRX_IR_VERSION);
  if (version != TIRX_IR_VERSION)
    tirx_fail(run, run->module, "this IR has version %lld, and this tirx reads version %d",
              (long long)version, TIRX_IR_VERSION);
  const char *asked = tirx_pass_string_option(run->pass, "arch");
  const char *recorded = tirx_text(run->module, "tile.target");
  if (*asked && *recorded && strcmp(asked, recorded) != 0)
    tirx_fail(run, run->module,
              "this IR was lowered for %s, not %s; start again from its source, or drop the arch",
              recorded, asked);
  const char *name = *asked ? asked : recorded;
  run->target = *name ? tirx_target_find(name) : tirx_target_default();
  if (!run->target)
    tirx_fail(run, run->module, "unknown arch '%s'; use sm_100a or sm_90a", name);
  tirx_set_text(run->module, "tile.target", run->target->name);
  tirx_set_integer(run->module, "tile.version", TIRX_IR_VERSION);
}

// Kept apart from the owner of `run`, whose locals a longjmp would leave indeterminate.
static __attribute__((noinline)) bool attempt(tirx_run *run, void (*body)(tirx_run *run)) {
  switch (setjmp(*run->failure)) {
  case 0:
    settle_target(run);
    body(run);
    return true;
  case TIRX_ARENA_EXHAUSTED:
    return tirx_emit_error(mlirOperationGetLocation(run->module), "out of memory");
  default:
    return false;
  }
}

bool tirx_run_pass(tirx_pass *pass, MlirOperation module, void (*body)(tirx_run *run)) {
  jmp_buf failure;
  tirx_arena arena = {.exhausted = &failure};
  tirx_run run = {.pass = pass,
                  .module = module,
                  .context = mlirOperationGetContext(module),
                  .arena = &arena,
                  .failure = &failure};
  bool has_schedules = tirx_mark_schedules(module);
  bool succeeded = attempt(&run, body);
  if (has_schedules && succeeded)
    tirx_unmark_schedules(module);
  tirx_arena_release(&arena);
  return succeeded;
}
