// How far a launch has been lowered, and which role runs each of its ops.
#ifndef TIRX_ANALYSIS_LAUNCH_H
#define TIRX_ANALYSIS_LAUNCH_H

#include "ir/pass.h"

typedef enum {
  TIRX_LAUNCH_TILED,
  TIRX_LAUNCH_DISTRIBUTED,
  TIRX_LAUNCH_PLACED,
  TIRX_LAUNCH_PIPELINED,
  TIRX_LAUNCH_SPECIALIZED,
  TIRX_LAUNCH_SYNCHRONIZED,
  TIRX_LAUNCH_ALLOCATED,
} tirx_launch_stage;

// The launches that have not reached `stage`, which are marked as having reached it. It is an
// error if one of them lacks an earlier step that it cannot do without.
tirx_ops tirx_advance_launches(tirx_run *run, tirx_launch_stage stage);
bool tirx_has_reached(MlirOperation launch, tirx_launch_stage stage);
// Fails unless the launch has reached `stage`.
void tirx_require_stage(tirx_run *run, MlirOperation launch, tirx_launch_stage stage);

// Ends the name of a launch's variant for arguments of any alignment.
#define TIRX_FALLBACK_SUFFIX "_unaligned"
bool tirx_is_fallback(MlirOperation launch);

// On the loop over a program's tiles, whose iterations write different elements.
#define TIRX_INDEPENDENT_ATTRIBUTE "tile.independent"
// On such a loop, if neighbouring iterations are to be in flight together.
#define TIRX_INTERLEAVED_ATTRIBUTE "tile.interleaved"
// Instead, if two compute roles are to take its iterations in turn.
#define TIRX_ALTERNATING_ATTRIBUTE "tile.alternating"
enum { TIRX_INTERLEAVED = 2 }; // How many are in flight in either case.
// On a buffer, a channel or a cursor that those iterations have in common.
#define TIRX_COMMON_ATTRIBUTE "async_barrier.common"
// On an op with effects that is to leave the compute role.
#define TIRX_ROLE_ATTRIBUTE "async_barrier.role"
// On an acquire: how many iterations its producer runs ahead of a consumer in the same role.
#define TIRX_AHEAD_ATTRIBUTE "async_barrier.ahead"
// On an alloc outside any channel: its author orders the asynchronous accesses to it.
#define TIRX_MANUAL_ATTRIBUTE "async_barrier.manual"

// In the order of their warps.
typedef enum {
  TIRX_ROLE_COMPUTE,
  TIRX_ROLE_CORRECTION,
  TIRX_ROLE_LOAD,
  TIRX_ROLE_MMA,
  TIRX_ROLE_COUNT,
} tirx_role;

const char *tirx_role_name(tirx_role role);
tirx_role tirx_role_of(MlirOperation op);
void tirx_assign_role(MlirOperation op, tirx_role role);

// The one loop that is marked so. Null unless it carries nothing and counts in `index`.
MlirOperation tirx_interleaved_loop(tirx_arena *arena, MlirOperation launch);
MlirOperation tirx_alternating_loop(tirx_arena *arena, MlirOperation launch);
// TIRX_INTERLEAVED if there is either loop, and else 1.
int tirx_tiles_in_flight(tirx_arena *arena, MlirOperation launch);

// The role that runs `op`, or else its launch, and the number of its warps.
MlirOperation tirx_team_of(MlirOperation op);
int tirx_warps_at(MlirOperation op);
// Whether the op only declares a buffer, a channel, a cursor or mbarriers.
bool tirx_is_declaration(MlirOperation op);
// Whether a launch that is not yet pipelined has roles or synchronization of its author's. Such a
// launch gets no further roles.
bool tirx_is_hand_written(tirx_arena *arena, MlirOperation launch);

#endif
