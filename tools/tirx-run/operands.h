// The arguments, results and workspace of one run, from the command line to the device and back.

#ifndef TIRX_RUN_OPERANDS_H
#define TIRX_RUN_OPERANDS_H

#include "guarded_buffer.h"
#include "options.h"

/// Start from {0}.
typedef struct tirx_run_operands {
  const tirx_program *program;
  tirx_device *device;
  size_t argument_count;
  size_t count;                 ///< the arguments, and then the results
  tirx_guarded_buffer *buffers; ///< a scalar has only its array
  tirx_view *views;
  tirx_guarded_buffer workspace;
  size_t output_count;
  const tirx_guarded_buffer **outputs;
  tirx_call call;
} tirx_run_operands;

/// Reads or invents the arguments, and makes `operands->call` ready to launch.
tirx_error *tirx_run_operands_upload(tirx_run_operands *operands, const tirx_run_options *options,
                                     uint64_t seed, const tirx_program *program,
                                     const tirx_executable *executable, tirx_device *device);

/// Fetches the outputs. Fails if a guard byte or an input has changed, or a result has a gap.
tirx_error *tirx_run_operands_download(tirx_run_operands *operands);

void tirx_run_operands_clear(tirx_run_operands *operands);

#endif
