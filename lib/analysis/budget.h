// Whether a launch's buffers fit in shared or tensor memory.
#ifndef TIRX_ANALYSIS_BUDGET_H
#define TIRX_ANALYSIS_BUDGET_H

#include "dialects/tile/tile.h"
#include "ir/pass.h"

// After a launch's `shared_bytes` comes the word that receives its tensor memory's address.
enum { TIRX_RESERVED_SHARED_BYTES = 16 };

typedef struct {
  MlirOperation owner;
  int64_t size; // Bytes of shared memory, or columns of tensor memory.
} tirx_claim;

typedef TIRX_LIST(tirx_claim) tirx_claims;

// The mbarriers that an op declares: two for each slot of a channel.
int64_t tirx_mbarrier_count(MlirOperation op);

bool tirx_claims_fit(tirx_run *run, tirx_space space, tirx_claims claims, int64_t reserved);
// Fails, with a note at each buffer, unless they fit.
void tirx_require_fit(tirx_run *run, MlirOperation launch, tirx_space space, tirx_claims claims,
                      int64_t reserved);

#endif
