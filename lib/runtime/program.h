// A program: device code and its launch plan.

#ifndef TIRX_RUNTIME_PROGRAM_H
#define TIRX_RUNTIME_PROGRAM_H

#include "runtime/plan.h"

struct tirx_program {
  char *image; ///< followed by a zero byte, which the driver needs after PTX
  size_t image_size;
  bool is_cubin;
  const char *name; ///< what the simulator's findings call the PTX; not owned
  tirx_plan *plan;
  char *data; ///< the constants; at least as many bytes as the plan's data_size
};

/// Like tirx_program_create, with the plan given apart from the image.
tirx_error *tirx_program_create_with_plan(const void *file, size_t file_size, const char *plan_text,
                                          size_t plan_size, tirx_program **out_program);

#endif
