// From the llvm and nvvm dialects to optimized LLVM IR, and on to PTX.
#ifndef TIRX_EMIT_BACKEND_H
#define TIRX_EMIT_BACKEND_H

#include "emit/bytes.h"

void tirx_backend_start_up(void); // not thread-safe

// Appends PTX, or else LLVM IR, to `output`. Changes the module. Returns false after an error.
bool tirx_backend_emit(MlirOperation module, const char *arch, bool as_ptx, tirx_bytes *output);

#endif
