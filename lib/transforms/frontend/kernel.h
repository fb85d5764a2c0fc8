// What one kernel computes. tirx-fuse asks whether some ops can share one; tirx-tile builds it.
//
// A kernel is a loop nest that all its members, which are generics, share. Each loop of a member
// is one of the kernel's axes. The parallel axes form a grid of tiles. For each tile, the kernel
// first runs the reduction axes, for all its sums at once, and then the members in order, which
// pass their results to each other as tiles:
//
//   forall (m, n) { for k { sum += a[m, k] * b[k, n] }  c[m, n] = exp(sum + bias[n]) }
#ifndef TIRX_TRANSFORMS_FRONTEND_KERNEL_H
#define TIRX_TRANSFORMS_FRONTEND_KERNEL_H

#include "transforms/frontend/generic.h"

// A loop of extent 1 needs no axis.
enum { TIRX_NO_AXIS = -1, TIRX_MAX_TILED_AXES = 3 };

typedef struct {
  int64_t extent;   // May be dynamic.
  MlirValue source; // The axis is as long as this operand's `dimension`.
  int dimension;
  bool is_reduction;
  int64_t tile; // 1 unless the axis is among `tiled`.
  int64_t unit; // If not 0, a dynamic extent is known to be a multiple of this.
  // If not 0, each row's tiles start up to this much less one early, where a dense array of the
  // kernel's shape is aligned to so many elements.
  int64_t early_unit;
  int64_t ctas; // The CTAs of a cluster that take neighbouring tiles of it; usually 1.
} tirx_kernel_axis;

typedef struct {
  MlirOperation op;
  unsigned reductions; // A bit for each reduction loop.
  bool is_aligned;     // Whether `axes` is known yet.
  int axes[TIRX_MAX_LOOPS];
} tirx_member;

// An operation that a reduction may apply in any order.
typedef struct {
  const char *op;
  const char *kind; // Of tile.reduce.
  enum {
    TIRX_IDENTITY_ZERO,
    TIRX_IDENTITY_ONE,
    TIRX_IDENTITY_ALL_BITS,
    TIRX_IDENTITY_LOWEST,
    TIRX_IDENTITY_HIGHEST,
    TIRX_IDENTITY_NAN,
  } identity;
} tirx_combiner;

// NULL if the op of that name is none.
const tirx_combiner *tirx_combiner_named(const char *op);

// A scalar of a member's body.
typedef struct {
  const tirx_member *member;
  MlirValue value;
} tirx_scalar;

// How a sum over a row does without `center`, a value of the row that is known only later.
typedef enum {
  TIRX_TERMS_PLAIN,
  TIRX_TERMS_EXPONENTIAL, // exp(varying - center)
  TIRX_TERMS_SQUARED,     // (varying - center)^2
} tirx_terms;

// An output of a member that is `initial value, combined with every term`.
typedef struct {
  const tirx_member *member;
  intptr_t output;
  const tirx_combiner *combiner;
  MlirType type;        // Of the accumulator: narrow floats are summed in f32.
  MlirValue partials;   // The workspace of a split kernel.
  MlirValue term;       // A scalar of the member's body.
  MlirValue factors[2]; // If the terms are added products; in a contraction, A and then B.
  // Further factors of each term, which do not change within a step of a contraction.
  tirx_values scales;
  bool is_scaled_by_step; // Each step's product is scaled and added; otherwise the whole sum is.
  int64_t scale_periods[TIRX_MAX_LOOPS]; // The longest step along each axis; 0 for any.

  // For rows that are too long to hold.
  int pass; // The reading of the row that gathers it.
  tirx_terms terms;
  tirx_scalar varying, center;
} tirx_sum;

MlirValue tirx_sum_identity(tirx_builder *b, const tirx_sum *sum);

// If the terms are products of an 8-bit number, an 8-bit or 16-bit one and any scales, makes the
// first two the factors.
bool tirx_sum_find_scales(tirx_arena *arena, tirx_sum *sum);

typedef enum {
  TIRX_KERNEL_ELEMENTWISE,
  TIRX_KERNEL_CONTRACTION, // Every sum is a product of an m x k and a k x n matrix.
  TIRX_KERNEL_REDUCTION,   // Any other sums.
  TIRX_KERNEL_RECURRENCE,  // A reduction that must take its steps as written, such as argmax.
  TIRX_KERNEL_TOTAL,       // Reduces the partial sums of a split kernel.
  TIRX_KERNEL_ROWS,        // Sums over rows, and members that use them all along the row.
} tirx_kernel_kind;

typedef struct tirx_alternatives tirx_alternatives;

// What the user asked for; 0 where the cost model chooses.
typedef struct {
  int64_t m, n, k;
  int64_t parts;
  int64_t consumers, stages;
  int64_t warps, thread_elements; // Of kernels without products.
  bool allows_tf32;
  tirx_alternatives *alternatives; // If set, it collects the tiles that are weighed.
} tirx_tile_request;

typedef struct {
  tirx_kernel_kind kind;
  TIRX_LIST(tirx_member) members; // In program order.
  const tirx_member *anchor;      // The member whose loops the axes are numbered after.
  TIRX_LIST(tirx_sum) sums;
  int axis_count;
  tirx_kernel_axis axes[TIRX_MAX_LOOPS];
  int m, n, k;     // The axes of a contraction.
  bool is_swapped; // Whether its tiles are computed transposed, as B^T A^T.
  tirx_tile_request request;

  // The axes that tiles span, in the order in which they usually do.
  int tiled_count;
  int tiled[TIRX_MAX_TILED_AXES];
  int64_t parts; // If more than one, the terms of each sum are split among that many programs.
  // Whether each program sums one step, and the programs follow each other as their tiles do.
  bool sweeps_memory;
  int64_t warps; // 0 leaves them to tirx-place.

  tirx_map destinations; // A memref for each result that leaves the kernel.
  tirx_map realigned;    // A copy with padded rows for some of the memrefs that it reads.
  MlirValue filled;      // A memref output whose contents are not read, but taken to be `fill`.
  MlirValue fill;
} tirx_kernel;

// Describes `ops` as one kernel, without tile sizes. Returns NULL, or why they cannot be one.
const char *tirx_kernel_describe(tirx_arena *arena, tirx_ops ops, tirx_kernel *out_kernel);
// Of the op alone. One that cannot be a kernel counts as a recurrence, which nothing fuses into.
tirx_kernel_kind tirx_kernel_kind_of(tirx_arena *arena, MlirOperation op);
// The member that defines `value`, or NULL.
const tirx_member *tirx_kernel_producer(const tirx_kernel *kernel, MlirValue value);
// The axis that subscripts an operand's dimension, or TIRX_NO_AXIS.
int tirx_member_axis_at(const tirx_member *member, intptr_t operand, int dimension);

// A bit for each axis along which a scalar of the member's body varies.
unsigned tirx_scalar_axes(tirx_arena *arena, const tirx_member *member, MlirValue scalar);

// The first tiled reduction axis, or TIRX_NO_AXIS.
int tirx_kernel_reduced_axis(const tirx_kernel *kernel);
// The parallel axes that may take several tiles, with the tiled ones last. Returns their count.
int tirx_kernel_grid_axes(const tirx_kernel *kernel, int *out_axes);
// Whether a workspace can have those dimensions, and one more for the parts.
bool tirx_kernel_can_split(const tirx_kernel *kernel);

// The smallest power of two that is at least `extent` or `limit`.
int64_t tirx_covering_power_of_two(int64_t extent, int64_t limit);
void tirx_kernel_choose_tiles(tirx_run *run, const tirx_tile_request *request, tirx_kernel *kernel);
// The same for a kernel without products.
void tirx_kernel_choose_vector_tiles(const tirx_target *target, tirx_kernel *kernel);
// An axis's extent, or a guess at a dynamic one; at least 1.
int64_t tirx_kernel_likely_extent(const tirx_kernel *kernel, int axis);
// How many tiles, or clusters of them, cover the axis.
double tirx_kernel_steps_along(const tirx_kernel *kernel, int axis);
// How many tiles cover all the reduction axes, or all the parallel ones.
double tirx_kernel_count_steps(const tirx_kernel *kernel, bool of_reductions);
// A factor for the estimated time of a contraction's tile: 1, or enough to rule it out if the
// stages that were asked for would not fit.
double tirx_kernel_stages_penalty(const tirx_target *target, const tirx_kernel *kernel);
// The parts, none of them empty, that give a split kernel up to that many programs.
int64_t tirx_kernel_parts_for(const tirx_kernel *kernel, int64_t programs);

// Builds the launch. `sizes` holds each axis's extent, and every operand that is neither uniform
// nor a member's result must be a memref by now.
void tirx_kernel_build(tirx_builder *host, const tirx_kernel *kernel, const MlirValue *sizes);
// The same for a kernel with several parts, which takes two launches.
void tirx_kernel_build_split(tirx_builder *host, tirx_kernel *kernel, const MlirValue *sizes);

#endif
