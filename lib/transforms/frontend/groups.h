// Puts the generics that can be one kernel into an scf.execute_region.
#ifndef TIRX_TRANSFORMS_FRONTEND_GROUPS_H
#define TIRX_TRANSFORMS_FRONTEND_GROUPS_H

#include "transforms/frontend/generic.h"

// Whether the op is a parallel generic that reads each element of `input` in one iteration.
bool tirx_maps_elementwise(MlirOperation op, MlirValue input);
// `generics` are those of the function's own block, in order.
void tirx_form_groups(tirx_run *run, MlirOperation function, tirx_ops generics);

#endif
