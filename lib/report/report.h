// What a program will cost on a GPU, found without one. docs/inspect.md describes the model.
#ifndef TIRX_REPORT_REPORT_H
#define TIRX_REPORT_REPORT_H

#include "report/code.h"
#include "target/rates.h"

enum { TIRX_REPORT_VERSION = 1 };

typedef enum {
  TIRX_UNIT_ISSUE,
  TIRX_UNIT_FMA,
  TIRX_UNIT_INTEGER,
  TIRX_UNIT_SPECIAL,
  TIRX_UNIT_F64,
  TIRX_UNIT_L1, // and shared memory. Threads drive the units up to here.
  TIRX_UNIT_TENSOR,
  TIRX_UNIT_L2,
  TIRX_UNIT_MEMORY,
  TIRX_UNIT_COUNT,
} tirx_unit;

extern const char *const tirx_unit_names[TIRX_UNIT_COUNT];

typedef struct {
  const char *name, *value;
  bool is_asked; // by a schedule; else the compiler chose it, or the program states it
} tirx_reported_choice;

typedef struct {
  tirx_source_line source;
  const char *launch; // that it is about, if its remark says so
  const char *text;
} tirx_reason;
typedef TIRX_LIST(tirx_reason) tirx_reasons;

typedef struct {
  const char *name;
  int first_warp, warps;
  int register_budget, registers; // of a thread; the second is the highest that its SASS names
  int instructions, spill_stores, spill_loads; // in its SASS
} tirx_reported_role;

typedef struct {
  const char *name;
  int64_t offset, size, slots; // in bytes of shared memory, or columns of tensor memory
} tirx_reported_buffer;
typedef TIRX_LIST(tirx_reported_buffer) tirx_reported_buffers;

// A ring of mbarriers.
typedef struct {
  const char *barrier, *producer, *consumer;
  int64_t offset, slots, arrivals;
  bool carries_loads; // from global memory
  double rounds;      // in an average CTA
} tirx_reported_handoff;

// What threads do on one source line, in the whole grid. The cost is in wavefronts of shared memory
// or sectors of global memory, and `ideal` is the least that so many bytes take.
typedef struct {
  tirx_source_line source;
  bool is_shared, depends_on_data;
  const char *kind; // load, store, atomic or copy
  double requests, cost, ideal;
} tirx_reported_access;

// A kernel, and one launch of it.
typedef struct {
  const char *name;
  uint32_t index; // in the plan
  tirx_source_line source;
  TIRX_LIST(tirx_reported_choice) schedule;
  tirx_reasons reasons;

  int warps, cluster, registers, spilled_bytes;
  int64_t shared_bytes, tensor_columns;
  TIRX_LIST(tirx_reported_role) roles; // the first is the common one
  tirx_reported_buffers shared, tensor;
  TIRX_LIST(tirx_reported_handoff) handoffs;
  int resident_ctas; // on one SM
  const char *occupancy_limit;

  int64_t ctas; // 0 if the assumed arguments do not launch it
  double waves;
  const char *obstacle; // why the rest is missing, or NULL
  int64_t sampled_ctas; // the rest is scaled up from these; 0 if it is missing
  bool branches_on_data;
  TIRX_LIST(tirx_reported_access) accesses;
  double instructions, tensor_operations, vector_operations, l2_bytes, memory_bytes;
  double unit_seconds[TIRX_UNIT_COUNT]; // of the busiest SM
  double roofline_seconds, seconds;
  const char *roofline_limit, *limit;
  const char *loop_limit; // NULL without a loop
} tirx_kernel_report;
typedef TIRX_LIST(tirx_kernel_report) tirx_kernel_reports;

typedef struct {
  const char *name, *value;
  bool is_guessed;
} tirx_reported_argument;

typedef struct {
  const char *entry;
  const tirx_target *target;
  tirx_rates rates;
  int sm_count;
  TIRX_LIST(tirx_reported_argument) arguments;
  const char *obstacle;        // why nothing is launched, or NULL
  tirx_kernel_reports kernels; // launches in order, and then the other kernels
  double seconds;              // NAN if a kernel's is missing
} tirx_report;

// Describes the launches of a module at the explicit stage. `schedule` is the flag's text or NULL,
// and each of the passes' `remarks` goes to the kernels that have code from its line.
tirx_kernel_reports tirx_outline_kernels(tirx_arena *arena, MlirOperation module,
                                         const char *schedule, tirx_reasons remarks);

typedef struct {
  const tirx_code *code; // with a program
  const tirx_listing *listing;
  tirx_kernel_reports outlines;
  const char *assembler_log;
  const char *assumptions; // the text of --assume, or NULL
} tirx_report_inputs;

// Returns what is wrong with the assumptions, or NULL.
const char *tirx_report_make(tirx_arena *arena, const tirx_report_inputs *inputs,
                             tirx_report *out_report);

void tirx_report_write_text(const tirx_report *report, tirx_sources *sources, FILE *out);
void tirx_report_write_json(const tirx_report *report, FILE *out);
// A JSON string. Bytes that are not UTF-8 become U+FFFD.
void tirx_json_quote(FILE *out, const char *text, const char *also_escaped);

#endif
