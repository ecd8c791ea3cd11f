// The platform's services. The host reaches memory, the log and the environment only through these.
#ifndef BASE_PLATFORM_H
#define BASE_PLATFORM_H

#include "base/core.h"

#include <arena.h>

// Fills in the defaults for what `given`, which may be null, leaves out.
tn_status platform_init(tn_platform *platform, const tn_platform *given);
bool platform_has_default_allocator(const tn_platform *platform);

// Both return null when there is no memory. The first is zeroed; the second is not, and is aligned
// to a cache line.
void *memory_new(const tn_platform *platform, size_t count, size_t size);
void *memory_aligned(const tn_platform *platform, size_t bytes);
void memory_free(const tn_platform *platform, void *memory);

#define NEW(runtime, type) ((type *)memory_new(&(runtime)->platform, 1, sizeof(type)))
#define DELETE(runtime, memory) memory_free(&(runtime)->platform, memory)

// A growing array. vector_room makes room for one more item, or is false.
#define VECTOR(type)                                                                               \
  struct {                                                                                         \
    type *items; /* NOLINT(bugprone-macro-parentheses): a declaration */                           \
    size_t count, capacity;                                                                        \
  }
#define vector_room(platform, vector)                                                              \
  ((vector)->count < (vector)->capacity ||                                                         \
   vector_grow(platform, &(vector)->items, &(vector)->capacity, sizeof *(vector)->items))
#define vector_push(platform, vector, item)                                                        \
  (vector_room(platform, vector) && ((vector)->items[(vector)->count++] = (item), true))

bool vector_grow(const tn_platform *platform, void *items, size_t *capacity, size_t item_size);

void log_message(tn_runtime *runtime, uint32_t level, const char *format, ...) PRINTF(3);

static inline uint64_t now_ns(tn_runtime *runtime) {
  return runtime->platform.now_ns(runtime->platform.data);
}

static inline const char *get_env(tn_runtime *runtime, const char *name) {
  return runtime->platform.get_env(runtime->platform.data, name);
}

#endif
