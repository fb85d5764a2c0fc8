#include "analysis/budget.h"

#include "analysis/cluster.h"
#include "analysis/launch.h"
#include "analysis/memory.h"

static int64_t capacity(const tirx_run *run, tirx_space space) {
  return space == TIRX_SPACE_SHARED ? run->target->shared_bytes : run->target->tensor_columns;
}

static int64_t total(tirx_claims claims, int64_t reserved) {
  TIRX_EACH (claim, claims)
    reserved += claim->size;
  return reserved;
}

int64_t tirx_mbarrier_count(MlirOperation op) {
  if (tirx_is(op, "async_barrier.channel"))
    return 2 * tirx_integer(op, "depth", 0);
  return tirx_is(op, "async_barrier.mbarriers") ? tirx_integer(op, "size", 0) : 0;
}

bool tirx_claims_fit(tirx_run *run, tirx_space space, tirx_claims claims, int64_t reserved) {
  return total(claims, reserved) <= capacity(run, space);
}

void tirx_require_fit(tirx_run *run, MlirOperation launch, tirx_space space, tirx_claims claims,
                      int64_t reserved) {
  if (tirx_claims_fit(run, space, claims, reserved))
    return;
  bool is_shared = space == TIRX_SPACE_SHARED;
  const char *unit = is_shared ? "bytes" : "columns";
  tirx_note *notes = TIRX_NEW(run->arena, tirx_note, claims.count);
  for (intptr_t i = 0; i < claims.count; ++i) {
    const tirx_claim *claim = &claims.items[i];
    const char *slots =
        claim->slots > 1 ? tirx_arena_format(run->arena, " in %lld slots", (long long)claim->slots)
                         : "";
    notes[i] = (tirx_note){mlirOperationGetLocation(claim->owner),
                           tirx_arena_format(run->arena, "'%s' takes %lld %s%s",
                                             tirx_text(claim->owner, "name"),
                                             (long long)claim->size, unit, slots)};
  }
  const char *advice = is_shared              ? "use smaller tiles or fewer stages"
                       : capacity(run, space) ? "use smaller tiles"
                                              : "compile it for sm_100a";
  const char *message =
      tirx_arena_format(run->arena, "this kernel needs %lld %s of %s memory, and %s has %lld; %s",
                        (long long)total(claims, reserved), unit, is_shared ? "shared" : "tensor",
                        run->target->name, (long long)capacity(run, space), advice);
  tirx_diagnostic_emit(MlirDiagnosticError, mlirOperationGetLocation(launch), message, claims.count,
                       notes);
  tirx_abandon(run);
}

static int64_t size_of(MlirOperation op, tirx_space space) {
  if (!tirx_is(op, "tile.alloc"))
    return space == TIRX_SPACE_SHARED ? tirx_mbarrier_count(op) * TIRX_MBARRIER_BYTES : 0;
  MlirType type = tirx_type(tirx_result(op, 0));
  if (tirx_memref_space(type) != space)
    return 0;
  if (tirx_has_layout(type))
    return tirx_footprint(type);
  tirx_shape shape = tirx_shape_of(type);
  int64_t bytes = tirx_shape_size(&shape) * tirx_element_bytes(type);
  int64_t unit = space == TIRX_SPACE_SHARED ? 1 : TIRX_TENSOR_LANES * (int64_t)sizeof(int32_t);
  return tirx_round_up(bytes, unit) / unit;
}

tirx_claims tirx_claims_of(tirx_run *run, MlirOperation launch, tirx_space space) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  tirx_claims claims = {0};
  TIRX_EACH (op, ops)
    if (size_of(*op, space))
      TIRX_PUSH(run->arena, &claims, ((tirx_claim){*op, size_of(*op, space)}));
  return claims;
}

int64_t tirx_stated_end(tirx_claims claims) {
  int64_t end = 0;
  TIRX_EACH (claim, claims)
    if (tirx_has(claim->owner, "offset"))
      end = tirx_max(end, tirx_integer(claim->owner, "offset", 0) + claim->size);
  return end;
}

int64_t tirx_least_end(tirx_claims claims) {
  int64_t end = tirx_stated_end(claims);
  TIRX_EACH (claim, claims)
    end += tirx_has(claim->owner, "offset") ? 0 : claim->size;
  return end;
}

void tirx_require_end_fits(tirx_run *run, MlirOperation launch, tirx_space space,
                           tirx_claims claims, int64_t end) {
  int64_t reserved = space == TIRX_SPACE_SHARED ? TIRX_TENSOR_ADDRESS_BYTES : 0;
  tirx_require_fit(run, launch, space, claims, end - total(claims, 0) + reserved);
}

enum { WARPGROUPS = TIRX_MAX_WARPS / TIRX_WARPGROUP_WARPS, LEAST_REGISTERS = 24, OPEN = -1 };

static _Noreturn void fail_registers(tirx_run *run, tirx_ops roles, int64_t excess,
                                     int64_t at_launch) {
  tirx_note *notes = TIRX_NEW(run->arena, tirx_note, roles.count);
  intptr_t count = 0;
  TIRX_EACH (role, roles)
    if (tirx_has(*role, "registers"))
      notes[count++] =
          (tirx_note){mlirOperationGetLocation(*role),
                      tirx_arena_format(run->arena, "'%s' takes %lld registers a thread",
                                        tirx_text(*role, "name"),
                                        (long long)tirx_integer(*role, "registers", 0))};
  tirx_diagnostic_emit(
      MlirDiagnosticError, mlirOperationGetLocation(roles.items[0]),
      tirx_arena_format(
          run->arena,
          "the roles ask for %lld registers more than the %lld a thread that their launch has",
          (long long)excess, (long long)at_launch),
      count, notes);
  tirx_abandon(run);
}

void tirx_require_roles_fit(tirx_run *run, MlirOperation launch) {
  tirx_ops roles = tirx_collect(run->arena, launch, "async_barrier.role");
  bool is_final = tirx_has_reached(launch, TIRX_LAUNCH_ALLOCATED);
  int64_t warps = tirx_integer(launch, "warps", 0), budgets[WARPGROUPS] = {0};
  if (roles.count >= TIRX_NAMED_BARRIERS)
    tirx_fail(run, roles.items[TIRX_NAMED_BARRIERS - 1], "a kernel may have %d roles",
              TIRX_NAMED_BARRIERS - 1);
  int64_t end_of_all = warps;
  TIRX_EACH (role, roles) {
    if (!tirx_has(*role, "first_warp"))
      return;
    int64_t first = tirx_integer(*role, "first_warp", 0);
    int64_t end = first + tirx_integer(*role, "warps", 0);
    if (warps && end > warps)
      tirx_fail(run, *role, "this role ends at warp %d, and its launch has %d", (int)end,
                (int)warps);
    end_of_all = tirx_max(end_of_all, end);
    // setmaxnreg is for whole warpgroups.
    int64_t registers = tirx_integer(*role, "registers", OPEN);
    if (is_final && registers != OPEN && tirx_round_up(end, TIRX_WARPGROUP_WARPS) > warps)
      tirx_fail(run, *role, "a register budget needs a launch of whole warpgroups");
    for (int64_t group = first / TIRX_WARPGROUP_WARPS; group * TIRX_WARPGROUP_WARPS < end;
         ++group) {
      int64_t known = budgets[group];
      if (known && known != registers && (is_final || (known != OPEN && registers != OPEN)))
        tirx_fail(run, *role, "roles that share a warpgroup must have the same registers");
      budgets[group] = known > 0 ? known : registers;
    }
  }
  if (!roles.count || end_of_all > TIRX_MAX_WARPS)
    return;
  int64_t at_launch = tirx_launch_registers((int)end_of_all), borrowed = 0;
  for (int group = 0; group < WARPGROUPS; ++group)
    if (budgets[group] > 0 || (budgets[group] == OPEN && !is_final))
      borrowed += tirx_max(budgets[group], LEAST_REGISTERS) - at_launch;
  if (borrowed > 0)
    fail_registers(run, roles, borrowed * TIRX_WARPGROUP_WARPS * TIRX_WARP_LANES, at_launch);
}

// The bytes of the tiles that are made before `op` in its block and needed after it.
static int64_t bytes_held_across(tirx_run *run, MlirOperation op) {
  int64_t bytes = 0;
  for (MlirOperation maker = tirx_op_previous(op); maker.ptr; maker = tirx_op_previous(maker))
    for (intptr_t i = 0; i < tirx_result_count(maker); ++i) {
      MlirValue tile = tirx_result(maker, i);
      if (!tirx_is_tile(tile) || tirx_is(maker, "arith.constant") ||
          tirx_is(maker, "tile.broadcast") || tirx_is(maker, "tile.iota") ||
          tirx_is(maker, "arith.cmpi"))
        continue;
      bool is_needed = false;
      tirx_ops users = tirx_users(run->arena, tile);
      TIRX_EACH (user, users)
        is_needed |=
            mlirOperationIsBeforeInBlock(op, tirx_ancestor_in(*user, mlirOperationGetBlock(op)));
      tirx_shape shape = tirx_shape_of(tirx_type(tile));
      bytes += is_needed ? tirx_shape_size(&shape) * tirx_element_bytes(tirx_type(tile)) : 0;
    }
  return bytes;
}

int tirx_sharing_ctas(tirx_run *run, MlirOperation launch) {
  // Half of a thread's registers are for the rows, and a little more for their sums. Small CTAs
  // lose little to a few more registers, unless they wait for a cluster.
  enum { HELD_REGISTERS = TIRX_SHARING_REGISTERS * 17 / 32, SMALL_CTA_WARPS = 8 };
  int64_t warps = tirx_integer(launch, "warps", 0), threads = warps * TIRX_WARP_LANES;
  int64_t held_bytes = threads * HELD_REGISTERS * (int64_t)sizeof(int32_t);
  if (warps <= (tirx_cluster_of(launch).size > 1 ? TIRX_WARPGROUP_WARPS : SMALL_CTA_WARPS))
    return 1;
  bool reduces = false, has_vectors = false;
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops) {
    bool is_reduction = tirx_is(*op, "tile.reduce");
    if (tirx_is(*op, "scf.for") || tirx_is(*op, "scf.while") || tirx_is(*op, "tile.mma") ||
        tirx_is(*op, "tile.mma_into") || (is_reduction && bytes_held_across(run, *op) > held_bytes))
      return 1;
    reduces |= is_reduction;
    has_vectors |= tirx_has(*op, "align");
  }
  return reduces && has_vectors ? (int)(TIRX_SM_REGISTERS / (TIRX_SHARING_REGISTERS * threads)) : 1;
}

int64_t tirx_lean_load_registers(int warps) {
  int warpgroups = warps / TIRX_WARPGROUP_WARPS;
  return LEAST_REGISTERS + (warpgroups <= 2 ? 2 : warpgroups == 3) * TIRX_REGISTER_UNIT;
}
