// Takes a module from the stage that it is at to the one requested. tirx-opt and the public API
// both come through here.
#ifndef TIRX_EMIT_DRIVER_H
#define TIRX_EMIT_DRIVER_H

#include "bridge/tool.h"
#include "emit/bytes.h"
#include "emit/request.h"
#include "tirx/compiler.h"
#include "trace/sites.h"

typedef struct {
  tirx_request request;
  bool prints_mlir; // whether an MLIR stage goes to `output`, or is left to the caller to print
  const char *input_name; // with its text, for the listings that quote it
  MlirStringRef input;
  tirx_sites *traced_sites; // if set, kernels record their events, whose sites are added here
  tirx_bytes output;
} tirx_driver;

// Registers the upstream passes and sets up the NVPTX back end, once in a process.
void tirx_driver_start_up(void);

// Starts up, and gives a single-threaded context that knows every dialect. The caller destroys it.
MlirContext tirx_driver_create_context(void);

tirx_action tirx_driver_action(tirx_driver *driver);

// Runs one pass of a request, inside the action's.
bool tirx_driver_run_pass(tirx_pass *pass, MlirOperation module, const tirx_pass_def *def);

// tirx_compile, with `traced_sites` as above.
tirx_compilation *tirx_compile_traced(const char *name, const void *source, size_t source_size,
                                      size_t flag_count, const char *const *flags,
                                      tirx_sites *traced_sites);

#endif
