#include "emit/driver.h"

#include "emit/assembler.h"
#include "emit/backend.h"
#include "ir/pass.h"

#include <pthread.h>
#include <string.h>

enum { MAX_NESTING = 500 };

static void start_up(void) {
  tirx_upstream_register_passes();
  tirx_backend_start_up();
}

void tirx_driver_start_up(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_up);
}

static bool starts_with(MlirStringRef source, const char *prefix) {
  return source.length >= strlen(prefix) && memcmp(source.data, prefix, strlen(prefix)) == 0;
}

// The position of the first bracket past the limit, outside strings and comments; else the length.
static size_t find_excess_nesting(MlirStringRef text) {
  int depth = 0;
  char previous = '\0', closer = '\0';
  for (size_t i = 0; i < text.length; previous = text.data[i++]) {
    char next = text.data[i];
    if (closer == '"' && next == '\\' && i + 1 < text.length)
      i++;
    else if (closer)
      closer = next == closer || next == '\n' ? '\0' : closer;
    else if (next == '"' || (next == '/' && previous == '/'))
      closer = next == '"' ? '"' : '\n';
    else if (next == '(' || next == '[' || next == '{' || next == '<')
      depth++;
    else if (next == ')' || next == ']' || next == '}' || (next == '>' && previous != '-') ||
             (next == '=' && previous == '<'))
      depth -= depth > 0;
    if (depth > MAX_NESTING)
      return i;
  }
  return text.length;
}

bool tirx_driver_admit_source(const char *name, MlirStringRef *source, tirx_bytes *diagnostics) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF", bytecode_magic[] = "ML\xEFR";
  if (starts_with(*source, bytecode_magic))
    return true;
  size_t skipped = starts_with(*source, byte_order_mark) ? strlen(byte_order_mark) : 0;
  *source = mlirStringRefCreate(source->data + skipped, source->length - skipped);
  size_t excess = find_excess_nesting(*source), line = 1, column = 1;
  if (excess == source->length)
    return true;
  for (size_t i = 0; i < excess; i++) {
    line += source->data[i] == '\n';
    column = source->data[i] == '\n' ? 1 : column + 1;
  }
  tirx_short_text message;
  (void)snprintf(message.text, sizeof message.text,
                 ":%zu:%zu: error: brackets are nested more than %d deep\n", line, column,
                 MAX_NESTING);
  tirx_bytes_append_text(diagnostics, name);
  tirx_bytes_append_text(diagnostics, message.text);
  return false;
}

// The furthest that any part of the input has come, as the first stage that can still hold it.
typedef struct {
  tirx_emit_stage stage;
  MlirOperation witness;
} progress;

static tirx_emit_stage stage_of(MlirOperation op) {
  static const struct {
    const char *recorded;
    tirx_emit_stage stage;
  } launch_stages[] = {
      {"distributed", TIRX_EMIT_PLACED},    {"placed", TIRX_EMIT_PLACED},
      {"pipelined", TIRX_EMIT_PIPELINED},   {"specialized", TIRX_EMIT_SPECIALIZED},
      {"synchronized", TIRX_EMIT_EXPLICIT}, {"allocated", TIRX_EMIT_EXPLICIT},
  };
  if (tirx_is(op, "llvm.func") || tirx_is(op, "llvm.mlir.global"))
    return TIRX_EMIT_NVVM;
  if (tirx_is(op, "tile.launch"))
    for (size_t i = 0; i < sizeof launch_stages / sizeof *launch_stages; i++)
      if (strcmp(tirx_text(op, "stage"), launch_stages[i].recorded) == 0)
        return launch_stages[i].stage;
  return TIRX_EMIT_TILE;
}

static MlirWalkResult note_progress(MlirOperation op, void *user_data) {
  progress *furthest = user_data;
  tirx_emit_stage stage = stage_of(op);
  if (stage > furthest->stage)
    *furthest = (progress){stage, op};
  return stage == TIRX_EMIT_NVVM ? MlirWalkResultInterrupt : MlirWalkResultAdvance;
}

// A value's uses are listed in the order in which they were made, which printed IR does not record.
// Putting them in program order makes a pass treat a module just as it treats its printed text.
static MlirWalkResult renew_uses(MlirOperation op, void *user_data) {
  (void)user_data;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    mlirOperationSetOperand(op, i, mlirOperationGetOperand(op, i));
  return MlirWalkResultAdvance;
}

static void change_nothing(tirx_run *run) { (void)run; }

static bool run_settle_target(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, change_nothing);
}

// Records the target even where no pass runs, under the same rules as the passes follow.
static bool settle_target(tirx_pass *pass, MlirOperation module, const tirx_request_flags *flags) {
  tirx_pass_def settle = {"tirx-settle-target", "", .options = {TIRX_ARCH_OPTION},
                          .run = run_settle_target};
  bool is_open = !flags->arch && !*tirx_text(module, "tile.target");
  settle.options[0].default_string = is_open ? flags->default_arch : flags->arch;
  return tirx_pass_run_nested(pass, module, &settle);
}

static bool run_passes(tirx_pass *pass, MlirOperation module, const tirx_request *request) {
  progress input = {TIRX_EMIT_TILE, module};
  mlirOperationWalk(module, note_progress, &input, MlirWalkPreOrder);
  if (input.stage > request->stage)
    return tirx_emit_error(mlirOperationGetLocation(input.witness),
                           "this is already past the stage '%s'; emit '%s' or a later stage, or "
                           "start again from the source",
                           tirx_emit_stage_names[request->stage],
                           tirx_emit_stage_names[input.stage]);
  if (!settle_target(pass, module, &request->flags))
    return false;
  for (int i = 0; input.stage < TIRX_EMIT_NVVM && i < TIRX_PASS_COUNT; i++) {
    if (request->pass_stages[i] > request->stage)
      break;
    if (!request->passes[i].name)
      continue;
    mlirOperationWalk(module, renew_uses, NULL, MlirWalkPreOrder);
    if (!tirx_pass_run_nested(pass, module, &request->passes[i]))
      return false;
  }
  return true;
}

static bool emit_code(tirx_pass *pass, MlirOperation module, tirx_emit_stage stage,
                      tirx_bytes *output) {
  const char *arch = tirx_text(module, "tile.target");
  mlirOperationWalk(module, renew_uses, NULL, MlirWalkPreOrder);
  if (stage <= TIRX_EMIT_PTX)
    return tirx_backend_emit(pass, module, arch, stage == TIRX_EMIT_PTX, output);
  tirx_bytes ptx = {0}, cubin = {0};
  bool succeeded = tirx_backend_emit(pass, module, arch, true, &ptx) &&
                   tirx_assemble(module, arch, &ptx, stage == TIRX_EMIT_CUBIN ? output : &cubin) &&
                   (stage == TIRX_EMIT_CUBIN || tirx_disassemble(module, &cubin, output));
  tirx_bytes_release(&ptx);
  tirx_bytes_release(&cubin);
  return succeeded;
}

// Nobody reads the module once code is out, and an empty one is quick to verify and print.
static void empty_module(MlirOperation module) {
  MlirRegion spent = mlirRegionCreate();
  mlirRegionTakeBody(spent, mlirOperationGetRegion(module, 0));
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(module, 0), mlirBlockCreate(0, NULL, NULL));
  mlirRegionDestroy(spent);
}

static bool compile(tirx_pass *pass, MlirOperation module, void *user_data) {
  tirx_driver *driver = user_data;
  if (!run_passes(pass, module, &driver->request))
    return false;
  if (driver->request.stage > TIRX_EMIT_NVVM) {
    if (!emit_code(pass, module, driver->request.stage, &driver->output))
      return false;
    empty_module(module);
  } else if (driver->prints_mlir) {
    mlirOperationPrint(module, tirx_bytes_collect, &driver->output);
  }
  return !driver->output.is_incomplete ||
         tirx_emit_error(mlirOperationGetLocation(module), "out of memory");
}

static MlirLogicalResult drop_remark(MlirDiagnostic diagnostic, void *user_data) {
  (void)user_data;
  return mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticRemark ? mlirLogicalResultSuccess()
                                                                       : mlirLogicalResultFailure();
}

static void prepare(MlirContext context, void *user_data) {
  const tirx_driver *driver = user_data;
  if (!driver->request.flags.remarks)
    mlirContextAttachDiagnosticHandler(context, drop_remark, NULL, NULL);
}

tirx_action tirx_driver_action(tirx_driver *driver) {
  return (tirx_action){"tirx-emit", prepare, compile, driver};
}
