#include "transforms/frontend/alternatives.h"

#include "transforms/frontend/stream.h"

#include <stdlib.h>

enum {
  MAX_SLOWDOWN = 2, // The cost model is rough, but not wrong by more than this factor.
  MAX_SPLITS_OF_A_TILE = 2,
  MAX_PARTS = 64,
  MAX_SPLIT_WAVES = 4, // Beyond them, the last one wastes less than partial sums cost.
  DYNAMIC_PARTS_RATIO = 4,
};

void tirx_note_alternative(const tirx_kernel *trial, double cycles) {
  tirx_alternatives *found = trial->request.alternatives;
  if (found)
    TIRX_PUSH(found->arena, &found->tiles,
              ((tirx_alternative){trial->axes[trial->m].tile, trial->axes[trial->n].tile,
                                  trial->axes[trial->k].tile, trial->parts, cycles}));
}

static int compare_cycles(const void *left, const void *right) {
  const tirx_alternative *a = left, *b = right;
  if (a->cycles != b->cycles)
    return a->cycles < b->cycles ? -1 : 1;
  return (int)(a->m != b->m ? a->m - b->m : a->n != b->n ? a->n - b->n : a->parts - b->parts);
}

static bool adds_variety(tirx_alternative_list kept, const tirx_alternative *next) {
  int splits = 0;
  TIRX_EACH (other, kept) {
    if (other->m != next->m || other->n != next->n)
      continue;
    if (other->parts == next->parts)
      return false;
    ++splits;
  }
  return splits < MAX_SPLITS_OF_A_TILE;
}

static bool has_dynamic_axis(const tirx_kernel *kernel) {
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (mlirShapedTypeIsDynamicSize(kernel->axes[axis].extent))
      return true;
  return false;
}

static tirx_alternative_list contraction_tiles(tirx_run *run, const tirx_kernel *kernel,
                                               bool allows_tf32) {
  tirx_alternatives weighed = {run->arena};
  tirx_tile_request request = {.allows_tf32 = allows_tf32, .alternatives = &weighed};
  tirx_kernel chosen = *kernel;
  tirx_kernel_choose_tiles(run, &request, &chosen);
  // The model takes a dynamic size to be large, and so would never split, nor take a small tile.
  bool is_guess = has_dynamic_axis(kernel);
  int64_t programs = is_guess ? INT32_MAX : MAX_SPLIT_WAVES * run->target->sm_count;
  int64_t most_parts = tirx_min(tirx_kernel_parts_for(&chosen, programs), MAX_PARTS);
  for (request.parts = 2; request.parts <= most_parts; request.parts *= 2) {
    tirx_kernel split = *kernel;
    tirx_kernel_choose_tiles(run, &request, &split);
  }
  tirx_alternative_list kept = {0};
  TIRX_PUSH(run->arena, &kept,
            ((tirx_alternative){chosen.axes[chosen.m].tile, chosen.axes[chosen.n].tile,
                                chosen.axes[chosen.k].tile, chosen.parts}));
  if (weighed.tiles.items)
    qsort(weighed.tiles.items, weighed.tiles.count, sizeof(tirx_alternative), compare_cycles);
  TIRX_EACH (next, weighed.tiles)
    if ((is_guess ? next->parts == 1
                  : next->cycles <= MAX_SLOWDOWN * weighed.tiles.items->cycles) &&
        adds_variety(kept, next))
      TIRX_PUSH(run->arena, &kept, *next);
  if (!is_guess)
    return kept;
  tirx_alternative_list mixed = {0};
  int64_t parts = 2;
  TIRX_EACH (tile, kept) {
    TIRX_PUSH(run->arena, &mixed, *tile);
    if (tile != kept.items && parts <= most_parts) {
      TIRX_PUSH(run->arena, &mixed, ((tirx_alternative){tile->m, tile->n, tile->k, parts}));
      parts *= DYNAMIC_PARTS_RATIO;
    }
  }
  return mixed;
}

// Streams have no cost model. A block of keys has any multiple of an instruction's depth, and the
// tile's K does not count.
static tirx_alternative_list stream_tiles(tirx_run *run) {
  static const int64_t warpgroups[] = {2, 3, 1}, keys[] = {128, 64, 192, 96, 256};
  tirx_alternative_list tiles = {0};
  TIRX_PUSH(run->arena, &tiles, ((tirx_alternative){0}));
  for (intptr_t j = 0; j < TIRX_COUNT(keys); ++j)
    for (intptr_t i = 0; i < TIRX_COUNT(warpgroups); ++i)
      TIRX_PUSH(run->arena, &tiles,
                ((tirx_alternative){warpgroups[i] * run->target->mma_rows, keys[j], keys[1]}));
  return tiles;
}

// Of all the op's loop nests, in iterations.
static double work_of(tirx_run *run, tirx_ops members) {
  double work = 0;
  TIRX_EACH (member, members) {
    tirx_kernel alone;
    if (tirx_kernel_describe(run->arena, (tirx_ops){member, 1, 1}, &alone))
      continue;
    double iterations = 1;
    for (int axis = 0; axis < alone.axis_count; ++axis)
      iterations *= (double)tirx_kernel_likely_extent(&alone, axis);
    work += iterations;
  }
  return work;
}

tirx_alternative_list tirx_find_alternatives(tirx_run *run, bool allows_tf32) {
  MlirOperation function = tirx_host_function(run);
  tirx_alternative_list tiles = {0};
  if (!function.ptr)
    return tiles;
  double most_work = -1;
  TIRX_EACH_OP (op, tirx_body(function, 0)) {
    tirx_ops members = {&op, 1, 1};
    if (tirx_is(op, "scf.execute_region"))
      members = tirx_collect(run->arena, op, "linalg.generic");
    else if (!tirx_is_generic(op))
      continue;
    double work = work_of(run, members);
    tirx_kernel kernel;
    if (work <= most_work)
      continue;
    if (tirx_stream_of(run, op))
      tiles = stream_tiles(run);
    else if (!tirx_kernel_describe(run->arena, members, &kernel) &&
             kernel.kind == TIRX_KERNEL_CONTRACTION)
      tiles = contraction_tiles(run, &kernel, allows_tf32);
    else
      continue;
    most_work = work;
  }
  return tiles;
}
