// Where the parts of NVIDIA's toolkit are. Free of MLIR, so that a cache can ask without loading
// it.
#ifndef TIRX_EMIT_TOOLKIT_SEARCH_H
#define TIRX_EMIT_TOOLKIT_SEARCH_H

#include <stdbool.h>

typedef enum {
  TIRX_PTXAS,
  TIRX_NVDISASM,
  TIRX_LIBDEVICE,
  TIRX_TOOLKIT_PART_COUNT
} tirx_toolkit_part;

typedef struct {
  const char *name, *variable;
  const char *in_toolkit; // relative to the root of a toolkit, or of NVIDIA's wheels
  const char *configured, *wheel;
} tirx_toolkit_facts;

extern const tirx_toolkit_facts tirx_toolkit_parts[TIRX_TOOLKIT_PART_COUNT];

typedef struct {
  char text[4096];
} tirx_path;

// Empty if it would be too long.
tirx_path tirx_path_inside(const char *folder, const char *name);

// Gives an absolute path, or returns false.
bool tirx_toolkit_search(tirx_toolkit_part part, tirx_path *out_path);

#endif
