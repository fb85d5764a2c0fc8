// What tools can ask of the simulator beyond the public API. Every `device` here is a simulator.

#ifndef TIRX_RUNTIME_SIMULATED_DEVICE_H
#define TIRX_RUNTIME_SIMULATED_DEVICE_H

#include "sim/sim.h"
#include "tirx/runtime.h"

/// Shows kernels only these bytes of their allocation, under a name that must outlive it. Gives the
/// tirx_sim_byte_state of each, which the caller may read and change between launches.
uint8_t *tirx_simulator_expose(tirx_device *device, void *memory, size_t size, const char *name,
                               bool is_read_only);

/// Lets kernels run past the findings in `kinds`, a set of (1 << tirx_sim_kind).
void tirx_simulator_tolerate(tirx_device *device, uint32_t kinds);

/// The findings that the last kernel ran past, or NULL. Lives until the next launch.
const char *tirx_simulator_tolerated_findings(const tirx_device *device);

/// Has `callback` told, after each kernel, which of its instructions ran.
void tirx_simulator_report_coverage(tirx_device *device, tirx_sim_coverage_callback *callback);

#endif
