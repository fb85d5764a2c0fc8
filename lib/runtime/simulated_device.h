// What tools can ask of the simulator beyond the public API. Every `device` here is a simulator.

#ifndef TIRX_RUNTIME_SIMULATED_DEVICE_H
#define TIRX_RUNTIME_SIMULATED_DEVICE_H

#include "tirx/runtime.h"

/// Names an allocation in findings, and gives its tirx_sim_byte_state of each byte, which the
/// caller may read and change between launches. `name` must outlive the allocation.
uint8_t *tirx_simulator_watch(tirx_device *device, void *memory, const char *name,
                              bool is_read_only);

/// Lets kernels run past the findings in `kinds`, a set of (1 << tirx_sim_kind).
void tirx_simulator_tolerate(tirx_device *device, uint32_t kinds);

/// The findings that the last kernel ran past, or NULL. Lives until the next launch.
const char *tirx_simulator_tolerated_findings(const tirx_device *device);

#endif
