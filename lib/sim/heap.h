// Memory that one parse or one run owns, and the way out of it. A failure jumps straight back to
// the entry point, which frees the whole heap, so no code in between has cleanup to do.
#ifndef TIRX_SIM_HEAP_H
#define TIRX_SIM_HEAP_H

#include "sim/sim.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#define SIM_PRINTF(index) __attribute__((format(printf, index, index + 1)))
#define SIM_COUNT(array) (sizeof(array) / sizeof *(array))
#define SIM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SIM_MAX(a, b) ((a) > (b) ? (a) : (b))

// Compiles a function once for each vector width; the loader picks one.
#if defined(__x86_64__) && defined(__GLIBC__)
#define SIM_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SIM_VECTORIZED __attribute__((noinline))
#endif
#define SIM_INLINE static inline __attribute__((always_inline))

enum { SIM_SIZE_CLASSES = 176 };

typedef struct sim_block sim_block;
typedef struct {
  jmp_buf escape;
  tirx_sim_report *report;
  sim_block *blocks;
  void *spare[SIM_SIZE_CLASSES];
} sim_heap;

void sim_heap_destroy(sim_heap *heap);

void *sim_allocate(sim_heap *heap, size_t size); // zeroed
void *sim_allocate_filled(sim_heap *heap, size_t size, uint8_t byte);
void *sim_allocate_raw(sim_heap *heap, size_t size);
void sim_free(sim_heap *heap, void *memory);
// Returns `memory`, or a larger copy of it. New bytes are not initialized.
void *sim_reserve(sim_heap *heap, void *memory, size_t size);

// Grows the array by one element, and is a pointer to that element.
#define SIM_APPEND(heap, array, count)                                                             \
  ((array) = sim_reserve(heap, array, ((size_t)(count) + 1) * sizeof *(array)), &(array)[(count)++])

char *sim_format(sim_heap *heap, const char *format, ...) SIM_PRINTF(2);
char *sim_format_list(sim_heap *heap, const char *format, va_list arguments);

void sim_report_set(tirx_sim_report *report, tirx_sim_kind kind, const char *text);
_Noreturn void sim_fail(sim_heap *heap, tirx_sim_kind kind, const char *format, ...) SIM_PRINTF(3);

static inline uint64_t sim_round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

static inline uint64_t sim_low_bits(unsigned count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline uint32_t sim_field(uint64_t word, unsigned first, unsigned count) {
  return (uint32_t)(word >> first & sim_low_bits(count));
}

#endif
