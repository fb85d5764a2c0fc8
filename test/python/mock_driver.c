// A libcuda.so.1 with two Hopper GPUs, which are the simulator. It loads PTX, from a stand-in for
// ptxas that only copies. Launches end before they return, and time is counted in warp
// instructions.

#include "runtime/cuda_driver.h"
#include "sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GPU_COUNT = 2, SM_COUNT = 4, MAX_ALLOCATIONS = 1024, MAX_CONTEXTS = 8, FAILURE = 1 };

typedef struct function {
  const tirx_sim_module *module;
  const tirx_sim_kernel *kernel;
  intptr_t context;
} function;

/// What tests read. A context is its GPU's ordinal plus 1.
struct {
  intptr_t launches, stream, context, synchronizations, loads, allocations, retained_contexts;
} mock_state;

static tirx_sim_buffer allocations[MAX_ALLOCATIONS];
static _Thread_local intptr_t contexts[MAX_CONTEXTS];
static _Thread_local int depth;
static uint64_t steps;

#define DECLARE(name, ...) int name(__VA_ARGS__);
TIRX_CUDA_FUNCTIONS(DECLARE)

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static int status_of(bool succeeded, tirx_sim_report *report) {
  if (!succeeded)
    (void)fprintf(stderr, "mock driver: %s\n", report->text);
  tirx_sim_report_clear(report);
  return succeeded ? 0 : FAILURE;
}

int cuInit(unsigned flags) { return 0; }
int cuGetErrorName(int result, const char **out_text) { return FAILURE; }
int cuGetErrorString(int result, const char **out_text) { return FAILURE; }

int cuDeviceGet(int *out_device, int ordinal) {
  *out_device = ordinal;
  return ordinal >= GPU_COUNT;
}

int cuDeviceGetName(char *out_name, int size, int device) {
  return snprintf(out_name, (size_t)size, "mock") < 0;
}

int cuDeviceGetAttribute(int *out_value, int attribute, int device) {
  static const int values[] = {[TIRX_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = SM_COUNT,
                               [TIRX_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 64,
                               [TIRX_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
                               [TIRX_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = 0};
  *out_value = values[attribute];
  return 0;
}

int cuDevicePrimaryCtxRetain(void **out_context, int device) {
  mock_state.retained_contexts |= 1 << device;
  *out_context = (void *)((intptr_t)device + 1);
  return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }

int cuCtxGetCurrent(void **out_context) {
  *out_context = (void *)contexts[depth];
  return 0;
}

int cuCtxGetDevice(int *out_device) { return FAILURE; }

int cuCtxPushCurrent_v2(void *context) {
  contexts[++depth] = (intptr_t)context;
  return 0;
}

int cuCtxPopCurrent_v2(void **out_context) {
  *out_context = (void *)contexts[depth--];
  return 0;
}

int cuMemAlloc_v2(void **out_memory, size_t size) {
  if (mock_state.allocations == MAX_ALLOCATIONS || posix_memalign(out_memory, 256, size) != 0)
    return FAILURE;
  allocations[mock_state.allocations++] =
      (tirx_sim_buffer){"buffer", (uintptr_t)*out_memory, *out_memory, size};
  return 0;
}

int cuMemFree_v2(void *memory) {
  for (intptr_t index = 0; index < mock_state.allocations; ++index)
    if (allocations[index].data == memory)
      allocations[index] = allocations[--mock_state.allocations];
  free(memory);
  return 0;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { return !memcpy(to, from, size); }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { return !memcpy(to, from, size); }

int cuMemsetD8Async(void *memory, unsigned char byte, size_t size, void *stream) {
  return !memset(memory, byte, size);
}

int cuStreamSynchronize(void *stream) {
  ++mock_state.synchronizations;
  return !contexts[depth];
}

int cuEventCreate(void **out_event, unsigned flags) { return !(*out_event = malloc(sizeof steps)); }
int cuEventRecord(void *event, void *stream) { return !memcpy(event, &steps, sizeof steps); }

int cuEventDestroy_v2(void *event) {
  free(event);
  return 0;
}

int cuEventElapsedTime(float *out_milliseconds, void *start, void *stop) {
  *out_milliseconds = (float)(*(uint64_t *)stop - *(uint64_t *)start) / 1000;
  return 0;
}

int cuModuleLoadDataEx(void **out_module, const void *image, unsigned count, int *options,
                       void **values) {
  tirx_sim_report report = {0};
  ++mock_state.loads;
  *out_module = tirx_sim_module_parse(image, strlen(image), "image", &report);
  return status_of(*out_module, &report);
}

int cuModuleUnload(void *module) {
  tirx_sim_module_destroy(module);
  return 0;
}

int cuModuleGetFunction(void **out_function, void *module, const char *name) {
  for (size_t index = 0; index < tirx_sim_module_kernel_count(module); ++index) {
    function found = {module, tirx_sim_module_kernel(module, index), contexts[depth]};
    if (strcmp(found.kernel->name, name) == 0 && (*out_function = malloc(sizeof found)))
      return !memcpy(*out_function, &found, sizeof found);
  }
  return FAILURE;
}

int cuFuncSetAttribute(void *handle, int attribute, int value) { return 0; }

int cuFuncGetParamInfo(void *handle, size_t index, size_t *out_offset, size_t *out_size) {
  const tirx_sim_kernel *kernel = ((function *)handle)->kernel;
  *out_size = index < kernel->parameter_count ? kernel->parameters[index].size : 0;
  return !*out_size;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *out_count, void *handle, int threads,
                                                size_t shared_bytes) {
  *out_count = 1;
  return 0;
}

int cuOccupancyMaxActiveClusters(int *out_count, void *handle,
                                 const tirx_cuda_launch_config *config) {
  *out_count = SM_COUNT / (int)(config->grid[0] * config->grid[1] * config->grid[2]);
  return 0;
}

int cuLaunchKernelEx(const tirx_cuda_launch_config *config, void *handle, void **parameters,
                     void **extra) {
  const function *callee = handle;
  const tirx_sim_kernel *kernel = callee->kernel;
  ++mock_state.launches;
  mock_state.stream = (intptr_t)config->stream;
  mock_state.context = contexts[depth];
  char bytes[4096];
  if (callee->context != contexts[depth] || kernel->parameter_bytes > sizeof bytes)
    return FAILURE;
  for (size_t index = 0; index < kernel->parameter_count; ++index)
    memcpy(bytes + kernel->parameters[index].offset, parameters[index],
           kernel->parameters[index].size);
  tirx_sim_launch launch = {.kernel = kernel->name,
                            .dynamic_shared_bytes = config->shared_bytes,
                            .parameters = bytes,
                            .parameter_bytes = kernel->parameter_bytes,
                            .buffers = allocations,
                            .buffer_count = (size_t)mock_state.allocations,
                            .sm_count = SM_COUNT};
  memcpy(launch.grid, config->grid, sizeof launch.grid);
  memcpy(launch.block, config->block, sizeof launch.block);
  if (config->attribute_count)
    memcpy(launch.cluster, config->attributes->cluster, sizeof launch.cluster);
  tirx_sim_report report = {0};
  bool is_clean = tirx_sim_run(callee->module, &launch, &report);
  steps += report.steps;
  return status_of(is_clean, &report);
}

int cuTensorMapEncodeTiled(void *out_bytes, uint32_t data_type, uint32_t rank, void *address,
                           const uint64_t *sizes, const uint64_t *strides, const uint32_t *box,
                           const uint32_t *element_strides, uint32_t interleave, uint32_t swizzle,
                           uint32_t l2_promotion, uint32_t fill) {
  tirx_sim_tensor_map map = {data_type,          rank,
                             (uintptr_t)address, .interleave = interleave,
                             .swizzle = swizzle, .l2_promotion = l2_promotion,
                             .fill = fill};
  memcpy(map.sizes, sizes, rank * sizeof *sizes);
  memcpy(map.strides, strides, (rank - 1) * sizeof *strides);
  memcpy(map.box, box, rank * sizeof *box);
  memcpy(map.element_strides, element_strides, rank * sizeof *element_strides);
  tirx_sim_report report = {0};
  return status_of(tirx_sim_tensor_map_encode(&map, out_bytes, &report), &report);
}

// NOLINTEND(misc-unused-parameters)
