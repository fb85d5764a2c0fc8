#include "emit/toolkit.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

bool tirx_toolkit_find(tirx_toolkit_part part, MlirLocation location, tirx_path *out_path) {
  if (tirx_toolkit_search(part, out_path))
    return true;
  const tirx_toolkit_facts *facts = &tirx_toolkit_parts[part];
  const char *chosen = getenv(facts->variable);
  if (chosen && *chosen)
    return tirx_emit_error(location, "%s is '%s', which is not a usable %s", facts->variable,
                           chosen, facts->name);
  return tirx_emit_error(location,
                         "cannot find %s; install the CUDA toolkit or NVIDIA's wheel %s, and put "
                         "its path in %s",
                         facts->name, facts->wheel, facts->variable);
}

enum { MAX_ARGUMENTS = 16 };
static const char printed_name[] = "stdout", messages_name[] = "stderr";

// Returns 0, or the number of the error that kept the program from running.
static int spawn_and_wait(const char *program, const char *const *arguments, const char *folder,
                          int *out_status) {
  const char *words[MAX_ARGUMENTS + 2] = {program};
  for (int i = 0; i < MAX_ARGUMENTS && arguments[i]; i++)
    words[i + 1] = arguments[i];
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error)
    return error;
  const int writing = O_WRONLY | O_CREAT, mode = S_IRUSR | S_IWUSR;
  pid_t child;
  if (posix_spawn_file_actions_addchdir_np(&actions, folder) ||
      posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
      posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, printed_name, writing, mode) ||
      posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, messages_name, writing, mode))
    error = ENOMEM;
  else
    error = posix_spawn(&child, program, &actions, NULL, (char *const *)words, environ);
  posix_spawn_file_actions_destroy(&actions);
  // A host that ignores SIGCHLD gets no status; a missing output then tells of a failure.
  *out_status = 0;
  while (!error && waitpid(child, out_status, 0) < 0 && errno != ECHILD)
    error = errno == EINTR ? 0 : errno;
  return error;
}

static bool run_in(const char *folder, const char *program, const tirx_toolkit_command *command,
                   MlirLocation location, tirx_bytes *output, tirx_bytes *messages) {
  tirx_path input = tirx_path_inside(folder, command->input_name);
  if (!tirx_bytes_write_and_close(command->input, fopen(input.text, "wbe")))
    return tirx_emit_error(location, "cannot write %s: %s", input.text, strerror(errno));
  int status, error = spawn_and_wait(program, command->arguments, folder, &status);
  if (error)
    return tirx_emit_error(location, "cannot run %s: %s", program, strerror(error));
  tirx_bytes_read_file(messages, tirx_path_inside(folder, messages_name).text);
  if (command->output_name)
    tirx_bytes_read_file(messages, tirx_path_inside(folder, printed_name).text);
  if (WIFSIGNALED(status))
    return tirx_emit_error(location, "%s ended by signal %d\n%s", program, WTERMSIG(status),
                           tirx_bytes_text(messages));
  tirx_path result =
      tirx_path_inside(folder, command->output_name ? command->output_name : printed_name);
  if (WEXITSTATUS(status) != 0 || !tirx_bytes_read_file(output, result.text))
    return tirx_emit_error(location, "%s failed\n%s", program, tirx_bytes_text(messages));
  return true;
}

bool tirx_toolkit_run(const tirx_toolkit_command *command, MlirLocation location,
                      tirx_bytes *output, tirx_bytes *messages) {
  tirx_path program;
  if (!tirx_toolkit_find(command->program, location, &program))
    return false;
  const char *parent = getenv("TMPDIR");
  parent = parent && *parent ? parent : "/tmp";
  tirx_path folder = tirx_path_inside(parent, "tirx-XXXXXX");
  if (!mkdtemp(folder.text))
    return tirx_emit_error(location, "cannot make a folder in %s: %s; set TMPDIR to another place",
                           parent, strerror(errno));
  bool succeeded = run_in(folder.text, program.text, command, location, output, messages);
  const char *files[] = {command->input_name, printed_name, messages_name, command->output_name};
  for (size_t i = 0; i < sizeof files / sizeof *files && files[i]; i++)
    unlink(tirx_path_inside(folder.text, files[i]).text);
  rmdir(folder.text);
  return succeeded;
}
