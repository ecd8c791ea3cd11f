// Memory for many small things that are freed together.
#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

enum { ALIGNMENT = 16, SMALLEST_CHUNK = 1024, LARGEST_CHUNK = 1 << 20 };

struct arena_chunk {
  _Alignas(ALIGNMENT) struct arena_chunk *next;
};

void arena_free(struct arena *arena) {
  const tn_platform platform = *arena->platform;
  struct arena_chunk *chunk = arena->chunks;
  *arena = arena_make(arena->platform);
  while (chunk) {
    struct arena_chunk *next = chunk->next;
    memory_free(&platform, chunk);
    chunk = next;
  }
}

static bool add_chunk(struct arena *arena, size_t bytes) {
  size_t size = arena->total < SMALLEST_CHUNK ? SMALLEST_CHUNK : arena->total;
  size = size > LARGEST_CHUNK ? LARGEST_CHUNK : size;
  size = size < bytes ? bytes : size;
  struct arena_chunk *chunk = memory_new(arena->platform, 1, sizeof *chunk + size);
  if (!chunk) {
    return false;
  }
  chunk->next = arena->chunks;
  arena->chunks = chunk;
  arena->next = (char *)(chunk + 1);
  arena->end = arena->next + size;
  arena->total += size;
  return true;
}

void *arena_new(struct arena *arena, size_t count, size_t size) {
  size_t bytes = 0;
  const bool too_large = __builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2;
  bytes = round_up(bytes, ALIGNMENT);
  const bool fits = arena->next && bytes <= (size_t)(arena->end - arena->next);
  if (too_large || (!fits && !add_chunk(arena, bytes))) {
    arena->failed = true;
    return NULL;
  }
  void *memory = arena->next;
  arena->next += bytes;
  return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t count, size_t size) {
  void *copy = arena_new(arena, count, size);
  return copy && count != 0 ? memcpy(copy, data, count * size) : copy;
}

const char *arena_string(struct arena *arena, const char *text) {
  return text && *text ? or_empty(arena_copy(arena, text, strlen(text) + 1, 1)) : "";
}

const char *arena_print(struct arena *arena, const char *format, ...) {
  char text[ERROR_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  return arena_string(arena, text);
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
