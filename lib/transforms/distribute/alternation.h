// Chooses whether two warpgroups take a program's tiles in turn, instead of sharing each.
#ifndef TIRX_TRANSFORMS_DISTRIBUTE_ALTERNATION_H
#define TIRX_TRANSFORMS_DISTRIBUTE_ALTERNATION_H

#include "ir/pass.h"

// From the pass's options, or else the cost model.
bool tirx_choose_alternation(tirx_run *run, MlirOperation forall, bool is_persistent,
                             bool is_one_wave);

#endif
