#include "tools/common/staged_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 }; // As in Linux.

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

// Follows links as far as they lead, which may be to a file that does not exist yet.
static bool follow_links(const char *path, char out_target[PATH_MAX]) {
  char next[PATH_MAX];
  size_t kept = 0;
  for (int hops = 0; hops <= MAX_LINKS; ++hops) {
    if ((size_t)snprintf(out_target + kept, PATH_MAX - kept, "%s", path) >= PATH_MAX - kept) {
      errno = ENAMETOOLONG;
      return false;
    }
    ssize_t length = readlink(out_target, next, sizeof next - 1);
    if (length < 0)
      return true;
    next[length] = '\0';
    path = next;
    const char *slash = strrchr(out_target, '/');
    kept = slash && next[0] != '/' ? (size_t)(slash + 1 - out_target) : 0;
  }
  errno = ELOOP;
  return false;
}

// The standard stream that goes to this file, or NULL.
static FILE *stream_into(const struct stat *file) {
  FILE *streams[] = {stdout, stderr};
  struct stat status;
  for (size_t i = 0; i < sizeof streams / sizeof(FILE *); ++i)
    if (fstat(fileno(streams[i]), &status) == 0 && status.st_dev == file->st_dev &&
        status.st_ino == file->st_ino)
      return streams[i];
  return NULL;
}

FILE *staged_file_open(const char *path, staged_file *out_file) {
  out_file->temporary[0] = '\0';
  struct stat status;
  bool exists = stat(path, &status) == 0;
  if (exists && !S_ISREG(status.st_mode))
    return fopen(path, "wb");
  FILE *stream = exists ? stream_into(&status) : NULL;
  if (stream) { // Replacing the file would lose all else that is printed there.
    int descriptor = fflush(stream) == 0 ? dup(fileno(stream)) : -1;
    return descriptor < 0 ? NULL : fdopen(descriptor, "wb");
  }
  char target[PATH_MAX];
  if (!follow_links(path, target) || (exists && access(target, W_OK) != 0))
    return NULL;
  return open_temporary(out_file, target, exists ? status.st_mode & ACCESSPERMS : new_file_mode());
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
