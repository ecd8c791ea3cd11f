// Sorts ranges by their beginnings. Of those that begin before a tensor ends, the one that reaches
// furthest then tells whether any overlaps it.
#include "tensor/ranges.h"

#include <stdlib.h>

struct range {
  uintptr_t space; // 0 for addresses; else the storage that they are offsets into
  uintptr_t begin, end;
  uint32_t index;
  // Of this one and those before it in its space: the one that reaches furthest, and how far the
  // others do.
  uint32_t furthest;
  uintptr_t reach, others_reach;
};

static uintptr_t space_of_range(const tn_tensor *tensor) {
  return tensor->layout.view.data ? 0 : (uintptr_t)tensor->storage;
}

tn_status ranges_init(struct ranges *ranges, struct pool *pool, size_t most) {
  *ranges = (struct ranges){.memory = pool_memory(pool, most * sizeof(struct range))};
  if (!ranges->memory) {
    return TN_OUT_OF_MEMORY;
  }
  ranges->items = (struct range *)ranges->memory->host;
  return TN_OK;
}

void ranges_add(struct ranges *ranges, const tn_tensor *tensor, uint32_t index) {
  if (tensor) {
    ranges->items[ranges->count++] = (struct range){
        space_of_range(tensor), tensor->begin, tensor->end, index, index, tensor->end, 0};
  }
}

static bool comes_before(const struct range *range, uintptr_t space, uintptr_t begin) {
  return range->space != space ? range->space < space : range->begin < begin;
}

static int compare(const void *left, const void *right) {
  const struct range *a = left;
  const struct range *b = right;
  return comes_before(b, a->space, a->begin) - comes_before(a, b->space, b->begin);
}

static uintptr_t larger(uintptr_t a, uintptr_t b) {
  return a > b ? a : b;
}

void ranges_sort(struct ranges *ranges) {
  qsort(ranges->items, ranges->count, sizeof *ranges->items, compare);
  for (uint32_t i = 1; i < ranges->count; i++) {
    struct range *range = &ranges->items[i];
    const struct range *before = range - 1;
    if (before->space != range->space) {
      continue;
    }
    if (range->end > before->reach) {
      range->others_reach = before->reach;
    } else {
      range->furthest = before->furthest;
      range->reach = before->reach;
      range->others_reach = larger(before->others_reach, range->end);
    }
  }
}

bool ranges_overlap(const struct ranges *ranges, const tn_tensor *tensor, uint32_t except) {
  const uintptr_t space = space_of_range(tensor);
  uint32_t low = 0;
  for (uint32_t high = ranges->count; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    if (comes_before(&ranges->items[middle], space, tensor->end)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const struct range *last = low != 0 ? &ranges->items[low - 1] : NULL;
  return last && last->space == space &&
         tensor->begin < (last->furthest == except ? last->others_reach : last->reach);
}
