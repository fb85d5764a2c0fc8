// The weights and tables of a program, which the runtime copies to the device when it loads it.

#ifndef TIRX_CONVERSION_HOST_CONSTANTS_H
#define TIRX_CONVERSION_HOST_CONSTANTS_H

#include "ir/pass.h"

typedef struct tirx_host_constant {
  int64_t offset, bytes;
} tirx_host_constant;

typedef struct tirx_host_constants {
  MlirAttribute data; ///< a string, for the global "tirx_data"; null if there are no constants
  tirx_map places;    ///< a tirx_host_constant for the result of each memref.get_global
} tirx_host_constants;

tirx_host_constants tirx_host_pack_constants(tirx_run *run, MlirOperation function);

#endif
