// A growing run of bytes, and files read into one.
#ifndef TIRX_EMIT_BYTES_H
#define TIRX_EMIT_BYTES_H

#include "bridge/bridge.h"

#include <stdio.h>

// Starts zeroed. A zero byte follows the data, once there is any.
typedef struct {
  char *data;
  size_t size, capacity;
  bool is_incomplete; // memory ran out
} tirx_bytes;

void tirx_bytes_append(tirx_bytes *bytes, const void *data, size_t size);
void tirx_bytes_append_text(tirx_bytes *bytes, const char *text);
// An MlirStringCallback whose user data is a tirx_bytes.
void tirx_bytes_collect(MlirStringRef piece, void *bytes);
const char *tirx_bytes_text(const tirx_bytes *bytes); // never NULL
MlirStringRef tirx_bytes_view(const tirx_bytes *bytes);
void tirx_bytes_release(tirx_bytes *bytes);

// These return false, with errno set, on failure.
bool tirx_bytes_read_stream(tirx_bytes *bytes, FILE *stream);
bool tirx_bytes_read_file(tirx_bytes *bytes, const char *path);
// Writes and closes the stream, which may be the NULL of a failed fopen.
bool tirx_bytes_write_and_close(const tirx_bytes *bytes, FILE *stream);

#endif
