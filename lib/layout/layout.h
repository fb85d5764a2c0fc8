// Where each element of a tile lives: in registers, shared memory or tensor memory.
//
// Number the tile's elements in row-major order and write that number in mixed radix. Each digit
// moves along one named hardware axis by its stride. A 16x8 accumulator of one warp is
//
//   (2, 8, 4, 2) : (2@reg, 4@lane, 1@lane, 1@reg)
//
// Element (9, 3) is number 75, whose digits are (1, 1, 1, 1): register 2 + 1 of lane 4 + 1.
// Replicas are further digits that the element does not determine, so it lives at each of their
// values. The offset is added last, and then the swizzle permutes the memory axis.
#ifndef TIRX_LAYOUT_LAYOUT_H
#define TIRX_LAYOUT_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

enum { TIRX_MAX_RANK = 8, TIRX_MAX_TILE_RANK = 5 };
enum { TIRX_MAX_DIGITS = 24, TIRX_MAX_REPLICAS = 12, TIRX_WARP_LANES = 32 };

typedef enum {
  TIRX_AXIS_REGISTER,
  TIRX_AXIS_LANE,
  TIRX_AXIS_WARP,
  TIRX_AXIS_CTA,
  TIRX_AXIS_MEMORY, // In elements.
  TIRX_AXIS_TENSOR_LANE,
  TIRX_AXIS_TENSOR_COLUMN, // In elements too: two of 16 bits share a column of the hardware.
  TIRX_AXIS_COUNT,
} tirx_axis;

typedef struct {
  int64_t extent;
  int64_t stride;
  tirx_axis axis;
} tirx_digit;

// XORs `bits` bits of the memory offset, from bit `base` up, with those `shift` bits higher.
typedef struct {
  int bits, base, shift;
} tirx_swizzle;

typedef struct {
  int64_t along[TIRX_AXIS_COUNT];
} tirx_point;

typedef struct {
  int digit_count;
  tirx_digit digits[TIRX_MAX_DIGITS]; // Most significant first.
  int replica_count;
  tirx_digit replicas[TIRX_MAX_REPLICAS];
  tirx_point offset;
  tirx_swizzle swizzle;
} tirx_layout;

typedef struct {
  int rank;
  int64_t extents[TIRX_MAX_RANK];
} tirx_shape;

// A layout's digits, split so that each belongs to one dimension of a shape. Digit `i` is
// `coordinate[dimensions[i]] / weights[i] % digits[i].extent`. No digit has extent 1.
typedef struct {
  int count;
  tirx_digit digits[TIRX_MAX_DIGITS];
  int dimensions[TIRX_MAX_DIGITS];
  int64_t weights[TIRX_MAX_DIGITS];
} tirx_grouping;

// The name in IR: "reg", "lane", "warp", "cta", "mem", "tlane" or "tcol".
const char *tirx_axis_name(tirx_axis axis);
int64_t tirx_shape_size(const tirx_shape *shape);
int64_t tirx_swizzle_apply(tirx_swizzle swizzle, int64_t offset);

// Appends a least significant digit, or a replica; extent 1 adds nothing. False when full.
bool tirx_layout_append(tirx_layout *layout, int64_t extent, int64_t stride, tirx_axis axis);
bool tirx_layout_replicate(tirx_layout *layout, int64_t extent, int64_t stride, tirx_axis axis);

// The number of elements.
int64_t tirx_layout_size(const tirx_layout *layout);
// One more than the highest position on `axis`, with replicas and offset, before the swizzle.
int64_t tirx_layout_span(const tirx_layout *layout, tirx_axis axis);
// Where the first replica of element `index` lives, swizzle applied.
tirx_point tirx_layout_apply(const tirx_layout *layout, int64_t index);
// The element that lives at `point`, in any replica. False if there is none.
bool tirx_layout_invert(const tirx_layout *layout, const tirx_point *point, int64_t *out_index);

// Drops unit digits, merges neighbours, sorts and merges replicas.
tirx_layout tirx_layout_canonicalize(const tirx_layout *layout);
// Whether the canonical forms agree.
bool tirx_layout_equal(const tirx_layout *left, const tirx_layout *right);
// Whether the digits nest on every axis (each stride clears the span of the smaller ones), so
// that no two elements or replicas share a place.
bool tirx_layout_is_injective(const tirx_layout *layout);
// Whether this spreads a tile over threads: only register, lane and warp digits, no offset or
// swizzle, no register replica, and registers, all 32 lanes and warps each covered without gaps.
bool tirx_layout_is_distribution(const tirx_layout *layout);

// The functions below return false where the result is not representable, and otherwise give a
// canonical layout. `out_` may alias an input.

bool tirx_layout_group(const tirx_layout *layout, const tirx_shape *shape,
                       tirx_grouping *out_grouping);
// Dimension `d` of the result is dimension `permutation[d]` of `shape`.
bool tirx_layout_transpose(const tirx_layout *layout, const tirx_shape *shape,
                           const int64_t *permutation, tirx_layout *out_layout);
// The sub-tile of extents `part` at `offsets`, whose place is added to the layout's offset.
bool tirx_layout_slice(const tirx_layout *layout, const tirx_shape *shape, const int64_t *offsets,
                       const tirx_shape *part, tirx_layout *out_layout);
// The layout of a reduction along `dimension`: its register digits vanish, and the others become
// replicas. Registers are left with gaps.
bool tirx_layout_collapse(const tirx_layout *layout, const tirx_shape *shape, int dimension,
                          tirx_layout *out_layout);
// A grid of atoms: `outer` places whole atoms, in units of the atom's span on each axis. The
// result's shape is the elementwise product of the shapes. It keeps the atom's swizzle.
bool tirx_layout_tile(const tirx_layout *outer, const tirx_shape *outer_shape,
                      const tirx_layout *atom, const tirx_shape *atom_shape,
                      tirx_layout *out_layout);
// Whether every aligned sub-tile of `atom_shape` is `atom`, moved. If so, `out_origins` maps the
// row-major number of a sub-tile to its origin. The swizzles must agree.
bool tirx_layout_match(const tirx_layout *layout, const tirx_shape *shape, const tirx_layout *atom,
                       const tirx_shape *atom_shape, tirx_layout *out_origins);
// `outer` after `inner`: the memory position that `inner` gives is an element number of `outer`.
bool tirx_layout_compose(const tirx_layout *outer, const tirx_layout *inner,
                         tirx_layout *out_layout);
// The canonical layout with registers renumbered from 0 in row-major order. Two layouts that
// differ only by a renaming of registers become equal.
tirx_layout tirx_layout_renumber_registers(const tirx_layout *layout);

#endif
