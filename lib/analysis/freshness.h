// Whether a value changes from one iteration of a loop to the next.
#ifndef TIRX_ANALYSIS_FRESHNESS_H
#define TIRX_ANALYSIS_FRESHNESS_H

#include "ir/ir.h"

// Whether the innermost loop around `user` may give it the same tile twice, without computing it
// again. False only if each iteration makes it from a product or from what it reads itself.
bool tirx_may_outlast_iteration(tirx_arena *arena, MlirValue tile, MlirOperation user);

#endif
