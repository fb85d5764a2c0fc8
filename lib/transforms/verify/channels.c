// Every role on a side of a channel takes part in every round, so the roles' counts must agree.
// A skip counts as a wait and a release.
#include "analysis/channels.h"
#include "analysis/memory.h"
#include "analysis/schedule.h"
#include "transforms/verify/verify.h"

typedef enum { ACQUIRE, COMMIT, WAIT, RELEASE, VERB_COUNT } verb;

static const struct {
  const char *op, *does, *note;
} verbs[] = {
    [ACQUIRE] = {"async_barrier.acquire", "acquires", "acquired here"},
    [COMMIT] = {"async_barrier.commit", "commits", "committed here"},
    [WAIT] = {"async_barrier.wait", "waits for", "awaited here"},
    [RELEASE] = {"async_barrier.release", "releases", "released here"},
};

typedef struct {
  tirx_run *run;
  MlirOperation op;
  const char *name;
  tirx_ops ops[VERB_COUNT];
} channel;

// The ops of one verb that the threads of `member` run: those of its role, and those outside roles.
typedef struct {
  tirx_ops ops;
  tirx_times times;
} tally;

static tally tally_of(const channel *self, verb counted, MlirOperation member) {
  tally found = {0};
  MlirOperation launch = tirx_parent(self->op);
  TIRX_EACH (op, self->ops[counted]) {
    bool is_certain = tirx_is_within(member, tirx_team_of(*op));
    if (!is_certain && tirx_team_of(member).ptr != launch.ptr)
      continue;
    tirx_times times = tirx_times_run(*op, launch);
    TIRX_PUSH(self->run->arena, &found.ops, *op);
    found.times.least = tirx_min(found.times.least + times.least * is_certain, TIRX_UNBOUNDED);
    found.times.most = tirx_min(found.times.most + times.most, TIRX_UNBOUNDED);
  }
  return found;
}

// One op of that verb from each role.
static tirx_ops members_of(const channel *self, verb counted) {
  tirx_ops members = {0};
  TIRX_EACH (op, self->ops[counted])
    if (op == self->ops[counted].items || tirx_team_of(op[-1]).ptr != tirx_team_of(*op).ptr)
      TIRX_PUSH(self->run->arena, &members, *op);
  return members;
}

// No role may do `ahead` more than `slack` times more than another does `behind`.
static void require_within(const channel *self, verb ahead, verb behind, int64_t slack,
                           const char *outcome) {
  tirx_ops leaders = members_of(self, ahead), followers = members_of(self, behind);
  TIRX_EACH (first, leaders)
    TIRX_EACH (second, followers) {
      tally more = tally_of(self, ahead, *first), fewer = tally_of(self, behind, *second);
      if (fewer.times.most == TIRX_UNBOUNDED || more.times.least <= fewer.times.most + slack)
        continue;
      tirx_reject(self->run, *first, fewer.ops, verbs[behind].note,
                  "%s %s %s%lld slots of %s, and %s %s %s%lld: %s",
                  tirx_team_text(self->run, *first), verbs[ahead].does,
                  more.times.least < more.times.most ? "at least " : "",
                  (long long)more.times.least, self->name, tirx_team_text(self->run, *second),
                  verbs[behind].does, fewer.times.least < fewer.times.most ? "at most " : "",
                  (long long)fewer.times.most, outcome);
    }
}

static void verify_presence(const channel *self, int64_t depth) {
  TIRX_EACH (wait, self->ops[WAIT])
    if (!self->ops[COMMIT].count && tally_of(self, WAIT, *wait).times.most)
      tirx_reject(self->run, *wait, self->ops[ACQUIRE], verbs[ACQUIRE].note,
                  "%s is never committed, so this wait cannot end", self->name);
  TIRX_EACH (acquire, self->ops[ACQUIRE])
    if (!self->ops[RELEASE].count && tally_of(self, ACQUIRE, *acquire).times.most > depth)
      tirx_reject(self->run, *acquire, self->ops[WAIT], verbs[WAIT].note,
                  "%s is never released, so this acquire cannot end once its %lld slots are full",
                  self->name, (long long)depth);
}

// TMA's arrival comes with the acquire, and only that arrival expects TMA's bytes.
static void verify_agents(const channel *self) {
  tirx_run *run = self->run;
  if (!self->ops[COMMIT].count)
    return;
  const char *agent = tirx_text(self->ops[COMMIT].items[0], "by");
  bool is_by_tma = tirx_text_is(self->ops[COMMIT].items[0], "by", "tma");
  TIRX_EACH (acquire, self->ops[ACQUIRE]) {
    tirx_ops round = tirx_round_of(run->arena, *acquire);
    TIRX_EACH (op, round) {
      bool fills = false;
      for (intptr_t i = 0; i < tirx_operand_count(self->op); ++i)
        fills |= tirx_writes_to(*op, tirx_root(tirx_operand(self->op, i)));
      bool is_open = tirx_is(*op, "tile.copy_in") && !tirx_has(*op, "dispatch");
      bool uses_tma = tirx_agent_of(*op) == TIRX_AGENT_LOADER && tirx_uses_async_proxy(*op);
      if (fills && !is_open && !tirx_is(*op, "tile.inline_ptx") && uses_tma != is_by_tma)
        tirx_reject(run, *op, self->ops[COMMIT], verbs[COMMIT].note,
                    "%s is committed by %s, which does not wait for this %s; give it a channel of "
                    "its own",
                    self->name, agent, uses_tma ? "TMA copy" : "write");
    }
  }
}

void tirx_verify_channel(tirx_run *run, MlirOperation op) {
  channel self = {run, op, tirx_declaration_text(run, op, "channel")};
  tirx_ops ops = tirx_channel_ops(run->arena, tirx_parent(op), tirx_result(op, 0), NULL);
  TIRX_EACH (user, ops)
    for (verb each = 0; each < VERB_COUNT; ++each)
      if (tirx_is(*user, verbs[each].op) || (each >= WAIT && tirx_is(*user, "async_barrier.skip")))
        TIRX_PUSH(run->arena, &self.ops[each], *user);
  int64_t depth = tirx_integer(op, "depth", 1);
  verify_presence(&self, depth);
  verify_agents(&self);
  require_within(&self, WAIT, COMMIT, 0, "the last wait cannot end");
  require_within(&self, ACQUIRE, RELEASE, depth, "the last acquire finds no free slot");
  require_within(&self, RELEASE, WAIT, 0, "a slot is released that was not awaited");
  require_within(&self, COMMIT, ACQUIRE, 0, "a slot is committed that was not acquired");
  if (self.ops[COMMIT].count && !tirx_text_is(self.ops[COMMIT].items[0], "by", "threads"))
    require_within(&self, COMMIT, WAIT, 0, "the kernel could end with work in flight");
}
