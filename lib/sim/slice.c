#include "sim/slice.h"

// Whether the mnemonic begins with one of the words between bars, up to a dot or its end.
static bool begins_with(const char *mnemonic, const char *words) {
  for (size_t length; (length = strcspn(words, "|")); words += length + !!words[length])
    if (!strncmp(mnemonic, words, length) && (!mnemonic[length] || mnemonic[length] == '.'))
      return true;
  return false;
}

static sim_step_kind kind_of(const sim_instruction *instruction) {
  static const struct {
    const char *words;
    sim_step_kind kind;
  } kinds[] = {
      {"mov|selp|cvta|mapa|cvt|setp|set|testp|add|addc|sub|subc|mul|mad|madc|mul24|mad24|div|"
       "rem|abs|neg|min|max|and|or|xor|not|cnot|lop3|shl|shr|shf|bfe|bfi|bfind|brev|clz|popc|prmt|"
       "bmsk|szext|fma|rcp|sqrt|rsqrt|ex2|lg2|copysign",
       SIM_STEP_COMPUTE},
      {"shfl|vote|match|redux", SIM_STEP_EXCHANGE},
      {"elect", SIM_STEP_ELECT},
      {"clusterlaunchcontrol.query_cancel", SIM_STEP_CANCEL},
      {"bra|brx", SIM_STEP_BRANCH},
      {"ret|exit", SIM_STEP_EXIT},
      {"trap|brkpt", SIM_STEP_TRAP},
      {"cp.async.ca|cp.async.cg", SIM_STEP_THREAD_COPY},
      {"ld|ldu|st|atom|red|ldmatrix|stmatrix|cp.async.bulk.tensor|cp.reduce.async.bulk.tensor",
       SIM_STEP_ACCESS},
      {"mbarrier.try_wait|mbarrier.test_wait", SIM_STEP_WAIT},
      {"tcgen05.mma", SIM_STEP_PRODUCT},
  };
  if (begins_with(instruction->mnemonic, "ld|st") && instruction->space == SIM_LOCAL)
    return SIM_STEP_OPAQUE;
  if (begins_with(instruction->mnemonic, "ld") && instruction->space == SIM_PARAMETER)
    return instruction->operands[1].items->kind == SIM_IMMEDIATE ? SIM_STEP_COMPUTE
                                                                 : SIM_STEP_OPAQUE;
  for (size_t i = 0; i < SIM_COUNT(kinds); ++i)
    if (begins_with(instruction->mnemonic, kinds[i].words))
      return kinds[i].kind;
  return SIM_STEP_OPAQUE;
}

//===-- Variables ---------------------------------------------------------===//

uint32_t sim_variable_count(const sim_kernel *kernel) {
  return kernel->register_words / SIM_LANES + kernel->predicate_count;
}

uint32_t sim_guard_variable(const sim_kernel *kernel, const sim_instruction *instruction) {
  return kernel->register_words / SIM_LANES + instruction->guard;
}

// Returns whether any of the operand's variables differs from `value`; `changed` gets them set.
static bool visit(const sim_kernel *kernel, const sim_operand *operand, bool written,
                  const bool *marks, bool value, bool *changed) {
  bool differs = false;
  if (operand->kind == SIM_VECTOR || operand->kind == SIM_ADDRESS)
    for (uint32_t i = 0; i < operand->count; ++i)
      differs |= visit(kernel, &operand->items[i], written, marks, value, changed);
  if ((operand->kind != SIM_REGISTER && operand->kind != SIM_PREDICATE) ||
      operand->written != written)
    return differs;
  uint32_t variable = operand->kind == SIM_REGISTER
                          ? operand->index / SIM_LANES
                          : kernel->register_words / SIM_LANES + operand->index;
  differs = marks[variable] != value;
  if (changed)
    changed[variable] = value;
  return differs;
}

bool sim_any_marked(const sim_kernel *kernel, const sim_instruction *instruction, bool written,
                    const bool *marks) {
  bool any = false;
  for (unsigned i = 0; i < instruction->operand_count && !any; ++i)
    any = visit(kernel, &instruction->operands[i], written, marks, false, NULL);
  return any;
}

bool sim_mark(const sim_kernel *kernel, const sim_instruction *instruction, bool written,
              bool *marks, bool mark) {
  bool changed = false;
  for (unsigned i = 0; i < instruction->operand_count; ++i)
    changed |= visit(kernel, &instruction->operands[i], written, marks, mark, marks);
  return changed;
}

static bool is_evaluated(sim_step_kind kind) {
  return kind == SIM_STEP_COMPUTE || kind == SIM_STEP_EXCHANGE;
}

// As `visit`, on what a branch or an event reads. A tensor map's coordinates are left out.
static bool visit_inputs(const sim_kernel *kernel, const sim_instruction *instruction,
                         sim_step_kind kind, const bool *marks, bool value, bool *changed) {
  bool differs = false, has_detail = kind == SIM_STEP_THREAD_COPY || kind == SIM_STEP_PRODUCT;
  for (unsigned i = 0; i < instruction->operand_count; ++i) {
    const sim_operand *operand = &instruction->operands[i];
    if (operand->kind == SIM_ADDRESS && kind != SIM_STEP_PRODUCT)
      differs |= visit(kernel, operand->items, false, marks, value, changed);
    else if (kind == SIM_STEP_BRANCH || (has_detail && i == SIM_DETAIL_OPERAND))
      differs |= visit(kernel, operand, false, marks, value, changed);
  }
  return differs;
}

static void find_needed(sim_heap *heap, const sim_kernel *kernel, sim_step *steps) {
  bool *needed = sim_allocate(heap, sim_variable_count(kernel));
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t i = kernel->code_size; i--;) {
      const sim_instruction *instruction = &kernel->code[i];
      sim_step *step = &steps[i];
      step->has_needed_result = sim_any_marked(kernel, instruction, true, needed);
      if (step->kind >= SIM_STEP_BRANCH)
        changed |= visit_inputs(kernel, instruction, step->kind, needed, true, needed);
      else if (!step->has_needed_result)
        continue;
      if (is_evaluated(step->kind))
        changed |= sim_mark(kernel, instruction, false, needed, true);
      changed |= !needed[sim_guard_variable(kernel, instruction)];
      needed[sim_guard_variable(kernel, instruction)] = true;
    }
  }
}

static void find_data(sim_heap *heap, const sim_kernel *kernel, sim_step *steps) {
  bool *is_data = sim_allocate(heap, sim_variable_count(kernel));
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t i = 0; i < kernel->code_size; ++i) {
      const sim_instruction *instruction = &kernel->code[i];
      sim_step *step = &steps[i];
      if (step->kind < SIM_STEP_BRANCH && !step->has_needed_result)
        continue;
      step->depends_on_data =
          is_data[sim_guard_variable(kernel, instruction)] ||
          (is_evaluated(step->kind)
               ? sim_any_marked(kernel, instruction, false, is_data)
               : visit_inputs(kernel, instruction, step->kind, is_data, false, NULL));
      if (step->kind == SIM_STEP_OPAQUE || step->kind == SIM_STEP_ACCESS || step->depends_on_data)
        changed |= sim_mark(kernel, instruction, true, is_data, true);
    }
  }
}

//===-- Control flow ------------------------------------------------------===//

uint32_t sim_successor(const sim_kernel *kernel, const sim_step *steps, uint32_t index,
                       uint32_t n) {
  const sim_instruction *instruction = &kernel->code[index];
  sim_step_kind kind = steps[index].kind;
  const sim_operand *table =
      kind == SIM_STEP_BRANCH && instruction->operand_count > 1 ? &instruction->operands[1] : NULL;
  uint32_t targets = table ? table->count : kind == SIM_STEP_BRANCH || kind == SIM_STEP_EXIT;
  if (n < targets)
    return kind == SIM_STEP_EXIT
               ? kernel->code_size
               : (uint32_t)(table ? table->items : instruction->operands)[n].value;
  bool goes_on = instruction->guard || (!targets && kind != SIM_STEP_TRAP);
  return n == targets && goes_on ? index + 1 : UINT32_MAX;
}

// Lists the instructions that can reach the end, each after one of its successors.
static uint32_t order_from_end(sim_heap *heap, const sim_kernel *kernel, const sim_step *steps,
                               uint32_t *out_order) {
  typedef struct edge {
    uint32_t from;
    struct edge *next;
  } edge;
  uint32_t end = kernel->code_size, count = 0;
  edge **into = sim_allocate(heap, (end + 1) * sizeof(edge *));
  for (uint32_t i = 0; i < end; ++i)
    for (uint32_t n = 0, to; (to = sim_successor(kernel, steps, i, n)) != UINT32_MAX; ++n) {
      edge *added = sim_allocate(heap, sizeof *added);
      *added = (edge){i, into[to]};
      into[to] = added;
    }
  bool *seen = sim_allocate(heap, end + 1);
  out_order[count++] = end;
  for (uint32_t i = 0; i < count; ++i)
    for (const edge *in = into[out_order[i]]; in; in = in->next)
      if (!seen[in->from]) {
        seen[in->from] = true;
        out_order[count++] = in->from;
      }
  return count;
}

// Cooper, Harvey and Kennedy's algorithm. A post-dominator is nearer to the end, so it is earlier
// in the breadth-first order.
static void find_joins(sim_heap *heap, const sim_kernel *kernel, sim_step *steps) {
  uint32_t end = kernel->code_size, *order = sim_allocate(heap, (end + 1) * sizeof *order);
  uint32_t count = order_from_end(heap, kernel, steps, order);
  uint32_t *rank = sim_allocate(heap, (end + 1) * sizeof *rank);
  for (uint32_t i = 0; i < count; ++i)
    rank[order[i]] = i;
  bool *has_join = sim_allocate(heap, end + 1);
  has_join[end] = true;
  for (uint32_t i = 0; i <= end; ++i)
    steps[i].join = end;
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t i = 1; i < count; ++i) {
      uint32_t at = order[i], join = UINT32_MAX;
      for (uint32_t n = 0, to; (to = sim_successor(kernel, steps, at, n)) != UINT32_MAX; ++n) {
        if (!has_join[to])
          continue;
        for (join = join == UINT32_MAX ? to : join; join != to;)
          if (rank[join] > rank[to])
            join = steps[join].join;
          else
            to = steps[to].join;
      }
      changed |= !has_join[at] || steps[at].join != join;
      has_join[at] = true;
      steps[at].join = join;
    }
  }
}

sim_step *sim_slice(sim_heap *heap, const sim_kernel *kernel) {
  uint32_t end = kernel->code_size;
  sim_step *steps = sim_allocate(heap, (end + 1) * sizeof *steps);
  for (uint32_t i = 0; i < end; ++i)
    steps[i].kind = kind_of(&kernel->code[i]);
  find_needed(heap, kernel, steps);
  find_data(heap, kernel, steps);
  find_joins(heap, kernel, steps);
  steps[end].next_needed = end;
  for (uint32_t i = end; i--;)
    steps[i].next_needed = steps[i].has_needed_result || steps[i].kind >= SIM_STEP_BRANCH
                               ? i
                               : steps[i + 1].next_needed;
  return steps;
}
