// --emit=sass, report, report-json and html, which need to see a program at several stages.
#ifndef TIRX_EMIT_INSPECTION_H
#define TIRX_EMIT_INSPECTION_H

#include "emit/bytes.h"
#include "emit/request.h"
#include "page/page.h"

typedef struct {
  const tirx_request *request;
  MlirOperation module;
  tirx_arena arena;
  MlirDiagnosticHandlerID listener;
  tirx_bytes remarks; // each is an MlirLocation, and then its text and a zero byte
  tirx_kernel_reports outlines;
  tirx_bytes ptx, cubin, assembler_log, disassembly;
  tirx_code code;
  tirx_sources sources;
  tirx_listing listing;
  tirx_report report;
  tirx_page page;
  const char *reached; // the name of the stage that the module is at
  FILE *stream;        // into the two below
  char *written;
  size_t written_size;
} tirx_inspection;

bool tirx_stage_is_inspected(tirx_emit_stage stage);

// Before any pass. The inspection must not be moved after this.
void tirx_inspection_start(tirx_inspection *inspection, const tirx_request *request,
                           MlirOperation module, const char *input_name, MlirStringRef input);
// Whenever the module has reached a stage that is MLIR.
bool tirx_inspection_record(tirx_inspection *inspection, const char *stage);
// At the explicit stage, unless the input is past it.
bool tirx_inspection_outline(tirx_inspection *inspection);
// Once `ptx` is filled in. `runnable` is the same with its constants attached.
bool tirx_inspection_write(tirx_inspection *inspection, const tirx_bytes *runnable,
                           tirx_bytes *output);
void tirx_inspection_release(tirx_inspection *inspection);

#endif
