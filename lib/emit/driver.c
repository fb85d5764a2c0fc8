#include "emit/driver.h"

#include "dialects/dialects.h"
#include "emit/assembler.h"
#include "emit/backend.h"
#include "emit/header.h"
#include "emit/inspection.h"
#include "emit/schedules.h"
#include "ir/pass.h"
#include "runtime/attachment.h"

#include <pthread.h>
#include <string.h>

static void start_up(void) {
  tirx_upstream_register_passes();
  tirx_backend_start_up();
}

void tirx_driver_start_up(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_up);
}

MlirContext tirx_driver_create_context(void) {
  tirx_driver_start_up();
  MlirDialectRegistry registry = tirx_dialect_registry_create();
  MlirContext context = mlirContextCreateWithRegistry(registry, /*threadingEnabled=*/false);
  mlirDialectRegistryDestroy(registry);
  return context;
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

bool tirx_driver_run_pass(tirx_pass *pass, MlirOperation module, const tirx_pass_def *def) {
  mlirOperationWalk(module, renew_uses, NULL, MlirWalkPreOrder);
  return tirx_pass_run_nested(pass, module, def);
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

// `inspection` is NULL unless the stage needs one.
static bool run_passes(tirx_pass *pass, MlirOperation module, tirx_driver *driver,
                       tirx_inspection *inspection) {
  const tirx_request *request = &driver->request;
  progress input = {TIRX_EMIT_TILE, module};
  mlirOperationWalk(module, note_progress, &input, MlirWalkPreOrder);
  if (input.stage > request->stage)
    return tirx_emit_error(mlirOperationGetLocation(input.witness),
                           "this is already past the stage '%s'; emit '%s' or a later stage, or "
                           "start again from the source",
                           tirx_emit_stage_names[request->stage],
                           tirx_emit_stage_names[input.stage]);
  if (driver->traced_sites && input.stage == TIRX_EMIT_NVVM)
    return tirx_emit_error(mlirOperationGetLocation(input.witness),
                           "--trace needs the stage 'explicit' or an earlier one");
  if (!settle_target(pass, module, &request->flags) ||
      (inspection && !tirx_inspection_record(inspection, "input")))
    return false;
  if (request->stage == TIRX_EMIT_SCHEDULES)
    return input.stage < TIRX_EMIT_NVVM
               ? tirx_list_schedules(pass, module, driver)
               : tirx_emit_error(mlirOperationGetLocation(input.witness),
                                 "no schedule changes the stage 'nvvm'; start from an earlier one");
  for (int i = 0; input.stage < TIRX_EMIT_NVVM && i < TIRX_PASS_COUNT; i++) {
    if (request->pass_stages[i] > request->stage)
      break;
    if (inspection && request->pass_stages[i] == TIRX_EMIT_NVVM &&
        !tirx_inspection_outline(inspection))
      return false;
    if (driver->traced_sites && request->pass_stages[i] == TIRX_EMIT_NVVM &&
        !tirx_sites_mark(driver->traced_sites, module))
      return tirx_emit_error(mlirOperationGetLocation(module), "out of memory");
    if (!tirx_driver_run_pass(pass, module, &request->passes[i]))
      return false;
    tirx_emit_stage reached = request->pass_stages[i];
    bool ends_stage = i + 1 == TIRX_PASS_COUNT || request->pass_stages[i + 1] != reached;
    if (inspection && ends_stage && reached >= input.stage &&
        !tirx_inspection_record(inspection, tirx_emit_stage_names[reached]))
      return false;
  }
  return true;
}

static bool emit_code(MlirOperation module, tirx_emit_stage stage, bool is_traced,
                      tirx_bytes *output) {
  const char *arch = tirx_text(module, "tile.target");
  mlirOperationWalk(module, renew_uses, NULL, MlirWalkPreOrder);
  if (stage <= TIRX_EMIT_PTX)
    return tirx_backend_emit(module, arch, stage == TIRX_EMIT_PTX, output);
  tirx_bytes ptx = {0};
  bool succeeded = tirx_backend_emit(module, arch, true, &ptx) &&
                   tirx_assemble(module, arch, is_traced, &ptx, output, NULL);
  tirx_bytes_release(&ptx);
  return succeeded;
}

// Takes constants that are too large for LLVM and ptxas out of the module.
static MlirStringRef detach_constants(MlirOperation module) {
  MlirOperation global =
      tirx_symbol_lookup(module, mlirFlatSymbolRefAttrGet(mlirOperationGetContext(module),
                                                          tirx_string(TIRX_DATA_SYMBOL)));
  MlirAttribute value = global.ptr ? tirx_attr(global, "value") : mlirAttributeGetNull();
  if (!value.ptr || !mlirAttributeIsAString(value) ||
      mlirStringAttrGetValue(value).length <= TIRX_MAX_INLINE_DATA_BYTES)
    return (MlirStringRef){0};
  mlirOperationDestroy(global);
  return mlirStringAttrGetValue(value);
}

static void attach_constants(tirx_bytes *code, MlirStringRef data) {
  tirx_attachment_footer footer = {data.length, TIRX_ATTACHMENT_VERSION};
  memcpy(footer.magic, TIRX_ATTACHMENT_MAGIC, sizeof footer.magic);
  tirx_bytes_append(code, "", 1);
  tirx_bytes_append(code, data.data, data.length);
  tirx_bytes_append(code, &footer, sizeof footer);
}

// Nobody reads the module once code is out, and an empty one is quick to verify and print.
static void empty_module(MlirOperation module) {
  MlirRegion spent = mlirRegionCreate();
  mlirRegionTakeBody(spent, mlirOperationGetRegion(module, 0));
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(module, 0), mlirBlockCreate(0, NULL, NULL));
  mlirRegionDestroy(spent);
}

static bool inspect(tirx_pass *pass, MlirOperation module, tirx_driver *driver) {
  tirx_inspection inspection;
  tirx_inspection_start(&inspection, &driver->request, module, driver->input_name, driver->input);
  bool succeeded = run_passes(pass, module, driver, &inspection);
  MlirStringRef constants = succeeded ? detach_constants(module) : (MlirStringRef){0};
  succeeded = succeeded && emit_code(module, TIRX_EMIT_PTX, false, &inspection.ptx);
  tirx_bytes runnable = {0};
  tirx_bytes_collect(tirx_bytes_view(&inspection.ptx), &runnable);
  if (constants.length)
    attach_constants(&runnable, constants);
  succeeded = succeeded && tirx_inspection_write(&inspection, &runnable, &driver->output);
  tirx_bytes_release(&runnable);
  tirx_inspection_release(&inspection);
  return succeeded;
}

static bool compile(tirx_pass *pass, MlirOperation module, void *user_data) {
  tirx_driver *driver = user_data;
  bool is_inspected = tirx_stage_is_inspected(driver->request.stage);
  if (is_inspected ? !inspect(pass, module, driver) : !run_passes(pass, module, driver, NULL))
    return false;
  if (is_inspected || driver->request.stage == TIRX_EMIT_SCHEDULES) {
    empty_module(module);
  } else if (driver->request.stage > TIRX_EMIT_NVVM) {
    tirx_emit_stage stage = driver->request.stage;
    MlirStringRef constants = detach_constants(module);
    bool is_header = stage == TIRX_EMIT_HEADER; // which is read off the PTX's launch plan
    stage = is_header ? TIRX_EMIT_PTX : stage;
    if (!emit_code(module, stage, driver->traced_sites != NULL, &driver->output))
      return false;
    if (constants.length && (stage == TIRX_EMIT_PTX || stage == TIRX_EMIT_CUBIN))
      attach_constants(&driver->output, constants);
    if (is_header && !tirx_replace_by_header(&driver->output, mlirOperationGetLocation(module)))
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
  // The passes work on one module, so threads would only bring locks.
  if (driver->request.flags.emit)
    mlirContextEnableMultithreading(context, false);
  if (!driver->request.flags.remarks || driver->request.stage == TIRX_EMIT_SCHEDULES)
    mlirContextAttachDiagnosticHandler(context, drop_remark, NULL, NULL);
}

tirx_action tirx_driver_action(tirx_driver *driver) {
  return (tirx_action){"tirx-emit", prepare, compile, driver};
}
