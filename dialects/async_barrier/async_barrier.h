// The async_barrier dialect: roles, the channels between them, and the barriers beneath those.
#ifndef TIRX_DIALECTS_ASYNC_BARRIER_ASYNC_BARRIER_H
#define TIRX_DIALECTS_ASYNC_BARRIER_ASYNC_BARRIER_H

#include "bridge/dialect.h"

extern const tirx_dialect_def tirx_async_barrier_dialect;

MlirType tirx_channel_type_get(MlirContext context);
MlirType tirx_cursor_type_get(MlirContext context);
MlirType tirx_mbarriers_type_get(MlirContext context);

// What a copy can signal: a channel or mbarriers.
extern const tirx_type_kind tirx_kind_signal;

#endif
