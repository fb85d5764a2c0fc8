// The tcgen05 instructions of whole warps (allocation, ld, st, wait), and the fences.
#include "sim/tensor_memory.h"

#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

enum { MIN_COLUMNS = 32 };

static bool is_allocated(const sim_cta *cta, uint32_t column) {
  for (uint32_t i = 0; i < cta->allocation_count; ++i)
    if (column - cta->allocations[i].column < cta->allocations[i].count)
      return true;
  return false;
}

void sim_touch_tensor(sim_access *access, sim_cta *cta, uint32_t lane, uint32_t lanes,
                      uint32_t column, uint32_t count) {
  uint32_t who = access->whole_warp ? 0 : 1u << access->lane;
  if (lane % SIM_TENSOR_BAND || lane + lanes > SIM_TENSOR_LANES)
    sim_stop(access->warp, who, TIRX_SIM_OUT_OF_BOUNDS,
             "an access to %u lanes of tensor memory cannot start at lane %u", lanes, lane);
  for (uint32_t at = column; at < column + count; at = (at / MIN_COLUMNS + 1) * MIN_COLUMNS)
    if (!is_allocated(cta, at))
      sim_stop(access->warp, who, TIRX_SIM_OUT_OF_BOUNDS,
               "access to columns %u-%u of the tensor memory of %s, where column %u is not "
               "allocated, or has been freed",
               column, column + count - 1, sim_name_cta(cta), at);
  for (uint64_t band = lane / SIM_TENSOR_BAND; band < (lane + lanes) / SIM_TENSOR_BAND; ++band)
    sim_shadow_touch(access, (sim_place){&cta->tensor, band * SIM_TENSOR_COLUMNS + column}, count);
}

//===-- Allocation --------------------------------------------------------===//

static uint32_t column_count(sim_warp *warp) {
  uint32_t count = (uint32_t)sim_uniform(warp, &warp->instruction->operands[1], SIM_ALL_LANES);
  if (count < MIN_COLUMNS || count > SIM_TENSOR_COLUMNS || count & (count - 1))
    sim_stop(warp, 0, TIRX_SIM_OPERAND, "%u columns are not a power of two from 32 to 512", count);
  return count;
}

// With cta_group::2, a warp may block until one of the peer CTA comes too; here it always does.
static bool has_met_peer(sim_warp *warp) {
  if (!(warp->instruction->flags & SIM_PAIRED))
    return true;
  if (!warp->allocation_ticket) {
    warp->allocation_ticket = ++warp->cta->allocation_tickets;
    warp->cta->allocating_warp = warp;
    warp->cluster->changed = true;
  }
  if (warp->cluster->ctas[warp->cta->rank ^ 1].allocation_tickets >= warp->allocation_ticket)
    return true;
  sim_retry(warp, SIM_AT_TENSOR_ALLOCATOR, 0);
  return false;
}

static uint32_t find_free_columns(const sim_cta *cta, uint32_t count) {
  uint32_t start = 0;
  for (uint32_t at = 0; at < SIM_TENSOR_COLUMNS && at < start + count; at += MIN_COLUMNS)
    if (is_allocated(cta, at))
      start = (uint32_t)sim_round_up(at + 1, count);
  return start;
}

static void allocate(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_converge_warp(warp, lanes) || !has_met_peer(warp))
    return;
  sim_cta *cta = warp->cta;
  uint32_t count = column_count(warp), column = find_free_columns(cta, count);
  if (cta->relinquished)
    sim_stop(warp, 0, TIRX_SIM_LIFETIME, "the CTA has relinquished its permit to allocate");
  if (cta->last_allocation_size && count > cta->last_allocation_size)
    sim_stop(warp, 0, TIRX_SIM_OPERAND, "an allocation of %u columns may not follow one of %u",
             count, cta->last_allocation_size);
  if (column + count > SIM_TENSOR_COLUMNS) {
    sim_retry(warp, SIM_AT_TENSOR_ALLOCATOR, count);
    return;
  }
  warp->allocation_ticket = 0;
  cta->last_allocation_size = count;
  cta->allocations[cta->allocation_count++] =
      (sim_allocation){column, count, sim_instruction_index(warp), warp->cluster_index};
  if (!cta->tensor.data)
    cta->tensor.data = sim_allocate_filled(
        &warp->run->heap, sizeof(uint32_t) * SIM_TENSOR_LANES * SIM_TENSOR_COLUMNS, SIM_POISON);
  sim_place place = sim_locate_shared(warp, 0, instruction->space,
                                      sim_address(warp, instruction->operands, 0), 4, 4);
  sim_pool_views(warp);
  sim_access access =
      sim_agent_access(warp, 0, SIM_WRITES, SIM_BY_THREAD, warp->agent + SIM_LANES, warp->time);
  access.whole_warp = true;
  memcpy(sim_touch(&access, place, sizeof column), &column, sizeof column);
}

static void check_unused(sim_warp *warp, sim_cta *cta, uint32_t column, uint32_t count) {
  sim_pool_views(warp);
  sim_access access =
      sim_agent_access(warp, 0, SIM_WRITES, SIM_BY_THREAD, warp->agent + SIM_LANES, warp->time);
  access.whole_warp = access.ignores_fences = true;
  access.only_checks = cta != warp->cta;
  sim_touch_tensor(&access, cta, 0, SIM_TENSOR_LANES, column, count);
}

static void deallocate(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_converge_warp(warp, lanes) || !has_met_peer(warp))
    return;
  sim_cta *cta = warp->cta;
  warp->allocation_ticket = 0;
  uint32_t column = (uint32_t)sim_uniform(warp, instruction->operands, lanes);
  uint32_t count = column_count(warp), at = 0;
  while (at < cta->allocation_count &&
         (cta->allocations[at].column != column || cta->allocations[at].count != count))
    ++at;
  if (at == cta->allocation_count)
    sim_stop(warp, 0, TIRX_SIM_LIFETIME, "%u columns at address 0x%x are no allocation of this CTA",
             count, column);
  // Either warp of a pair may be the one that frees both halves. The first to get here checks both.
  sim_cta *peer = instruction->flags & SIM_PAIRED ? &warp->cluster->ctas[cta->rank ^ 1] : NULL;
  if (peer && peer->allocating_warp->allocation_ticket == cta->allocation_tickets) {
    if (peer->allocating_warp->instruction->execute != deallocate)
      sim_stop(warp, 0, TIRX_SIM_DIVERGENCE, "the peer CTA allocates instead");
    check_unused(warp, peer, column, count);
    check_unused(peer->allocating_warp, cta, column, count);
  }
  check_unused(warp, cta, column, count);
  for (uint64_t band = 0; band < SIM_TENSOR_LANES / SIM_TENSOR_BAND; ++band)
    sim_shadow_clear(&cta->tensor, band * SIM_TENSOR_COLUMNS + column, count);
  cta->allocations[at] = cta->allocations[--cta->allocation_count];
  warp->cluster->changed = true;
}

static void relinquish(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  warp->cta->relinquished |= sim_converge_warp(warp, lanes);
}

//===-- Loads and stores --------------------------------------------------===//

enum { SHAPE_32X32, SHAPE_16X64, SHAPE_16X128, SHAPE_16X256, SHAPE_16X32X2 };

typedef struct {
  uint32_t lane, column;
} position;

// Where a thread's register lies, from the address of the instruction. PTX ISA 9.7.16.2.3.1.
SIM_INLINE position position_of(unsigned shape, unsigned thread, unsigned index) {
  switch (shape) {
  case SHAPE_32X32:
    return (position){thread, index};
  case SHAPE_16X64:
    return (position){thread / 4 + thread % 2 * 8, 2 * index + thread / 2 % 2};
  case SHAPE_16X128:
    return (position){thread / 4 + index % 2 * 8, index / 2 * 4 + thread % 4};
  case SHAPE_16X256:
    return (position){thread / 4 + index / 2 % 2 * 8, index / 4 * 8 + thread % 4 * 2 + index % 2};
  default:
    return (position){thread % 16, index};
  }
}

static sim_access warp_access(sim_warp *warp, bool stores) {
  if (!warp->tensor_agent)
    warp->tensor_agent = sim_new_agents(warp->cluster, 2);
  sim_pool_views(warp);
  unsigned stalest = 0;
  SIM_ALL (lane)
    stalest = warp->after_fence_times[lane] < warp->after_fence_times[stalest] ? lane : stalest;
  sim_access access = sim_agent_access(warp, stalest, stores ? SIM_WRITES : SIM_READS,
                                       stores ? SIM_BY_TENSOR_STORE : SIM_BY_TENSOR_LOAD,
                                       warp->tensor_agent + stores,
                                       warp->tensor_times[stores] = sim_tick(warp->cluster));
  access.whole_warp = true;
  return access;
}

// `operation` is 1 for a store, `mode` the shape, `count` the split of .16x32bx2, and SIM_VARIANT
// the packing of two 16-bit columns into a register.
static void move_registers(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_converge_warp(warp, lanes))
    return;
  bool stores = instruction->operation;
  const sim_operand *address = &instruction->operands[!stores];
  const sim_operand *registers =
      &instruction->operands[stores ? instruction->operand_count - 1 : 0];
  uint32_t base = (uint32_t)(sim_uniform(warp, address->items, lanes) + address->value);
  uint32_t shape = instruction->mode, spread = instruction->flags & SIM_VARIANT ? 2 : 1;
  uint32_t first_lane = base >> 16, first_column = base & 0xffff;
  uint32_t height = shape == SHAPE_32X32 ? 32 : 16, own = warp->index % SIM_WARPGROUP * SIM_LANES;
  uint32_t width =
      registers->count * spread * (shape == SHAPE_32X32 || shape == SHAPE_16X32X2 ? 1 : 2);
  uint32_t index = sim_instruction_index(warp);
  if (first_lane / SIM_LANES != own / SIM_LANES &&
      !sim_is_recorded(warp->run, index, TIRX_SIM_OPERAND))
    sim_object(warp->run, index, TIRX_SIM_OPERAND,
               "%s can reach only lanes %u-%u of tensor memory, not lane %u: %s",
               sim_name_warps(warp->cta, 1u << warp->index), own, own + 31, first_lane,
               sim_name_instruction(warp->run, index));
  first_lane = own + first_lane % SIM_LANES; // which is what the hardware does
  if (first_lane % height)
    sim_stop(warp, 0, TIRX_SIM_OUT_OF_BOUNDS, "an access to %u lanes cannot start at lane %u",
             height, first_lane);
  sim_access access = warp_access(warp, stores);
  sim_touch_tensor(&access, warp->cta, first_lane, height, first_column, width);
  if (instruction->count)
    sim_touch_tensor(&access, warp->cta, first_lane, height, first_column + instruction->count,
                     width);
  for (unsigned item = 0; item < registers->count; ++item) {
    const sim_operand *operand = &registers->items[item];
    if (shape == SHAPE_32X32 && spread == 1 && operand->bytes == 4) {
      uint32_t *cells = sim_tensor_column(warp->cta, first_column + item) + first_lane;
      uint32_t *words = sim_words(warp, operand);
      memcpy(stores ? cells : words, stores ? words : cells, SIM_LANES * sizeof *words);
      continue;
    }
    SIM_ALL (thread) {
      position at = position_of(shape, thread, item);
      uint32_t column = first_column + at.column * spread + thread / 16 * instruction->count;
      uint32_t *low = sim_tensor_column(warp->cta, column) + first_lane + at.lane;
      uint32_t *high = low + (size_t)(spread - 1) * SIM_TENSOR_LANES;
      if (stores) {
        uint32_t word = sim_word(warp, operand, thread);
        *high = word >> 16;
        *low = spread == 1 ? word : word & 0xffff;
      } else {
        sim_set_value(warp, operand, thread, spread == 1 ? *low : (*low & 0xffff) | *high << 16);
      }
    }
  }
}

static void wait_for_moves(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (sim_converge_warp(warp, lanes) && warp->tensor_agent)
    sim_learn(warp, lanes, warp->tensor_agent + instruction->operation, SIM_ORDERED,
              warp->tensor_times[instruction->operation]);
}

static void fence_before(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  for (uint32_t stores = 0; warp->tensor_agent && stores < 2; ++stores)
    sim_learn(warp, lanes, warp->tensor_agent + stores, SIM_TENSOR_FENCED,
              warp->tensor_times[stores]);
  SIM_EACH_LANE (lane, lanes) {
    warp->mma_fenced[lane] = warp->mma_time;
    if (warp->mma_agents[lane])
      sim_learn(warp, lanes, warp->mma_agents[lane], SIM_TENSOR_FENCED, warp->mma_time);
  }
}

static void fence_after(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  uint32_t time = sim_tick(warp->cluster);
  SIM_EACH_LANE (lane, lanes) {
    warp->mma_fenced[lane] = warp->mma_time;
    warp->after_fence_times[lane] = time;
  }
  while (lanes) {
    uint32_t group = sim_next_group(warp->views, &lanes);
    sim_set_views(warp, warp->after_fence, group, warp->views[sim_first_lane(group)]);
  }
}

static sim_handler *decode_move(sim_decoder *decoder, bool stores) {
  sim_instruction *instruction = decoder->instruction;
  if (sim_take(decoder, "red"))
    sim_unsupported(decoder, "'.red'");
  instruction->operation = stores;
  unsigned shape = instruction->mode =
      (uint8_t)sim_need_choice(decoder, "32x32b|16x64b|16x128b|16x256b|16x32bx2");
  uint32_t count = 1u << sim_need_choice(decoder, "x1|x2|x4|x8|x16|x32|x64|x128");
  count *= shape == SHAPE_16X256 ? 4 : shape == SHAPE_16X128 ? 2 : 1;
  sim_take_flag(decoder, stores ? "unpack::16b" : "pack::16b", SIM_VARIANT);
  sim_need_type(decoder, "b32");
  bool split = shape == SHAPE_16X32X2;
  sim_need_operands(decoder, stores ? (split ? "aiS" : "aS") : (split ? "Dai" : "Da"));
  sim_need_items(decoder, stores ? instruction->operand_count - 1u : 0, count);
  uint64_t offset = split ? instruction->operands[stores ? 1 : 2].value : 0;
  if (count > 128 || offset >= SIM_TENSOR_COLUMNS)
    sim_refuse(decoder, "moves more than 128 registers, or splits them beyond tensor memory");
  instruction->count = (uint16_t)offset;
  return move_registers;
}

void sim_need_cta_group(sim_decoder *decoder) {
  sim_kernel *kernel = decoder->parser->kernel;
  uint32_t group = 1 + (uint32_t)sim_need_choice(decoder, "cta_group::1|cta_group::2");
  if (kernel->cta_group && kernel->cta_group != group)
    sim_refuse(decoder, "is in a kernel that uses cta_group::%u", kernel->cta_group);
  kernel->cta_group = group;
  decoder->instruction->flags |= group == 2 ? SIM_PAIRED : 0;
}

sim_handler *sim_decode_tensor_memory(sim_decoder *decoder) {
  enum { LD, ST, WAIT_LD, WAIT_ST, ALLOC, DEALLOC, RELINQUISH, BEFORE, AFTER };
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "tcgen05") < 0)
    return NULL;
  int operation = sim_take_choice(decoder, "ld|st|wait::ld|wait::st|alloc|dealloc|"
                                           "relinquish_alloc_permit|fence::before_thread_sync|"
                                           "fence::after_thread_sync");
  if (operation < 0)
    return NULL;
  if (operation < BEFORE) {
    sim_need_choice(decoder, "sync");
    sim_need_choice(decoder, "aligned");
  }
  if (operation <= ST)
    return decode_move(decoder, operation == ST);
  if (operation >= ALLOC && operation <= RELINQUISH)
    sim_need_cta_group(decoder);
  if (operation == ALLOC || operation == DEALLOC) {
    instruction->space = sim_take_space(decoder);
    sim_need_type(decoder, "b32");
    sim_need_operands(decoder, operation == ALLOC ? "as" : "ss");
    return operation == ALLOC ? allocate : deallocate;
  }
  sim_need_operands(decoder, "");
  instruction->operation = operation == WAIT_ST;
  return operation == RELINQUISH ? relinquish
         : operation == BEFORE   ? fence_before
         : operation == AFTER    ? fence_after
                                 : wait_for_moves;
}
