// What the runtime needs of a device. Each kind of device embeds a tirx_device as its first member.

#ifndef TIRX_RUNTIME_DEVICE_H
#define TIRX_RUNTIME_DEVICE_H

#include "runtime/evaluate.h"
#include "runtime/tensor_map.h"

typedef struct tirx_kernel_launch {
  uint32_t kernel; ///< an index into the plan's kernels
  uint32_t grid[3];
  bool is_dependent;     ///< may start before the launch before it has ended
  void **parameters;     ///< one pointer for each, to as many bytes as the kernel declares
  const tirx_call *call; ///< that it belongs to
} tirx_kernel_launch;

typedef struct tirx_device_methods {
  void (*destroy)(tirx_device *device);
  tirx_error *(*allocate)(tirx_device *device, size_t size, void **out_memory);
  void (*free)(tirx_device *device, void *memory);
  tirx_error *(*write)(tirx_device *device, void *memory, const void *host, size_t size);
  tirx_error *(*read)(tirx_device *device, const void *memory, size_t size, void *out_host);
  tirx_error *(*zero)(tirx_device *device, void *memory, size_t size, void *stream);
  tirx_error *(*synchronize)(tirx_device *device, void *stream);

  /// Loads the program's kernels and fills `out_facts`, whose array the caller provides.
  tirx_error *(*load)(tirx_device *device, const tirx_program *program,
                      tirx_device_facts *out_facts, void **out_module);
  void (*unload)(tirx_device *device, void *module);
  /// The bytes that a kernel declares for a parameter; 0 past the last.
  size_t (*parameter_size)(tirx_device *device, void *module, uint32_t kernel, size_t index);
  tirx_error *(*encode_tensor_map)(tirx_device *device, const tirx_tensor_map *map,
                                   void *out_bytes);
  tirx_error *(*launch)(tirx_device *device, void *module, const tirx_kernel_launch *launch);
} tirx_device_methods;

struct tirx_device {
  const tirx_device_methods *methods;
  const char *name;
  const char *arch;
};

#endif
