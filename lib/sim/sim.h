// A PTX simulator for sm_90a and sm_100a with a happens-before checker.
//
//   tirx_sim_report report = {0};
//   tirx_sim_module *module = tirx_sim_module_parse(text, size, "k.ptx", &report);
//   tirx_sim_launch launch = {.grid = {4}, .block = {128}, ...};
//   if (!module || !tirx_sim_run(module, &launch, &report))
//     show(report.text);
//   tirx_sim_report_clear(&report);
//   tirx_sim_module_destroy(module);
//
// A module is immutable, so several threads may run it at once.
#ifndef TIRX_SIM_SIM_H
#define TIRX_SIM_SIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
  TIRX_SIM_OK,
  TIRX_SIM_SYNTAX,        // malformed PTX
  TIRX_SIM_UNSUPPORTED,   // an instruction or modifier that is not modelled
  TIRX_SIM_LAUNCH,        // a launch or tensor map that the driver would refuse
  TIRX_SIM_LIMIT,         // the step limit, or the host's memory
  TIRX_SIM_RACE,          // two accesses that nothing orders
  TIRX_SIM_PROXY_FENCE,   // ordered, but with no proxy fence between them
  TIRX_SIM_TCGEN05_FENCE, // ordered, but with no tcgen05.fence between them
  TIRX_SIM_IN_FLIGHT,     // registers that an asynchronous instruction still owns
  TIRX_SIM_DEADLOCK,
  TIRX_SIM_BARRIER, // a wrong arrival count, byte count or phase
  TIRX_SIM_OUT_OF_BOUNDS,
  TIRX_SIM_MISALIGNED,
  TIRX_SIM_UNINITIALIZED,
  TIRX_SIM_DIVERGENCE, // a collective that not all of its threads execute
  TIRX_SIM_LIFETIME,   // leaked TMEM, or a CTA that exits while it is in use
  TIRX_SIM_REGISTERS,  // a setmaxnreg budget that cannot be met
  TIRX_SIM_OPERAND,    // a descriptor or operand value that the ISA rules out
  TIRX_SIM_TRAP,
  TIRX_SIM_KIND_COUNT
} tirx_sim_kind;

// A short lower-case name such as "race" or "out-of-bounds".
const char *tirx_sim_kind_name(tirx_sim_kind kind);

// Start from {0}. Every call that takes a report clears it first.
typedef struct {
  tirx_sim_kind kind; // of the finding that stopped the call
  char *text;         // that finding, in lines with no final newline; or NULL
  char *tolerated;    // findings of tolerated kinds, one per instruction; or NULL
  uint64_t steps;     // warp instructions executed
} tirx_sim_report;

void tirx_sim_report_clear(tirx_sim_report *report);

//===-- Modules -----------------------------------------------------------===//

typedef struct tirx_sim_module tirx_sim_module;

typedef struct {
  const char *name;
  uint32_t offset, size, alignment; // within tirx_sim_launch.parameters
} tirx_sim_parameter;

typedef struct {
  const char *name;
  const tirx_sim_parameter *parameters;
  size_t parameter_count;
  size_t parameter_bytes;
  uint32_t required_block[3];   // .reqntid, or zeros
  uint32_t required_cluster[3]; // .reqnctapercluster, or zeros
} tirx_sim_kernel;

// `name` appears in messages. Returns NULL and fills the report on failure.
tirx_sim_module *tirx_sim_module_parse(const char *text, size_t size, const char *name,
                                       tirx_sim_report *out_report);
void tirx_sim_module_destroy(tirx_sim_module *module);

// The kernels and their strings live as long as the module.
size_t tirx_sim_module_kernel_count(const tirx_sim_module *module);
const tirx_sim_kernel *tirx_sim_module_kernel(const tirx_sim_module *module, size_t index);

//===-- Global memory -----------------------------------------------------===//

typedef enum {
  TIRX_SIM_BYTE_UNDEFINED, // reading it is a finding; a write makes it defined
  TIRX_SIM_BYTE_DEFINED,
  TIRX_SIM_BYTE_FORBIDDEN, // any access is a finding: the gaps of a strided view
} tirx_sim_byte_state;

// Host memory that the kernel sees at [address, address + size). Buffers must
// not overlap. The host pointer itself is a fine address; any nonzero address
// below 2^56 is.
typedef struct {
  const char *name;
  uint64_t address;
  void *data;
  size_t size;
  // One tirx_sim_byte_state for each byte, which the run updates in place; or
  // NULL when every byte is defined.
  uint8_t *states;
  bool read_only; // a write is a finding; reads are cheaper to check
} tirx_sim_buffer;

//===-- Tensor maps -------------------------------------------------------===//

enum { TIRX_SIM_TENSOR_MAP_BYTES = 128 };

// The arguments of cuTensorMapEncodeTiled, with the values of the driver's
// enumerations. Dimension 0 is the innermost.
typedef struct {
  uint32_t data_type; // CUtensorMapDataType
  uint32_t rank;
  uint64_t address;
  uint64_t sizes[5];
  uint64_t strides[4]; // in bytes, of dimensions 1 and up
  uint32_t box[5];
  uint32_t element_strides[5];
  uint32_t interleave;   // CUtensorMapInterleave
  uint32_t swizzle;      // CUtensorMapSwizzle
  uint32_t l2_promotion; // CUtensorMapL2promotion
  uint32_t fill;         // CUtensorMapFloatOOBfill
} tirx_sim_tensor_map;

// The encoding is the simulator's own, and as opaque as the driver's.
bool tirx_sim_tensor_map_encode(const tirx_sim_tensor_map *map,
                                uint8_t out_bytes[TIRX_SIM_TENSOR_MAP_BYTES],
                                tirx_sim_report *out_report);

//===-- Launches ----------------------------------------------------------===//

typedef enum {
  TIRX_SIM_LABEL_WARPS,  // a role: warps of the CTA
  TIRX_SIM_LABEL_SHARED, // a buffer or barriers: bytes from the start of dynamic shared memory
  TIRX_SIM_LABEL_TMEM,   // a buffer: columns of tensor memory
} tirx_sim_label_kind;

// A name for findings to use. With a slot size they say "name[slot]".
typedef struct {
  tirx_sim_label_kind kind;
  const char *name;
  uint32_t begin, size, slot_size;
} tirx_sim_label;

// Told of an instruction that ran, once with a NULL `mode` and once for each mode that its
// descriptors or tensor maps had, such as "B 16-bit MN-major swizzle=64B".
typedef void tirx_sim_coverage_callback(uint32_t line, const char *mnemonic, const char *mode);

typedef struct tirx_sim_dry_run tirx_sim_dry_run; // sim/dry_run.h

// A zero field takes its default; a zero extent counts as 1.
typedef struct {
  const char *kernel; // NULL: the module's only kernel
  uint32_t grid[3];   // in CTAs
  uint32_t block[3];
  uint32_t cluster[3]; // zeros: the kernel's .reqnctapercluster, else no cluster
  uint32_t dynamic_shared_bytes;
  const void *parameters; // laid out as tirx_sim_kernel.parameters says
  size_t parameter_bytes;
  const tirx_sim_buffer *buffers;
  size_t buffer_count;
  const tirx_sim_label *labels;
  size_t label_count;
  // The launch before may still be running, until a thread executes griddepcontrol.wait.
  bool is_dependent;
  uint64_t seed;
  uint32_t sm_count;   // one CTA is resident on each; default 132 (sm_90a) or 148
  uint64_t step_limit; // of one cluster, where a big copy or MMA is many steps; default 2^28
  // Bits (1 << kind) of findings to record in tirx_sim_report.tolerated and run
  // past, for other compilers' code that bends a rule. A finding that leaves no way to
  // go on, such as a deadlock or an access out of bounds, stops the run anyway.
  uint32_t tolerated_kinds;
  tirx_sim_coverage_callback *on_executed; // called when the run has ended, in any way
  tirx_sim_dry_run *dry_run;               // in place of a real run
} tirx_sim_launch;

// Runs the kernel to its end, or to the first finding. Returns whether it ended
// without one. Successive runs are ordered, as on one stream.
bool tirx_sim_run(const tirx_sim_module *module, const tirx_sim_launch *launch,
                  tirx_sim_report *out_report);

#endif
