// Gives the vector work on an accumulator in tensor memory a role of its own.
#ifndef TIRX_TRANSFORMS_CORRECTION_H
#define TIRX_TRANSFORMS_CORRECTION_H

#include "ir/pass.h"

// Marks that work for the correction role, where the launch has other vector work between products.
void tirx_separate_corrections(tirx_run *run, MlirOperation launch);

#endif
