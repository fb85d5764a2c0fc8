// From the file on the command line to a program, and a device that can run it.

#ifndef TIRX_RUN_LOAD_H
#define TIRX_RUN_LOAD_H

#include "options.h"

/// Start from {0}. What is set needs destroying also after a failure.
typedef struct tirx_loaded {
  tirx_program *program;
  tirx_device *device;
} tirx_loaded;

tirx_error *tirx_run_load(const tirx_run_options *options, uint64_t seed, tirx_loaded *out_loaded);

/// Prints the launch plan to standard output.
tirx_error *tirx_run_print_plan(const tirx_run_options *options);

#endif
