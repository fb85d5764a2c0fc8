// What a dry run needs to know of a kernel's code: which instructions decide control flow and
// addresses, which of those depend on data, and where lanes that part meet again.
#ifndef TIRX_SIM_SLICE_H
#define TIRX_SIM_SLICE_H

#include "sim/machine.h"

typedef enum {
  SIM_STEP_OPAQUE, // its results are data
  SIM_STEP_COMPUTE,
  SIM_STEP_EXCHANGE, // between lanes
  SIM_STEP_ELECT,
  SIM_STEP_CANCEL, // asks whether a cluster was cancelled, or which
  SIM_STEP_BRANCH,
  SIM_STEP_EXIT,
  SIM_STEP_TRAP,
  SIM_STEP_ACCESS, // from here on, each is an event
  SIM_STEP_THREAD_COPY,
  SIM_STEP_WAIT,
  SIM_STEP_PRODUCT,
} sim_step_kind;

// Of cp.async, its source's size; of tcgen05.mma, its instruction descriptor.
enum { SIM_DETAIL_OPERAND = 3 };

typedef struct {
  sim_step_kind kind;
  bool has_needed_result, depends_on_data;
  uint32_t next_needed; // this instruction or the first after it that a dry run cannot skip
  uint32_t join;        // its immediate post-dominator
} sim_step;

// One for each instruction, and one more for the kernel's end.
sim_step *sim_slice(sim_heap *heap, const sim_kernel *kernel);

// The instruction's `n`th successor, or UINT32_MAX. A conditional branch's target comes first.
uint32_t sim_successor(const sim_kernel *kernel, const sim_step *steps, uint32_t index, uint32_t n);

// Registers and predicates are numbered together.
uint32_t sim_variable_count(const sim_kernel *kernel);
uint32_t sim_guard_variable(const sim_kernel *kernel, const sim_instruction *instruction);
// Whether any variable that the instruction writes, or else reads, is marked.
bool sim_any_marked(const sim_kernel *kernel, const sim_instruction *instruction, bool written,
                    const bool *marks);
// Gives them all this mark, and returns whether that changed any.
bool sim_mark(const sim_kernel *kernel, const sim_instruction *instruction, bool written,
              bool *marks, bool mark);

void sim_dry_run(sim_run *run);

#endif
