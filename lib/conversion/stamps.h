// The records that a traced kernel writes. lib/trace asks for them with the attributes below.
//
// A traced kernel's first parameter is the address of a zeroed log for each warp of its first CTAs,
// or 0 to record nothing. Each warp writes only its own log, in program order.
#ifndef TIRX_CONVERSION_STAMPS_H
#define TIRX_CONVERSION_STAMPS_H

#include <stdint.h>

// On a launch, and on the first op of each event in it.
#define TIRX_STAMP_START "tirx.stamp_start"
// On the last op of an event, in the same block: the number of its site.
#define TIRX_STAMP_SITE "tirx.stamp_site"
// On that op, if it names an mbarrier: the operand that does, which the slot follows.
#define TIRX_STAMP_BARRIER "tirx.stamp_barrier"

enum { TIRX_STAMPS_PER_WARP = 4096 };

typedef struct {
  uint32_t site;
  uint32_t slot_and_parity; // the parity that a wait asks for is the lowest bit
  uint32_t begin, end;      // %clock
} tirx_stamp;

typedef struct {
  uint32_t nanoseconds, clock;
  uint32_t count; // of events so far, with those that found no room
  uint32_t is_written;
} tirx_stamp_moment;

typedef struct {
  tirx_stamp_moment entry, exit;
  tirx_stamp stamps[TIRX_STAMPS_PER_WARP];
} tirx_stamp_log;

// Whole clusters, so that every signal's sender is among them.
static inline int64_t tirx_stamped_ctas(int64_t cluster_size) {
  enum { WANTED = 4 };
  return (WANTED + cluster_size - 1) / cluster_size * cluster_size;
}

#endif
