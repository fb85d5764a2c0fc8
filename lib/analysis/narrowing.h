// Whether a rounding hides the error of an approximation.
#ifndef TIRX_ANALYSIS_NARROWING_H
#define TIRX_ANALYSIS_NARROWING_H

#include "ir/ir.h"

// Whether the value only goes, through at most so many sums and products, into floats of 16 bits or
// fewer.
bool tirx_ends_narrow(MlirValue value, int max_uses);

#endif
