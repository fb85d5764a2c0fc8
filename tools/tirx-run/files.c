#include "files.h"

#include "npy.h"
#include "runtime/error.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static tirx_error *system_error(const char *action, const char *path) {
  return tirx_error_format("cannot %s '%s': %s", action, path, strerror(errno));
}

static tirx_error *read_stream(FILE *file, const char *path, char **out_bytes, size_t *out_size) {
  static const size_t max_pipe_bytes = (size_t)4 << 30;
  struct stat status;
  bool is_regular = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
  size_t capacity = (is_regular ? (size_t)status.st_size : 0) + BUFSIZ;
  char *bytes = NULL;
  size_t size = 0;
  for (;; capacity *= 2) {
    char *grown = is_regular || size < max_pipe_bytes ? realloc(bytes, capacity + 1) : NULL;
    if (!grown) {
      free(bytes);
      return tirx_error_format("cannot read '%s': it is too large", path);
    }
    bytes = grown;
    size += fread(bytes + size, 1, capacity - size, file);
    if (ferror(file)) {
      tirx_error *error = system_error("read", path);
      free(bytes);
      return error;
    }
    if (feof(file))
      break;
  }
  bytes[size] = '\0';
  *out_bytes = bytes;
  *out_size = size;
  return NULL;
}

tirx_error *tirx_file_read(const char *path, char **out_bytes, size_t *out_size) {
  if (strcmp(path, "-") == 0)
    return read_stream(stdin, path, out_bytes, out_size);
  FILE *file = fopen(path, "rb");
  if (!file)
    return system_error("read", path);
  tirx_error *error = read_stream(file, path, out_bytes, out_size);
  fclose(file);
  return error;
}

tirx_error *tirx_file_read_array(const char *path, tirx_element_type opaque_element,
                                 tirx_array *out_array) {
  char *bytes = NULL;
  size_t size = 0;
  TIRX_RETURN_IF_ERROR(tirx_file_read(path, &bytes, &size));
  tirx_error *error = tirx_npy_parse(bytes, size, opaque_element, out_array);
  free(bytes);
  return tirx_error_within(error, "cannot read '%s'", path);
}

typedef struct staged_file {
  char destination[PATH_MAX];
  char temporary[PATH_MAX + 16]; ///< empty if there is nothing to rename
} staged_file;

static FILE *open_staged(const char *path, staged_file *staged) {
  struct stat status;
  bool exists = stat(path, &status) == 0;
  if (exists && !S_ISREG(status.st_mode))
    return fopen(path, "wb"); // a pipe or a device, which renaming would replace
  if (exists && access(path, W_OK) != 0)
    return NULL;
  if (!exists || !realpath(path, staged->destination))
    snprintf(staged->destination, sizeof staged->destination, "%s", path);
  snprintf(staged->temporary, sizeof staged->temporary, "%s.XXXXXX", staged->destination);
  int descriptor = mkstemp(staged->temporary);
  if (descriptor < 0) {
    staged->temporary[0] = '\0';
    return NULL;
  }
  mode_t mask = umask(0);
  umask(mask);
  fchmod(descriptor, exists ? status.st_mode & 0777 : 0666 & ~mask);
  return fdopen(descriptor, "wb");
}

static tirx_error *stage_array(const char *path, const tirx_array *array, staged_file *staged) {
  FILE *file = open_staged(path, staged);
  if (!file)
    return system_error("write", path);
  tirx_npy_write(array, file);
  bool has_failed = ferror(file);
  return fclose(file) != 0 || has_failed ? system_error("write", path) : NULL;
}

tirx_error *tirx_file_write_arrays(const char *const *paths, const tirx_array *const *arrays,
                                   size_t count) {
  staged_file *staged = calloc(count + 1, sizeof *staged);
  if (!staged)
    return tirx_error_out_of_memory();
  tirx_error *error = NULL;
  for (size_t index = 0; !error && index < count; ++index)
    error = stage_array(paths[index], arrays[index], &staged[index]);
  for (size_t index = 0; index < count; ++index) {
    if (!staged[index].temporary[0])
      continue;
    if (!error && rename(staged[index].temporary, staged[index].destination) != 0)
      error = system_error("write", paths[index]);
    if (error)
      unlink(staged[index].temporary);
  }
  free(staged);
  return error;
}
