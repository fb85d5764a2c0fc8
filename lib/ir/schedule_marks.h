// Keeps the attribute `tile.schedule` with its linalg op through a pass.
//
// A rewrite drops the attributes that it does not know, but gives what it builds the location of
// the op that it replaces. So while a pass runs, each schedule is also a mark on its op's location.
#ifndef TIRX_IR_SCHEDULE_MARKS_H
#define TIRX_IR_SCHEDULE_MARKS_H

#include "ir/ir.h"

#define TIRX_SCHEDULE_ATTRIBUTE "tile.schedule"

// Returns whether any op has a schedule.
bool tirx_mark_schedules(MlirOperation module);
// Takes the marks off, and gives each linalg op that had one the attribute.
void tirx_unmark_schedules(MlirOperation module);

// The op's schedule, from its attribute or else from the mark of a linalg op; null if it has none.
MlirAttribute tirx_schedule_of(MlirOperation op);

#endif
