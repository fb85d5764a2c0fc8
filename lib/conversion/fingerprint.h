// Tells identical kernels apart from different ones.
#ifndef TIRX_CONVERSION_FINGERPRINT_H
#define TIRX_CONVERSION_FINGERPRINT_H

#include "ir/pass.h"

// The same pointer for two functions exactly if they differ only in their names and locations.
const void *tirx_fingerprint(tirx_run *run, MlirOperation function);

#endif
