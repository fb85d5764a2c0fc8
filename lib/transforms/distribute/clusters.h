// Which neighbouring tiles of an scf.forall run together, as the CTAs of one cluster.
#ifndef TIRX_TRANSFORMS_DISTRIBUTE_CLUSTERS_H
#define TIRX_TRANSFORMS_DISTRIBUTE_CLUSTERS_H

#include "analysis/cluster.h"

typedef struct {
  int64_t extents[TIRX_CLUSTER_AXES];
  // The forall's dimension along each axis, or -1. Along the first, products keep their B operand,
  // and along the second their A operand.
  int dimensions[TIRX_CLUSTER_AXES];
} tirx_cluster_choice;

// From the pass's options, or else the cost model. `counts` are the tiles along each dimension.
tirx_cluster_choice tirx_choose_cluster(tirx_run *run, MlirOperation forall,
                                        const MlirValue *counts);
// Makes the writes that are nested in `root` depend on `condition`.
void tirx_guard_writes(tirx_run *run, MlirOperation root, MlirValue condition);

#endif
