#ifndef TIRX_TRANSFORMS_SKEW_H
#define TIRX_TRANSFORMS_SKEW_H

#include "ir/builder.h"

// In loops with vector work between two wgmma products, delays the second by an iteration, so
// that it stands right behind the next first one and can run beside the next vector work.
void tirx_skew_loops(tirx_run *run, MlirOperation launch);

#endif
