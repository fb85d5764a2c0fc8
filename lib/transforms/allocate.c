// Assigns places in shared and tensor memory, and the roles' register budgets.
#include "analysis/budget.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "target/atoms.h"
#include "transforms/passes.h"

// Registers for a warpgroup that only issues asynchronous work, and for one whose threads copy.
enum { ISSUING_REGISTERS = 40, COPYING_REGISTERS = 88, MAX_ROLE_REGISTERS = 240 };

static bool lives_in(MlirOperation op, tirx_space space) {
  if (tirx_is(op, "async_barrier.mbarriers"))
    return space == TIRX_SPACE_SHARED;
  return tirx_is(op, "tile.alloc") && tirx_space_of(tirx_result(op, 0)) == space;
}

static int64_t size_of(MlirOperation op) {
  return tirx_is(op, "tile.alloc") ? tirx_footprint(tirx_type(tirx_result(op, 0)))
                                   : tirx_integer(op, "size", 1) * TIRX_MBARRIER_BYTES;
}

static int64_t alignment_of(MlirOperation op) {
  if (!tirx_is(op, "tile.alloc"))
    return TIRX_MBARRIER_BYTES;
  if (!lives_in(op, TIRX_SPACE_SHARED))
    return 1;
  tirx_layout layout = tirx_layout_of(tirx_type(tirx_result(op, 0)));
  int64_t alignment = tirx_shared_alignment(&layout);
  for (MlirOpOperand use = mlirValueGetFirstUse(tirx_result(op, 0)); use.ptr;
       use = mlirOpOperandGetNextUse(use))
    if (tirx_is(mlirOpOperandGetOwner(use), "tile.reuse")) {
      layout = tirx_layout_of(tirx_type(tirx_result(mlirOpOperandGetOwner(use), 0)));
      alignment = tirx_max(alignment, tirx_shared_alignment(&layout));
    }
  return alignment;
}

// The strictest alignment goes first, so that little is lost to gaps. Stated offsets are kept.
static int64_t pack(tirx_run *run, MlirOperation launch, tirx_space space) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  tirx_claims claims = {0};
  int64_t end = 0, claimed = 0, strictest = 1;
  TIRX_EACH (op, ops) {
    if (!lives_in(*op, space))
      continue;
    TIRX_PUSH(run->arena, &claims, ((tirx_claim){*op, size_of(*op)}));
    claimed += size_of(*op);
    strictest = tirx_max(strictest, alignment_of(*op));
    if (tirx_has(*op, "offset"))
      end = tirx_max(end, tirx_min(tirx_integer(*op, "offset", 0), INT32_MAX) + size_of(*op));
  }
  for (int64_t alignment = strictest; alignment; alignment /= 2)
    TIRX_EACH (claim, claims) {
      if (tirx_has(claim->owner, "offset") || alignment_of(claim->owner) != alignment)
        continue;
      end = tirx_round_up(end, alignment);
      tirx_set_integer(claim->owner, "offset", end);
      end += claim->size;
    }
  int64_t reserved = space == TIRX_SPACE_SHARED ? TIRX_RESERVED_SHARED_BYTES : 0;
  tirx_require_fit(run, launch, space, claims, end - claimed + reserved);
  return end;
}

static bool computes(tirx_run *run, MlirOperation role) {
  tirx_ops ops = tirx_collect(run->arena, role, NULL);
  TIRX_EACH (op, ops)
    if (tirx_is(*op, "tile.mma") || tirx_is(*op, "tile.read") || tirx_is(*op, "tile.write") ||
        tirx_is(*op, "tile.store"))
      return true;
  return false;
}

static int64_t helper_registers(tirx_run *run, MlirOperation role) {
  tirx_ops copies = tirx_collect(run->arena, role, "tile.copy_in");
  TIRX_EACH (copy, copies)
    if (!tirx_text_is(*copy, "dispatch", "tma"))
      return COPYING_REGISTERS;
  return ISSUING_REGISTERS;
}

// Warpgroups that do not compute give their registers to those that do.
static void share_registers(tirx_run *run, MlirOperation launch) {
  tirx_ops roles = tirx_collect(run->arena, launch, "async_barrier.role");
  int64_t warps = tirx_round_up(tirx_integer(launch, "warps", 0), TIRX_WARPGROUP_WARPS);
  int64_t at_launch = tirx_launch_registers((int)warps), computing_warps = 0, helper = 0;
  TIRX_EACH (role, roles) {
    if (tirx_has(*role, "registers"))
      return;
    if (!computes(run, *role)) {
      helper = tirx_max(helper, helper_registers(run, *role));
      continue;
    }
    if (tirx_integer(*role, "first_warp", 0) % TIRX_WARPGROUP_WARPS ||
        tirx_integer(*role, "warps", 0) % TIRX_WARPGROUP_WARPS)
      return;
    computing_warps += tirx_integer(*role, "warps", 0);
  }
  if (!helper || !computing_warps || warps - computing_warps != TIRX_WARPGROUP_WARPS)
    return;
  int64_t budget = (at_launch * warps - helper * TIRX_WARPGROUP_WARPS) / computing_warps;
  budget = tirx_min(budget / TIRX_REGISTER_UNIT * TIRX_REGISTER_UNIT, MAX_ROLE_REGISTERS);
  if (budget <= at_launch)
    return;
  tirx_set_integer(launch, "warps", warps);
  TIRX_EACH (role, roles)
    tirx_set_integer(*role, "registers", computes(run, *role) ? budget : helper);
}

static void allocate_module(tirx_run *run) {
  tirx_ops launches = tirx_advance_launches(run, TIRX_LAUNCH_ALLOCATED);
  TIRX_EACH (launch, launches) {
    tirx_set_integer(*launch, "shared_bytes", pack(run, *launch, TIRX_SPACE_SHARED));
    int64_t used = pack(run, *launch, TIRX_SPACE_TENSOR), columns = TIRX_MIN_TENSOR_COLUMNS;
    while (columns < used)
      columns *= 2;
    if (used)
      tirx_set_integer(*launch, "tensor_columns", columns);
    share_registers(run, *launch);
  }
}

static bool run_allocate(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, allocate_module);
}

const tirx_pass_def tirx_allocate_pass = {
    .name = "tirx-allocate",
    .summary = "Assign shared-memory offsets, tensor-memory columns and register budgets",
    .description =
        "Packs buffers and mbarriers, keeps the offsets that the input states, and records the "
        "totals on the launch. An overflow is an error that lists each buffer. If the roles that "
        "compute would gain from it, the others give up registers, and every role gets a "
        "budget.\n\n"
        "```mlir\n"
        "%ring = tile.alloc \"arg0\" offset 0 : memref<4x128x64xbf16, ...>\n"
        "async_barrier.role \"load\" first_warp 8 warps 1 registers 40 { ... }\n"
        "```",
    .options = {TIRX_ARCH_OPTION},
    .run = run_allocate,
};
