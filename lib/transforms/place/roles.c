// Completes the roles that an author wrote.
#include "analysis/launch.h"
#include "transforms/place/place.h"

// Roles start together, so what stands between them moves ahead of the first.
static void gather(tirx_run *run, tirx_ops roles) {
  tirx_builder b = tirx_before(run, roles.items[0]);
  for (MlirOperation op = roles.items[0], next; op.ptr != roles.items[roles.count - 1].ptr;
       op = next) {
    next = tirx_next(op);
    if (tirx_is(op, "async_barrier.role"))
      continue;
    if (!tirx_is_declaration(op) && !tirx_op_is_effect_free(op))
      tirx_fail(run, op, "roles run side by side; move this op into one, or before or after all");
    tirx_move(&b, op);
  }
}

static uint64_t warps_from(MlirOperation role, int64_t first) {
  return ((UINT64_C(1) << tirx_integer(role, "warps", 0)) - 1) << first;
}

// Whole warpgroups go first, each at the start of one, as tensor cores and budgets need.
static void seat(tirx_run *run, tirx_ops roles) {
  uint64_t taken = 0;
  TIRX_EACH (role, roles)
    if (tirx_has(*role, "first_warp"))
      taken |= warps_from(*role, tirx_integer(*role, "first_warp", 0));
  for (int64_t unit = TIRX_WARPGROUP_WARPS; unit; unit /= TIRX_WARPGROUP_WARPS)
    TIRX_EACH (role, roles) {
      int64_t warps = tirx_integer(*role, "warps", 0), first = 0;
      if (tirx_has(*role, "first_warp") || warps % unit)
        continue;
      while (taken & warps_from(*role, first))
        first += unit;
      if (first + warps > TIRX_MAX_WARPS)
        tirx_fail(run, *role, "there is no room for this role in the %d warps of a kernel",
                  TIRX_MAX_WARPS);
      taken |= warps_from(*role, first);
      tirx_set_integer(*role, "first_warp", first);
    }
}

void tirx_place_roles(tirx_run *run, MlirOperation launch) {
  tirx_ops roles = tirx_collect(run->arena, launch, "async_barrier.role");
  if (!roles.count)
    return;
  gather(run, roles);
  seat(run, roles);
  int64_t end = 0, unit = 1;
  TIRX_EACH (role, roles) {
    end = tirx_max(end, tirx_integer(*role, "first_warp", 0) + tirx_integer(*role, "warps", 0));
    unit = tirx_has(*role, "registers") ? TIRX_WARPGROUP_WARPS : unit;
  }
  if (!tirx_has(launch, "warps"))
    tirx_set_integer(launch, "warps", tirx_round_up(end, unit));
}
