// The text of source lines: from the input in memory, or from the files that its locations name.
#ifndef TIRX_REPORT_SOURCES_H
#define TIRX_REPORT_SOURCES_H

#include "ir/arena.h"
#include "ir/locations.h"

typedef TIRX_LIST(char *) tirx_lines;

typedef struct {
  const char *name;
  tirx_lines lines;
} tirx_source_file;

typedef struct {
  tirx_arena *arena;
  const char *input_name;
  MlirStringRef input;
  TIRX_LIST(tirx_source_file) files; // that have been asked for
} tirx_sources;

// Copies of the text's lines, without their ends.
tirx_lines tirx_split_lines(tirx_arena *arena, const char *text, size_t size);

// PTX has ' in place of " in a file's name, so the two count as one.
bool tirx_same_file_name(const char *left, const char *right);
// None if the file is not text or cannot be read.
tirx_lines tirx_source_lines(tirx_sources *sources, const char *name);
// "name:line  text" for a listing: without the folder or control characters, and cut if long.
const char *tirx_quote_source(tirx_sources *sources, tirx_source_line place);

#endif
