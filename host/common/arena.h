// Memory for many small things that are freed together.
#ifndef COMMON_ARENA_H
#define COMMON_ARENA_H

#include <fail.h>
#include <stdbool.h>
#include <tenon/runtime.h>

// An arena takes chunks from the platform's allocator, and hands out pieces that keep their address
// until it is freed. One thread uses it at a time.
//
// A failure is sticky: `failed` stays set, so a run of allocations needs one arena_status at its
// end, as long as nothing writes through a null result before then.
struct arena {
  const tn_platform *platform; // outlives the arena
  struct arena_chunk *chunks;
  char *next, *end; // the unused part of the newest chunk
  size_t total;     // bytes in all chunks, which is also the size of the next
  bool failed;
};

static inline struct arena arena_make(const tn_platform *platform) {
  return (struct arena){.platform = platform};
}

// Leaves it empty, and ready for use. The arena may itself live in one of its allocations.
void arena_free(struct arena *arena);

// Zeroed, or null.
void *arena_new(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t count, size_t size);

#define ARENA_NEW(arena, type, count) ((type *)arena_new(arena, count, sizeof(type)))

// An array with room for `needed` items that starts with the `used` ones of `items`, or null.
void *arena_grow(struct arena *arena, void *items, size_t size, size_t used, size_t needed,
                 size_t *capacity);

// Never null: "" stands in for null, and for a copy that failed.
const char *arena_string(struct arena *arena, const char *text);
const char *arena_format(struct arena *arena, const char *format, ...) PRINTF(2);

// Copies a list of types that ends with 0. Null stays null.
const tn_dtype *arena_types(struct arena *arena, const tn_dtype *types);

static inline tn_status arena_status(const struct arena *arena) {
  return arena->failed ? out_of_memory() : TN_OK;
}

#endif
