// Finds and runs the parts of NVIDIA's toolkit that the compiler needs.
#ifndef TIRX_EMIT_TOOLKIT_H
#define TIRX_EMIT_TOOLKIT_H

#include "emit/bytes.h"
#include "emit/toolkit_search.h"

// Gives an absolute path. Returns false after an error at `location`.
bool tirx_toolkit_find(tirx_toolkit_part part, MlirLocation location, tirx_path *out_path);

typedef struct {
  tirx_toolkit_part program;
  const char *const *arguments; // ended by NULL
  const char *input_name;
  const tirx_bytes *input;
  const char *output_name; // NULL for the standard output
} tirx_toolkit_command;

// Runs the program, without a shell, in a private folder that holds the input. Appends its output
// and its messages. Returns false after an error at `location`.
bool tirx_toolkit_run(const tirx_toolkit_command *command, MlirLocation location,
                      tirx_bytes *output, tirx_bytes *messages);

#endif
