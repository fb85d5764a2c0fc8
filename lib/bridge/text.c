// printf-style forms of the diagnostic, parser and printer calls.
#include "bridge/syntax.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Returns the formatted text, which the caller frees, or NULL if memory ran out.
static char *format_text(const char *format, va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  int length = vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  char *text = length < 0 ? NULL : malloc((size_t)length + 1);
  if (text)
    vsnprintf(text, (size_t)length + 1, format, arguments);
  return text;
}

// Evaluates `use` with `text` bound to the calling function's formatted arguments.
#define WITH_FORMATTED(format, use)                                                                \
  do {                                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    char *owned = format_text(format, arguments);                                                  \
    va_end(arguments);                                                                             \
    const char *text = owned ? owned : (format);                                                   \
    use;                                                                                           \
    free(owned);                                                                                   \
  } while (0)

bool tirx_emit_error(MlirLocation location, const char *format, ...) {
  WITH_FORMATTED(format, tirx_diagnostic_emit(MlirDiagnosticError, location, text, 0, NULL));
  return false;
}

void tirx_emit_warning(MlirLocation location, const char *format, ...) {
  WITH_FORMATTED(format, tirx_diagnostic_emit(MlirDiagnosticWarning, location, text, 0, NULL));
}

void tirx_emit_remark(MlirLocation location, const char *format, ...) {
  WITH_FORMATTED(format, tirx_diagnostic_emit(MlirDiagnosticRemark, location, text, 0, NULL));
}

bool tirx_emit_op_error(MlirOperation op, const char *format, ...) {
  MlirStringRef name = mlirIdentifierStr(mlirOperationGetName(op));
  MlirLocation location = mlirOperationGetLocation(op);
  WITH_FORMATTED(format,
                 tirx_emit_error(location, "'%.*s' op %s", (int)name.length, name.data, text));
  return false;
}

void tirx_parser_error(tirx_parser *parser, const char *format, ...) {
  WITH_FORMATTED(format, tirx_parser_fail(parser, text));
}

void tirx_print_format(tirx_printer *printer, const char *format, ...) {
  WITH_FORMATTED(format, tirx_print_text(printer, text));
}

void tirx_expect_token(tirx_parser *parser, const char *token) {
  if (!tirx_accept_token(parser, token))
    tirx_parser_error(parser, "expected '%s'", token);
}

int64_t tirx_parse_integer(tirx_parser *parser) {
  int64_t value = 0;
  if (tirx_accept_integer(parser, &value))
    return value;
  tirx_parser_fail(parser, "expected an integer");
  return 0;
}

static void append_short(MlirStringRef piece, void *user_data) {
  tirx_short_text *result = user_data;
  size_t used = strlen(result->text);
  size_t room = sizeof result->text - 1 - used;
  if (piece.length > 0)
    memcpy(result->text + used, piece.data, piece.length < room ? piece.length : room);
  if (piece.length > room)
    memset(result->text + sizeof result->text - 4, '.', 3);
}

tirx_short_text tirx_type_text(MlirType type) {
  tirx_short_text result = {{0}};
  mlirTypePrint(type, append_short, &result);
  return result;
}

tirx_short_text tirx_attribute_text(MlirAttribute attribute) {
  tirx_short_text result = {{0}};
  mlirAttributePrint(attribute, append_short, &result);
  return result;
}
