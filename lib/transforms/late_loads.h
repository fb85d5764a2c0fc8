// Keeps the round of a loaded operand short.
#ifndef TIRX_TRANSFORMS_LATE_LOADS_H
#define TIRX_TRANSFORMS_LATE_LOADS_H

#include "ir/pass.h"

// Moves each copy that stands ahead of vector work on tensor memory down to its product.
void tirx_delay_loads(tirx_run *run, MlirOperation launch);

#endif
