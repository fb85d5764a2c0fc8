// What one warp's access costs in shared memory and in global memory.
#ifndef TIRX_REPORT_COALESCING_H
#define TIRX_REPORT_COALESCING_H

#include <stdbool.h>
#include <stdint.h>

// Each lane in the mask accesses `bytes` bytes at its address, which is a multiple of that.
typedef struct {
  const uint64_t *addresses;
  uint32_t lanes, bytes;
} tirx_warp_access;

typedef struct {
  int actual, ideal;
} tirx_access_cost;

// In wavefronts; those past the ideal are bank conflicts. Lanes go in groups that move 128 bytes,
// and a group takes as many wavefronts as its busiest bank has different words. With `may_pair`, as
// in plain loads, groups are twice as large if neighbouring lanes ask for the same address.
tirx_access_cost tirx_shared_cost(tirx_warp_access access, bool may_pair);

// In sectors.
tirx_access_cost tirx_global_cost(tirx_warp_access access);
int tirx_cache_lines(tirx_warp_access access);

#endif
