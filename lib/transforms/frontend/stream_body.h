// The parts of a stream's kernels.
#ifndef TIRX_TRANSFORMS_FRONTEND_STREAM_BODY_H
#define TIRX_TRANSFORMS_FRONTEND_STREAM_BODY_H

#include "transforms/frontend/formula_code.h"

// The keys that a tile of rows visits, in three runs. Each starts at a multiple of the block.
typedef struct {
  MlirValue begin, whole_begin, whole_end, end; // The run in the middle needs no mask.
  MlirValue *offsets;                           // Of each bound.
  bool has_first_run, has_last_run;
  bool last_is_one_block;
} tirx_key_runs;

// `part` is null unless the keys are split.
tirx_key_runs tirx_plan_key_runs(tirx_formula_code *code, MlirValue part);
// Binds each bound's comparison for the block at the nest's origin; to a constant if it `is_whole`.
void tirx_bind_key_bounds(tirx_formula_code *code, const tirx_key_runs *runs, bool is_whole);

enum { TIRX_LIKELY_KEYS = 4096, TIRX_LIKELY_BATCH = 4 }; // Of dynamic sizes.

static inline int64_t tirx_extent_or(const tirx_kernel_axis *axis, int64_t guess) {
  return mlirShapedTypeIsDynamicSize(axis->extent) ? guess : axis->extent;
}

// Gives narrow heads of 16-bit floats taller tiles where that is faster, and returns the number of
// their warpgroups; otherwise 0.
int64_t tirx_choose_stream_warpgroups(const tirx_target *target, const tirx_stream *s,
                                      tirx_kernel *kernel);

// What a row has gathered: its peak, each of the stream's sums, and last the product.
typedef struct {
  intptr_t count;
  tirx_tiled *values;
} tirx_stream_state;

// Runs over the keys. This changes which axes the kernel's tiles span.
tirx_stream_state tirx_stream_sweep(tirx_formula_code *code, tirx_kernel *kernel, MlirValue part);
// Joins the states of several parts, which lie along the key axis.
void tirx_stream_merge(tirx_formula_code *code, tirx_stream_state state);
// Binds the stream's reductions.
void tirx_stream_finish(tirx_formula_code *code, tirx_stream_state state, MlirValue key_count);

#endif
