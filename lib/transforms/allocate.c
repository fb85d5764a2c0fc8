// Assigns places in shared and tensor memory, and the roles' register budgets.
#include "analysis/access.h"
#include "analysis/budget.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "analysis/products.h"
#include "target/atoms.h"
#include "transforms/passes.h"

// Registers for a warpgroup that only issues asynchronous work, and for one whose threads copy.
enum { ISSUING_REGISTERS = 40, COPYING_REGISTERS = 88, MAX_ROLE_REGISTERS = 240 };
enum { BUSY_ISSUING_REGISTERS = 64 };
// What index tiles add to a copy, and what a loop needs beside the tiles that it carries.
enum { GATHERING_REGISTERS = 32, LOOP_REGISTERS = 32 };

static int64_t alignment_for(MlirValue buffer) {
  tirx_layout layout = tirx_layout_of(tirx_type(buffer));
  return tirx_max(tirx_shared_alignment(&layout), tirx_least_alignment(tirx_type(buffer)));
}

static int64_t alignment_of(MlirOperation op) {
  if (!tirx_is(op, "tile.alloc"))
    return TIRX_MBARRIER_BYTES;
  if (tirx_space_of(tirx_result(op, 0)) != TIRX_SPACE_SHARED)
    return 1;
  int64_t alignment = alignment_for(tirx_result(op, 0));
  for (MlirOpOperand use = mlirValueGetFirstUse(tirx_result(op, 0)); use.ptr;
       use = mlirOpOperandGetNextUse(use))
    if (tirx_is(mlirOpOperandGetOwner(use), "tile.reuse"))
      alignment = tirx_max(alignment, alignment_for(tirx_result(mlirOpOperandGetOwner(use), 0)));
  return alignment;
}

// The strictest alignment goes first, so that little is lost to gaps. Stated offsets are kept.
static int64_t pack(tirx_run *run, MlirOperation launch, tirx_space space) {
  tirx_claims claims = tirx_claims_of(run, launch, space);
  int64_t end = tirx_stated_end(claims), strictest = 1;
  TIRX_EACH (claim, claims)
    strictest = tirx_max(strictest, alignment_of(claim->owner));
  for (int64_t alignment = strictest; alignment; alignment /= 2)
    TIRX_EACH (claim, claims) {
      if (tirx_has(claim->owner, "offset") || alignment_of(claim->owner) != alignment)
        continue;
      end = tirx_round_up(end, alignment);
      tirx_set_integer(claim->owner, "offset", end);
      end += claim->size;
    }
  tirx_require_end_fits(run, launch, space, claims, end);
  return end;
}

static bool computes(tirx_run *run, MlirOperation role) {
  static const char *const names[] = {"tile.mma",   "tile.read",    "tile.write",
                                      "tile.store", "tile.scatter", "tile.reduce"};
  tirx_ops ops = tirx_collect(run->arena, role, NULL);
  TIRX_EACH (op, ops) {
    for (intptr_t i = 0; i < TIRX_COUNT(names); ++i)
      if (tirx_is(*op, names[i]))
        return true;
    if (tirx_is(*op, "tile.per_thread") && !tirx_has(*op, "elected"))
      return true;
  }
  return false;
}

static int64_t tile_bytes(MlirType type) {
  if (!mlirTypeIsARankedTensor(type) || !tirx_has_layout(type))
    return 0;
  tirx_layout layout = tirx_layout_of(type);
  return tirx_layout_span(&layout, TIRX_AXIS_REGISTER) * tirx_element_bytes(type);
}

// The least with which a role can work on the largest of its tiles.
static int64_t working_registers(tirx_run *run, MlirOperation role) {
  tirx_ops ops = tirx_collect(run->arena, role, NULL);
  int64_t bytes = 0;
  TIRX_EACH (op, ops)
    for (intptr_t i = 0; i < tirx_result_count(*op); ++i)
      bytes = tirx_max(bytes, tile_bytes(tirx_type(tirx_result(*op, i))));
  return tirx_round_up(bytes / (int64_t)sizeof(int32_t), TIRX_REGISTER_UNIT) + LOOP_REGISTERS;
}

// The fewest registers with which no loop spills the tiles that it carries.
static int64_t loop_registers(tirx_run *run, MlirOperation launch) {
  tirx_ops loops = tirx_collect(run->arena, launch, "scf.for");
  int64_t most = 0;
  TIRX_EACH (loop, loops) {
    int64_t bytes = 0;
    for (intptr_t i = 0; i < tirx_result_count(*loop); ++i)
      bytes += tile_bytes(tirx_type(tirx_result(*loop, i)));
    most = tirx_max(most, bytes / (int64_t)sizeof(int32_t));
  }
  return tirx_round_up(most, TIRX_REGISTER_UNIT) + LOOP_REGISTERS;
}

// The warps that issue a product with A in registers and go on working; 0 if none do.
static int warps_with_operand_in_flight(tirx_run *run, MlirOperation launch) {
  tirx_ops products = tirx_collect(run->arena, launch, "tile.mma");
  TIRX_EACH (mma, products)
    if (tirx_has(*mma, "async") && tirx_is_tile(tirx_operand(*mma, 0)))
      return tirx_warps_at(*mma);
  return 0;
}

static int64_t helper_registers(tirx_run *run, MlirOperation role) {
  tirx_ops copies = tirx_collect(run->arena, role, "tile.copy_in");
  int64_t registers =
      tirx_issues_many_products(run->arena, role) ? BUSY_ISSUING_REGISTERS : ISSUING_REGISTERS;
  TIRX_EACH (copy, copies)
    if (!tirx_text_is(*copy, "dispatch", "tma"))
      registers = tirx_max(registers,
                           COPYING_REGISTERS +
                               (tirx_access_of(*copy).has_index_tiles ? GATHERING_REGISTERS : 0));
  // A spill in a copy costs less than one among the accumulators of the other warpgroups.
  MlirOperation launch = tirx_parent(role);
  int busy_warps = warps_with_operand_in_flight(run, launch);
  if (busy_warps && registers == ISSUING_REGISTERS)
    return tirx_lean_load_registers(busy_warps);
  int warps = (int)tirx_integer(launch, "warps", 0);
  int64_t warpgroups = tirx_round_up(warps, TIRX_WARPGROUP_WARPS) / TIRX_WARPGROUP_WARPS;
  int64_t spare =
      tirx_launch_registers(warps) * warpgroups - loop_registers(run, launch) * (warpgroups - 1);
  return tirx_max(tirx_min(registers, spare / TIRX_REGISTER_UNIT * TIRX_REGISTER_UNIT),
                  ISSUING_REGISTERS);
}

enum { COMPUTES = INT32_MAX };

// Warpgroups that roles tie to one budget. `registers` is stated, or what a helper needs, or
// COMPUTES.
typedef struct {
  int64_t first, end, registers;
  bool is_stated;
  int64_t least; // That its roles can compute with.
} budget;

static budget budget_around(tirx_run *run, tirx_ops roles, int64_t warp) {
  budget found = {warp, warp + TIRX_WARPGROUP_WARPS};
  for (; warp < found.end; ++warp)
    TIRX_EACH (role, roles) {
      if (tirx_integer(*role, "first_warp", 0) != warp)
        continue;
      found.end = tirx_round_up(warp + tirx_integer(*role, "warps", 0), TIRX_WARPGROUP_WARPS);
      found.least = tirx_max(found.least, working_registers(run, *role));
      if (tirx_has(*role, "registers"))
        found = (budget){found.first, found.end, tirx_integer(*role, "registers", 0), true};
      else if (!found.is_stated)
        found.registers = tirx_max(found.registers,
                                   computes(run, *role) ? COMPUTES : helper_registers(run, *role));
    }
  return found;
}

// Whether code outside the roles counts on the launch's warps, or on its registers.
static bool works_outside_roles(tirx_run *run, MlirOperation launch) {
  tirx_ops ops = tirx_collect(run->arena, launch, NULL);
  TIRX_EACH (op, ops)
    if (tirx_team_of(*op).ptr == launch.ptr &&
        (tirx_touches_of(*op).count || tirx_is(*op, "async_barrier.arrive")) &&
        !tirx_is(*op, "memref.load"))
      return true;
  return false;
}

typedef TIRX_LIST(budget) budget_list;

// What each warpgroup that COMPUTES gets of the registers that the others leave; 0 if there is
// none.
static int64_t even_share(budget_list budgets, int64_t at_launch) {
  int64_t spare = 0, computing_warps = 0;
  TIRX_EACH (group, budgets)
    if (group->registers == COMPUTES)
      computing_warps += group->end - group->first;
    else if (group->registers)
      spare += (at_launch - group->registers) * (group->end - group->first);
  if (!computing_warps)
    return 0;
  int64_t share = (at_launch * computing_warps + spare) / computing_warps;
  share = tirx_min(share / TIRX_REGISTER_UNIT * TIRX_REGISTER_UNIT, MAX_ROLE_REGISTERS);
  return tirx_max(share, ISSUING_REGISTERS);
}

// If an even share is too little for some, those that can do with half of it take no more.
static void spare_for_large_tiles(budget_list budgets, int64_t share) {
  bool is_short = false;
  TIRX_EACH (group, budgets)
    is_short |= group->registers == COMPUTES && group->least > share;
  TIRX_EACH (group, budgets)
    if (is_short && group->registers == COMPUTES && group->least <= share / 2)
      group->registers = tirx_max(group->least, BUSY_ISSUING_REGISTERS);
}

// Warpgroups that do not compute give their registers to those that do. Stated budgets are kept.
static void share_registers(tirx_run *run, MlirOperation launch) {
  tirx_ops roles = tirx_collect(run->arena, launch, "async_barrier.role");
  int64_t warps = tirx_round_up(tirx_integer(launch, "warps", 0), TIRX_WARPGROUP_WARPS);
  int64_t at_launch = tirx_launch_registers((int)warps);
  bool is_stated = false;
  budget_list budgets = {0};
  for (int64_t warp = 0; warp < warps; warp = budgets.items[budgets.count - 1].end) {
    budget group = budget_around(run, roles, warp);
    TIRX_PUSH(run->arena, &budgets, group);
    is_stated |= group.is_stated;
  }
  spare_for_large_tiles(budgets, even_share(budgets, at_launch));
  int64_t share = even_share(budgets, at_launch);
  if (!is_stated && (share <= at_launch || works_outside_roles(run, launch)))
    return;
  if (!works_outside_roles(run, launch))
    tirx_set_integer(launch, "warps", warps);
  TIRX_EACH (group, budgets)
    TIRX_EACH (role, roles) {
      int64_t first = tirx_integer(*role, "first_warp", 0);
      if (first >= group->first && first < group->end && !tirx_has(*role, "registers"))
        tirx_set_integer(*role, "registers",
                         group->registers == COMPUTES ? share : group->registers);
    }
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
        "budget. If even shares are too small for some role's tiles, roles with small tiles take "
        "less.\n\n"
        "```mlir\n"
        "%ring = tile.alloc \"arg0\" offset 0 : memref<4x128x64xbf16, ...>\n"
        "async_barrier.role \"load\" first_warp 8 warps 1 registers 40 { ... }\n"
        "```",
    .options = {TIRX_ARCH_OPTION},
    .run = run_allocate,
};
