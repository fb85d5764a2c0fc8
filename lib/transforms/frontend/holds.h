// Says which producers upstream's elementwise fusion must not merge into their users.
#ifndef TIRX_TRANSFORMS_FRONTEND_HOLDS_H
#define TIRX_TRANSFORMS_FRONTEND_HOLDS_H

#include "transforms/frontend/generic.h"

// Gives each such value an extra use, and returns those ops, which the caller erases afterwards.
tirx_ops tirx_hold_values(tirx_run *run, MlirOperation function, tirx_ops generics);

#endif
