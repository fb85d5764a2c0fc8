// What tools can ask of an executable beyond the public API.

#ifndef TIRX_RUNTIME_EXECUTABLE_H
#define TIRX_RUNTIME_EXECUTABLE_H

#include "runtime/plan.h"

/// It may change the bytes that `parameters` point to. The same call, made again, keeps the change.
typedef void tirx_launch_observer(const tirx_plan_kernel *kernel, const uint32_t grid[3],
                                  void **parameters, void *user_data);

/// Like tirx_executable_launch, and calls `observer` before each kernel.
tirx_error *tirx_executable_launch_observed(const tirx_executable *executable,
                                            const tirx_call *call, tirx_launch_observer *observer,
                                            void *user_data);

#endif
