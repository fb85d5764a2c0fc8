// Separates the host's work from the device's.
#ifndef TIRX_TRANSFORMS_FRONTEND_LAUNCHES_H
#define TIRX_TRANSFORMS_FRONTEND_LAUNCHES_H

#include "ir/builder.h"

// An empty launch, which has no name yet.
MlirOperation tirx_launch_create(tirx_builder *b);
// An empty scf.forall from zero.
MlirOperation tirx_forall_create(tirx_builder *b, int rank, const MlirValue *sizes,
                                 const int64_t *steps);

// Names each nameless launch after the function, uniquely and as PTX allows.
void tirx_name_launches(tirx_run *run, MlirOperation function);

// Gives each scf.forall, and each run of other ops that write memory, a launch. Every launch that
// has no stage yet gets its own copy of the device values that it uses from outside.
void tirx_form_launches(tirx_run *run, MlirOperation function);

#endif
