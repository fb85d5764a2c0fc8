#ifndef TIRX_EMIT_LEGALITY_H
#define TIRX_EMIT_LEGALITY_H

#include "bridge/bridge.h"

// Refuses, at their own locations, the nvvm ops that `arch` lacks and those that MLIR is known to
// lower wrongly. LLVM would name no location for the first, and say nothing of the second.
bool tirx_check_nvvm(MlirOperation module, const char *arch);

#endif
