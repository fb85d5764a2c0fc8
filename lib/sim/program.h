// A module after parsing: each kernel is a flat array of decoded instructions.
#ifndef TIRX_SIM_PROGRAM_H
#define TIRX_SIM_PROGRAM_H

#include "sim/number.h"

enum {
  SIM_LANES = 32,
  SIM_SHARED_BASE = 1024,    // the system keeps the first KiB of a CTA's shared memory
  SIM_SHARED_BYTES = 232448, // what a CTA may ask for on both targets
  SIM_RANK_SHIFT = 24,       // a shared address holds its CTA's rank from this bit up
  SIM_WINDOW_SHIFT = 56,     // a generic address holds its sim_space from this bit up
};
#define SIM_ALL_LANES UINT32_MAX

typedef enum {
  SIM_GLOBAL,
  SIM_SHARED, // of the executing CTA
  SIM_LOCAL,
  SIM_PARAMETER,
  SIM_CONSTANT, // and the module's .global variables
  SIM_CLUSTER_SHARED,
  SIM_TENSOR,
  SIM_GENERIC,
} sim_space;

typedef enum { SIM_CTA_SCOPE, SIM_CLUSTER_SCOPE, SIM_GPU_SCOPE } sim_scope;

typedef enum {
  SIM_SINK,
  SIM_REGISTER,  // index: the first of its words in the warp's register file
  SIM_PREDICATE, // index: its lane mask among the warp's predicates
  SIM_IMMEDIATE, // value
  SIM_VECTOR,    // count items; also `d|p`
  SIM_ADDRESS,   // items[0] + value; items[1], if count is 2, holds tensor coordinates
  SIM_LABEL,     // value: an instruction's index
} sim_operand_kind;

typedef struct sim_operand {
  uint8_t kind;
  uint8_t bytes;   // of a register
  uint8_t literal; // of an immediate: SIM_F32 or SIM_F64 if it was written as a float
  bool negated : 1;
  bool written : 1;
  bool is_unsigned : 1; // of an integer in a constant expression (PTX ISA 4.5.5)
  bool in_frame : 1;    // the address of a function's parameter, which lives in local memory
  union {
    uint32_t index;
    uint32_t count;
  };
  uint64_t value;
  struct sim_operand *items;
} sim_operand;

enum {
  SIM_FTZ = 1 << 0,
  SIM_SATURATE = 1 << 1,
  SIM_RELU = 1 << 2,
  SIM_FINITE = 1 << 3,
  SIM_KEEP_NAN = 1 << 4,
  SIM_ABSOLUTE = 1 << 5,
  SIM_STRONG = 1 << 6,
  SIM_ACQUIRE = 1 << 7,
  SIM_RELEASE = 1 << 8,
  SIM_ALIGNED = 1 << 9,
  SIM_MULTICAST = 1 << 10,
  SIM_PAIRED = 1 << 11, // .cta_group::2
  SIM_TRANSPOSED = 1 << 12,
  SIM_VARIANT = 1 << 13, // the family's own switch, named where it is decoded
  SIM_IS_RENAME = 1 << 14,
  SIM_IS_WGMMA = 1 << 15,
};

typedef struct sim_warp sim_warp;
typedef struct sim_instruction sim_instruction;
typedef void sim_handler(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes);

struct sim_instruction {
  sim_handler *execute;
  sim_operand *operands;
  uint32_t guard; // a predicate; number 0 is always true
  uint32_t guard_flip;
  uint32_t flags;
  uint8_t operand_count;
  uint8_t operation, mode; // enumerations of the instruction's family
  uint8_t type, source_type, second_type;
  uint8_t space, source_space, scope, rounding;
  bool watched; // names a register that wgmma may own
  uint16_t count;
  uint32_t line;
  uint32_t source_file, source_line, source_column;
  const char *mnemonic;
};

// clang-format off
typedef enum {
  SIM_TID, SIM_NTID, SIM_CTAID, SIM_NCTAID, SIM_CLUSTERID, SIM_NCLUSTERID,
  SIM_CLUSTER_CTAID, SIM_CLUSTER_NCTAID, // these have an axis
  SIM_CLUSTER_CTARANK, SIM_CLUSTER_NCTARANK, SIM_LANEID, SIM_WARPID, SIM_NWARPID, SIM_SMID,
  SIM_NSMID, SIM_LANEMASK_EQ, SIM_LANEMASK_LT, SIM_LANEMASK_LE, SIM_LANEMASK_GT, SIM_LANEMASK_GE,
  SIM_DYNAMIC_SMEM_SIZE, SIM_TOTAL_SMEM_SIZE, SIM_CLOCK,
  SIM_STATIC_SHARED_ADDRESS, SIM_DYNAMIC_SHARED_ADDRESS,
} sim_preset_kind;
// clang-format on

// A register that holds its value from the start: a special register, or a shared address, which
// depends on the CTA's rank.
typedef struct {
  sim_preset_kind kind;
  uint32_t argument; // an axis or an offset
  sim_operand target;
} sim_preset;

typedef struct {
  const char *name;
  uint32_t offset, size;
} sim_shared_variable;

typedef struct {
  tirx_sim_kernel interface;
  sim_instruction *code;
  uint32_t code_size;
  uint32_t register_words, predicate_count, local_bytes;
  uint32_t static_shared_bytes, dynamic_shared_alignment;
  sim_shared_variable *shared_variables;
  uint32_t shared_variable_count;
  sim_preset *presets;
  uint32_t preset_count;
  sim_operand clock; // or a sink
  uint32_t max_threads, max_registers, min_ctas;
  uint32_t cta_group;    // of its tcgen05 instructions, or 0
  uint32_t *watch_slots; // for each register, its number among those that wgmma may own, or 0
  uint32_t watch_count;
  uint8_t read_scopes;                  // a mask of the scopes of its strong reads
  bool has_acquire_fence, communicates; // with other clusters
} sim_kernel;

typedef struct {
  const char *name;
  uint64_t address;
  uint8_t *data;
  uint32_t size;
  bool constant;
} sim_variable;

typedef struct {
  uint32_t number;
  const char *name;
} sim_source_file;

struct tirx_sim_module {
  sim_heap heap;
  const char *name, *target;
  uint32_t architecture; // the number in `target`
  sim_kernel *kernels;
  uint32_t kernel_count;
  sim_variable *variables;
  uint32_t variable_count;
  sim_source_file *files;
  uint32_t file_count;
};

// Finds the registers that wgmma may own, and marks the instructions that name them.
void sim_watch_registers(sim_heap *heap, sim_kernel *kernel);

#endif
