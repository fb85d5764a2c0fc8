// What tools can ask of a GPU beyond the public API.

#ifndef TIRX_RUNTIME_CUDA_DEVICE_H
#define TIRX_RUNTIME_CUDA_DEVICE_H

#include "tirx/runtime.h"

/// Launches `call` `count` times, each after evicting the L2 cache, and times each with CUDA
/// events. `device` is the executable's, and a GPU.
tirx_error *tirx_cuda_time_call(tirx_device *device, const tirx_executable *executable,
                                const tirx_call *call, size_t count, float *out_milliseconds);

#endif
