#include "tools/common/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void report_crash(int signal_number) {
  static const char message[] = ": internal error: it crashed; please report this with its input\n";
  (void)signal_number;
  (void)!write(STDERR_FILENO, program_invocation_short_name, strlen(program_invocation_short_name));
  (void)!write(STDERR_FILENO, message, sizeof message - 1);
  _exit(EXIT_FAILURE);
}

// A sanitizer's own stack and handlers stay in place.
void tame_signals(void) {
  (void)signal(SIGPIPE, SIG_IGN);
  (void)signal(SIGXFSZ, SIG_IGN);

  static char handler_stack[1 << 16];
  stack_t present_stack;
  if (sigaltstack(NULL, &present_stack) == 0 && (present_stack.ss_flags & SS_DISABLE))
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);

  const struct sigaction action = {.sa_handler = report_crash, .sa_flags = SA_ONSTACK};
  const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
  for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) {
    struct sigaction present;
    if (sigaction(crashes[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
      sigaction(crashes[i], &action, NULL);
  }
}
