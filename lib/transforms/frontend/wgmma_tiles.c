// A step of such a kernel takes as long as the slowest of the tensor core, shared memory and L2.
// Many widths come close to the tensor core's peak, so what decides is mostly how evenly the tiles
// fill the last wave of SMs, and whether their epilogues are hidden.
#include "transforms/frontend/wgmma_tiles.h"

#include "analysis/cluster.h"
#include "target/rates.h"
#include "transforms/frontend/alternatives.h"
#include "transforms/frontend/factors.h"
#include "transforms/frontend/realign.h"

#include <math.h>

enum {
  ELEMENT_BYTES = 2,
  LINE = TIRX_CACHE_LINE_BYTES / ELEMENT_BYTES, // In elements; also the depth of a step.
  WIDTH_UNIT = 16,                              // Of stmatrix.
  // The instructions for each element, none of them loads, that fit beside the largest sums.
  LIGHT_EPILOGUE = 8,
  FEW_LINES = 256,
  MANY_LINES = 2048,
  LOADED_ELEMENT_COST = 12, // A matrix that the epilogue reads, in instructions.
};

// In cycles of one SM, fitted to 36 tiles on 52 problems on an H100.
static const struct {
  double shared_bytes, l2_bytes; // Moved in a cycle; L2's while all SMs load.
  double cycles_per_line;        // Loads from L2 also take their share of the power.
  double idle_sm_gain;           // An idle SM leaves its power to the others.
  double stored_elements;        // By one warpgroup in a cycle.
  double shallow_ring;           // Slows steps if four slots and a store's do not fit.
  double shortest_step;          // A ring of slots is to cover the latency of memory.
  double chunk_cycles, turn_cycles, launch_cycles, partial_bytes;
} costs = {.shared_bytes = 144,
           .l2_bytes = 81,
           .cycles_per_line = 0.15,
           .idle_sm_gain = 0.19,
           .stored_elements = 39,
           .shallow_ring = 1.015,
           .shortest_step = 220,
           .chunk_cycles = 73,
           .turn_cycles = 160,
           .launch_cycles = 3500,
           .partial_bytes = 12};

typedef struct {
  bool is_k_major, straddles_lines;
  bool is_crowded; // Many SMs want the same few lines, which only some of L2's slices hold.
} operand;

typedef struct {
  operand along_m, along_n;
  double epilogue_instructions, result_bytes; // For each element.
  bool epilogue_loads, adds_to_result;
} problem;

// False unless the factor is an element of an array whose rows TMA can fetch.
static bool describe_factor(const tirx_kernel *kernel, const tirx_sum *sum, int position,
                            operand *out_operand) {
  MlirType element = tirx_type(sum->factors[position]);
  intptr_t number = tirx_factor_array(kernel, sum, position);
  if (number < 0 || !mlirTypeIsAFloat(element) || tirx_element_bytes(element) != ELEMENT_BYTES)
    return false;
  int last = tirx_rank(tirx_operand(sum->member->op, number)) - 1;
  int axis = tirx_member_axis_at(sum->member, number, last);
  int64_t length = tirx_factor_row_length(kernel, sum, position);
  length = mlirShapedTypeIsDynamicSize(length) ? LINE : length;
  *out_operand = (operand){axis == kernel->k, length % LINE != 0};
  return (axis == kernel->k || axis == (position ? kernel->n : kernel->m)) &&
         length % (TIRX_TMA_ALIGNMENT / ELEMENT_BYTES) == 0;
}

static void describe_epilogue(const tirx_kernel *kernel, problem *self) {
  TIRX_EACH (member, kernel->members) {
    intptr_t inputs = tirx_generic_input_count(member->op);
    self->result_bytes = (double)tirx_element_bytes(tirx_type(tirx_operand(member->op, inputs)));
    if (member->reductions) {
      self->adds_to_result |= !tirx_is_uniform(tirx_operand(member->op, inputs));
      continue;
    }
    TIRX_EACH_OP (op, tirx_body(member->op, 0))
      self->epilogue_instructions += !tirx_op_is_terminator(op) && !tirx_is(op, "arith.constant");
    for (intptr_t i = 0; i < inputs; ++i) {
      MlirValue input = tirx_operand(member->op, i);
      if (tirx_is_uniform(input) || tirx_kernel_producer(kernel, input))
        continue;
      self->epilogue_loads = true;
      if (tirx_long_dimension_count(input) > 1)
        self->epilogue_instructions += LOADED_ELEMENT_COST;
    }
  }
}

static bool describe(const tirx_target *target, const tirx_kernel *kernel, problem *out_problem) {
  if (target->mma != TIRX_MMA_WGMMA || kernel->request.consumers > 0 ||
      kernel->axes[kernel->k].tile != LINE || tirx_kernel_likely_extent(kernel, kernel->n) < LINE)
    return false;
  *out_problem = (problem){{true}, {true}};
  describe_epilogue(kernel, out_problem);
  TIRX_EACH (sum, kernel->sums)
    for (int position = 0; position < 2; ++position) {
      operand found, *all = position ? &out_problem->along_n : &out_problem->along_m;
      if (sum->scales.count || !mlirTypeIsAF32(sum->type) ||
          !mlirTypeEqual(tirx_type(sum->factors[0]), tirx_type(sum->factors[1])) ||
          !describe_factor(kernel, sum, position, &found))
        return false;
      all->is_k_major &= found.is_k_major;
      all->straddles_lines |= found.straddles_lines;
    }
  int64_t m = tirx_kernel_likely_extent(kernel, kernel->m),
          n = tirx_kernel_likely_extent(kernel, kernel->n);
  out_problem->along_m.is_crowded = m <= FEW_LINES && n >= MANY_LINES;
  out_problem->along_n.is_crowded = n <= FEW_LINES && m >= MANY_LINES;
  return kernel->sums.count * LINE <= TIRX_MMA_MAX_COLUMNS;
}

// A tile as the instruction sees it. Sums with a common A lie side by side.
typedef struct {
  int row_axis, column_axis;
  int64_t rows, columns;
  operand a, b;
} product;

static product product_of(const tirx_target *target, const tirx_kernel *kernel,
                          const problem *self) {
  int64_t m = kernel->axes[kernel->m].tile, n = kernel->axes[kernel->n].tile;
  return m % target->mma_rows ? (product){kernel->n,     kernel->m,    n, m * kernel->sums.count,
                                          self->along_n, self->along_m}
                              : (product){kernel->m,     kernel->n,    m, n * kernel->sums.count,
                                          self->along_m, self->along_n};
}

static bool is_candidate(const tirx_target *target, const tirx_kernel *kernel,
                         const problem *self) {
  product tile = product_of(target, kernel, self);
  int64_t width = kernel->axes[tile.column_axis].tile;
  int64_t sums = tirx_min(tile.rows, (int64_t)2 * target->mma_rows) * tile.columns;
  bool is_swapped = tile.row_axis == kernel->n;
  bool fills_registers = sums == TIRX_WARPGROUP_SUMS;
  // Past two blocks of rows each warpgroup has two, as it has when they alternate. Only stmatrix
  // transposes a large result quickly, and one that is read too does not leave in chunks then.
  return tile.rows % target->mma_rows == 0 && tile.rows != (int64_t)3 * target->mma_rows &&
         tile.columns <= TIRX_MMA_MAX_COLUMNS &&
         (tile.rows <= (int64_t)2 * target->mma_rows ||
          (sums <= TIRX_WARPGROUP_SUMS && !is_swapped)) &&
         !(fills_registers &&
           (self->epilogue_loads || self->epilogue_instructions > LIGHT_EPILOGUE)) &&
         (is_swapped
              ? kernel->sums.count == 1 &&
                    ((self->result_bytes == ELEMENT_BYTES && !self->adds_to_result) || width < LINE)
              : width >= LINE) &&
         (tile.b.is_k_major || width % LINE == 0);
}

// The time to read each operand once from memory.
static double memory_cycles(const tirx_target *target, const tirx_kernel *kernel) {
  const tirx_rates *rates = tirx_rates_of(target);
  double batch = tirx_kernel_count_steps(kernel, false) /
                 tirx_kernel_steps_along(kernel, kernel->m) /
                 tirx_kernel_steps_along(kernel, kernel->n);
  double lines = (double)(tirx_kernel_likely_extent(kernel, kernel->m) +
                          tirx_kernel_likely_extent(kernel, kernel->n) * kernel->sums.count);
  return batch * lines * tirx_kernel_count_steps(kernel, true) * TIRX_CACHE_LINE_BYTES *
         rates->clock_hz / rates->memory_bytes_per_second;
}

static double lines_cost(operand side, double lines) {
  return side.straddles_lines || side.is_crowded ? 2 * lines : lines;
}

static double step_cycles(const tirx_target *target, product tile, double sharers, double busy) {
  double rows = (double)tile.rows, columns = (double)tile.columns;
  double tensor = rows * columns * LINE * 2 / tirx_rates_of(target)->tensor_operations;
  // TMA writes both operands once, and each block of rows reads its own and all of B.
  double shared = (2 * rows + (1 + rows / target->mma_rows) * columns) * TIRX_CACHE_LINE_BYTES;
  double lines = lines_cost(tile.a, rows) + lines_cost(tile.b, columns / sharers);
  double l2 = lines * TIRX_CACHE_LINE_BYTES * busy / costs.l2_bytes;
  double cycles = fmax(fmax(tensor, shared / costs.shared_bytes), fmax(l2, costs.shortest_step)) +
                  lines * costs.cycles_per_line;
  bool is_shallow =
      (4 * (tile.rows + tile.columns) + tile.rows) * TIRX_CACHE_LINE_BYTES > target->shared_bytes;
  return is_shallow ? cycles * costs.shallow_ring : cycles;
}

static double epilogue_cycles(const tirx_target *target, const tirx_kernel *kernel,
                              const problem *self, product tile, double warpgroups) {
  int64_t width = kernel->axes[tile.column_axis].tile;
  double elements = (double)(tile.rows * width);
  double chunks = elements / (double)(tirx_power_of_two_in(width, LINE) * target->mma_rows);
  double stores = (elements / costs.stored_elements + chunks * costs.chunk_cycles) *
                  self->result_bytes / ELEMENT_BYTES;
  // One warp keeps about half of its partition's lanes busy.
  double work = 2 * elements * self->epilogue_instructions / tirx_rates_of(target)->fma_lanes;
  return (stores + work) / warpgroups;
}

static double estimate_cycles(const tirx_target *target, const tirx_kernel *kernel,
                              const problem *self) {
  product tile = product_of(target, kernel, self);
  double parts = (double)kernel->parts, tiles = tirx_kernel_count_steps(kernel, false) * parts;
  double row_tiles = tirx_kernel_steps_along(kernel, tile.row_axis),
         k_steps = tirx_kernel_steps_along(kernel, kernel->k);
  bool is_paired = !mlirShapedTypeIsDynamicSize(kernel->axes[tile.row_axis].extent) &&
                   tirx_multicast_pays(target, row_tiles, tiles / row_tiles,
                                       tile.a.straddles_lines || tile.b.straddles_lines);
  int64_t sums = tile.rows * tile.columns;
  // A forecast of distribute/alternation.c, which decides on ops that do not exist yet. The largest
  // sums leave one warpgroup no registers for what they are added to.
  bool alternates =
      tiles > target->sm_count &&
      (self->adds_to_result ? sums < TIRX_WARPGROUP_SUMS : sums <= TIRX_WARPGROUP_SUMS);
  if (is_paired)
    tiles *= TIRX_PAIR * ceil(row_tiles / TIRX_PAIR) / row_tiles;
  double load = tiles / target->sm_count, waves = ceil(load);
  double loop = tirx_kernel_count_steps(kernel, true) / k_steps * ceil(k_steps / parts) *
                step_cycles(target, tile, is_paired ? TIRX_PAIR : 1, load / waves);
  double epilogue = epilogue_cycles(target, kernel, self, tile,
                                    alternates || tile.rows == target->mma_rows ? 1 : 2);
  double period =
      alternates ? fmax(loop + costs.turn_cycles, (loop + epilogue) / 2) : loop + epilogue;
  double earlier_waves = waves > 1 ? waves - 1 - costs.idle_sm_gain * (waves - load) : 0;
  double cycles = hypot(earlier_waves * period + loop, memory_cycles(target, kernel)) + epilogue;
  if (kernel->parts > 1)
    cycles += costs.launch_cycles +
              load * (double)(tile.rows * tile.columns) * sizeof(float) / costs.partial_bytes;
  return cycles * tirx_kernel_stages_penalty(target, kernel);
}

bool tirx_search_wgmma_tiles(const tirx_target *target, int64_t parts, tirx_kernel *best) {
  problem self;
  if (!describe(target, best, &self))
    return false;
  double least =
      is_candidate(target, best, &self) ? estimate_cycles(target, best, &self) : INFINITY;
  tirx_kernel trial = *best;
  for (int64_t m = WIDTH_UNIT; m <= TIRX_MMA_MAX_COLUMNS; m += WIDTH_UNIT)
    for (int64_t n = TIRX_MMA_MAX_COLUMNS; n >= LINE; n -= WIDTH_UNIT) {
      trial.axes[trial.m].tile = m;
      trial.axes[trial.n].tile = n;
      trial.parts = parts ? parts : tirx_kernel_parts_for(&trial, target->sm_count);
      if (!is_candidate(target, &trial, &self))
        continue;
      double cycles = estimate_cycles(target, &trial, &self);
      tirx_note_alternative(&trial, cycles);
      if (cycles < least) {
        least = cycles;
        *best = trial;
      }
    }
  return true;
}
