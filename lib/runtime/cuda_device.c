#include "runtime/cuda_device.h"

#include "runtime/cuda_driver.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/image.h"
#include "runtime/program.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct cuda_device {
  tirx_device base;
  tirx_cuda_driver driver;
  int handle;
  void *context;
  bool holds_primary_context;
  int sm_count;
  int l2_bytes;
  char name[128];
  char arch[32];
} cuda_device;

typedef struct cuda_module {
  const tirx_program *program;
  void *handle;
  void *functions[];
} cuda_module;

static cuda_device *as_cuda(tirx_device *device) { return (cuda_device *)device; }

/// Makes the device's context current; returns whether leave_context has to undo that.
static bool enter_context(const cuda_device *gpu) {
  void *current = NULL;
  gpu->driver.cuCtxGetCurrent(&current);
  return current != gpu->context && gpu->driver.cuCtxPushCurrent_v2(gpu->context) == 0;
}

static int leave_context(const cuda_device *gpu, bool was_pushed, int result) {
  void *popped = NULL;
  if (was_pushed)
    gpu->driver.cuCtxPopCurrent_v2(&popped);
  return result;
}

/// Calls a driver function within the device's context, and gives its CUresult.
#define CALL(gpu, function, ...)                                                                   \
  __extension__({                                                                                  \
    bool was_pushed = enter_context(gpu);                                                          \
    leave_context(gpu, was_pushed, (gpu)->driver.function(__VA_ARGS__));                           \
  })

#define CHECKED(gpu, action, function, ...)                                                        \
  tirx_cuda_check(&(gpu)->driver, CALL(gpu, function, __VA_ARGS__), action)

//===-- Memory ------------------------------------------------------------------------------===//

static tirx_error *cuda_allocate(tirx_device *device, size_t size, void **out_memory) {
  void *memory = NULL;
  tirx_error *error = CHECKED(as_cuda(device), "cannot allocate", cuMemAlloc_v2, &memory, size);
  if (!error)
    *out_memory = memory;
  return tirx_error_within(error, "%zu bytes of GPU memory", size);
}

static void cuda_free(tirx_device *device, void *memory) {
  CALL(as_cuda(device), cuMemFree_v2, memory);
}

static tirx_error *cuda_synchronize(tirx_device *device, void *stream) {
  return CHECKED(as_cuda(device), "the GPU failed", cuStreamSynchronize, stream);
}

static tirx_error *cuda_write(tirx_device *device, void *memory, const void *host, size_t size) {
  TIRX_RETURN_IF_ERROR(
      CHECKED(as_cuda(device), "cannot copy to the GPU", cuMemcpyHtoD_v2, memory, host, size));
  return cuda_synchronize(device, NULL); // a copy from pageable memory returns once it is staged
}

static tirx_error *cuda_read(tirx_device *device, const void *memory, size_t size, void *out_host) {
  return CHECKED(as_cuda(device), "cannot copy from the GPU", cuMemcpyDtoH_v2, out_host, memory,
                 size);
}

static tirx_error *cuda_zero(tirx_device *device, void *memory, size_t size, void *stream) {
  return CHECKED(as_cuda(device), "cannot zero GPU memory", cuMemsetD8Async, memory, 0, size,
                 stream);
}

//===-- Kernels -----------------------------------------------------------------------------===//

static uint32_t volume(const uint32_t extents[3]) { return extents[0] * extents[1] * extents[2]; }

static tirx_cuda_launch_config configure(const tirx_plan_kernel *kernel, const uint32_t grid[3],
                                         tirx_cuda_launch_attribute *out_attribute) {
  tirx_cuda_launch_config config = {.shared_bytes = kernel->shared_bytes,
                                    .attributes = out_attribute,
                                    .attribute_count = volume(kernel->cluster) > 1};
  *out_attribute = (tirx_cuda_launch_attribute){.id = TIRX_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  memcpy(out_attribute->cluster, kernel->cluster, sizeof kernel->cluster);
  memcpy(config.block, kernel->block, sizeof config.block);
  memcpy(config.grid, grid, sizeof config.grid);
  return config;
}

static tirx_error *prepare_kernel(const cuda_device *gpu, cuda_module *module, uint32_t index,
                                  int64_t *out_resident_clusters) {
  enum { MAX_PORTABLE_CLUSTER_SIZE = 8 };
  const tirx_plan_kernel *kernel = &module->program->plan->kernels.items[index];
  TIRX_RETURN_IF_ERROR(CHECKED(gpu, "cannot load it", cuModuleGetFunction,
                               &module->functions[index], module->handle, kernel->name));
  void *function = module->functions[index];
  TIRX_RETURN_IF_ERROR(CHECKED(gpu, "cannot have its shared memory", cuFuncSetAttribute, function,
                               TIRX_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               (int)kernel->shared_bytes));
  if (volume(kernel->cluster) > MAX_PORTABLE_CLUSTER_SIZE)
    TIRX_RETURN_IF_ERROR(CHECKED(gpu, "cannot have its cluster size", cuFuncSetAttribute, function,
                                 TIRX_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));

  int count = 0;
  if (volume(kernel->cluster) > 1) {
    tirx_cuda_launch_attribute attribute;
    tirx_cuda_launch_config config = configure(kernel, kernel->cluster, &attribute);
    TIRX_RETURN_IF_ERROR(CHECKED(gpu, "cannot find its occupancy", cuOccupancyMaxActiveClusters,
                                 &count, function, &config));
  } else {
    TIRX_RETURN_IF_ERROR(CHECKED(gpu, "cannot find its occupancy",
                                 cuOccupancyMaxActiveBlocksPerMultiprocessor, &count, function,
                                 (int)volume(kernel->block), kernel->shared_bytes));
    count *= gpu->sm_count;
  }
  if (count == 0)
    return tirx_error_format("its threads, registers and shared memory do not fit on this GPU");
  *out_resident_clusters = count;
  return NULL;
}

static void cuda_unload(tirx_device *device, void *loaded) {
  cuda_module *module = loaded;
  if (module->handle)
    CALL(as_cuda(device), cuModuleUnload, module->handle);
  free(module);
}

static tirx_error *load_image(const cuda_device *gpu, const tirx_program *program,
                              void **out_handle) {
  // Code for "sm_90a" runs on that very architecture; the driver judges a target without the "a".
  const char *target = program->plan->target;
  if (*target && target[strlen(target) - 1] == 'a' && strcmp(target, gpu->arch) != 0)
    return tirx_error_format("the program is for %s, but %s is %s; compile it for that", target,
                             gpu->name, gpu->arch);
  char log[4096] = "";
  int options[] = {TIRX_CU_JIT_ERROR_LOG_BUFFER, TIRX_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  tirx_error *error = CHECKED(gpu, "cannot load the program", cuModuleLoadDataEx, out_handle,
                              program->image, 2, options, values);
  if (!error || !*log)
    return error;
  tirx_error *with_log = tirx_error_format("%s\n%s", tirx_error_message(error), log);
  tirx_error_destroy(error);
  return with_log;
}

static tirx_error *cuda_load(tirx_device *device, const tirx_program *program,
                             tirx_device_facts *out_facts, void **out_module) {
  const cuda_device *gpu = as_cuda(device);
  const tirx_plan *plan = program->plan;
  cuda_module *module = calloc(1, sizeof *module + plan->kernels.count * sizeof(void *));
  if (!module)
    return tirx_error_out_of_memory();
  module->program = program;
  out_facts->sm_count = gpu->sm_count;
  tirx_error *error = load_image(gpu, program, &module->handle);
  for (uint32_t index = 0; !error && index < plan->kernels.count; ++index)
    error =
        tirx_error_within(prepare_kernel(gpu, module, index, &out_facts->resident_clusters[index]),
                          "kernel '%s'", plan->kernels.items[index].name);
  if (error)
    cuda_unload(device, module);
  else
    *out_module = module;
  return error;
}

static size_t cuda_parameter_size(tirx_device *device, void *loaded, uint32_t kernel,
                                  size_t index) {
  const cuda_module *module = loaded;
  const tirx_program *program = module->program;
  // The driver answers a question past the last with an error, which compute-sanitizer reports.
  if (program->is_cubin && index > 0 &&
      index == tirx_image_count_cubin_parameters(program->image, program->image_size,
                                                 program->plan->kernels.items[kernel].name))
    return 0;
  size_t offset = 0;
  size_t size = 0;
  int result =
      CALL(as_cuda(device), cuFuncGetParamInfo, module->functions[kernel], index, &offset, &size);
  return result == 0 ? size : 0;
}

static tirx_error *cuda_encode_tensor_map(tirx_device *device, const tirx_tensor_map *map,
                                          void *out_bytes) {
  enum { INTERLEAVE_NONE = 0, FILL_WITH_ZERO = 0 };
  static const uint32_t element_strides[TIRX_TENSOR_MAP_MAX_RANK] = {1, 1, 1, 1, 1};
  return CHECKED(as_cuda(device), "cannot encode a tensor map", cuTensorMapEncodeTiled, out_bytes,
                 map->data_type, map->rank, (void *)(uintptr_t)map->address, map->sizes,
                 map->byte_strides, map->box, element_strides, INTERLEAVE_NONE, map->swizzle,
                 map->l2_promotion, FILL_WITH_ZERO);
}

static tirx_error *cuda_launch(tirx_device *device, void *loaded,
                               const tirx_kernel_launch *launch) {
  const cuda_module *module = loaded;
  const tirx_plan_kernel *kernel = &module->program->plan->kernels.items[launch->kernel];
  tirx_cuda_launch_attribute attributes[2];
  tirx_cuda_launch_config config = configure(kernel, launch->grid, attributes);
  if (launch->is_dependent)
    attributes[config.attribute_count++] = (tirx_cuda_launch_attribute){
        .id = TIRX_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, .may_overlap = 1};
  config.stream = launch->call->stream;
  return tirx_error_within(CHECKED(as_cuda(device), "cannot launch it", cuLaunchKernelEx, &config,
                                   module->functions[launch->kernel], launch->parameters, NULL),
                           "kernel '%s'", kernel->name);
}

//===-- The device --------------------------------------------------------------------------===//

static void cuda_destroy(tirx_device *device) {
  cuda_device *gpu = as_cuda(device);
  if (gpu->holds_primary_context)
    gpu->driver.cuDevicePrimaryCtxRelease_v2(gpu->handle);
  free(gpu);
}

static const tirx_device_methods cuda_methods = {
    .destroy = cuda_destroy,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .write = cuda_write,
    .read = cuda_read,
    .zero = cuda_zero,
    .synchronize = cuda_synchronize,
    .load = cuda_load,
    .unload = cuda_unload,
    .parameter_size = cuda_parameter_size,
    .encode_tensor_map = cuda_encode_tensor_map,
    .launch = cuda_launch,
};

static int open_context(cuda_device *gpu, int ordinal) {
  const tirx_cuda_driver *driver = &gpu->driver;
  if (ordinal == TIRX_CURRENT_CUDA_DEVICE) {
    if (driver->cuCtxGetCurrent(&gpu->context) == 0 && gpu->context)
      return driver->cuCtxGetDevice(&gpu->handle);
    ordinal = 0;
  }
  int result = driver->cuDeviceGet(&gpu->handle, ordinal);
  if (result == 0)
    result = driver->cuDevicePrimaryCtxRetain(&gpu->context, gpu->handle);
  gpu->holds_primary_context = result == 0;
  return result;
}

static int describe(cuda_device *gpu) {
  int major = 0;
  int minor = 0;
  const struct {
    int *value;
    int attribute;
  } queries[] = {
      {&major, TIRX_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {&minor, TIRX_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {&gpu->sm_count, TIRX_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {&gpu->l2_bytes, TIRX_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
  };
  int result = gpu->driver.cuDeviceGetName(gpu->name, sizeof gpu->name, gpu->handle);
  for (size_t index = 0; result == 0 && index < sizeof queries / sizeof *queries; ++index)
    result = gpu->driver.cuDeviceGetAttribute(queries[index].value, queries[index].attribute,
                                              gpu->handle);
  snprintf(gpu->arch, sizeof gpu->arch, "sm_%d%d%s", major, minor, major >= 9 ? "a" : "");
  return result;
}

tirx_error *tirx_device_create_cuda(int ordinal, tirx_device **out_device) {
  cuda_device *gpu = calloc(1, sizeof *gpu);
  if (!gpu)
    return tirx_error_out_of_memory();
  gpu->base = (tirx_device){&cuda_methods, gpu->name, gpu->arch};
  tirx_error *error = tirx_cuda_driver_open(&gpu->driver);
  if (!error)
    error = tirx_cuda_check(&gpu->driver, open_context(gpu, ordinal), "cannot open the GPU");
  if (!error)
    error = tirx_cuda_check(&gpu->driver, describe(gpu), "cannot query the GPU");
  if (error)
    cuda_destroy(&gpu->base);
  else
    *out_device = &gpu->base;
  return error;
}

//===-- Timing ------------------------------------------------------------------------------===//

typedef struct stopwatch {
  void *start;
  void *stop;
  void *eviction_memory;
  size_t eviction_size;
} stopwatch;

static tirx_error *time_once(cuda_device *gpu, const stopwatch *watch,
                             const tirx_executable *executable, const tirx_call *call,
                             float *out_milliseconds) {
  // The GPU is still evicting while the host enqueues the call, so host time is left out.
  TIRX_RETURN_IF_ERROR(
      cuda_zero(&gpu->base, watch->eviction_memory, watch->eviction_size, call->stream));
  TIRX_RETURN_IF_ERROR(CHECKED(gpu, "cannot time", cuEventRecord, watch->start, call->stream));
  TIRX_RETURN_IF_ERROR(tirx_executable_launch(executable, call));
  TIRX_RETURN_IF_ERROR(CHECKED(gpu, "cannot time", cuEventRecord, watch->stop, call->stream));
  TIRX_RETURN_IF_ERROR(cuda_synchronize(&gpu->base, call->stream));
  return CHECKED(gpu, "cannot time", cuEventElapsedTime, out_milliseconds, watch->start,
                 watch->stop);
}

tirx_error *tirx_cuda_time_call(tirx_device *device, const tirx_executable *executable,
                                const tirx_call *call, size_t count, float *out_milliseconds) {
  cuda_device *gpu = as_cuda(device);
  stopwatch watch = {.eviction_size = 4 * (size_t)gpu->l2_bytes};
  tirx_error *error = tirx_device_allocate(device, watch.eviction_size, &watch.eviction_memory);
  if (!error)
    error = CHECKED(gpu, "cannot time", cuEventCreate, &watch.start, 0);
  if (!error)
    error = CHECKED(gpu, "cannot time", cuEventCreate, &watch.stop, 0);
  for (size_t index = 0; !error && index < count; ++index)
    error = time_once(gpu, &watch, executable, call, &out_milliseconds[index]);
  if (watch.start)
    CALL(gpu, cuEventDestroy_v2, watch.start);
  if (watch.stop)
    CALL(gpu, cuEventDestroy_v2, watch.stop);
  tirx_device_free(device, watch.eviction_memory);
  return error;
}
