#include "emit/toolkit.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
  const char *name, *variable;
  const char *in_toolkit; // relative to the root of a toolkit, or of NVIDIA's wheels
  const char *configured, *wheel;
} parts[] = {
    [TIRX_PTXAS] = {"ptxas", "TIRX_PTXAS", "bin/ptxas", TIRX_CONFIGURED_PTXAS, "nvidia-cuda-nvcc"},
    [TIRX_NVDISASM] = {"nvdisasm", "TIRX_NVDISASM", "bin/nvdisasm", TIRX_CONFIGURED_NVDISASM,
                       "nvidia-cuda-nvdisasm"},
    [TIRX_LIBDEVICE] = {"libdevice", "TIRX_LIBDEVICE", "nvvm/libdevice/libdevice.10.bc",
                        TIRX_CONFIGURED_LIBDEVICE, "nvidia-nvvm"},
};

// Empty, and so no file's name, if it would be too long.
static tirx_path join(const char *folder, size_t folder_length, const char *name) {
  tirx_path path;
  int length = snprintf(path.text, sizeof path.text, "%.*s/%s", (int)folder_length, folder, name);
  if (length < 0 || (size_t)length >= sizeof path.text)
    path.text[0] = '\0';
  return path;
}

static tirx_path inside(const char *folder, const char *name) {
  return join(folder, strlen(folder), name);
}

// Links are kept, because a wrapper may go by the name that it is called under.
static bool try_path(tirx_toolkit_part part, const char *path, tirx_path *out_path) {
  struct stat status;
  tirx_path folder = {""};
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
      access(path, part == TIRX_LIBDEVICE ? R_OK : X_OK) != 0 ||
      (*path != '/' && !getcwd(folder.text, sizeof folder.text)))
    return false;
  *out_path = inside(folder.text, path + (*path == '/'));
  return true;
}

static bool try_toolkit(tirx_toolkit_part part, const char *root, tirx_path *out_path) {
  return root && *root && try_path(part, inside(root, parts[part].in_toolkit).text, out_path);
}

static bool try_search_path(tirx_toolkit_part part, tirx_path *out_path) {
  for (const char *folder = getenv("PATH"); folder;) {
    const char *colon = strchr(folder, ':');
    size_t length = colon ? (size_t)(colon - folder) : strlen(folder);
    if (length && try_path(part, join(folder, length, parts[part].name).text, out_path))
      return true;
    folder = colon ? colon + 1 : NULL;
  }
  return false;
}

static bool search(tirx_toolkit_part part, tirx_path *out_path) {
  return (part != TIRX_LIBDEVICE && try_search_path(part, out_path)) ||
         try_toolkit(part, getenv("CUDA_HOME"), out_path) ||
         try_toolkit(part, getenv("CUDA_PATH"), out_path) ||
         try_toolkit(part, "/usr/local/cuda", out_path) ||
         try_path(part, parts[part].configured, out_path);
}

static bool try_beside_ptxas(tirx_toolkit_part part, tirx_path *out_path) {
  const char *chosen = getenv(parts[TIRX_PTXAS].variable);
  tirx_path ptxas, resolved;
  if (!(chosen && try_path(TIRX_PTXAS, chosen, &ptxas)) && !search(TIRX_PTXAS, &ptxas))
    return false;
  if (!realpath(ptxas.text, resolved.text))
    return false;
  size_t folder_length = (size_t)(strrchr(resolved.text, '/') - resolved.text);
  return try_toolkit(part, join(resolved.text, folder_length, "..").text, out_path);
}

bool tirx_toolkit_find(tirx_toolkit_part part, MlirLocation location, tirx_path *out_path) {
  const char *chosen = getenv(parts[part].variable);
  if (chosen && *chosen)
    return try_path(part, chosen, out_path) ||
           tirx_emit_error(location, "%s is '%s', which is not a usable %s", parts[part].variable,
                           chosen, parts[part].name);
  return search(part, out_path) || try_beside_ptxas(part, out_path) ||
         tirx_emit_error(location,
                         "cannot find %s; install the CUDA toolkit or NVIDIA's wheel %s, and put "
                         "its path in %s",
                         parts[part].name, parts[part].wheel, parts[part].variable);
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
  tirx_path input = inside(folder, command->input_name);
  if (!tirx_bytes_write_and_close(command->input, fopen(input.text, "wbe")))
    return tirx_emit_error(location, "cannot write %s: %s", input.text, strerror(errno));
  int status, error = spawn_and_wait(program, command->arguments, folder, &status);
  if (error)
    return tirx_emit_error(location, "cannot run %s: %s", program, strerror(error));
  tirx_bytes_read_file(messages, inside(folder, messages_name).text);
  if (command->output_name)
    tirx_bytes_read_file(messages, inside(folder, printed_name).text);
  if (WIFSIGNALED(status))
    return tirx_emit_error(location, "%s ended by signal %d\n%s", program, WTERMSIG(status),
                           tirx_bytes_text(messages));
  tirx_path result = inside(folder, command->output_name ? command->output_name : printed_name);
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
  tirx_path folder = inside(parent, "tirx-XXXXXX");
  if (!mkdtemp(folder.text))
    return tirx_emit_error(location, "cannot make a folder in %s: %s; set TMPDIR to another place",
                           parent, strerror(errno));
  bool succeeded = run_in(folder.text, program.text, command, location, output, messages);
  const char *files[] = {command->input_name, printed_name, messages_name, command->output_name};
  for (size_t i = 0; i < sizeof files / sizeof *files && files[i]; i++)
    unlink(inside(folder.text, files[i]).text);
  rmdir(folder.text);
  return succeeded;
}
