// The C library's allocator, for an arena that belongs to no runtime.
#ifndef COMMON_HEAP_H
#define COMMON_HEAP_H

#include <stdlib.h>
#include <tenon/runtime.h>

static inline void *plain_allocate(void *data, size_t bytes, size_t alignment) {
  (void)data, (void)alignment; // an arena asks for no more than malloc gives
  return malloc(bytes);
}

static inline void plain_free(void *data, void *memory) {
  (void)data;
  free(memory);
}

static inline const tn_platform *plain_heap(void) {
  static const tn_platform heap = {
      .size = sizeof heap, .allocate = plain_allocate, .free = plain_free};
  return &heap;
}

#endif
