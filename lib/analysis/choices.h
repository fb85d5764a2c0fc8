// What the user has fixed of one kernel's schedule: its `tile.schedule`, and where that is silent,
// the pass's option of the same name.
#ifndef TIRX_ANALYSIS_CHOICES_H
#define TIRX_ANALYSIS_CHOICES_H

#include "ir/pass.h"

// `op` is a linalg op, a launch or an op inside one, or the module for the option alone.
const char *tirx_text_choice(tirx_run *run, MlirOperation op, const char *key);
int64_t tirx_integer_choice(tirx_run *run, MlirOperation op, const char *key);

// Of the linalg ops that share a kernel, the one whose schedule it follows; else the module.
MlirOperation tirx_scheduled_member(tirx_run *run, tirx_ops members);

// Gives `launch` the part of its member's schedule that the passes after tiling read.
void tirx_hand_down_schedule(tirx_run *run, MlirOperation member, MlirOperation launch);

#endif
