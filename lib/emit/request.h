// What the compiler's flags ask for, checked and turned into the options of each pass.
#ifndef TIRX_EMIT_REQUEST_H
#define TIRX_EMIT_REQUEST_H

#include "dialects/tile/choices.h"

typedef enum {
  TIRX_EMIT_TILE,
  TIRX_EMIT_PLACED,
  TIRX_EMIT_PIPELINED,
  TIRX_EMIT_SPECIALIZED,
  TIRX_EMIT_EXPLICIT,
  TIRX_EMIT_NVVM, // the last one that is MLIR
  TIRX_EMIT_LLVM,
  TIRX_EMIT_PTX,
  TIRX_EMIT_CUBIN,
  TIRX_EMIT_SASS,
  TIRX_EMIT_HEADER,
  TIRX_EMIT_SCHEDULES,
  TIRX_EMIT_REPORT,
  TIRX_EMIT_REPORT_JSON,
  TIRX_EMIT_HTML,
  TIRX_EMIT_COUNT,
} tirx_emit_stage;

extern const char *const tirx_emit_stage_names[TIRX_EMIT_COUNT];

// Each is NULL if it was not given. The strings must outlive the request.
typedef struct {
  const char *emit, *arch, *default_arch, *entry, *schedule, *remarks, *assume;
} tirx_request_flags;

enum { TIRX_PASS_COUNT = 12 };

// It points into itself, so it must not be moved.
typedef struct {
  tirx_request_flags flags;
  tirx_emit_stage stage;
  // Copies of the passes in pipeline order, whose options default to what the flags say.
  tirx_pass_def passes[TIRX_PASS_COUNT];
  tirx_emit_stage pass_stages[TIRX_PASS_COUNT];
  tirx_choices choices;
} tirx_request;

// A request for a cubin, with every choice left to the compiler.
void tirx_request_initialize(tirx_request *request);

// Returns false, with a message, if a flag is wrong.
bool tirx_request_apply(tirx_request *request, const tirx_request_flags *flags,
                        tirx_short_text *out_problem);

#endif
