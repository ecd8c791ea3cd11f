// Memory for one piece of work, freed all at once.
//
// An arena is a scope of a context, and its blocks are tensors. So they come from the application's
// allocator, and every other tensor that the work makes goes with them, unless it is kept.
#ifndef ONNX_BASE_ARENA_H
#define ONNX_BASE_ARENA_H

#include <setjmp.h>
#include <tenon/tenon.h>

typedef struct arena {
  tn_context *context;
  uint8_t *next;
  size_t left;
  jmp_buf out_of_memory;
} arena;

// Runs `work` with a new arena. If an allocation fails, `work` is abandoned where it stands, so it
// must keep any resource other than tensors in `data`, for the caller to release.
tn_status arena_run(tn_context *context, tn_status (*work)(arena *memory, void *data), void *data);

// Zeroed memory. Never null.
void *arena_allocate(arena *memory, size_t count, size_t size) __attribute__((returns_nonnull));
#define NEW(memory, type, count) ((type *)arena_allocate(memory, count, sizeof(type)))

// Returns an array with room for `needed` items, which starts with the old one's `used` items.
void *arena_grow(arena *memory, void *items, size_t size, size_t used, size_t needed,
                 size_t *capacity) __attribute__((returns_nonnull));

// A tensor as from tn_tensor_create, for small ones whose shape is known to be valid. Never null.
tn_tensor *arena_tensor(arena *memory, tn_dtype dtype, uint32_t rank, const int64_t *shape,
                        const void *data);

char *arena_format(arena *memory, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
