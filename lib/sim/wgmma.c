// wgmma. The four warps meet at each wgmma.mma_async, which is one operation of the warpgroup: as
// CUTLASS relies on, the wait of any of them covers all of it.
#include "sim/coverage.h"
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/matrix.h"
#include "sim/registers.h"

enum { WARP_ROWS = 16 };
enum { NEGATES_A = 1, NEGATES_B = 2, TRANSPOSES_A = 4, TRANSPOSES_B = 8 };

static sim_warp *warpgroup_of(sim_warp *warp) {
  uint32_t first = warp->index / SIM_WARPGROUP * SIM_WARPGROUP;
  if (first + SIM_WARPGROUP > warp->run->cta_warps)
    sim_stop(warp, 0, TIRX_SIM_DIVERGENCE,
             "the CTA has too few warps to make this one a warpgroup");
  return &warp->cta->warps[first];
}

static bool has_met(sim_warp *warp, sim_warp *group) {
  for (sim_warp *other = group; other < group + SIM_WARPGROUP; ++other) {
    if (other == warp)
      continue;
    if (!other->live || other->strands->state != SIM_AT_WGMMA) {
      sim_suspend(warp, SIM_AT_WGMMA, 0);
      return false;
    }
    if (other->instruction != warp->instruction)
      sim_stop(warp, 0, TIRX_SIM_DIVERGENCE, "warp %u of the same warpgroup executes %s instead",
               other->index, sim_name_instruction(warp->run, other->strands->stopped_at));
  }
  return true;
}

static sim_shared_matrix read_descriptor(sim_warp *group, unsigned operand, sim_type type,
                                         unsigned negates, unsigned transposes) {
  static const sim_swizzle swizzles[] = {SIM_SWIZZLE_NONE, SIM_SWIZZLE_128B, SIM_SWIZZLE_64B,
                                         SIM_SWIZZLE_32B};
  const sim_instruction *instruction = group->instruction;
  uint64_t descriptor = sim_uniform(group, &instruction->operands[operand], SIM_ALL_LANES);
  for (int i = 1; i < SIM_WARPGROUP; ++i)
    if (sim_uniform(&group[i], &instruction->operands[operand], SIM_ALL_LANES) != descriptor)
      sim_stop(&group[i], 0, TIRX_SIM_DIVERGENCE,
               "a matrix descriptor must be the same in all warps of the warpgroup");
  sim_shared_matrix matrix = sim_decode_descriptor(descriptor, swizzles[descriptor >> 62]);
  matrix.type = type;
  matrix.container_bits = sim_bits(type);
  matrix.negated = instruction->mode & negates;
  matrix.transposed = instruction->mode & transposes;
  sim_cover_matrix(group, operand == 1 ? "A" : "B", &matrix);
  return matrix;
}

// What all four warps know: any of them may be the one whose tensor core reads first.
static sim_clock *common_view(sim_warp *group) {
  sim_clock *common = sim_clock_share(group->views[0]);
  for (int i = 1; i < SIM_WARPGROUP; ++i)
    if (group[i].views[0] != common)
      sim_clock_meet(group->cluster, &common, group[i].views[0]);
  return common;
}

static sim_access shared_read(sim_warp *warp, uint32_t agent, uint32_t time) {
  sim_access access =
      sim_agent_access(warp, 0, SIM_READS | SIM_ASYNC_PROXY, SIM_BY_WGMMA, agent, time);
  access.whole_warp = true;
  return access;
}

static void read_operands(sim_warp *group, uint32_t agent, uint32_t time) {
  const sim_instruction *instruction = group->instruction;
  sim_matrix_scratch *scratch = sim_scratch(group->run);
  sim_shared_matrix b =
      read_descriptor(group, 2, instruction->second_type, NEGATES_B, TRANSPOSES_B);
  sim_clock *common = common_view(group);
  sim_access access = shared_read(group, agent, time);
  access.view = common;
  access.by_warpgroup = true;
  const sim_operand *a_operand = &instruction->operands[1];
  if (a_operand->kind == SIM_VECTOR) {
    b.negated ^= instruction->mode & NEGATES_A;
    for (uint32_t i = 0; i < SIM_WARPGROUP; ++i)
      sim_read_fragments(&group[i], a_operand, instruction->source_type, true, scratch->a,
                         i * WARP_ROWS);
  } else {
    sim_shared_matrix a =
        read_descriptor(group, 1, instruction->source_type, NEGATES_A, TRANSPOSES_A);
    for (uint32_t i = 0; i < SIM_WARPGROUP; ++i) {
      sim_access own = shared_read(&group[i], agent, time);
      sim_read_matrix(&own, group->cta, &a, i * WARP_ROWS, WARP_ROWS, scratch->a, i * WARP_ROWS);
    }
  }
  sim_read_matrix(&access, group->cta, &b, 0, instruction->count, scratch->b, 0);
  sim_clock_drop(&group->run->heap, &common);
}

// `count` is N.
static void multiply_async(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_converge_warp(warp, lanes))
    return;
  sim_warp *group = warpgroup_of(warp);
  sim_pool_views(warp);
  if (!has_met(warp, group))
    return;
  uint32_t *agent = &warp->cta->wgmma_agents[warp->index / SIM_WARPGROUP];
  if (!*agent)
    *agent = sim_new_agents(warp->cluster, 1);
  uint32_t time = sim_tick(warp->cluster);
  read_operands(group, *agent, time);
  sim_matrix_scratch *scratch = warp->run->scratch;
  sim_multiply(scratch, scratch->a, SIM_WARPGROUP * WARP_ROWS, scratch->b, instruction->count,
               8 * SIM_K_BYTES / sim_bits(instruction->source_type));
  const sim_operand *accumulators = &instruction->operands[0];
  for (uint32_t i = 0; i < SIM_WARPGROUP; ++i) {
    sim_warp *member = &group[i];
    member->wgmma_time = time;
    member->time = sim_tick(warp->cluster);
    sim_claim_registers(member, instruction);
    sim_accumulate(member, accumulators, accumulators,
                   sim_read_mask(member, &instruction->operands[3]), i * WARP_ROWS);
    sim_resume(member, SIM_AT_WGMMA);
  }
}

static void fence_registers(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  warp->wgmma_fences += sim_converge_warp(warp, lanes);
}

static void commit_products(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  (void)instruction;
  if (sim_converge_warp(warp, lanes))
    sim_commit_group(warp, &warp->wgmma_groups, 1, warp->wgmma_time);
}

static void wait_for_products(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  if (!sim_converge_warp(warp, lanes))
    return;
  uint32_t time = sim_group_time(warp->wgmma_groups, 0, instruction->count);
  if (time <= warp->wgmma_done)
    return;
  warp->wgmma_done = time;
  sim_learn(warp, lanes, warp->cta->wgmma_agents[warp->index / SIM_WARPGROUP], SIM_ORDERED, time);
  // Each warp has issued it, so each is past its earlier waits and ldmatrix instructions.
  const sim_warp *group = warpgroup_of(warp);
  for (int i = 0; i < SIM_WARPGROUP; ++i)
    sim_learn(warp, lanes, group[i].agent + SIM_LANES, SIM_ORDERED, time);
}

static void decode_immediates(sim_decoder *decoder, bool a_in_registers) {
  sim_instruction *instruction = decoder->instruction;
  for (unsigned i = 4; i < instruction->operand_count; ++i) {
    int32_t value = (int32_t)instruction->operands[i].value;
    if (i < 6 ? value != 1 && value != -1 : value != 0 && value != 1)
      sim_refuse(decoder, "needs %s as operand %u", i < 6 ? "1 or -1" : "0 or 1", i + 1);
    if (i < 6 ? value < 0 : value)
      instruction->mode |= 1 << (i - 4 + (i == 6 && a_in_registers));
  }
}

static sim_handler *decode_multiply(sim_decoder *decoder) {
  static const char inputs[] = "f16|bf16|tf32|e4m3|e5m2|s8|u8";
  sim_instruction *instruction = decoder->instruction;
  if (sim_take(decoder, "sp"))
    sim_unsupported(decoder, "'.sp'");
  uint32_t shape[3];
  sim_need_shape(decoder, shape);
  sim_take_flag(decoder, "satfinite", SIM_FINITE);
  sim_type type = instruction->type = sim_need_type(decoder, "f32|f16|s32");
  sim_type a = instruction->source_type = sim_need_type(decoder, inputs);
  sim_type b = instruction->second_type = sim_need_type(decoder, inputs);
  uint32_t n = shape[1];
  if (shape[0] != 64 || !n || n > SIM_MAX_N || n % (type == SIM_S32 && n > 32 ? 16 : 8) ||
      shape[2] * sim_bits(a) != 8 * SIM_K_BYTES || (a != b && sim_bits(a) + sim_bits(b) != 16) ||
      sim_is_float(a) != sim_is_float(type) || sim_is_float(b) != sim_is_float(type))
    sim_refuse(decoder, "has a shape or types that wgmma lacks");
  instruction->count = (uint16_t)n;
  bool a_in_registers =
      instruction->operand_count > 1 && instruction->operands[1].kind == SIM_VECTOR;
  const char *signature = type == SIM_S32     ? (a_in_registers ? "DSss" : "Dsss")
                          : sim_bits(a) != 16 ? (a_in_registers ? "DSssii" : "Dsssii")
                                              : (a_in_registers ? "DSssiii" : "Dsssiiii");
  sim_need_operands(decoder, signature);
  sim_need_items(decoder, 0, type == SIM_F16 ? n / 4 : n / 2);
  for (uint32_t i = 0; i < instruction->operands[0].count; ++i)
    if (instruction->operands[0].items[i].bytes != 4)
      sim_refuse(decoder, "needs 32-bit registers as its accumulator");
  if (a_in_registers)
    sim_need_items(decoder, 1, 4);
  decode_immediates(decoder, a_in_registers);
  instruction->flags |= SIM_IS_WGMMA;
  return multiply_async;
}

sim_handler *sim_decode_wgmma(sim_decoder *decoder) {
  enum { MMA_ASYNC, FENCE, COMMIT_GROUP, WAIT_GROUP };
  if (sim_opcode_among(decoder, "wgmma") < 0)
    return NULL;
  sim_need_architecture(decoder, 90, 90);
  sim_need_choice(decoder, "sync");
  sim_need_choice(decoder, "aligned");
  int operation = sim_need_choice(decoder, "mma_async|fence|commit_group|wait_group");
  if (operation == MMA_ASYNC)
    return decode_multiply(decoder);
  if (operation == WAIT_GROUP) {
    sim_need_group_count(decoder);
    return wait_for_products;
  }
  sim_need_operands(decoder, "");
  return operation == FENCE ? fence_registers : commit_products;
}
