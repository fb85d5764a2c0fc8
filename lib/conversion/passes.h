// The pass from the explicit level to upstream's nvvm and llvm dialects.
#ifndef TIRX_CONVERSION_PASSES_H
#define TIRX_CONVERSION_PASSES_H

#include "bridge/bridge.h"

extern const tirx_pass_def tirx_to_nvvm_pass;

#endif
