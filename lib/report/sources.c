#include "report/sources.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FILE_BYTES = 64 << 20, MAX_QUOTED_BYTES = 120 };

tirx_lines tirx_split_lines(tirx_arena *arena, const char *text, size_t size) {
  tirx_lines lines = {0};
  char *rest = TIRX_NEW(arena, char, size + 1);
  if (size)
    memcpy(rest, text, size);
  for (char *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
    line[strcspn(line, "\r")] = 0;
    TIRX_PUSH(arena, &lines, line);
  }
  return lines;
}

// A location may name anything, such as a pipe, so only plain files are opened.
static MlirStringRef read_file(tirx_arena *arena, const char *path) {
  struct stat status;
  if (stat(path, &status) || !S_ISREG(status.st_mode) || status.st_size > MAX_FILE_BYTES)
    return (MlirStringRef){"", 0};
  char *text = TIRX_NEW(arena, char, status.st_size + 1);
  FILE *stream = fopen(path, "rbe");
  size_t size = stream ? fread(text, 1, status.st_size, stream) : 0;
  if (stream)
    (void)fclose(stream);
  return (MlirStringRef){text, size};
}

bool tirx_same_file_name(const char *left, const char *right) {
  for (; *left && *right; ++left, ++right)
    if (*left != *right && !(strchr("'\"", *left) && strchr("'\"", *right)))
      return false;
  return *left == *right;
}

tirx_lines tirx_source_lines(tirx_sources *sources, const char *name) {
  TIRX_EACH (file, sources->files)
    if (!strcmp(file->name, name))
      return file->lines;
  bool is_input = sources->input_name && tirx_same_file_name(name, sources->input_name);
  MlirStringRef text = is_input ? sources->input : read_file(sources->arena, name);
  tirx_source_file file = {name};
  if (text.length && !memchr(text.data, 0, text.length))
    file.lines = tirx_split_lines(sources->arena, text.data, text.length);
  TIRX_PUSH(sources->arena, &sources->files, file);
  return file.lines;
}

// Without its indentation. NULL if the file is not text or cannot be read, or has no such line.
static const char *source_text(tirx_sources *sources, tirx_source_line place) {
  tirx_lines lines = place.file ? tirx_source_lines(sources, place.file) : (tirx_lines){0};
  if (place.line < 1 || place.line > lines.count)
    return NULL;
  return lines.items[place.line - 1] + strspn(lines.items[place.line - 1], " \t");
}

const char *tirx_quote_source(tirx_sources *sources, tirx_source_line place) {
  if (!place.file)
    return "(no source line)";
  const char *text = source_text(sources, place), *slash = strrchr(place.file, '/');
  int length = text ? (int)strnlen(text, MAX_QUOTED_BYTES) : 0;
  while (length && (text[length] & 0xc0) == 0x80) // inside a character of UTF-8
    --length;
  char *quoted = tirx_arena_format(sources->arena, "%s:%d%s%.*s%s", slash ? slash + 1 : place.file,
                                   place.line, length ? "  " : "", length, text ? text : "",
                                   text && text[length] ? " ..." : "");
  for (char *letter = quoted; *letter; ++letter)
    if (isascii(*letter) && iscntrl(*letter))
      *letter = ' ';
  return quoted;
}
