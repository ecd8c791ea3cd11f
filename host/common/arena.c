// Memory for many small things that are freed together.
#include <arena.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// AddressSanitizer guards whole allocations, so it is told of the pieces, with a gap after each.
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void)0)
enum { GAP = 0 };
#endif

enum { ALIGNMENT = 16, SMALLEST_CHUNK = 1024, LARGEST_CHUNK = 1 << 20 };

struct arena_chunk {
  _Alignas(ALIGNMENT) struct arena_chunk *next;
  size_t size; // of what follows
};

void arena_free(struct arena *arena) {
  const tn_platform platform = *arena->platform;
  struct arena_chunk *chunk = arena->chunks;
  *arena = arena_make(arena->platform);
  while (chunk) {
    struct arena_chunk *next = chunk->next;
    ASAN_UNPOISON_MEMORY_REGION(chunk + 1, chunk->size);
    platform.free(platform.data, chunk);
    chunk = next;
  }
}

static size_t next_chunk_size(const struct arena *arena) {
  if (arena->total < SMALLEST_CHUNK) {
    return SMALLEST_CHUNK;
  }
  return arena->total < LARGEST_CHUNK ? arena->total : LARGEST_CHUNK;
}

static bool add_chunk(struct arena *arena, size_t bytes) {
  const size_t usual = next_chunk_size(arena);
  const size_t size = bytes > usual ? bytes : usual;
  struct arena_chunk *chunk =
      arena->platform->allocate(arena->platform->data, sizeof *chunk + size, ALIGNMENT);
  if (!chunk) {
    return false;
  }
  *chunk = (struct arena_chunk){arena->chunks, size};
  ASAN_POISON_MEMORY_REGION(chunk + 1, size);
  arena->chunks = chunk;
  arena->next = (char *)(chunk + 1);
  arena->end = arena->next + size;
  arena->total += size;
  return true;
}

void *arena_new(struct arena *arena, size_t count, size_t size) {
  size_t bytes = 0;
  const bool too_large = __builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2;
  bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  const bool fits = arena->next && bytes + GAP <= (size_t)(arena->end - arena->next);
  if (too_large || (!fits && !add_chunk(arena, bytes + GAP))) {
    arena->failed = true;
    return NULL;
  }
  void *memory = arena->next;
  arena->next += bytes + GAP;
  ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
  return memset(memory, 0, bytes);
}

void *arena_copy(struct arena *arena, const void *data, size_t count, size_t size) {
  void *copy = arena_new(arena, count, size);
  return copy && count != 0 ? memcpy(copy, data, count * size) : copy;
}

void *arena_grow(struct arena *arena, void *items, size_t size, size_t used, size_t needed,
                 size_t *capacity) {
  if (items && needed <= *capacity) {
    return items;
  }
  const size_t wanted = needed > 2 * *capacity ? needed : 2 * *capacity;
  void *larger = arena_new(arena, wanted, size);
  if (!larger) {
    return NULL;
  }
  *capacity = wanted;
  return items ? memcpy(larger, items, used * size) : larger;
}

const char *arena_string(struct arena *arena, const char *text) {
  const char *copy = text && *text ? arena_copy(arena, text, strlen(text) + 1, 1) : NULL;
  return copy ? copy : "";
}

const char *arena_format(struct arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = length < 0 ? NULL : arena_new(arena, (size_t)length + 1, 1);
  if (!text) {
    return "";
  }
  va_start(arguments, format);
  (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return text;
}

const tn_dtype *arena_types(struct arena *arena, const tn_dtype *types) {
  if (!types) {
    return NULL;
  }
  size_t count = 0;
  while (types[count] != 0) {
    count++;
  }
  return arena_copy(arena, types, count + 1, sizeof *types);
}
