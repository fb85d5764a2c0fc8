// --emit=schedules: the schedules that are worth timing for a program, one to a line.
#ifndef TIRX_EMIT_SCHEDULES_H
#define TIRX_EMIT_SCHEDULES_H

#include "emit/driver.h"

// The first is the request's own, whose keys the others keep. Each gives other code, and none is
// refused by the passes.
bool tirx_list_schedules(tirx_pass *pass, MlirOperation module, tirx_driver *driver);

#endif
