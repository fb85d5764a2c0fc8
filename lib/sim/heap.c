#include "sim/heap.h"

#include <stdio.h>
#include <stdlib.h>

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
#endif

struct sim_block {
  sim_block *next;
  size_t size_class;
};

// Four classes for each power of two. Freed blocks are kept, since every CTA asks for the same.
static size_t class_size(size_t size_class) { return (4 + size_class % 4) << (size_class / 4 + 2); }

static size_t class_of(size_t size) {
  if (size <= 16)
    return 0;
  unsigned shift = 61 - (unsigned)__builtin_clzll(size - 1);
  return (shift - 2) * 4 + ((size - 1) >> shift) - 3;
}

static sim_block *block_of(void *memory) { return (sim_block *)memory - 1; }

static void *take_block(sim_heap *heap, size_t size, bool zeroed) {
  size_t size_class = class_of(size);
  if (size_class >= SIM_SIZE_CLASSES)
    sim_fail(heap, TIRX_SIM_LIMIT, "out of memory");
  void *memory = heap->spare[size_class];
  if (memory) {
    ASAN_UNPOISON_MEMORY_REGION(memory, SIM_MAX(size, sizeof(void *)));
    heap->spare[size_class] = *(void **)memory;
    return zeroed ? memset(memory, 0, size) : memory;
  }
  size_t total = sizeof(sim_block) + class_size(size_class);
  sim_block *block = zeroed ? calloc(1, total) : malloc(total);
  if (!block) {
    sim_report_set(heap->report, TIRX_SIM_LIMIT, "out of memory");
    longjmp(heap->escape, 1);
  }
  *block = (sim_block){heap->blocks, size_class};
  heap->blocks = block;
  ASAN_POISON_MEMORY_REGION((char *)(block + 1) + size, class_size(size_class) - size);
  return block + 1;
}

void *sim_allocate(sim_heap *heap, size_t size) { return take_block(heap, size, true); }

void *sim_allocate_raw(sim_heap *heap, size_t size) { return take_block(heap, size, false); }

void *sim_allocate_filled(sim_heap *heap, size_t size, uint8_t byte) {
  return memset(take_block(heap, size, false), byte, size);
}

void sim_free(sim_heap *heap, void *memory) {
  if (!memory)
    return;
  size_t size_class = block_of(memory)->size_class;
  ASAN_UNPOISON_MEMORY_REGION(memory, sizeof(void *));
  *(void **)memory = heap->spare[size_class];
  heap->spare[size_class] = memory;
  ASAN_POISON_MEMORY_REGION(memory, class_size(size_class));
}

void *sim_reserve(sim_heap *heap, void *memory, size_t size) {
  size_t capacity = memory ? class_size(block_of(memory)->size_class) : 0;
  if (memory && size <= capacity)
    return memory;
  void *larger = take_block(heap, class_size(class_of(SIM_MAX(size, 2 * capacity))), false);
  if (memory)
    memcpy(larger, memory, capacity);
  sim_free(heap, memory);
  return larger;
}

void sim_heap_destroy(sim_heap *heap) {
  while (heap->blocks) {
    sim_block *block = heap->blocks;
    heap->blocks = block->next;
    free(block);
  }
}

char *sim_format_list(sim_heap *heap, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  size_t size = length < 0 ? 1 : (size_t)length + 1;
  char *text = sim_allocate(heap, size);
  vsnprintf(text, size, format, arguments);
  return text;
}

char *sim_format(sim_heap *heap, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = sim_format_list(heap, format, arguments);
  va_end(arguments);
  return text;
}

void sim_report_set(tirx_sim_report *report, tirx_sim_kind kind, const char *text) {
  free(report->text);
  report->kind = kind;
  report->text = strdup(text);
}

void sim_fail(sim_heap *heap, tirx_sim_kind kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = sim_format_list(heap, format, arguments);
  va_end(arguments);
  sim_report_set(heap->report, kind, text);
  longjmp(heap->escape, 1);
}

void tirx_sim_report_clear(tirx_sim_report *report) {
  free(report->text);
  free(report->tolerated);
  *report = (tirx_sim_report){0};
}
