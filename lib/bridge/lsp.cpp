#include "bridge/tool.h"

#include <mlir/CAPI/IR.h>
#include <mlir/Tools/mlir-lsp-server/MlirLspServerMain.h>

bool tirx_lsp_serve(int argc, char **argv, MlirDialectRegistry registry) {
  return succeeded(mlir::MlirLspServerMain(argc, argv, *unwrap(registry)));
}
