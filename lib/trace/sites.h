// The places in a program's kernels that a trace shows. They outlive the IR.
#ifndef TIRX_TRACE_SITES_H
#define TIRX_TRACE_SITES_H

#include "analysis/cluster.h"
#include "ir/locations.h"

typedef enum {
  TIRX_SITE_WAIT, // for an mbarrier
  TIRX_SITE_SIGNAL,
  TIRX_SITE_TMA_LOAD,
  TIRX_SITE_ASYNC_LOAD, // cp.async
  TIRX_SITE_LOAD,
  TIRX_SITE_TMA_STORE,
  TIRX_SITE_STORE,
  TIRX_SITE_NEXT_TILE,
  TIRX_SITE_WGMMA,
  TIRX_SITE_TCGEN05,
  TIRX_SITE_WAIT_MMA,
  TIRX_SITE_WAIT_STORES,
  TIRX_SITE_SYNC,
  TIRX_SITE_TAKE_TURN,
  TIRX_SITE_PASS_TURN,
  TIRX_SITE_WORK, // of the threads' own units
} tirx_site_kind;

typedef enum { TIRX_BY_THREADS, TIRX_BY_CP_ASYNC, TIRX_BY_TMA, TIRX_BY_MMA } tirx_signaller;

typedef struct {
  const char *name;
  int first_warp, warps;
} tirx_site_team;

typedef struct {
  const char *name;
  int64_t first, slots, arrivals; // `first` counts the slots of the kernel's earlier mbarriers
} tirx_site_barrier;

typedef struct {
  tirx_site_kind kind;
  const char *category, *name;
  const char *buffer; // or NULL
  tirx_source_line source;
  tirx_site_team team; // its name is NULL outside roles
  tirx_cluster cluster;
  bool is_first_warps; // the team's other warps pass over it
  bool is_awaited;     // a load that ends only when its data has come

  const tirx_site_barrier *barrier; // or NULL
  tirx_signaller by;
  const char *to; // the CTAs that are signalled or met; "" for the warp's own

  int64_t bytes;   // moved or expected by the team
  double cycles;   // that each warp, or the tensor core, is busy for
  int64_t pending; // what a wait leaves in flight, and 1 for a wgmma that stays so
} tirx_site;

// Starts zeroed. Release its arena at the end.
typedef struct {
  tirx_arena arena;
  const tirx_target *target;
  TIRX_LIST(tirx_site) list;
} tirx_sites;

// Adds the sites of the module's kernels, which are at the explicit level, and marks them for
// --tirx-to-nvvm (conversion/stamps.h). Returns false if memory runs out.
bool tirx_sites_mark(tirx_sites *sites, MlirOperation module);

#endif
