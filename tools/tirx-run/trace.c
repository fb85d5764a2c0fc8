#include "trace.h"

#include "runtime/error.h"
#include "tools/common/staged_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static size_t log_bytes(const tirx_traced_launch *launch) {
  return (size_t)launch->ctas * (size_t)launch->warps * sizeof *launch->logs;
}

static tirx_error *upload_logs(tirx_traced_launch *launch, tirx_device *device, void **out_memory) {
  launch->logs = calloc(1, log_bytes(launch));
  if (!launch->logs)
    return tirx_error_out_of_memory();
  TIRX_RETURN_IF_ERROR(tirx_device_allocate(device, log_bytes(launch), out_memory));
  return tirx_device_write(device, *out_memory, launch->logs, log_bytes(launch));
}

void tirx_run_trace_prepare(tirx_run_trace *trace, tirx_device *device,
                            const tirx_plan_kernel *kernel, const uint32_t grid[3],
                            void **parameters) {
  tirx_timeline *timeline = &trace->timeline;
  if (++timeline->launches_made > TIRX_TRACED_LAUNCHES || trace->error)
    return;
  void **memory = &trace->memories[timeline->launch_count];
  tirx_traced_launch *launch = &timeline->launches[timeline->launch_count++];
  *launch = (tirx_traced_launch){kernel->name, grid[0],
                                 (int)tirx_min(grid[0], tirx_stamped_ctas(kernel->cluster[0])),
                                 (int)(kernel->block[0] / TIRX_WARP_LANES)};
  trace->error = upload_logs(launch, device, memory);
  if (!trace->error)
    memcpy(parameters[0], (const void *)memory, sizeof *memory);
}

static tirx_error *write_file(tirx_timeline *timeline, const char *path) {
  staged_file staged;
  FILE *file = staged_file_open(path, &staged);
  bool lacks_memory = file && !tirx_timeline_write(timeline, file);
  bool is_written = file && !lacks_memory && !ferror(file);
  is_written &= file && fclose(file) == 0;
  if (staged_file_finish(&staged, is_written))
    return NULL;
  return lacks_memory ? tirx_error_out_of_memory()
                      : tirx_error_format("cannot write '%s': %s", path, strerror(errno));
}

tirx_error *tirx_run_trace_write(tirx_run_trace *trace, tirx_device *device, const char *path) {
  tirx_timeline *timeline = &trace->timeline;
  tirx_error *error = trace->error;
  trace->error = NULL;
  for (int index = 0; !error && index < timeline->launch_count; ++index)
    error = tirx_device_read(device, trace->memories[index], log_bytes(&timeline->launches[index]),
                             timeline->launches[index].logs);
  TIRX_RETURN_IF_ERROR(tirx_error_within(error, "--trace"));
  timeline->sites = &trace->sites;
  timeline->device = tirx_device_name(device);
  timeline->is_modelled = !tirx_device_arch(device);
  TIRX_RETURN_IF_ERROR(write_file(timeline, path));
  printf("trace: %zu events in %s, with %s times\n", timeline->written_events, path,
         timeline->is_modelled ? "modelled" : "measured");
  char text[128];
  for (int index = 0; tirx_timeline_omission(timeline, index, text); ++index)
    printf("trace: %s\n", text);
  return NULL;
}

void tirx_run_trace_clear(tirx_run_trace *trace, tirx_device *device) {
  for (int index = 0; index < trace->timeline.launch_count; ++index) {
    tirx_device_free(device, trace->memories[index]);
    free(trace->timeline.launches[index].logs);
  }
  tirx_error_destroy(trace->error);
  tirx_arena_release(&trace->sites.arena);
}
