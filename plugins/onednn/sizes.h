// The grains of parallel work, and the parts of a scratch area.
#ifndef ONEDNN_SIZES_H
#define ONEDNN_SIZES_H

#include <tenon/sdk/sizes.h>

// A second thread pays for itself from about this many elements, or multiply-adds.
enum { DNN_ELEMENT_GRAIN = 16 << 10, DNN_PRODUCT_GRAIN = 256 << 10 };

// Sets aside part of a scratch area of `*inout_size` bytes, and returns its offset.
static inline uint64_t dnn_reserve(uint64_t *inout_size, uint64_t bytes) {
  const uint64_t offset = *inout_size;
  *inout_size += bytes + -bytes % 64;
  return offset;
}

static inline void *dnn_at(void *scratch, uint64_t offset) {
  return (void *)((uintptr_t)scratch + offset);
}

#endif
