// Times for a kernel's events without a GPU. The warp that is furthest behind takes its next event,
// unless that waits for something which has not been started yet. Whatever is started knows at once
// when it will end, because each unit serves its requests in order.
#include "target/rates.h"
#include "trace/timeline.h"

#include <math.h>
#include <string.h>

typedef struct {
  int64_t arrivals, bytes, phase;
  double landing;   // of the last of this phase's signals so far
  double completed; // when the phase before did
} mbarrier;

typedef struct {
  double port, tensor_core; // when each is free
  double wgmma[TIRX_SM_PARTITIONS], pipes[TIRX_SM_PARTITIONS];
  TIRX_LIST(mbarrier) mbarriers;
} sm;

typedef TIRX_LIST(double) moments;

typedef struct {
  tirx_track *track;
  intptr_t next;
  double now;
  double loaded, copied;    // when its plain and its cp.async loads will have landed
  moments products, stores; // when each ends
  moments turns_passed;
  intptr_t turns_taken;
} warp;

typedef struct {
  tirx_arena *arena;
  const tirx_rates *rates;
  const tirx_traced_launch *launch;
  sm *sms;
  warp *warps;
} model;

static tirx_event *next_event(const warp *w) {
  return w->next < w->track->events.count ? &w->track->events.items[w->next] : NULL;
}

static void finish(model *self, warp *w, double end) {
  tirx_event *event = next_event(w);
  event->begin = w->now;
  event->end = w->now = ceil(fmax(end, w->now) + self->rates->event_cycles);
  ++w->next;
}

static mbarrier *mbarrier_of(model *self, int cta, const tirx_event *event) {
  const tirx_site_barrier *barrier = event->site->barrier;
  int64_t index = barrier->first + event->slot % barrier->slots;
  while (self->sms[cta].mbarriers.count <= index)
    TIRX_PUSH(self->arena, &self->sms[cta].mbarriers, (mbarrier){0});
  return &self->sms[cta].mbarriers.items[index];
}

static bool reaches(const tirx_site *site, int from, int to) {
  int64_t size = site->cluster.size, rows = site->cluster.extents[0];
  if (!*site->to || from / size != to / size)
    return from == to;
  if (!strcmp(site->to, "top"))
    return to == from - from % rows;
  if (!strcmp(site->to, "first"))
    return to % size == 0;
  unsigned spans = tirx_destination_spans(site->to);
  return spans >> TIRX_ALONG_BOTH & 1 ||
         (spans >> TIRX_ALONG_COLUMN & 1 && from / rows == to / rows) ||
         (spans >> TIRX_ALONG_ROW & 1 && from % rows == to % rows);
}

static void deliver(model *self, const warp *w, int64_t arrivals, int64_t bytes, double landing) {
  const tirx_event *event = next_event(w);
  for (int cta = 0; event->site->barrier && cta < self->launch->ctas; ++cta) {
    if (!reaches(event->site, w->track->cta, cta))
      continue;
    mbarrier *barrier = mbarrier_of(self, cta, event);
    barrier->arrivals += arrivals;
    barrier->bytes += bytes;
    barrier->landing = fmax(barrier->landing, landing + self->rates->signal_latency);
    if (barrier->arrivals >= event->site->barrier->arrivals && !barrier->bytes)
      *barrier = (mbarrier){.phase = barrier->phase + 1, .completed = barrier->landing};
  }
}

static void arrive(model *self, const warp *w, const tirx_site *site) {
  if (site->by == TIRX_BY_CP_ASYNC)
    deliver(self, w, TIRX_WARP_LANES, 0, fmax(w->now, w->copied));
  else if (site->by == TIRX_BY_MMA)
    deliver(self, w, 1, 0, fmax(w->now, self->sms[w->track->cta].tensor_core));
  else if (site->by == TIRX_BY_THREADS || strcmp(site->to, "top") != 0 ||
           w->track->cta % site->cluster.extents[0] == 0)
    deliver(self, w, 1, site->bytes, w->now);
}

// Queues the warp's event at a unit, and gives its end.
static double occupy(const warp *w, double *unit, double cycles) {
  tirx_event *event = next_event(w);
  event->unit_begin = fmax(*unit, w->now);
  return event->unit_end = *unit = ceil(event->unit_begin + cycles);
}

static double transfer(model *self, const warp *w, const tirx_site *site) {
  double bytes = (double)site->bytes / (site->is_first_warps ? 1 : site->team.warps);
  return occupy(w, &self->sms[w->track->cta].port, bytes / self->rates->port_bytes);
}

// When all but the last `pending` have ended.
static double drained(moments ends, int64_t pending) {
  return ends.count > pending ? ends.items[ends.count - pending - 1] : 0;
}

static bool is_met_by(const model *self, const warp *w, int other) {
  const tirx_site *site = next_event(w)->site;
  const tirx_track *track = &self->launch->tracks[other];
  return reaches(site, w->track->cta, track->cta) &&
         (*site->to || (track->warp >= site->team.first_warp &&
                        track->warp < site->team.first_warp + site->team.warps));
}

static bool is_same_barrier(const tirx_site *left, const tirx_site *right) {
  return left->kind == right->kind && !strcmp(left->to, right->to) &&
         (*left->to || left->team.warps == right->team.warps);
}

// When the last warp reaches this barrier; negative if one has not yet.
static double meeting_time(const model *self, const warp *w) {
  double latest = 0;
  for (int i = 0; i < self->launch->ctas * self->launch->warps; ++i) {
    if (!is_met_by(self, w, i))
      continue;
    const tirx_event *theirs = next_event(&self->warps[i]);
    if (!theirs || !is_same_barrier(theirs->site, next_event(w)->site))
      return -1;
    latest = fmax(latest, self->warps[i].now);
  }
  return latest;
}

static double turn_time(const warp *w, tirx_site_team team) {
  int rank = w->track->warp - team.first_warp;
  bool starts = rank < TIRX_WARPGROUP_WARPS;
  const warp *before = w - TIRX_WARPGROUP_WARPS + (starts ? team.warps : 0);
  intptr_t pass = w->turns_taken - starts;
  return pass < 0 ? 0 : pass < before->turns_passed.count ? before->turns_passed.items[pass] : -1;
}

// When what the next event waits for comes about; negative if that is not known yet.
static double release_time(model *self, const warp *w) {
  const tirx_event *event = next_event(w);
  if (event->site->kind == TIRX_SITE_SYNC)
    return meeting_time(self, w);
  if (event->site->kind == TIRX_SITE_TAKE_TURN)
    return turn_time(w, event->site->team);
  if (event->site->kind != TIRX_SITE_WAIT || !event->site->barrier)
    return 0;
  const mbarrier *barrier = mbarrier_of(self, w->track->cta, event);
  return barrier->phase % 2 != event->parity ? barrier->completed : -1;
}

// Starts the warp's next event, and gives the time at which the warp can go on.
static double start(model *self, warp *w) {
  const tirx_site *site = next_event(w)->site;
  sm *own = &self->sms[w->track->cta];
  int partition = w->track->warp % TIRX_SM_PARTITIONS;
  double latency = self->rates->memory_latency;
  switch (site->kind) {
  case TIRX_SITE_SIGNAL:
    arrive(self, w, site);
    return 0;
  case TIRX_SITE_TMA_LOAD:
    deliver(self, w, 0, -site->bytes, transfer(self, w, site) + latency);
    return 0;
  case TIRX_SITE_NEXT_TILE:
    deliver(self, w, 0, -TIRX_CANCEL_ANSWER_BYTES, w->now + latency);
    return 0;
  case TIRX_SITE_ASYNC_LOAD:
    w->copied = transfer(self, w, site) + latency;
    return 0;
  case TIRX_SITE_LOAD:
    w->loaded = transfer(self, w, site) + latency;
    return site->is_awaited ? w->loaded : 0;
  case TIRX_SITE_TMA_STORE:
    TIRX_PUSH(self->arena, &w->stores, transfer(self, w, site));
    return 0;
  case TIRX_SITE_STORE:
    return fmax(w->loaded, transfer(self, w, site));
  case TIRX_SITE_WGMMA: {
    double end = occupy(w, &own->wgmma[partition], site->cycles) + self->rates->product_latency;
    TIRX_PUSH(self->arena, &w->products, end);
    return site->pending ? 0 : end;
  }
  case TIRX_SITE_TCGEN05:
    occupy(w, &own->tensor_core, site->cycles);
    return 0;
  case TIRX_SITE_WAIT_MMA:
    return drained(w->products, site->pending);
  case TIRX_SITE_WAIT_STORES:
    return drained(w->stores, site->pending);
  case TIRX_SITE_PASS_TURN:
    TIRX_PUSH(self->arena, &w->turns_passed, w->now);
    return 0;
  case TIRX_SITE_WORK: {
    // Waiting for a load leaves the pipes to other warps.
    double end = occupy(w, &own->pipes[partition], site->cycles);
    return fmax(end, w->loaded + site->cycles);
  }
  default:
    return release_time(self, w);
  }
}

static void step(model *self, warp *w) {
  tirx_site_kind kind = next_event(w)->site->kind;
  double end = start(self, w);
  for (int i = 0;
       kind == TIRX_SITE_SYNC && end >= 0 && i < self->launch->ctas * self->launch->warps; ++i)
    if (&self->warps[i] != w && is_met_by(self, w, i))
      finish(self, &self->warps[i], end);
  w->turns_taken += kind == TIRX_SITE_TAKE_TURN;
  finish(self, w, end);
}

// The warp that is furthest behind, of those that can go on unless `is_forced`.
static warp *earliest_warp(model *self, bool is_forced) {
  warp *earliest = NULL;
  double earliest_time = INFINITY;
  for (int i = 0; i < self->launch->ctas * self->launch->warps; ++i) {
    warp *w = &self->warps[i];
    if (!next_event(w) || w->now >= earliest_time || (!is_forced && release_time(self, w) < 0))
      continue;
    earliest = w;
    earliest_time = w->now;
  }
  return earliest;
}

void tirx_model_launch(tirx_timeline *timeline, tirx_traced_launch *launch) {
  int count = launch->ctas * launch->warps;
  tirx_arena *arena = &timeline->arena;
  model self = {arena, tirx_rates_of(timeline->sites->target), launch,
                TIRX_NEW(arena, sm, launch->ctas), TIRX_NEW(arena, warp, count)};
  bool is_cut = false;
  for (int i = 0; i < count; ++i) {
    self.warps[i].track = &launch->tracks[i];
    is_cut |= launch->tracks[i].is_cut;
  }
  for (;;) {
    warp *w = earliest_warp(&self, false);
    // Inline PTX may signal unseen.
    if (!w && !is_cut && (w = earliest_warp(&self, true)))
      ++timeline->unexplained_waits;
    if (!w)
      break;
    step(&self, w);
  }
  for (int i = 0; i < count; ++i) {
    launch->tracks[i].is_cut |= self.warps[i].next < launch->tracks[i].events.count;
    launch->tracks[i].events.count = self.warps[i].next;
  }
}
