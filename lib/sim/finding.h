// Words for findings. The strings live until the run ends.
#ifndef TIRX_SIM_FINDING_H
#define TIRX_SIM_FINDING_H

#include "sim/machine.h"

// "consumer (warp 4, lane 3) of CTA (1, 0, 0)"; `lanes` may be 0.
const char *sim_name_warp(sim_run *run, uint32_t cluster, uint32_t warp, uint32_t lanes);
// "consumer (warps 4-7) of CTA (1, 0, 0)", for a mask of one CTA's warps.
const char *sim_name_warps(const sim_cta *cta, uint32_t warps);
const char *sim_name_cta(const sim_cta *cta);
// "'ld.shared.b32' at matmul.mlir:12:5 (kernel.ptx:80)"
const char *sim_name_instruction(sim_run *run, uint32_t index);
const char *sim_name_record(sim_run *run, const sim_record *record, uint32_t lanes);
const char *sim_name_place(sim_run *run, sim_place place);
const char *sim_name_mbarrier(const sim_mbarrier *mbarrier);
const char *sim_name_lanes(sim_run *run, uint32_t lanes);

// Stops the run with a finding about the instruction that `lanes` of `warp` are executing.
_Noreturn void sim_stop(sim_warp *warp, uint32_t lanes, tirx_sim_kind kind, const char *format, ...)
    SIM_PRINTF(4);
// Stops the run unless the launch tolerates the kind. Check sim_is_recorded first where the same
// finding may come many times.
void sim_object(sim_run *run, uint32_t instruction, tirx_sim_kind kind, const char *format, ...)
    SIM_PRINTF(4);
static inline bool sim_is_recorded(const sim_run *run, uint32_t instruction, tirx_sim_kind kind) {
  return run->tolerated[instruction] >> kind & 1;
}

// Describes what every warp of the cluster is doing.
const char *sim_describe_waits(sim_cluster *cluster);
_Noreturn void sim_report_deadlock(sim_cluster *cluster);

#endif
