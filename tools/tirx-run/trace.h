// --trace: gives each kernel logs to write, and turns them into a file.

#ifndef TIRX_RUN_TRACE_H
#define TIRX_RUN_TRACE_H

#include "runtime/plan.h"
#include "trace/timeline.h"

/// Start from {0}. The compiler fills in the sites.
typedef struct tirx_run_trace {
  tirx_sites sites;
  tirx_timeline timeline;
  void *memories[TIRX_TRACED_LAUNCHES];
  tirx_error *error; ///< the first, of those that could not be returned
} tirx_run_trace;

/// Call it before each kernel starts.
void tirx_run_trace_prepare(tirx_run_trace *trace, tirx_device *device,
                            const tirx_plan_kernel *kernel, const uint32_t grid[3],
                            void **parameters);

/// Call it once the device is idle.
tirx_error *tirx_run_trace_write(tirx_run_trace *trace, tirx_device *device, const char *path);

void tirx_run_trace_clear(tirx_run_trace *trace, tirx_device *device);

#endif
