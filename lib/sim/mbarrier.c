// mbarriers. Besides counting, the checker asks that the order of events, not luck, decides which
// phase each arrival, copy and wait belongs to:
//  - whatever signals phase p must come after some wait has seen phase p - 1 complete;
//  - so must a wait that sees phase p, or it could have passed on the parity of phase p - 2;
//  - and that wait must come before phase p + 1 completes, or it could have missed its parity.
#include "sim/decode.h"
#include "sim/finding.h"
#include "sim/registers.h"

enum { MAX_COUNT = (1 << 20) - 1, MBARRIER_BYTES = 8 };

static sim_run *run_of(const sim_mbarrier *mbarrier) { return mbarrier->cta->cluster->run; }

static sim_record origin_of(sim_warp *warp) {
  return sim_agent_access(warp, 0, 0, SIM_BY_THREAD, warp->agent + SIM_LANES, warp->time).record;
}

static _Noreturn void refuse(const sim_mbarrier *mbarrier, const sim_record *origin,
                             const char *problem) {
  sim_run *run = run_of(mbarrier);
  sim_fail(&run->heap, TIRX_SIM_BARRIER, "in phase %u of %s, %s\n  by %s", mbarrier->phase,
           sim_name_mbarrier(mbarrier), problem, sim_name_record(run, origin, 0));
}

static bool knows_phases(const sim_mbarrier *mbarrier, const sim_clock *clock, uint32_t count) {
  return !count ||
         sim_clock_time(clock, mbarrier->agent, SIM_ORDERED) >= mbarrier->first_time + count;
}

static void check_signal(const sim_mbarrier *mbarrier, const sim_clock *clock,
                         const sim_record *origin, const char *what) {
  sim_run *run = run_of(mbarrier);
  if (knows_phases(mbarrier, clock, mbarrier->phase) ||
      sim_is_recorded(run, origin->instruction, TIRX_SIM_BARRIER))
    return;
  sim_object(run, origin->instruction, TIRX_SIM_BARRIER,
             "%s falls in phase %u of %s, but nothing orders it after a wait for phase %u: the "
             "arrival count (%u) or the expected bytes are too small, or a wait is missing\n"
             "  phase %u completed by %s\n  then: %s",
             what, mbarrier->phase, sim_name_mbarrier(mbarrier), mbarrier->phase - 1,
             mbarrier->expected, mbarrier->phase - 1,
             sim_name_record(run, &mbarrier->last_completer, 0), sim_name_record(run, origin, 0));
}

static void check_waiters(sim_mbarrier *mbarrier, const sim_clock *clock, const sim_record *origin,
                          const char *event) {
  sim_run *run = run_of(mbarrier);
  for (uint32_t i = 0; i < mbarrier->waiter_count; ++i) {
    const sim_record *waiter = &mbarrier->waiters[i];
    if (sim_clock_time(clock, waiter->agent, SIM_ORDERED) < waiter->time &&
        !sim_is_recorded(run, waiter->instruction, TIRX_SIM_BARRIER))
      sim_object(run, waiter->instruction, TIRX_SIM_BARRIER,
                 "a wait on %s can miss its phase: nothing orders it before %s phase %u\n"
                 "  wait: %s\n  then: %s",
                 sim_name_mbarrier(mbarrier), event, mbarrier->phase,
                 sim_name_record(run, waiter, 0), sim_name_record(run, origin, 0));
  }
  mbarrier->waiter_count = 0;
}

static void complete_if_done(sim_mbarrier *mbarrier, const sim_record *origin) {
  sim_cluster *cluster = mbarrier->cta->cluster;
  sim_run *run = cluster->run;
  if (mbarrier->bytes > MAX_COUNT || mbarrier->bytes < -MAX_COUNT)
    refuse(mbarrier, origin, "the count of pending bytes leaves the range of 2^20 - 1");
  if (mbarrier->pending || mbarrier->bytes)
    return;
  if (mbarrier->copies_in_flight)
    refuse(mbarrier, &mbarrier->last_copy,
           "the phase completes while a copy that signals it is in flight: too few bytes were "
           "expected");
  check_waiters(mbarrier, mbarrier->arriving, origin, "the completion of");
  sim_clock_drop(&run->heap, &mbarrier->completed);
  sim_clock *clock = sim_clock_edit(cluster, &mbarrier->arriving);
  uint32_t time = mbarrier->first_time + ++mbarrier->phase;
  clock->times[mbarrier->agent][SIM_ORDERED] = clock->times[mbarrier->agent][SIM_VISIBLE] = time;
  mbarrier->completed = sim_clock_share(clock);
  mbarrier->pending = mbarrier->expected;
  mbarrier->last_completer = *origin;
  memcpy(mbarrier->arrivers[1], mbarrier->arrivers[0], sizeof *mbarrier->arrivers);
  memset(mbarrier->arrivers[0], 0, sizeof *mbarrier->arrivers);
  cluster->changed = true;
}

static void count_arrivals(sim_mbarrier *mbarrier, uint32_t count, const sim_record *origin) {
  sim_run *run = run_of(mbarrier);
  if (!count || count > mbarrier->pending)
    refuse(mbarrier, origin,
           sim_format(&run->heap, "%u arrival%s where %u of %u are pending", count,
                      count == 1 ? " comes" : "s come", mbarrier->pending, mbarrier->expected));
  mbarrier->pending -= count;
  mbarrier->arrivers[0][origin->warp / run->cta_warps] |= 1u << origin->warp % run->cta_warps;
  complete_if_done(mbarrier, origin);
}

static uint32_t position_of(const sim_cta *cta, uint64_t offset) {
  uint32_t low = 0, high = cta->mbarrier_count;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    if (cta->mbarriers[middle]->offset < offset)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static sim_mbarrier *mbarrier_at(const sim_cta *cta, uint64_t offset) {
  uint32_t at = position_of(cta, offset);
  return at < cta->mbarrier_count && cta->mbarriers[at]->offset == offset ? cta->mbarriers[at]
                                                                          : NULL;
}

static bool knows_initialization(const sim_warp *warp, unsigned lane,
                                 const sim_mbarrier *mbarrier) {
  const sim_record *init = &mbarrier->initializer;
  uint32_t agent = init->agent + mbarrier->initializer_lane;
  return agent == warp->agent + lane ||
         sim_clock_time(warp->views[lane], agent, SIM_VISIBLE) >= init->time ||
         (mbarrier->init_fenced_at &&
          sim_clock_time(warp->views[lane], agent, SIM_ORDERED) >= mbarrier->init_fenced_at);
}

sim_mbarrier *sim_find_mbarrier(sim_warp *warp, unsigned lane, sim_place place) {
  sim_run *run = warp->run;
  sim_mbarrier *mbarrier = mbarrier_at(place.region->cta, place.offset);
  if (!mbarrier || !mbarrier->valid)
    sim_stop(warp, 1u << lane, TIRX_SIM_UNINITIALIZED,
             "%s is no mbarrier: no mbarrier.init has run for it, or nothing makes this thread "
             "wait for one",
             sim_name_place(run, place));
  sim_record origin = origin_of(warp);
  if (!knows_initialization(warp, lane, mbarrier) &&
      !sim_is_recorded(run, origin.instruction, TIRX_SIM_RACE))
    sim_object(run, origin.instruction, TIRX_SIM_RACE,
               "race with the initialization of %s\n  first: %s\n  then: %s\n  it takes a barrier "
               "between them, and fence.mbarrier_init if the barrier is relaxed",
               sim_name_mbarrier(mbarrier),
               sim_name_record(run, &mbarrier->initializer, 1u << mbarrier->initializer_lane),
               sim_name_record(run, &origin, 1u << lane));
  return mbarrier;
}

sim_mbarrier *sim_mbarrier_operand(sim_warp *warp, unsigned lane, sim_space space,
                                   const sim_operand *address) {
  return sim_find_mbarrier(warp, lane,
                           sim_locate_shared(warp, lane, space, sim_address(warp, address, lane),
                                             MBARRIER_BYTES, MBARRIER_BYTES));
}

// Takes out of *lanes those that do the same as the first, with the same knowledge.
static uint32_t next_alike(const sim_warp *warp, const sim_operand *address,
                           const sim_operand *argument, uint32_t *lanes) {
  unsigned first = sim_first_lane(*lanes);
  uint32_t group = 0;
  SIM_EACH_LANE (lane, *lanes)
    group |=
        (uint32_t)(warp->views[lane] == warp->views[first] &&
                   sim_address(warp, address, lane) == sim_address(warp, address, first) &&
                   (!argument || sim_word(warp, argument, lane) == sim_word(warp, argument, first)))
        << lane;
  *lanes &= ~group;
  return group;
}

// The last lane stands for the group, since the first may be the one that initialized it.
static sim_mbarrier *find_for_group(sim_warp *warp, uint32_t group, const sim_operand *address) {
  return sim_mbarrier_operand(warp, 31 - (unsigned)__builtin_clz(group), warp->instruction->space,
                              address);
}

sim_access sim_start_copy(sim_warp *warp, unsigned lane, sim_mbarrier *mbarrier, uint32_t bytes,
                          unsigned flags) {
  sim_cluster *cluster = warp->cluster;
  sim_access access = sim_agent_access(warp, lane, flags, SIM_BY_MBARRIER, mbarrier->agent,
                                       mbarrier->first_time + mbarrier->phase + 1);
  access.record.detail = mbarrier->cta->rank << SIM_RANK_SHIFT | mbarrier->offset;
  check_signal(mbarrier, access.view, &access.record, "a copy");
  // The copy ends after its issue, which orders whatever came first, but publishes only itself.
  sim_release(warp, 1u << lane, &mbarrier->arriving, true);
  ++mbarrier->copies_in_flight;
  mbarrier->last_copy = access.record;
  sim_note_visit(mbarrier->cta, &access.record);
  *SIM_APPEND(&warp->run->heap, cluster->signals, cluster->signal_count) =
      (sim_signal){mbarrier, .bytes = bytes, .origin = access.record};
  return access;
}

void sim_arrive_later(sim_warp *warp, sim_mbarrier *mbarrier, uint32_t count, sim_clock *clock) {
  ++mbarrier->arrivals_in_flight;
  *SIM_APPEND(&warp->run->heap, warp->cluster->signals, warp->cluster->signal_count) =
      (sim_signal){mbarrier, .count = count, .clock = clock, .origin = origin_of(warp)};
}

void sim_deliver(sim_cluster *cluster, sim_signal signal) {
  sim_mbarrier *mbarrier = signal.mbarrier;
  cluster->idle_rounds = 0;
  if (!signal.count) {
    --mbarrier->copies_in_flight;
    mbarrier->bytes -= (int32_t)signal.bytes;
    complete_if_done(mbarrier, &signal.origin);
    return;
  }
  --mbarrier->arrivals_in_flight;
  check_signal(mbarrier, signal.clock, &signal.origin, "an arrival");
  sim_clock_join(cluster, sim_clock_edit(cluster, &mbarrier->arriving), signal.clock, false);
  sim_clock_drop(&cluster->run->heap, &signal.clock);
  count_arrivals(mbarrier, signal.count, &signal.origin);
}

static sim_mbarrier *add_mbarrier(sim_cta *cta, uint32_t offset) {
  sim_heap *heap = &cta->cluster->run->heap;
  uint32_t at = position_of(cta, offset);
  (void)SIM_APPEND(heap, cta->mbarriers, cta->mbarrier_count);
  memmove(cta->mbarriers + at + 1, cta->mbarriers + at,
          (cta->mbarrier_count - 1 - at) * sizeof *cta->mbarriers);
  sim_mbarrier *mbarrier = cta->mbarriers[at] = sim_allocate(heap, sizeof *mbarrier);
  *mbarrier = (sim_mbarrier){cta, offset, sim_new_agents(cta->cluster, 1)};
  return mbarrier;
}

static void retire(sim_warp *warp, unsigned lane, sim_mbarrier *mbarrier) {
  sim_record origin = origin_of(warp);
  if (mbarrier->copies_in_flight || mbarrier->arrivals_in_flight)
    refuse(mbarrier, &origin, "the mbarrier is invalidated while a signal to it is in flight");
  sim_clock *known = NULL;
  sim_release(warp, 1u << lane, &known, false);
  check_waiters(mbarrier, known, &origin, "the invalidation in");
  sim_clock_drop(&warp->run->heap, &known);
  sim_clock_drop(&warp->run->heap, &mbarrier->arriving);
  sim_clock_drop(&warp->run->heap, &mbarrier->completed);
  *mbarrier = (sim_mbarrier){mbarrier->cta, mbarrier->offset, mbarrier->agent,
                             mbarrier->first_time + mbarrier->phase, .waiters = mbarrier->waiters};
}

static void initialize(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes) {
    uint32_t count = sim_word(warp, &instruction->operands[1], lane);
    sim_place place = sim_locate_shared(warp, lane, instruction->space,
                                        sim_address(warp, instruction->operands, lane),
                                        MBARRIER_BYTES, MBARRIER_BYTES);
    if (!count || count > MAX_COUNT)
      sim_stop(warp, 1u << lane, TIRX_SIM_BARRIER, "an arrival count of %u is not in 1 to 2^20 - 1",
               count);
    sim_access access = sim_thread_access(warp, SIM_WRITES | SIM_MAKES_MBARRIER);
    sim_access_lane(&access, lane);
    sim_touch(&access, place, MBARRIER_BYTES);
    sim_mbarrier *mbarrier = mbarrier_at(place.region->cta, place.offset);
    if (!mbarrier)
      mbarrier = add_mbarrier(place.region->cta, (uint32_t)place.offset);
    else if (mbarrier->valid)
      retire(warp, lane, mbarrier);
    mbarrier->valid = true;
    mbarrier->expected = mbarrier->pending = count;
    mbarrier->initializer = access.record;
    mbarrier->initializer_lane = lane;
  }
}

static void invalidate(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes) {
    sim_mbarrier *mbarrier =
        sim_mbarrier_operand(warp, lane, instruction->space, instruction->operands);
    retire(warp, lane, mbarrier);
    sim_access access = sim_thread_access(warp, SIM_WRITES);
    access.ignores_fences = true;
    sim_access_lane(&access, lane);
    sim_touch(&access, (sim_place){&mbarrier->cta->shared, mbarrier->offset}, MBARRIER_BYTES);
  }
}

enum {
  INIT,
  INVAL,
  ARRIVE,
  ARRIVE_DROP,
  TEST_WAIT,
  TRY_WAIT,
  EXPECT_TX,
  COMPLETE_TX,
  PENDING_COUNT
};
enum { PLAIN, WITH_BYTES, NO_COMPLETE };

static void add_bytes(sim_mbarrier *mbarrier, uint32_t bytes, bool expects,
                      const sim_record *origin) {
  if (bytes > MAX_COUNT)
    refuse(mbarrier, origin, "more than 2^20 - 1 bytes are counted at once");
  mbarrier->bytes += expects ? (int32_t)bytes : -(int32_t)bytes;
}

static void count_bytes(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  sim_record origin = origin_of(warp);
  SIM_EACH_LANE (lane, lanes) {
    sim_mbarrier *mbarrier =
        sim_mbarrier_operand(warp, lane, instruction->space, instruction->operands);
    check_signal(mbarrier, warp->views[lane], &origin, "a byte count");
    if (mbarrier->cta != warp->cta)
      sim_note_visit(mbarrier->cta, &origin);
    add_bytes(mbarrier, sim_word(warp, &instruction->operands[1], lane),
              instruction->operation == EXPECT_TX, &origin);
    complete_if_done(mbarrier, &origin);
  }
}

static void arrive(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *address = &instruction->operands[1];
  const sim_operand *argument = instruction->operand_count > 2 ? address + 1 : NULL;
  while (lanes) {
    uint32_t group = next_alike(warp, address, argument, &lanes);
    unsigned first = sim_first_lane(group);
    sim_mbarrier *mbarrier = find_for_group(warp, group, address);
    sim_record origin = origin_of(warp);
    bool remote = mbarrier->cta != warp->cta;
    if (remote)
      sim_note_visit(mbarrier->cta, &origin);
    sim_release(warp, group, &mbarrier->arriving,
                !(instruction->flags & SIM_RELEASE) ||
                    (remote && instruction->scope == SIM_CTA_SCOPE));
    uint32_t value = argument ? sim_word(warp, argument, first) : 1;
    uint32_t count = instruction->mode == WITH_BYTES ? 1 : value;
    SIM_EACH_LANE (lane, group) {
      uint32_t phase = mbarrier->phase;
      check_signal(mbarrier, warp->views[first], &origin, "an arrival");
      sim_set_value(warp, instruction->operands, lane, (uint64_t)mbarrier->pending << 32 | phase);
      if (instruction->mode == WITH_BYTES)
        add_bytes(mbarrier, value, true, &origin);
      if (instruction->operation == ARRIVE_DROP)
        mbarrier->expected -= SIM_MIN(count, mbarrier->expected);
      count_arrivals(mbarrier, count, &origin);
      if (instruction->mode == NO_COMPLETE && mbarrier->phase != phase)
        refuse(mbarrier, &origin, "an arrival marked .noComplete has completed the phase before");
    }
  }
}

static void observe(sim_warp *warp, uint32_t group, sim_mbarrier *mbarrier) {
  sim_run *run = warp->run;
  sim_record origin = origin_of(warp);
  if (mbarrier->phase &&
      !knows_phases(mbarrier, warp->views[sim_first_lane(group)], mbarrier->phase - 1) &&
      !sim_is_recorded(run, origin.instruction, TIRX_SIM_BARRIER))
    sim_object(run, origin.instruction, TIRX_SIM_BARRIER,
               "a wait sees phase %u of %s complete, but nothing orders it after phase %u, so it "
               "could have passed earlier: its parity is wrong, or a wait is missing\n  by %s",
               mbarrier->phase - 1, sim_name_mbarrier(mbarrier), mbarrier->phase - 2,
               sim_name_record(run, &origin, group));
  uint32_t at = 0;
  while (at < mbarrier->waiter_count && mbarrier->waiters[at].agent != origin.agent)
    ++at;
  if (at == mbarrier->waiter_count)
    (void)SIM_APPEND(&run->heap, mbarrier->waiters, mbarrier->waiter_count);
  mbarrier->waiters[at] = origin;
  sim_acquire(warp, group, mbarrier->completed, !(warp->instruction->flags & SIM_ACQUIRE));
}

// Only the parity counts, whether it is given as such or as the state that an arrival returned.
static void test_phase(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  const sim_operand *address = &instruction->operands[1], *phase = address + 1;
  if (!sim_take_turn(warp))
    return;
  uint32_t passed = 0;
  sim_mbarrier *mbarrier = NULL;
  for (uint32_t rest = lanes; rest;) {
    uint32_t group = next_alike(warp, address, phase, &rest);
    mbarrier = find_for_group(warp, group, address);
    if (mbarrier->cta != warp->cta)
      sim_stop(warp, group, TIRX_SIM_OPERAND, "a thread cannot wait on %s, which is another CTA",
               sim_name_mbarrier(mbarrier));
    if ((sim_word(warp, phase, sim_first_lane(group)) ^ mbarrier->phase) & 1) {
      observe(warp, group, mbarrier);
      passed |= group;
    }
  }
  sim_write_mask(warp, &instruction->operands[0], passed, lanes);
  if (!passed) {
    sim_suspend(warp, SIM_POLLING_MBARRIER, 0);
    warp->strand->mbarrier = mbarrier;
  }
}

static void pending_count(sim_warp *warp, const sim_instruction *instruction, uint32_t lanes) {
  SIM_EACH_LANE (lane, lanes)
    sim_set_value(warp, instruction->operands, lane,
                  sim_value(warp, &instruction->operands[1], lane) >> 32);
}

sim_handler *sim_decode_mbarrier(sim_decoder *decoder) {
  sim_instruction *instruction = decoder->instruction;
  if (sim_opcode_among(decoder, "mbarrier") < 0)
    return NULL;
  int operation = sim_take_choice(decoder, "init|inval|arrive|arrive_drop|test_wait|try_wait");
  if (operation < 0)
    operation = EXPECT_TX + sim_need_choice(decoder, "expect_tx|complete_tx|pending_count");
  instruction->operation = (uint8_t)operation;
  instruction->space = sim_take_space(decoder);
  if (sim_take_choice(decoder, "relaxed|release|acquire") != 0)
    instruction->flags |= SIM_ACQUIRE | SIM_RELEASE;
  sim_take_scope(decoder, SIM_CTA_SCOPE);
  sim_need_type(decoder, "b64");
  switch (operation) {
  case INIT:
    sim_need_operands(decoder, "as");
    return initialize;
  case INVAL:
    sim_need_operands(decoder, "a");
    return invalidate;
  case ARRIVE:
  case ARRIVE_DROP:
    instruction->mode = (uint8_t)(1 + sim_take_choice(decoder, "expect_tx|noComplete"));
    sim_need_operands(decoder, instruction->mode == PLAIN ? "da?s" : "das");
    return arrive;
  case TEST_WAIT:
  case TRY_WAIT:
    sim_take(decoder, "parity");
    sim_need_operands(decoder, "das?s");
    return test_phase;
  case PENDING_COUNT:
    sim_need_operands(decoder, "ds");
    return pending_count;
  default:
    sim_need_operands(decoder, "as");
    return count_bytes;
  }
}
