// What one call enqueues, with every parameter's bytes: its launch plan, evaluated.

#ifndef TIRX_RUNTIME_RECORDING_H
#define TIRX_RUNTIME_RECORDING_H

#include "runtime/device.h"
#include "runtime/executable.h"

typedef struct tirx_recording tirx_recording;

/// The bytes that suffice for any call of a plan, and where their parts begin.
typedef struct tirx_recording_layout {
  size_t steps, pointers, values, size;
} tirx_recording_layout;

tirx_recording_layout tirx_recording_layout_of(const tirx_plan *plan);

/// To be freed with free(). NULL if memory ran out.
tirx_recording *tirx_recording_create(const tirx_recording_layout *layout);

/// Replaces what `recording` holds by the effects of an evaluation that has run.
tirx_error *tirx_recording_fill(tirx_recording *recording, const tirx_recording_layout *layout,
                                const tirx_evaluation *evaluation, tirx_device *device);

/// `observer` may be NULL.
tirx_error *tirx_recording_play(const tirx_recording *recording, tirx_device *device, void *module,
                                const tirx_call *call, tirx_launch_observer *observer,
                                void *user_data);

#endif
