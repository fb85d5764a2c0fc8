// Whether a launch's buffers fit in shared or tensor memory, and its roles in its registers.
#ifndef TIRX_ANALYSIS_BUDGET_H
#define TIRX_ANALYSIS_BUDGET_H

#include "dialects/tile/tile.h"
#include "ir/pass.h"

// After a launch's `shared_bytes` comes the word that receives its tensor memory's address.
enum { TIRX_TENSOR_ADDRESS_BYTES = 16 };

typedef struct {
  MlirOperation owner;
  int64_t size;  // Bytes of shared memory, or columns of tensor memory.
  int64_t slots; // Into which that is divided, if the compiler makes it a ring.
} tirx_claim;

typedef TIRX_LIST(tirx_claim) tirx_claims;

// The mbarriers that an op declares: two for each slot of a channel.
int64_t tirx_mbarrier_count(MlirOperation op);

bool tirx_claims_fit(tirx_run *run, tirx_space space, tirx_claims claims, int64_t reserved);
// Fails, with a note at each buffer, unless they fit.
void tirx_require_fit(tirx_run *run, MlirOperation launch, tirx_space space, tirx_claims claims,
                      int64_t reserved);

// The launch's buffers and mbarriers. A buffer without a layout claims the least that it can take.
tirx_claims tirx_claims_of(tirx_run *run, MlirOperation launch, tirx_space space);
// Where the claims with offsets end, and where all would end with the others right behind them.
int64_t tirx_stated_end(tirx_claims claims);
int64_t tirx_least_end(tirx_claims claims);
// As tirx_require_fit, for claims that have been packed up to `end`.
void tirx_require_end_fits(tirx_run *run, MlirOperation launch, tirx_space space,
                           tirx_claims claims, int64_t end);

// Fails unless the roles fit the launch's warps and registers, whatever is still to be filled in.
void tirx_require_roles_fit(tirx_run *run, MlirOperation launch);

enum { TIRX_SHARING_REGISTERS = 64 }; // Of a thread, in such CTAs as these.

// How many CTAs of a kernel on rows are to share an SM, where one loads while another waits for its
// sums. Left to itself, ptxas takes just too many registers for that. 1 leaves them to ptxas.
int tirx_sharing_ctas(tirx_run *run, MlirOperation launch);
// The registers of a load role beside `warps` that keep both operand and result of wgmma products
// in flight. The more those are, the less each has, and the more the load role gives up.
int64_t tirx_lean_load_registers(int warps);

#endif
