#include "run.h"
#include "tools/common/signals.h"
#include "tools/library/tools.h"

#include <stdio.h>

int tirx_run_main(int count, char **arguments) {
  tame_signals();
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ); // keeps its order with the errors
  return tirx_run_command(count, arguments);
}
