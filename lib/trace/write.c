// Chrome's JSON trace format: a process for each CTA, and a thread for each warpgroup of a role.
#include "report/report.h"
#include "trace/timeline.h"

#include <math.h>

enum { FORMAT_VERSION = 1 };
// The model's units come after the warps.
enum { TENSOR_THREAD = 101, COPY_THREAD };

typedef struct {
  tirx_timeline *timeline;
  FILE *out;
  double origin; // the cycle at which this launch begins
  int process;
  const char *separator;
} writer;

static void text_field(const writer *self, const char *key, const char *text) {
  if (!text)
    return;
  (void)fprintf(self->out, ",\"%s\":", key);
  tirx_json_quote(self->out, text, "");
}

static void open_event(writer *self, char phase, int thread, const char *name) {
  (void)fprintf(self->out, "%s\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d", self->separator, phase,
                self->process, thread);
  text_field(self, "name", name);
  self->separator = ",";
}

static void write_name(writer *self, const char *kind, int thread, const char *name) {
  open_event(self, 'M', thread, kind);
  (void)fputs(",\"args\":{\"name\":", self->out);
  tirx_json_quote(self->out, name, "");
  (void)fputs("}}", self->out);
}

// Perfetto counts whole nanoseconds. Rounding both ends keeps neighbours from overlapping.
static double nanoseconds(const writer *self, double cycle) {
  return round((self->origin + cycle) * 1e9 / self->timeline->clock_hz);
}

// Perfetto takes one thread number for one thread, whatever its process.
static int thread_number(const writer *self, int within) { return self->process * 1000 + within; }

static void write_event(writer *self, int thread, const tirx_event *event, double begin,
                        double end) {
  tirx_timeline *timeline = self->timeline;
  if (timeline->written_events == TIRX_TRACED_EVENTS) {
    ++timeline->dropped_events;
    return;
  }
  ++timeline->written_events;
  const tirx_site *site = event->site;
  open_event(self, 'X', thread, site->name);
  text_field(self, "cat", site->category);
  (void)fprintf(self->out, ",\"ts\":%.3f,\"dur\":%.3f,\"args\":{\"cycles\":%.0f",
                nanoseconds(self, begin) / 1e3,
                (nanoseconds(self, end) - nanoseconds(self, begin)) / 1e3, end - begin);
  text_field(self, "role", site->team.name ? site->team.name : "all");
  text_field(self, "buffer", site->buffer);
  if (site->barrier) {
    text_field(self, "barrier", site->barrier->name);
    (void)fprintf(self->out, ",\"slot\":%u", event->slot);
  }
  if (site->bytes)
    (void)fprintf(self->out, ",\"bytes\":%lld", (long long)site->bytes);
  text_field(self, "file", site->source.file);
  if (site->source.file)
    (void)fprintf(self->out, ",\"line\":%d", site->source.line);
  (void)fputs("}}", self->out);
}

// The warp's first role. One that has none is idle if the kernel has roles.
static tirx_site_team team_of(const tirx_track *track) {
  TIRX_EACH (event, track->events)
    if (event->site->team.name)
      return event->site->team;
  return (tirx_site_team){0};
}

static void write_track(writer *self, const tirx_track *track, bool has_roles) {
  tirx_site_team team = team_of(track);
  if ((has_roles && !team.name) || (track->warp - team.first_warp) % TIRX_WARPGROUP_WARPS)
    return;
  int thread = thread_number(self, track->warp + 1);
  write_name(self, "thread_name", thread,
             tirx_arena_format(&self->timeline->arena, "%s, warp %d", has_roles ? team.name : "all",
                               track->warp));
  double end = 0;
  TIRX_EACH (event, track->events) {
    write_event(self, thread, event, event->begin, event->end);
    end = event->end;
  }
  if (!track->is_cut)
    return;
  open_event(self, 'i', thread, "cut here");
  (void)fprintf(self->out, ",\"s\":\"t\",\"ts\":%.3f}", nanoseconds(self, end) / 1e3);
}

// A partition's tensor core does a quarter of each wgmma, so the first stands for all four.
static int unit_of(const tirx_track *track, tirx_site_kind kind) {
  if (kind == TIRX_SITE_TCGEN05 ||
      (kind == TIRX_SITE_WGMMA && track->warp % TIRX_WARPGROUP_WARPS == 0))
    return TENSOR_THREAD;
  return kind == TIRX_SITE_TMA_LOAD || kind == TIRX_SITE_TMA_STORE ? COPY_THREAD : 0;
}

static void write_unit(writer *self, const tirx_track *tracks, int count, int unit,
                       const char *name) {
  bool is_named = false;
  for (const tirx_track *track = tracks; track < tracks + count; ++track)
    TIRX_EACH (event, track->events) {
      if (unit_of(track, event->site->kind) != unit)
        continue;
      if (!is_named)
        write_name(self, "thread_name", thread_number(self, unit), name);
      is_named = true;
      write_event(self, thread_number(self, unit), event, event->unit_begin, event->unit_end);
    }
}

// Returns the cycle at which the CTA ends.
static double write_cta(writer *self, const tirx_traced_launch *launch, int cta) {
  const tirx_track *tracks = &launch->tracks[(ptrdiff_t)cta * launch->warps];
  bool has_roles = false;
  double end = 0;
  for (int i = 0; i < launch->warps; ++i) {
    has_roles |= team_of(&tracks[i]).name != NULL;
    TIRX_EACH (event, tracks[i].events)
      end = fmax(end, fmax(event->end, event->unit_end));
  }
  if (end <= 0)
    return 0;
  ++self->process;
  write_name(self, "process_name", 0,
             tirx_arena_format(&self->timeline->arena, "%s, CTA %d of %u (%s)", launch->kernel, cta,
                               launch->grid,
                               self->timeline->is_modelled ? "modelled" : "measured"));
  for (int i = 0; i < launch->warps; ++i)
    write_track(self, &tracks[i], has_roles);
  if (self->timeline->is_modelled) {
    write_unit(self, tracks, launch->warps, TENSOR_THREAD, "tensor core");
    write_unit(self, tracks, launch->warps, COPY_THREAD, "copy engine");
  }
  return end;
}

void tirx_write_events(tirx_timeline *timeline, FILE *out) {
  writer self = {timeline, out, .separator = ""};
  (void)fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
  for (int i = 0; i < timeline->launch_count; ++i) {
    double end = 0;
    for (int cta = 0; cta < timeline->launches[i].ctas; ++cta)
      end = fmax(end, write_cta(&self, &timeline->launches[i], cta));
    self.origin += end;
  }
  (void)fprintf(out, "\n],\"otherData\":{\"version\":%d,\"clock_hz\":%.0f", FORMAT_VERSION,
                timeline->clock_hz);
  text_field(&self, "times", timeline->is_modelled ? "modelled" : "measured");
  text_field(&self, "device", timeline->device);
  text_field(&self, "arch", timeline->sites->target->name);
  (void)fputs(",\"omissions\":[", out);
  char text[128];
  for (int i = 0; tirx_timeline_omission(timeline, i, text); ++i)
    (void)fprintf(out, "%s\"%s\"", i ? "," : "", text);
  (void)fputs("]}}\n", out);
}
