// Runs many tirx-run commands in one CUDA context, whose creation takes longer than most tests.
//
// Each line of input has fields between tabs: the files for the command's output and errors, and
// then its arguments. The answer is a line with the exit status. A failure ends the server, since
// it may have left the context unusable.
#include "tirx/runtime.h"
#include "tools/tirx-run/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FIELDS = 256, MAX_LINE = 1 << 16 };

static int run_line(char *line) {
  char *fields[MAX_FIELDS + 1] = {0};
  int count = 0;
  for (char *field = strtok(line, "\t\n"); field && count < MAX_FIELDS;
       field = strtok(NULL, "\t\n"))
    fields[count++] = field;
  if (count < 2 || !freopen(fields[0], "w", stdout) || !freopen(fields[1], "w", stderr))
    return EXIT_FAILURE;
  int status = tirx_run_command(count - 1, fields + 1);
  return fflush(NULL) ? EXIT_FAILURE : status;
}

int main(void) {
  static char line[MAX_LINE];
  int answers = dup(STDOUT_FILENO), status = EXIT_SUCCESS;
  // Without a GPU, each command reports that for itself.
  tirx_device *held = NULL;
  tirx_error_destroy(tirx_device_create_cuda(0, &held));
  while (status == EXIT_SUCCESS && fgets(line, sizeof line, stdin)) {
    status = run_line(line);
    dprintf(answers, "status %d\n", status);
  }
  tirx_device_destroy(held);
  return EXIT_SUCCESS;
}
