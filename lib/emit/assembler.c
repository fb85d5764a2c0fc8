#include "emit/assembler.h"

#include "analysis/launch.h"
#include "emit/toolkit.h"

#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

// The function that a line names after `lead`, or else `otherwise`.
static MlirOperation function_after(MlirOperation module, const char *line, const char *lead,
                                    MlirOperation otherwise) {
  const char *name = strstr(line, lead);
  if (!name)
    return otherwise;
  name += strlen(lead);
  MlirAttribute symbol = mlirFlatSymbolRefAttrGet(mlirOperationGetContext(module),
                                                  mlirStringRefCreate(name, strcspn(name, "' ")));
  MlirOperation function = tirx_symbol_lookup(module, symbol);
  return mlirOperationIsNull(function) ? otherwise : function;
}

// Lines begin "ptxas info    : " or the like.
static const char *without_prefix(const char *line) {
  const char *colon = strstr(line, ": ");
  return colon ? colon + strlen(": ") : line + strspn(line, " ");
}

static const char *spill_advice(MlirOperation function, bool is_traced) {
  const char *suffix =
      tirx_has(function, "sym_name") ? strrchr(tirx_text(function, "sym_name"), '_') : NULL;
  if (suffix && !strcmp(suffix, TIRX_FALLBACK_SUFFIX))
    return " in the variant for unaligned arguments; aligned ones do not run it";
  return is_traced ? "; --trace takes registers, so see whether they spill without it"
                   : "; try a smaller tile";
}

static void report_messages(MlirOperation module, bool is_traced, tirx_bytes *messages) {
  MlirOperation current = module;
  char *rest = messages->data;
  for (const char *line; (line = strsep(&rest, "\n"));) {
    current = function_after(module, line, "Function properties for ", current);
    MlirLocation location =
        mlirOperationGetLocation(function_after(module, line, "function '", current));
    if (strstr(line, " bytes spill stores") && !strstr(line, " 0 bytes spill stores, 0 bytes"))
      tirx_emit_warning(location, "registers spill to local memory (%s)%s", without_prefix(line),
                        spill_advice(current, is_traced));
    else if (strstr(line, "(C75") || strstr(line, "warning :"))
      tirx_emit_warning(location, "ptxas: %s", without_prefix(line));
    else if (strstr(line, ": Used "))
      tirx_emit_remark(location, "ptxas: %s", without_prefix(line));
  }
}

bool tirx_assemble(MlirOperation module, const char *arch, bool is_traced, const tirx_bytes *ptx,
                   tirx_bytes *cubin, tirx_bytes *log) {
  // Some notices of lost performance are printed only under --verbose. Threads take a kernel each;
  // the cubin records their number, which therefore does not follow the machine.
  const char *arguments[] = {"--gpu-name",
                             arch,
                             "--verbose",
                             "--generate-line-info",
                             "--split-compile=8",
                             "kernel.ptx",
                             "-o",
                             "kernel.cubin",
                             NULL};
  tirx_toolkit_command command = {TIRX_PTXAS, arguments, "kernel.ptx", ptx, "kernel.cubin"};
  tirx_bytes messages = {0};
  bool succeeded = tirx_toolkit_run(&command, mlirOperationGetLocation(module), cubin, &messages);
  if (log)
    tirx_bytes_append_text(log, tirx_bytes_text(&messages));
  if (succeeded)
    report_messages(module, is_traced, &messages);
  tirx_bytes_release(&messages);
  return succeeded;
}

bool tirx_disassemble(MlirOperation module, const tirx_bytes *cubin, tirx_bytes *sass) {
  const char *arguments[] = {"--print-code", "--print-line-info-ptx", "kernel.cubin", NULL};
  tirx_toolkit_command command = {TIRX_NVDISASM, arguments, "kernel.cubin", cubin};
  tirx_bytes messages = {0};
  bool succeeded = tirx_toolkit_run(&command, mlirOperationGetLocation(module), sass, &messages);
  tirx_bytes_release(&messages);
  return succeeded;
}
