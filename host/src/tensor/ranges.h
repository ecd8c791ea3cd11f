// Finds which of many tensors overlap, without comparing each with each.
#ifndef TENSOR_RANGES_H
#define TENSOR_RANGES_H

#include "tensor/tensor.h"

// The bytes that each of some tensors reaches, sorted.
struct ranges {
  struct storage *memory;
  struct range *items;
  uint32_t count;
};

// Makes room for that many. Release it even after a failure.
tn_status ranges_init(struct ranges *ranges, struct pool *pool, size_t most);
// Passes over null.
void ranges_add(struct ranges *ranges, const tn_tensor *tensor, uint32_t index);
// Comes between the last ranges_add and the first question.
void ranges_sort(struct ranges *ranges);
// As tensors_overlap, with any but the one that was added with the index `except`.
bool ranges_overlap(const struct ranges *ranges, const tn_tensor *tensor, uint32_t except);

static inline void ranges_release(struct ranges *ranges) {
  storage_release(ranges->memory);
}

#endif
