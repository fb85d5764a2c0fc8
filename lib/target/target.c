#include "target/target.h"

#include "layout/layout.h"

#include <string.h>

static const tirx_target targets[] = {
    {.name = "sm_100a",
     .sm_count = 148,
     .shared_bytes = INT64_C(227) * 1024,
     .tensor_columns = 512,
     .has_launch_control = true,
     .mma = TIRX_MMA_TCGEN05,
     .mma_rows = 128},
    {.name = "sm_90a",
     .sm_count = 132,
     .shared_bytes = INT64_C(227) * 1024,
     .mma = TIRX_MMA_WGMMA,
     .mma_rows = 64},
};

const tirx_target *tirx_target_find(const char *name) {
  for (size_t i = 0; i < sizeof targets / sizeof targets[0]; ++i)
    if (!strcmp(targets[i].name, name))
      return &targets[i];
  return NULL;
}

const tirx_target *tirx_target_default(void) { return &targets[0]; }

int tirx_launch_registers(int warps) {
  // Each of the SM's four partitions has a quarter of the registers and every fourth warp.
  int warpgroups = (warps + TIRX_WARPGROUP_WARPS - 1) / TIRX_WARPGROUP_WARPS;
  int registers = TIRX_SM_REGISTERS / (warpgroups * TIRX_WARPGROUP_WARPS * TIRX_WARP_LANES);
  return registers > TIRX_MAX_REGISTERS ? TIRX_MAX_REGISTERS
                                        : registers / TIRX_REGISTER_UNIT * TIRX_REGISTER_UNIT;
}
