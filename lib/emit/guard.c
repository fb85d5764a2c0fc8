#include "emit/guard.h"

#include <llvm-c/ErrorHandling.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>

enum { LARGE_STACK_BYTES = 512 << 20 }; // address space only, until it is touched

typedef struct {
  tirx_guarded_work work;
  void *user_data;
  tirx_short_text *reason;
  bool finished;
  jmp_buf escape;
} guarded_call;

// LLVM has one handler for the whole process, and passes it nothing but the reason.
static _Thread_local guarded_call *innermost;

static void escape_fatal_error(const char *reason) {
  if (!innermost) {
    // Only tirx-opt lets MLIR start threads of its own. LLVM ends the process after this.
    (void)fprintf(stderr, "error: %s\n", reason);
    return;
  }
  (void)snprintf(innermost->reason->text, sizeof innermost->reason->text, "%s", reason);
  longjmp(innermost->escape, 1);
}

static void install_handler(void) { LLVMInstallFatalErrorHandler(escape_fatal_error); }

static void *run_guarded(void *argument) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install_handler);
  guarded_call *call = argument, *outer = innermost;
  innermost = call;
  if (setjmp(call->escape) == 0) {
    call->work(call->user_data);
    call->finished = true;
  }
  innermost = outer;
  return NULL;
}

bool tirx_guard(tirx_guarded_work work, void *user_data, tirx_short_text *out_reason) {
  guarded_call call = {work, user_data, out_reason};
  run_guarded(&call);
  return call.finished;
}

bool tirx_guard_on_large_stack(tirx_guarded_work work, void *user_data,
                               tirx_short_text *out_reason) {
  guarded_call call = {work, user_data, out_reason};
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, LARGE_STACK_BYTES);
  if (pthread_create(&thread, &attributes, run_guarded, &call) == 0)
    pthread_join(thread, NULL);
  else
    run_guarded(&call);
  pthread_attr_destroy(&attributes);
  return call.finished;
}
