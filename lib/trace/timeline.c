// Reads the warps' logs.
#include "trace/timeline.h"

#include "target/rates.h"

#include <math.h>

static double elapsed(uint32_t from, uint32_t to) { return (int32_t)(to - from); }

// The clock changes with the load, so it is taken from the longest-lived warp. %globaltimer is too
// coarse to time a short one.
static double measure_clock(const tirx_timeline *timeline, double nominal_hz) {
  double hz = nominal_hz, longest_nanoseconds = 2000;
  for (int i = 0; i < timeline->launch_count; ++i) {
    const tirx_traced_launch *launch = &timeline->launches[i];
    for (int track = 0; track < launch->ctas * launch->warps; ++track) {
      const tirx_stamp_log *log = &launch->logs[track];
      double nanoseconds = elapsed(log->entry.nanoseconds, log->exit.nanoseconds);
      if (nanoseconds > longest_nanoseconds && nanoseconds < 1e9) { // %clock wraps soon after
        longest_nanoseconds = nanoseconds;
        hz = 1e9 * elapsed(log->entry.clock, log->exit.clock) / nanoseconds;
      }
    }
  }
  return hz;
}

static void read_log(tirx_timeline *timeline, const tirx_stamp_log *log, double entry,
                     tirx_track *track) {
  track->is_cut = log->exit.count > TIRX_STAMPS_PER_WARP;
  uint32_t clock = log->entry.clock;
  double now = entry;
  for (int64_t i = 0; i < tirx_min(log->exit.count, TIRX_STAMPS_PER_WARP); ++i) {
    tirx_stamp stamp = log->stamps[i];
    if (stamp.site >= timeline->sites->list.count)
      return; // the kernel wrote out of bounds
    tirx_event event = {&timeline->sites->list.items[stamp.site], stamp.slot_and_parity / 2,
                        stamp.slot_and_parity % 2};
    event.begin = now + (stamp.begin - clock);
    event.end = now = event.begin + (stamp.end - stamp.begin);
    clock = stamp.end;
    if (!event.site->is_first_warps || track->warp == event.site->team.first_warp)
      TIRX_PUSH(&timeline->arena, &track->events, event);
  }
}

// A CTA's warps share their SM's clock. Only %globaltimer relates one SM to another.
static double entry_cycle(const tirx_timeline *timeline, const tirx_traced_launch *launch,
                          int track, const tirx_stamp_log *origin) {
  const tirx_stamp_log *first_warp = &launch->logs[track - track % launch->warps];
  return elapsed(origin->entry.nanoseconds, first_warp->entry.nanoseconds) * 1e-9 *
             timeline->clock_hz +
         elapsed(first_warp->entry.clock, launch->logs[track].entry.clock);
}

static void read_launch(tirx_timeline *timeline, tirx_traced_launch *launch) {
  int count = launch->ctas * launch->warps;
  launch->tracks = TIRX_NEW(&timeline->arena, tirx_track, count);
  const tirx_stamp_log *origin = NULL;
  double earliest = 0;
  for (int i = 0; i < count; ++i)
    if (launch->logs[i].entry.is_written) { // a cancelled CTA never starts
      origin = origin ? origin : &launch->logs[i];
      earliest = fmin(earliest, entry_cycle(timeline, launch, i, origin));
    }
  for (int i = 0; i < count; ++i) {
    launch->tracks[i] = (tirx_track){i / launch->warps, i % launch->warps};
    if (origin && launch->logs[i].entry.is_written)
      read_log(timeline, &launch->logs[i],
               round(entry_cycle(timeline, launch, i, origin) - earliest), &launch->tracks[i]);
    timeline->cut_warps += launch->tracks[i].is_cut;
  }
}

static void read_and_write(tirx_timeline *timeline, FILE *out) {
  timeline->clock_hz = tirx_rates_of(timeline->sites->target)->clock_hz;
  if (!timeline->is_modelled)
    timeline->clock_hz = measure_clock(timeline, timeline->clock_hz);
  for (int i = 0; i < timeline->launch_count; ++i) {
    read_launch(timeline, &timeline->launches[i]);
    if (timeline->is_modelled)
      tirx_model_launch(timeline, &timeline->launches[i]);
  }
  tirx_write_events(timeline, out);
}

bool tirx_timeline_write(tirx_timeline *timeline, FILE *out) {
  jmp_buf exhausted;
  timeline->arena = (tirx_arena){.exhausted = &exhausted};
  if (setjmp(exhausted)) {
    tirx_arena_release(&timeline->arena);
    return false;
  }
  read_and_write(timeline, out);
  tirx_arena_release(&timeline->arena);
  timeline->arena.exhausted = NULL;
  return true;
}

const char *tirx_timeline_omission(const tirx_timeline *timeline, int index, char out_text[128]) {
  const struct {
    size_t count;
    const char *what;
    int limit;
    const char *unit;
  } omissions[] = {
      {timeline->launches_made - (size_t)timeline->launch_count, "launches were left out",
       TIRX_TRACED_LAUNCHES, "launches"},
      {(size_t)timeline->cut_warps, "warps were cut short", TIRX_STAMPS_PER_WARP, "events each"},
      {timeline->dropped_events, "events were left out", TIRX_TRACED_EVENTS, "events"},
  };
  for (intptr_t i = 0; i < TIRX_COUNT(omissions); ++i)
    if (omissions[i].count && !index--) {
      (void)snprintf(out_text, 128, "%zu %s after %d %s", omissions[i].count, omissions[i].what,
                     omissions[i].limit, omissions[i].unit);
      return out_text;
    }
  if (index || !timeline->unexplained_waits)
    return NULL;
  (void)snprintf(out_text, 128, "%d waits take no time, because the model saw no signal for them",
                 timeline->unexplained_waits);
  return out_text;
}
