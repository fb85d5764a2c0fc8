// Reads and builds linalg.generic, the one form that every structured op has after normalize.
#ifndef TIRX_TRANSFORMS_FRONTEND_GENERIC_H
#define TIRX_TRANSFORMS_FRONTEND_GENERIC_H

#include "ir/builder.h"

#include <mlir-c/AffineExpr.h>

// Of one op, and of one kernel. It also bounds the rank of an operand.
enum { TIRX_MAX_LOOPS = 12, TIRX_NO_LOOP = -1 };

// The module's function; null once it has been converted. Several are an error.
MlirOperation tirx_host_function(tirx_run *run);
// Whether the op stands for whole-array work that tirx-tile turns into kernels or views.
bool tirx_is_array_op(MlirOperation op);
// Whether it does so wherever it stands. A kernel may apply a few tensor ops to its tiles.
bool tirx_is_only_for_arrays(MlirOperation op);
// Whether the function takes tensors, returns tensors or scalars, or its own block has ops only for
// arrays.
bool tirx_is_array_program(MlirOperation function);

static inline bool tirx_is_generic(MlirOperation op) { return tirx_is(op, "linalg.generic"); }
static inline bool tirx_is_widening(MlirOperation op) {
  return tirx_is(op, "arith.extf") || tirx_is(op, "arith.extsi");
}
static inline int tirx_rank(MlirValue value) {
  return mlirTypeIsAShaped(tirx_type(value)) ? (int)mlirShapedTypeGetRank(tirx_type(value)) : 0;
}
// The dimensions that may have more than one element.
int tirx_long_dimension_count(MlirValue array);
static inline bool tirx_is_reshape(MlirOperation op) {
  return tirx_is(op, "tensor.expand_shape") || tirx_is(op, "tensor.collapse_shape");
}

// A size that an expand_shape states: an operand, or else null and `*out_size`. It may state a
// number where its result's type is dynamic.
MlirValue tirx_expanded_size(MlirOperation expand, int64_t dimension, int64_t *out_size);

// Operands are the inputs and then the outputs, and the body has an argument for each.
intptr_t tirx_generic_input_count(MlirOperation op);
intptr_t tirx_generic_output_count(MlirOperation op);
MlirValue tirx_generic_yielded(MlirOperation op, intptr_t output);
int tirx_generic_loop_count(MlirOperation op);
// An entry of `iterator_types`.
MlirAttribute tirx_iterator_type(MlirContext context, bool is_parallel);
// A bit for each reduction loop.
unsigned tirx_generic_reductions(MlirOperation op);
MlirAffineExpr tirx_generic_subscript(MlirOperation op, intptr_t operand, int dimension);
// Replaces an operand's indexing map, or inserts one for a new operand.
void tirx_generic_set_subscripts(tirx_run *run, MlirOperation op, intptr_t operand, int rank,
                                 MlirAffineExpr *subscripts, bool inserts);
void tirx_generic_make_parallel(tirx_run *run, MlirOperation op, int loop);
// `c` if the subscript is `loop floordiv c`, and otherwise 1.
int64_t tirx_subscript_divisor(MlirAffineExpr subscript);
// The loop that the subscript is, or TIRX_NO_LOOP for any other expression.
int tirx_generic_loop_at(MlirOperation op, intptr_t operand, int dimension);
// The operand dimension that tells a loop's extent, a static one if possible. False if none does.
bool tirx_generic_find_extent(MlirOperation op, int loop, MlirValue *out_operand,
                              int *out_dimension);
// The extent, which may be dynamic.
int64_t tirx_generic_extent(MlirOperation op, int loop);
// Whether the parallel iterations and the operand's elements correspond one to one.
bool tirx_generic_is_one_to_one(MlirOperation op, intptr_t operand);
// The value that a parallel op passes on unchanged to all of its one output, or else null.
MlirValue tirx_generic_copied(MlirOperation op);
// Whether the op is a parallel generic whose body is one widening.
bool tirx_generic_only_widens(MlirOperation op);
bool tirx_generic_reads_output(MlirOperation op, intptr_t output);

// Roughly the instructions for one element. Ops are fused up to a total weight only, because the
// time that LLVM and ptxas take grows faster than a kernel's code.
enum { TIRX_MAX_FUSED_WEIGHT = 1024 };
int64_t tirx_generic_weight(MlirOperation op);

// A generic that copies a tensor or a memref into a memref.
MlirOperation tirx_generic_create_copy(tirx_builder *b, MlirValue source, MlirValue destination);

// Whether this is a scalar, or a tensor whose elements are all the same or all undefined.
bool tirx_is_uniform(MlirValue value);
// Follows the ops that only repeat a value, back to what they repeat.
MlirValue tirx_uniform_source(MlirValue value);
MlirValue tirx_uniform_element(tirx_builder *b, MlirValue value);

#endif
