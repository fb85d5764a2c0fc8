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

/// Whether a file with these contents is PTX or a cubin.
bool tirx_run_is_device_code(const char *path, const char *bytes, size_t size);

/// Prints the launch plan to standard output.
tirx_error *tirx_run_print_plan(const tirx_run_options *options);

#endif
