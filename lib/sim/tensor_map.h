// Tensor maps as the simulator stores them, and the swizzles of shared memory.
#ifndef TIRX_SIM_TENSOR_MAP_H
#define TIRX_SIM_TENSOR_MAP_H

#include "sim/machine.h"

// CUtensorMapSwizzle.
typedef enum {
  SIM_SWIZZLE_NONE,
  SIM_SWIZZLE_32B,
  SIM_SWIZZLE_64B,
  SIM_SWIZZLE_128B,
  SIM_SWIZZLE_128B_ATOM_32B,
  SIM_SWIZZLE_128B_ATOM_32B_FLIP_8B,
  SIM_SWIZZLE_128B_ATOM_64B,
} sim_swizzle;

static inline uint32_t sim_swizzle_span(sim_swizzle swizzle) {
  return 16u << SIM_MIN(swizzle, SIM_SWIZZLE_128B);
}

// PTX ISA 5.5.7. The pattern follows the address itself, `phase` lines of 128 bytes late.
static inline uint32_t sim_swizzled(sim_swizzle swizzle, uint32_t address, uint32_t phase) {
  uint32_t line = (address >> 7) - phase;
  if (swizzle <= SIM_SWIZZLE_128B)
    return address ^ (line & ((1u << swizzle) - 1)) << 4;
  return address ^ (swizzle == SIM_SWIZZLE_128B_ATOM_64B ? (line & 1) << 6 : (line & 3) << 5);
}

typedef struct {
  sim_type type; // for reductions
  uint8_t global_bits, shared_bits;
  bool flushes;
} sim_tensor_element;

sim_tensor_element sim_tensor_element_of(const tirx_sim_tensor_map *map);
// Reads and checks the tensor map at a generic address.
tirx_sim_tensor_map sim_load_tensor_map(sim_warp *warp, unsigned lane, uint64_t address);

#endif
