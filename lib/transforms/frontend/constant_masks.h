// Frontends fold positions and masks into constants. As arithmetic on indices they can bound a
// loop.
#ifndef TIRX_TRANSFORMS_FRONTEND_CONSTANT_MASKS_H
#define TIRX_TRANSFORMS_FRONTEND_CONSTANT_MASKS_H

#include "ir/builder.h"

// A generic that computes a constant, or a slice of one, whose elements count up or form a band
// along the diagonal. Null for any other value.
MlirValue tirx_compute_constant(tirx_run *run, MlirValue tensor);

#endif
