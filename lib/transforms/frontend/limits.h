// Refuses a program that is too large in some way, before any pass spends time on it.
#ifndef TIRX_TRANSFORMS_FRONTEND_LIMITS_H
#define TIRX_TRANSFORMS_FRONTEND_LIMITS_H

#include "ir/builder.h"

// The depth of the entry's calls, and the size that it has once they are inlined.
void tirx_check_call_limits(tirx_run *run, MlirOperation entry);
// The ranks and sizes of arrays, and the operands and loops of linalg ops.
void tirx_check_array_limits(tirx_run *run, MlirOperation function);

#endif
