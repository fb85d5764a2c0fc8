// The part of the CUDA Driver API that the runtime uses, declared here so that building needs no
// toolkit. test/runtime holds these declarations against cuda.h where that is installed.

#ifndef TIRX_RUNTIME_CUDA_DRIVER_H
#define TIRX_RUNTIME_CUDA_DRIVER_H

#include "tirx/runtime.h"

enum {
  TIRX_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
  TIRX_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
  TIRX_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  TIRX_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  TIRX_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  TIRX_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,
  TIRX_CU_JIT_ERROR_LOG_BUFFER = 5,
  TIRX_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
  TIRX_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
  TIRX_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
};

/// CUlaunchAttribute.
typedef struct tirx_cuda_launch_attribute {
  uint64_t id;
  union {
    uint32_t cluster[3];
    int may_overlap;
  };
  char unused[52];
} tirx_cuda_launch_attribute;

/// CUlaunchConfig.
typedef struct tirx_cuda_launch_config {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes;
  void *stream;
  tirx_cuda_launch_attribute *attributes;
  uint32_t attribute_count;
} tirx_cuda_launch_config;

/// Every function returns a CUresult, which is 0 for success. Handles are opaque pointers, and so
/// is a CUdeviceptr, which has their size.
#define TIRX_CUDA_FUNCTIONS(X)                                                                     \
  X(cuInit, unsigned)                                                                              \
  X(cuGetErrorName, int, const char **)                                                            \
  X(cuGetErrorString, int, const char **)                                                          \
  X(cuDeviceGet, int *, int)                                                                       \
  X(cuDeviceGetName, char *, int, int)                                                             \
  X(cuDeviceGetAttribute, int *, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, void **, int)                                                        \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                             \
  X(cuCtxGetCurrent, void **)                                                                      \
  X(cuCtxGetDevice, int *)                                                                         \
  X(cuCtxPushCurrent_v2, void *)                                                                   \
  X(cuCtxPopCurrent_v2, void **)                                                                   \
  X(cuMemAlloc_v2, void **, size_t)                                                                \
  X(cuMemFree_v2, void *)                                                                          \
  X(cuMemcpyHtoD_v2, void *, const void *, size_t)                                                 \
  X(cuMemcpyDtoH_v2, void *, const void *, size_t)                                                 \
  X(cuMemsetD8Async, void *, unsigned char, size_t, void *)                                        \
  X(cuStreamSynchronize, void *)                                                                   \
  X(cuEventCreate, void **, unsigned)                                                              \
  X(cuEventDestroy_v2, void *)                                                                     \
  X(cuEventRecord, void *, void *)                                                                 \
  X(cuEventElapsedTime, float *, void *, void *)                                                   \
  X(cuModuleLoadDataEx, void **, const void *, unsigned, int *, void **)                           \
  X(cuModuleUnload, void *)                                                                        \
  X(cuModuleGetFunction, void **, void *, const char *)                                            \
  X(cuFuncSetAttribute, void *, int, int)                                                          \
  X(cuFuncGetParamInfo, void *, size_t, size_t *, size_t *)                                        \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *, void *, int, size_t)                       \
  X(cuOccupancyMaxActiveClusters, int *, void *, const tirx_cuda_launch_config *)                  \
  X(cuLaunchKernelEx, const tirx_cuda_launch_config *, void *, void **, void **)                   \
  X(cuTensorMapEncodeTiled, void *, uint32_t, uint32_t, void *, const uint64_t *,                  \
    const uint64_t *, const uint32_t *, const uint32_t *, uint32_t, uint32_t, uint32_t, uint32_t)

typedef struct tirx_cuda_driver {
#define TIRX_CUDA_DECLARE(name, ...) int (*(name))(__VA_ARGS__);
  TIRX_CUDA_FUNCTIONS(TIRX_CUDA_DECLARE)
#undef TIRX_CUDA_DECLARE
} tirx_cuda_driver;

/// Opens and initializes the driver. It stays loaded, since it runs threads of its own.
tirx_error *tirx_cuda_driver_open(tirx_cuda_driver *out_driver);

/// NULL if `result` is success; otherwise "ACTION: the driver's description".
tirx_error *tirx_cuda_check(const tirx_cuda_driver *driver, int result, const char *action);

#endif
