// The command line of tirx-run.

#ifndef TIRX_RUN_OPTIONS_H
#define TIRX_RUN_OPTIONS_H

#include "tirx/runtime.h"

/// The values of a flag that may be repeated.
typedef struct tirx_run_list {
  const char **items;
  size_t count;
} tirx_run_list;

/// A string is NULL where its flag is absent.
typedef struct tirx_run_options {
  const char *path;
  const char *arch, *schedule, *entry, *device, *plan;
  const char *seed, *sms, *tolerance, *tolerate, *trace;
  const char *kernel, *grid, *block, *cluster, *shared;
  tirx_run_list inputs, outputs, expectations, shapes, views, buffers, kernel_arguments;
  bool accuracy, coverage, bench, verbose, remarks, print_plan, help, version;
} tirx_run_options;

extern const char tirx_run_usage[];

/// `out_options` points into `arguments`, and needs clearing also after a failure.
tirx_error *tirx_run_options_parse(int count, char **arguments, tirx_run_options *out_options);
void tirx_run_options_clear(tirx_run_options *options);

/// Reads a whole flag value of at most `maximum`. A NULL `text` leaves `*out_value` alone.
tirx_error *tirx_run_parse_count(const char *flag, const char *text, uint64_t maximum,
                                 uint64_t *out_value);

/// Reads up to `capacity` numbers, as in "128x64", and moves `*cursor` past them. Gives their
/// count, or -1.
int tirx_run_scan_extents(const char **cursor, int capacity, int64_t *out_extents);

/// Moves `*cursor` past `text`, if that comes next.
bool tirx_run_scan(const char **cursor, const char *text);

#endif
