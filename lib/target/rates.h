// How fast each architecture's flagship card works, and what one SM holds. rates.c gives the source
// of each number. Cycles are an SM's.
#ifndef TIRX_TARGET_RATES_H
#define TIRX_TARGET_RATES_H

#include "target/target.h"

// What the targets share (CUDA C++ Programming Guide, "Compute Capabilities").
enum {
  TIRX_SM_PARTITIONS = 4, // Each issues one warp's instruction in a cycle.
  TIRX_SM_WARPS = 64,
  TIRX_SM_CTAS = 32,
  TIRX_RESERVED_SHARED_BYTES = 1024, // For each CTA, beside its own.
  TIRX_BANKS = 32,
  TIRX_BANK_BYTES = 4,
  TIRX_SECTOR_BYTES = 32,
  TIRX_CACHE_LINE_BYTES = 128,
};

// What cost models take a dynamic size to be.
enum { TIRX_ASSUMED_EXTENT = 4096 };

typedef struct {
  const char *card;
  double clock_hz;
  double memory_bytes_per_second; // Read and written, by a large copy.
  double l2_bytes;
  double port_bytes; // Between L2 and one SM, in a cycle.

  // In a cycle, on one SM. Tensor operations are on 16 bits; a multiply-add counts as two.
  double tensor_operations;
  double fma_lanes, integer_lanes, special_lanes, f64_lanes;
  double sustained_tensor_operations; // In a second, on the whole card, within its power limit.

  double memory_latency;   // Cycles, of a load that misses L2.
  double cta_start_cycles; // From the end of one CTA to the work of the next.
  double kernel_seconds;   // To start a kernel and drain it.
  double call_seconds;     // More for a program's first kernel.

  // Cycles, for modelled traces.
  double event_cycles;    // For a warp to issue a copy, a product, a signal or a wait.
  double signal_latency;  // From an arrival to the end of a wait for it.
  double product_latency; // From a wgmma's last step to its result.
} tirx_rates;

const tirx_rates *tirx_rates_of(const tirx_target *target);

#endif
