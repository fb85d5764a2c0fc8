// Making and passing on the runtime's errors.

#ifndef TIRX_RUNTIME_ERROR_H
#define TIRX_RUNTIME_ERROR_H

#include "tirx/runtime.h"

#include <stdarg.h>

/// None of these returns NULL: without memory they give tirx_error_out_of_memory().
__attribute__((format(printf, 1, 2), returns_nonnull, warn_unused_result)) tirx_error *
tirx_error_format(const char *format, ...);
__attribute__((format(printf, 1, 0), returns_nonnull, warn_unused_result)) tirx_error *
tirx_error_format_list(const char *format, va_list arguments);
__attribute__((returns_nonnull)) tirx_error *tirx_error_out_of_memory(void);

/// Consumes `error` and gives "CONTEXT: MESSAGE". NULL stays NULL.
__attribute__((format(printf, 2, 3), warn_unused_result)) tirx_error *
tirx_error_within(tirx_error *error, const char *context_format, ...);

#define TIRX_RETURN_IF_ERROR(expression)                                                           \
  do {                                                                                             \
    tirx_error *tirx_returned_error = (expression);                                                \
    if (tirx_returned_error)                                                                       \
      return tirx_returned_error;                                                                  \
  } while (0)

#endif
