// Keeps large buffers between uses, and frees the ones that the work in hand has no use for.
#include "tensor/spares.h"

#include "base/clock.h"
#include "base/poison.h"
#include "tensor/tracker.h"

#define LONGEST_REST (2 * SECOND)

// A run's arena and scratch memory stay even if they are beyond the limit, or a large model would
// fault them in anew for each run.
enum { EMPTY = 0, BUSY = 1, ALWAYS_KEPT = 4, MOST_TICKS = 512 };

static uint64_t capacity_in(struct spare_slot *slot) {
  const uint64_t capacity = load_relaxed(&slot->capacity);
  return capacity == BUSY ? 0 : capacity;
}

// Null if another thread came first.
static char *empty_slot(struct spares *spares, struct spare_slot *slot, uint64_t capacity) {
  if (capacity == 0 || !atomic_compare_exchange_strong(&slot->capacity, &capacity, BUSY)) {
    return NULL;
  }
  char *data = slot->data;
  atomic_fetch_sub(&spares->count, 1);
  atomic_fetch_sub(&spares->bytes, capacity);
  store_release(&slot->capacity, EMPTY);
  ASAN_UNPOISON_MEMORY_REGION(data, capacity);
  return data;
}

static void free_slot(tn_runtime *runtime, struct spare_slot *slot) {
  DELETE(runtime, empty_slot(&runtime->tracker->spares, slot, capacity_in(slot)));
}

// The smallest of at least `least` bytes and at most `most`.
static struct spare take_between(struct spares *spares, uint64_t least, uint64_t most) {
  for (;;) {
    struct spare_slot *best = NULL;
    struct spare found = {.capacity = most + 1};
    for (struct spare_slot *slot = spares->slots; slot < spares->slots + SPARE_SLOTS; slot++) {
      const uint64_t capacity = capacity_in(slot);
      if (capacity >= least && capacity < found.capacity) {
        best = slot;
        found.capacity = capacity;
      }
    }
    if (!best || (found.data = empty_slot(spares, best, found.capacity))) {
      return found;
    }
  }
}

struct spare spares_take(tn_runtime *runtime, uint64_t bytes, uint64_t capacity) {
  struct spares *spares = &runtime->tracker->spares;
  struct spare spare = take_between(spares, bytes, 2 * bytes);
  if (!spare.data) {
    // The new one can do the work of one that is a little smaller, as when shapes grow.
    DELETE(runtime, take_between(spares, bytes / 2, bytes).data);
    spare = (struct spare){memory_aligned(&runtime->platform, capacity), capacity};
  }
  if (!spare.data) {
    spares_trim(runtime);
    spare = (struct spare){memory_aligned(&runtime->platform, capacity), capacity};
  }
  if (spare.data) {
    ASAN_POISON_MEMORY_REGION(spare.data + bytes, spare.capacity - bytes);
  }
  return spare;
}

static void free_oldest(tn_runtime *runtime) {
  struct spares *spares = &runtime->tracker->spares;
  struct spare_slot *oldest = NULL;
  for (struct spare_slot *slot = spares->slots; slot < spares->slots + SPARE_SLOTS; slot++) {
    if (capacity_in(slot) != 0 &&
        (!oldest || load_relaxed(&slot->tick) < load_relaxed(&oldest->tick))) {
      oldest = slot;
    }
  }
  if (oldest) {
    free_slot(runtime, oldest);
  }
}

static bool is_too_much(struct spares *spares, uint64_t more) {
  const uint64_t count = load_relaxed(&spares->count);
  return count >= SPARE_SLOTS || (count >= ALWAYS_KEPT && load_relaxed(&spares->bytes) + more >
                                                              load_relaxed(&spares->limit));
}

static bool fill_slot(struct spares *spares, struct spare_slot *slot, struct spare spare) {
  if (load_relaxed(&slot->capacity) != EMPTY ||
      !atomic_compare_exchange_strong(&slot->capacity, &(uint64_t){EMPTY}, BUSY)) {
    return false;
  }
  ASAN_POISON_MEMORY_REGION(spare.data, spare.capacity);
  slot->data = spare.data;
  store_relaxed(&slot->tick, load_relaxed(&spares->tick));
  store_relaxed(&slot->time, clock_ns());
  atomic_fetch_add(&spares->count, 1);
  atomic_fetch_add(&spares->bytes, spare.capacity);
  store_release(&slot->capacity, spare.capacity);
  return true;
}

void spares_give(tn_runtime *runtime, struct spare spare, bool was_working_memory) {
  struct spares *spares = &runtime->tracker->spares;
  spares_age(runtime);
  for (size_t i = 0; i < SPARE_SLOTS && is_too_much(spares, spare.capacity); i++) {
    free_oldest(runtime);
  }
  const bool may_stay = was_working_memory || load_relaxed(&spares->bytes) + spare.capacity <=
                                                  load_relaxed(&spares->limit);
  for (size_t i = 0; may_stay && i < SPARE_SLOTS; i++) {
    if (fill_slot(spares, &spares->slots[i], spare)) {
      return;
    }
  }
  ASAN_UNPOISON_MEMORY_REGION(spare.data, spare.capacity);
  DELETE(runtime, spare.data);
}

void spares_age(tn_runtime *runtime) {
  struct spares *spares = &runtime->tracker->spares;
  if (load_relaxed(&spares->count) == 0) {
    return;
  }
  const uint64_t tick = atomic_fetch_add_explicit(&spares->tick, 1, memory_order_relaxed);
  const uint64_t now = clock_ns();
  for (struct spare_slot *slot = spares->slots; slot < spares->slots + SPARE_SLOTS; slot++) {
    // A slow run must not lose its buffers to the clock alone, between one use and the next.
    const int64_t ticks = (int64_t)(tick - load_relaxed(&slot->tick));
    const bool has_rested =
        now > load_relaxed(&slot->time) + LONGEST_REST && ticks > 2L * ALWAYS_KEPT;
    if (ticks > MOST_TICKS || has_rested) {
      free_slot(runtime, slot);
    }
  }
}

void spares_trim(tn_runtime *runtime) {
  for (size_t i = 0; i < SPARE_SLOTS; i++) {
    free_slot(runtime, &runtime->tracker->spares.slots[i]);
  }
}
