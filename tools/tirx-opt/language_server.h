// tirx-lsp-server is a link to tirx-opt, because each program that holds MLIR is large and slow to
// link.
#ifndef TIRX_TOOLS_TIRX_OPT_LANGUAGE_SERVER_H
#define TIRX_TOOLS_TIRX_OPT_LANGUAGE_SERVER_H

#include <mlir-c/IR.h>
#include <stdbool.h>

bool was_started_as_language_server(void);

// Is mlir-lsp-server for the dialects of `registry`, until the client ends the session.
bool run_language_server(int argc, char **argv, MlirDialectRegistry registry);

#endif
