// Frees things that calls may be using, at no cost to the calls. This is epoch-based reclamation,
// as in RCU.
//
// A reader marks itself while it is inside a call, and notes the epoch that it began in. To free
// something, unpublish it, advance the epoch, and wait until each reader is outside or has caught
// up.
#ifndef BASE_RECLAIM_H
#define BASE_RECLAIM_H

#include "base/core.h"

// Whom a thread is working for, and so whom base/ledger.h charges. The strings are atoms or
// literals.
struct actor {
  const tn_runtime *runtime;
  const char *plugin, *op, *phase;
  uintptr_t thread; // without a plugin: it is that of this thread's warm call
};

// A thread's mark that it may be using what is published. Each context has one, which only the
// thread inside the call writes. While `thread` is not 0, nothing that was still published in
// `epoch` is freed.
struct reader {
  _Atomic uintptr_t thread; // 0 outside a call
  uint64_t expected;        // the epoch that needs no refresh; 0 if each entry needs a barrier
  _Atomic uint64_t epoch;
  _Atomic uint64_t fallbacks; // counted here so that calls share no cache line
  atomic_bool parked;         // it has been idle, and must refresh before it enters
  atomic_bool stalled;        // its call has outlasted a wait
  struct actor actor;         // of the warm call in progress
  struct link link;
};

// A reference count whose last release only queues the object. reclaim_collect destroys it later,
// on a thread that is outside any call. So a reference may be dropped anywhere: under a lock, or
// beneath the very plugin code that destroying it would unmap.
//
// Once the count is 0 it never rises again. A walk that may meet such an object uses
// retain_if_alive.
struct deferred_ref {
  atomic_uint refs;
  void (*destroy)(struct deferred_ref *ref);
  struct deferred_ref *next; // in `waiting` or in `garbage`
  uint64_t epoch;            // that readers must have reached, while it is in `waiting`
};

// How writers and readers see each other's marks.
enum ordering { BY_MEMBARRIER, CHANGING_TO_FENCES, BY_FENCES };

// A runtime's readers, and what is waiting to be destroyed. An object moves from `waiting` to
// `garbage` once no reader is older than its epoch and its last reference has gone.
struct reclaim {
  pthread_mutex_t lock;
  // Walks cover `readers` alone, so their time follows the contexts in use, not those that exist.
  struct link readers, parked;
  uint64_t idle_visits; // by walks, since readers were last parked
  // From reclaim_later, the oldest first. Written under the lock.
  _Atomic(struct deferred_ref *) waiting;
  struct deferred_ref *last_waiting;
  atomic_size_t waiting_count;
  _Atomic(struct deferred_ref *) garbage; // with no reference left
  uint64_t past_fallbacks;
  atomic_int ordering;

  pthread_mutex_t pause_lock; // held while calls are paused
  _Atomic uintptr_t pauser;   // by that thread
};

void reclaim_init(tn_runtime *runtime);
// In a forked child, the other threads' calls will never end.
void reclaim_after_fork(tn_runtime *runtime);

void reader_add(tn_runtime *runtime, struct reader *reader);
void reader_remove(tn_runtime *runtime, struct reader *reader);
uint64_t readers_fallbacks(tn_runtime *runtime);

static inline uintptr_t this_thread(void) {
#if defined(__x86_64__) || defined(__aarch64__)
  return (uintptr_t)__builtin_thread_pointer();
#else
  return (uintptr_t)pthread_self();
#endif
}

// If this is false, call reader_refresh, and only then read what is published.
static inline bool reader_enter(tn_runtime *runtime, struct reader *reader) {
  store_relaxed(&reader->thread, this_thread());
  atomic_signal_fence(memory_order_seq_cst); // the writer's membarrier makes this a memory barrier
  return load_acquire(&runtime->epoch) == reader->expected;
}

void reader_refresh(tn_runtime *runtime, struct reader *reader);

static inline void reader_leave(struct reader *reader) {
  store_release(&reader->thread, 0);
}

// A reader on the stack, for work that has no context. Ending it collects.
void reader_begin(tn_runtime *runtime, struct reader *reader);
void reader_end(tn_runtime *runtime, struct reader *reader);

bool reclaim_inside_call(tn_runtime *runtime);
// The actor of the warm call that a thread is inside; all null if there is none. That thread is the
// caller, or is waiting for it.
struct actor reader_actor(tn_runtime *runtime, uintptr_t thread);

// Makes every reader refresh at its next entry. Returns the new epoch.
uint64_t reclaim_advance(tn_runtime *runtime);
#define WAIT_FOR_EVER UINT64_MAX
// Waits for the calls in flight; not from inside one. False if one has outlasted this wait, or an
// earlier one: a call that hangs is waited for once.
bool reclaim_synchronize(tn_runtime *runtime, uint64_t patience_ns);
// Bracket a time in which other threads' calls wait at their entry. Not from inside a call. Those
// in flight go on: reclaim_synchronize waits for them.
void reclaim_pause(tn_runtime *runtime);
void reclaim_resume(tn_runtime *runtime);
// Whether so much is waiting for some long call that what can do without should not add to it.
bool reclaim_is_backed_up(tn_runtime *runtime);
// Drops a reference once the calls now in flight have ended.
void reclaim_later(tn_runtime *runtime, struct deferred_ref *ref);
// Destroys what is due, unless this thread is inside a call. Keeps the thread's error message.
void reclaim_collect(tn_runtime *runtime);

// The same inside a long call that no kernel is above, but only for what `is_harmless` accepts.
void reclaim_collect_within(tn_runtime *runtime,
                            bool (*is_harmless)(const struct deferred_ref *ref));

static inline void deferred_init(struct deferred_ref *ref, void (*destroy)(struct deferred_ref *)) {
  atomic_init(&ref->refs, 1);
  ref->destroy = destroy;
}

static inline void deferred_retain(struct deferred_ref *ref) {
  assert(atomic_load(&ref->refs) != 0);
  atomic_fetch_add(&ref->refs, 1);
}

void deferred_release(tn_runtime *runtime, struct deferred_ref *ref);

#endif
