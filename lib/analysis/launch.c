#include "analysis/launch.h"

#include "analysis/access.h"
#include "analysis/cluster.h"
#include "analysis/memory.h"

#include <string.h>

static const struct {
  const char *name;
  const char *pass; // That reaches it.
} stages[] = {
    [TIRX_LAUNCH_TILED] = {"", "tirx-tile"},
    [TIRX_LAUNCH_DISTRIBUTED] = {"distributed", "tirx-distribute"},
    [TIRX_LAUNCH_PLACED] = {"placed", "tirx-place"},
    [TIRX_LAUNCH_PIPELINED] = {"pipelined", "tirx-pipeline"},
    [TIRX_LAUNCH_SPECIALIZED] = {"specialized", "tirx-warp-specialize"},
    [TIRX_LAUNCH_SYNCHRONIZED] = {"synchronized", "tirx-lower-channels"},
    [TIRX_LAUNCH_ALLOCATED] = {"allocated", "tirx-allocate"},
};

static tirx_launch_stage stage_of(MlirOperation launch) {
  for (int stage = 0; stage < TIRX_COUNT(stages); ++stage)
    if (tirx_text_is(launch, "stage", stages[stage].name))
      return (tirx_launch_stage)stage;
  return TIRX_LAUNCH_TILED;
}

bool tirx_has_reached(MlirOperation launch, tirx_launch_stage stage) {
  return stage_of(launch) >= stage;
}

// What the later passes read without asking.
static void require_placed(tirx_run *run, MlirOperation op) {
  const char *missing = NULL;
  if (tirx_is(op, "async_barrier.role") && !tirx_has(op, "first_warp"))
    missing = "its first warp";
  if (tirx_is_copy(op) && !tirx_has(op, "dispatch"))
    missing = "its dispatch";
  for (intptr_t i = -tirx_result_count(op); i < tirx_operand_count(op); ++i)
    if (tirx_lacks_buffer_layout(i < 0 ? tirx_result(op, -1 - i) : tirx_operand(op, i)))
      missing = "the layout of its buffer";
  if (missing)
    tirx_fail(run, op, "this op must state %s; or drop its launch's stage, to have that filled in",
              missing);
}

void tirx_require_stage(tirx_run *run, MlirOperation launch, tirx_launch_stage stage) {
  if (stage_of(launch) < stage)
    tirx_fail(run, launch, "this launch has not reached the stage '%s'; run --%s first",
              stages[stage].name, stages[stage_of(launch) + 1].pass);
  if (stage >= TIRX_LAUNCH_PLACED && !tirx_has(launch, "warps"))
    tirx_fail(run, launch, "a placed launch must state its warps");
  if (tirx_integer(launch, "warps", 0) > TIRX_MAX_WARPS)
    tirx_fail(run, launch, "a kernel may have at most %d warps", TIRX_MAX_WARPS);
  if (stage < TIRX_LAUNCH_PLACED)
    return;
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops)
    require_placed(run, *op);
}

tirx_ops tirx_advance_launches(tirx_run *run, tirx_launch_stage stage) {
  tirx_ops launches = tirx_collect(run->arena, run->module, "tile.launch"), behind = {0};
  TIRX_EACH (launch, launches) {
    if (stage_of(*launch) >= stage)
      continue;
    // Placement does not depend on distribution, so it can be tried on a bare launch.
    if (stage != TIRX_LAUNCH_PLACED)
      tirx_require_stage(run, *launch, stage - 1);
    tirx_set_text(*launch, "stage", stages[stage].name);
    TIRX_PUSH(run->arena, &behind, *launch);
  }
  return behind;
}

bool tirx_is_fallback(MlirOperation launch) {
  const char *name = tirx_text(launch, "name");
  size_t length = strlen(name), suffix = strlen(TIRX_FALLBACK_SUFFIX);
  return length >= suffix && !strcmp(name + length - suffix, TIRX_FALLBACK_SUFFIX);
}

const char *tirx_role_name(tirx_role role) {
  static const char *const names[] = {[TIRX_ROLE_COMPUTE] = "compute",
                                      [TIRX_ROLE_CORRECTION] = "correction",
                                      [TIRX_ROLE_LOAD] = "load",
                                      [TIRX_ROLE_MMA] = "mma"};
  return names[role];
}

tirx_role tirx_role_of(MlirOperation op) {
  for (int role = 0; role < TIRX_ROLE_COUNT; ++role)
    if (tirx_text_is(op, TIRX_ROLE_ATTRIBUTE, tirx_role_name(role)))
      return (tirx_role)role;
  return TIRX_ROLE_COMPUTE;
}

void tirx_assign_role(MlirOperation op, tirx_role role) {
  if (role == TIRX_ROLE_COMPUTE)
    tirx_set(op, TIRX_ROLE_ATTRIBUTE, mlirAttributeGetNull());
  else
    tirx_set_text(op, TIRX_ROLE_ATTRIBUTE, tirx_role_name(role));
}

static MlirOperation marked_loop(tirx_arena *arena, MlirOperation launch, const char *mark) {
  tirx_ops loops = tirx_collect(arena, launch, "scf.for"), marked = {0};
  TIRX_EACH (loop, loops)
    if (tirx_has(*loop, TIRX_INTERLEAVED_ATTRIBUTE) || tirx_has(*loop, TIRX_ALTERNATING_ATTRIBUTE))
      TIRX_PUSH(arena, &marked, *loop);
  if (marked.count != 1)
    return (MlirOperation){0};
  MlirOperation loop = marked.items[0];
  bool is_plain = tirx_has(loop, mark) && !tirx_result_count(loop) &&
                  !tirx_has(loop, "unsignedCmp") && !tirx_has(loop, TIRX_STEALING_ATTRIBUTE) &&
                  mlirTypeIsAIndex(tirx_type(tirx_for_variable(loop)));
  return is_plain ? loop : (MlirOperation){0};
}

MlirOperation tirx_interleaved_loop(tirx_arena *arena, MlirOperation launch) {
  return marked_loop(arena, launch, TIRX_INTERLEAVED_ATTRIBUTE);
}

MlirOperation tirx_alternating_loop(tirx_arena *arena, MlirOperation launch) {
  return tirx_interleaved_loop(arena, launch).ptr
             ? (MlirOperation){0}
             : marked_loop(arena, launch, TIRX_ALTERNATING_ATTRIBUTE);
}

int tirx_tiles_in_flight(tirx_arena *arena, MlirOperation launch) {
  return tirx_interleaved_loop(arena, launch).ptr || tirx_alternating_loop(arena, launch).ptr
             ? TIRX_INTERLEAVED
             : 1;
}

MlirOperation tirx_team_of(MlirOperation op) {
  MlirOperation role = tirx_enclosing(op, "async_barrier.role");
  return role.ptr ? role : tirx_enclosing(op, "tile.launch");
}

int tirx_warps_at(MlirOperation op) { return (int)tirx_integer(tirx_team_of(op), "warps", 0); }

bool tirx_is_declaration(MlirOperation op) {
  return tirx_is(op, "tile.alloc") || tirx_is(op, "async_barrier.channel") ||
         tirx_is(op, "async_barrier.cursor") || tirx_is(op, "async_barrier.mbarriers");
}

bool tirx_is_hand_written(tirx_arena *arena, MlirOperation launch) {
  tirx_ops ops = tirx_collect(arena, launch, NULL);
  TIRX_EACH (op, ops)
    if (tirx_is(*op, "async_barrier.role") || tirx_is(*op, "async_barrier.channel") ||
        tirx_is(*op, "async_barrier.mbarriers") || tirx_is(*op, "async_barrier.sync"))
      return true;
  return false;
}
