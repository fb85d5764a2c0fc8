// Chooses the tiles of contractions, by a cost model.
#include "target/rates.h"
#include "transforms/frontend/alternatives.h"
#include "transforms/frontend/factors.h"
#include "transforms/frontend/wgmma_tiles.h"

#include <math.h>

enum {
  // Rough costs on one SM. They only have to rank the candidates.
  MMA_COLUMNS_PER_CYCLE = 2, // Of one instruction, whose rows and depth the target gives.
  FMA_PER_CYCLE = 128,
  FMA_OPERANDS_PER_CYCLE = 2, // Rows or columns that all threads have read from shared memory.
  LOAD_BYTES_PER_CYCLE = 56,  // From L2.
  EPILOGUE_ELEMENTS_PER_CYCLE = 16,
  TILE_START_CYCLES = 1000,
  LAUNCH_CYCLES = 5000,
  PARTIAL_BYTES_PER_CYCLE = 12, // Written by one kernel and read by the next.

  MIN_PART_STEPS = 4,
  RULED_OUT = 1000,

  // Two warpgroups with 128 registers a thread.
  MMA_ACCUMULATOR_BYTES = 128 * 256 * 4,
  FMA_ACCUMULATOR_BYTES = 128 * 128 * 4,

  SCALED_WARPGROUP_SUMS = 128 * 64,
  // The widest piece of a promoted product that fits beside two blocks of as many sums.
  PROMOTED_COLUMNS = 144,
  SWAPPED_ROW_UNIT = 16,
  FMA_TILE_DEPTH = 16, // Twice that if K is long, and its elements at most a word.
  LONG_FMA_DEPTH = 256,
  LINE_COLUMNS = TIRX_MAX_SWIZZLE_BYTES / 2,
};

int64_t tirx_kernel_likely_extent(const tirx_kernel *kernel, int axis) {
  int64_t extent = kernel->axes[axis].extent;
  return mlirShapedTypeIsDynamicSize(extent) ? TIRX_ASSUMED_EXTENT : tirx_max(extent, 1);
}

int64_t tirx_covering_power_of_two(int64_t extent, int64_t limit) {
  int64_t size = 1;
  while (size < extent && size < limit)
    size *= 2;
  return size;
}

static bool uses_tensor_cores(const tirx_target *target, const tirx_kernel *kernel) {
  TIRX_EACH (sum, kernel->sums)
    if (tirx_element_bytes(sum->type) != (int64_t)sizeof(float) ||
        !tirx_sum_mma_kind(target, sum, kernel->request.allows_tf32))
      return false;
  return true;
}

// The elements of every product's operands that fill this many bytes along K, and no fewer.
static int64_t depth_of_bytes(const tirx_kernel *kernel, int64_t bytes) {
  int64_t depth = 1;
  TIRX_EACH (sum, kernel->sums)
    depth = tirx_max(depth, bytes / tirx_element_bytes(tirx_sum_operand_type(sum, 0)));
  return depth;
}

double tirx_kernel_steps_along(const tirx_kernel *kernel, int axis) {
  return ceil((double)tirx_kernel_likely_extent(kernel, axis) /
              (double)(kernel->axes[axis].tile * kernel->axes[axis].ctas));
}

double tirx_kernel_count_steps(const tirx_kernel *kernel, bool of_reductions) {
  double steps = 1;
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (kernel->axes[axis].is_reduction == of_reductions)
      steps *= tirx_kernel_steps_along(kernel, axis);
  return steps;
}

int64_t tirx_kernel_parts_for(const tirx_kernel *kernel, int64_t programs) {
  double steps = kernel->kind == TIRX_KERNEL_CONTRACTION
                     ? tirx_kernel_steps_along(kernel, kernel->k)
                     : tirx_kernel_count_steps(kernel, true);
  double parts = floor(
      fmin((double)programs / tirx_kernel_count_steps(kernel, false), steps / MIN_PART_STEPS));
  return (int64_t)ceil(steps / ceil(steps / fmax(parts, 1)));
}

double tirx_kernel_stages_penalty(const tirx_target *target, const tirx_kernel *kernel) {
  int64_t m = kernel->axes[kernel->m].tile, n = kernel->axes[kernel->n].tile;
  int64_t slot = (m + n * kernel->sums.count) * kernel->axes[kernel->k].tile *
                 tirx_element_bytes(tirx_sum_operand_type(kernel->sums.items, 0));
  int64_t staging = m * TIRX_MAX_SWIZZLE_BYTES;
  // A pair of CTAs shares its B tiles, so on sm_100a this would be too strict.
  bool fits =
      (target->mma == TIRX_MMA_TCGEN05 && uses_tensor_cores(target, kernel)) ||
      kernel->request.stages * slot + staging <= target->shared_bytes - TIRX_RESERVED_SHARED_BYTES;
  return fits ? 1 : RULED_OUT;
}

static int64_t accumulator_bytes(const tirx_kernel *kernel) {
  int64_t bytes = 0;
  TIRX_EACH (sum, kernel->sums)
    bytes += tirx_max(tirx_element_bytes(sum->type), sizeof(float));
  return bytes * kernel->axes[kernel->m].tile * kernel->axes[kernel->n].tile;
}

static int64_t tensor_memory_bytes(const tirx_target *target) {
  return (int64_t)target->tensor_columns * TIRX_TENSOR_LANES * (int64_t)sizeof(float);
}

// The time of the whole contraction, with the tiles and parts that it has now.
static double estimate_cycles(const tirx_target *target, const tirx_kernel *kernel) {
  double parts = (double)kernel->parts, k_steps = tirx_kernel_steps_along(kernel, kernel->k);
  double tiles = tirx_kernel_count_steps(kernel, false) * parts;
  double depth = tirx_kernel_count_steps(kernel, true) / k_steps * ceil(k_steps / parts) *
                 (double)kernel->axes[kernel->k].tile;
  double m = (double)kernel->axes[kernel->m].tile, n = (double)kernel->axes[kernel->n].tile;
  double products = (double)kernel->sums.count;
  double compute =
      uses_tensor_cores(target, kernel)
          ? m * n /
                (double)(target->mma_rows * depth_of_bytes(kernel, TIRX_MMA_DEPTH_BYTES) *
                         MMA_COLUMNS_PER_CYCLE)
          : fmax(m * n / FMA_PER_CYCLE, (m + n) / FMA_OPERANDS_PER_CYCLE);
  double bytes = (double)tirx_element_bytes(tirx_sum_operand_type(kernel->sums.items, 0));
  bool uses_tensor_memory = uses_tensor_cores(target, kernel) && target->mma == TIRX_MMA_TCGEN05;
  // Each CTA of a pair loads half of B.
  bool is_paired = uses_tensor_memory && tirx_kernel_steps_along(kernel, kernel->m) > 1 &&
                   fmod(n, TIRX_PAIR_COLUMN_UNIT) == 0;
  double load = (m + products * n / (is_paired ? 2 : 1)) * bytes / LOAD_BYTES_PER_CYCLE;
  // Loads overlap the arithmetic, but count in full: they take their share of power and of L2.
  double loop = depth * (products * compute + load);
  // Such rows leave in chunks of part of a line.
  double slowdown = n == PROMOTED_COLUMNS ? 2 : 1;
  double epilogue = TILE_START_CYCLES + slowdown * m * n / EPILOGUE_ELEMENTS_PER_CYCLE;
  // With room for two accumulators, one tile's epilogue runs during the next one's loop.
  bool is_overlapped =
      uses_tensor_memory && 2 * accumulator_bytes(kernel) <= tensor_memory_bytes(target);
  double period = is_overlapped ? fmax(loop, epilogue) : loop + epilogue;
  double cycles = (ceil(tiles / target->sm_count) - 1) * period + loop + epilogue;
  if (kernel->parts > 1)
    cycles += LAUNCH_CYCLES + tiles * (double)accumulator_bytes(kernel) / PARTIAL_BYTES_PER_CYCLE /
                                  target->sm_count;
  return cycles * tirx_kernel_stages_penalty(target, kernel);
}

// Any other factor passes through the threads' registers.
static bool is_loaded_along_depth(const tirx_kernel *kernel, int position) {
  const tirx_member *member = kernel->sums.items->member;
  intptr_t input = tirx_factor_operand(kernel->sums.items, position);
  int rank = input < 0 ? 0 : tirx_rank(tirx_operand(member->op, input));
  return rank > 0 && tirx_member_axis_at(member, input, rank - 1) == kernel->k;
}

// Whether the kernel has one product, which runs in pieces that are added in f32, and which has the
// registers to itself.
static bool is_promoted(const tirx_target *target, const tirx_kernel *kernel) {
  const tirx_mma_kind *kind = tirx_sum_mma_kind(target, kernel->sums.items, false);
  return kernel->sums.count == 1 && kind && kind->promotion_depth &&
         is_loaded_along_depth(kernel, 0) && is_loaded_along_depth(kernel, 1);
}

static bool is_candidate(const tirx_target *target, const tirx_kernel *kernel) {
  int64_t m = kernel->axes[kernel->m].tile, n = kernel->axes[kernel->n].tile;
  if (!uses_tensor_cores(target, kernel))
    return accumulator_bytes(kernel) <= FMA_ACCUMULATOR_BYTES && m <= 2 * n && n <= 2 * m &&
           !(n & (n - 1));
  if (n == PROMOTED_COLUMNS)
    return is_promoted(target, kernel) && !kernel->sums.items->is_scaled_by_step &&
           m == (int64_t)4 * target->mma_rows;
  // A step's product takes registers beside the sum's. A warpgroup has an instruction's rows, or
  // twice as many if it scales them a piece at a time, with one scale for each row.
  TIRX_EACH (sum, kernel->sums)
    if (sum->is_scaled_by_step)
      return m <= (int64_t)target->mma_rows *
                      (is_promoted(target, kernel) && sum->scale_periods[kernel->n] % n == 0 ? 4
                                                                                             : 2) &&
             n * kernel->sums.count * target->mma_rows <= SCALED_WARPGROUP_SUMS;
  // Narrower tiles would use more SMs, but each would load as much of A and part lines of B.
  return accumulator_bytes(kernel) <=
             tirx_max(MMA_ACCUMULATOR_BYTES, tensor_memory_bytes(target)) &&
         n * kernel->sums.count <= TIRX_MMA_MAX_COLUMNS &&
         n >=
             tirx_covering_power_of_two(tirx_kernel_likely_extent(kernel, kernel->n), LINE_COLUMNS);
}

// Makes `best` the fastest of itself and the candidates. `parts` is 0 for as many as fill the SMs.
static void search_tiles(const tirx_target *target, int64_t consumers, int64_t parts,
                         tirx_kernel *best) {
  // Of equally fast tiles the first wins. Columns fill whole swizzle atoms or divide one.
  static const int64_t rows[] = {128, 64, 256, 32, 16};
  static const int64_t columns[] = {256, 192, 128, PROMOTED_COLUMNS, 64, 32, 16};
  int64_t row_unit =
      (uses_tensor_cores(target, best) ? target->mma_rows : 1) * tirx_max(consumers, 1);
  tirx_kernel trial = *best;
  for (intptr_t i = 0; i < TIRX_COUNT(rows); ++i)
    for (intptr_t j = 0; j < TIRX_COUNT(columns); ++j) {
      trial.axes[trial.m].tile = tirx_round_up(rows[i], row_unit);
      trial.axes[trial.n].tile = columns[j];
      trial.parts = parts ? parts : tirx_kernel_parts_for(&trial, target->sm_count);
      bool is_weighed = is_candidate(target, &trial);
      double cycles = is_weighed ? estimate_cycles(target, &trial) : INFINITY;
      if (is_weighed)
        tirx_note_alternative(&trial, cycles);
      // Where none is a candidate, the last and smallest stays.
      if (!is_candidate(target, best) || cycles < estimate_cycles(target, best))
        *best = trial;
    }
}

// Tensor cores take rows in large units and columns in small ones. So a tile that has only its
// columns in large units is computed transposed.
static void orient(const tirx_target *target, tirx_kernel *kernel) {
  int64_t m = kernel->axes[kernel->m].tile, n = kernel->axes[kernel->n].tile;
  kernel->is_swapped = uses_tensor_cores(target, kernel) && m % target->mma_rows &&
                       m % SWAPPED_ROW_UNIT == 0 && m <= TIRX_MMA_MAX_COLUMNS &&
                       n % (target->mma_rows * tirx_max(kernel->request.consumers, 1)) == 0;
  if (kernel->is_swapped) {
    kernel->tiled[0] = kernel->n;
    kernel->tiled[2] = kernel->m;
  }
}

static int64_t fma_depth(const tirx_kernel *kernel) {
  bool is_deep = kernel->axes[kernel->k].extent >= LONG_FMA_DEPTH && kernel->sums.count == 1 &&
                 !kernel->sums.items->scale_periods[kernel->k] &&
                 tirx_element_bytes(kernel->sums.items->type) <= (int64_t)sizeof(float);
  return is_deep ? 2 * FMA_TILE_DEPTH : FMA_TILE_DEPTH;
}

static void choose_contraction_tile(const tirx_target *target, const tirx_tile_request *request,
                                    tirx_kernel *kernel) {
  // In this order, A is m x k, B is k x n and the result is m x n.
  kernel->tiled_count = 3;
  kernel->tiled[0] = kernel->m;
  kernel->tiled[1] = kernel->k;
  kernel->tiled[2] = kernel->n;
  kernel->parts = tirx_max(request->parts, 1);
  if (request->m) {
    kernel->axes[kernel->m].tile = request->m * tirx_max(request->consumers, 1);
    kernel->axes[kernel->n].tile = request->n;
    kernel->axes[kernel->k].tile = request->k;
    return;
  }
  int64_t depth = tirx_covering_power_of_two(tirx_kernel_likely_extent(kernel, kernel->k),
                                             depth_of_bytes(kernel, TIRX_MAX_SWIZZLE_BYTES));
  TIRX_EACH (sum, kernel->sums)
    if (sum->scale_periods[kernel->k])
      depth = tirx_min(depth, sum->scale_periods[kernel->k]);
  kernel->axes[kernel->k].tile = uses_tensor_cores(target, kernel)
                                     ? tirx_max(depth, depth_of_bytes(kernel, TIRX_MMA_DEPTH_BYTES))
                                     : fma_depth(kernel);
  kernel->axes[kernel->m].tile = kernel->axes[kernel->n].tile =
      TIRX_ASSUMED_EXTENT; // No candidate.
  if (tirx_search_wgmma_tiles(target, kernel->parts, kernel)) {
    if (request->parts <= 0 && tirx_kernel_can_split(kernel))
      tirx_search_wgmma_tiles(target, 0, kernel);
    return;
  }
  search_tiles(target, request->consumers, kernel->parts, kernel);
  if (request->parts <= 0 && tirx_kernel_can_split(kernel) &&
      2 * tirx_kernel_count_steps(kernel, false) <= target->sm_count)
    search_tiles(target, request->consumers, 0, kernel);
}

static void explain_tiles(tirx_run *run, const tirx_kernel *kernel) {
  MlirLocation location = mlirOperationGetLocation(kernel->anchor->op);
  double tiles = tirx_kernel_count_steps(kernel, false);
  const tirx_kernel_axis *axes = kernel->axes;
  if (kernel->kind == TIRX_KERNEL_CONTRACTION && !kernel->request.m) {
    tirx_emit_remark(location,
                     "of the tiles that fit, %lldx%lldx%lld has the least estimated time: %.0f "
                     "tiles of %.0f steps, on %d SMs",
                     (long long)axes[kernel->m].tile, (long long)axes[kernel->n].tile,
                     (long long)axes[kernel->k].tile, tiles, tirx_kernel_count_steps(kernel, true),
                     run->target->sm_count);
  } else if (kernel->kind != TIRX_KERNEL_CONTRACTION && kernel->tiled_count) {
    const char *shape = "";
    for (int i = 0; i < kernel->tiled_count; ++i)
      shape = tirx_arena_format(run->arena, "%s%s%lld", shape, i ? "x" : "",
                                (long long)axes[kernel->tiled[i]].tile);
    tirx_emit_remark(location, "a CTA takes tiles of %s%s", shape,
                     kernel->kind == TIRX_KERNEL_ROWS
                         ? ", and both sums its rows and uses the sums, to save a kernel"
                         : "");
  }
  if (kernel->parts > 1 && kernel->request.parts <= 0)
    tirx_emit_remark(location,
                     "each sum is split into %lld parts, since %.0f tiles would leave SMs idle",
                     (long long)kernel->parts, tiles);
}

void tirx_kernel_choose_tiles(tirx_run *run, const tirx_tile_request *request,
                              tirx_kernel *kernel) {
  kernel->request = *request;
  TIRX_EACH (sum, kernel->sums)
    if (request->m && sum->scale_periods[kernel->k] % request->k)
      tirx_fail(run, sum->member->op,
                "the tile's K must divide %lld, so that each step has one scale",
                (long long)sum->scale_periods[kernel->k]);
  if (kernel->kind == TIRX_KERNEL_CONTRACTION) {
    choose_contraction_tile(run->target, request, kernel);
    orient(run->target, kernel);
  } else
    tirx_kernel_choose_vector_tiles(run->target, kernel);
  explain_tiles(run, kernel);
}
