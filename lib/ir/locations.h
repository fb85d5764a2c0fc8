// The place in a file that a location stands for.
#ifndef TIRX_IR_LOCATIONS_H
#define TIRX_IR_LOCATIONS_H

#include "bridge/bridge.h"

typedef struct {
  const char *file; // NULL if unknown
  int line;
} tirx_source_line;

// The innermost position in a file, or null.
MlirLocation tirx_file_position(MlirLocation location);
// The file's name lives as long as the context.
tirx_source_line tirx_line_of(MlirLocation location);
bool tirx_same_line(tirx_source_line left, tirx_source_line right);

// The op's location, marked with the launch around it: the variants of a kernel share their lines.
MlirLocation tirx_remark_location(MlirOperation op);
// The name of that launch, or NULL if the location is not marked.
const char *tirx_remarked_launch(MlirLocation location);

#endif
