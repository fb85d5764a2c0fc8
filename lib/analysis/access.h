// One view of the ops that move a tile to or from global memory: load, gather, store, scatter,
// copy_in and copy_out.
#ifndef TIRX_ANALYSIS_ACCESS_H
#define TIRX_ANALYSIS_ACCESS_H

#include "ir/builder.h"

// On an access that is aligned to no more than its element: the host has checked that the elements
// of a row are neighbours, which a larger `align` implies.
#define TIRX_UNIT_STRIDE_ATTRIBUTE "tile.unit_stride"

enum { TIRX_MAX_REALIGNED_ROW = 1 << 24 }; // In elements. `in_vectors` is ignored beyond.

typedef struct {
  MlirOperation op;
  MlirValue global;
  MlirValue tile;       // The result, the stored value or the buffer.
  int rank;             // Of the global.
  intptr_t first_index; // The operand that holds the first index.
  MlirValue indices[TIRX_MAX_RANK];
  // The tile's first `indexed_rank` dimensions are those of the index tiles.
  bool has_index_tiles;
  int indexed_rank;
  // For each dimension of the global, the tile's dimension that spans it, or -1.
  int spanned_by[TIRX_MAX_RANK];
  tirx_shape shape; // Of the tile.
  int64_t element_bytes;
  int64_t alignment; // In bytes: the op's `align`, or the element's size.
  int64_t width;     // The bytes that a thread moves at once: those, or more if `in_vectors`.
  bool writes;
} tirx_access;

bool tirx_is_access(MlirOperation op);
bool tirx_is_copy(MlirOperation op); // copy_in or copy_out
tirx_access tirx_access_of(MlirOperation op);
// Whether the tile's last dimension runs along the global's last.
bool tirx_access_runs_along_rows(const tirx_access *access);
// Whether it does, and those elements are known to be neighbours.
bool tirx_access_is_contiguous(const tirx_access *access);
bool tirx_access_pads_with_zero(const tirx_access *access);
// In bytes, that of the rows of a dense array of this type.
int64_t tirx_expected_alignment(MlirType global);

// What is known of an integer: a power of two that divides it, and whether it cannot be negative.
typedef struct {
  int64_t divisor;
  bool is_non_negative;
} tirx_index_facts;

tirx_index_facts tirx_index_facts_of(MlirValue value);

// The bytes to which the access is aligned if its global is as aligned as a dense one of its shape.
int64_t tirx_access_expected_alignment(const tirx_access *access);
// A tile.is_aligned.
MlirValue tirx_test_alignment(tirx_builder *host, MlirValue global, int64_t bytes);

#endif
