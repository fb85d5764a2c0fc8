// Joins the PTX that LLVM has written for several parts of one module.
#ifndef TIRX_EMIT_PTX_PARTS_H
#define TIRX_EMIT_PTX_PARTS_H

#include "emit/bytes.h"

// Each part holds kernels and one-line declarations, which are the same in all that have them.
void tirx_join_ptx(intptr_t count, const tirx_bytes *parts, tirx_bytes *output);

#endif
