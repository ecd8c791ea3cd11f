// Lends helper threads to callers, without a lock.
#include "base/parallel.h"

#include "base/affinity.h"
#include "base/clock.h"
#include "base/processor.h"
#include "base/util.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

// The serial parts of a model last up to a millisecond or so, and waking a thread takes tens of
// microseconds. A share that has begun normally ends about when the caller's own does.
#define HELPER_SPIN (2 * MILLISECOND)
#define CALLER_SPIN (200 * MICROSECOND)
// A helper must end by itself, or it would keep a process whose other threads have ended.
#define HELPER_LIFE (2 * SECOND)
#define RETRY_CREATING_AFTER (100 * MILLISECOND)

enum { ALWAYS_GRANTED = 64, PAUSES_PER_YIELD = 64 };

// A caller owns a helper from RESERVED until it sets FREE again. The helper itself only moves from
// ASSIGNED through RUNNING to DONE, and from FREE to ABSENT as it ends.
enum state { ABSENT, FREE, RESERVED, ASSIGNED, RUNNING, DONE };

struct job {
  void (*task)(void *data, uint32_t worker);
  void *data;
  uint32_t workers;
  atomic_uint next; // the first share that is nobody's
};

struct helper {
  _Alignas(2 * CACHE_LINE) atomic_uint state; // both sides sleep on it
  atomic_bool helper_sleeps, caller_sleeps;
  atomic_int pin; // 1 more than its processor, or 0
  // The owner's.
  struct job *job;
  uint32_t worker;
  struct helper *next;
};

static struct helper helpers[MOST_HELPERS];
static atomic_uint helpers_used;          // no helper from this one on has ever had a thread
static atomic_uint processors;            // 0 until it is first needed
static _Atomic uint64_t failed_to_create; // when that last happened

static void futex(atomic_uint *word, int operation, unsigned value, const struct timespec *limit) {
  (void)syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, limit, NULL, 0);
}

static bool move(struct helper *helper, unsigned from, unsigned to) {
  return load_relaxed(&helper->state) == from &&
         atomic_compare_exchange_strong(&helper->state, &from, to);
}

static void announce(struct helper *helper, unsigned state, atomic_bool *other_sleeps) {
  atomic_store(&helper->state, state);
  if (atomic_load(other_sleeps)) {
    futex(&helper->state, FUTEX_WAKE, 2, NULL);
  }
}

// It yields as it spins, so that it takes a core only from nobody.
static bool spin_until(struct helper *helper, unsigned wanted, uint64_t patience) {
  uint64_t start = 0;
  for (unsigned turn = 1; load_acquire(&helper->state) != wanted; turn++) {
    spin_pause();
    if (turn % PAUSES_PER_YIELD != 0) {
      continue;
    }
    start = start ? start : clock_ns();
    (void)sched_yield();
    if (clock_ns() - start > patience) {
      return false;
    }
  }
  return true;
}

// Returns when the state changes to anything, or the limit passes.
static void sleep_unless(struct helper *helper, unsigned wanted, atomic_bool *sleeps,
                         const struct timespec *limit) {
  atomic_store(sleeps, true);
  const unsigned state = atomic_load(&helper->state);
  if (state != wanted) {
    futex(&helper->state, FUTEX_WAIT, state, limit);
  }
  store_relaxed(sleeps, false);
}

static void work(struct job *job, uint32_t worker) {
  job->task(job->data, worker);
  while (load_relaxed(&job->next) < job->workers &&
         (worker = atomic_fetch_add(&job->next, 1)) < job->workers) {
    job->task(job->data, worker);
  }
}

// False if the helper has ended instead.
static bool await_job(struct helper *helper) {
  const struct timespec life = clock_span(HELPER_LIFE);
  while (!move(helper, ASSIGNED, RUNNING)) {
    if (spin_until(helper, ASSIGNED, HELPER_SPIN)) {
      continue;
    }
    const uint64_t asleep_since = clock_ns();
    sleep_unless(helper, ASSIGNED, &helper->helper_sleeps, &life);
    if (clock_ns() - asleep_since >= HELPER_LIFE && move(helper, FREE, ABSENT)) {
      return false;
    }
  }
  return true;
}

static void *serve(void *data) {
  struct helper *helper = data;
  (void)pthread_setname_np(pthread_self(), "tenon");
  for (int pin = 0; await_job(helper);) {
    if (pin != load_relaxed(&helper->pin)) {
      pin = load_relaxed(&helper->pin);
      affinity_pin(pin - 1);
    }
    work(helper->job, helper->worker);
    announce(helper, DONE, &helper->caller_sleeps);
  }
  return NULL;
}

// The application's signals are not for a helper. Faults are, and so are a profiler's samples.
static bool create_thread(struct helper *helper) {
  static const int own[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
  sigset_t blocked;
  sigset_t before;
  (void)sigfillset(&blocked);
  for (size_t i = 0; i < COUNT(own); i++) {
    (void)sigdelset(&blocked, own[i]);
  }
  cpu_set_t allowed;
  const bool is_known = affinity_for_helpers(&allowed);
  pthread_t thread;
  (void)pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const bool created = pthread_create(&thread, NULL, serve, helper) == 0;
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!created) {
    return false;
  }
  if (is_known) { // it cannot end, or be pinned, while it is reserved
    (void)pthread_setaffinity_np(thread, sizeof allowed, &allowed);
  }
  (void)pthread_detach(thread);
  return true;
}

static bool reserve_new(struct helper *helper) {
  const uint64_t failed = load_relaxed(&failed_to_create);
  if (load_relaxed(&helper->state) != ABSENT ||
      (failed != 0 && clock_ns() - failed < RETRY_CREATING_AFTER) ||
      !move(helper, ABSENT, RESERVED)) {
    return false;
  }
  const unsigned count = (unsigned)(helper - helpers) + 1;
  unsigned used = load_relaxed(&helpers_used);
  while (used < count && !atomic_compare_exchange_weak(&helpers_used, &used, count)) {
  }
  if (!create_thread(helper)) {
    store_relaxed(&failed_to_create, clock_ns());
    atomic_store(&helper->state, ABSENT);
    return false;
  }
  return true;
}

// Together, all callers get a helper for each other processor. One that asks for more gets those.
static uint32_t pool_size(uint32_t workers) {
  uint32_t size = load_relaxed(&processors);
  if (size == 0) {
    size = affinity_count();
    store_relaxed(&processors, size);
  }
  const uint32_t granted = workers < ALWAYS_GRANTED ? workers : ALWAYS_GRANTED;
  size = size > granted ? size : granted;
  return size - 1 < MOST_HELPERS ? size - 1 : MOST_HELPERS;
}

// Gives shares from 1 on to helpers, and returns those as a chain.
static struct helper *borrow(struct job *job) {
  struct helper *chain = NULL;
  struct helper *const end = helpers + pool_size(job->workers);
  uint32_t worker = 1;
  for (struct helper *helper = helpers; helper < end && worker < job->workers; helper++) {
    if (move(helper, FREE, RESERVED) || reserve_new(helper)) {
      helper->job = job;
      helper->worker = worker++;
      helper->next = chain;
      chain = helper;
    }
  }
  store_relaxed(&job->next, worker);
  for (struct helper *helper = chain; helper; helper = helper->next) {
    announce(helper, ASSIGNED, &helper->helper_sleeps);
  }
  return chain;
}

static void await_share(struct helper *helper) {
  if (!spin_until(helper, DONE, CALLER_SPIN)) {
    while (load_acquire(&helper->state) != DONE) {
      sleep_unless(helper, DONE, &helper->caller_sleeps, NULL);
    }
  }
}

void parallel_for_on_pool(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                          void *task_data) {
  (void)data;
  if (workers == 0) {
    return;
  }
  struct job job = {.task = task, .data = task_data, .workers = workers};
  struct helper *chain = borrow(&job);
  work(&job, 0);
  for (struct helper *helper = chain; helper; helper = helper->next) {
    if (move(helper, ASSIGNED, RESERVED)) {
      task(task_data, helper->worker);
    }
  }
  for (struct helper *helper = chain, *next = NULL; helper; helper = next) {
    next = helper->next;
    if (load_relaxed(&helper->state) != RESERVED) {
      await_share(helper);
    }
    store_release(&helper->state, FREE);
  }
}

static _Thread_local struct {
  void (*parallel_for)(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                       void *task_data);
  void *data;
} lent;

void tn_lend_threads(void (*parallel_for)(void *, uint32_t, void (*)(void *, uint32_t), void *),
                     void *data) {
  lent.parallel_for = parallel_for;
  lent.data = data;
}

void parallel_run(const tn_platform *platform, uint32_t workers, void (*task)(void *, uint32_t),
                  void *task_data) {
  if (lent.parallel_for) {
    lent.parallel_for(lent.data, workers, task, task_data);
  } else {
    platform->parallel_for(platform->data, workers, task, task_data);
  }
}

void parallel_pin(uint32_t helper, int processor) {
  if (helper < MOST_HELPERS) {
    store_relaxed(&helpers[helper].pin, processor + 1);
  }
}

void parallel_after_fork(void) {
  for (unsigned i = 0; i < load_relaxed(&helpers_used); i++) {
    store_relaxed(&helpers[i].state, ABSENT);
    store_relaxed(&helpers[i].helper_sleeps, false);
    store_relaxed(&helpers[i].caller_sleeps, false);
  }
  store_relaxed(&processors, 0);
}
