#include "emit/backend.h"

#include "bridge/tool.h"
#include "emit/guard.h"
#include "emit/legality.h"
#include "emit/lines.h"
#include "emit/toolkit.h"
#include "ir/pass.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Target/LLVMIR.h>
#include <string.h>

static const char triple[] = "nvptx64-nvidia-cuda";
static const char ptx_version[] = "+ptx88";

// Any other emission kind marks the PTX target `debug`, which turns off ptxas's optimizations.
static const char preparation[] =
    "convert-nvvm-to-llvm,ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}";

// From O2 up, dead-store elimination merges identical consecutive tcgen05.mma calls.
static const char optimization[] = "default<O1>";

typedef struct {
  MlirOperation source;
  MlirLocation location;
  bool as_ptx, failed;
  tirx_bytes *output;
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

static bool fail(backend *job, const char *step, const char *reason) {
  job->failed = true;
  return tirx_emit_error(job->location, "%s: %s", step, reason);
}

// Without a handler, LLVM prints an error and exits.
static void forward_diagnostic(LLVMDiagnosticInfoRef info, void *user_data) {
  backend *job = user_data;
  char *description = LLVMGetDiagInfoDescription(info);
  if (LLVMGetDiagInfoSeverity(info) == LLVMDSError)
    fail(job, "LLVM", description);
  else if (LLVMGetDiagInfoSeverity(info) == LLVMDSWarning)
    tirx_emit_warning(job->location, "LLVM: %s", description);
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

static void run_backend(void *user_data) {
  backend *job = user_data;
  if (!translate(job))
    return;
  mark_convergent(job);
  job->failed = !(link_libdevice(job) && optimize(job) && write_output(job));
}

bool tirx_backend_emit(MlirOperation module, const char *arch, bool as_ptx, tirx_bytes *output) {
  backend job = {module, mlirOperationGetLocation(module), .as_ptx = as_ptx, .output = output};
  if (!tirx_check_nvvm(module, arch))
    return false;
  tirx_simplify_locations(module);
  if (!tirx_run_conversions(module, preparation) || !create_machine(&job, arch))
    return false;
  job.context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(job.context, forward_diagnostic, &job);
  tirx_short_text reason;
  if (!tirx_guard(run_backend, &job, &reason))
    return tirx_emit_error(job.location, "LLVM cannot compile this for %s: %s", arch, reason.text);
  LLVMContextDispose(job.context); // and its modules
  LLVMDisposeTargetMachine(job.machine);
  return !job.failed;
}
