// Scratch memory that lives as long as one run of a pass, and the containers built on it.
#ifndef TIRX_IR_ARENA_H
#define TIRX_IR_ARENA_H

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tirx_arena_block tirx_arena_block;

enum { TIRX_ARENA_EXHAUSTED = 2 };

typedef struct {
  tirx_arena_block *blocks;
  char *next;
  size_t left;
  jmp_buf *exhausted; // Taken with TIRX_ARENA_EXHAUSTED, so that allocation never returns NULL.
} tirx_arena;

// Zeroed memory for `count` items.
void *tirx_arena_allocate(tirx_arena *arena, size_t count, size_t item_size);
char *tirx_arena_format(tirx_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void tirx_arena_release(tirx_arena *arena);

#define TIRX_NEW(arena, type, count) ((type *)tirx_arena_allocate(arena, count, sizeof(type)))
#define TIRX_COUNT(array) ((intptr_t)(sizeof(array) / sizeof((array)[0])))

// A growable array; zero-initialize it. Pushing may move the items.
#define TIRX_LIST(type)                                                                            \
  struct {                                                                                         \
    type *items;                                                                                   \
    intptr_t count;                                                                                \
    intptr_t capacity;                                                                             \
  }
#define TIRX_PUSH(arena, list, ...)                                                                \
  ((list)->items = (__typeof__((list)->items))tirx_arena_grow(arena, (void *)(list)->items,        \
                                                              (list)->count, &(list)->capacity,    \
                                                              sizeof(__typeof__(*(list)->items))), \
   (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)
// States what the verifiers ensure and the static analyzer cannot see: that a list is not empty.
#define TIRX_EXPECT_ITEMS(list) ((list).items ? (void)0 : __builtin_trap())
// Loops with `item` pointing at each element in turn. The list must not grow meanwhile.
#define TIRX_EACH(item, list)                                                                      \
  for (__typeof__(*(list).items) *item = (list).items; item && item < (list).items + (list).count; \
       ++item)

void *tirx_arena_grow(tirx_arena *arena, void *items, intptr_t count, intptr_t *capacity,
                      size_t item_size);

// A hash map from pointers (an MLIR handle's `ptr`) to pointers; zero-initialize it.
typedef struct {
  struct tirx_map_entry *entries;
  size_t count, capacity;
} tirx_map;

void *tirx_map_get(const tirx_map *map, const void *key); // NULL when absent.
void tirx_map_set(tirx_arena *arena, tirx_map *map, const void *key, const void *value);

#endif
