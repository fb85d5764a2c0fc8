// --emit=header: a typed C entry point, over tirx/runtime.h.
#ifndef TIRX_EMIT_HEADER_H
#define TIRX_EMIT_HEADER_H

#include "emit/bytes.h"

// Replaces a program's PTX by its header. Returns false after an error at `location`.
bool tirx_replace_by_header(tirx_bytes *code, MlirLocation location);

#endif
