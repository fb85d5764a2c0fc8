#include "files.h"

#include "npy.h"
#include "runtime/error.h"
#include "tools/common/staged_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

static tirx_error *stage_array(const char *path, const tirx_array *array, staged_file *staged) {
  FILE *file = staged_file_open(path, staged);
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
  for (size_t index = 0; index < count; ++index)
    if (!staged_file_finish(&staged[index], !error) && !error)
      error = system_error("write", paths[index]);
  free(staged);
  return error;
}
