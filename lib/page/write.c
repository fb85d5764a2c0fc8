// Writes the page's frame around its data, whose form page.js describes.
#include "analysis/memory.h"
#include "ir/ir.h"
#include "page/page.h"
#include "report/layout_picture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

extern const char tirx_page_head[], tirx_page_tail[];

enum { MAX_LINE_BYTES = 1000, CONTEXT_LINES = 5, MAX_PICTURES = 32, PICTURE_CELLS = 512 };

typedef struct {
  tirx_page *page;
  const tirx_page_inputs *inputs;
  FILE *out;
  FILE *scratch; // for what is printed first and then quoted
  char *scratch_text;
  size_t scratch_size;
} writer;

// Without "<", no text can end the script element that holds it.
static void quote(writer *self, const char *text) { tirx_json_quote(self->out, text, "<"); }

static void quote_scratch(writer *self) {
  fputc(0, self->scratch);
  quote(self, fflush(self->scratch) ? "" : self->scratch_text);
  (void)fseek(self->scratch, 0, SEEK_SET);
}

static void write_row(writer *self, bool is_first, const char *text, tirx_place place,
                      intptr_t number) {
  if (strlen(text) > MAX_LINE_BYTES)
    text = tirx_arena_format(self->page->arena, "%.*s ...", MAX_LINE_BYTES, text);
  fputs(is_first ? "[" : ",\n[", self->out);
  quote(self, text);
  fprintf(self->out, ",%" PRIdPTR ",%" PRIdPTR "]", place, number);
}

static void begin_item(writer *self, bool is_first, const char *name) {
  fputs(is_first ? "{\"name\":" : ",\n{\"name\":", self->out);
  quote(self, name);
}

static void write_stages(writer *self) {
  TIRX_EACH (stage, self->page->stages) {
    begin_item(self, stage == self->page->stages.items, stage->name);
    fputs(",\"rows\":[", self->out);
    for (intptr_t i = 0; i < stage->lines.count; ++i)
      write_row(self, !i, stage->lines.items[i], stage->places[i], i + 1);
    fputs("]}", self->out);
  }
}

// Directives, labels and comments come from no source line.
static bool is_instruction(const char *line) {
  line += strspn(line, " \t");
  return *line && !strchr("./$})", *line);
}

static void write_ptx(writer *self) {
  MlirStringRef ptx = self->inputs->ptx;
  tirx_lines lines = tirx_split_lines(self->page->arena, ptx.data, ptx.length);
  bool is_first = true;
  for (intptr_t i = 0; i < lines.count; ++i) {
    const char *line = lines.items[i];
    if (!*line || !strncmp(line, "\t.loc\t", strlen("\t.loc\t")))
      continue;
    tirx_source_line source = self->inputs->listing->ptx_sources[i + 1];
    write_row(self, is_first, line, is_instruction(line) ? tirx_page_place(self->page, source) : 0,
              i + 1);
    is_first = false;
  }
}

static void write_sass(writer *self) {
  const tirx_sass_line *last = NULL;
  write_row(self, true, "// Numbered by the PTX line that each instruction came from.", 0, 0);
  TIRX_EACH (line, self->inputs->listing->lines) {
    if (!line->opcode) {
      if (last && !strncmp(line->text, ".L_", strlen(".L_")))
        write_row(self, false, line->text, 0, 0);
      continue;
    }
    if (!last || last->kernel != line->kernel || strcmp(last->role, line->role) != 0)
      write_row(self, false,
                tirx_arena_format(self->page->arena, "// %s, role %s",
                                  line->kernel ? line->kernel : "", line->role),
                0, 0);
    write_row(self, false, line->text, tirx_page_place(self->page, line->source), line->ptx_line);
    last = line;
  }
}

static void write_faults(writer *self) {
  bool is_first = true;
  TIRX_EACH (kernel, self->inputs->report->kernels)
    TIRX_EACH (access, kernel->accesses) {
      if (access->cost <= access->ideal)
        continue;
      begin_item(self, is_first, access->is_shared ? "bank conflicts" : "uncoalesced");
      fprintf(self->out, ",\"place\":%" PRIdPTR ",\"cost\":%.0f,\"ideal\":%.0f}",
              tirx_page_place(self->page, access->source), access->cost, access->ideal);
      is_first = false;
    }
}

static void print_piece(MlirStringRef piece, void *stream) {
  (void)fwrite(piece.data, 1, piece.length, stream);
}

static void write_layouts(writer *self) {
  TIRX_EACH (layout, self->page->layouts) {
    intptr_t number = layout - self->page->layouts.items;
    begin_item(self, !number, layout->name);
    fputs(",\"type\":", self->out);
    mlirTypePrint(layout->type, print_piece, self->scratch);
    quote_scratch(self);
    fputs(",\"svg\":", self->out);
    tirx_layout_picture picture = {tirx_layout_of(layout->type), tirx_shape_of(layout->type),
                                   tirx_element_bytes(layout->type)};
    picture.max_rows = tirx_layout_uses_axis(&picture.layout, TIRX_AXIS_MEMORY) ? 8 : 16;
    picture.max_columns = PICTURE_CELLS / picture.max_rows;
    if (number < MAX_PICTURES)
      tirx_picture_write_svg(&picture, self->scratch);
    quote_scratch(self);
    fputs(",\"places\":[", self->out);
    TIRX_EACH (place, layout->places)
      fprintf(self->out, "%s%" PRIdPTR, place == layout->places.items ? "" : ",", *place);
    fputs("]}", self->out);
  }
}

// A page gets passed around, so of a file other than the input it holds only what is near the
// lines that locations name. A line that cannot be read is there without its text.
static void write_file(writer *self, const tirx_page_file *file) {
  tirx_sources *sources = self->inputs->sources;
  tirx_lines lines = tirx_source_lines(sources, file->name);
  tirx_place *places = TIRX_NEW(self->page->arena, tirx_place, lines.count + 1);
  bool *is_near = TIRX_NEW(self->page->arena, bool, lines.count + CONTEXT_LINES + 1);
  bool is_input = sources->input_name && !strcmp(file->name, sources->input_name), is_first = true;
  begin_item(self, !file->number, file->name);
  fputs(",\"rows\":[", self->out);
  TIRX_EACH (named, self->page->places) {
    tirx_place place = named - self->page->places.items + 1;
    if (named->file == file && named->line > lines.count) {
      write_row(self, is_first, "(this line could not be read)", place, named->line);
      is_first = false;
    } else if (named->file == file) {
      places[named->line] = place;
      for (int near = named->line + CONTEXT_LINES; near > 0 && near >= named->line - CONTEXT_LINES;
           --near)
        is_near[near] = true;
    }
  }
  for (intptr_t line = 1; line <= lines.count; ++line)
    if (is_input || is_near[line]) {
      write_row(self, is_first, lines.items[line - 1], places[line], line);
      is_first = false;
    }
  fputs("]}", self->out);
}

static void write_files(writer *self) {
  TIRX_EACH (file, self->page->files)
    write_file(self, *file);
}

bool tirx_page_write(tirx_page *page, const tirx_page_inputs *inputs, FILE *out) {
  static const struct {
    const char *key;
    void (*write)(writer *self);
  } lists[] = {
      {"stages", write_stages}, {"ptx", write_ptx},         {"sass", write_sass},
      {"faults", write_faults}, {"layouts", write_layouts}, {"files", write_files},
  }; // The files are last, when all their places are known.
  writer self = {page, inputs, out};
  self.scratch = open_memstream(&self.scratch_text, &self.scratch_size);
  if (!self.scratch)
    return false;
  fputs(tirx_page_head, out);
  begin_item(&self, true, inputs->report->entry);
  fputs(",\"arch\":", out);
  quote(&self, inputs->report->target->name);
  fputs(",\"report\":", out);
  tirx_report_write_text(inputs->report, inputs->sources, self.scratch);
  quote_scratch(&self);
  for (intptr_t i = 0; i < TIRX_COUNT(lists); ++i) {
    fprintf(out, ",\n\"%s\":[", lists[i].key);
    lists[i].write(&self);
    fputc(']', out);
  }
  fprintf(out, "}%s", tirx_page_tail);
  bool succeeded = !ferror(self.scratch);
  succeeded &= !fclose(self.scratch);
  free(self.scratch_text);
  return succeeded;
}
