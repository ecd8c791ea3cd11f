// Epochs, readers, and the queue of things to destroy.
#include "base/reclaim.h"

#include "base/clock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { IDLE_VISITS_TO_PARK = 1 << 14, MOST_WAITING = 256 };

static bool membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void reclaim_init(tn_runtime *runtime) {
  struct reclaim *reclaim = runtime->reclaim;
  lock_init(&reclaim->lock);
  lock_init(&reclaim->pause_lock);
  ring_init(&reclaim->readers);
  ring_init(&reclaim->parked);
  atomic_init(&reclaim->ordering,
              membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) ? BY_MEMBARRIER : BY_FENCES);
  atomic_init(&runtime->epoch, 1);
}

void reclaim_after_fork(tn_runtime *runtime) {
  struct reclaim *reclaim = runtime->reclaim;
  RING_EACH(struct reader, reader, &reclaim->readers) {
    const uintptr_t thread = load_relaxed(&reader->thread);
    if (thread != 0 && thread != this_thread()) {
      ring_remove(&reader->link); // it may be on a stack that a new thread will reuse
    }
  }
  if (atomic_load(&reclaim->pauser) != this_thread()) {
    lock_init(&reclaim->pause_lock);
    atomic_store(&reclaim->pauser, 0);
  }
}

static void add(tn_runtime *runtime, struct reader *reader, bool parked) {
  struct reclaim *reclaim = runtime->reclaim;
  memset(reader, 0, sizeof *reader);
  atomic_init(&reader->parked, parked);
  lock(&reclaim->lock);
  ring_append(parked ? &reclaim->parked : &reclaim->readers, &reader->link);
  unlock(&reclaim->lock);
}

void reader_add(tn_runtime *runtime, struct reader *reader) {
  add(runtime, reader, true);
}

void reader_remove(tn_runtime *runtime, struct reader *reader) {
  lock(&runtime->reclaim->lock);
  runtime->reclaim->past_fallbacks += load_relaxed(&reader->fallbacks);
  ring_remove(&reader->link);
  unlock(&runtime->reclaim->lock);
}

uint64_t readers_fallbacks(tn_runtime *runtime) {
  struct reclaim *reclaim = runtime->reclaim;
  struct link *const rings[] = {&reclaim->readers, &reclaim->parked};
  lock(&reclaim->lock);
  uint64_t total = reclaim->past_fallbacks;
  for (size_t i = 0; i < COUNT(rings); i++) {
    RING_EACH(struct reader, reader, rings[i]) {
      total += load_relaxed(&reader->fallbacks);
    }
  }
  unlock(&reclaim->lock);
  return total;
}

// A reader marks itself and then looks at `parked`. This does the reverse, so one sees the other.
static void park_idle_readers(tn_runtime *runtime) {
  struct reclaim *reclaim = runtime->reclaim;
  const uint64_t epoch = reclaim_advance(runtime);
  reclaim->idle_visits = 0;
  RING_EACH(struct reader, reader, &reclaim->readers) {
    atomic_store(&reader->parked, true);
    if (atomic_load(&reader->thread) == 0 && load_acquire(&reader->epoch) < epoch) {
      ring_remove(&reader->link);
      ring_append(&reclaim->parked, &reader->link);
    } else {
      atomic_store(&reader->parked, false);
    }
  }
}

static void unpark(struct reclaim *reclaim, struct reader *reader) {
  lock(&reclaim->lock);
  atomic_store(&reader->parked, false);
  ring_remove(&reader->link);
  ring_append(&reclaim->readers, &reader->link);
  unlock(&reclaim->lock);
}

// A reader of that thread's that is inside a call, other than `except`.
static struct reader *reader_of(tn_runtime *runtime, uintptr_t wanted,
                                const struct reader *except) {
  enum { FEW = 16 }; // so few are not worth the barrier that parking takes
  struct reclaim *reclaim = runtime->reclaim;
  struct reader *found = NULL;
  uint64_t idle = 0;
  lock(&reclaim->lock);
  RING_EACH(struct reader, reader, &reclaim->readers) {
    const uintptr_t thread = load_relaxed(&reader->thread);
    idle += thread == 0;
    if (thread == wanted && reader != except && !(found && found->actor.plugin)) {
      found = reader;
    }
  }
  reclaim->idle_visits += idle > FEW ? idle : 0;
  if (reclaim->idle_visits > IDLE_VISITS_TO_PARK) {
    park_idle_readers(runtime);
  }
  unlock(&reclaim->lock);
  return found;
}

// Returns the epoch. The exchange is the barrier, where membarrier is missing.
static uint64_t mark(tn_runtime *runtime, struct reader *reader) {
  (void)atomic_exchange(&reader->thread, this_thread());
  if (atomic_load(&reader->parked)) {
    unpark(runtime->reclaim, reader);
  }
  return atomic_load(&runtime->epoch);
}

void reader_refresh(tn_runtime *runtime, struct reader *reader) {
  struct reclaim *reclaim = runtime->reclaim;
  uint64_t epoch = mark(runtime, reader);
  uintptr_t pauser = atomic_load(&reclaim->pauser);
  // A call that is beneath another goes on, since the pause is waiting for that one.
  while (pauser != 0 && pauser != this_thread() && !reader_of(runtime, this_thread(), reader)) {
    reader_leave(reader);
    lock(&reclaim->pause_lock);
    unlock(&reclaim->pause_lock);
    epoch = mark(runtime, reader);
    pauser = atomic_load(&reclaim->pauser);
  }
  store_relaxed(&reader->stalled, false);
  store_release(&reader->epoch, epoch);
  reader->expected = pauser == 0 && atomic_load(&reclaim->ordering) == BY_MEMBARRIER ? epoch : 0;
}

void reader_begin(tn_runtime *runtime, struct reader *reader) {
  add(runtime, reader, false);
  reader_refresh(runtime, reader);
}

void reader_end(tn_runtime *runtime, struct reader *reader) {
  reader_leave(reader);
  reader_remove(runtime, reader);
  reclaim_collect(runtime);
}

bool reclaim_inside_call(tn_runtime *runtime) {
  return reader_of(runtime, this_thread(), NULL) != NULL;
}

struct actor reader_actor(tn_runtime *runtime, uintptr_t thread) {
  const struct reader *reader = reader_of(runtime, thread, NULL);
  return reader ? reader->actor : (struct actor){0};
}

// The epoch of the oldest call in flight. Needs the lock.
static uint64_t oldest_epoch(struct reclaim *reclaim) {
  assert(is_locked(&reclaim->lock));
  uint64_t oldest = UINT64_MAX;
  RING_EACH(struct reader, reader, &reclaim->readers) {
    if (atomic_load(&reader->thread) != 0) {
      const uint64_t epoch = load_acquire(&reader->epoch);
      oldest = epoch < oldest ? epoch : oldest;
    }
  }
  return oldest;
}

// Membarrier can begin to fail, as under a filter that is installed late. Every entry then takes a
// fence. A mark that was made just before may still lie in a store buffer, which drains within
// microseconds, and at the latest with the processor's next interrupt.
static void change_to_fences(tn_runtime *runtime) {
  atomic_int *ordering = &runtime->reclaim->ordering;
  (void)atomic_compare_exchange_strong(ordering, &(int){BY_MEMBARRIER}, CHANGING_TO_FENCES);
  atomic_fetch_add(&runtime->epoch, 1);
  for (const uint64_t start = clock_ns(); clock_ns() - start < 20 * MILLISECOND;) {
    clock_back_off(start);
  }
  atomic_store(ordering, BY_FENCES);
}

uint64_t reclaim_advance(tn_runtime *runtime) {
  const uint64_t epoch = atomic_fetch_add(&runtime->epoch, 1) + 1;
  if (atomic_load(&runtime->reclaim->ordering) != BY_FENCES &&
      !membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    change_to_fences(runtime);
  }
  return epoch;
}

static bool is_stalled(struct reclaim *reclaim) {
  bool found = false;
  RING_EACH(struct reader, reader, &reclaim->readers) {
    found = found || (atomic_load(&reader->thread) != 0 && load_relaxed(&reader->stalled));
  }
  return found;
}

static void mark_stalled(struct reclaim *reclaim, uint64_t epoch) {
  RING_EACH(struct reader, reader, &reclaim->readers) {
    if (atomic_load(&reader->thread) != 0 && load_acquire(&reader->epoch) < epoch) {
      store_relaxed(&reader->stalled, true);
    }
  }
}

bool reclaim_synchronize(tn_runtime *runtime, uint64_t patience_ns) {
  assert(!reclaim_inside_call(runtime)); // it would wait for itself
  struct reclaim *reclaim = runtime->reclaim;
  const uint64_t epoch = reclaim_advance(runtime);
  for (const uint64_t start = clock_ns();; clock_back_off(start)) {
    lock(&reclaim->lock);
    const uint64_t oldest = oldest_epoch(reclaim);
    const bool is_late = clock_ns() - start > patience_ns;
    const bool gives_up = is_late || (patience_ns != WAIT_FOR_EVER && is_stalled(reclaim));
    if (oldest < epoch && is_late) {
      mark_stalled(reclaim, epoch);
    }
    unlock(&reclaim->lock);
    if (oldest >= epoch || gives_up) {
      return oldest >= epoch;
    }
  }
}

void reclaim_pause(tn_runtime *runtime) {
  lock(&runtime->reclaim->pause_lock);
  atomic_store(&runtime->reclaim->pauser, this_thread());
}

void reclaim_resume(tn_runtime *runtime) {
  atomic_store(&runtime->reclaim->pauser, 0);
  unlock(&runtime->reclaim->pause_lock);
}

bool reclaim_is_backed_up(tn_runtime *runtime) {
  return load_relaxed(&runtime->reclaim->waiting_count) > MOST_WAITING;
}

void reclaim_later(tn_runtime *runtime, struct deferred_ref *ref) {
  struct reclaim *reclaim = runtime->reclaim;
  ref->epoch = reclaim_advance(runtime);
  ref->next = NULL;
  lock(&reclaim->lock);
  if (load_relaxed(&reclaim->waiting)) {
    reclaim->last_waiting->next = ref;
  } else {
    store_relaxed(&reclaim->waiting, ref);
  }
  reclaim->last_waiting = ref;
  add_owned(&reclaim->waiting_count, 1);
  unlock(&reclaim->lock);
}

static void discard(tn_runtime *runtime, struct deferred_ref *ref) {
  _Atomic(struct deferred_ref *) *garbage = &runtime->reclaim->garbage;
  struct deferred_ref *head = load_relaxed(garbage);
  do {
    ref->next = head;
  } while (!atomic_compare_exchange_weak(garbage, &head, ref));
}

void deferred_release(tn_runtime *runtime, struct deferred_ref *ref) {
  assert(atomic_load(&ref->refs) != 0);
  if (atomic_fetch_sub(&ref->refs, 1) == 1) {
    discard(runtime, ref);
  }
}

static void release_due(tn_runtime *runtime) {
  struct reclaim *reclaim = runtime->reclaim;
  lock(&reclaim->lock);
  const uint64_t oldest = oldest_epoch(reclaim);
  for (struct deferred_ref *ref = NULL;
       (ref = load_relaxed(&reclaim->waiting)) && ref->epoch <= oldest;) {
    store_relaxed(&reclaim->waiting, ref->next);
    add_owned(&reclaim->waiting_count, (size_t)-1);
    deferred_release(runtime, ref);
  }
  unlock(&reclaim->lock);
}

static NOINLINE void collect(tn_runtime *runtime) {
  struct saved_error error;
  error_save(&error);
  runtime_hold(runtime);
  release_due(runtime);
  for (struct deferred_ref *ref = NULL;
       (ref = atomic_exchange(&runtime->reclaim->garbage, NULL));) {
    for (struct deferred_ref *next = NULL; ref; ref = next) {
      next = ref->next;
      assert(atomic_load(&ref->refs) == 0);
      ref->destroy(ref);
    }
  }
  runtime_drop(runtime);
  error_restore(&error);
}

void reclaim_collect(tn_runtime *runtime) {
  const bool has_work =
      load_relaxed(&runtime->reclaim->garbage) || load_relaxed(&runtime->reclaim->waiting);
  if (has_work && !reclaim_inside_call(runtime)) {
    collect(runtime);
  }
}

void reclaim_collect_within(tn_runtime *runtime,
                            bool (*is_harmless)(const struct deferred_ref *ref)) {
  if (!load_relaxed(&runtime->reclaim->garbage)) {
    return;
  }
  struct deferred_ref *ref = atomic_exchange(&runtime->reclaim->garbage, NULL);
  for (struct deferred_ref *next = NULL; ref; ref = next) {
    next = ref->next;
    if (is_harmless(ref)) {
      ref->destroy(ref);
    } else {
      discard(runtime, ref);
    }
  }
}
