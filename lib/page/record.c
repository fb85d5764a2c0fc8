// Keeps what the page shows of a module before the next pass changes it.
#include "analysis/memory.h"
#include "ir/ir.h"
#include "page/page.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SHOWN_ELEMENTS = 64 };

static tirx_page_file *file_named(tirx_page *page, const char *name) {
  tirx_page_file *found = tirx_map_get(&page->files_by_name, name);
  if (found)
    return found;
  TIRX_EACH (file, page->files)
    if (!found && tirx_same_file_name((*file)->name, name))
      found = *file;
  if (!found) {
    found = TIRX_NEW(page->arena, tirx_page_file, 1);
    *found = (tirx_page_file){name, page->files.count};
    TIRX_PUSH(page->arena, &page->files, found);
  }
  tirx_map_set(page->arena, &page->files_by_name, name, found);
  return found;
}

tirx_place tirx_page_place(tirx_page *page, tirx_source_line line) {
  if (!line.file || line.line < 1)
    return 0;
  tirx_page_file *file = file_named(page, line.file);
  const void *key = (const void *)(intptr_t)line.line;
  if (!tirx_map_get(&file->places, key)) {
    TIRX_PUSH(page->arena, &page->places, (tirx_page_line){file, line.line});
    tirx_map_set(page->arena, &file->places, key, (const void *)page->places.count);
  }
  return (tirx_place)tirx_map_get(&file->places, key);
}

static tirx_place place_of(tirx_page *page, MlirOperation op) {
  return tirx_page_place(page, tirx_line_of(mlirOperationGetLocation(op)));
}

typedef struct {
  tirx_arena *arena;
  TIRX_LIST(char) text;
} printout;

static void collect(MlirStringRef piece, void *user_data) {
  printout *self = user_data;
  for (size_t i = 0; i < piece.length; ++i)
    TIRX_PUSH(self->arena, &self->text, piece.data[i]);
}

static tirx_lines print_lines(tirx_arena *arena, MlirOperation module, bool with_locations) {
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, with_locations, false);
  mlirOpPrintingFlagsElideLargeElementsAttrs(flags, MAX_SHOWN_ELEMENTS);
  mlirOpPrintingFlagsElideLargeResourceString(flags, MAX_SHOWN_ELEMENTS);
  mlirOpPrintingFlagsAssumeVerified(flags);
  printout printed = {arena};
  mlirOperationPrintWithFlags(module, flags, collect, &printed);
  mlirOpPrintingFlagsDestroy(flags);
  return tirx_split_lines(arena, printed.text.items, printed.text.count);
}

// Gives an op the location "-":PLACE:0.
static MlirWalkResult number_location(MlirOperation op, void *page) {
  mlirOperationSetLocation(op, mlirLocationFileLineColGet(mlirOperationGetContext(op),
                                                          tirx_string("-"), place_of(page, op), 0));
  return MlirWalkResultAdvance;
}

// N of "#locN", which may be left out, and what follows it. -1 if this is no such alias.
static long read_alias(const char *text, const char **out_rest) {
  if (strncmp(text, "#loc", strlen("#loc")) != 0)
    return -1;
  text += strlen("#loc");
  *out_rest = text + strspn(text, "0123456789");
  return *out_rest == text ? 0 : strtol(text, NULL, 10);
}

static tirx_place read_place(const char *location) {
  static const char file[] = "\"-\":";
  return strncmp(location, file, strlen(file)) ? 0 : strtol(location + strlen(file), NULL, 10);
}

// Removes the lines that define aliases of locations, and gives the place of each alias.
static tirx_places take_aliases(tirx_arena *arena, tirx_lines *lines) {
  static const char definition[] = " = loc(";
  tirx_places places = {0};
  intptr_t kept = 0;
  TIRX_EACH (line, *lines) {
    const char *rest;
    long alias = read_alias(*line, &rest);
    if (alias < 0 || strncmp(rest, definition, strlen(definition)) != 0) {
      lines->items[kept++] = *line;
      continue;
    }
    while (places.count <= alias)
      TIRX_PUSH(arena, &places, 0);
    places.items[alias] = read_place(rest + strlen(definition));
  }
  lines->count = kept;
  return places;
}

// -1 unless the line ends with a location.
static tirx_place trailing_place(const char *line, tirx_places aliases) {
  const char *open = strrchr(line, '('), *rest;
  if (!open || open - line < 4 || strncmp(open - 4, " loc", 4) != 0 ||
      strchr(open, ')') != line + strlen(line) - 1)
    return -1;
  long alias = read_alias(open + 1, &rest);
  return alias >= 0 && alias < aliases.count ? aliases.items[alias] : read_place(open + 1);
}

// The C API does not say where an op was printed. So a copy whose locations are numbers is printed
// too, and gives the same lines with a location at the end of each op.
void tirx_page_record_stage(tirx_page *page, const char *name, MlirOperation module) {
  tirx_arena *arena = page->arena;
  tirx_page_stage stage = {name, print_lines(arena, module, false)};
  MlirOperation copy = mlirOperationClone(module);
  mlirOperationWalk(copy, number_location, page, MlirWalkPreOrder);
  tirx_lines located = print_lines(arena, copy, true);
  mlirOperationDestroy(copy);
  take_aliases(arena, &stage.lines);
  tirx_places aliases = take_aliases(arena, &located), by_indent = {0};
  stage.places = TIRX_NEW(arena, tirx_place, stage.lines.count + 1);
  // Backwards, since the first line of an op with regions is indented like its last.
  for (intptr_t i = located.count - 1; i >= 0; --i) {
    intptr_t indent = (intptr_t)strspn(located.items[i], " ");
    while (by_indent.count <= indent)
      TIRX_PUSH(arena, &by_indent, 0);
    tirx_place place = trailing_place(located.items[i], aliases);
    if (place >= 0 && place <= page->places.count)
      by_indent.items[indent] = place;
    if (indent && i < stage.lines.count)
      stage.places[i] = by_indent.items[indent];
  }
  TIRX_PUSH(arena, &page->stages, stage);
}

static void record_layout(tirx_page *page, MlirOperation op, MlirValue value) {
  MlirType type = tirx_type(value);
  if (!(tirx_is_tile(value) || tirx_is_memref(value)) || !tirx_has_layout(type) ||
      !mlirShapedTypeGetRank(type))
    return;
  intptr_t i = 0;
  while (i < page->layouts.count && page->layouts.items[i].type.ptr != type.ptr)
    ++i;
  if (i == page->layouts.count) {
    const char *name = tirx_text(op, "name");
    name = *name ? name : mlirIdentifierStr(mlirOperationGetName(op)).data;
    TIRX_PUSH(page->arena, &page->layouts, (tirx_page_layout){type, name});
  }
  tirx_places *places = &page->layouts.items[i].places;
  tirx_place place = place_of(page, op);
  if (!places->count || places->items[places->count - 1] != place)
    TIRX_PUSH(page->arena, places, place);
}

void tirx_page_record_layouts(tirx_page *page, MlirOperation module) {
  tirx_ops ops = tirx_collect(page->arena, module, NULL);
  TIRX_EACH (op, ops) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); ++i)
      record_layout(page, *op, tirx_operand(*op, i));
    for (intptr_t i = 0; i < mlirOperationGetNumResults(*op); ++i)
      record_layout(page, *op, tirx_result(*op, i));
  }
}
