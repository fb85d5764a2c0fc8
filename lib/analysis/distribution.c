#include "analysis/distribution.h"

#include "analysis/access.h"
#include "analysis/cluster.h"

static tirx_shape operand_shape(MlirOperation op) {
  return tirx_shape_of(tirx_type(tirx_operand(op, 0)));
}

static tirx_shape result_shape(MlirOperation op) {
  return tirx_shape_of(tirx_type(tirx_result(op, 0)));
}

int tirx_broadcast_dimension(MlirOperation broadcast, int source) {
  MlirAttribute dims = tirx_attr(broadcast, "dims");
  return dims.ptr ? (int)mlirDenseI64ArrayGetElement(dims, source)
                  : result_shape(broadcast).rank - operand_shape(broadcast).rank + source;
}

void tirx_transpose_permutation(MlirOperation transpose, int64_t *out_permutation) {
  MlirAttribute permutation = tirx_attr(transpose, "permutation");
  int rank = operand_shape(transpose).rank;
  for (int d = 0; d < rank; ++d)
    out_permutation[d] =
        permutation.ptr ? mlirDenseI64ArrayGetElement(permutation, d) : rank - 1 - d;
}

// Collapses the dimensions whose bit in `kept` is clear.
static bool keep_dimensions(const tirx_layout *layout, tirx_shape shape, unsigned kept,
                            tirx_layout *out) {
  *out = *layout;
  for (int d = 0; d < shape.rank; ++d) {
    if (kept >> d & 1)
      continue;
    if (!tirx_layout_collapse(out, &shape, d, out))
      return false;
    shape.extents[d] = 1;
  }
  *out = tirx_layout_renumber_registers(out);
  return true;
}

bool tirx_layout_before_broadcast(MlirOperation op, const tirx_layout *result, tirx_layout *out) {
  tirx_shape source = operand_shape(op);
  unsigned kept = 0;
  for (int d = 0; d < source.rank; ++d)
    kept |= (unsigned)(source.extents[d] > 1) << tirx_broadcast_dimension(op, d);
  return keep_dimensions(result, result_shape(op), kept, out);
}

bool tirx_layout_before_transpose(MlirOperation op, const tirx_layout *result, tirx_layout *out) {
  tirx_shape shape = result_shape(op);
  int64_t permutation[TIRX_MAX_RANK], inverse[TIRX_MAX_RANK];
  tirx_transpose_permutation(op, permutation);
  for (int d = 0; d < shape.rank; ++d)
    inverse[permutation[d]] = d;
  if (!tirx_layout_transpose(result, &shape, inverse, out))
    return false;
  *out = tirx_layout_renumber_registers(out);
  return true;
}

bool tirx_layout_of_indices(MlirOperation op, const tirx_layout *tile, tirx_layout *out) {
  tirx_access access = tirx_access_of(op);
  return keep_dimensions(tile, access.shape, (1U << access.indexed_rank) - 1, out);
}

bool tirx_layout_after(MlirOperation op, const tirx_layout *operand, tirx_layout *out) {
  tirx_shape shape = operand_shape(op), part = result_shape(op);
  if (tirx_is(op, "tile.reduce"))
    return keep_dimensions(operand, shape, ~(1U << tirx_integer(op, "axis", 0)), out);
  if (tirx_is(op, "tile.reshape")) {
    *out = *operand;
    return tirx_layout_group(operand, &part, &(tirx_grouping){0});
  }
  int64_t numbers[TIRX_MAX_RANK];
  int64_t warps = tirx_layout_span(operand, TIRX_AXIS_WARP);
  if (tirx_is(op, "tile.transpose")) {
    tirx_transpose_permutation(op, numbers);
    if (!tirx_layout_transpose(operand, &shape, numbers, out))
      return false;
  } else {
    for (int d = 0; d < shape.rank; ++d)
      numbers[d] = mlirDenseI64ArrayGetElement(tirx_attr(op, "offsets"), d);
    if (!tirx_layout_slice(operand, &shape, numbers, &part, out))
      return false;
  }
  *out = tirx_layout_renumber_registers(out);
  return tirx_layout_is_distribution(out) && tirx_layout_span(out, TIRX_AXIS_WARP) == warps;
}

bool tirx_same_threads(const tirx_layout *left, const tirx_layout *right) {
  tirx_layout first = tirx_layout_renumber_registers(left);
  tirx_layout second = tirx_layout_renumber_registers(right);
  return tirx_layout_equal(&first, &second);
}

static int64_t warps_along(const tirx_layout *layout, const tirx_shape *shape, int dimension) {
  tirx_grouping grouping;
  int64_t warps = 1;
  if (tirx_layout_group(layout, shape, &grouping))
    for (int i = 0; i < grouping.count; ++i)
      if (grouping.dimensions[i] == dimension && grouping.digits[i].axis == TIRX_AXIS_WARP)
        warps *= grouping.digits[i].extent;
  return warps;
}

int64_t tirx_partial_count(MlirOperation reduce, const tirx_layout *layout) {
  tirx_shape shape = operand_shape(reduce);
  return warps_along(layout, &shape, (int)tirx_integer(reduce, "axis", 0)) *
         (tirx_has(reduce, "cluster") ? tirx_cluster_of(reduce).size : 1);
}
