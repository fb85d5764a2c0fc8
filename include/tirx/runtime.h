// Loads and launches what the tirx compiler produces. Needs neither MLIR nor the CUDA toolkit.
//
//   program     a PTX or cubin file with its launch plan; can be inspected without a device
//   device      a GPU, through the CUDA driver, or the simulator
//   executable  a program loaded onto a device, ready to launch
//
// A function that can fail returns NULL on success, and otherwise an error that the caller
// destroys; its `out_` results are then untouched. Every function may be called from several
// threads at once, on the same objects too, except that nothing may use an object while it is being
// destroyed. Every destroy function accepts NULL.

#ifndef TIRX_RUNTIME_H
#define TIRX_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TIRX_RUNTIME_API __attribute__((visibility("default")))
#define TIRX_RUNTIME_FALLIBLE TIRX_RUNTIME_API __attribute__((warn_unused_result))

//===-- Errors ------------------------------------------------------------------------------===//

typedef struct tirx_error tirx_error;

/// What went wrong, in one or more lines. Lives as long as the error.
TIRX_RUNTIME_API const char *tirx_error_message(const tirx_error *error);
TIRX_RUNTIME_API void tirx_error_destroy(tirx_error *error);

//===-- Values ------------------------------------------------------------------------------===//

#define TIRX_MAX_BUFFER_RANK 16
#define TIRX_DYNAMIC_EXTENT (-1)

typedef enum tirx_element_type {
  TIRX_ELEMENT_I1 = 0, ///< one byte, 0 or 1
  TIRX_ELEMENT_I8 = 1,
  TIRX_ELEMENT_I16 = 2,
  TIRX_ELEMENT_I32 = 3,
  TIRX_ELEMENT_I64 = 4,
  TIRX_ELEMENT_U8 = 5,
  TIRX_ELEMENT_U16 = 6,
  TIRX_ELEMENT_U32 = 7,
  TIRX_ELEMENT_U64 = 8,
  TIRX_ELEMENT_F16 = 9,
  TIRX_ELEMENT_BF16 = 10,
  TIRX_ELEMENT_F32 = 11,
  TIRX_ELEMENT_F64 = 12,
  TIRX_ELEMENT_F8E4M3FN = 13,
  TIRX_ELEMENT_F8E5M2 = 14,
  TIRX_ELEMENT_F8E8M0FNU = 15,
} tirx_element_type;

/// The type's name in MLIR, or NULL if `element` is none of the above.
TIRX_RUNTIME_API const char *tirx_element_name(tirx_element_type element);
/// Bytes per element, or 0 if `element` is none of the above.
TIRX_RUNTIME_API size_t tirx_element_size(tirx_element_type element);

/// An argument or result of a launch. The runtime keeps none of these pointers.
typedef struct tirx_view {
  /// A buffer's first element in device memory, or a scalar's value in host memory.
  void *data;
  tirx_element_type element;
  int32_t rank; ///< 0 for a scalar
  const int64_t *sizes;
  const int64_t *strides; ///< in elements; NULL for dense row-major
} tirx_view;

/// What a program expects of one argument or result.
typedef struct tirx_parameter {
  const char *name;
  tirx_element_type element;
  int32_t rank;
  const int64_t *sizes;   ///< TIRX_DYNAMIC_EXTENT where not fixed
  const int64_t *strides; ///< likewise; NULL if the buffer must be dense row-major
  bool is_scalar;
  bool is_written;
} tirx_parameter;

//===-- Programs ----------------------------------------------------------------------------===//

typedef struct tirx_program tirx_program;

/// Reads PTX text or a cubin, and copies what it needs of `image`.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_program_create(const void *image, size_t size,
                                                      tirx_program **out_program);
TIRX_RUNTIME_API void tirx_program_destroy(tirx_program *program);

/// The strings and parameters below live as long as the program.
TIRX_RUNTIME_API const char *tirx_program_arch(const tirx_program *program);
TIRX_RUNTIME_API const char *tirx_program_entry(const tirx_program *program);
TIRX_RUNTIME_API size_t tirx_program_argument_count(const tirx_program *program);
TIRX_RUNTIME_API size_t tirx_program_result_count(const tirx_program *program);
/// NULL if `index` is out of range.
TIRX_RUNTIME_API const tirx_parameter *tirx_program_argument(const tirx_program *program,
                                                             size_t index);
TIRX_RUNTIME_API const tirx_parameter *tirx_program_result(const tirx_program *program,
                                                           size_t index);

/// The sizes that result `index` has for these arguments, whose buffers need no `data` yet.
/// `out_sizes` has room for the result's rank.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_program_result_sizes(const tirx_program *program,
                                                            const tirx_view *arguments,
                                                            size_t argument_count, size_t index,
                                                            int64_t *out_sizes);

//===-- Devices -----------------------------------------------------------------------------===//

typedef struct tirx_device tirx_device;

#define TIRX_CURRENT_CUDA_DEVICE (-1)

/// Opens GPU `ordinal` in its primary context, which the CUDA runtime and PyTorch use too.
/// TIRX_CURRENT_CUDA_DEVICE takes the calling thread's context, which must outlive the device, or
/// GPU 0 if the thread has none.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_device_create_cuda(int ordinal, tirx_device **out_device);

/// Opens a simulated GPU, which runs PTX for any architecture and fails a launch in which it finds
/// a race, a deadlock or a bad access. `seed` picks the order of asynchronous events. An `sm_count`
/// of 0 takes the default.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_device_create_simulator(uint64_t seed, int sm_count,
                                                               tirx_device **out_device);

/// Destroy a device's executables and free its memory first.
TIRX_RUNTIME_API void tirx_device_destroy(tirx_device *device);

TIRX_RUNTIME_API const char *tirx_device_name(const tirx_device *device);
/// A GPU's architecture, such as "sm_90a". NULL for the simulator.
TIRX_RUNTIME_API const char *tirx_device_arch(const tirx_device *device);

/// Device memory, aligned to 256 bytes. A GPU also takes memory from any other CUDA allocator; the
/// simulator knows only what is allocated here.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_device_allocate(tirx_device *device, size_t size,
                                                       void **out_memory);
TIRX_RUNTIME_API void tirx_device_free(tirx_device *device, void *memory);

/// Blocking copies between host and device, ordered with the default stream.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_device_write(tirx_device *device, void *memory,
                                                    const void *host, size_t size);
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_device_read(tirx_device *device, const void *memory,
                                                   size_t size, void *out_host);

/// Waits for the work in `stream` (a CUstream; NULL for the default one), and reports its faults.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_device_synchronize(tirx_device *device, void *stream);

//===-- Executables -------------------------------------------------------------------------===//

typedef struct tirx_executable tirx_executable;

/// Loads the kernels, and copies the program's constants into device memory of its own.
/// The program and the device must outlive the executable.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_executable_create(const tirx_program *program,
                                                         tirx_device *device,
                                                         tirx_executable **out_executable);
TIRX_RUNTIME_API void tirx_executable_destroy(tirx_executable *executable);

/// The bytes of scratch memory that suffice for arguments of these sizes and strides, wherever they
/// lie: their buffers need no `data` yet.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_executable_workspace_size(const tirx_executable *executable,
                                                                 const tirx_view *arguments,
                                                                 size_t argument_count,
                                                                 size_t *out_size);

typedef struct tirx_call {
  const tirx_view *arguments;
  size_t argument_count;
  const tirx_view *results;
  size_t result_count;
  void *workspace; ///< device memory aligned to 256 bytes, with any contents
  size_t workspace_size;
  void *stream; ///< a CUstream, or NULL for the default one; the simulator ignores it
} tirx_call;

/// Checks the whole call, and only then enqueues its kernels. On a GPU it neither allocates device
/// memory nor waits, so a CUDA graph can capture it; the simulator has finished when it returns.
/// A buffer that is written must not overlap any other buffer of the call.
TIRX_RUNTIME_FALLIBLE tirx_error *tirx_executable_launch(const tirx_executable *executable,
                                                         const tirx_call *call);

#ifdef __cplusplus
}
#endif

#endif
