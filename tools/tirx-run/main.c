#include "run.h"
#include "tools/common/signals.h"

#include <stdio.h>

int main(int count, char **arguments) {
  tame_signals();
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ); // keeps its order with the errors
  return tirx_run_command(count, arguments);
}
