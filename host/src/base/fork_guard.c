// Counts the threads that a fork waits for.
#include "base/fork_guard.h"

#include "base/clock.h"
#include "base/util.h"

#define PATIENCE (5 * SECOND)

static atomic_uint busy_threads, forks;
static _Thread_local unsigned depth;

void fork_guard_enter(void) {
  if (depth++ != 0) {
    return;
  }
  atomic_fetch_add(&busy_threads, 1);
  while (atomic_load(&forks) != 0) {
    atomic_fetch_sub(&busy_threads, 1);
    for (const uint64_t start = clock_ns(); atomic_load(&forks) != 0;) {
      clock_back_off(start);
    }
    atomic_fetch_add(&busy_threads, 1);
  }
}

void fork_guard_leave(void) {
  if (--depth == 0) {
    atomic_fetch_sub(&busy_threads, 1);
  }
}

void fork_guard_close(void) {
  atomic_fetch_add(&forks, 1);
  const uint64_t start = clock_ns();
  while (atomic_load(&busy_threads) > (depth != 0) && clock_ns() - start < PATIENCE) {
    clock_back_off(start);
  }
}

void fork_guard_open_in_parent(void) {
  atomic_fetch_sub(&forks, 1);
}

void fork_guard_open_in_child(void) {
  atomic_store(&busy_threads, depth != 0);
  atomic_store(&forks, 0);
}
