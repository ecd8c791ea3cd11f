// A heap sort of positions. The C library's qsort would allocate behind the host's back.
#include "reference.h"

typedef struct sorting {
  ref_domain domain;
  const ref_number *values;
  bool largest_first;
} sorting;

static bool precedes(const sorting *by, int64_t a, int64_t b) {
  if (ref_below(by->domain, by->values[a], by->values[b])) {
    return !by->largest_first;
  }
  return ref_below(by->domain, by->values[b], by->values[a]) ? by->largest_first : a < b;
}

// Puts `item` into the heap at `hole` or below, keeping the last in order at the top.
static void sift_down(const sorting *by, int64_t *heap, int64_t count, int64_t hole, int64_t item) {
  for (int64_t child = 2 * hole + 1; child < count; child = 2 * hole + 1) {
    child += child + 1 < count && precedes(by, heap[child], heap[child + 1]);
    if (!precedes(by, item, heap[child])) {
      break;
    }
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = item;
}

void ref_sort(ref_domain domain, const ref_number *values, int64_t count, int64_t wanted,
              bool largest_first, int64_t *order) {
  const sorting by = {domain, values, largest_first};
  for (int64_t position = wanted - 1; position >= 0; position--) {
    sift_down(&by, order, wanted, position, position);
  }
  for (int64_t position = wanted; wanted > 0 && position < count; position++) {
    if (precedes(&by, position, order[0])) {
      sift_down(&by, order, wanted, 0, position);
    }
  }
  for (int64_t last = wanted - 1; last > 0; last--) {
    const int64_t item = order[last];
    order[last] = order[0];
    sift_down(&by, order, last, 0, item);
  }
}
