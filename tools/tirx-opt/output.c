#include "output.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static mode_t new_file_mode(void) {
  mode_t mask = umask(0);
  umask(mask);
  return DEFFILEMODE & ~mask;
}

static bool replace_file(const char *path, mode_t mode, const tirx_bytes *bytes) {
  const char *slash = strrchr(path, '/');
  char temporary[PATH_MAX];
  int length = snprintf(temporary, sizeof temporary, "%.*s.tirx-XXXXXX",
                        slash ? (int)(slash + 1 - path) : 0, path);
  if (length < 0 || (size_t)length >= sizeof temporary) {
    errno = ENAMETOOLONG;
    return false;
  }
  int descriptor = mkstemp(temporary);
  if (descriptor < 0)
    return false;
  (void)fchmod(descriptor, mode); // some file systems have no modes
  if (tirx_bytes_write_and_close(bytes, fdopen(descriptor, "wb")) && rename(temporary, path) == 0)
    return true;
  int error = errno;
  unlink(temporary);
  errno = error;
  return false;
}

bool write_output(const char *path, const tirx_bytes *bytes) {
  if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
    return fwrite(tirx_bytes_text(bytes), 1, bytes->size, stdout) == bytes->size &&
           fflush(stdout) == 0;
  struct stat status;
  if (lstat(path, &status) != 0)
    return replace_file(path, new_file_mode(), bytes);
  // A device, a pipe or a link to nothing yet is written through; a link to a file is followed.
  char target[PATH_MAX];
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !realpath(path, target))
    return tirx_bytes_write_and_close(bytes, fopen(path, "wb"));
  return access(target, W_OK) == 0 && replace_file(target, status.st_mode & ACCESSPERMS, bytes);
}
