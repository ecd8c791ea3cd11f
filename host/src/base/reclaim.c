// Epochs, readers, and the queue of things to destroy.
#include "base/reclaim.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool membarrier(int command) {
  return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void reclaim_init(tn_runtime *runtime) {
  struct reclaim *reclaim = runtime->reclaim;
  lock_init(&reclaim->lock);
  ring_init(&reclaim->readers);
  reclaim->has_membarrier = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  atomic_init(&runtime->epoch, 1);
}

void reclaim_after_fork(tn_runtime *runtime) {
  RING_EACH(struct reader, reader, &runtime->reclaim->readers) {
    const uintptr_t thread = load_relaxed(&reader->thread);
    if (thread != 0 && thread != this_thread()) {
      ring_remove(&reader->link); // it may be on a stack that a new thread will reuse
    }
  }
}

void reader_add(tn_runtime *runtime, struct reader *reader) {
  memset(reader, 0, sizeof *reader);
  lock(&runtime->reclaim->lock);
  ring_append(&runtime->reclaim->readers, &reader->link);
  unlock(&runtime->reclaim->lock);
}

void reader_remove(tn_runtime *runtime, struct reader *reader) {
  lock(&runtime->reclaim->lock);
  runtime->reclaim->past_fallbacks += load_relaxed(&reader->fallbacks);
  ring_remove(&reader->link);
  unlock(&runtime->reclaim->lock);
}

uint64_t readers_fallbacks(tn_runtime *runtime) {
  lock(&runtime->reclaim->lock);
  uint64_t total = runtime->reclaim->past_fallbacks;
  RING_EACH(struct reader, reader, &runtime->reclaim->readers) {
    total += load_relaxed(&reader->fallbacks);
  }
  unlock(&runtime->reclaim->lock);
  return total;
}

void reader_refresh(tn_runtime *runtime, struct reader *reader) {
  (void)atomic_exchange(&reader->thread, this_thread()); // the barrier, where membarrier is missing
  const uint64_t epoch = atomic_load(&runtime->epoch);
  store_release(&reader->epoch, epoch);
  reader->expected = runtime->reclaim->has_membarrier ? epoch : 0;
}

void reader_begin(tn_runtime *runtime, struct reader *reader) {
  reader_add(runtime, reader);
  reader_refresh(runtime, reader);
}

void reader_end(tn_runtime *runtime, struct reader *reader) {
  reader_leave(reader);
  reader_remove(runtime, reader);
  reclaim_collect(runtime);
}

bool reclaim_inside_call(tn_runtime *runtime) {
  bool inside = false;
  lock(&runtime->reclaim->lock);
  RING_EACH(struct reader, reader, &runtime->reclaim->readers) {
    inside = inside || load_relaxed(&reader->thread) == this_thread();
  }
  unlock(&runtime->reclaim->lock);
  return inside;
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

uint64_t reclaim_advance(tn_runtime *runtime) {
  const uint64_t epoch = atomic_fetch_add(&runtime->epoch, 1) + 1;
  if (runtime->reclaim->has_membarrier) {
    (void)membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  }
  return epoch;
}

void reclaim_synchronize(tn_runtime *runtime) {
  assert(!reclaim_inside_call(runtime)); // it would wait for itself
  const uint64_t epoch = reclaim_advance(runtime);
  for (;;) {
    lock(&runtime->reclaim->lock);
    const bool passed = oldest_epoch(runtime->reclaim) >= epoch;
    unlock(&runtime->reclaim->lock);
    if (passed) {
      return;
    }
    (void)nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
  }
}

void reclaim_later(tn_runtime *runtime, struct deferred_ref *ref) {
  struct reclaim *reclaim = runtime->reclaim;
  ref->epoch = reclaim_advance(runtime);
  lock(&reclaim->lock);
  ref->next = load_relaxed(&reclaim->waiting);
  store_relaxed(&reclaim->waiting, ref);
  unlock(&reclaim->lock);
}

void deferred_release(tn_runtime *runtime, struct deferred_ref *ref) {
  assert(atomic_load(&ref->refs) != 0);
  if (atomic_fetch_sub(&ref->refs, 1) == 1) {
    _Atomic(struct deferred_ref *) *garbage = &runtime->reclaim->garbage;
    struct deferred_ref *head = load_relaxed(garbage);
    do {
      ref->next = head;
    } while (!atomic_compare_exchange_weak(garbage, &head, ref));
  }
}

static void release_due(tn_runtime *runtime) {
  struct reclaim *reclaim = runtime->reclaim;
  lock(&reclaim->lock);
  const uint64_t oldest = oldest_epoch(reclaim);
  struct deferred_ref *kept = NULL;
  for (struct deferred_ref *ref = load_relaxed(&reclaim->waiting), *next = NULL; ref; ref = next) {
    next = ref->next;
    if (ref->epoch <= oldest) {
      deferred_release(runtime, ref);
    } else {
      ref->next = kept;
      kept = ref;
    }
  }
  store_relaxed(&reclaim->waiting, kept);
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
