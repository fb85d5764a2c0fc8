#ifndef TIRX_DIALECTS_DIALECTS_H
#define TIRX_DIALECTS_DIALECTS_H

#include "bridge/dialect.h"

// tile, layout, async_barrier and tm_tensor; NULL ends the list.
extern const tirx_dialect_def *const tirx_dialects[];

// A registry of those dialects and of the upstream ones. The caller destroys it.
MlirDialectRegistry tirx_dialect_registry_create(void);

#endif
