// The launch plan: the host side of a compiled program, as data. docs/runtime.md gives its syntax.
//
//   tirx-plan 1
//   target sm_90a
//   entry scale
//   kernel scale_rows block [128 1 1] cluster [1 1 1] shared 0
//   buffer %x f32 [? 64] strides [? 1]
//   result %y f32 [%x.size0 64]
//   %blocks = ceildiv %x.size0 2
//   launch scale_rows grid [%blocks 1 1] parameters [b64 %x.address b64 %x.stride0 b64 %y.address]
//
// Every named value and every literal is a numbered 64-bit slot, and a statement's operands are
// slots, so running a plan is one pass over an array.

#ifndef TIRX_RUNTIME_PLAN_H
#define TIRX_RUNTIME_PLAN_H

#include "tirx/runtime.h"

#define TIRX_PLAN_SYMBOL "tirx_plan"

enum {
  TIRX_PLAN_VERSION = 3,
  TIRX_PLAN_MAX_BYTES = 16 << 20,
  TIRX_PLAN_MAX_NESTING = 256,
  TIRX_PLAN_MAX_LAUNCH_PARAMETERS = 1024,
  TIRX_PLAN_MAX_LAUNCH_TENSOR_MAPS = 64,
  TIRX_TENSOR_MAP_BYTES = 128,
  TIRX_TENSOR_MAP_MAX_RANK = 5,
  TIRX_WORKSPACE_ALIGNMENT = 256,
};

typedef uint32_t tirx_slot;

typedef enum tirx_plan_opcode {
  // Two operands.
  TIRX_PLAN_ADD,
  TIRX_PLAN_SUB,
  TIRX_PLAN_MUL,
  TIRX_PLAN_DIV,
  TIRX_PLAN_FLOORDIV,
  TIRX_PLAN_CEILDIV,
  TIRX_PLAN_REM,
  TIRX_PLAN_MIN,
  TIRX_PLAN_MAX,
  TIRX_PLAN_AND,
  TIRX_PLAN_OR,
  TIRX_PLAN_XOR,
  TIRX_PLAN_SHL,
  TIRX_PLAN_SHR,
  TIRX_PLAN_EQ,
  TIRX_PLAN_NE,
  TIRX_PLAN_LT,
  TIRX_PLAN_LE,
  TIRX_PLAN_GT,
  TIRX_PLAN_GE,

  TIRX_PLAN_FADD, // on the bits of f64 values, down to TIRX_PLAN_FTOI
  TIRX_PLAN_FSUB,
  TIRX_PLAN_FMUL,
  TIRX_PLAN_FDIV,
  TIRX_PLAN_FLT,
  TIRX_PLAN_FEQ,
  TIRX_PLAN_FLOOR,
  TIRX_PLAN_CEIL,
  TIRX_PLAN_ITOF,
  TIRX_PLAN_FTOI,
  TIRX_PLAN_SELECT,            // condition, then, otherwise
  TIRX_PLAN_SM_COUNT,          //
  TIRX_PLAN_RESIDENT_CLUSTERS, // of kernel `subject`
  TIRX_PLAN_WORKSPACE,         // bytes
  TIRX_PLAN_CONSTANT,          // offset
  TIRX_PLAN_RESULT,            // the sizes of result `subject`
  TIRX_PLAN_CHECK,             // condition
  TIRX_PLAN_IF,                // condition; `subject` is its TIRX_PLAN_ELSE
  TIRX_PLAN_ELSE,              // `subject` is the statement after the branch
  TIRX_PLAN_ZERO,              // address, bytes
  TIRX_PLAN_LAUNCH,            // the grid of kernel `subject`
} tirx_plan_opcode;

typedef struct tirx_plan_tensor_map {
  const char *name;
  tirx_element_type element;
  int rank;
  int swizzle_bytes;
  tirx_slot address;
  // Outermost first, in elements.
  tirx_slot sizes[TIRX_TENSOR_MAP_MAX_RANK];
  tirx_slot strides[TIRX_TENSOR_MAP_MAX_RANK];
  tirx_slot box[TIRX_TENSOR_MAP_MAX_RANK];
} tirx_plan_tensor_map;

typedef struct tirx_plan_launch_parameter {
  uint32_t bytes; ///< 1, 2, 4, 8 or TIRX_TENSOR_MAP_BYTES
  uint32_t value; ///< a slot, or the index of a tensor map
} tirx_plan_launch_parameter;

typedef struct tirx_plan_statement {
  tirx_plan_opcode opcode;
  uint32_t line;
  uint32_t subject;
  tirx_slot result;
  tirx_slot operands[TIRX_MAX_BUFFER_RANK];
  const char *message;
  uint32_t first_parameter;
  uint32_t parameter_count;
} tirx_plan_statement;

/// An argument or result. Its slots are consecutive: the address (or a scalar's value), the sizes,
/// the strides.
typedef struct tirx_plan_binding {
  tirx_parameter parameter;
  tirx_slot first_slot;
  int64_t sizes[TIRX_MAX_BUFFER_RANK];
  int64_t strides[TIRX_MAX_BUFFER_RANK];
  bool is_strided;
} tirx_plan_binding;

typedef enum tirx_plan_annotation_kind {
  TIRX_PLAN_ROLE,         // warps
  TIRX_PLAN_SHARED_RANGE, // bytes of dynamic shared memory
  TIRX_PLAN_TMEM_RANGE,   // columns
} tirx_plan_annotation_kind;

/// A name that the simulator's findings use.
typedef struct tirx_plan_annotation {
  tirx_plan_annotation_kind kind;
  uint32_t kernel;
  const char *name;
  uint32_t first;
  uint32_t count;
  uint32_t slot_size; ///< of a ring's slots, or 0
} tirx_plan_annotation;

typedef struct tirx_plan_kernel {
  const char *name;
  uint32_t block[3];
  uint32_t cluster[3];
  uint32_t shared_bytes;
  bool waits; ///< executes griddepcontrol.wait before it touches global memory
} tirx_plan_kernel;

#define TIRX_PLAN_LIST(type)                                                                       \
  struct {                                                                                         \
    type *items;                                                                                   \
    uint32_t count, capacity;                                                                      \
  }

/// A slot is unknown until it is computed. It stays so in a branch that is not taken, and when it
/// depends on something that a query has not been given, such as an address.
typedef struct tirx_plan_value {
  int64_t value;
  bool is_known;
} tirx_plan_value;

typedef struct tirx_plan {
  char *words; ///< owns every string below
  const char *target;
  const char *entry;
  int64_t data_size; ///< the bytes of the program's data that its constants reach
  TIRX_PLAN_LIST(tirx_plan_binding) arguments;
  TIRX_PLAN_LIST(tirx_plan_binding) results;
  TIRX_PLAN_LIST(tirx_plan_kernel) kernels;
  TIRX_PLAN_LIST(tirx_plan_annotation) annotations;
  TIRX_PLAN_LIST(tirx_plan_tensor_map) tensor_maps;
  TIRX_PLAN_LIST(tirx_plan_launch_parameter) parameters;
  TIRX_PLAN_LIST(tirx_plan_statement) statements;
  TIRX_PLAN_LIST(tirx_plan_value) slots; ///< as they start out: only literals are known
} tirx_plan;

tirx_error *tirx_plan_parse(const char *text, size_t size, tirx_plan **out_plan);
void tirx_plan_destroy(tirx_plan *plan);

#endif
