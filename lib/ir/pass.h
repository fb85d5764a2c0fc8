// What one run of a pass has at hand, and how it fails.
//
// `tirx_fail` does not return: it unwinds to `tirx_run_pass`. Nothing leaks, because scratch memory
// is in the arena and builders insert each op as they create it. So never call it from a callback
// that MLIR's C++ code has called; walk with `tirx_collect` instead.
#ifndef TIRX_IR_PASS_H
#define TIRX_IR_PASS_H

#include "ir/ir.h"
#include "ir/locations.h"
#include "target/target.h"

// The version of the IR that the passes read and write, recorded on the module.
enum { TIRX_IR_VERSION = 1 };

typedef struct {
  tirx_pass *pass;
  MlirOperation module;
  MlirContext context;
  const tirx_target *target;
  tirx_arena *arena;
  jmp_buf *failure;
} tirx_run;

// Every pass lists this option.
#define TIRX_ARCH_OPTION                                                                           \
  {"arch", TIRX_OPTION_STRING, "sm_100a or sm_90a. Default: the module's target, else sm_100a."}

// Settles the target, records it on the module, and runs `body`.
bool tirx_run_pass(tirx_pass *pass, MlirOperation module, void (*body)(tirx_run *run));

// Emits an error at `op` and abandons the pass.
_Noreturn void tirx_fail(tirx_run *run, MlirOperation op, const char *format, ...) TIRX_PRINTF(3);
// Abandons the pass after an error that has been emitted already.
_Noreturn void tirx_abandon(tirx_run *run);
// Runs `body` with an arena that is released when it returns, for one of many similar steps.
void tirx_with_scratch(tirx_run *run, void (*body)(tirx_run *scratch, void *user_data),
                       void *user_data);
// Runs upstream passes on the module, and abandons the pass if they fail.
void tirx_run_upstream(tirx_run *run, const char *pipeline);

// Runs upstream conversions on a module that has been verified, and does not verify it after each:
// at the level of threads that would take as long as they do.
bool tirx_run_conversions(MlirOperation module, const char *pipeline);

#endif
