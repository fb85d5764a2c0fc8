// A launch plan for another compiler's PTX, made from the command line.

#ifndef TIRX_RUN_FOREIGN_H
#define TIRX_RUN_FOREIGN_H

#include "options.h"

bool tirx_foreign_is_requested(const tirx_run_options *options);

/// Input buffers become the plan's arguments and `out` buffers its results. The caller frees the
/// text.
tirx_error *tirx_foreign_plan(const tirx_run_options *options, const char *target, char **out_text,
                              size_t *out_size);

#endif
