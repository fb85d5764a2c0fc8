// Counts a launch's accesses, copies, products and hand-offs, in a dry run of its PTX.
#include "ir/ir.h"
#include "report/coalescing.h"
#include "report/model.h"

#include <math.h>
#include <stdlib.h>

enum {
  SAMPLE_STEPS = 1 << 22,
  MAX_CLUSTER_STEPS = 1 << 26,
  SHARED_BASE = TIRX_RESERVED_SHARED_BYTES,
  OFFSET_MASK = (1 << 24) - 1, // of an address in shared memory or among the parameters
  MATRIX_ROWS = 8,
  WAVEFRONT_BYTES = TIRX_BANKS * TIRX_BANK_BYTES,
};

typedef enum { OTHER, PLAIN, MATRIX, THREAD_COPY, BULK_COPY, WAIT, PRODUCT } event_kind;

typedef struct {
  event_kind kind;
  bool is_shared, writes, reads;
  tirx_reported_access shared, global;
  double l1_cycles, l2_bytes, tensor_cycles, operations;
} tally;

typedef struct {
  tirx_model *model;
  const tirx_plan_statement *launch;
  const tirx_sim_kernel *kernel;
  tally *tallies;
  double (*waits)[TIRX_MAX_WARPS]; // for each hand-off
} counter;

static tally classify(tirx_sim_instruction instruction) {
  const char *name = instruction.mnemonic;
  tally result = {.is_shared = strstr(name, ".shared"),
                  .writes = !tirx_starts_with(name, "ld"),
                  .reads = tirx_starts_with(name, "ld") || tirx_starts_with(name, "atom")};
  if (tirx_starts_with(name, "cp.")) {
    result.kind = instruction.bytes ? THREAD_COPY : BULK_COPY;
    result.writes = strstr(name, ".global.shared");
  } else if (instruction.bytes) {
    result.kind = PLAIN;
  } else if (strstr(name, "matrix")) {
    result.kind = MATRIX;
  } else if (tirx_starts_with(name, "mbarrier")) {
    result.kind = WAIT;
  } else if (tirx_starts_with(name, "tcgen05.mma")) {
    result.kind = PRODUCT;
  }
  bool is_atomic = tirx_starts_with(name, "atom") || tirx_starts_with(name, "red");
  result.shared.is_shared = true;
  result.shared.kind = result.global.kind = result.kind == THREAD_COPY ? "copy"
                                            : is_atomic                ? "atomic"
                                            : result.writes            ? "store"
                                                                       : "load";
  return result;
}

static void add_cost(tirx_reported_access *access, tirx_access_cost cost) {
  ++access->requests;
  access->cost += cost.actual;
  access->ideal += cost.ideal;
}

static void add_bytes(counter *self, tally *count, uint64_t address, double bytes) {
  count->l2_bytes += bytes;
  uint64_t index = (address >> TIRX_BUFFER_SHIFT) - 1;
  if (index >= (uint64_t)self->model->call->buffers.count)
    return;
  tirx_assumed_buffer *buffer = &self->model->call->buffers.items[index];
  *(count->writes ? &buffer->written : &buffer->read) += bytes;
  buffer->read_by_threads += count->kind == PLAIN && !count->writes ? bytes : 0;
}

static void count_shared(tally *count, tirx_warp_access access) {
  tirx_access_cost cost = tirx_shared_cost(access, count->kind == PLAIN && !count->writes);
  add_cost(&count->shared, cost);
  count->l1_cycles += cost.actual;
}

static void count_global(counter *self, tally *count, tirx_warp_access access) {
  if (!access.lanes)
    return;
  tirx_access_cost cost = tirx_global_cost(access);
  add_cost(&count->global, cost);
  count->l1_cycles += tirx_cache_lines(access);
  add_bytes(self, count, access.addresses[__builtin_ctz(access.lanes)],
            (double)cost.actual * TIRX_SECTOR_BYTES);
}

static void count_bulk_copy(counter *self, tally *count, uint64_t map_address) {
  const tirx_plan *plan = self->model->inputs->code->program->plan;
  const tirx_plan_value *slots = self->model->call->slots;
  for (uint32_t i = 0; i < self->launch->parameter_count; ++i) {
    tirx_plan_launch_parameter passed = plan->parameters.items[self->launch->first_parameter + i];
    if (passed.bytes != TIRX_TENSOR_MAP_BYTES ||
        self->kernel->parameters[i].offset != (map_address & OFFSET_MASK))
      continue;
    const tirx_plan_tensor_map *map = &plan->tensor_maps.items[passed.value];
    double bytes = (double)tirx_element_size(map->element), inside = bytes;
    for (int d = 0; d < map->rank; ++d) {
      bytes *= (double)slots[map->box[d]].value;
      inside *= (double)tirx_min(slots[map->box[d]].value, slots[map->sizes[d]].value);
    }
    count->l1_cycles += bytes / WAVEFRONT_BYTES;
    add_bytes(self, count, (uint64_t)slots[map->address].value, inside);
  }
}

// An instruction of any type reads as many bytes along K, and takes as long, as one of 16 bits.
static void count_product(const counter *self, tally *count, double rows, double columns,
                          double depth, double shared_rows) {
  count->operations += 2 * rows * columns * depth;
  count->tensor_cycles +=
      rows * columns * TIRX_MMA_DEPTH_BYTES / self->model->report->rates.tensor_operations;
  count->l1_cycles += shared_rows * TIRX_MMA_DEPTH_BYTES / WAVEFRONT_BYTES;
}

// Otherwise its second operand is a list of registers, or an address in tensor memory.
static bool has_shared_a(tirx_sim_instruction product) { return !(product.compound_operands & 2); }

// The instruction descriptor has N / 8 from bit 17, and M / 16 from bit 24 (9.7.16.4.2).
static void count_tcgen05(const counter *self, tally *count, tirx_sim_instruction product,
                          uint32_t word) {
  const char *name = product.mnemonic;
  double columns = (word >> 17 & 63) * 8, rows = (word >> 24 & 31) * 16;
  double depth = strstr(name, "::tf32")   ? 8
                 : strstr(name, "::f16")  ? 16
                 : strstr(name, "::mxf4") ? 64
                                          : 32;
  count_product(self, count, rows, columns, depth, columns + (has_shared_a(product) ? rows : 0));
}

// Of wgmma or mma.sync, whose shape is in the name, as "m64n256k16".
static void count_warp_products(const counter *self, tally *count,
                                const tirx_instruction_cost *cost, double visits) {
  const char *name = cost->instruction.mnemonic, *shape = strstr(name, ".aligned.m");
  bool is_group = tirx_starts_with(name, "wgmma.mma_async");
  if (!shape || (!is_group && !tirx_starts_with(name, "mma.")))
    return;
  char *rest;
  double rows = strtod(shape + strlen(".aligned.m"), &rest);
  double columns = strtod(rest + 1, &rest), depth = strtod(rest + 1, &rest);
  double issued = is_group ? visits / TIRX_WARPGROUP_WARPS : visits;
  count_product(self, count, issued * rows, columns, depth,
                is_group ? issued * (columns + (has_shared_a(cost->instruction) ? rows : 0)) : 0);
}

static void count_wait(counter *self, uint32_t warp, uint64_t address) {
  int64_t offset = (int64_t)(address & OFFSET_MASK) - SHARED_BASE;
  for (intptr_t i = 0; i < self->model->kernel->handoffs.count; ++i) {
    const tirx_reported_handoff *handoff = &self->model->kernel->handoffs.items[i];
    self->waits[i][warp] += offset >= handoff->offset &&
                            offset < handoff->offset + handoff->slots * TIRX_MBARRIER_BYTES;
  }
}

static void count_event(const tirx_sim_event *event, void *user_data) {
  counter *self = user_data;
  tally *count = &self->tallies[event->instruction];
  tirx_sim_instruction instruction = self->model->costs.items[event->instruction].instruction;
  tirx_warp_access access = {event->addresses[0], event->lanes, instruction.bytes};
  int first = __builtin_ctz(event->lanes);
  count->shared.depends_on_data = count->global.depends_on_data = event->depends_on_data;
  switch (count->kind) {
  case PLAIN:
    if (count->is_shared)
      count_shared(count, access);
    else
      count_global(self, count, access);
    break;
  case MATRIX: {
    const char *name = instruction.mnemonic;
    int rows = MATRIX_ROWS * (strstr(name, ".x4") ? 4 : strstr(name, ".x2") ? 2 : 1);
    access.lanes &= (uint32_t)((UINT64_C(1) << rows) - 1);
    access.bytes = TIRX_VECTOR_BYTES;
    count_shared(count, access);
    break;
  }
  case THREAD_COPY:
    count_shared(count, access);
    access.addresses = event->addresses[1];
    for (int lane = first; lane < TIRX_WARP_LANES; ++lane)
      if (access.lanes >> lane & 1 && !event->details[lane])
        access.lanes &= ~(1u << lane);
    count_global(self, count, access);
    break;
  case BULK_COPY:
    for (int i = __builtin_popcount(event->lanes); i--;)
      count_bulk_copy(self, count, event->addresses[!count->writes][first]);
    break;
  case WAIT:
    count_wait(self, event->warp, event->addresses[0][first]);
    break;
  case PRODUCT:
    count_tcgen05(self, count, instruction, event->details[first]);
    break;
  case OTHER:
    break;
  }
}

static void add_access(tirx_model *model, tirx_reported_access added, int ptx_line, double scale) {
  if (scale * added.requests == 0)
    return;
  added.source = model->inputs->listing->ptx_sources[ptx_line];
  tirx_kernel_report *kernel = model->kernel;
  tirx_reported_access *same = NULL;
  TIRX_EACH (access, kernel->accesses)
    if (tirx_same_line(access->source, added.source) && access->is_shared == added.is_shared &&
        !strcmp(access->kind, added.kind))
      same = access;
  if (!same) {
    TIRX_PUSH(model->arena, &kernel->accesses,
              (tirx_reported_access){added.source, added.is_shared, .kind = added.kind});
    same = &kernel->accesses.items[kernel->accesses.count - 1];
  }
  same->depends_on_data |= added.depends_on_data;
  same->requests += scale * added.requests;
  same->cost += scale * added.cost;
  same->ideal += scale * added.ideal;
}

static void scale_to_grid(counter *self, const tirx_sim_dry_run *run) {
  tirx_model *model = self->model;
  tirx_kernel_report *kernel = model->kernel;
  double scale = (double)kernel->ctas / run->out_ctas;
  for (intptr_t i = 0; i < model->costs.count; ++i) {
    tirx_instruction_cost *cost = &model->costs.items[i];
    tally *count = &self->tallies[i];
    count_warp_products(self, count, cost, (double)run->out_visits[i]);
    cost->visits = scale * (double)run->out_visits[i];
    cost->cycles[TIRX_UNIT_L1] = scale * cost->survival * count->l1_cycles;
    cost->cycles[TIRX_UNIT_TENSOR] = scale * count->tensor_cycles;
    cost->cycles[TIRX_UNIT_L2] = scale * count->l2_bytes / model->report->rates.port_bytes;
    cost->awaits_memory = count->kind == PLAIN && count->reads && count->global.requests;
    kernel->tensor_operations += scale * count->operations;
    kernel->l2_bytes += scale * count->l2_bytes;
    add_access(model, count->global, (int)cost->instruction.line, scale);
    add_access(model, count->shared, (int)cost->instruction.line, scale * cost->survival);
  }
  TIRX_EACH (buffer, model->call->buffers) {
    buffer->read *= scale;
    buffer->read_by_threads *= scale;
    buffer->written *= scale;
  }
  for (intptr_t i = 0; i < kernel->handoffs.count; ++i) {
    double most = 0;
    for (int warp = 0; warp < TIRX_MAX_WARPS; ++warp)
      most = fmax(most, self->waits[i][warp]);
    kernel->handoffs.items[i].rounds = most / run->out_ctas;
  }
  kernel->sampled_ctas = run->out_ctas;
  kernel->branches_on_data = run->out_branches_on_data;
  model->longest_cta = (double)run->out_longest_cluster * run->out_ctas / kernel->cluster /
                       fmax((double)run->out_all_clusters, 1);
}

static tirx_sim_launch make_launch(const counter *self) {
  const tirx_model *model = self->model;
  const tirx_plan *plan = model->inputs->code->program->plan;
  const tirx_plan_value *slots = model->call->slots;
  tirx_sim_launch launch =
      tirx_code_launch(model->arena, model->inputs->code, self->launch->subject);
  for (int axis = 0; axis < 3; ++axis)
    launch.grid[axis] = (uint32_t)slots[self->launch->operands[axis]].value;
  for (uint32_t i = 0; i < self->launch->parameter_count; ++i) {
    tirx_plan_launch_parameter passed = plan->parameters.items[self->launch->first_parameter + i];
    if (passed.bytes != TIRX_TENSOR_MAP_BYTES)
      memcpy((char *)launch.parameters + self->kernel->parameters[i].offset,
             &slots[passed.value].value, tirx_min(passed.bytes, self->kernel->parameters[i].size));
  }
  launch.step_limit = MAX_CLUSTER_STEPS;
  return launch;
}

bool tirx_count_traffic(tirx_model *model, const tirx_plan_statement *launch) {
  tirx_arena *arena = model->arena;
  tirx_kernel_report *kernel = model->kernel;
  const tirx_code *code = model->inputs->code;
  counter self = {model, launch, tirx_code_kernel(code, kernel->name)};
  if (!self.kernel || self.kernel->parameter_count != launch->parameter_count) {
    kernel->obstacle = code->refusal.text ? code->refusal.text : "its plan does not match it";
    return false;
  }
  uint32_t count = tirx_sim_instruction_count(self.kernel);
  self.tallies = TIRX_NEW(arena, tally, count);
  self.waits = tirx_arena_allocate(arena, kernel->handoffs.count, sizeof *self.waits);
  for (uint32_t i = 0; i < count; ++i) {
    tirx_instruction_cost cost = {tirx_sim_instruction_at(self.kernel, i), .survival = 1};
    cost.role =
        tirx_role_position(kernel, model->inputs->listing->ptx_roles[cost.instruction.line]);
    TIRX_PUSH(arena, &model->costs, cost);
    self.tallies[i] = classify(cost.instruction);
  }
  tirx_match_shared_accesses(model);
  TIRX_EACH (buffer, model->call->buffers)
    buffer->read = buffer->read_by_threads = buffer->written = 0;
  tirx_sim_dry_run run = {.sample_steps = SAMPLE_STEPS,
                          .on_event = count_event,
                          .user_data = &self,
                          .out_visits = TIRX_NEW(arena, int64_t, count)};
  tirx_sim_launch simulated = make_launch(&self);
  simulated.dry_run = &run;
  tirx_sim_report refusal = {0};
  if (tirx_sim_run(code->module, &simulated, &refusal))
    scale_to_grid(&self, &run);
  else
    kernel->obstacle = tirx_arena_format(arena, "%s", refusal.text ? refusal.text : "no memory");
  tirx_sim_report_clear(&refusal);
  return !kernel->obstacle;
}
