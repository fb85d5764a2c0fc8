// Maps a launch's scf.forall to programs.
#include "analysis/choices.h"
#include "analysis/launch.h"
#include "analysis/products.h"
#include "ir/builder.h"
#include "transforms/distribute/alternation.h"
#include "transforms/distribute/clusters.h"
#include "transforms/distribute/eviction.h"
#include "transforms/distribute/neighbours.h"
#include "transforms/passes.h"

#include <math.h>
#include <string.h>

enum { MAX_LOOPS = 8 };

typedef struct {
  int rank;
  MlirValue lower[MAX_LOOPS], step[MAX_LOOPS];
  MlirValue tiles[MAX_LOOPS]; // index
  tirx_cluster_choice cluster;
  MlirValue count[MAX_LOOPS]; // Of clusters; i32, like all arithmetic on their numbers.
  MlirValue total;            // index
  // Where the work grows along a dimension, a program takes a tile together with its mirror image.
  int folded;          // That dimension, or -1.
  bool shrinks;        // Whether its first tile has the most work, and not its last.
  MlirValue is_folded; // Only if there are more tiles than SMs.
} tile_space;

// Moves the computation of a bound to the host, which needs it for the grid.
static MlirValue on_host(tirx_builder *host, MlirOperation launch, MlirValue value) {
  if (!tirx_is_defined_in(value, launch))
    return value;
  MlirOperation op = tirx_definition(value);
  if (!(tirx_in_dialect(op, "arith") || tirx_is(op, "memref.dim")) || tirx_is_tile(value))
    tirx_fail(host->run, op,
              "the bounds of an scf.forall must come from sizes and scalar arguments");
  for (intptr_t i = 0; i < tirx_operand_count(op); ++i)
    on_host(host, launch, tirx_operand(op, i));
  tirx_move(host, op);
  return value;
}

static void read_bounds(tirx_builder *host, MlirOperation forall, const char *name,
                        intptr_t *next_operand, MlirValue *out_values) {
  MlirAttribute bounds = tirx_attr(forall, name);
  for (intptr_t d = 0; d < mlirDenseArrayGetNumElements(bounds); ++d) {
    int64_t bound = mlirDenseI64ArrayGetElement(bounds, d);
    out_values[d] =
        mlirShapedTypeIsDynamicSize(bound)
            ? on_host(host, tirx_parent(forall), tirx_operand(forall, (*next_operand)++))
            : tirx_index(host, bound);
  }
}

static void require(tirx_builder *host, MlirOperation forall, MlirValue condition,
                    const char *message) {
  int64_t holds;
  if (!tirx_is_integer_constant(condition, &holds))
    tirx_set_text(tirx_op(host, "cf.assert", 1, &condition), "msg", message);
  else if (!holds)
    tirx_fail(host->run, forall, "%s", message);
}

// One past the most tiles that a kernel may have stands for any more, so that no product wraps.
static MlirValue capped(tirx_builder *host, MlirValue count) {
  const int64_t cap = INT64_C(1) << 31;
  int64_t constant;
  if (tirx_is_integer_constant(count, &constant))
    return constant >= 0 && constant < cap ? count : tirx_index(host, cap);
  return tirx_binary(host, "arith.minui", count, tirx_index(host, cap));
}

// The cluster's axis that runs along a dimension, or -1.
static int axis_along(const tile_space *space, int dimension) {
  for (int axis = 0; axis < TIRX_CLUSTER_AXES; ++axis)
    if (space->cluster.extents[axis] > 1 && space->cluster.dimensions[axis] == dimension)
      return axis;
  return -1;
}

static int64_t extent_along(const tile_space *space, int dimension) {
  int axis = axis_along(space, dimension);
  return axis < 0 ? 1 : space->cluster.extents[axis];
}

// The last dimension on which the length of a loop depends, or -1.
static int uneven_dimension(tirx_run *run, MlirOperation forall, bool *out_shrinks) {
  tirx_ops loops = tirx_collect(run->arena, forall, "scf.for");
  MlirBlock body = tirx_body(forall, 0);
  for (int d = (int)mlirBlockGetNumArguments(body) - 1; d >= 0; --d) {
    MlirValue variable = tirx_argument(body, d);
    tirx_map dependents = tirx_dependents(run->arena, (tirx_values){&variable, 1, 1});
    TIRX_EACH (loop, loops) {
      *out_shrinks = tirx_map_get(&dependents, tirx_operand(*loop, TIRX_FOR_LOWER).ptr);
      if (*out_shrinks == !tirx_map_get(&dependents, tirx_operand(*loop, TIRX_FOR_UPPER).ptr))
        return d;
    }
  }
  return -1;
}

static void count_programs(tirx_builder *host, tile_space *space) {
  space->total = tirx_index(host, 1);
  for (int d = 0; d < space->rank; ++d) {
    int64_t extent = extent_along(space, d);
    MlirValue count = tirx_div_by(host, tirx_add_by(host, space->tiles[d], extent - 1), extent);
    if (d == space->folded)
      count = tirx_select(host, space->is_folded, tirx_div_by(host, tirx_add_by(host, count, 1), 2),
                          count);
    space->count[d] = tirx_cast(host, count, tirx_integer_type(host, 32));
    space->total = d ? tirx_mul(host, capped(host, space->total), capped(host, count)) : count;
  }
}

static void fold(tirx_builder *host, MlirOperation forall, tile_space *space) {
  space->folded = uneven_dimension(host->run, forall, &space->shrinks);
  if (space->folded < 0)
    return;
  // Where even the largest card has too few SMs, the tiles' numbers are divided by constants.
  int64_t total;
  if (tirx_is_integer_constant(space->total, &total) && total > host->run->target->sm_count) {
    space->is_folded = tirx_bool(host, true);
  } else {
    MlirValue sms = tirx_value(host, "tile.sm_count", tirx_index_type(host), TIRX_NONE);
    space->is_folded = tirx_compare(host, TIRX_UGT, space->total, sms);
  }
  count_programs(host, space);
}

// Moves `b` into a loop over a short tile and its mirror image. Of an odd number of tiles the
// longest goes alone, and so takes as long as a pair.
static MlirValue unfold(tirx_builder *b, const tile_space *space, MlirValue position) {
  MlirValue tiles = space->tiles[space->folded], last = tirx_add_by(b, tiles, -1);
  MlirValue alone = tirx_select(b, space->is_folded, tirx_rem_by(b, tiles, 2), tirx_index(b, 0));
  MlirValue is_paired = tirx_compare(b, TIRX_UGE, position, alone);
  MlirValue mirror = tirx_sub(b, last, position);
  MlirValue has_mirror = tirx_and(b, space->is_folded, is_paired);
  MlirValue zero = tirx_index(b, 0), one = tirx_index(b, 1);
  MlirOperation loop =
      tirx_for(b, zero, tirx_select(b, has_mirror, tirx_index(b, 2), one), one, TIRX_NONE);
  tirx_set_flag(loop, TIRX_INDEPENDENT_ATTRIBUTE);
  *b = tirx_at_end(b, tirx_body(loop, 0));
  MlirValue is_first = tirx_compare_to(b, TIRX_EQ, tirx_for_variable(loop), 0);
  MlirValue rank =
      tirx_select(b, tirx_and(b, is_first, is_paired), tirx_sub(b, position, alone), mirror);
  MlirValue narrow =
      tirx_cast(b, space->shrinks ? tirx_sub(b, last, rank) : rank, tirx_integer_type(b, 32));
  return tirx_value(b, "arith.index_castui", tirx_index_type(b), 1, &narrow);
}

static tile_space measure(tirx_builder *host, MlirOperation forall) {
  tile_space space = {.rank = (int)mlirBlockGetNumArguments(tirx_body(forall, 0)), .folded = -1};
  if (tirx_result_count(forall))
    tirx_fail(host->run, forall, "an scf.forall cannot have results; store them with tile.store");
  if (space.rank > MAX_LOOPS)
    tirx_fail(host->run, forall, "an scf.forall may have at most %d dimensions", MAX_LOOPS);
  MlirValue upper[MAX_LOOPS] = {0};
  intptr_t next_operand = 0;
  read_bounds(host, forall, "staticLowerBound", &next_operand, space.lower);
  read_bounds(host, forall, "staticUpperBound", &next_operand, upper);
  read_bounds(host, forall, "staticStep", &next_operand, space.step);
  for (int d = 0; d < space.rank; ++d) {
    require(host, forall, tirx_compare_to(host, TIRX_SGT, space.step[d], 0),
            "the steps of an scf.forall must be positive");
    MlirValue length = tirx_sub(host, upper[d], space.lower[d]);
    length =
        tirx_select(host, tirx_compare_to(host, TIRX_SGT, length, 0), length, tirx_index(host, 0));
    space.tiles[d] =
        tirx_div(host, tirx_add(host, length, tirx_add_by(host, space.step[d], -1)), space.step[d]);
  }
  space.cluster = tirx_choose_cluster(host->run, forall, space.tiles);
  count_programs(host, &space);
  require(host, forall,
          tirx_compare_to(host, TIRX_ULE, space.total,
                          INT32_MAX / (space.cluster.extents[0] * space.cluster.extents[1])),
          "a kernel may have at most 2^31 - 1 tiles");
  return space;
}

// From here on a tile of the space is two neighbours, if single ones would be more than the SMs.
static void join_neighbours(tirx_builder *host, MlirOperation forall, tile_space *space) {
  int d = tirx_interleaved_dimension(host->run, forall, space->tiles);
  if (d < 0)
    return;
  MlirValue sms = tirx_value(host, "tile.sm_count", tirx_index_type(host), TIRX_NONE);
  MlirValue two = tirx_index(host, TIRX_INTERLEAVED), one = tirx_index(host, 1);
  MlirValue width = tirx_select(host, tirx_compare(host, TIRX_UGT, space->total, sms), two, one);
  MlirValue step = space->step[d];
  MlirValue end = tirx_add(host, space->lower[d], tirx_mul(host, space->tiles[d], step));
  space->step[d] = tirx_mul(host, step, width);
  space->tiles[d] =
      tirx_div(host, tirx_add(host, space->tiles[d], tirx_sub(host, width, one)), width);
  count_programs(host, space);
  tirx_loop_over_neighbours(host->run, forall, d, step, space->step[d], end);
}

// Tiles that run at the same time should cover a square of the result, which needs the fewest
// operand tiles in L2. This is the height of that square, in tiles.
static int64_t band_height(tirx_run *run, MlirOperation mma) {
  tirx_shape tile = tirx_shape_of(tirx_type(tirx_result(mma, 0)));
  double side =
      sqrt((double)run->target->sm_count * (double)tile.extents[1] / (double)tile.extents[0]);
  return INT64_C(1) << (int)lround(log2(fmax(side, 1)));
}

// Walks bands of `height` rows column by column, turning around at each band's end.
static void split_in_bands(tirx_builder *b, MlirValue number, const MlirValue *counts,
                           int64_t height, MlirValue *out_positions) {
  MlirValue band = tirx_div_by(b, tirx_div(b, number, counts[1]), height);
  MlirValue first_row = tirx_mul_by(b, band, height);
  MlirValue inside = tirx_sub(b, number, tirx_mul(b, first_row, counts[1]));
  MlirValue rows =
      tirx_binary(b, "arith.minui", tirx_sub(b, counts[0], first_row), tirx_i32(b, height));
  MlirValue column = tirx_div(b, inside, rows);
  MlirValue is_odd = tirx_compare_to(b, TIRX_NE, tirx_rem_by(b, band, 2), 0);
  out_positions[0] = tirx_add(b, first_row, tirx_rem(b, inside, rows));
  out_positions[1] =
      tirx_select(b, is_odd, tirx_sub(b, tirx_add_by(b, counts[1], -1), column), column);
}

static void bind_variables(tirx_builder *b, MlirOperation forall, const tile_space *space,
                           MlirValue tile, int64_t height) {
  MlirValue number = tirx_cast(b, tile, tirx_integer_type(b, 32)), positions[MAX_LOOPS];
  for (int d = space->rank - 1; d >= 0; --d) {
    bool is_banded = height > 1 && d == space->rank - 1 && d > 0;
    MlirValue count = space->count[d];
    if (is_banded)
      count = tirx_mul(b, count, space->count[--d]);
    positions[d] = d ? tirx_rem(b, number, count) : number;
    number = d ? tirx_div(b, number, count) : number;
    if (is_banded)
      split_in_bands(b, positions[d], &space->count[d], height, &positions[d]);
  }
  // A CTA that overhangs the last tile still serves its neighbours, and writes nothing.
  MlirValue exists = tirx_bool(b, true);
  for (int d = 0; d < space->rank; ++d) {
    MlirValue position = tirx_value(b, "arith.index_castui", tirx_index_type(b), 1, &positions[d]);
    if (d == space->folded)
      position = unfold(b, space, position);
    int64_t extent = extent_along(space, d), tiles;
    if (extent > 1) {
      MlirValue first = tirx_mul_by(b, position, extent);
      position = tirx_add(b, first, tirx_cluster_rank(b, axis_along(space, d)));
    }
    if (extent > 1 && !(tirx_is_integer_constant(space->tiles[d], &tiles) && tiles % extent == 0))
      exists = tirx_and(b, exists, tirx_compare(b, TIRX_ULT, position, space->tiles[d]));
    mlirValueReplaceAllUsesOfWith(
        tirx_argument(tirx_body(forall, 0), d),
        tirx_add(b, space->lower[d], tirx_mul(b, position, space->step[d])));
  }
  tirx_guard_writes(b->run, forall, exists);
}

static MlirOperation find_forall(tirx_run *run, MlirOperation launch) {
  tirx_ops foralls = tirx_collect(run->arena, launch, "scf.forall");
  if (!foralls.count)
    return (MlirOperation){0};
  MlirOperation forall = foralls.items[foralls.count - 1];
  if (foralls.count > 1 || tirx_parent(forall).ptr != launch.ptr || tirx_operand_count(launch))
    tirx_fail(run, forall,
              "a kernel may have one scf.forall, as its outermost loop and in place of a grid; "
              "use scf.for inside it");
  TIRX_EACH_OP (op, tirx_body(launch, 0))
    if (op.ptr != forall.ptr && (mlirOperationGetNumRegions(op) || !tirx_result_count(op)))
      tirx_fail(run, op,
                "every program would run this op; move it into the scf.forall, or into "
                "a launch of its own");
  return forall;
}

static void distribute(tirx_run *run, MlirOperation launch, const char *scheduler) {
  MlirOperation forall = find_forall(run, launch);
  if (!forall.ptr)
    return;
  tirx_prune(run, forall); // A product that nothing uses must not sway the choices below.
  tirx_ops products = tirx_collect(run->arena, forall, "tile.mma");
  // A kernel on tensor cores fills an SM, so only its own next tile can hide its epilogue.
  bool is_persistent = !strcmp(scheduler, "persistent");
  TIRX_EACH (product, products)
    is_persistent |= !*scheduler && tirx_suits_tensor_cores(run, *product, NULL);

  tirx_builder host = tirx_before(run, launch);
  host.location = mlirOperationGetLocation(forall);
  if (is_persistent && !*scheduler)
    tirx_emit_remark(host.location, "CTAs are persistent: each fills an SM, so only its own next "
                                    "tile can hide its epilogue");
  tile_space space = measure(&host, forall);

  int64_t cluster_size = space.cluster.extents[0] * space.cluster.extents[1];
  int64_t clusters;
  bool is_one_wave = tirx_is_integer_constant(space.total, &clusters) &&
                     clusters * cluster_size <= run->target->sm_count;
  tirx_hint_evictions(run, forall, space.count, is_one_wave);
  if (cluster_size == 1)
    join_neighbours(&host, forall, &space);
  if (cluster_size > 1)
    tirx_set_array(launch, "cluster", TIRX_CLUSTER_AXES, space.cluster.extents);
  else if (is_persistent)
    fold(&host, forall, &space);
  if (is_persistent)
    tirx_set_flag(launch, "persistent");
  bool alternates = tirx_choose_alternation(run, forall, is_persistent, is_one_wave);
  if (alternates)
    tirx_set_integer(launch, "warps", TIRX_WARPGROUP_WARPS);
  mlirOperationSetOperands(launch, 1, &space.total);

  tirx_builder b = tirx_before(run, forall);
  MlirValue tile = tirx_value(&b, "tile.program_id", tirx_index_type(&b), TIRX_NONE);
  bool steals = !strcmp(scheduler, "clc");
  if (is_persistent || steals) {
    MlirValue programs = tirx_value(&b, "tile.program_count", tirx_index_type(&b), TIRX_NONE);
    MlirOperation loop = tirx_for(&b, tile, space.total, programs, TIRX_NONE);
    tirx_set_flag(loop, TIRX_INDEPENDENT_ATTRIBUTE);
    if (alternates)
      tirx_set_flag(loop, TIRX_ALTERNATING_ATTRIBUTE);
    if (steals)
      tirx_set_flag(loop, TIRX_STEALING_ATTRIBUTE);
    tile = tirx_for_variable(loop);
    b = tirx_at_end(&b, tirx_body(loop, 0));
  }
  // Where only one operand is shared, the tiles that share it run together as they are.
  bool shares_both = space.cluster.dimensions[0] >= 0 && space.cluster.dimensions[1] >= 0;
  int64_t height = products.count && shares_both
                       ? band_height(run, products.items[products.count - 1]) /
                             extent_along(&space, space.rank - 2)
                       : 1;
  bind_variables(&b, forall, &space, tile, height);
  MlirBlock body = tirx_body(forall, 0);
  while (!tirx_op_is_terminator(mlirBlockGetFirstOperation(body)))
    tirx_move(&b, mlirBlockGetFirstOperation(body));
  mlirOperationDestroy(forall);
}

static const char *read_scheduler(tirx_run *run, MlirOperation launch) {
  const char *scheduler = tirx_text_choice(run, launch, "scheduler");
  if (*scheduler && strcmp(scheduler, "grid") != 0 && strcmp(scheduler, "persistent") != 0 &&
      strcmp(scheduler, "clc") != 0)
    tirx_fail(run, launch, "unknown scheduler '%s'; use grid, persistent or clc", scheduler);
  if (!strcmp(scheduler, "clc") && !run->target->has_launch_control)
    tirx_fail(run, launch, "%s has no cluster launch control; use scheduler=persistent",
              run->target->name);
  return scheduler;
}

static void distribute_module(tirx_run *run) {
  tirx_ops launches = tirx_advance_launches(run, TIRX_LAUNCH_DISTRIBUTED);
  TIRX_EACH (launch, launches)
    distribute(run, *launch, read_scheduler(run, *launch));
  if (launches.count)
    tirx_run_upstream(run, "cse");
}

static bool run_distribute(tirx_pass *pass, MlirOperation module) {
  return tirx_run_pass(pass, module, distribute_module);
}

const tirx_pass_def tirx_distribute_pass = {
    .name = "tirx-distribute",
    .summary = "Map each launch's scf.forall to programs",
    .description =
        "Gives the launch a grid, and computes the loop variables from a tile number. With the "
        "`grid` scheduler that number is `tile.program_id`. With `persistent` there are only as "
        "many programs as run at once, and each loops over tiles. With `clc` that loop is marked "
        "`tile.stealing`, to go on with the tiles of programs that it cancels. Kernels with "
        "products walk the last two dimensions in bands, so that the tiles in flight share their "
        "operands in L2, and may run tiles that share an operand as one cluster. If the length of "
        "a loop grows along a dimension, a persistent program takes each tile together with its "
        "mirror image. On sm_100a, where a loop's product takes what threads make of another's "
        "result, a program takes two neighbouring tiles with the same B operands, in a loop that "
        "is marked `tile.interleaved`. On sm_90a, where one warpgroup can hold a tile's sums, the "
        "loop over tiles "
        "is marked `tile.alternating`, for two warpgroups to take in turn. Large arrays that pass "
        "through L2 once get `evict_first`.\n\n"
        "```mlir\n"
        "tile.launch \"k\" { scf.forall (%i) = (0) to (%n) step (128) { ... } }\n"
        "// becomes\n"
        "tile.launch \"k\" grid %tiles persistent stage distributed {\n"
        "  scf.for %tile = %id to %tiles step %count { %i = arith.muli %tile, %c128 ... }\n"
        "}\n"
        "```",
    .options =
        {TIRX_ARCH_OPTION,
         {"scheduler", TIRX_OPTION_STRING,
          "grid, persistent or clc. Default: persistent for kernels on tensor cores."},
         {"cluster", TIRX_OPTION_STRING,
          "MxN: the rows and columns of tiles that run together. Default: by the cost model."},
         {"consumers", TIRX_OPTION_INTEGER, "If given, a program has one tile in flight."},
         {"alternate", TIRX_OPTION_INTEGER,
          "1: two warpgroups take tiles in turn. Default: for a loop of products that fits one.",
          -1},
         {"cta-group", TIRX_OPTION_INTEGER,
          "2 asks for a cluster of two rows, and 1 for none by default."},
         {"copy", TIRX_OPTION_STRING, "sync leaves a default cluster nothing to gain."},
         {"warp-specialize", TIRX_OPTION_INTEGER, "0 likewise.", -1}},
    .run = run_distribute,
};
