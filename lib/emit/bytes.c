#include "emit/bytes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// Ends a read from an endless file, such as /dev/zero.
static const size_t max_file_bytes = (size_t)1 << 31;

// The analyzer does not know that fread's count stays within its buffer.
// NOLINTBEGIN(clang-analyzer-*Taint*,clang-analyzer-*ArrayBound)
void tirx_bytes_append(tirx_bytes *bytes, const void *data, size_t size) {
  if (size == 0 || bytes->is_incomplete)
    return;
  if (bytes->size + size >= bytes->capacity) {
    size_t capacity = 2 * (bytes->size + size);
    char *grown = realloc(bytes->data, capacity);
    if (!grown) {
      bytes->is_incomplete = true;
      return;
    }
    bytes->data = grown;
    bytes->capacity = capacity;
  }
  memcpy(bytes->data + bytes->size, data, size);
  bytes->size += size;
  bytes->data[bytes->size] = '\0';
}
// NOLINTEND(clang-analyzer-*Taint*,clang-analyzer-*ArrayBound)

void tirx_bytes_append_text(tirx_bytes *bytes, const char *text) {
  tirx_bytes_append(bytes, text, strlen(text));
}

void tirx_bytes_collect(MlirStringRef piece, void *bytes) {
  tirx_bytes_append(bytes, piece.data, piece.length);
}

const char *tirx_bytes_text(const tirx_bytes *bytes) { return bytes->data ? bytes->data : ""; }

MlirStringRef tirx_bytes_view(const tirx_bytes *bytes) {
  return mlirStringRefCreate(tirx_bytes_text(bytes), bytes->size);
}

void tirx_bytes_release(tirx_bytes *bytes) {
  free(bytes->data);
  *bytes = (tirx_bytes){0};
}

bool tirx_bytes_read_stream(tirx_bytes *bytes, FILE *stream) {
  char chunk[1 << 14];
  while (!feof(stream) && !ferror(stream)) {
    tirx_bytes_append(bytes, chunk, fread(chunk, 1, sizeof chunk, stream));
    if (bytes->is_incomplete || bytes->size > max_file_bytes) {
      errno = bytes->is_incomplete ? ENOMEM : EFBIG;
      return false;
    }
  }
  return !ferror(stream);
}

// Closes the stream, keeping the errno of an earlier failure.
static bool close_after(bool succeeded, FILE *stream) {
  int earlier = errno;
  bool closed = fclose(stream) == 0;
  if (!succeeded)
    errno = earlier;
  return succeeded && closed;
}

bool tirx_bytes_read_file(tirx_bytes *bytes, const char *path) {
  FILE *stream = fopen(path, "rbe");
  return stream && close_after(tirx_bytes_read_stream(bytes, stream), stream);
}

bool tirx_bytes_write_and_close(const tirx_bytes *bytes, FILE *stream) {
  return stream &&
         close_after(fwrite(tirx_bytes_text(bytes), 1, bytes->size, stream) == bytes->size, stream);
}
