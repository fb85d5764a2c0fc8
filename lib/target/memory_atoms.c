#include "target/atoms.h"
#include "target/mma.h"

// A swizzle XORs the number of a 16-byte unit with the number of its 128-byte line.
enum { SWIZZLE_SHIFT = 3 };

tirx_layout tirx_row_major_layout(const tirx_shape *shape, int64_t padding) {
  int64_t strides[TIRX_MAX_RANK], stride = 1;
  for (int d = shape->rank - 1; d >= 0; --d) {
    strides[d] = stride;
    stride = stride * shape->extents[d] + (d == shape->rank - 1 ? padding : 0);
  }
  tirx_layout layout = {0};
  for (int d = 0; d < shape->rank; ++d)
    tirx_layout_append(&layout, shape->extents[d], strides[d], TIRX_AXIS_MEMORY);
  return layout;
}

tirx_layout tirx_swizzled_layout(const tirx_shape *shape, int64_t element_bytes) {
  int64_t rows = shape->extents[0], columns = shape->extents[1];
  int64_t block_bytes = TIRX_MAX_SWIZZLE_BYTES;
  while (block_bytes >= TIRX_VECTOR_BYTES && columns * element_bytes % block_bytes)
    block_bytes /= 2;
  if (block_bytes < TIRX_VECTOR_BYTES || rows % TIRX_SWIZZLE_ROWS)
    return tirx_row_major_layout(shape, 0);
  int64_t width = block_bytes / element_bytes;
  tirx_layout layout = {0};
  tirx_layout_append(&layout, rows, width, TIRX_AXIS_MEMORY);
  tirx_layout_append(&layout, columns / width, rows * width, TIRX_AXIS_MEMORY);
  tirx_layout_append(&layout, width, 1, TIRX_AXIS_MEMORY);
  if (block_bytes > TIRX_VECTOR_BYTES)
    layout.swizzle =
        (tirx_swizzle){__builtin_ctzll(block_bytes / TIRX_VECTOR_BYTES),
                       __builtin_ctzll(TIRX_VECTOR_BYTES / element_bytes), SWIZZLE_SHIFT};
  return layout;
}

tirx_layout tirx_tensor_memory_layout(const tirx_shape *shape) {
  int64_t columns = shape->extents[1];
  tirx_layout layout = {0};
  tirx_layout_append(&layout, shape->extents[0] / TIRX_TENSOR_LANES, columns,
                     TIRX_AXIS_TENSOR_COLUMN);
  tirx_layout_append(&layout, TIRX_TENSOR_LANES, 1, TIRX_AXIS_TENSOR_LANE);
  tirx_layout_append(&layout, columns, 1, TIRX_AXIS_TENSOR_COLUMN);
  return layout;
}

tirx_layout tirx_scale_layout(const tirx_shape *shape, int k_dimension) {
  const int64_t block = (int64_t)TIRX_TENSOR_LANES * TIRX_SCALE_GROUP;
  int64_t groups = shape->extents[k_dimension] / TIRX_SCALE_GROUP;
  tirx_layout layout = {0};
  for (int d = 0; d < 2; ++d)
    if (d == k_dimension) {
      tirx_layout_append(&layout, groups, block, TIRX_AXIS_MEMORY);
      tirx_layout_append(&layout, TIRX_SCALE_GROUP, 1, TIRX_AXIS_MEMORY);
    } else {
      tirx_layout_append(&layout, shape->extents[d] / TIRX_TENSOR_LANES, groups * block,
                         TIRX_AXIS_MEMORY);
      tirx_layout_append(&layout, TIRX_WARPGROUP_WARPS, TIRX_SCALE_GROUP, TIRX_AXIS_MEMORY);
      tirx_layout_append(&layout, TIRX_WARP_LANES, TIRX_VECTOR_BYTES, TIRX_AXIS_MEMORY);
    }
  return layout;
}

int64_t tirx_shared_alignment(const tirx_layout *layout) {
  return (int64_t)TIRX_TMA_SHARED_ALIGNMENT << layout->swizzle.bits;
}

// The width of a swizzle that the hardware has: 0 for none, -1 for any other.
static int64_t hardware_swizzle_bytes(tirx_swizzle swizzle, int64_t element_bytes) {
  if (!swizzle.bits)
    return 0;
  bool is_known = swizzle.bits <= SWIZZLE_SHIFT && swizzle.shift == SWIZZLE_SHIFT &&
                  swizzle.base == __builtin_ctzll(TIRX_VECTOR_BYTES / element_bytes);
  return is_known ? TIRX_VECTOR_BYTES << swizzle.bits : -1;
}

static int64_t largest_divisor(int64_t value, int64_t limit, int64_t unit) {
  for (int64_t divisor = limit / unit * unit; divisor > 0; divisor -= unit)
    if (value % divisor == 0)
      return divisor;
  return 0;
}

bool tirx_match_box(const tirx_layout *layout, const tirx_shape *shape, int64_t element_bytes,
                    int64_t max_rows, tirx_box *out_box) {
  tirx_grouping grouping;
  int64_t swizzle_bytes = hardware_swizzle_bytes(layout->swizzle, element_bytes);
  if (!shape->rank || swizzle_bytes < 0 || !tirx_layout_group(layout, shape, &grouping))
    return false;
  // A box is dense: each dimension continues where the ones inside it end.
  tirx_box box = {*shape, swizzle_bytes};
  int last = shape->rank - 1;
  int64_t size = 1;
  for (int d = last; d >= 0; --d) {
    int64_t run = 1;
    for (int i = 0; i < grouping.count; ++i)
      if (grouping.dimensions[i] == d && grouping.weights[i] == 1 &&
          grouping.digits[i].stride == size)
        run = grouping.digits[i].extent;
    int64_t limit = d == 0 && max_rows < TIRX_TMA_MAX_BOX ? max_rows : TIRX_TMA_MAX_BOX;
    box.shape.extents[d] =
        largest_divisor(run, limit, d == last ? TIRX_TMA_ALIGNMENT / element_bytes : 1);
    size *= box.shape.extents[d];
  }
  if (!size || (swizzle_bytes && box.shape.extents[last] * element_bytes != swizzle_bytes))
    return false;
  for (int i = 0; i < grouping.count; ++i) {
    int64_t inside = grouping.weights[i] == 1 ? box.shape.extents[grouping.dimensions[i]] : 1;
    int64_t step_bytes = inside * grouping.digits[i].stride * element_bytes;
    if (inside < grouping.digits[i].extent && step_bytes % tirx_shared_alignment(layout))
      return false;
  }
  *out_box = box;
  return true;
}

bool tirx_match_share(const tirx_layout *layout, const tirx_shape *shape, int64_t element_bytes,
                      int64_t parts, tirx_share *out_share) {
  // Whole boxes of columns if there are enough, and else boxes of fewer rows.
  for (int splits_rows = 0; splits_rows < 2 && shape->rank; ++splits_rows) {
    tirx_share share = {*shape, splits_rows ? 0 : shape->rank - 1};
    int64_t extent = share.part.extents[share.dimension] /= parts;
    if (extent * parts == shape->extents[share.dimension] &&
        tirx_match_box(layout, shape, element_bytes, splits_rows ? extent : INT64_MAX,
                       &share.box) &&
        extent % share.box.shape.extents[share.dimension] == 0) {
      *out_share = share;
      return true;
    }
  }
  return false;
}

typedef struct {
  tirx_layout unswizzled;
  int64_t columns, element_bytes;
  int k_dimension;
} operand;

static int64_t byte_at(const operand *matrix, int64_t outer, int64_t k) {
  int64_t index = matrix->k_dimension ? outer * matrix->columns + k : k * matrix->columns + outer;
  return tirx_layout_apply(&matrix->unswizzled, index).along[TIRX_AXIS_MEMORY] *
         matrix->element_bytes;
}

// Where an instruction looks for an element, from its start address (9.7.16.3.3).
static int64_t canonical_byte(const tirx_matrix *matrix, int64_t element_bytes, int64_t outer,
                              int64_t k) {
  int64_t width = matrix->swizzle_bytes ? matrix->swizzle_bytes : TIRX_VECTOR_BYTES;
  int64_t across = (matrix->is_k_major ? k : outer) * element_bytes;
  int64_t down = matrix->is_k_major ? outer : k;
  bool swaps_fields = !matrix->is_k_major && !matrix->swizzle_bytes;
  return across % width + down % TIRX_SWIZZLE_ROWS * width +
         across / width * (swaps_fields ? matrix->stride_bytes : matrix->leading_bytes) +
         down / TIRX_SWIZZLE_ROWS * (swaps_fields ? matrix->leading_bytes : matrix->stride_bytes);
}

bool tirx_match_matrix(const tirx_layout *layout, const tirx_shape *shape, int64_t element_bytes,
                       int k_dimension, int64_t extent, tirx_matrix *out_matrix) {
  operand source = {*layout, shape->extents[1], element_bytes, k_dimension};
  source.unswizzled.swizzle = (tirx_swizzle){0};
  source.unswizzled.offset = (tirx_point){0};
  tirx_matrix matrix = {.is_k_major = byte_at(&source, 0, 1) == element_bytes,
                        .swizzle_bytes = hardware_swizzle_bytes(layout->swizzle, element_bytes)};
  if (matrix.swizzle_bytes < 0)
    return false;
  int64_t width = (matrix.swizzle_bytes ? matrix.swizzle_bytes : TIRX_VECTOR_BYTES) / element_bytes;
  int64_t depth = TIRX_MMA_DEPTH_BYTES / element_bytes;
  // A field that the instruction has no use for is 1, in units of 16 bytes.
  int64_t next_block = TIRX_VECTOR_BYTES, next_rows = TIRX_VECTOR_BYTES;
  if (matrix.is_k_major) {
    next_block = width < depth ? byte_at(&source, 0, width) : next_block;
    next_rows = extent > TIRX_SWIZZLE_ROWS ? byte_at(&source, TIRX_SWIZZLE_ROWS, 0) : next_rows;
  } else {
    next_block = width < extent ? byte_at(&source, width, 0) : next_block;
    next_rows = byte_at(&source, 0, TIRX_SWIZZLE_ROWS);
  }
  bool swaps_fields = !matrix.is_k_major && !matrix.swizzle_bytes;
  matrix.leading_bytes = swaps_fields ? next_rows : next_block;
  matrix.stride_bytes = swaps_fields ? next_block : next_rows;
  if (next_block % TIRX_VECTOR_BYTES || next_rows % TIRX_VECTOR_BYTES)
    return false;

  // Layouts add over dimensions, so the two edges of each instruction's block decide.
  for (int64_t outer = 0; outer < shape->extents[!k_dimension]; ++outer)
    if (byte_at(&source, outer, 0) != byte_at(&source, outer - outer % extent, 0) +
                                          canonical_byte(&matrix, element_bytes, outer % extent, 0))
      return false;
  for (int64_t k = 0; k < shape->extents[k_dimension]; ++k)
    if (byte_at(&source, 0, k) !=
        byte_at(&source, 0, k - k % depth) + canonical_byte(&matrix, element_bytes, 0, k % depth))
      return false;
  *out_matrix = matrix;
  return true;
}

uint64_t tirx_matrix_descriptor(const tirx_target *target, const tirx_matrix *matrix) {
  enum { LEADING_BIT = 16, STRIDE_BIT = 32, VERSION_BIT = 46, SWIZZLE_BIT = 62 };
  // 1, 2 and 3 for 128, 64 and 32 bytes. tcgen05's field starts a bit lower, at twice the values.
  uint64_t mode = matrix->swizzle_bytes
                      ? 1 + __builtin_ctzll(TIRX_MAX_SWIZZLE_BYTES / matrix->swizzle_bytes)
                      : 0;
  return (uint64_t)(matrix->leading_bytes / TIRX_VECTOR_BYTES) << LEADING_BIT |
         (uint64_t)(matrix->stride_bytes / TIRX_VECTOR_BYTES) << STRIDE_BIT |
         (uint64_t)(target->mma == TIRX_MMA_TCGEN05) << VERSION_BIT | mode << SWIZZLE_BIT;
}
