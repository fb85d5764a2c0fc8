#include "report/coalescing.h"

#include "layout/layout.h"
#include "target/rates.h"

static bool is_active(tirx_warp_access access, int lane) { return access.lanes >> lane & 1; }

// Lists the different blocks of that size, a power of two, that the lanes' addresses lie in.
static int find_blocks(tirx_warp_access access, uint32_t size, uint64_t *out_blocks) {
  int count = 0, shift = __builtin_ctz(size);
  uint64_t highest = 0;
  for (uint32_t rest = access.lanes; rest; rest &= rest - 1) {
    uint64_t block = access.addresses[__builtin_ctz(rest)] >> shift;
    int i = block > highest ? 0 : count;
    while (i && out_blocks[i - 1] != block)
      --i;
    if (!i)
      out_blocks[count++] = block;
    highest = block > highest ? block : highest;
  }
  return count;
}

static bool neighbours_agree(tirx_warp_access access, int distance) {
  for (int lane = 0; lane < TIRX_WARP_LANES; ++lane)
    if (is_active(access, lane) && is_active(access, lane ^ distance) &&
        access.addresses[lane] != access.addresses[lane ^ distance])
      return false;
  return true;
}

tirx_access_cost tirx_shared_cost(tirx_warp_access access, bool may_pair) {
  uint32_t width = access.bytes < TIRX_BANK_BYTES ? TIRX_BANK_BYTES : access.bytes;
  uint32_t columns = TIRX_BANKS * TIRX_BANK_BYTES / width, group = columns;
  if (may_pair && group < TIRX_WARP_LANES &&
      (neighbours_agree(access, 1) || neighbours_agree(access, 2)))
    group *= 2;
  tirx_access_cost cost = {0};
  for (uint32_t first = 0; first < TIRX_WARP_LANES; first += group) {
    tirx_warp_access part = access;
    part.lanes &= (uint32_t)(((UINT64_C(1) << group) - 1) << first);
    uint64_t words[TIRX_WARP_LANES];
    int depths[TIRX_BANKS] = {0}, deepest = 0;
    for (int i = find_blocks(part, width, words); i--;)
      if (++depths[words[i] & (columns - 1)] > deepest)
        ++deepest;
    cost.actual += deepest;
    cost.ideal += deepest > 0;
  }
  return cost;
}

tirx_access_cost tirx_global_cost(tirx_warp_access access) {
  uint64_t blocks[TIRX_WARP_LANES];
  int bytes = find_blocks(access, access.bytes, blocks) * (int)access.bytes;
  return (tirx_access_cost){find_blocks(access, TIRX_SECTOR_BYTES, blocks),
                            (bytes + TIRX_SECTOR_BYTES - 1) / TIRX_SECTOR_BYTES};
}

int tirx_cache_lines(tirx_warp_access access) {
  uint64_t blocks[TIRX_WARP_LANES];
  return find_blocks(access, TIRX_CACHE_LINE_BYTES, blocks);
}
