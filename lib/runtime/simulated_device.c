#include "runtime/simulated_device.h"

#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/program.h"
#include "sim/sim.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ALLOCATION_ALIGNMENT = 256, MAX_SM_COUNT = 1024 };

typedef struct allocation {
  uint8_t *states; ///< of each byte; the data follows in the same block of the heap
  uint8_t *data;   ///< also its address on the device
  size_t size;
  const char *name; ///< if a tool has given it one
} allocation;

typedef struct simulated_device {
  tirx_device base;
  uint64_t seed;
  uint32_t sm_count;
  uint32_t tolerated_kinds;
  tirx_sim_coverage_callback *on_executed;
  /// Held for a whole kernel, so that launches from several threads are ordered as on one stream.
  pthread_mutex_t lock;
  allocation *allocations;
  tirx_sim_buffer *buffers; ///< what kernels see of each allocation
  size_t allocation_count;
  tirx_sim_report last_report;
} simulated_device;

typedef struct simulated_module {
  const tirx_plan *plan;
  tirx_sim_module *code;
  uint32_t sm_count;
  const tirx_sim_kernel *kernels[];
} simulated_module;

static simulated_device *as_simulated(tirx_device *device) { return (simulated_device *)device; }

static tirx_error *take_finding(tirx_sim_report *report) {
  tirx_error *error =
      tirx_error_format("%s", report->text ? report->text : tirx_sim_kind_name(report->kind));
  tirx_sim_report_clear(report);
  return error;
}

//===-- Memory ------------------------------------------------------------------------------===//

static allocation *find_allocation(simulated_device *simulator, const void *memory, size_t size) {
  for (size_t index = 0; index < simulator->allocation_count; ++index) {
    allocation *block = &simulator->allocations[index];
    size_t offset = (uintptr_t)memory - (uintptr_t)block->data;
    if (offset < block->size && size <= block->size - offset)
      return block;
  }
  return NULL;
}

static uint8_t *states_at(const allocation *block, const void *memory) {
  return block->states + ((const uint8_t *)memory - block->data);
}

static bool add_allocation(simulated_device *simulator, allocation block) {
  size_t count = simulator->allocation_count + 1;
  allocation *allocations = realloc(simulator->allocations, count * sizeof *allocations);
  if (!allocations)
    return false;
  simulator->allocations = allocations;
  tirx_sim_buffer *buffers = realloc(simulator->buffers, count * sizeof *buffers);
  if (!buffers)
    return false;
  simulator->buffers = buffers;
  simulator->allocation_count = count;
  allocations[count - 1] = block;
  buffers[count - 1] =
      (tirx_sim_buffer){NULL, (uintptr_t)block.data, block.data, block.size, block.states};
  return true;
}

static tirx_error *simulated_allocate(tirx_device *device, size_t size, void **out_memory) {
  simulated_device *simulator = as_simulated(device);
  _Static_assert(TIRX_SIM_BYTE_UNDEFINED == 0, "calloc marks the bytes undefined");
  allocation block = {.size = size};
  block.states = size < PTRDIFF_MAX / 4 ? calloc(2 * size + ALLOCATION_ALIGNMENT, 1) : NULL;
  bool is_added = false;
  if (block.states) {
    block.data = block.states + size;
    block.data += -(uintptr_t)block.data % ALLOCATION_ALIGNMENT;
    pthread_mutex_lock(&simulator->lock);
    is_added = add_allocation(simulator, block);
    pthread_mutex_unlock(&simulator->lock);
  }
  if (!is_added) {
    free(block.states);
    return tirx_error_format("cannot allocate %zu bytes of simulated memory", size);
  }
  *out_memory = block.data;
  return NULL;
}

static void simulated_free(tirx_device *device, void *memory) {
  simulated_device *simulator = as_simulated(device);
  pthread_mutex_lock(&simulator->lock);
  allocation *block = find_allocation(simulator, memory, 0);
  if (block) {
    free(block->states);
    size_t last = --simulator->allocation_count;
    simulator->buffers[block - simulator->allocations] = simulator->buffers[last];
    *block = simulator->allocations[last];
  }
  pthread_mutex_unlock(&simulator->lock);
}

static tirx_error *outside_allocations(size_t size) {
  return tirx_error_format("the %zu bytes do not lie within one allocation of the simulator", size);
}

/// Zeroes the memory if `host` is NULL.
static tirx_error *simulated_write(tirx_device *device, void *memory, const void *host,
                                   size_t size) {
  simulated_device *simulator = as_simulated(device);
  pthread_mutex_lock(&simulator->lock);
  const allocation *block = find_allocation(simulator, memory, size);
  if (block) {
    if (host)
      memcpy(memory, host, size);
    else
      memset(memory, 0, size);
    memset(states_at(block, memory), TIRX_SIM_BYTE_DEFINED, size);
  }
  pthread_mutex_unlock(&simulator->lock);
  return block ? NULL : outside_allocations(size);
}

static tirx_error *simulated_read(tirx_device *device, const void *memory, size_t size,
                                  void *out_host) {
  simulated_device *simulator = as_simulated(device);
  pthread_mutex_lock(&simulator->lock);
  bool is_allocated = find_allocation(simulator, memory, size);
  if (is_allocated)
    memcpy(out_host, memory, size);
  pthread_mutex_unlock(&simulator->lock);
  return is_allocated ? NULL : outside_allocations(size);
}

static tirx_error *simulated_zero(tirx_device *device, void *memory, size_t size, void *stream) {
  (void)stream;
  return simulated_write(device, memory, NULL, size);
}

static tirx_error *simulated_synchronize(tirx_device *device, void *stream) {
  (void)device;
  (void)stream;
  return NULL;
}

uint8_t *tirx_simulator_expose(tirx_device *device, void *memory, size_t size, const char *name,
                               bool is_read_only) {
  simulated_device *simulator = as_simulated(device);
  uint8_t *states = NULL;
  pthread_mutex_lock(&simulator->lock);
  allocation *block = find_allocation(simulator, memory, size);
  if (block) {
    states = states_at(block, memory);
    block->name = name;
    simulator->buffers[block - simulator->allocations] =
        (tirx_sim_buffer){name, (uintptr_t)memory, memory, size, states, is_read_only};
  }
  pthread_mutex_unlock(&simulator->lock);
  return states;
}

//===-- Kernels -----------------------------------------------------------------------------===//

static void simulated_unload(tirx_device *device, void *loaded) {
  (void)device;
  simulated_module *module = loaded;
  if (module->code)
    tirx_sim_module_destroy(module->code);
  free(module);
}

static uint32_t cluster_blocks(const tirx_plan_kernel *kernel) {
  return kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2];
}

static tirx_error *find_kernels(simulated_module *module, tirx_device_facts *out_facts) {
  for (uint32_t index = 0; index < module->plan->kernels.count; ++index) {
    const tirx_plan_kernel *kernel = &module->plan->kernels.items[index];
    for (size_t other = 0; other < tirx_sim_module_kernel_count(module->code); ++other)
      if (strcmp(tirx_sim_module_kernel(module->code, other)->name, kernel->name) == 0)
        module->kernels[index] = tirx_sim_module_kernel(module->code, other);
    if (!module->kernels[index])
      return tirx_error_format("the PTX has no kernel named '%s'", kernel->name);
    // A cluster that is too large is an error only in a call that launches it.
    uint32_t clusters = module->sm_count / cluster_blocks(kernel);
    out_facts->resident_clusters[index] = clusters ? clusters : 1;
  }
  out_facts->sm_count = module->sm_count;
  return NULL;
}

static tirx_error *simulated_load(tirx_device *device, const tirx_program *program,
                                  tirx_device_facts *out_facts, void **out_module) {
  enum { H100_SM_COUNT = 132, B200_SM_COUNT = 148 };
  if (program->is_cubin)
    return tirx_error_format("the simulator runs PTX, not cubins; compile with --emit=ptx");
  const tirx_plan *plan = program->plan;
  simulated_module *module = calloc(1, sizeof *module + plan->kernels.count * sizeof(void *));
  if (!module)
    return tirx_error_out_of_memory();
  module->plan = plan;
  module->sm_count = as_simulated(device)->sm_count;
  if (!module->sm_count)
    module->sm_count = strncmp(plan->target, "sm_90", 5) == 0 ? H100_SM_COUNT : B200_SM_COUNT;

  tirx_sim_report report = {0};
  module->code = tirx_sim_module_parse(program->image, program->image_size, program->name, &report);
  tirx_error *error = module->code ? find_kernels(module, out_facts) : take_finding(&report);
  if (error)
    simulated_unload(device, module);
  else
    *out_module = module;
  return error;
}

static size_t simulated_parameter_size(tirx_device *device, void *loaded, uint32_t kernel,
                                       size_t index) {
  (void)device;
  const tirx_sim_kernel *code = ((const simulated_module *)loaded)->kernels[kernel];
  return index < code->parameter_count ? code->parameters[index].size : 0;
}

static tirx_error *simulated_encode_tensor_map(tirx_device *device, const tirx_tensor_map *map,
                                               void *out_bytes) {
  (void)device;
  tirx_sim_tensor_map simulated = {.data_type = map->data_type,
                                   .rank = map->rank,
                                   .address = map->address,
                                   .element_strides = {1, 1, 1, 1, 1},
                                   .swizzle = map->swizzle,
                                   .l2_promotion = map->l2_promotion};
  memcpy(simulated.sizes, map->sizes, sizeof map->sizes);
  memcpy(simulated.strides, map->byte_strides, sizeof map->byte_strides);
  memcpy(simulated.box, map->box, sizeof map->box);
  tirx_sim_report report = {0};
  return tirx_sim_tensor_map_encode(&simulated, out_bytes, &report) ? NULL : take_finding(&report);
}

static size_t collect_labels(const tirx_plan *plan, uint32_t kernel, tirx_sim_label *out_labels) {
  static const tirx_sim_label_kind kinds[] = {[TIRX_PLAN_ROLE] = TIRX_SIM_LABEL_WARPS,
                                              [TIRX_PLAN_SHARED_RANGE] = TIRX_SIM_LABEL_SHARED,
                                              [TIRX_PLAN_TMEM_RANGE] = TIRX_SIM_LABEL_TMEM};
  size_t count = 0;
  for (uint32_t index = 0; index < plan->annotations.count; ++index) {
    const tirx_plan_annotation *note = &plan->annotations.items[index];
    if (note->kernel == kernel)
      out_labels[count++] = (tirx_sim_label){.kind = kinds[note->kind],
                                             .name = note->name,
                                             .begin = note->first,
                                             .size = note->count,
                                             .slot_size = note->slot_size};
  }
  return count;
}

static const char SHARED_ALLOCATION[] = "overlapping arguments";

static void name_buffer(simulated_device *simulator, const void *memory, const char *name) {
  const allocation *block = find_allocation(simulator, memory, 0);
  if (!block || block->name)
    return;
  tirx_sim_buffer *buffer = &simulator->buffers[block - simulator->allocations];
  buffer->name = buffer->name ? SHARED_ALLOCATION : name;
}

/// Findings call an allocation after what this call keeps in it.
static void name_buffers(simulated_device *simulator, const tirx_plan *plan,
                         const tirx_call *call) {
  for (size_t index = 0; index < simulator->allocation_count; ++index)
    simulator->buffers[index].name = simulator->allocations[index].name;
  for (size_t index = 0; index < call->argument_count; ++index)
    name_buffer(simulator, call->arguments[index].data,
                plan->arguments.items[index].parameter.name);
  for (size_t index = 0; index < call->result_count; ++index)
    name_buffer(simulator, call->results[index].data, plan->results.items[index].parameter.name);
  name_buffer(simulator, call->workspace, "workspace");
}

static tirx_error *run_locked(simulated_device *simulator, const simulated_module *module,
                              const tirx_call *call, tirx_sim_launch *run) {
  pthread_mutex_lock(&simulator->lock);
  name_buffers(simulator, module->plan, call);
  run->buffers = simulator->buffers;
  run->buffer_count = simulator->allocation_count;
  run->seed = simulator->seed;
  run->tolerated_kinds = simulator->tolerated_kinds;
  run->on_executed = simulator->on_executed;
  bool is_clean = tirx_sim_run(module->code, run, &simulator->last_report);
  tirx_error *error = is_clean ? NULL : take_finding(&simulator->last_report);
  pthread_mutex_unlock(&simulator->lock);
  return error;
}

static tirx_error *simulated_launch(tirx_device *device, void *loaded,
                                    const tirx_kernel_launch *launch) {
  const simulated_module *module = loaded;
  const tirx_plan_kernel *kernel = &module->plan->kernels.items[launch->kernel];
  const tirx_sim_kernel *code = module->kernels[launch->kernel];
  if (cluster_blocks(kernel) > module->sm_count)
    return tirx_error_format(
        "kernel '%s' has clusters of %u blocks; simulate at least that many SMs", kernel->name,
        cluster_blocks(kernel));
  char *parameters = calloc(code->parameter_bytes + 1, 1);
  tirx_sim_label *labels = calloc(module->plan->annotations.count + 1, sizeof *labels);
  tirx_error *error = tirx_error_out_of_memory();
  if (parameters && labels) {
    for (size_t index = 0; index < code->parameter_count; ++index)
      memcpy(parameters + code->parameters[index].offset, launch->parameters[index],
             code->parameters[index].size);
    tirx_sim_launch run = {.kernel = kernel->name,
                           .dynamic_shared_bytes = kernel->shared_bytes,
                           .parameters = parameters,
                           .parameter_bytes = code->parameter_bytes,
                           .labels = labels,
                           .label_count = collect_labels(module->plan, launch->kernel, labels),
                           .sm_count = module->sm_count,
                           .is_dependent = launch->is_dependent};
    memcpy(run.grid, launch->grid, sizeof run.grid);
    memcpy(run.block, kernel->block, sizeof run.block);
    if (cluster_blocks(kernel) > 1)
      memcpy(run.cluster, kernel->cluster, sizeof run.cluster);
    error = run_locked(as_simulated(device), module, launch->call, &run);
  }
  free(parameters);
  free(labels);
  return error;
}

//===-- The device --------------------------------------------------------------------------===//

static void simulated_destroy(tirx_device *device) {
  simulated_device *simulator = as_simulated(device);
  for (size_t index = 0; index < simulator->allocation_count; ++index)
    free(simulator->allocations[index].states);
  free(simulator->allocations);
  free(simulator->buffers);
  tirx_sim_report_clear(&simulator->last_report);
  pthread_mutex_destroy(&simulator->lock);
  free(simulator);
}

static const tirx_device_methods simulated_methods = {
    .destroy = simulated_destroy,
    .allocate = simulated_allocate,
    .free = simulated_free,
    .write = simulated_write,
    .read = simulated_read,
    .zero = simulated_zero,
    .synchronize = simulated_synchronize,
    .load = simulated_load,
    .unload = simulated_unload,
    .parameter_size = simulated_parameter_size,
    .encode_tensor_map = simulated_encode_tensor_map,
    .launch = simulated_launch,
};

tirx_error *tirx_device_create_simulator(uint64_t seed, int sm_count, tirx_device **out_device) {
  if (sm_count < 0 || sm_count > MAX_SM_COUNT)
    return tirx_error_format("the simulator has between 1 and %d SMs, not %d", MAX_SM_COUNT,
                             sm_count);
  simulated_device *simulator = calloc(1, sizeof *simulator);
  if (!simulator || pthread_mutex_init(&simulator->lock, NULL) != 0) {
    free(simulator);
    return tirx_error_out_of_memory();
  }
  simulator->base = (tirx_device){.methods = &simulated_methods, .name = "simulator"};
  simulator->seed = seed;
  simulator->sm_count = (uint32_t)sm_count;
  *out_device = &simulator->base;
  return NULL;
}

void tirx_simulator_tolerate(tirx_device *device, uint32_t kinds) {
  as_simulated(device)->tolerated_kinds = kinds;
}

void tirx_simulator_report_coverage(tirx_device *device, tirx_sim_coverage_callback *callback) {
  as_simulated(device)->on_executed = callback;
}

const char *tirx_simulator_tolerated_findings(const tirx_device *device) {
  return ((const simulated_device *)device)->last_report.tolerated;
}
