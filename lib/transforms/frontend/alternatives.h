// The tiles that a program might take in place of those that tirx-tile chooses.
#ifndef TIRX_TRANSFORMS_FRONTEND_ALTERNATIVES_H
#define TIRX_TRANSFORMS_FRONTEND_ALTERNATIVES_H

#include "transforms/frontend/kernel.h"

typedef struct {
  int64_t m, n, k; // Of a CTA; 0 leaves them to the cost model.
  int64_t parts;   // Likewise.
  double cycles;
} tirx_alternative;

typedef TIRX_LIST(tirx_alternative) tirx_alternative_list;

struct tirx_alternatives {
  tirx_arena *arena;
  tirx_alternative_list tiles; // The most promising first, which is tirx-tile's own.
};

// The cost model calls this with each tile that it weighs for a contraction.
void tirx_note_alternative(const tirx_kernel *trial, double cycles);

// Of the contraction or stream with the most work, after tirx-fuse; none if the program has
// neither.
tirx_alternative_list tirx_find_alternatives(tirx_run *run, bool allows_tf32);

#endif
