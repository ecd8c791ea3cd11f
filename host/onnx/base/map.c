// A hash table from strings to pointers, in an arena.
#include "base/map.h"

#include <string.h>

typedef struct map_entry {
  const char *key;
  void *item;
} map_entry;

// FNV-1a. Its high half is folded in, since only the low bits pick a place.
static size_t hash(const char *key) {
  uint64_t state = 0xcbf29ce484222325U;
  for (; *key; key++) {
    state = (state ^ (uint8_t)*key) * 0x100000001b3U;
  }
  return (size_t)(state ^ state >> 32);
}

static map_entry *place_of(const name_map *map, const char *key) {
  for (size_t i = hash(key);; i++) {
    map_entry *entry = &map->entries[i & (map->capacity - 1)];
    if (!entry->key || strcmp(entry->key, key) == 0) {
      return entry;
    }
  }
}

static tn_status grow(struct arena *arena, name_map *map) {
  const name_map old = *map;
  const size_t capacity = old.capacity ? 2 * old.capacity : 16;
  map_entry *entries = ARENA_NEW(arena, map_entry, capacity);
  if (!entries) {
    return out_of_memory();
  }
  map->entries = entries;
  map->capacity = capacity;
  for (size_t i = 0; i < old.capacity; i++) {
    if (old.entries[i].key) {
      *place_of(map, old.entries[i].key) = old.entries[i];
    }
  }
  return TN_OK;
}

void *map_get(const name_map *map, const char *key) {
  return map->capacity ? place_of(map, key)->item : NULL;
}

tn_status map_put(struct arena *arena, name_map *map, const char *key, const void *item) {
  if (2 * map->count >= map->capacity) {
    TN_TRY(grow(arena, map));
  }
  map_entry *entry = place_of(map, key);
  if (!entry->key) {
    entry->key = key;
    map->count++;
  }
  entry->item = (void *)item;
  return TN_OK;
}
