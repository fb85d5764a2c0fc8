// Marks the accesses whose lines L2 should give up first.
#ifndef TIRX_TRANSFORMS_DISTRIBUTE_EVICTION_H
#define TIRX_TRANSFORMS_DISTRIBUTE_EVICTION_H

#include "ir/pass.h"

// `counts` are the programs along each dimension of the forall. If all run at once, they read what
// they share at about the same time.
void tirx_hint_evictions(tirx_run *run, MlirOperation forall, const MlirValue *counts,
                         bool is_one_wave);

#endif
