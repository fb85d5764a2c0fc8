// nvdisasm's listing, with the PTX line, the source line and the role of each instruction.
#ifndef TIRX_REPORT_LISTING_H
#define TIRX_REPORT_LISTING_H

#include "report/sources.h"

#include <stdio.h>

// The role of code that stands outside all roles.
#define TIRX_COMMON_ROLE "all"

typedef struct {
  const char *text;
  const char *kernel; // NULL before the first
  // The rest is only of instructions.
  const char *opcode; // without its modifiers
  const char *role;
  int ptx_line; // 0 if unknown
  tirx_source_line source;
  bool starts_block;
  bool leaves; // the next instruction never follows it
} tirx_sass_line;

typedef struct {
  TIRX_LIST(tirx_sass_line) lines;
  int ptx_line_count;
  tirx_source_line *ptx_sources; // by line, from 1
  const char **ptx_roles;        // likewise; NULL outside roles
} tirx_listing;

// `disassembly` has nvdisasm's notes of PTX lines. Everything starts in the common role.
tirx_listing tirx_listing_read(tirx_arena *arena, MlirStringRef ptx, MlirStringRef disassembly);

// The position after the last line of the basic block that starts at `first`.
intptr_t tirx_listing_block_end(const tirx_listing *listing, intptr_t first);

// In the order of addresses, with a comment wherever the role or the source line changes.
void tirx_listing_write(const tirx_listing *listing, tirx_sources *sources, FILE *out);

#endif
