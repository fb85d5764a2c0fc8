// The steps from a compiled kernel to its predicted time.
#ifndef TIRX_REPORT_MODEL_H
#define TIRX_REPORT_MODEL_H

#include "report/report.h"

// Buffer `n` of the assumed call lies at address (n + 1) << TIRX_BUFFER_SHIFT. The arguments come
// first, and then the results, the workspace and the constants.
enum { TIRX_BUFFER_SHIFT = 44 };

typedef struct {
  double bytes;
  bool is_in_l2;                         // an earlier kernel has left it there
  double read, read_by_threads, written; // by the current kernel
} tirx_assumed_buffer;

typedef struct {
  tirx_call call;
  TIRX_LIST(tirx_assumed_buffer) buffers;
  const tirx_plan_value *slots; // of the plan, after running it
  TIRX_LIST(const tirx_plan_statement *) launches;
} tirx_assumed_call;

// assumptions.c. These return a problem, or NULL.
const char *tirx_assume(tirx_arena *arena, const tirx_program *program, const char *text,
                        tirx_report *report, tirx_assumed_call *out_call);
const char *tirx_run_plan(tirx_arena *arena, const tirx_program *program, const tirx_report *report,
                          tirx_kernel_reports kernels, tirx_assumed_call *call);

// resources.c: roles, registers, memory maps and occupancy.
void tirx_find_resources(tirx_arena *arena, const tirx_report_inputs *inputs,
                         const tirx_target *target, tirx_kernel_report *kernel);
// The position of a role in the kernel's list. NULL is the common role.
intptr_t tirx_role_position(const tirx_kernel_report *kernel, const char *name);

// What one PTX instruction takes in the whole grid.
typedef struct {
  tirx_sim_instruction instruction;
  double survival; // the share of its accesses that ptxas has not joined to others
  intptr_t role;
  double visits;                  // by warps
  double cycles[TIRX_UNIT_COUNT]; // those of device memory are left to the prediction
  bool awaits_memory;             // it is a thread's load from global memory
} tirx_instruction_cost;

typedef struct {
  tirx_arena *arena;
  const tirx_report_inputs *inputs;
  const tirx_report *report;
  tirx_assumed_call *call;
  tirx_kernel_report *kernel;
  TIRX_LIST(tirx_instruction_cost) costs;
  double longest_cta; // over the average one
} tirx_model;

// traffic.c: a dry run gives visits, accesses, products and rounds. Returns false on an obstacle.
bool tirx_count_traffic(tirx_model *model, const tirx_plan_statement *launch);
// widths.c, before that dry run.
void tirx_match_shared_accesses(tirx_model *model);
// pipes.c: the SASS gives the cycles of the threads' units.
void tirx_count_pipes(tirx_model *model);
// prediction.c
void tirx_predict(tirx_model *model, bool is_first);

#endif
