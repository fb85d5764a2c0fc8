// What frontends write around their arithmetic: signed and unsigned types, assertions and globals.
#ifndef TIRX_TRANSFORMS_FRONTEND_CONVENTIONS_H
#define TIRX_TRANSFORMS_FRONTEND_CONVENTIONS_H

#include "ir/builder.h"

// Makes all integers signless. The signature remembers unsigned ones as `tile.unsigned`.
void tirx_drop_signs(tirx_run *run, MlirOperation function);
// Replaces loads of ml_program globals by their values.
void tirx_inline_globals(tirx_run *run, MlirOperation function);
// Moves the assertions that the host can check out of generics, and drops those that it cannot.
void tirx_settle_assertions(tirx_run *run, MlirOperation function);

#endif
