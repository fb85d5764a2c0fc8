#include "emit/backend.h"

#include "bridge/tool.h"
#include "emit/guard.h"
#include "emit/legality.h"
#include "emit/lines.h"
#include "emit/ptx_parts.h"
#include "emit/toolkit.h"
#include "ir/pass.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Target/LLVMIR.h>
#include <pthread.h>
#include <string.h>

static const char triple[] = "nvptx64-nvidia-cuda";
static const char ptx_version[] = "+ptx88";

// Any other emission kind marks the PTX target `debug`, which turns off ptxas's optimizations.
static const char preparation[] =
    "convert-nvvm-to-llvm,ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}";

// From O2 up, dead-store elimination merges identical consecutive tcgen05.mma calls.
static const char optimization[] = "default<O1>";

// The PTX must not depend on the machine, so neither does this.
enum { MAX_PARTS = 8 };

// Some of a module's kernels, on their way through LLVM. Once translated they touch no MLIR, and
// so can go on in a thread of their own.
typedef struct {
  MlirOperation source;
  MlirLocation location;
  bool as_ptx, failed;
  tirx_bytes *output;
  tirx_bytes errors, warnings; // Each ends with a zero byte.
  bool is_cut_short, has_thread;
  tirx_short_text reason; // Of the fatal error that cut it short.
  pthread_t thread;
  LLVMContextRef context;
  LLVMTargetMachineRef machine;
  LLVMModuleRef module;
} backend;

void tirx_backend_start_up(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // Shared-memory addresses then take one register, not two.
  tirx_llvm_set_option("nvptx-short-ptr", "true");
  // Accesses are as wide as their layouts allow. This would widen loads past the end of a buffer.
  tirx_llvm_set_option("disable-nvptx-load-store-vectorizer", "true");
}

static void note(tirx_bytes *messages, const char *step, const char *reason) {
  tirx_bytes_append_text(messages, step);
  tirx_bytes_append_text(messages, ": ");
  tirx_bytes_append(messages, reason, strlen(reason) + 1);
}

static bool fail(backend *job, const char *step, const char *reason) {
  job->failed = true;
  note(&job->errors, step, reason);
  return false;
}

// Without a handler, LLVM prints an error and exits.
static void forward_diagnostic(LLVMDiagnosticInfoRef info, void *user_data) {
  backend *job = user_data;
  char *description = LLVMGetDiagInfoDescription(info);
  if (LLVMGetDiagInfoSeverity(info) == LLVMDSError)
    fail(job, "LLVM", description);
  else if (LLVMGetDiagInfoSeverity(info) == LLVMDSWarning)
    note(&job->warnings, "LLVM", description);
  LLVMDisposeMessage(description);
}

static bool create_machine(backend *job, const char *arch) {
  LLVMTargetRef target;
  char *message = NULL;
  if (LLVMGetTargetFromTriple(triple, &target, &message))
    fail(job, "LLVM has no NVPTX back end", message);
  else
    job->machine =
        LLVMCreateTargetMachine(target, triple, arch, ptx_version, LLVMCodeGenLevelDefault,
                                LLVMRelocDefault, LLVMCodeModelDefault);
  LLVMDisposeMessage(message);
  return !job->failed;
}

// Translation takes default alignments from the data layout, so that comes first.
static bool translate(backend *job) {
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(job->machine);
  char *description = LLVMCopyStringRepOfTargetData(layout);
  tirx_set_text(job->source, "llvm.data_layout", description);
  tirx_set_text(job->source, "llvm.target_triple", triple);
  LLVMDisposeMessage(description);
  LLVMDisposeTargetData(layout);
  job->module = mlirTranslateModuleToLLVMIR(job->source, job->context);
  return job->module ||
         fail(job, "cannot translate to LLVM IR", "only valid llvm and nvvm ops may be left");
}

// MLIR does not mark inline assembly convergent, and LLVM would then copy a barrier into both arms
// of a branch.
static void mark_convergent(backend *job) {
  unsigned kind = LLVMGetEnumAttributeKindForName("convergent", strlen("convergent"));
  LLVMAttributeRef convergent = LLVMCreateEnumAttribute(job->context, kind, 0);
  for (LLVMValueRef function = LLVMGetFirstFunction(job->module); function;
       function = LLVMGetNextFunction(function)) {
    if (!LLVMIsDeclaration(function))
      LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, convergent);
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
      for (LLVMValueRef call = LLVMGetFirstInstruction(block); call;
           call = LLVMGetNextInstruction(call))
        if (LLVMIsACallInst(call) && LLVMIsAInlineAsm(LLVMGetCalledValue(call)))
          LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, convergent);
  }
}

// The name of a libdevice function that the module calls and does not define, or NULL.
static const char *missing_math_function(LLVMModuleRef module) {
  static const char prefix[] = "__nv_";
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    size_t length;
    const char *name = LLVMGetValueName2(function, &length);
    if (LLVMIsDeclaration(function) && LLVMGetFirstUse(function) &&
        strncmp(name, prefix, strlen(prefix)) == 0)
      return name;
  }
  return NULL;
}

static LLVMModuleRef open_libdevice(backend *job) {
  tirx_path path;
  if (!tirx_toolkit_find(TIRX_LIBDEVICE, job->location, &path))
    return NULL;
  LLVMMemoryBufferRef bitcode;
  LLVMModuleRef library = NULL;
  char *message = NULL;
  if (LLVMCreateMemoryBufferWithContentsOfFile(path.text, &bitcode, &message))
    fail(job, path.text, message);
  else if (LLVMGetBitcodeModuleInContext2(job->context, bitcode, &library))
    fail(job, path.text, "this is not libdevice's bitcode");
  LLVMDisposeMessage(message);
  return library;
}

// The library is read lazily, and the linker takes a link-once function only if it is called.
static bool link_libdevice(backend *job) {
  if (!missing_math_function(job->module))
    return true;
  LLVMModuleRef library = open_libdevice(job);
  if (!library)
    return false;
  LLVMSetTarget(library, triple);
  LLVMSetDataLayout(library, LLVMGetDataLayoutStr(job->module));
  for (LLVMValueRef function = LLVMGetFirstFunction(library); function;
       function = LLVMGetNextFunction(function))
    if (!LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage)
      LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);
  if (LLVMLinkModules2(job->module, library))
    return false;
  const char *missing = missing_math_function(job->module);
  return !missing || fail(job, missing, "libdevice has no such function");
}

// Loops stay as the passes scheduled them.
static bool optimize(backend *job) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetLoopUnrolling(options, false);
  LLVMPassBuilderOptionsSetLoopInterleaving(options, false);
  LLVMPassBuilderOptionsSetLoopVectorization(options, false);
  LLVMErrorRef error = LLVMRunPasses(job->module, optimization, job->machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (error) {
    char *message = LLVMGetErrorMessage(error);
    fail(job, "LLVM", message);
    LLVMDisposeErrorMessage(message);
  }
  return !job->failed;
}

static bool write_output(backend *job) {
  char *text = NULL;
  LLVMMemoryBufferRef ptx;
  if (!job->as_ptx) {
    text = LLVMPrintModuleToString(job->module);
    tirx_bytes_append_text(job->output, text);
  } else if (LLVMTargetMachineEmitToMemoryBuffer(job->machine, job->module, LLVMAssemblyFile, &text,
                                                 &ptx)) {
    fail(job, "LLVM", text);
  } else {
    tirx_bytes_append(job->output, LLVMGetBufferStart(ptx), LLVMGetBufferSize(ptx));
    LLVMDisposeMemoryBuffer(ptx);
  }
  LLVMDisposeMessage(text);
  return !job->failed && (!job->output->is_incomplete || fail(job, "LLVM", "out of memory"));
}

static void translate_and_link(void *user_data) {
  backend *job = user_data;
  if (!translate(job))
    return;
  mark_convergent(job);
  job->failed = !link_libdevice(job);
}

static void generate(void *user_data) {
  backend *job = user_data;
  job->failed = !(optimize(job) && write_output(job));
}

static void *generate_guarded(void *user_data) {
  backend *job = user_data;
  job->is_cut_short = !tirx_guard_on_large_stack(generate, job, &job->reason);
  if (!job->is_cut_short) {
    LLVMContextDispose(job->context); // and its modules
    job->context = NULL;
  }
  return NULL;
}

// Takes what the source holds now.
static void start(backend *job, const char *arch) {
  if (!create_machine(job, arch))
    return;
  job->context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(job->context, forward_diagnostic, job);
  LLVMContextSetDiscardValueNames(job->context, job->as_ptx);
  job->is_cut_short = !tirx_guard(translate_and_link, job, &job->reason);
  if (job->failed || job->is_cut_short)
    return;
  job->has_thread = !pthread_create(&job->thread, NULL, generate_guarded, job);
  if (!job->has_thread)
    generate_guarded(job);
}

static bool finish(backend *job, const char *arch) {
  if (job->has_thread)
    pthread_join(job->thread, NULL);
  for (size_t at = 0; at < job->warnings.size; at += strlen(job->warnings.data + at) + 1)
    tirx_emit_warning(job->location, "%s", job->warnings.data + at);
  for (size_t at = 0; at < job->errors.size; at += strlen(job->errors.data + at) + 1)
    tirx_emit_error(job->location, "%s", job->errors.data + at);
  tirx_bytes_release(&job->warnings);
  tirx_bytes_release(&job->errors);
  if (job->is_cut_short)
    return tirx_emit_error(job->location, "LLVM cannot compile this for %s: %s", arch,
                           job->reason.text);
  if (job->context)
    LLVMContextDispose(job->context);
  if (job->machine)
    LLVMDisposeTargetMachine(job->machine);
  return !job->failed;
}

static bool is_kernel(MlirOperation op) {
  return tirx_is(op, "llvm.func") && tirx_has(op, "nvvm.kernel") && tirx_body(op, 0).ptr;
}

static bool is_definition(MlirOperation op) {
  return !tirx_is(op, "llvm.mlir.global") || tirx_has(op, "value") || tirx_body(op, 0).ptr;
}

static MlirWalkResult find_reference(MlirOperation op, void *found) {
  if (tirx_is(op, "llvm.call") || tirx_is(op, "llvm.mlir.addressof")) {
    MlirAttribute name = tirx_attr(op, "global_name");
    MlirOperation module = tirx_enclosing(op, "builtin.module");
    *(bool *)found = !name.ptr || is_definition(tirx_symbol_lookup(module, name));
  }
  return *(bool *)found ? MlirWalkResultInterrupt : MlirWalkResultAdvance;
}

// Kernels can part company if they refer to nothing that the module defines, or libdevice.
static intptr_t count_separable_kernels(MlirOperation module) {
  intptr_t count = 0;
  TIRX_EACH_OP (op, tirx_body(module, 0)) {
    if (!is_kernel(op) && !tirx_is(op, "llvm.mlir.global"))
      return 0;
    count += is_kernel(op);
  }
  bool refers = false;
  mlirOperationWalk(module, find_reference, &refers, MlirWalkPreOrder);
  return refers ? 0 : count;
}

// Moves the first `count` ops of a kind to the end of another block.
static void move(MlirBlock from, MlirBlock to, bool (*is_moved)(MlirOperation), intptr_t count) {
  for (MlirOperation op = mlirBlockGetFirstOperation(from), next; op.ptr && count; op = next) {
    next = tirx_next(op);
    if (!is_moved(op))
      continue;
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(to, op);
    --count;
  }
}

static bool emit_in_parts(backend like, const char *arch, intptr_t kernel_count) {
  intptr_t count = tirx_min(kernel_count, MAX_PARTS), started = 0;
  backend jobs[MAX_PARTS];
  tirx_bytes parts[MAX_PARTS] = {0};
  MlirBlock body = tirx_body(like.source, 0), aside = mlirBlockCreate(0, NULL, NULL);
  move(body, aside, is_kernel, kernel_count);
  for (bool goes_on = true; started < count && goes_on; ++started) {
    intptr_t share = (started + 1) * kernel_count / count - started * kernel_count / count;
    backend *job = &jobs[started];
    *job = like;
    job->output = &parts[started];
    move(aside, body, is_kernel, share);
    start(job, arch);
    move(body, aside, is_definition, INTPTR_MAX); // Only the first part has the plan.
    goes_on = job->has_thread || !(job->failed || job->is_cut_short);
  }
  move(aside, body, is_definition, INTPTR_MAX);
  mlirBlockDestroy(aside);
  bool succeeded = true;
  for (intptr_t i = 0; i < started; ++i)
    succeeded &= finish(&jobs[i], arch);
  if (succeeded)
    tirx_join_ptx(count, parts, like.output);
  for (intptr_t i = 0; i < count; ++i)
    tirx_bytes_release(&parts[i]);
  return succeeded;
}

bool tirx_backend_emit(MlirOperation module, const char *arch, bool as_ptx, tirx_bytes *output) {
  backend job = {module, mlirOperationGetLocation(module), .as_ptx = as_ptx, .output = output};
  if (!tirx_check_nvvm(module, arch))
    return false;
  tirx_simplify_locations(module);
  if (!tirx_run_conversions(module, preparation))
    return false;
  intptr_t kernel_count = as_ptx ? count_separable_kernels(module) : 0;
  if (kernel_count > 1)
    return emit_in_parts(job, arch, kernel_count);
  start(&job, arch);
  return finish(&job, arch);
}
