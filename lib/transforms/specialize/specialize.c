// Gives each role its own copy of the program, cut down to its ops and what they need.
#include "transforms/specialize/specialize.h"

#include "analysis/cluster.h"
#include "analysis/launch.h"
#include "analysis/memory.h"
#include "dialects/layout/layout.h"
#include "transforms/passes.h"

// One warp can issue TMA copies and tcgen05 products; copies by threads say how many they need.
static int64_t warps_needed(MlirOperation op) {
  if (!tirx_has(op, "threads"))
    return 1;
  tirx_layout threads = tirx_layout_attr_value(tirx_attr(op, "threads"));
  return tirx_layout_span(&threads, TIRX_AXIS_WARP);
}

static bool belongs_to(MlirOperation op, void *role) {
  return tirx_role_of(op) == *(tirx_role *)role;
}

// The second compute role (`side` 1) has the twins of the buffers that are not common.
static void fill_role(tirx_builder *b, tirx_ops program, tirx_map *twins, MlirValue turn,
                      tirx_role role, int side, MlirOperation region) {
  tirx_run *run = b->run;
  tirx_builder inside = tirx_at_end(b, tirx_add_block(region, 0, TIRX_NONE));
  tirx_map map = {0};
  TIRX_EACH (op, program)
    tirx_clone(&inside, *op, side ? twins : &map);
  MlirOperation interleaved = tirx_interleaved_loop(run->arena, region);
  if (interleaved.ptr && role == TIRX_ROLE_COMPUTE)
    tirx_take_every_other(run, interleaved, side);
  else if (interleaved.ptr)
    tirx_interleave(run, interleaved, twins);
  tirx_ops loops = tirx_collect(run->arena, region, "scf.for");
  for (intptr_t i = loops.count - 1; i >= 0 && role == TIRX_ROLE_MMA; --i)
    tirx_lag_last_product(run, loops.items[i]);
  tirx_prune_to(run, region, belongs_to, &role);
  tirx_ops ops = tirx_collect(run->arena, region, NULL);
  TIRX_EACH (op, ops) {
    bool is_shared_state = tirx_in_dialect(*op, "async_barrier") || tirx_is(*op, "tile.read");
    if (is_shared_state && tirx_role_of(*op) != role)
      tirx_fail(run, *op, "the %s role needs this op of the %s role", tirx_role_name(role),
                tirx_role_name(tirx_role_of(*op)));
    tirx_assign_role(*op, TIRX_ROLE_COMPUTE);
  }
  MlirOperation alternating = tirx_alternating_loop(run->arena, region);
  if (!alternating.ptr)
    return;
  tirx_set(alternating, TIRX_ALTERNATING_ATTRIBUTE, mlirAttributeGetNull());
  if (role == TIRX_ROLE_COMPUTE)
    tirx_alternate(run, alternating, turn, side);
}

// The first CTA of a pair issues the products of both. The other only keeps up with the tiles.
static void leave_to_first_cta(tirx_run *run, MlirBlock block) {
  TIRX_EACH_OP (op, block)
    if (tirx_has(op, TIRX_STEALING_ATTRIBUTE)) {
      leave_to_first_cta(run, tirx_body(op, 0));
      return;
    }
  tirx_builder b = tirx_before(run, mlirBlockGetFirstOperation(block));
  tirx_builder first = tirx_when(&b, tirx_compare_to(&b, TIRX_EQ, tirx_cluster_rank(&b, 0), 0));
  MlirOperation guard = mlirBlockGetParentOperation(first.block);
  while (tirx_next(guard).ptr && !tirx_op_is_terminator(tirx_next(guard)))
    tirx_move(&first, tirx_next(guard));
}

static void split_into_roles(tirx_run *run, MlirOperation launch) {
  int64_t warps[TIRX_ROLE_COUNT] = {[TIRX_ROLE_COMPUTE] = tirx_integer(launch, "warps", 0)};
  tirx_ops ops = tirx_collect(run->arena, launch, NULL), program = {0};
  TIRX_EACH (op, ops)
    if (tirx_role_of(*op) != TIRX_ROLE_COMPUTE)
      warps[tirx_role_of(*op)] = tirx_max(warps[tirx_role_of(*op)], warps_needed(*op));
  if (!warps[TIRX_ROLE_LOAD] && !warps[TIRX_ROLE_MMA] && !warps[TIRX_ROLE_CORRECTION])
    return;
  // Its tiles have the compute role's layouts.
  if (warps[TIRX_ROLE_CORRECTION])
    warps[TIRX_ROLE_CORRECTION] = warps[TIRX_ROLE_COMPUTE];
  int computers = tirx_tiles_in_flight(run->arena, launch);
  tirx_map twins = computers > 1 ? tirx_declare_twins(run, launch) : (tirx_map){0};
  MlirValue turn = tirx_alternating_loop(run->arena, launch).ptr ? tirx_declare_turn(run, launch)
                                                                 : (MlirValue){0};
  TIRX_EACH_OP (op, tirx_body(launch, 0))
    if (!tirx_is_declaration(op))
      TIRX_PUSH(run->arena, &program, op);

  tirx_builder b = tirx_before(run, launch);
  b = tirx_at_end(&b, tirx_body(launch, 0));
  int64_t first_warp = 0;
  for (tirx_role role = 0; role < TIRX_ROLE_COUNT; ++role)
    for (int side = 0; warps[role] && side < (role == TIRX_ROLE_COMPUTE ? computers : 1); ++side) {
      MlirOperation region = tirx_create(&b, "async_barrier.role", TIRX_NONE, TIRX_NONE, 1);
      tirx_set_text(region, "name",
                    side ? tirx_twin_name(run->arena, tirx_role_name(role)) : tirx_role_name(role));
      tirx_set_integer(region, "first_warp", first_warp);
      tirx_set_integer(region, "warps", warps[role]);
      fill_role(&b, program, &twins, turn, role, side, region);
      if (role == TIRX_ROLE_MMA && tirx_cluster_of(launch).is_paired)
        leave_to_first_cta(run, tirx_body(region, 0));
      first_warp += warps[role];
    }
  if (first_warp > TIRX_MAX_WARPS)
    tirx_fail(run, launch, "the roles need %lld warps, and a kernel may have %d",
              (long long)first_warp, TIRX_MAX_WARPS);
  tirx_set_integer(launch, "warps", first_warp);
  for (intptr_t i = program.count - 1; i >= 0; --i)
    mlirOperationDestroy(program.items[i]);
}

static void specialize_module(tirx_run *run) {
  tirx_ops launches = tirx_advance_launches(run, TIRX_LAUNCH_SPECIALIZED);
  TIRX_EACH (launch, launches) {
    tirx_ops loops = tirx_collect(run->arena, *launch, "scf.for");
    TIRX_EACH (loop, loops)
      tirx_absorb_scales(run, *loop);
    loops = tirx_collect(run->arena, *launch, "scf.for");
    TIRX_EACH (loop, loops)
      tirx_overlap_products(run, *loop);
    loops = tirx_collect(run->arena, *launch, "scf.for");
    TIRX_EACH (loop, loops)
      if (!tirx_enclosing(*loop, "async_barrier.role").ptr)
        tirx_issue_together(run, *loop);
    tirx_release_early(run, *launch);
    tirx_issue_ahead(run, *launch);
    if (!tirx_collect(run->arena, *launch, "async_barrier.role").count)
      split_into_roles(run, *launch);
    tirx_steal_tiles(run, *launch);
  }
}

static bool run_specialize(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, specialize_module);
}

const tirx_pass_def tirx_warp_specialize_pass = {
    .name = "tirx-warp-specialize",
    .summary = "Split a pipelined kernel into roles, and write out the overlap inside each",
    .description =
        "Each role gets the ops marked for it, with its own copy of the loops and scalar work that "
        "they need. A loop whose wgmma results only go around it keeps one iteration's products in "
        "flight, and releases their slots an iteration later. A role that does its own copies "
        "starts them `async_barrier.ahead` iterations early. A `tile.stealing` loop becomes an "
        "`scf.while` that takes its next tile from cluster launch control. Of a "
        "`tile.interleaved` loop, two compute roles take every other iteration, with buffers of "
        "their own, and the other roles serve both. So they do of a `tile.alternating` loop, but "
        "from the same rings, "
        "of which each skips the other's rounds. The MMA role issues a loop's last product after "
        "the first of the next iteration, if it waits for threads and that one need not.\n\n"
        "```mlir\n"
        "async_barrier.role \"compute\" first_warp 0 warps 8 { scf.for ... { wait, mma, release } "
        "}\n"
        "async_barrier.role \"load\" first_warp 8 warps 1 { scf.for ... { acquire, copy, commit } "
        "}\n"
        "```",
    .options = {TIRX_ARCH_OPTION},
    .run = run_specialize,
};
