// Entry points that need MLIR's source manager or LLVM's command line.
#ifndef TIRX_BRIDGE_TOOL_H
#define TIRX_BRIDGE_TOOL_H

#include "bridge/bridge.h"

#ifdef __cplusplus
extern "C" {
#endif

// Work on a module that runs as the last pass of a pipeline.
typedef struct {
  const char *name;
  void (*prepare)(MlirContext context, void *user_data);               // before the first pass
  bool (*run)(tirx_pass *pass, MlirOperation module, void *user_data); // may be NULL
  void *user_data;
} tirx_action;

// Parses text or bytecode into a module and runs `action` on it. Diagnostics go to `on_diagnostic`
// as text that quotes the source line.
bool tirx_source_process(MlirContext context, const char *name, MlirStringRef source,
                         const tirx_action *action, MlirStringCallback on_diagnostic,
                         void *diagnostic_data);

typedef struct {
  const char *name;
  const char *value_name; // NULL for a flag that takes no value
  const char *description;
  const char *value; // out: NULL if the flag was not given
} tirx_flag;

typedef struct {
  const char *input_path, *output_path; // "-" for the standard streams
  bool needs_input;                     // false under --show-dialects and --list-passes
} tirx_opt_arguments;

// Parses mlir-opt's flags and the tool's own; exits on --help or on a bad flag. Call once.
tirx_opt_arguments tirx_opt_parse_flags(int argc, char **argv, const char *overview,
                                        MlirDialectRegistry registry, intptr_t flag_count,
                                        tirx_flag *flags);

// Does what mlir-opt does with those flags, and runs `action` after their passes.
bool tirx_opt_run(MlirDialectRegistry registry, const char *name, MlirStringRef source,
                  const tirx_action *action, MlirStringCallback on_output, void *output_data);

// Does what mlir-lsp-server does, on the standard streams, until the client ends the session.
bool tirx_lsp_serve(int argc, char **argv, MlirDialectRegistry registry);

// Sets one of LLVM's process-wide command-line options. Not thread-safe.
bool tirx_llvm_set_option(const char *name, const char *value);

#ifdef __cplusplus
}
#endif

#endif
