#include "runtime/plan_reader.h"

#include "runtime/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void tirx_plan_reader_fail(tirx_plan_reader *reader, const char *format, ...) {
  if (reader->error)
    return;
  va_list arguments;
  va_start(arguments, format);
  tirx_error *error = tirx_error_format_list(format, arguments);
  va_end(arguments);
  reader->error = tirx_error_within(error, "launch plan, line %" PRIu32, reader->line);
  reader->word = "";
  reader->word_is_quoted = false;
}

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
static bool is_bracket(char c) { return c == '[' || c == ']'; }
static bool at_line_end(const tirx_plan_reader *reader) {
  return reader->cursor == reader->end || *reader->cursor == '\n';
}
static bool has_word(const tirx_plan_reader *reader) {
  return *reader->word || reader->word_is_quoted;
}

static void copy_quoted(tirx_plan_reader *reader) {
  ++reader->cursor;
  while (!at_line_end(reader) && *reader->cursor != '"') {
    char c = *reader->cursor++;
    if (c == '\\' && !at_line_end(reader)) {
      c = *reader->cursor++;
      if (c == 'n')
        c = '\n';
    }
    *reader->free_words++ = c;
  }
  if (at_line_end(reader))
    tirx_plan_reader_fail(reader, "a string lacks its closing quote");
  else
    ++reader->cursor;
}

static void advance(tirx_plan_reader *reader) {
  reader->word = "";
  reader->word_is_quoted = false;
  while (!at_line_end(reader) && is_blank(*reader->cursor))
    ++reader->cursor;
  if (!at_line_end(reader) && *reader->cursor == '#')
    while (!at_line_end(reader))
      ++reader->cursor;
  if (reader->error || at_line_end(reader))
    return;

  reader->word = reader->free_words;
  if (*reader->cursor == '"') {
    reader->word_is_quoted = true;
    copy_quoted(reader);
  } else if (is_bracket(*reader->cursor)) {
    *reader->free_words++ = *reader->cursor++;
  } else {
    while (!at_line_end(reader) && !is_blank(*reader->cursor) && !is_bracket(*reader->cursor))
      *reader->free_words++ = *reader->cursor++;
  }
  *reader->free_words++ = '\0';
}

tirx_plan_reader tirx_plan_reader_start(const char *text, size_t size, char *words) {
  tirx_plan_reader reader = {.cursor = text, .end = text + size, .free_words = words, .word = ""};
  if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0)
    reader.cursor += 3;
  if (memchr(text, '\0', size))
    reader.error = tirx_error_format("the launch plan is not text: it holds a zero byte");
  return reader;
}

tirx_error *tirx_plan_reader_finish(tirx_plan_reader *reader) {
  free(reader->names);
  return reader->error;
}

bool tirx_plan_reader_next_line(tirx_plan_reader *reader) {
  if (has_word(reader))
    tirx_plan_reader_fail(reader, "expected the end of the line, found '%.80s'", reader->word);
  while (!reader->error && reader->cursor < reader->end) {
    if (reader->line++ > 0)
      ++reader->cursor;
    advance(reader);
    if (has_word(reader))
      return true;
  }
  return false;
}

bool tirx_plan_reader_accept(tirx_plan_reader *reader, const char *word) {
  if (reader->word_is_quoted || strcmp(reader->word, word) != 0)
    return false;
  advance(reader);
  return true;
}

void tirx_plan_reader_expect(tirx_plan_reader *reader, const char *word) {
  if (!tirx_plan_reader_accept(reader, word))
    tirx_plan_reader_fail(reader, "expected '%s', found '%.80s'", word, reader->word);
}

bool tirx_plan_reader_list_continues(tirx_plan_reader *reader) {
  if (!has_word(reader))
    tirx_plan_reader_fail(reader, "a list lacks its closing ']'");
  return !reader->error && !tirx_plan_reader_accept(reader, "]");
}

const char *tirx_plan_reader_word(tirx_plan_reader *reader, const char *what) {
  const char *word = reader->word;
  if (!has_word(reader))
    tirx_plan_reader_fail(reader, "expected %s, found the end of the line", what);
  advance(reader);
  return word;
}

int64_t tirx_plan_reader_integer(tirx_plan_reader *reader, int64_t minimum, int64_t maximum) {
  const char *word = tirx_plan_reader_word(reader, "an integer");
  char *end = NULL;
  errno = 0;
  int64_t value = strtoll(word, &end, 10);
  if (end == word || *end)
    tirx_plan_reader_fail(reader, "expected an integer, found '%.80s'", word);
  else if (errno || value < minimum || value > maximum)
    tirx_plan_reader_fail(reader, "%.80s is not between %" PRId64 " and %" PRId64, word, minimum,
                          maximum);
  return reader->error ? minimum : value;
}

/// The entry that holds the name, or the empty one where it belongs.
static tirx_plan_name *probe(tirx_plan_name *names, size_t capacity, const char *text,
                             size_t length) {
  uint64_t hash = UINT64_C(14695981039346656037); // FNV-1a
  for (size_t index = 0; index < length; ++index)
    hash = (hash ^ (unsigned char)text[index]) * UINT64_C(1099511628211);
  for (;; ++hash) {
    tirx_plan_name *name = &names[hash & (capacity - 1)];
    if (!name->text || (strncmp(name->text, text, length) == 0 && !name->text[length]))
      return name;
  }
}

static bool grow_names(tirx_plan_reader *reader) {
  size_t capacity = reader->name_capacity ? 2 * reader->name_capacity : 128;
  tirx_plan_name *names = calloc(capacity, sizeof *names);
  if (!names)
    return false;
  for (size_t index = 0; index < reader->name_capacity; ++index) {
    tirx_plan_name name = reader->names[index];
    if (name.text)
      *probe(names, capacity, name.text, strlen(name.text)) = name;
  }
  free(reader->names);
  reader->names = names;
  reader->name_capacity = capacity;
  return true;
}

void tirx_plan_reader_define(tirx_plan_reader *reader, tirx_plan_name name) {
  if (reader->error)
    return;
  if (2 * reader->name_count >= reader->name_capacity && !grow_names(reader)) {
    tirx_plan_reader_fail(reader, "out of memory");
    return;
  }
  tirx_plan_name *entry = probe(reader->names, reader->name_capacity, name.text, strlen(name.text));
  if (entry->text) {
    tirx_plan_reader_fail(reader, "'%.80s' is defined twice", name.text);
    return;
  }
  *entry = name;
  ++reader->name_count;
}

const tirx_plan_name *tirx_plan_reader_find(tirx_plan_reader *reader, const char *text,
                                            size_t length) {
  const tirx_plan_name *name =
      reader->names ? probe(reader->names, reader->name_capacity, text, length) : NULL;
  if (!name || !name->text)
    tirx_plan_reader_fail(reader, "'%.80s' is not defined", text);
  return reader->error ? NULL : name;
}
