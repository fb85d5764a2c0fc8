// Lets a concatenation fuse with the ops around it.
#ifndef TIRX_TRANSFORMS_FRONTEND_CONCATENATIONS_H
#define TIRX_TRANSFORMS_FRONTEND_CONCATENATIONS_H

#include "transforms/frontend/generic.h"

// Where elementwise ops read two equal, static halves that are joined, as in a rotary embedding, a
// new dimension of two selects between the halves, and a reshape merges it.
void tirx_select_between_halves(tirx_run *run, MlirOperation function);

#endif
