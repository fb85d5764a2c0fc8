// --emit=html: one page that shows a program at every stage. Its lines are tied together by the
// source line that each came from. All text reaches the page as JSON, which page.js shows as text.
#ifndef TIRX_PAGE_PAGE_H
#define TIRX_PAGE_PAGE_H

#include "report/report.h"

// A source line, as its position in `tirx_page.places` from 1; 0 is none.
typedef intptr_t tirx_place;
typedef TIRX_LIST(tirx_place) tirx_places;

typedef struct {
  const char *name;
  tirx_lines lines;
  tirx_place *places; // of each line
} tirx_page_stage;

typedef struct {
  MlirType type;
  const char *name;   // of the first buffer or op that has it
  tirx_places places; // may repeat
} tirx_page_layout;

typedef struct {
  const char *name;
  intptr_t number;
  tirx_map places; // by line
} tirx_page_file;

typedef struct {
  tirx_page_file *file;
  int line;
} tirx_page_line;

// Starts zeroed but for its arena.
typedef struct {
  tirx_arena *arena;
  TIRX_LIST(tirx_page_file *) files;
  tirx_map files_by_name; // by the address of a name
  TIRX_LIST(tirx_page_line) places;
  TIRX_LIST(tirx_page_stage) stages;
  TIRX_LIST(tirx_page_layout) layouts;
} tirx_page;

tirx_place tirx_page_place(tirx_page *page, tirx_source_line line);
void tirx_page_record_stage(tirx_page *page, const char *name, MlirOperation module);
void tirx_page_record_layouts(tirx_page *page, MlirOperation module);

typedef struct {
  MlirStringRef ptx;
  const tirx_listing *listing;
  const tirx_report *report;
  tirx_sources *sources;
} tirx_page_inputs;

// False if memory ran out.
bool tirx_page_write(tirx_page *page, const tirx_page_inputs *inputs, FILE *out);

#endif
