// A hash table from strings to pointers, in an arena. A zeroed one is empty.
#ifndef ONNX_BASE_MAP_H
#define ONNX_BASE_MAP_H

#include <arena.h>

// Open addressing. The capacity is 0 or a power of two, and at least half of it is free.
typedef struct name_map {
  struct map_entry *entries;
  size_t count;
  size_t capacity;
} name_map;

// Null if the key is absent.
void *map_get(const name_map *map, const char *key);

// Adds the key, which is not copied, or replaces its item.
tn_status map_put(struct arena *arena, name_map *map, const char *key, const void *item);

#endif
