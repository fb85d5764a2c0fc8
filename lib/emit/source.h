#ifndef TIRX_EMIT_SOURCE_H
#define TIRX_EMIT_SOURCE_H

#include "emit/bytes.h"

// Skips a byte-order mark, and looks for text that would crash MLIR's parser. Returns false, having
// appended a located message, if there is some.
bool tirx_source_admit(const char *name, MlirStringRef *source, tirx_bytes *diagnostics);

#endif
