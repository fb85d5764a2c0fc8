#include "emit/source.h"

#include <ctype.h>
#include <string.h>

enum {
  MAX_NESTING = 500,
  MAX_RESULT_DIGITS = 6,
  MAX_SHAPE_LENGTH = 1024,
  MAX_AFFINE_LENGTH = 16384
};
static const char too_deep[] = "brackets are nested more than 500 deep";
static const char huge_result[] = "a result number has more than 6 digits";
static const char long_shape[] = "a shape or a number is longer than 1024 characters";
static const char long_affine[] = "an affine map or set is longer than 16384 characters";
static const char wide_text[] = "this is UTF-16 or UTF-32; save the file as UTF-8";
static const char not_ascii[] = "characters outside ASCII may stand only in comments and between "
                                "quotes, as in @\"name\"; this one may be an invisible space";
static const char bad_array[] = "an array<...> holds integers or floats, such as i64 or f32";

static bool has_at(MlirStringRef text, size_t position, const char *word) {
  return position <= text.length && text.length - position >= strlen(word) &&
         memcmp(text.data + position, word, strlen(word)) == 0;
}

static bool is_at(MlirStringRef text, size_t position, int (*is_kind)(int)) {
  return position < text.length && is_kind((unsigned char)text.data[position]);
}

// MLIR asks a dense array's element type for its width before it checks that there is one. A digit
// begins an LLVM array type, and an alias cannot be judged from here.
static bool opens_bad_array(MlirStringRef text, size_t bracket) {
  static const char *const numeric[] = {"i", "si", "ui", "f", "bf", "tf"};
  size_t start = bracket - strlen("array"), element = bracket + 1;
  if (bracket <= strlen("array") || !has_at(text, start, "array") ||
      !strchr("=[, \t\n", text.data[start - 1]))
    return false;
  while (is_at(text, element, isspace))
    element++;
  for (size_t i = 0; i < sizeof numeric / sizeof *numeric; i++)
    if (has_at(text, element, numeric[i]) && is_at(text, element + strlen(numeric[i]), isdigit))
      return false;
  return is_at(text, element, isalpha);
}

// For `%name#N`, MLIR makes room for N values before it checks that there are as many.
static bool opens_huge_result(MlirStringRef text, size_t hash) {
  size_t digits = 0;
  while (digits <= MAX_RESULT_DIGITS && is_at(text, hash + 1 + digits, isdigit))
    digits++;
  return digits > MAX_RESULT_DIGITS;
}

// MLIR takes quadratic time for a shape, and for an affine expression.
static bool opens_long_shape(MlirStringRef text, size_t start) {
  static const char symbols[] = "0123456789?x";
  if (start > 0 && strchr(symbols, text.data[start - 1]))
    return false;
  size_t end = start;
  while (end < text.length && end - start <= MAX_SHAPE_LENGTH && text.data[end] &&
         strchr(symbols, text.data[end]))
    end++;
  return end - start > MAX_SHAPE_LENGTH;
}

static bool opens_long_affine(MlirStringRef text, size_t start) {
  if (!has_at(text, start, "affine_map<") && !has_at(text, start, "affine_set<"))
    return false;
  for (size_t i = start; i < text.length && i - start <= MAX_AFFINE_LENGTH; i++)
    if (text.data[i] == '>' && text.data[i - 1] != '-' && !has_at(text, i, ">="))
      return false;
  return text.length - start > MAX_AFFINE_LENGTH;
}

// The end of the string or comment that begins at `position`, or else `position`.
static size_t skip_prose(MlirStringRef text, size_t position) {
  bool is_string = text.data[position] == '"';
  if (!is_string && !has_at(text, position, "//"))
    return position;
  for (position++; position < text.length && text.data[position] != '\n'; position++) {
    if (text.data[position] == (is_string ? '"' : '\r'))
      break;
    position += is_string && text.data[position] == '\\';
  }
  return position;
}

static const char *find_hazard(MlirStringRef text, size_t *out_position) {
  if (has_at(text, 0, "\xFF\xFE") || has_at(text, 0, "\xFE\xFF"))
    return wide_text;
  int depth = 0;
  for (size_t i = 0; i < text.length; i = skip_prose(text, i) + 1) {
    char next = text.data[i];
    *out_position = i;
    if (!isascii((unsigned char)next))
      return not_ascii;
    if ((isdigit((unsigned char)next) || next == '?') && opens_long_shape(text, i))
      return long_shape;
    if (next == 'a' && opens_long_affine(text, i))
      return long_affine;
    if (next == '<' && opens_bad_array(text, i))
      return bad_array;
    if (next == '#' && opens_huge_result(text, i))
      return huge_result;
    if (next == '(' || next == '[' || next == '{' || (next == '<' && !has_at(text, i, "<=")))
      depth++;
    else if (next == ')' || next == ']' || next == '}' ||
             (next == '>' && !has_at(text, i - 1, "->")))
      depth -= depth > 0;
    if (depth > MAX_NESTING)
      return too_deep;
  }
  return NULL;
}

bool tirx_source_admit(const char *name, MlirStringRef *source, tirx_bytes *diagnostics) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF", bytecode_magic[] = "ML\xEFR";
  if (has_at(*source, 0, bytecode_magic))
    return true;
  size_t skipped = has_at(*source, 0, byte_order_mark) ? strlen(byte_order_mark) : 0;
  *source = mlirStringRefCreate(source->data + skipped, source->length - skipped);
  size_t position = 0, line = 1, column = 1;
  const char *hazard = find_hazard(*source, &position);
  if (!hazard)
    return true;
  for (size_t i = 0; i < position; i++) {
    line += source->data[i] == '\n';
    column = source->data[i] == '\n' ? 1 : column + 1;
  }
  tirx_short_text message;
  (void)snprintf(message.text, sizeof message.text, ":%zu:%zu: error: %s\n", line, column, hazard);
  tirx_bytes_append_text(diagnostics, name);
  tirx_bytes_append_text(diagnostics, message.text);
  return false;
}
