// What each architecture offers: limits, and the tiles that its instructions work on.
// Section numbers refer to the PTX ISA.
#ifndef TIRX_TARGET_TARGET_H
#define TIRX_TARGET_TARGET_H

#include <stdbool.h>
#include <stdint.h>

// What the targets share.
enum {
  TIRX_WARPGROUP_WARPS = 4,      // 9.7.15.1
  TIRX_MAX_WARPS = 32,           // Of a CTA.
  TIRX_SM_REGISTERS = 65536,     // 32-bit registers of an SM.
  TIRX_MAX_REGISTERS = 255,      // Of a thread.
  TIRX_REGISTER_UNIT = 8,        // setmaxnreg takes multiples of this.
  TIRX_NAMED_BARRIERS = 16,      // 9.7.13.1
  TIRX_MBARRIER_BYTES = 8,       // 9.7.13.15.1
  TIRX_VECTOR_BYTES = 16,        // The widest access of a thread, and a swizzle's unit.
  TIRX_MIN_ASYNC_COPY_BYTES = 4, // cp.async moves 4, 8 or 16 bytes.
  TIRX_MAX_SWIZZLE_BYTES = 128,  // 5.5.7
  TIRX_SWIZZLE_ROWS = 8,         // A swizzle pattern repeats after this many rows.
  TIRX_TMA_ALIGNMENT = 16,       // Of global addresses and strides (cuTensorMapEncodeTiled).
  TIRX_TMA_SHARED_ALIGNMENT = 128,
  TIRX_TMA_MAX_BOX = 256, // Elements along one dimension.
  TIRX_TMA_MAX_RANK = 5,
  TIRX_MMA_DEPTH_BYTES = 32,       // What one instruction reads of each row, along K.
  TIRX_MMA_MAX_COLUMNS = 256,      // N of one instruction.
  TIRX_WARPGROUP_SUMS = 128 * 192, // What 232 registers a thread hold beside addresses.
  TIRX_MAX_CLUSTER = 8,            // CTAs, on every device that has clusters.
  TIRX_PAIR_COLUMN_UNIT = 32,      // N of a product on two CTAs, so that each half has 16.
  TIRX_CANCEL_ANSWER_BYTES = 16,   // 9.7.13.17
  TIRX_TENSOR_LANES = 128,         // 9.7.16.1
  TIRX_TENSOR_COLUMN_BYTES = 4,    // Of each lane.
  TIRX_MIN_TENSOR_COLUMNS = 32,    // 9.7.16.1.2: allocations are powers of two from here.
};

typedef enum { TIRX_MMA_WGMMA, TIRX_MMA_TCGEN05 } tirx_mma_family;

typedef struct {
  const char *name;
  int sm_count;            // Of the flagship card, for cost models. Launches ask the device.
  int64_t shared_bytes;    // That one CTA may use.
  int tensor_columns;      // Of tensor memory; 0 where there is none.
  bool has_launch_control; // 9.7.13.17
  tirx_mma_family mma;
  int mma_rows; // M of one instruction (9.7.15.2, 9.7.16.2.1).
} tirx_target;

const tirx_target *tirx_target_find(const char *name); // NULL if unknown.
const tirx_target *tirx_target_default(void);

// The registers that each thread has when a CTA of this many warps starts, alone on its SM.
int tirx_launch_registers(int warps);

#endif
