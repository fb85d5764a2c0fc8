// fence and membar. They move no data: they only change what a thread knows.
#include "sim/decode.h"
#include "sim/machine.h"

enum { FENCES_SHARED = 1, FENCES_GLOBAL = 2 };

static void fence_threads(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  for (uint32_t rest = instruction->flags & SIM_ACQUIRE ? lanes : 0; rest;) {
    uint32_t group = sim_next_group(warp->observed, &rest);
    sim_acquire(warp, group, warp->observed[sim_first_lane(group)], false);
  }
  if (!(instruction->flags & SIM_RELEASE))
    return;
  // Lanes that fence together release as one, which keeps one clock for them.
  sim_clock *clock = NULL;
  uint32_t idle_rounds = warp->cluster->idle_rounds;
  sim_release(warp, lanes, &clock, false);
  warp->cluster->idle_rounds = idle_rounds;
  sim_set_views(warp, warp->released, lanes, clock);
  sim_clock_drop(&warp->run->heap, &clock);
  warp->released_scope = instruction->scope;
}

static void fence_initializations(sim_warp *warp, const sim_instruction *instruction,
                                  uint32_t lanes) {
  (void)instruction;
  warp->time = sim_tick(warp->cluster);
  for (uint32_t i = 0; i < warp->cta->mbarrier_count; ++i) {
    sim_mbarrier *mbarrier = warp->cta->mbarriers[i];
    if (mbarrier->initializer.agent == warp->agent && lanes >> mbarrier->initializer_lane & 1 &&
        !mbarrier->init_fenced_at)
      mbarrier->init_fenced_at = warp->time;
  }
}

static void fence_times(sim_clock *clock, sim_sense sense) {
  for (uint32_t agent = 0; agent < clock->count; ++agent)
    sim_clock_raise(clock, agent, sense, clock->times[agent][SIM_VISIBLE]);
}

static void fence_group(sim_warp *warp, uint32_t group, sim_sense sense) {
  sim_clock *clock = sim_edit_group(warp, warp->views, group);
  fence_times(clock, sense);
  for (size_t i = 0; sense == SIM_GLOBAL_FENCED && i < clock->foreign_count; ++i)
    fence_times(sim_clock_edit(warp->cluster, &clock->foreign[i].clock), sense);
  clock->times[warp->agent + SIM_LANES][sense] = warp->time;
  SIM_EACH_LANE (lane, group) {
    clock->times[warp->agent + lane][sense] = warp->time;
    if (warp->copy_agent)
      sim_clock_raise(clock, warp->copy_agent + lane, sense, warp->copies_done[lane]);
  }
}

static void fence_proxies(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  while (lanes) {
    uint32_t group = sim_next_group(warp->views, &lanes);
    if (instruction->mode & FENCES_SHARED)
      fence_group(warp, group, SIM_SHARED_FENCED);
    if (instruction->mode & FENCES_GLOBAL)
      fence_group(warp, group, SIM_GLOBAL_FENCED);
  }
  warp->time = sim_tick(warp->cluster);
}

static sim_handler *decode_proxy_fence(sim_decoder *decoder) {
  enum { ASYNC, ASYNC_FROM_GENERIC, TENSOR_MAP, ALIAS };
  sim_instruction *instruction = decoder->instruction;
  int kind = sim_need_choice(decoder, "async|async::generic|tensormap::generic|alias");
  sim_space space = sim_take_space(decoder);
  sim_take(decoder, "acquire|release");
  sim_take(decoder, "sync_restrict::shared::cta|sync_restrict::shared::cluster");
  sim_take_scope(decoder, SIM_GPU_SCOPE);
  sim_need_operands(decoder, kind == TENSOR_MAP ? "?ai" : "");
  instruction->mode = kind == ASYNC_FROM_GENERIC ? FENCES_SHARED
                      : space == SIM_GENERIC     ? FENCES_SHARED | FENCES_GLOBAL
                      : space == SIM_GLOBAL      ? FENCES_GLOBAL
                                                 : FENCES_SHARED;
  return kind >= TENSOR_MAP ? sim_do_nothing : fence_proxies;
}

sim_handler *sim_decode_fence(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "fence|membar") < 0)
    return NULL;
  if (sim_take(decoder, "proxy"))
    return decode_proxy_fence(decoder);
  int semantics = sim_take_choice(decoder, "acquire|release|acq_rel|sc");
  instruction->flags |= (semantics != 0 ? SIM_RELEASE : 0) | (semantics != 1 ? SIM_ACQUIRE : 0);
  sim_take(decoder, "sync_restrict::shared::cta|sync_restrict::shared::cluster");
  sim_take_scope(decoder, SIM_GPU_SCOPE);
  sim_need_operands(decoder, "");
  if (sim_take(decoder, "mbarrier_init"))
    return fence_initializations;
  decoder->parser->kernel->has_acquire_fence |= semantics != 1;
  return fence_threads;
}
