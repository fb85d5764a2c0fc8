#include "runtime/error.h"

#include <stdio.h>
#include <stdlib.h>

struct tirx_error {
  const char *message;
};

static const tirx_error out_of_memory = {"out of memory"};

tirx_error *tirx_error_out_of_memory(void) { return (tirx_error *)&out_of_memory; }

tirx_error *tirx_error_format_list(const char *format, va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  int length = vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  tirx_error *error = length < 0 ? NULL : malloc(sizeof *error + (size_t)length + 1);
  if (!error)
    return tirx_error_out_of_memory();
  char *message = (char *)(error + 1);
  vsnprintf(message, (size_t)length + 1, format, arguments);
  error->message = message;
  return error;
}

tirx_error *tirx_error_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tirx_error *error = tirx_error_format_list(format, arguments);
  va_end(arguments);
  return error;
}

tirx_error *tirx_error_within(tirx_error *error, const char *context_format, ...) {
  if (!error)
    return NULL;
  va_list arguments;
  va_start(arguments, context_format);
  tirx_error *context = tirx_error_format_list(context_format, arguments);
  va_end(arguments);
  tirx_error *joined = tirx_error_format("%s: %s", context->message, error->message);
  tirx_error_destroy(context);
  tirx_error_destroy(error);
  return joined;
}

const char *tirx_error_message(const tirx_error *error) { return error ? error->message : ""; }

void tirx_error_destroy(tirx_error *error) {
  if (error != &out_of_memory)
    free(error);
}
