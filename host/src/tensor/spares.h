// The large buffers that a runtime keeps for reuse: tensors' bytes, arenas and scratch memory.
//
// A context borrows them only for as long as it needs them. So their number follows the calls that
// run at once, and not the contexts that exist. One that goes unused is freed.
#ifndef TENSOR_SPARES_H
#define TENSOR_SPARES_H

#include "base/platform.h"

enum { SPARE_SLOTS = 64 };

struct spare {
  char *data;
  uint64_t capacity;
};

// Whoever swaps `capacity` for 1 has the slot to itself, until it stores another. 0 is an empty
// one.
struct spare_slot {
  _Atomic uint64_t capacity;
  _Atomic uint64_t tick, time; // of its return
  char *data;
};

// Any thread may use it, and none takes a lock.
struct spares {
  struct spare_slot slots[SPARE_SLOTS];
  _Atomic uint64_t count, bytes; // in the slots
  _Atomic uint64_t tick;         // counts returns and graph runs
  _Atomic uint64_t limit;        // of `bytes`
};

// At least `bytes`, which is `capacity` for a new one. Its `data` is null if there is no memory.
struct spare spares_take(tn_runtime *runtime, uint64_t bytes, uint64_t capacity);
// Beyond the limit, only a few of those are kept that were working memory, and no tensor's.
void spares_give(tn_runtime *runtime, struct spare spare, bool was_working_memory);
// Frees those that have gone unused for long. It counts as one use of the runtime.
void spares_age(tn_runtime *runtime);
// Frees them all.
void spares_trim(tn_runtime *runtime);

#endif
