// Reductions that keep the best term and where it was, as argmax does.
//
// Frontends write them with comparisons and selects, each in its own way and with its own rules for
// ties and NaN. A body that only compares is fully known by what it does to a few numbers, so it is
// run on those. It then becomes plain sums, which may be trees:
//
//   best = max_j x[j]   place = min_j (x[j] == best ? j : largest)   result = body(start, best,
//   place)
#ifndef TIRX_TRANSFORMS_FRONTEND_SELECTION_H
#define TIRX_TRANSFORMS_FRONTEND_SELECTION_H

#include "transforms/frontend/generic.h"

enum { TIRX_BEST, TIRX_PLACE };

typedef enum {
  TIRX_NAN_IGNORED,
  TIRX_NAN_WINS,
  TIRX_NAN_STOPS, // The best is NaN, and the place stays what it was before the first NaN.
} tirx_nan_rule;

typedef struct {
  MlirOperation op;
  int count;           // 2 if there is a place.
  intptr_t outputs[2]; // By TIRX_BEST and TIRX_PLACE.
  MlirValue terms[2];  // Scalars of the body that do not depend on the outputs.
  bool takes_largest;
  tirx_nan_rule nan;
  bool takes_last, takes_last_nan; // Of equal terms, and of several NaNs.
} tirx_selection;

// False if the generic is anything else.
bool tirx_selection_find(tirx_arena *arena, MlirOperation op, tirx_selection *out_selection);
// Replaces it by plain sums.
void tirx_selection_expand(tirx_run *run, const tirx_selection *selection);

#endif
