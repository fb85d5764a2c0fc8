// Assertions for the runtime's tests. A failed one ends the test program.

#ifndef TIRX_TEST_RUNTIME_CHECK_H
#define TIRX_TEST_RUNTIME_CHECK_H

#include "tirx/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                      \
      exit(EXIT_FAILURE);                                                                          \
    }                                                                                              \
  } while (0)

/// Consumes `error`, whose message must contain `expected`, or which must be NULL if that is.
static inline void check_outcome(const char *file, int line, tirx_error *error,
                                 const char *expected) {
  if (expected ? !error || !strstr(tirx_error_message(error), expected) : error != NULL) {
    fprintf(stderr, "%s:%d: expected: %s\ngot: %s\n", file, line, expected ? expected : "success",
            error ? tirx_error_message(error) : "success");
    exit(EXIT_FAILURE);
  }
  tirx_error_destroy(error);
}

#define CHECK_OK(call) check_outcome(__FILE__, __LINE__, call, NULL)
#define CHECK_FAILS(call, expected) check_outcome(__FILE__, __LINE__, call, expected)

/// The caller frees the bytes, which a zero byte follows.
static inline char *read_file(const char *path, size_t *out_size) {
  enum { CAPACITY = 1 << 20 };
  FILE *file = fopen(path, "rb");
  char *bytes = calloc(CAPACITY + 1, 1);
  CHECK(file && bytes);
  *out_size = fread(bytes, 1, CAPACITY, file);
  CHECK(feof(file));
  fclose(file);
  return bytes;
}

#endif
