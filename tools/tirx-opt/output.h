#ifndef TIRX_OPT_OUTPUT_H
#define TIRX_OPT_OUTPUT_H

#include "emit/bytes.h"

// Writes to `path`, or for "-" to the standard output. A regular file is replaced whole or not at
// all. Returns false, with errno set, on failure.
bool write_output(const char *path, const tirx_bytes *bytes);

#endif
