#include "tools/common/staged_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static mode_t new_file_mode(void) {
  mode_t mask = umask(0);
  umask(mask);
  return DEFFILEMODE & ~mask;
}

// Its name is not made from the destination's, which may be as long as a name can be.
static FILE *open_temporary(staged_file *file, const char *path, mode_t mode) {
  const char *slash = strrchr(path, '/');
  int descriptor = -1;
  errno = ENAMETOOLONG;
  if (snprintf(file->destination, PATH_MAX, "%s", path) < PATH_MAX &&
      snprintf(file->temporary, PATH_MAX, "%.*s.tirx-XXXXXX", slash ? (int)(slash + 1 - path) : 0,
               path) < PATH_MAX)
    descriptor = mkstemp(file->temporary);
  if (descriptor < 0) {
    file->temporary[0] = '\0';
    return NULL;
  }
  (void)fchmod(descriptor, mode); // some file systems have no modes
  return fdopen(descriptor, "wb");
}

FILE *staged_file_open(const char *path, staged_file *out_file) {
  out_file->temporary[0] = '\0';
  struct stat status;
  if (lstat(path, &status) != 0)
    return open_temporary(out_file, path, new_file_mode());
  char target[PATH_MAX];
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !realpath(path, target))
    return fopen(path, "wb");
  if (access(target, W_OK) != 0)
    return NULL;
  return open_temporary(out_file, target, status.st_mode & ACCESSPERMS);
}

bool staged_file_finish(const staged_file *file, bool is_complete) {
  if (!file->temporary[0])
    return is_complete;
  if (is_complete && rename(file->temporary, file->destination) == 0)
    return true;
  int error = errno;
  unlink(file->temporary);
  errno = error;
  return false;
}
