#include "ir/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 16 };

struct tirx_arena_block {
  tirx_arena_block *previous;
  max_align_t data[];
};

struct tirx_map_entry {
  const void *key;
  const void *value;
};

void *tirx_arena_allocate(tirx_arena *arena, size_t count, size_t item_size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_size, &bytes) || bytes > SIZE_MAX / 2)
    longjmp(*arena->exhausted, TIRX_ARENA_EXHAUSTED);
  bytes = (bytes / alignof(max_align_t) + 1) * alignof(max_align_t);
  if (bytes > arena->left) {
    size_t capacity = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
    tirx_arena_block *block = calloc(1, sizeof *block + capacity);
    if (!block)
      longjmp(*arena->exhausted, TIRX_ARENA_EXHAUSTED);
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->next = (char *)block->data;
    arena->left = capacity;
  }
  void *memory = arena->next;
  arena->next += bytes;
  arena->left -= bytes;
  return memory;
}

char *tirx_arena_format(tirx_arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = TIRX_NEW(arena, char, (size_t)length + 1);
  va_start(arguments, format);
  (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return text;
}

void tirx_arena_release(tirx_arena *arena) {
  while (arena->blocks) {
    tirx_arena_block *previous = arena->blocks->previous;
    free(arena->blocks);
    arena->blocks = previous;
  }
  arena->left = 0;
}

void *tirx_arena_grow(tirx_arena *arena, void *items, intptr_t count, intptr_t *capacity,
                      size_t item_size) {
  if (count < *capacity)
    return items;
  *capacity = count ? 2 * count : 8;
  void *grown = tirx_arena_allocate(arena, (size_t)*capacity, item_size);
  if (count)
    memcpy(grown, items, (size_t)count * item_size);
  return grown;
}

static struct tirx_map_entry *find_entry(const tirx_map *map, const void *key) {
  size_t slot = (size_t)(((uintptr_t)key * UINT64_C(0x9E3779B97F4A7C15)) >> 32);
  for (;; ++slot) {
    struct tirx_map_entry *entry = &map->entries[slot & (map->capacity - 1)];
    if (!entry->key || entry->key == key)
      return entry;
  }
}

void *tirx_map_get(const tirx_map *map, const void *key) {
  return map->capacity ? (void *)find_entry(map, key)->value : NULL;
}

void tirx_map_set(tirx_arena *arena, tirx_map *map, const void *key, const void *value) {
  if (2 * map->count >= map->capacity) {
    tirx_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 32};
    grown.entries = TIRX_NEW(arena, struct tirx_map_entry, grown.capacity);
    for (size_t i = 0; i < map->capacity; ++i)
      if (map->entries[i].key)
        *find_entry(&grown, map->entries[i].key) = map->entries[i];
    *map = grown;
  }
  struct tirx_map_entry *entry = find_entry(map, key);
  map->count += !entry->key;
  *entry = (struct tirx_map_entry){key, value};
}
