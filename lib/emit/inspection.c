#include "emit/inspection.h"

#include "emit/assembler.h"
#include "ir/ir.h"

#include <stdlib.h>

bool tirx_stage_is_inspected(tirx_emit_stage stage) {
  return stage == TIRX_EMIT_SASS || stage == TIRX_EMIT_REPORT || stage == TIRX_EMIT_REPORT_JSON ||
         stage == TIRX_EMIT_HTML;
}

// It fails, so that the diagnostic goes on to the other handlers.
static MlirLogicalResult keep_remark(MlirDiagnostic diagnostic, void *remarks) {
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticRemark) {
    MlirLocation location = mlirDiagnosticGetLocation(diagnostic);
    tirx_bytes_append(remarks, &location, sizeof location);
    mlirDiagnosticPrint(diagnostic, tirx_bytes_collect, remarks);
    tirx_bytes_append(remarks, "", 1);
  }
  return mlirLogicalResultFailure();
}

void tirx_inspection_start(tirx_inspection *inspection, const tirx_request *request,
                           MlirOperation module, const char *input_name, MlirStringRef input) {
  *inspection = (tirx_inspection){request, module};
  inspection->sources = (tirx_sources){&inspection->arena, input_name, input};
  inspection->page.arena = &inspection->arena;
  inspection->listener = mlirContextAttachDiagnosticHandler(
      mlirOperationGetContext(module), keep_remark, &inspection->remarks, NULL);
}

static bool fail(const tirx_inspection *inspection, const char *lead, const char *problem) {
  return tirx_emit_error(mlirOperationGetLocation(inspection->module), "%s%s", lead, problem);
}

static bool with_arena(tirx_inspection *inspection, bool (*body)(tirx_inspection *inspection)) {
  jmp_buf exhausted;
  inspection->arena.exhausted = &exhausted;
  bool succeeded;
  if (setjmp(exhausted))
    succeeded = fail(inspection, "", "out of memory");
  else
    succeeded = body(inspection);
  inspection->arena.exhausted = NULL;
  return succeeded;
}

static bool record(tirx_inspection *inspection) {
  tirx_page_record_stage(&inspection->page, inspection->reached, inspection->module);
  if (inspection->reached == tirx_emit_stage_names[TIRX_EMIT_EXPLICIT])
    tirx_page_record_layouts(&inspection->page, inspection->module);
  return true;
}

bool tirx_inspection_record(tirx_inspection *inspection, const char *stage) {
  inspection->reached = stage;
  return inspection->request->stage != TIRX_EMIT_HTML || with_arena(inspection, record);
}

static bool outline(tirx_inspection *inspection) {
  const tirx_bytes *kept = &inspection->remarks;
  tirx_reasons remarks = {0};
  for (size_t at = 0; at < kept->size && !kept->is_incomplete;) {
    MlirLocation location;
    memcpy(&location, kept->data + at, sizeof location);
    at += sizeof location;
    tirx_reason remark = {tirx_line_of(location), tirx_remarked_launch(location)};
    remark.text = tirx_arena_format(&inspection->arena, "%s", kept->data + at);
    at += strlen(remark.text) + 1;
    TIRX_PUSH(&inspection->arena, &remarks, remark);
  }
  inspection->outlines = tirx_outline_kernels(&inspection->arena, inspection->module,
                                              inspection->request->flags.schedule, remarks);
  return true;
}

bool tirx_inspection_outline(tirx_inspection *inspection) {
  return with_arena(inspection, outline);
}

static bool make_report(tirx_inspection *inspection) {
  if (!inspection->code.program)
    return fail(inspection, "", "a report needs a launch plan, and this module has none");
  tirx_report_inputs inputs = {&inspection->code, &inspection->listing, inspection->outlines,
                               tirx_bytes_text(&inspection->assembler_log),
                               inspection->request->flags.assume};
  const char *problem = tirx_report_make(&inspection->arena, &inputs, &inspection->report);
  return !problem || fail(inspection, "--assume: ", problem);
}

static bool write_page(tirx_inspection *inspection) {
  tirx_page_inputs inputs = {tirx_bytes_view(&inspection->ptx), &inspection->listing,
                             &inspection->report, &inspection->sources};
  return tirx_page_write(&inspection->page, &inputs, inspection->stream) ||
         fail(inspection, "", "out of memory");
}

static bool write_inspection(tirx_inspection *inspection) {
  inspection->listing = tirx_listing_read(&inspection->arena, tirx_bytes_view(&inspection->ptx),
                                          tirx_bytes_view(&inspection->disassembly));
  tirx_assign_roles(&inspection->arena, &inspection->code, &inspection->listing);
  tirx_emit_stage stage = inspection->request->stage;
  if (stage != TIRX_EMIT_SASS && !make_report(inspection))
    return false;
  if (stage == TIRX_EMIT_HTML)
    return write_page(inspection);
  if (stage == TIRX_EMIT_SASS)
    tirx_listing_write(&inspection->listing, &inspection->sources, inspection->stream);
  else if (stage == TIRX_EMIT_REPORT)
    tirx_report_write_text(&inspection->report, &inspection->sources, inspection->stream);
  else
    tirx_report_write_json(&inspection->report, inspection->stream);
  return true;
}

bool tirx_inspection_write(tirx_inspection *inspection, const tirx_bytes *runnable,
                           tirx_bytes *output) {
  MlirOperation module = inspection->module;
  if (!tirx_assemble(module, tirx_text(module, "tile.target"), false, &inspection->ptx,
                     &inspection->cubin, &inspection->assembler_log) ||
      !tirx_disassemble(module, &inspection->cubin, &inspection->disassembly))
    return false;
  tirx_code_open(&inspection->code, tirx_bytes_view(runnable));
  inspection->stream = open_memstream(&inspection->written, &inspection->written_size);
  if (inspection->stream && !with_arena(inspection, write_inspection))
    return false;
  if (!inspection->stream || fflush(inspection->stream) || ferror(inspection->stream))
    return fail(inspection, "", "out of memory");
  tirx_bytes_append(output, inspection->written, inspection->written_size);
  return true;
}

void tirx_inspection_release(tirx_inspection *inspection) {
  mlirContextDetachDiagnosticHandler(mlirOperationGetContext(inspection->module),
                                     inspection->listener);
  if (inspection->stream)
    (void)fclose(inspection->stream);
  free(inspection->written);
  tirx_code_close(&inspection->code);
  tirx_bytes *all[] = {&inspection->remarks, &inspection->ptx, &inspection->cubin,
                       &inspection->assembler_log, &inspection->disassembly};
  for (intptr_t i = 0; i < TIRX_COUNT(all); ++i)
    tirx_bytes_release(all[i]);
  tirx_arena_release(&inspection->arena);
}
