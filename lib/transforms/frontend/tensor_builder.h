// Builds linalg.generic ops on tensors.
#ifndef TIRX_TRANSFORMS_FRONTEND_TENSOR_BUILDER_H
#define TIRX_TRANSFORMS_FRONTEND_TENSOR_BUILDER_H

#include "transforms/frontend/generic.h"

// tensor.dim, or the static size.
MlirValue tirx_tensor_size(tirx_builder *b, MlirValue tensor, int64_t dimension);
void tirx_tensor_sizes(tirx_builder *b, MlirValue tensor, MlirValue *out_sizes);
// `sizes` has one for each dimension; those of static ones are not looked at.
MlirValue tirx_tensor_empty(tirx_builder *b, MlirType type, const MlirValue *sizes);
// Its dimensions are static where the sizes are constants.
MlirValue tirx_tensor_of_sizes(tirx_builder *b, MlirType element, int rank, const MlirValue *sizes);
MlirValue tirx_tensor_empty_like(tirx_builder *b, MlirValue tensor);
MlirValue tirx_tensor_extract(tirx_builder *b, MlirValue tensor, const MlirValue *indices);
// `tensor[indices]` where `condition` holds, and `otherwise` elsewhere.
MlirValue tirx_tensor_extract_if(tirx_builder *b, MlirValue condition, MlirValue tensor,
                                 const MlirValue *indices, MlirValue otherwise);

// An operand that is subscripted by the loops whose bits are set, in order.
typedef struct {
  MlirValue tensor;
  unsigned loops;
} tirx_subscripted;

// A generic whose body is yet to be built.
typedef struct {
  MlirOperation op;
  tirx_builder body;
  MlirValue indices[TIRX_MAX_LOOPS];
} tirx_open_generic;

static inline unsigned tirx_all_loops(int count) { return (1U << count) - 1; }
static inline MlirValue tirx_open_element(const tirx_open_generic *generic, intptr_t operand) {
  return tirx_argument(generic->body.block, operand);
}

// The last operand is the output. The loops that it lacks are reductions.
tirx_open_generic tirx_generic_open(tirx_builder *b, int loop_count, intptr_t count,
                                    const tirx_subscripted *operands);
// One without inputs, which computes each element of `output` from its indices.
tirx_open_generic tirx_generic_open_indexed(tirx_builder *b, MlirValue output);
// One that makes a tensor of `element` from its only input.
tirx_open_generic tirx_generic_open_map(tirx_builder *b, MlirValue input, MlirType element);
// One that updates each element of `start` so many times, in a last loop.
tirx_open_generic tirx_generic_open_fold(tirx_builder *b, MlirValue start, MlirValue steps);
static inline MlirValue tirx_fold_step(const tirx_open_generic *fold) {
  return fold->indices[tirx_rank(tirx_result(fold->op, 0))];
}
static inline MlirValue tirx_fold_current(const tirx_open_generic *fold) {
  return tirx_open_element(fold, 1);
}
// Yields `element`, and gives the generic's result.
MlirValue tirx_generic_close(tirx_open_generic *generic, MlirValue element);

// Repeats a region's ops with these block arguments, and gives what it yields first.
MlirValue tirx_inline_region(tirx_builder *b, MlirOperation op, const MlirValue *arguments);

#endif
