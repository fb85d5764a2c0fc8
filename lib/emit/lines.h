#ifndef TIRX_EMIT_LINES_H
#define TIRX_EMIT_LINES_H

#include "bridge/bridge.h"

// Reduces every location in the module to what a PTX `.loc` can say: one file, line and column, or
// nothing. MLIR's own debug scopes crash on a call site that names no file.
void tirx_simplify_locations(MlirOperation module);

#endif
