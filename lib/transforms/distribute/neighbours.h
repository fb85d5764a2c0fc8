// Chooses whether a program takes two neighbouring tiles, to have both in flight.
#ifndef TIRX_TRANSFORMS_DISTRIBUTE_NEIGHBOURS_H
#define TIRX_TRANSFORMS_DISTRIBUTE_NEIGHBOURS_H

#include "ir/pass.h"

// The dimension of the forall along which they lie, or -1. `counts` are the tiles along each.
int tirx_interleaved_dimension(tirx_run *run, MlirOperation forall, const MlirValue *counts);
// Wraps the forall's body in an interleaved loop, from its variable `dimension` on, by `step`, over
// at most `length` and not past `end`.
void tirx_loop_over_neighbours(tirx_run *run, MlirOperation forall, int dimension, MlirValue step,
                               MlirValue length, MlirValue end);

#endif
