// Checks a launch as the driver would, and runs its clusters.
#include "sim/coverage.h"
#include "sim/finding.h"
#include "sim/slice.h"

#include <fenv.h>
#include <stdlib.h>

enum {
  MAX_THREADS = 1024,
  MAX_GRID_YZ = 65535,
  REGISTERS_PER_SM = 65536,
  HOPPER_SMS = 132,
  BLACKWELL_SMS = 148,
  MAX_SMS = 4096,
};
#define DEFAULT_STEP_LIMIT (UINT64_C(1) << 28)

uint32_t sim_random(sim_run *run, uint32_t bound) {
  uint64_t mixed = run->random += UINT64_C(0x9e3779b97f4a7c15);
  mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
  return (uint32_t)((mixed >> 32) * bound >> 32);
}

static const sim_kernel *choose_kernel(sim_run *run) {
  const tirx_sim_module *module = run->module;
  const char *name = run->launch->kernel;
  if (!name && module->kernel_count != 1)
    sim_fail(&run->heap, TIRX_SIM_LAUNCH, "%s has %u kernels; name the one to run", module->name,
             module->kernel_count);
  for (uint32_t i = 0; i < module->kernel_count; ++i)
    if (!name || !strcmp(name, module->kernels[i].interface.name))
      return &module->kernels[i];
  sim_fail(&run->heap, TIRX_SIM_LAUNCH, "%s has no kernel '%s'", module->name, name);
}

static const char *name_shape(sim_run *run, const uint32_t shape[3]) {
  return sim_format(&run->heap, "%ux%ux%u", shape[0], shape[1], shape[2]);
}

static uint32_t volume(sim_run *run, const char *what, const uint32_t shape[3], uint32_t limit) {
  uint64_t area = (uint64_t)shape[0] * shape[1];
  if (area > limit || area * shape[2] > limit)
    sim_fail(&run->heap, TIRX_SIM_LAUNCH, "a %s of %s is larger than the limit of %u", what,
             name_shape(run, shape), limit);
  return (uint32_t)area * shape[2];
}

static void require_shape(sim_run *run, const char *what, const uint32_t shape[3],
                          const uint32_t required[3]) {
  if (required[0] && memcmp(shape, required, 3 * sizeof *shape) != 0)
    sim_fail(&run->heap, TIRX_SIM_LAUNCH, "kernel '%s' requires a %s of %s, not %s",
             run->kernel->interface.name, what, name_shape(run, required), name_shape(run, shape));
}

static void plan_shapes(sim_run *run) {
  const tirx_sim_launch *launch = run->launch;
  const tirx_sim_kernel *interface = &run->kernel->interface;
  bool clustered = launch->cluster[0] || launch->cluster[1] || launch->cluster[2];
  const uint32_t *cluster = clustered ? launch->cluster : interface->required_cluster;
  for (int axis = 0; axis < 3; ++axis) {
    run->grid[axis] = SIM_MAX(launch->grid[axis], 1);
    run->block[axis] = SIM_MAX(launch->block[axis], 1);
    run->cluster_shape[axis] = SIM_MAX(cluster[axis], 1);
    run->cluster_grid[axis] = run->grid[axis] / run->cluster_shape[axis];
  }
  require_shape(run, "block", run->block, interface->required_block);
  require_shape(run, "cluster", run->cluster_shape, interface->required_cluster);
  uint32_t max_threads = run->kernel->max_threads ? run->kernel->max_threads : MAX_THREADS;
  run->threads = volume(run, "block", run->block, SIM_MIN(max_threads, MAX_THREADS));
  run->cta_warps = (run->threads + SIM_LANES - 1) / SIM_LANES;
  run->cluster_size = volume(run, "cluster", run->cluster_shape, SIM_MAX_CLUSTER);
  run->cluster_count = volume(run, "grid", run->cluster_grid, INT32_MAX);
  if (run->grid[1] > MAX_GRID_YZ || run->grid[2] > MAX_GRID_YZ)
    sim_fail(&run->heap, TIRX_SIM_LAUNCH, "a grid of %s is longer than %d along y or z",
             name_shape(run, run->grid), MAX_GRID_YZ);
  for (int axis = 0; axis < 3; ++axis)
    if (run->grid[axis] % run->cluster_shape[axis])
      sim_fail(&run->heap, TIRX_SIM_LAUNCH, "a grid of %s is no multiple of a cluster of %s",
               name_shape(run, run->grid), name_shape(run, run->cluster_shape));
  if (run->kernel->cta_group == 2 && run->cluster_size % 2)
    sim_fail(&run->heap, TIRX_SIM_LAUNCH, "cta_group::2 needs a cluster of an even size");
}

static void plan_resources(sim_run *run) {
  const tirx_sim_launch *launch = run->launch;
  const sim_kernel *kernel = run->kernel;
  uint32_t static_end = SIM_SHARED_BASE + kernel->static_shared_bytes;
  run->dynamic_shared_base = (uint32_t)sim_round_up(static_end, kernel->dynamic_shared_alignment);
  uint64_t end = launch->dynamic_shared_bytes
                     ? (uint64_t)run->dynamic_shared_base + launch->dynamic_shared_bytes
                     : static_end;
  if (end > SIM_SHARED_BASE + SIM_SHARED_BYTES)
    sim_fail(&run->heap, TIRX_SIM_LAUNCH, "a CTA may use %d bytes of shared memory, not %llu",
             SIM_SHARED_BYTES, (unsigned long long)end - SIM_SHARED_BASE);
  run->shared_end = (uint32_t)end;

  // What ptxas gives a kernel that uses setmaxnreg: .maxnreg, or all that the launch bounds allow.
  uint32_t threads = SIM_MAX(run->threads, kernel->max_threads);
  uint32_t fitting = REGISTERS_PER_SM / SIM_MAX(kernel->min_ctas, 1) /
                     (uint32_t)sim_round_up(threads, SIM_WARPGROUP * SIM_LANES) / 8 * 8;
  run->launch_registers = SIM_MIN(fitting, 256);
  if (kernel->max_registers)
    run->launch_registers = SIM_MIN(run->launch_registers, (kernel->max_registers + 7) / 8 * 8);

  run->sm_count = launch->sm_count                  ? SIM_MIN(launch->sm_count, MAX_SMS)
                  : run->module->architecture < 100 ? HOPPER_SMS
                                                    : BLACKWELL_SMS;
  run->step_limit = launch->step_limit ? launch->step_limit : DEFAULT_STEP_LIMIT;
  run->random = launch->seed;
  run->lateness = 2u << 2 * sim_random(run, 5);
}

static int compare_regions(const void *a, const void *b) {
  uint64_t x = ((const sim_region *)a)->address, y = ((const sim_region *)b)->address;
  return (x > y) - (x < y);
}

static void add_region(sim_run *run, sim_region region) {
  region.ledger = region.read_only ? NULL : &run->ledger;
  if (region.size)
    *SIM_APPEND(&run->heap, run->regions, run->region_count) = region;
}

static void *copy_of(sim_run *run, const void *data, size_t size) {
  void *copy = sim_allocate_raw(&run->heap, size);
  return size ? memcpy(copy, data, size) : copy;
}

static void bind_memory(sim_run *run) {
  const tirx_sim_launch *launch = run->launch;
  sim_heap *heap = &run->heap;
  size_t parameter_bytes = run->kernel->interface.parameter_bytes;
  if (launch->parameter_bytes < parameter_bytes || (parameter_bytes && !launch->parameters))
    sim_fail(heap, TIRX_SIM_LAUNCH, "kernel '%s' takes %zu bytes of parameters, not %zu",
             run->kernel->interface.name, parameter_bytes, launch->parameter_bytes);
  run->parameters =
      (sim_region){SIM_PARAMETER, "the kernel's parameters", .size = parameter_bytes,
                   .data = copy_of(run, launch->parameters, parameter_bytes), .read_only = true};
  for (size_t i = 0; i < launch->buffer_count; ++i) {
    const tirx_sim_buffer *buffer = &launch->buffers[i];
    const char *name = buffer->name ? sim_format(heap, "buffer '%s'", buffer->name)
                                    : sim_format(heap, "buffer %zu", i);
    if (buffer->size && (!buffer->data || !buffer->address ||
                         (buffer->address | (buffer->address + buffer->size)) >> SIM_WINDOW_SHIFT))
      sim_fail(heap, TIRX_SIM_LAUNCH, "%s needs data, and an address between 1 and 2^56", name);
    add_region(run, (sim_region){SIM_GLOBAL, name, buffer->address, buffer->size, buffer->data,
                                 buffer->states, buffer->read_only});
  }
  for (uint32_t i = 0; i < run->module->variable_count; ++i) {
    const sim_variable *variable = &run->module->variables[i];
    add_region(run, (sim_region){SIM_GLOBAL, sim_format(heap, "variable '%s'", variable->name),
                                 variable->address, variable->size,
                                 copy_of(run, variable->data, variable->size), NULL,
                                 variable->constant});
  }
  if (run->region_count)
    qsort(run->regions, run->region_count, sizeof *run->regions, compare_regions);
  for (size_t i = 1; i < run->region_count; ++i)
    if (run->regions[i].address - run->regions[i - 1].address < run->regions[i - 1].size)
      sim_fail(heap, TIRX_SIM_LAUNCH, "%s and %s overlap", run->regions[i - 1].name,
               run->regions[i].name);
}

// A place for one resident cluster. A cluster is given its memory only when it first runs, and
// runs on until it ends or waits for another: what the checker finds does not depend on the order.
typedef struct {
  uint32_t index, sm_slot;
  sim_cluster *cluster;
} resident;

static bool can_run(const sim_run *run, const sim_cluster *cluster) {
  return cluster->idle_since != run->strong_writes + 1;
}

static void swap_residents(resident *a, resident *b) {
  resident kept = *a;
  *a = *b;
  *b = kept;
}

static void run_grid(sim_run *run) {
  uint32_t count = SIM_MIN(SIM_MAX(run->sm_count / run->cluster_size, 1), run->cluster_count);
  resident *residents = sim_allocate(&run->heap, count * sizeof *residents);
  for (uint32_t i = 0; i < count; ++i)
    residents[i] = (resident){run->next_cluster++, i};
  uint32_t started = 0; // these come first
  for (bool widen = false; count;) {
    uint32_t at = started, first = sim_random(run, started);
    for (uint32_t i = 0; i < started && at == started; ++i)
      if (can_run(run, residents[(first + i) % started].cluster))
        at = (first + i) % started;
    widen |= at == started || (run->kernel->communicates && started < 3);
    if (widen && started < count) {
      at = started++;
      swap_residents(&residents[at], &residents[at + sim_random(run, count - at)]);
      residents[at].cluster = sim_cluster_create(run, residents[at].index, residents[at].sm_slot);
    } else if (at == started) {
      sim_report_deadlock(residents[0].cluster);
    }
    sim_cluster *cluster = residents[at].cluster;
    sim_outcome outcome = sim_cluster_run(cluster);
    widen = outcome == SIM_BUSY && cluster->polled;
    if (outcome == SIM_STUCK && !cluster->polled)
      sim_report_deadlock(cluster);
    cluster->idle_since = outcome == SIM_STUCK ? run->strong_writes + 1 : 0;
    if (outcome != SIM_FINISHED)
      continue;
    sim_cluster_destroy(cluster);
    swap_residents(&residents[at], &residents[--started]);
    if (run->next_cluster < run->cluster_count)
      residents[started].index = run->next_cluster++;
    else
      residents[started] = residents[--count];
  }
  sim_check_earlier_grid_awaited(run);
}

static bool run_guarded(sim_run *run) {
  if (setjmp(run->heap.escape))
    return false;
  run->kernel = choose_kernel(run);
  run->tolerated = sim_allocate(&run->heap, run->kernel->code_size * sizeof *run->tolerated);
  if (run->launch->on_executed)
    run->coverage = sim_allocate(&run->heap, run->kernel->code_size * sizeof *run->coverage);
  plan_shapes(run);
  plan_resources(run);
  bind_memory(run);
  if (run->launch->dry_run)
    sim_dry_run(run);
  else
    run_grid(run);
  return true;
}

bool tirx_sim_run(const tirx_sim_module *module, const tirx_sim_launch *launch,
                  tirx_sim_report *out_report) {
  tirx_sim_report_clear(out_report);
  sim_run run = {.heap.report = out_report, .module = module, .launch = launch};
  // The host program may have chosen another rounding, or flushing to zero.
  fenv_t environment;
  fegetenv(&environment);
  fesetenv(FE_DFL_ENV);
  bool clean = run_guarded(&run);
  fesetenv(&environment);
  sim_report_coverage(&run);
  if (run.tolerated_text)
    out_report->tolerated = strdup(run.tolerated_text);
  sim_heap_destroy(&run.heap);
  return clean;
}
