// The memrefs that stand for tensors.
//
// tirx-tile goes through a function in order, and replaces each tensor by its memref as soon as
// that exists. So an operand of the op at hand is a memref, or a uniform tensor that needs none.
#ifndef TIRX_TRANSFORMS_FRONTEND_BUFFERS_H
#define TIRX_TRANSFORMS_FRONTEND_BUFFERS_H

#include "transforms/frontend/generic.h"

// Located errors for what no kernel can work on.
void tirx_require_element_type(tirx_run *run, MlirOperation op, MlirType type);
void tirx_require_array_type(tirx_run *run, MlirOperation op, MlirType type);
void tirx_require_array_types(tirx_run *run, MlirOperation op);
void tirx_require_buffer(tirx_run *run, MlirValue value);

// A memref of the shape and element of `shaped`, with any strides and offset.
MlirType tirx_strided_type(MlirType shaped);
// A size of a memref or of a tensor that has none yet.
MlirValue tirx_array_size(tirx_builder *b, MlirValue array, int dimension);
// Names that size in a message.
const char *tirx_describe_size(tirx_arena *arena, MlirValue array, int dimension);
// Fails the launch unless that size is `expected`, which the message calls `name`.
void tirx_assert_size(tirx_builder *b, MlirValue array, int dimension, MlirValue expected,
                      const char *name);
// The value of a tensor.dim or memref.dim.
MlirValue tirx_evaluate_dim(tirx_builder *b, MlirOperation dim);
// A buffer that the caller provides, or else dense workspace. `sizes` has one for each dimension.
MlirValue tirx_allocate_array(tirx_builder *b, MlirType shaped, const MlirValue *sizes,
                              bool is_result);
MlirValue tirx_allocate_like(tirx_builder *b, MlirValue array, bool is_result);
// The buffer for a kernel's result `tensor`, with the sizes of `like`. If the function returns the
// tensor, even reshaped, that is the caller's buffer.
MlirValue tirx_allocate_for(tirx_builder *b, MlirValue tensor, MlirValue like);
// Whether the function returns the tensor.
bool tirx_is_returned(tirx_arena *arena, MlirValue tensor);

// Makes the function's type that of its arguments and of what it returns.
void tirx_update_signature(tirx_run *run, MlirOperation function);

// Gives array ops a memref.global in place of each constant tensor whose elements differ.
void tirx_store_constants(tirx_run *run, MlirOperation function);

// Replaces a tensor op by views, and by generics that copy, all of them before it. Returns false,
// having done nothing, for an op that it does not know.
bool tirx_bufferize(tirx_run *run, MlirOperation op);

#endif
