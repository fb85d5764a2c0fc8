// Tensor memory is stored by columns, so that a warp's 32 lanes of one column are one register.
#ifndef TIRX_SIM_TENSOR_MEMORY_H
#define TIRX_SIM_TENSOR_MEMORY_H

#include "sim/machine.h"

static inline uint32_t *sim_tensor_column(const sim_cta *cta, uint32_t column) {
  return (uint32_t *)cta->tensor.data + (size_t)column * SIM_TENSOR_LANES;
}

// Checks an access to `count` columns of `lanes` lanes, both lane numbers multiples of 16.
void sim_touch_tensor(sim_access *access, sim_cta *cta, uint32_t lane, uint32_t lanes,
                      uint32_t column, uint32_t count);

#endif
