// A hash table from strings to pointers, in an arena. A zeroed one is empty.
#ifndef ONNX_BASE_MAP_H
#define ONNX_BASE_MAP_H

#include "base/arena.h"

typedef struct name_map {
  struct map_entry *entries;
  size_t count;
  size_t capacity;
} name_map;

// Null if the key is absent.
void *map_get(const name_map *map, const char *key);

// The key's slot, which is null if the key is new, and valid until the next insertion. The key is
// not copied.
void **map_slot(arena *memory, name_map *map, const char *key);

#endif
