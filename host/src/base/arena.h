// Memory for many small things that are freed together.
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/platform.h"

struct arena {
  const tn_platform *platform;
  struct arena_chunk *chunks;
  char *next, *end;
  size_t total;
  bool failed; // stays set, so a run of copies needs one check at its end
};

static inline struct arena arena_make(const tn_platform *platform) {
  return (struct arena){.platform = platform};
}

// The arena may itself live in one of its allocations.
void arena_free(struct arena *arena);

// Zeroed, or null.
void *arena_new(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t count, size_t size);

#define ARENA_NEW(arena, type, count) ((type *)arena_new(arena, count, sizeof(type)))

// Never null: "" stands in for null, and for a copy that failed.
const char *arena_string(struct arena *arena, const char *text);
const char *arena_print(struct arena *arena, const char *format, ...) PRINTF(2);

// Copies a list of types that ends with 0. Null stays null.
const tn_dtype *arena_types(struct arena *arena, const tn_dtype *types);

static inline tn_status arena_status(const struct arena *arena) {
  return arena->failed ? out_of_memory() : TN_OK;
}

#endif
