#include "conversion/host_writer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tirx_host_print(tirx_host_writer *writer, const char *format, ...) {
  tirx_arena *arena = writer->run->arena;
  va_list arguments;
  va_start(arguments, format);
  size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *piece = TIRX_NEW(arena, char, size);
  va_start(arguments, format);
  vsnprintf(piece, size, format, arguments);
  va_end(arguments);

  if (writer->text.count && writer->text.items[writer->text.count - 1] == '\n')
    for (int column = 0; column < 2 * writer->indentation; ++column)
      TIRX_PUSH(arena, &writer->text, ' ');
  for (; *piece; ++piece)
    TIRX_PUSH(arena, &writer->text, *piece);
}

const char *tirx_host_quote(tirx_host_writer *writer, MlirStringRef text) {
  char *quoted = TIRX_NEW(writer->run->arena, char, 2 * text.length + 3);
  char *end = quoted;
  *end++ = '"';
  for (size_t index = 0; index < text.length; ++index) {
    char c = text.data[index];
    if (c == '"' || c == '\\' || c == '\n')
      *end++ = '\\';
    if (c)
      *end++ = (char)(c == '\n' ? 'n' : c);
  }
  *end = '"';
  return quoted;
}

const char *tirx_host_new_name(tirx_host_writer *writer, const char *stem) {
  return tirx_arena_format(writer->run->arena, "%%%s%d", stem, writer->name_count++);
}

typedef struct memory {
  const tirx_host_scope *scope;
  const void *item;
} memory;

void tirx_host_begin_scope(tirx_host_writer *writer) {
  tirx_host_scope *scope = TIRX_NEW(writer->run->arena, tirx_host_scope, 1);
  scope->parent = writer->scope;
  writer->scope = scope;
  ++writer->indentation;
}

void tirx_host_end_scope(tirx_host_writer *writer) {
  writer->scope->has_ended = true;
  writer->scope = writer->scope->parent;
  --writer->indentation;
}

void tirx_host_remember(tirx_host_writer *writer, const void *key, const void *item) {
  memory *entry = TIRX_NEW(writer->run->arena, memory, 1);
  *entry = (memory){writer->scope, item};
  tirx_map_set(writer->run->arena, &writer->remembered, key, entry);
}

const void *tirx_host_recall(const tirx_host_writer *writer, const void *key) {
  const memory *entry = tirx_map_get(&writer->remembered, key);
  return entry && !(entry->scope && entry->scope->has_ended) ? entry->item : NULL;
}

const char *tirx_term_text(tirx_host_writer *writer, tirx_term term) {
  return term.name ? term.name : tirx_arena_format(writer->run->arena, "%" PRId64, term.constant);
}

static tirx_term define(tirx_host_writer *writer, const char *expression) {
  const void *key = mlirIdentifierGet(writer->run->context, tirx_string(expression)).ptr;
  const char *name = tirx_host_recall(writer, key);
  if (!name) {
    name = tirx_host_new_name(writer, "");
    tirx_host_print(writer, "%s = %s\n", name, expression);
    tirx_host_remember(writer, key, name);
  }
  return (tirx_term){.name = name};
}

/// Folds what views and alignment tests make of static shapes; the runtime computes the rest.
static bool fold(const char *operation, int64_t left, int64_t right, int64_t *out_value) {
  if (strcmp(operation, "add") == 0)
    return !__builtin_add_overflow(left, right, out_value);
  if (strcmp(operation, "mul") == 0)
    return !__builtin_mul_overflow(left, right, out_value);
  if (strcmp(operation, "and") == 0)
    *out_value = left & right;
  else if (strcmp(operation, "max") == 0)
    *out_value = tirx_max(left, right);
  else if (strcmp(operation, "eq") == 0)
    *out_value = left == right;
  else if (strcmp(operation, "lt") == 0)
    *out_value = left < right;
  else if (strcmp(operation, "gt") == 0)
    *out_value = left > right;
  else
    return false;
  return true;
}

static bool is_constant(tirx_term term, int64_t value) {
  return !term.name && term.constant == value;
}

tirx_term tirx_term_apply(tirx_host_writer *writer, const char *operation, tirx_term left,
                          tirx_term right) {
  int64_t value = 0;
  if (!left.name && !right.name && fold(operation, left.constant, right.constant, &value))
    return tirx_term_constant(value);
  bool is_product = strcmp(operation, "mul") == 0;
  if (is_product && (is_constant(left, 0) || is_constant(right, 0)))
    return tirx_term_constant(0);
  if (is_product || strcmp(operation, "add") == 0) {
    if (is_constant(left, is_product))
      return right;
    if (is_constant(right, is_product))
      return left;
  }
  return define(writer,
                tirx_arena_format(writer->run->arena, "%s %s %s", operation,
                                  tirx_term_text(writer, left), tirx_term_text(writer, right)));
}

tirx_term tirx_term_apply_constant(tirx_host_writer *writer, const char *operation, tirx_term left,
                                   int64_t right) {
  return tirx_term_apply(writer, operation, left, tirx_term_constant(right));
}

tirx_term tirx_term_apply_unary(tirx_host_writer *writer, const char *operation,
                                tirx_term operand) {
  return define(writer, tirx_arena_format(writer->run->arena, "%s %s", operation,
                                          tirx_term_text(writer, operand)));
}

tirx_term tirx_term_both(tirx_host_writer *writer, tirx_term left, tirx_term right) {
  if (!left.name)
    return left.constant ? right : left;
  if (!right.name)
    return right.constant ? left : right;
  return tirx_term_apply(writer, "and", left, right);
}

tirx_term tirx_term_either(tirx_host_writer *writer, tirx_term left, tirx_term right) {
  if (!left.name)
    return left.constant ? left : right;
  if (!right.name)
    return right.constant ? right : left;
  return tirx_term_apply(writer, "or", left, right);
}

tirx_term tirx_term_select(tirx_host_writer *writer, tirx_term condition, tirx_term if_true,
                           tirx_term if_false) {
  if (!condition.name)
    return condition.constant ? if_true : if_false;
  const char *true_text = tirx_term_text(writer, if_true);
  const char *false_text = tirx_term_text(writer, if_false);
  if (strcmp(true_text, false_text) == 0)
    return if_true;
  return define(writer, tirx_arena_format(writer->run->arena, "select %s %s %s", condition.name,
                                          true_text, false_text));
}

void tirx_host_check(tirx_host_writer *writer, tirx_term condition, MlirStringRef message) {
  if (condition.name || !condition.constant)
    tirx_host_print(writer, "check %s %s\n", tirx_term_text(writer, condition),
                    tirx_host_quote(writer, message));
}
