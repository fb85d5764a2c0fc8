// Builders for the llvm and nvvm dialects.
#ifndef TIRX_CONVERSION_NVVM_LLVM_H
#define TIRX_CONVERSION_NVVM_LLVM_H

#include "ir/builder.h"

typedef enum {
  TIRX_GENERIC_POINTER = 0,
  TIRX_GLOBAL_POINTER = 1,
  TIRX_SHARED_POINTER = 3,
  TIRX_TENSOR_POINTER = 6,
  TIRX_CLUSTER_POINTER = 7,
} tirx_address_space;

enum { TIRX_WORD_BYTES = 4 };

MlirType tirx_pointer_type(tirx_builder *b, tirx_address_space space);
// The C API has no constructors for nvvm's enum attributes.
void tirx_set_parsed(MlirOperation op, const char *name, const char *attribute);
void tirx_set_i32(MlirOperation op, const char *name, int32_t value);

MlirValue tirx_special_register(tirx_builder *b, const char *name); // "tid.x"
MlirValue tirx_pointer_add(tirx_builder *b, MlirValue pointer, MlirValue bytes);
MlirValue tirx_pointer_from(tirx_builder *b, MlirValue address, tirx_address_space space);
MlirValue tirx_bitcast(tirx_builder *b, MlirValue value, MlirType type);
MlirValue tirx_load(tirx_builder *b, MlirValue pointer, MlirType type, int64_t alignment);
void tirx_store(tirx_builder *b, MlirValue value, MlirValue pointer, int64_t alignment);
// One value stays a scalar.
MlirValue tirx_make_vector(tirx_builder *b, intptr_t count, const MlirValue *elements);
void tirx_split_vector(tirx_builder *b, MlirValue vector, intptr_t count, MlirValue *out_elements);
MlirType tirx_vector_type(intptr_t count, MlirType element);

// An llvm.mlir.global at the start of the module, and its address.
MlirOperation tirx_create_global(tirx_run *run, const char *name, MlirType type,
                                 tirx_address_space space, MlirAttribute constant_value);
MlirValue tirx_address_of(tirx_builder *b, const char *name, tirx_address_space space);
// Calls a function of libdevice, which it declares if need be.
MlirValue tirx_call(tirx_builder *b, const char *name, MlirType result, intptr_t count,
                    const MlirValue *operands);

// Elements as the i32 words that they fill in memory; a last partial word is padded with zeros.
tirx_values tirx_pack(tirx_builder *b, intptr_t count, const MlirValue *elements);
void tirx_unpack(tirx_builder *b, const MlirValue *words, MlirType element, intptr_t count,
                 MlirValue *out_elements);
// Accesses of up to 16 bytes, aligned to their size.
void tirx_load_elements(tirx_builder *b, MlirValue pointer, MlirType element, intptr_t count,
                        MlirValue *out_elements);
void tirx_store_elements(tirx_builder *b, MlirValue pointer, intptr_t count,
                         const MlirValue *elements);
// shfl.sync over the whole warp, of any element type. `kind` is "bfly" or "idx".
MlirValue tirx_shuffle(tirx_builder *b, const char *kind, MlirValue value, int operand);

// In place: from an 8-bit float to f32, and from any wider float to the 8-bit `type`.
void tirx_widen_float8(tirx_builder *b, intptr_t count, MlirValue *values);
void tirx_narrow_float8(tirx_builder *b, MlirType type, intptr_t count, MlirValue *values);

// Inline PTX. Operands are numbered $0, $1... in the order outputs, updated, inputs, and their
// constraints follow from their types.
typedef struct {
  const char *text;
  intptr_t output_count;
  MlirType output_type;
  tirx_values updated; // Read and written in place.
  tirx_values inputs;
  bool is_pure;
  // A type for each output instead. These may be written before the inputs have been read.
  const MlirType *output_types;
} tirx_assembly;

// Gives the outputs, followed by the updated values.
tirx_values tirx_inline_ptx(tirx_builder *b, tirx_assembly assembly);
// "{$first, ..., $last}"
const char *tirx_operand_list(tirx_arena *arena, intptr_t first, intptr_t count);
#define TIRX_LISTED(...)                                                                           \
  ((tirx_values){(MlirValue[]){__VA_ARGS__}, TIRX_COUNT(((MlirValue[]){__VA_ARGS__})), 0})

#endif
