// A launch takes as long as the slowest of its bounds: each unit's work, the card's power, each
// role's chain of work and waits, and each ring of loads.
#include "report/model.h"

#include <math.h>

// Each SM reads through one half of L2, so data that all of them use is there twice.
static const double USABLE_L2 = 0.5;

typedef struct {
  double cycles[TIRX_UNIT_COUNT];
  double awaited_cycles; // of L2's port, for the loads that threads wait for
  double round_trips;    // to global memory, by warps
  double barriers;       // that join its warps
  double most_visits;    // of any instruction
} role_work;

// What the busiest SM gets.
typedef struct {
  double ctas, resident;
  double share; // of the grid's work
} sm_load;

// Loads are in flight together until something needs their values or orders them.
static bool ends_batch(const char *mnemonic) {
  return tirx_starts_with(mnemonic, "bra") || tirx_starts_with(mnemonic, "bar") ||
         tirx_starts_with(mnemonic, "st.") || tirx_starts_with(mnemonic, "shfl");
}

static role_work *sum_roles(const tirx_model *model) {
  role_work *roles = TIRX_NEW(model->arena, role_work, model->kernel->roles.count);
  bool is_in_batch = false;
  TIRX_EACH (cost, model->costs) {
    role_work *role = &roles[cost->role];
    for (int unit = 0; unit < TIRX_UNIT_COUNT; ++unit)
      role->cycles[unit] += cost->cycles[unit];
    if (cost->awaits_memory) {
      role->awaited_cycles += cost->cycles[TIRX_UNIT_L2];
      role->round_trips += is_in_batch ? 0 : cost->visits;
    }
    is_in_batch = cost->awaits_memory || (is_in_batch && !ends_batch(cost->instruction.mnemonic));
    role->barriers += tirx_starts_with(cost->instruction.mnemonic, "bar.sync") ? cost->visits : 0;
    role->most_visits = fmax(role->most_visits, cost->visits);
  }
  return roles;
}

// Every byte comes from device memory once. Threads that read a buffer again find it in L2 as far
// as what the resident CTAs read fits there.
static double count_memory_bytes(const tirx_model *model) {
  double capacity = USABLE_L2 * model->report->rates.l2_bytes;
  double read = 0, written = 0, footprint = 0, reread = 0;
  TIRX_EACH (buffer, model->call->buffers) {
    read += buffer->is_in_l2 ? 0 : fmin(buffer->read, buffer->bytes);
    written += fmin(buffer->written, buffer->bytes);
    if (buffer->bytes > capacity) {
      footprint += fmin(buffer->read_by_threads, buffer->bytes);
      reread += fmin(fmax(buffer->read_by_threads - buffer->bytes, 0), buffer->bytes);
    }
  }
  footprint /= fmax(model->kernel->waves, 1);
  TIRX_EACH (buffer, model->call->buffers)
    buffer->is_in_l2 = buffer->written > 0 && written <= capacity;
  return read + written + (footprint > capacity ? reread * (1 - capacity / footprint) : 0);
}

// Mean value analysis of a closed queueing network: the time in which `customers` get through all
// the work, if each uses one unit at a time and the delays of different ones overlap.
static double queueing_cycles(const double demands[TIRX_UNIT_COUNT], double delay,
                              double customers) {
  double queues[TIRX_UNIT_COUNT] = {0}, cycles = 0;
  for (int present = 1; present <= (int)customers; ++present) {
    double trip = delay;
    for (int unit = 0; unit < TIRX_UNIT_COUNT; ++unit)
      trip += queues[unit] = demands[unit] * (1 + queues[unit]);
    cycles = trip / present;
    for (int unit = 0; unit < TIRX_UNIT_COUNT && cycles > 0; ++unit)
      queues[unit] /= cycles;
  }
  return cycles;
}

// Each warpgroup is a customer, with one warp in each partition of the SM. Without products to run
// ahead, warpgroups that barriers join are one customer, and overlap only among their pipes.
static double role_cycles(const tirx_model *model, const tirx_reported_role *role,
                          const role_work *work, sm_load load) {
  double demands[TIRX_UNIT_COUNT] = {0};
  double narrowness = TIRX_SM_PARTITIONS / fmin(TIRX_SM_PARTITIONS, role->warps * load.resident);
  double piped = 0, tensor = load.share * work->cycles[TIRX_UNIT_TENSOR];
  for (int unit = 0; unit < TIRX_UNIT_L1; ++unit) {
    demands[unit] = load.share * work->cycles[unit] * narrowness;
    piped += unit == TIRX_UNIT_ISSUE ? 0 : demands[unit];
  }
  // An instruction is issued while its pipe takes it in.
  double issue = demands[TIRX_UNIT_ISSUE];
  demands[TIRX_UNIT_ISSUE] = fmax(issue - piped, 0);
  // Products hide the reading of their operands.
  double l1 = load.share * work->cycles[TIRX_UNIT_L1];
  demands[tensor > 0 ? TIRX_UNIT_TENSOR : TIRX_UNIT_L1] = fmax(tensor, l1);
  // A lone warp that issues products or copies runs ahead of them.
  if (role->warps == 1 && work->round_trips == 0)
    return fmax(issue, fmax(tensor, l1));
  double groups = ceil((double)role->warps / TIRX_WARPGROUP_WARPS);
  if (work->barriers > 0 && tensor == 0) {
    double together = fmax(issue, queueing_cycles(demands, 0, groups));
    memset(demands, 0, sizeof demands);
    demands[TIRX_UNIT_ISSUE] = together;
    groups = 1;
  }
  demands[TIRX_UNIT_L2] = load.share * work->awaited_cycles;
  double trips = groups * load.share * work->round_trips / role->warps;
  return queueing_cycles(demands, trips * model->report->rates.memory_latency,
                         groups * load.resident);
}

// Of units that are level, as tensor cores and the reads of their operands are, the later one.
static tirx_unit busiest_unit(const double times[TIRX_UNIT_COUNT]) {
  static const double LEVEL = 0.97;
  double most = 0;
  for (int unit = 0; unit < TIRX_UNIT_COUNT; ++unit)
    most = fmax(most, times[unit]);
  int unit = TIRX_UNIT_COUNT - 1;
  while (unit && times[unit] < LEVEL * most)
    --unit;
  return (tirx_unit)unit;
}

static void raise_bound(tirx_kernel_report *kernel, double seconds, const char *limit) {
  if (seconds > kernel->seconds) {
    kernel->seconds = seconds;
    kernel->limit = limit;
  }
}

// A role is named as the limit only where it is well over every unit's own time.
static void bound_by_roles(tirx_model *model, const role_work *roles, sm_load load) {
  static const double WELL_OVER = 1.15;
  tirx_kernel_report *kernel = model->kernel;
  const tirx_rates *rates = &model->report->rates;
  double slowest = 0, ring_latency = 0;
  const char *limit = "latency";
  for (intptr_t i = 1; i < kernel->roles.count; ++i) {
    double cycles = role_cycles(model, &kernel->roles.items[i], &roles[i], load);
    if (cycles > slowest)
      limit = tirx_arena_format(model->arena, "latency in role %s", kernel->roles.items[i].name);
    slowest = fmax(slowest, cycles);
  }
  double work = slowest += role_cycles(model, kernel->roles.items, roles, load);
  // A slot goes round through its load's latency, the transfer, and the work on it.
  TIRX_EACH (ring, kernel->handoffs) {
    if (!ring->carries_loads || !ring->rounds)
      continue;
    ring_latency = rates->memory_latency;
    double rounds = ring->rounds * load.share * (double)kernel->ctas;
    double transfer = rates->clock_hz * fmax(kernel->unit_seconds[TIRX_UNIT_L2],
                                             kernel->unit_seconds[TIRX_UNIT_MEMORY]);
    double cycles = (rounds * rates->memory_latency + transfer + work * load.resident) /
                    (double)ring->slots / load.resident;
    if (cycles > slowest && rounds > load.ctas)
      limit = tirx_arena_format(model->arena, "too few slots for %s", ring->barrier);
    slowest = rounds > load.ctas ? fmax(slowest, cycles) : slowest;
  }
  slowest += load.ctas / load.resident * (rates->cta_start_cycles + ring_latency);
  double seconds = slowest / rates->clock_hz;
  raise_bound(kernel, seconds, seconds > WELL_OVER * kernel->seconds ? limit : kernel->limit);
}

// A role's steady-state loop is the code that runs at least half as often as its most visited.
static const char *find_loop_limit(const tirx_model *model, const role_work *roles, sm_load load) {
  const tirx_kernel_report *kernel = model->kernel;
  double cycles[TIRX_UNIT_COUNT] = {0};
  TIRX_EACH (cost, model->costs) {
    double once = (double)kernel->ctas * kernel->roles.items[cost->role].warps;
    double most = roles[cost->role].most_visits;
    for (int unit = 0; unit < TIRX_UNIT_COUNT && most > once && 2 * cost->visits >= most; ++unit)
      cycles[unit] += load.share * cost->cycles[unit];
  }
  if (kernel->l2_bytes > 0)
    cycles[TIRX_UNIT_MEMORY] = cycles[TIRX_UNIT_L2] * kernel->unit_seconds[TIRX_UNIT_MEMORY] /
                               kernel->unit_seconds[TIRX_UNIT_L2];
  tirx_unit busiest = busiest_unit(cycles);
  return cycles[busiest] > 0 ? tirx_unit_names[busiest] : NULL;
}

static void find_roofline(tirx_kernel_report *kernel, const tirx_report *report,
                          double tensor_cycles) {
  double chip_hz = report->sm_count * report->rates.clock_hz;
  double arithmetic =
      fmax(tensor_cycles, kernel->vector_operations / (2 * report->rates.fma_lanes)) / chip_hz;
  double memory = kernel->memory_bytes / report->rates.memory_bytes_per_second;
  kernel->roofline_seconds = fmax(arithmetic, memory);
  kernel->roofline_limit = arithmetic > memory ? "arithmetic" : "memory";
}

void tirx_predict(tirx_model *model, bool is_first) {
  tirx_kernel_report *kernel = model->kernel;
  const tirx_report *report = model->report;
  const tirx_rates *rates = &report->rates;
  sm_load load = {ceil((double)kernel->ctas / report->sm_count)};
  load.resident = fmin(load.ctas, kernel->resident_ctas);
  load.share = fmax(load.ctas, model->longest_cta) / (double)kernel->ctas;

  const role_work *roles = sum_roles(model);
  double tensor_cycles = 0;
  for (intptr_t i = 0; i < kernel->roles.count; ++i) {
    tensor_cycles += roles[i].cycles[TIRX_UNIT_TENSOR];
    for (int unit = 0; unit < TIRX_UNIT_COUNT; ++unit)
      kernel->unit_seconds[unit] += load.share * roles[i].cycles[unit] / rates->clock_hz;
  }
  kernel->memory_bytes = count_memory_bytes(model);
  // The program before has left L2 full of writes, which go out as this one's data comes in.
  double evicted = is_first ? fmin(kernel->memory_bytes, USABLE_L2 * rates->l2_bytes) : 0;
  kernel->unit_seconds[TIRX_UNIT_MEMORY] =
      (kernel->memory_bytes + evicted) / rates->memory_bytes_per_second;
  find_roofline(kernel, report, tensor_cycles);
  kernel->loop_limit = find_loop_limit(model, roles, load);

  for (int unit = 0; unit < TIRX_UNIT_COUNT; ++unit)
    kernel->seconds = fmax(kernel->seconds, kernel->unit_seconds[unit]);
  kernel->limit = tirx_unit_names[busiest_unit(kernel->unit_seconds)];
  bound_by_roles(model, roles, load);
  raise_bound(kernel, tensor_cycles * rates->tensor_operations / rates->sustained_tensor_operations,
              "power");
  double overhead = rates->kernel_seconds + (is_first ? rates->call_seconds : 0);
  kernel->limit = overhead > kernel->seconds ? "launch" : kernel->limit;
  kernel->seconds += overhead;
}
