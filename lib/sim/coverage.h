// Which instructions ran, and in which modes, for tirx_sim_launch.on_executed.
#ifndef TIRX_SIM_COVERAGE_H
#define TIRX_SIM_COVERAGE_H

#include "sim/matrix.h"

// Notes something about the executing instruction that only its operands' values tell.
void sim_cover_mode(sim_warp *warp, const char *format, ...) SIM_PRINTF(2);
void sim_cover_matrix(sim_warp *warp, const char *operand, const sim_shared_matrix *matrix);
void sim_cover_tensor_map(sim_warp *warp, const tirx_sim_tensor_map *map);

void sim_report_coverage(const sim_run *run);

#endif
