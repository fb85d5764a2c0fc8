// From the file on the command line to a program, and a device that can run it.

#ifndef TIRX_RUN_LOAD_H
#define TIRX_RUN_LOAD_H

#include "options.h"
#include "trace/sites.h"

/// Start from {0}. What is set needs destroying also after a failure.
typedef struct tirx_loaded {
  tirx_program *program;
  tirx_device *device;
  tirx_sites *traced_sites; ///< set by the caller, to have the kernels record their events
} tirx_loaded;

tirx_error *tirx_run_load(const tirx_run_options *options, uint64_t seed, tirx_loaded *out_loaded);

/// The source of `narrow`, with every float an f64, in the same form and for the same target.
tirx_error *tirx_run_load_float64(const tirx_run_options *options, const tirx_program *narrow,
                                  tirx_program **out_program);

/// Prints the launch plan to standard output.
tirx_error *tirx_run_print_plan(const tirx_run_options *options);

#endif
