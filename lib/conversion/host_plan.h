// Writes a host function as the text of a launch plan (lib/runtime/plan.h).

#ifndef TIRX_CONVERSION_HOST_PLAN_H
#define TIRX_CONVERSION_HOST_PLAN_H

#include "conversion/host_constants.h"

typedef enum tirx_host_parameter_kind {
  TIRX_HOST_SCALAR,     ///< `value` in its own type; an index as i64 and an i1 as i8
  TIRX_HOST_ADDRESS,    ///< of the first element of the memref `value`
  TIRX_HOST_SIZE,       ///< of `dimension` of the memref `value`, as i64
  TIRX_HOST_STRIDE,     ///< likewise, in elements
  TIRX_HOST_TENSOR_MAP, ///< of the memref `value`: 128 bytes, passed by value; fills with zero
} tirx_host_parameter_kind;

/// One parameter of a kernel.
typedef struct tirx_host_parameter {
  tirx_host_parameter_kind kind;
  MlirValue value;
  int dimension;
  int64_t box[TIRX_TMA_MAX_RANK]; ///< for each memref dimension, outermost first
  int swizzle_bytes;              ///< 0, 32, 64 or 128
} tirx_host_parameter;

typedef enum tirx_host_label_kind {
  TIRX_HOST_ROLE,   ///< warps
  TIRX_HOST_SHARED, ///< bytes from the start of dynamic shared memory
  TIRX_HOST_TMEM,   ///< columns of tensor memory
} tirx_host_label_kind;

/// A name for the simulator's findings. With a `slot_size`, they say "name[slot]".
typedef struct tirx_host_label {
  tirx_host_label_kind kind;
  MlirStringRef name;
  int64_t first, count, slot_size;
} tirx_host_label;

/// The kernel that one `tile.launch` became. Its grid is the op's operand, or one block.
typedef struct tirx_host_kernel {
  MlirOperation launch;
  MlirStringRef name; ///< in the PTX
  bool is_repeat;     ///< an earlier launch has the same kernel
  bool waits;         ///< for earlier kernels, so that it may start before they end
  int64_t threads;
  int64_t shared_bytes; ///< dynamic
  const tirx_host_parameter *parameters;
  size_t parameter_count;
  const tirx_host_label *labels;
  size_t label_count;
} tirx_host_kernel;

/// Gives the plan of `function` as a string attribute, or fails the run with a located error.
/// `kernels` has an entry for each launch, whose body must still be in place: it shows which
/// arguments are written. The plan belongs in a byte array in global memory, named "tirx_plan".
MlirAttribute tirx_host_plan(tirx_run *run, MlirOperation function, const tirx_host_kernel *kernels,
                             size_t kernel_count, const tirx_host_constants *constants);

#endif
