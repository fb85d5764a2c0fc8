// From the records of traced kernels to a file in Chrome's JSON trace format.
#ifndef TIRX_TRACE_TIMELINE_H
#define TIRX_TRACE_TIMELINE_H

#include "conversion/stamps.h"
#include "trace/sites.h"

#include <stdio.h>

enum { TIRX_TRACED_LAUNCHES = 32, TIRX_TRACED_EVENTS = 200000 };

// Times are cycles since the kernel began.
typedef struct {
  const tirx_site *site;
  uint32_t slot, parity;
  double begin, end;           // in the warp
  double unit_begin, unit_end; // in the tensor core or the copy engine; only if modelled
} tirx_event;

typedef struct {
  int cta, warp;
  TIRX_LIST(tirx_event) events;
  bool is_cut;
} tirx_track;

typedef struct {
  const char *kernel;
  uint32_t grid;
  int ctas, warps; // that have logs
  tirx_stamp_log *logs;
  tirx_track *tracks; // in the order of the logs
} tirx_traced_launch;

// The caller fills in the first group of fields, and each launch up to its logs.
typedef struct {
  const tirx_sites *sites;
  const char *device;
  bool is_modelled;
  size_t launches_made;
  int launch_count;
  tirx_traced_launch launches[TIRX_TRACED_LAUNCHES];

  tirx_arena arena;
  double clock_hz;
  int cut_warps;
  int unexplained_waits; // that nothing in the records ends, so that the model gave them no time
  size_t written_events, dropped_events;
} tirx_timeline;

// Returns false if memory runs out.
bool tirx_timeline_write(tirx_timeline *timeline, FILE *out);
// After writing: what is missing from the trace, one reason at a time, or NULL.
const char *tirx_timeline_omission(const tirx_timeline *timeline, int index, char out_text[128]);

// model.c. Gives the events their times, and drops those that follow from a cut-off signal.
void tirx_model_launch(tirx_timeline *timeline, tirx_traced_launch *launch);
// write.c
void tirx_write_events(tirx_timeline *timeline, FILE *out);

#endif
