// Narrow heads have more softmax than two warpgroups can hide behind each other's products, and
// leave registers for more. But taller tiles waste more at the last row, along a diagonal and in
// the last wave.
#include "transforms/frontend/stream_body.h"

#include <math.h>

enum { NARROW_HEAD = 64 };

// The speeds are of the loop over the keys, as measured on an H100.
static const struct {
  int64_t warpgroups, keys;
  double speed;
  bool starves_loads; // It leaves the load role the fewest registers that a warp can have.
} shapes[] = {{2, 128, 1}, {3, 128, 1.2}, {4, 64, 1.16, true}};

static int64_t likely_extent(const tirx_kernel *kernel, int axis) {
  return tirx_extent_or(&kernel->axes[axis],
                        axis == TIRX_KEY_AXIS ? TIRX_LIKELY_KEYS : TIRX_LIKELY_BATCH);
}

// Whether the load role needs few registers to find its tiles.
static bool is_regular(const tirx_stream *s, const tirx_kernel *kernel) {
  for (int axis = 0; axis < kernel->axis_count; ++axis)
    if (mlirShapedTypeIsDynamicSize(kernel->axes[axis].extent))
      return false;
  return !s->bounds.count;
}

// Whether the softmax needs no registers for anything but the scores, with at most a causal mask.
static bool is_plain(const tirx_stream *s) {
  TIRX_EACH (bound, s->bounds)
    if (!bound->is_upper || bound->slope != 1 || !bound->is_offset_known)
      return false;
  return s->bounds.count <= 1 && s->skipping == TIRX_SKIP_ALWAYS && s->sums.count == 1 &&
         s->factor == s->weight && tirx_logit_is_moderate(s->visible_logit, false) &&
         s->query->kind == TIRX_FORMULA_ELEMENT && s->key->kind == TIRX_FORMULA_ELEMENT &&
         s->value->kind == TIRX_FORMULA_ELEMENT && s->group == TIRX_NO_AXIS;
}

// In scores that the busiest SM computes.
static double work_of(const tirx_target *target, const tirx_stream *s, const tirx_kernel *kernel,
                      int64_t rows, int64_t block) {
  int64_t tiles = tirx_divide_up(kernel->axes[s->row].extent, rows);
  int64_t keys = likely_extent(kernel, TIRX_KEY_AXIS);
  double heads = 1;
  for (int axis = TIRX_FIRST_PARALLEL_AXIS; axis < kernel->axis_count; ++axis)
    if (axis != s->row && axis != s->column)
      heads *= (double)likely_extent(kernel, axis);
  int64_t seen[2] = {keys, keys}; // By the first tile and by the last.
  TIRX_EACH (bound, s->bounds)
    for (int i = 0; i < 2; ++i)
      seen[i] = tirx_max(tirx_min((i ? tiles : 1) * rows - 1 + bound->offset, keys), 0);
  int64_t blocks = tirx_divide_up(seen[1], block);
  if (s->bounds.count && heads * (double)tiles > target->sm_count) {
    // Tiles go in pairs, or the longest of an odd number alone.
    blocks += tiles % 2 ? 1 : tirx_divide_up(seen[0], block);
    tiles = tirx_divide_up(tiles, 2);
  }
  return ceil(heads * (double)tiles / target->sm_count) * (double)rows * (double)blocks *
         (double)block;
}

int64_t tirx_choose_stream_warpgroups(const tirx_target *target, const tirx_stream *s,
                                      tirx_kernel *kernel) {
  tirx_kernel_axis *rows = &kernel->axes[s->row], *keys = &kernel->axes[TIRX_KEY_AXIS];
  if (target->mma != TIRX_MMA_WGMMA || rows->extent <= rows->tile ||
      likely_extent(kernel, TIRX_KEY_AXIS) <= keys->tile ||
      tirx_max(kernel->axes[TIRX_DEPTH_AXIS].tile, kernel->axes[s->column].tile) > NARROW_HEAD ||
      !is_plain(s))
    return 0;
  intptr_t best = 0;
  double least = INFINITY;
  for (intptr_t i = 0; i < TIRX_COUNT(shapes); ++i) {
    double time =
        work_of(target, s, kernel, shapes[i].warpgroups * target->mma_rows, shapes[i].keys) /
        shapes[i].speed;
    if (time < least && (!shapes[i].starves_loads || is_regular(s, kernel))) {
      least = time;
      best = i;
    }
  }
  rows->tile = shapes[best].warpgroups * target->mma_rows;
  keys->tile = shapes[best].keys;
  return best ? shapes[best].warpgroups : 0;
}
