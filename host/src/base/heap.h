// The default allocator. Large buffers bypass malloc, which would keep their memory once they are
// freed, and lie on huge pages, on which they fault in and stream much faster.
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include "base/util.h"

enum { LARGE_BUFFER = 128 << 10 };

// For the fork handlers. No other lock is taken under it.
extern pthread_mutex_t heap_lock;

// As in tn_platform.
void *heap_allocate(void *data, size_t bytes, size_t alignment);
void heap_free(void *data, void *memory);

#endif
