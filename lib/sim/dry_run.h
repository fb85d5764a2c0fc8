// Follows a kernel's control flow and addresses, without its data, its memory or the checker.
//
// Each warp runs alone, so every wait succeeds at once. Only the instructions that a branch or an
// address needs are evaluated, which makes a dry run quick at any size. A load gives a made-up
// number below 100, and no cluster is ever cancelled.
#ifndef TIRX_SIM_DRY_RUN_H
#define TIRX_SIM_DRY_RUN_H

#include "sim/sim.h"

enum { TIRX_SIM_LANES = 32 };

typedef struct {
  uint32_t line;
  const char *mnemonic;
  uint32_t bytes;             // that each lane loads, stores or copies; else 0
  uint32_t compound_operands; // a mask of those that are addresses or lists of registers
} tirx_sim_instruction;

uint32_t tirx_sim_instruction_count(const tirx_sim_kernel *kernel);
tirx_sim_instruction tirx_sim_instruction_at(const tirx_sim_kernel *kernel, uint32_t index);

// One warp's execution of a load, store, atomic, copy, mbarrier wait or tcgen05.mma.
typedef struct {
  uint32_t instruction, warp, lanes;
  bool depends_on_data;
  uint64_t addresses[2][TIRX_SIM_LANES]; // its first two; of a wait, only the first lane's
  uint32_t details[TIRX_SIM_LANES]; // the bytes that cp.async reads, or an instruction descriptor
} tirx_sim_event;

struct tirx_sim_dry_run {
  // With this, nothing runs. It gets for each instruction the mask of the warps that can reach it.
  uint32_t *out_warps;

  // Clusters from all over the grid run until this many instructions have been evaluated.
  uint64_t sample_steps;
  void (*on_event)(const tirx_sim_event *event, void *user_data);
  void *user_data;
  int64_t *out_visits; // for each instruction, how often a warp came to it; starts zeroed
  uint32_t out_ctas;   // that ran
  uint64_t out_longest_cluster, out_all_clusters; // in visits
  bool out_branches_on_data;
};

#endif
