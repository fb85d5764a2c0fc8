// The checks of --tirx-verify-barriers. Each fails the pass at the first thing that it can prove
// wrong, and passes over what depends on values known only at run time.
#ifndef TIRX_TRANSFORMS_VERIFY_VERIFY_H
#define TIRX_TRANSFORMS_VERIFY_VERIFY_H

#include "analysis/launch.h"
#include "ir/builder.h"

enum { TIRX_UNBOUNDED = INT32_MAX };

// Bounds on how often something happens. Both stop at TIRX_UNBOUNDED.
typedef struct {
  int64_t least, most;
} tirx_times;

// How often `op` runs for each run of the body of `scope`, which is around it.
tirx_times tirx_times_run(MlirOperation op, MlirOperation scope);
// "role 'load'", or "the launch" for an op outside the roles.
const char *tirx_team_text(tirx_run *run, MlirOperation op);
// "channel 'a'", or "this channel" if the declaration has no name.
const char *tirx_declaration_text(tirx_run *run, MlirOperation declaration, const char *kind);
// Fails at `op`, with that note at each of the `related` ops.
_Noreturn void tirx_reject(tirx_run *run, MlirOperation op, tirx_ops related, const char *note,
                           const char *format, ...) TIRX_PRINTF(5);

void tirx_verify_channel(tirx_run *run, MlirOperation op);
void tirx_verify_mbarriers(tirx_run *run, MlirOperation op);

#endif
