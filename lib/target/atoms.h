// The layouts that instructions produce and accept. Register layouts come out renumbered.
#ifndef TIRX_TARGET_ATOMS_H
#define TIRX_TARGET_ATOMS_H

#include "layout/layout.h"
#include "target/target.h"

// Registers.

// wgmma's accumulator, and its A operand (9.7.15.5.1.1). Each warpgroup takes consecutive rows.
tirx_layout tirx_wgmma_layout(const tirx_shape *shape, int warps);
// What tcgen05.ld.32x32b gives: a row for each thread.
tirx_layout tirx_row_per_thread_layout(const tirx_shape *shape, int warps);
// Neighbouring lanes hold neighbouring runs of up to `vector` elements. Threads left over
// replicate.
tirx_layout tirx_coalesced_layout(const tirx_shape *shape, int64_t vector, int warps);
// Each thread holds blocks that it can read along the rows and write along the columns.
tirx_layout tirx_transposing_layout(const tirx_shape *shape, int64_t element_bytes, int warps);
// Sums on the FMA units, nearly square in each thread so that it reads few operands. False if the
// shape does not divide.
bool tirx_fma_layout(const tirx_shape *shape, int warps, tirx_layout *out_layout);
// Whether each warp holds 16x16 blocks as the four matrices of an stmatrix.
bool tirx_holds_matrix_fragments(const tirx_layout *layout, const tirx_shape *shape);
// The length of the runs of whole rows that belong to one warp alone; 0 if warps share rows.
int64_t tirx_rows_per_warp(const tirx_layout *layout, const tirx_shape *shape);

// Memory.

// Row-major, with `padding` elements after each row.
tirx_layout tirx_row_major_layout(const tirx_shape *shape, int64_t padding);
// Columns in blocks of the widest swizzle that divides a row, as TMA writes and MMAs read them.
tirx_layout tirx_swizzled_layout(const tirx_shape *shape, int64_t element_bytes);
// A matrix in tensor memory: a lane for each row, further blocks of rows side by side.
tirx_layout tirx_tensor_memory_layout(const tirx_shape *shape);
// Block scales as tcgen05.cp takes them: 512 bytes hold 4 scales along K for each of 128 rows.
tirx_layout tirx_scale_layout(const tirx_shape *shape, int k_dimension);
// The boundary at which a shared buffer of this layout must start, in bytes.
int64_t tirx_shared_alignment(const tirx_layout *layout);

// The largest box in which TMA can move a buffer.
typedef struct {
  tirx_shape shape;
  int64_t swizzle_bytes; // 0 for none.
} tirx_box;

// `max_rows` limits the box's first dimension.
bool tirx_match_box(const tirx_layout *layout, const tirx_shape *shape, int64_t element_bytes,
                    int64_t max_rows, tirx_box *out_box);

// What each of several CTAs fetches of a tile that is multicast among them.
typedef struct {
  tirx_shape part;
  int dimension; // Along which the parts lie.
  tirx_box box;
} tirx_share;

bool tirx_match_share(const tirx_layout *layout, const tirx_shape *shape, int64_t element_bytes,
                      int64_t parts, tirx_share *out_share);

// The fields of a shared-memory matrix descriptor (9.7.15.5.1.2, 9.7.16.3).
typedef struct {
  bool is_k_major;
  int64_t swizzle_bytes; // 0 for none.
  int64_t leading_bytes;
  int64_t stride_bytes;
} tirx_matrix;

// `k_dimension` is the contracted one; each instruction reads `extent` along the other.
bool tirx_match_matrix(const tirx_layout *layout, const tirx_shape *shape, int64_t element_bytes,
                       int k_dimension, int64_t extent, tirx_matrix *out_matrix);
// A descriptor with everything but the start address.
uint64_t tirx_matrix_descriptor(const tirx_target *target, const tirx_matrix *matrix);

#endif
