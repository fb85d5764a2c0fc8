#include "report/listing.h"

#include <stdlib.h>
#include <string.h>

// What follows `lead` at the start of a line, or NULL.
static const char *after(const char *line, const char *lead) {
  line += strspn(line, " \t");
  return strncmp(line, lead, strlen(lead)) ? NULL : line + strlen(lead);
}

// LLVM escapes a backslash, and writes other odd bytes as three octal digits.
static const char *unquote(tirx_arena *arena, const char *text) {
  char *name = TIRX_NEW(arena, char, strlen(text) + 1), *end = name;
  while (*text && *text != '"') {
    if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
      *end++ = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0'));
      text += 4;
    } else {
      text += *text == '\\' && text[1];
      *end++ = *text++;
    }
  }
  return name;
}

static void read_ptx(tirx_arena *arena, MlirStringRef ptx, tirx_listing *listing) {
  tirx_lines lines = tirx_split_lines(arena, ptx.data, ptx.length);
  const char **files = TIRX_NEW(arena, const char *, lines.count + 1);
  TIRX_EACH (line, lines) {
    const char *rest = after(*line, ".file"), *quote = rest ? strchr(rest, '"') : NULL;
    long number = quote ? strtol(rest, NULL, 10) : 0;
    if (number > 0 && number <= lines.count)
      files[number] = unquote(arena, quote + 1);
  }
  listing->ptx_line_count = (int)lines.count;
  listing->ptx_sources = TIRX_NEW(arena, tirx_source_line, lines.count + 1);
  listing->ptx_roles = TIRX_NEW(arena, const char *, lines.count + 1);
  tirx_source_line current = {0};
  for (intptr_t i = 0; i < lines.count; ++i) {
    char *rest = (char *)after(lines.items[i], ".loc");
    long file = rest ? strtol(rest, &rest, 10) : 0, line = rest ? strtol(rest, NULL, 10) : 0;
    // Line 0 marks what LLVM has made up or merged; it stays with the code before it.
    if (file > 0 && file <= lines.count && line > 0)
      current = (tirx_source_line){files[file], (int)line};
    else if (!strcmp(lines.items[i], "}"))
      current = (tirx_source_line){0};
    listing->ptx_sources[i + 1] = current;
  }
}

// An instruction reads "/*0040*/  @P0 BRA `(.L_x_0) ;".
static void read_instruction(tirx_arena *arena, tirx_sass_line *line) {
  const char *rest = after(line->text, "/*");
  if (!rest || !(rest = strstr(rest, "*/")))
    return;
  rest += strspn(rest, "*/ \t");
  bool is_guarded = *rest == '@';
  rest += is_guarded ? strcspn(rest, " ") : 0;
  rest += strspn(rest, " ");
  line->opcode = tirx_arena_format(arena, "%.*s", (int)strcspn(rest, ". ;"), rest);
  line->leaves = !is_guarded && (after(rest, "BRA `") || after(rest, "BRA.U `") ||
                                 after(rest, "EXIT") || after(rest, "RET"));
}

// Of the first label in the line; 0 if it has none, or too high a one.
static long label_number(const char *line, long count) {
  const char *label = strstr(line, ".L_x_");
  long number = label ? strtol(label + strlen(".L_x_"), NULL, 10) + 1 : 0;
  return number > 0 && number <= count ? number : 0;
}

// Some versions of nvdisasm also label instructions that nothing jumps to, which splits blocks.
static const bool *find_targets(tirx_arena *arena, tirx_lines lines) {
  bool *is_target = TIRX_NEW(arena, bool, lines.count + 1);
  is_target[0] = true;
  TIRX_EACH (line, lines)
    if (after(*line, "/*"))
      is_target[label_number(*line, lines.count)] = true;
  return is_target;
}

tirx_listing tirx_listing_read(tirx_arena *arena, MlirStringRef ptx, MlirStringRef disassembly) {
  tirx_listing listing = {0};
  read_ptx(arena, ptx, &listing);
  tirx_lines lines = tirx_split_lines(arena, disassembly.data, disassembly.length);
  const bool *is_target = find_targets(arena, lines);
  const char *kernel = NULL, *rest;
  long ptx_line = 0;
  bool starts_block = true;
  TIRX_EACH (text, lines) {
    if (after(*text, "//## File") && (rest = strstr(*text, ", line "))) {
      ptx_line = strtol(rest + strlen(", line "), NULL, 10);
      ptx_line = ptx_line > 0 && ptx_line <= listing.ptx_line_count ? ptx_line : 0;
      continue;
    }
    if (after(*text, ".L_x_") && !is_target[label_number(*text, lines.count)])
      continue;
    if ((rest = after(*text, ".text.")))
      kernel = tirx_arena_format(arena, "%.*s", (int)strcspn(rest, ":"), rest);
    tirx_sass_line line = {*text, kernel};
    read_instruction(arena, &line);
    if (line.opcode) {
      line.role = TIRX_COMMON_ROLE;
      line.ptx_line = (int)ptx_line;
      line.source = listing.ptx_sources[ptx_line];
      line.starts_block = starts_block;
    }
    starts_block = !line.opcode || !strcmp(line.opcode, "BRA") || !strcmp(line.opcode, "EXIT");
    TIRX_PUSH(arena, &listing.lines, line);
  }
  return listing;
}

intptr_t tirx_listing_block_end(const tirx_listing *listing, intptr_t first) {
  const tirx_sass_line *lines = listing->lines.items;
  intptr_t end = first + 1;
  while (end < listing->lines.count && lines[end].opcode && !lines[end].starts_block)
    ++end;
  return end;
}

void tirx_listing_write(const tirx_listing *listing, tirx_sources *sources, FILE *out) {
  const tirx_sass_line *last = NULL, *end = listing->lines.items + listing->lines.count;
  TIRX_EACH (line, listing->lines) {
    // Comments go above the label of their instruction.
    bool is_label = !strncmp(line->text, ".L_", 3) && line + 1 < end;
    const tirx_sass_line *next = line + is_label;
    if (next->opcode && next != last) {
      bool is_new_role =
          !last || last->kernel != next->kernel || strcmp(last->role, next->role) != 0;
      if (is_new_role)
        (void)fprintf(out, "\n//===== role %.*s =====\n", (int)strcspn(next->role, "\r\n"),
                      next->role);
      if (next->source.file && (is_new_role || !tirx_same_line(last->source, next->source)))
        (void)fprintf(out, "// %s\n", tirx_quote_source(sources, next->source));
      last = next;
    }
    (void)fprintf(out, "%s\n", line->text);
  }
}
