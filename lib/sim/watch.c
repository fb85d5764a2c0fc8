// Registers that a wgmma in flight owns, and the wgmma.fence that must follow other accesses.
// A mov only gives a value another name, which ptxas coalesces, so it passes the state on.
#include "sim/finding.h"

static uint32_t *slot_of(const sim_kernel *kernel, const sim_operand *operand) {
  return &kernel->watch_slots[operand->index / SIM_LANES];
}

static bool is_register_rename(const sim_instruction *instruction) {
  return instruction->flags & SIM_IS_RENAME && instruction->operands[0].kind == SIM_REGISTER &&
         instruction->operands[1].kind == SIM_REGISTER;
}

static uint32_t root_of(uint32_t *parents, uint32_t at) {
  while (parents[at] != at)
    at = parents[at] = parents[parents[at]];
  return at;
}

static bool names_watched(const sim_kernel *kernel, const sim_operand *operand) {
  bool nested = operand->kind == SIM_VECTOR || operand->kind == SIM_ADDRESS;
  for (uint32_t i = 0; nested && i < operand->count; ++i)
    if (names_watched(kernel, &operand->items[i]))
      return true;
  return operand->kind == SIM_REGISTER && *slot_of(kernel, operand);
}

void sim_watch_registers(sim_heap *heap, sim_kernel *kernel) {
  uint32_t count = kernel->register_words / SIM_LANES;
  sim_instruction *end = kernel->code + kernel->code_size;
  uint32_t *parents = sim_allocate(heap, count * sizeof *parents);
  bool *owned = sim_allocate(heap, count * sizeof *owned);
  for (uint32_t i = 0; i < count; ++i)
    parents[i] = i;
  for (const sim_instruction *at = kernel->code; at < end; ++at)
    if (is_register_rename(at))
      parents[root_of(parents, at->operands[0].index / SIM_LANES)] =
          root_of(parents, at->operands[1].index / SIM_LANES);
  for (const sim_instruction *at = kernel->code; at < end; ++at)
    for (int operand = 0; at->flags & SIM_IS_WGMMA && operand < 2; ++operand) {
      const sim_operand *vector = &at->operands[operand];
      for (uint32_t i = 0; vector->kind == SIM_VECTOR && i < vector->count; ++i)
        if (vector->items[i].kind == SIM_REGISTER)
          owned[root_of(parents, vector->items[i].index / SIM_LANES)] = true;
    }
  kernel->watch_slots = sim_allocate(heap, count * sizeof *kernel->watch_slots);
  kernel->watch_count = 1;
  for (uint32_t i = 0; i < count; ++i)
    if (owned[root_of(parents, i)])
      kernel->watch_slots[i] = kernel->watch_count++;
  for (sim_instruction *at = kernel->code; at < end; ++at)
    for (unsigned i = 0; !(at->flags & SIM_IS_WGMMA) && i < at->operand_count; ++i)
      at->watched |= names_watched(kernel, &at->operands[i]);
  sim_free(heap, parents);
  sim_free(heap, owned);
}

static void object(sim_warp *warp, const char *problem, uint32_t first, const char *advice) {
  sim_run *run = warp->run;
  uint32_t instruction = sim_instruction_index(warp);
  if (!sim_is_recorded(run, instruction, TIRX_SIM_IN_FLIGHT))
    sim_object(run, instruction, TIRX_SIM_IN_FLIGHT, "%s in %s\n  first: %s\n  then: %s\n  %s",
               problem, sim_name_warps(warp->cta, 1u << warp->index),
               sim_name_instruction(run, first), sim_name_instruction(run, instruction), advice);
}

static void object_to_access(sim_warp *warp, const sim_watch *watch) {
  object(warp,
         watch->accumulator ? "access to an accumulator that is in flight"
                            : "write to a register that a wgmma in flight reads",
         watch->owner, "it takes wgmma.commit_group and a wait_group that covers it between them");
}

static void check_operand(sim_warp *warp, const sim_operand *operand) {
  bool nested = operand->kind == SIM_VECTOR || operand->kind == SIM_ADDRESS;
  for (uint32_t i = 0; nested && i < operand->count; ++i)
    check_operand(warp, &operand->items[i]);
  uint32_t slot = operand->kind == SIM_REGISTER ? *slot_of(warp->run->kernel, operand) : 0;
  sim_watch *watch = &warp->watches[slot];
  if (!slot || !(operand->written || watch->accumulator))
    return;
  // An instruction that overwrites a copy, which PTX allows, does not touch the original.
  if (watch->owned_until > warp->wgmma_done && !(operand->written && watch->is_copy))
    object_to_access(warp, watch);
  if (operand->written)
    *watch = (sim_watch){0};
  watch->touched_in = warp->wgmma_fences + 1;
  watch->toucher = sim_instruction_index(warp);
}

void sim_check_watches(sim_warp *warp, const sim_instruction *instruction) {
  const sim_kernel *kernel = warp->run->kernel;
  const sim_operand *operands = instruction->operands;
  if (!(instruction->flags & SIM_IS_RENAME) || operands[0].kind != SIM_REGISTER) {
    for (unsigned i = instruction->operand_count; i--;)
      check_operand(warp, &operands[i]);
    return;
  }
  sim_watch *watch = &warp->watches[*slot_of(kernel, &operands[0])];
  *watch = is_register_rename(instruction) ? warp->watches[*slot_of(kernel, &operands[1])]
                                           : (sim_watch){0};
  watch->is_copy = true;
}

void sim_claim_registers(sim_warp *warp, const sim_instruction *instruction) {
  const sim_kernel *kernel = warp->run->kernel;
  uint32_t index = sim_instruction_index(warp);
  if (!warp->wgmma_fences && !sim_is_recorded(warp->run, index, TIRX_SIM_IN_FLIGHT))
    sim_object(warp->run, index, TIRX_SIM_IN_FLIGHT,
               "missing wgmma.fence before the first wgmma of %s: %s",
               sim_name_warps(warp->cta, 1u << warp->index),
               sim_name_instruction(warp->run, index));
  for (int operand = 1; operand >= 0; --operand) {
    const sim_operand *vector = &instruction->operands[operand];
    for (uint32_t i = 0; vector->kind == SIM_VECTOR && i < vector->count; ++i) {
      if (vector->items[i].kind != SIM_REGISTER)
        continue;
      sim_watch *watch = &warp->watches[*slot_of(kernel, &vector->items[i])];
      bool accumulator = operand == 0;
      if (watch->touched_in > warp->wgmma_fences)
        object(warp, "missing wgmma.fence", watch->toucher,
               "a wgmma's registers need one after any other access");
      if (watch->owned_until > warp->wgmma_done &&
          (watch->accumulator != accumulator ||
           (accumulator && kernel->code[watch->owner].count != instruction->count)))
        object_to_access(warp, watch);
      *watch = (sim_watch){warp->wgmma_time, index, .accumulator = accumulator};
    }
  }
}
