#include "sim/dry_run.h"

#include "sim/registers.h"
#include "sim/slice.h"

enum {
  MAX_SAMPLED_CLUSTERS = 512,
  MADE_UP_VALUES = 100,
  MAX_TURNS_ON_DATA = 4096, // then a branch goes the other way, in case its loop awaits a write
  WORDS_PER_STEP = 512,     // of a register file, whose setting up takes time too
};

uint32_t tirx_sim_instruction_count(const tirx_sim_kernel *kernel) {
  return ((const sim_kernel *)kernel)->code_size;
}

static uint32_t bytes_of(const sim_instruction *instruction) {
  const char *name = instruction->mnemonic;
  const sim_operand *operands = instruction->operands;
  if (!strncmp(name, "cp.async.ca", 11) || !strncmp(name, "cp.async.cg", 11))
    return (uint32_t)operands[2].value;
  bool reads = !strncmp(name, "ld.", 3) || !strncmp(name, "ldu.", 4) || !strncmp(name, "atom.", 5);
  if (!reads && strncmp(name, "st.", 3) != 0 && strncmp(name, "red.", 4) != 0)
    return 0;
  const sim_operand *data = &operands[!reads];
  return sim_bits(instruction->type) / 8 * (data->kind == SIM_VECTOR ? data->count : 1);
}

tirx_sim_instruction tirx_sim_instruction_at(const tirx_sim_kernel *kernel, uint32_t index) {
  const sim_instruction *instruction = &((const sim_kernel *)kernel)->code[index];
  tirx_sim_instruction result = {instruction->line, instruction->mnemonic, bytes_of(instruction)};
  for (unsigned i = 0; i < SIM_MIN(instruction->operand_count, 32u); ++i)
    if (instruction->operands[i].kind == SIM_VECTOR || instruction->operands[i].kind == SIM_ADDRESS)
      result.compound_operands |= 1u << i;
  return result;
}

typedef struct {
  const sim_kernel *kernel;
  const sim_step *steps;
  tirx_sim_dry_run *request;
  sim_warp *warp;
  int64_t *visit_changes; // from one instruction to the next
  uint32_t *turns;
  uint64_t evaluated, visits; // by this cluster
} walker;

static uint32_t guarded_lanes(const sim_warp *warp, const sim_instruction *instruction) {
  return warp->predicates[instruction->guard] ^ instruction->guard_flip;
}

static void evaluate(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  warp->instruction = instruction;
  instruction->execute(warp, instruction, lanes);
}

static void set_results(sim_warp *warp, const sim_operand *operand, uint32_t lanes,
                        uint64_t value) {
  for (uint32_t i = 0; operand->kind == SIM_VECTOR && i < operand->count; ++i)
    set_results(warp, &operand->items[i], lanes, value);
  if (operand->written && operand->kind == SIM_PREDICATE)
    sim_write_mask(warp, operand, value ? SIM_ALL_LANES : 0, lanes);
  else if (operand->written)
    SIM_EACH_LANE (lane, lanes)
      sim_set_value(warp, operand, lane, value);
}

// The same for the same address. Odd words stay zero, since they may be a number's upper half.
static void make_up_data(sim_warp *warp, const sim_operand *results, const tirx_sim_event *event) {
  for (uint32_t i = 0; results->kind == SIM_VECTOR && i < results->count; i += 2)
    SIM_EACH_LANE (lane, event->lanes) {
      uint64_t hash = (event->addresses[0][lane] + i) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
      sim_set_value(warp, &results->items[i], lane, hash % MADE_UP_VALUES);
    }
}

static void announce(walker *self, uint32_t index, uint32_t lanes, tirx_sim_event *event) {
  const sim_instruction *instruction = &self->kernel->code[index];
  sim_step_kind kind = self->steps[index].kind;
  event->instruction = index;
  event->warp = self->warp->index;
  event->lanes = lanes = kind == SIM_STEP_WAIT ? lanes & -lanes : lanes;
  event->depends_on_data = self->steps[index].depends_on_data;
  for (unsigned i = 0, found = 0; i < instruction->operand_count && found < 2; ++i) {
    if (instruction->operands[i].kind != SIM_ADDRESS)
      continue;
    SIM_EACH_LANE (lane, lanes)
      event->addresses[found][lane] = sim_address(self->warp, &instruction->operands[i], lane);
    ++found;
  }
  if (kind == SIM_STEP_THREAD_COPY || kind == SIM_STEP_PRODUCT) {
    // A cp.async without a source size reads as much as it writes.
    unsigned detail = SIM_MIN((unsigned)SIM_DETAIL_OPERAND, instruction->operand_count - 1u);
    SIM_EACH_LANE (lane, lanes)
      event->details[lane] = sim_word(self->warp, &instruction->operands[detail], lane);
  }
  self->request->on_event(event, self->request->user_data);
  self->evaluated += sim_lane_count(lanes) / 4;
}

static void execute(walker *self, uint32_t index, uint32_t lanes) {
  sim_warp *warp = self->warp;
  const sim_instruction *instruction = &self->kernel->code[index];
  const sim_step *step = &self->steps[index];
  tirx_sim_event event;
  if (step->kind >= SIM_STEP_ACCESS)
    announce(self, index, lanes, &event);
  if (!step->has_needed_result)
    return;
  if (step->kind == SIM_STEP_COMPUTE || (step->kind == SIM_STEP_EXCHANGE && lanes == warp->live)) {
    evaluate(warp, instruction, lanes);
    return;
  }
  set_results(warp, instruction->operands, lanes, step->kind == SIM_STEP_WAIT);
  if (step->kind == SIM_STEP_ELECT)
    sim_write_mask(warp, &instruction->operands->items[1], lanes & -lanes, lanes);
  else if (step->kind == SIM_STEP_ACCESS)
    make_up_data(warp, instruction->operands, &event);
}

// Takes out of *lanes those that go where the first goes, and returns that place.
static uint32_t next_target(const walker *self, uint32_t index, uint32_t taken, uint32_t *lanes) {
  const sim_instruction *branch = &self->kernel->code[index];
  if (!(taken & *lanes)) {
    *lanes = 0;
    return index + 1;
  }
  uint32_t chosen = 0, group = taken & *lanes;
  if (branch->operand_count > 1) {
    chosen = sim_word(self->warp, branch->operands, sim_first_lane(group));
    SIM_EACH_LANE (lane, group)
      group &= ~((uint32_t)(sim_word(self->warp, branch->operands, lane) != chosen) << lane);
    chosen %= branch->operands[1].count;
  }
  *lanes &= ~group;
  return sim_successor(self->kernel, self->steps, index, chosen);
}

// It recurses only with fewer lanes.
static void walk(walker *self, uint32_t at, uint32_t lanes, uint32_t stop) {
  sim_warp *warp = self->warp;
  while (at != stop && at < self->kernel->code_size && (lanes &= warp->live)) {
    uint32_t index = self->steps[at].next_needed;
    bool stops = (at < stop && stop <= index) || index == self->kernel->code_size;
    uint32_t end = stops ? SIM_MIN(at < stop ? stop : index, index) : index + 1;
    ++self->visit_changes[at];
    --self->visit_changes[end];
    self->visits += end - at;
    if (stops)
      return;
    if (++self->evaluated > warp->run->step_limit)
      sim_fail(&warp->run->heap, TIRX_SIM_LIMIT, "one CTA runs too long to be followed");
    const sim_step *step = &self->steps[index];
    uint32_t active = lanes & guarded_lanes(warp, &self->kernel->code[index]);
    at = index + 1;
    if (step->kind == SIM_STEP_EXIT || step->kind == SIM_STEP_TRAP) {
      warp->live &= ~active;
    } else if (step->kind == SIM_STEP_BRANCH) {
      self->request->out_branches_on_data |= step->depends_on_data;
      if (step->depends_on_data && ++self->turns[index] % MAX_TURNS_ON_DATA == 0)
        active = lanes & ~active;
      uint32_t rest = lanes;
      at = next_target(self, index, active, &rest);
      if (!rest)
        continue;
      walk(self, at, lanes & ~rest, step->join);
      for (uint32_t before; (before = rest);) {
        at = next_target(self, index, active, &rest);
        walk(self, at, before & ~rest, step->join);
      }
      at = step->join;
    } else if (active) {
      execute(self, index, active);
    }
  }
}

// Steps of about the golden ratio spread any number of samples evenly over the grid.
static uint64_t sampling_stride(uint32_t count) {
  for (uint64_t stride = (uint64_t)(count * 0.6180339887);; ++stride) {
    uint64_t divisor = count;
    for (uint64_t other = stride, rest; other; divisor = other, other = rest)
      rest = divisor % other;
    if (divisor == 1)
      return stride;
  }
}

static void sample_grid(sim_run *run, const sim_step *steps, tirx_sim_dry_run *request) {
  const sim_kernel *kernel = run->kernel;
  walker self = {kernel, steps, request};
  self.visit_changes = sim_allocate(&run->heap, (kernel->code_size + 1) * sizeof(int64_t));
  self.turns = sim_allocate(&run->heap, kernel->code_size * sizeof *self.turns);
  uint64_t stride = sampling_stride(run->cluster_count), spent = 0;
  uint32_t most = SIM_MIN(run->cluster_count, (uint32_t)MAX_SAMPLED_CLUSTERS);
  for (uint32_t i = 0; i < most && spent <= request->sample_steps; ++i) {
    sim_cluster *cluster = sim_cluster_create(run, (uint32_t)(i * stride % run->cluster_count), 0);
    self.evaluated = self.visits = 0;
    for (uint32_t warp = 0; warp < cluster->warp_count; ++warp) {
      self.warp = &cluster->warps[warp];
      self.warp->strand = self.warp->strands;
      walk(&self, 0, self.warp->live, kernel->code_size);
      spent += kernel->register_words / WORDS_PER_STEP;
    }
    sim_cluster_destroy(cluster);
    spent += self.evaluated;
    request->out_ctas += run->cluster_size;
    request->out_all_clusters += self.visits;
    request->out_longest_cluster = SIM_MAX(request->out_longest_cluster, self.visits);
  }
  for (int64_t i = 0, visits = 0; i < kernel->code_size; ++i)
    request->out_visits[i] = visits += self.visit_changes[i];
}

//===-- Which warps reach an instruction ----------------------------------===//

// Evaluates what is written once and follows from the thread's number alone. The rest varies.
static bool *evaluate_fixed(sim_run *run, const sim_step *steps, sim_cta *cta) {
  const sim_kernel *kernel = run->kernel;
  uint32_t count = sim_variable_count(kernel);
  bool *varies = sim_allocate_filled(&run->heap, count, true);
  bool *written = sim_allocate(&run->heap, count), *rewritten = sim_allocate(&run->heap, count);
  for (uint32_t i = 0; i < kernel->code_size; ++i) {
    if (sim_any_marked(kernel, &kernel->code[i], true, written))
      sim_mark(kernel, &kernel->code[i], true, rewritten, true);
    sim_mark(kernel, &kernel->code[i], true, written, true);
  }
  for (uint32_t i = 0; i < kernel->preset_count; ++i)
    varies[kernel->presets[i].target.index / SIM_LANES] = kernel->presets[i].kind != SIM_TID;
  for (uint32_t i = 0; i < kernel->code_size; ++i) {
    const sim_instruction *instruction = &kernel->code[i];
    if ((steps[i].kind != SIM_STEP_COMPUTE && steps[i].kind != SIM_STEP_EXCHANGE) ||
        instruction->guard || instruction->space == SIM_PARAMETER ||
        sim_any_marked(kernel, instruction, false, varies) ||
        sim_any_marked(kernel, instruction, true, rewritten))
      continue;
    sim_mark(kernel, instruction, true, varies, false);
    for (sim_warp *warp = cta->warps; warp < cta->warps + run->cta_warps; ++warp) {
      warp->strand = warp->strands;
      evaluate(warp, instruction, warp->live);
    }
  }
  return varies;
}

static void find_warps(sim_run *run, const sim_step *steps, uint32_t *out_warps) {
  const sim_kernel *kernel = run->kernel;
  sim_cta *cta = sim_cluster_create(run, 0, 0)->ctas;
  const bool *varies = evaluate_fixed(run, steps, cta);
  uint32_t *pending = sim_allocate(&run->heap, (kernel->code_size + 1) * sizeof *pending);
  for (uint32_t w = 0; w < run->cta_warps && kernel->code_size; ++w) {
    const sim_warp *warp = &cta->warps[w];
    out_warps[pending[0] = 0] |= 1u << w;
    for (uint32_t count = 1; count;) {
      uint32_t at = pending[--count];
      const sim_instruction *instruction = &kernel->code[at];
      bool is_decided = steps[at].kind == SIM_STEP_BRANCH && instruction->operand_count == 1 &&
                        !varies[sim_guard_variable(kernel, instruction)];
      uint32_t taken = guarded_lanes(warp, instruction);
      for (uint32_t n = 0, to; (to = sim_successor(kernel, steps, at, n)) != UINT32_MAX; ++n)
        if (to < kernel->code_size && !(out_warps[to] >> w & 1) &&
            (!is_decided || warp->live & (n ? ~taken : taken)))
          out_warps[pending[count++] = to] |= 1u << w;
    }
  }
}

void sim_dry_run(sim_run *run) {
  tirx_sim_dry_run *request = run->launch->dry_run;
  const sim_step *steps = sim_slice(&run->heap, run->kernel);
  if (request->out_warps)
    find_warps(run, steps, request->out_warps);
  else
    sample_grid(run, steps, request);
}
