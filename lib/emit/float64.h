// Rewrites a source program so that every float in it is an f64, as a reference for its rounding.
#ifndef TIRX_EMIT_FLOAT64_H
#define TIRX_EMIT_FLOAT64_H

#include "bridge/bridge.h"

bool tirx_widen_to_float64(tirx_pass *pass, MlirOperation module);

#endif
