// A compiled program, as the parts of the report read it.
#ifndef TIRX_REPORT_CODE_H
#define TIRX_REPORT_CODE_H

#include "report/listing.h"
#include "runtime/program.h"
#include "sim/dry_run.h"

#include <string.h>

// Starts zeroed.
typedef struct {
  tirx_program *program; // NULL if the PTX has no launch plan
  tirx_sim_module *module;
  tirx_sim_report refusal; // why there is no module
} tirx_code;

// `ptx` has its constants attached.
void tirx_code_open(tirx_code *code, MlirStringRef ptx);
void tirx_code_close(tirx_code *code);
// NULL if the simulator cannot read the PTX.
const tirx_sim_kernel *tirx_code_kernel(const tirx_code *code, const char *name);
// Has the kernel's name, shapes and zeroed parameters, and a grid of one cluster.
tirx_sim_launch tirx_code_launch(tirx_arena *arena, const tirx_code *code, uint32_t kernel);

// Finds the role of each PTX line and instruction, from the warps that can reach it.
void tirx_assign_roles(tirx_arena *arena, const tirx_code *code, tirx_listing *listing);

static inline bool tirx_starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

#endif
