#include "emit/ptx_parts.h"

#include <stdlib.h>
#include <string.h>

static const char location_lead[] = "\t.loc\t", file_lead[] = "\t.file\t";

static bool starts_with(const char *text, const char *lead) {
  return !strncmp(text, lead, strlen(lead));
}

static size_t line_length(const char *line) {
  size_t length = strcspn(line, "\n");
  return length + (line[length] == '\n');
}

// Appends the line unless `lines` has it already. Returns its number there, from 1.
static long include_line(tirx_bytes *lines, const char *line) {
  size_t length = line_length(line);
  long number = 1;
  for (const char *known = tirx_bytes_text(lines); *known; known += line_length(known), ++number)
    if (!strncmp(known, line, length))
      return number;
  tirx_bytes_append(lines, line, length);
  return number;
}

static void append_number(tirx_bytes *text, const char *lead, long number) {
  char digits[sizeof "-9223372036854775808"];
  (void)snprintf(digits, sizeof digits, "%ld", number);
  tirx_bytes_append_text(text, lead);
  tirx_bytes_append_text(text, digits);
}

typedef struct {
  tirx_bytes declarations, kernels, sections;
  tirx_bytes files; // What follows the number in each .file directive.
} joined_ptx;

// Each part numbers the source files that it names from 1, in its last lines.
static long renumber_file(joined_ptx *joined, const char *trailer, long number) {
  for (const char *line = trailer; *line; line += line_length(line)) {
    char *name;
    if (starts_with(line, file_lead) && strtol(line + strlen(file_lead), &name, 10) == number)
      return include_line(&joined->files, name);
  }
  return number;
}

static void add_part(joined_ptx *joined, const char *text) {
  const char *line = text, *trailer = text;
  for (; *line; line += line_length(line))
    if (starts_with(line, "}\n"))
      trailer = line + line_length(line);
  bool is_first = !joined->declarations.size;
  for (line = text; line < trailer && !starts_with(line, ".visible .entry ");
       line += line_length(line))
    if (is_first)
      tirx_bytes_append(&joined->declarations, line, line_length(line));
    else if (*line == '.')
      include_line(&joined->declarations, line);
  for (; line < trailer; line += line_length(line)) {
    const char *rest = line;
    if (starts_with(line, location_lead)) {
      long file = strtol(line + strlen(location_lead), (char **)&rest, 10);
      append_number(&joined->kernels, location_lead, renumber_file(joined, trailer, file));
    }
    tirx_bytes_append(&joined->kernels, rest, line_length(rest));
  }
  for (; *line; line += line_length(line))
    if (!starts_with(line, file_lead))
      include_line(&joined->sections, line);
}

void tirx_join_ptx(intptr_t count, const tirx_bytes *parts, tirx_bytes *output) {
  joined_ptx joined = {0};
  for (intptr_t i = 0; i < count; ++i)
    add_part(&joined, tirx_bytes_text(&parts[i]));
  tirx_bytes *pieces[] = {&joined.declarations, &joined.kernels, &joined.sections};
  for (size_t i = 0; i < sizeof pieces / sizeof *pieces; ++i) {
    tirx_bytes_collect(tirx_bytes_view(pieces[i]), output);
    output->is_incomplete |= pieces[i]->is_incomplete;
    tirx_bytes_release(pieces[i]);
  }
  long number = 1;
  for (const char *name = tirx_bytes_text(&joined.files); *name; name += line_length(name)) {
    append_number(output, file_lead, number++);
    tirx_bytes_append(output, name, line_length(name));
  }
  output->is_incomplete |= joined.files.is_incomplete;
  tirx_bytes_release(&joined.files);
}
