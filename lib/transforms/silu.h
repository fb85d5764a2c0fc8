#ifndef TIRX_TRANSFORMS_SILU_H
#define TIRX_TRANSFORMS_SILU_H

#include "ir/builder.h"

// Turns x / (1 + exp(-x)) into x/2 + x/2 tanh(x/2), where it is rounded to 16 bits or fewer.
void tirx_rewrite_silu(tirx_run *run, MlirOperation launch);

#endif
