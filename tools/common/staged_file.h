// Writes a file beside its destination, so that a failure leaves the destination as it was.
#ifndef TIRX_TOOLS_COMMON_STAGED_FILE_H
#define TIRX_TOOLS_COMMON_STAGED_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
  char destination[PATH_MAX];
  char temporary[PATH_MAX]; // empty if there is nothing to rename
} staged_file;

// The caller closes the stream, and then finishes `out_file`, also if the stream is NULL, which
// sets errno. A link is followed. A device, a pipe or the file that a standard stream goes to is
// written at once.
FILE *staged_file_open(const char *path, staged_file *out_file);

// Replaces the destination if `is_complete`, and otherwise drops what was written. Returns whether
// the file is in place; if not, errno still tells the first failure.
bool staged_file_finish(const staged_file *file, bool is_complete);

#endif
