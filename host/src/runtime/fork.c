// The fork handlers. They hold each runtime's short locks across the fork, so that the child finds
// nothing half changed.
#include "runtime/fork.h"

#include "base/cpu.h"
#include "base/fork_guard.h"
#include "base/heap.h"
#include "base/parallel.h"
#include "call/binding.h"
#include "graph/graph.h"
#include "loader/residue.h"
#include "runtime/generation.h"
#include "timing/profile.h"
#include "timing/trace.h"

static pthread_mutex_t runtimes_lock = PTHREAD_MUTEX_INITIALIZER;
static struct link runtimes = {&runtimes, &runtimes};
static pthread_once_t once = PTHREAD_ONCE_INIT;

// In the order in which they may be taken.
static void for_each_lock(void (*act)(pthread_mutex_t *mutex)) {
  RING_EACH(struct fork_entry, entry, &runtimes) {
    tn_runtime *runtime = entry->runtime;
    pthread_mutex_t *const locks[] = {
        &runtime->plugins->lock,        &runtime->flags->lock,
        &runtime->atoms->lock,          &runtime->instances->lock,
        &runtime->bindings->lock,       &runtime->graphs->lock,
        &runtime->tracker->shared_lock, &runtime->tracker->spare_residencies.lock,
        &runtime->tracker->lock,        &runtime->reclaim->lock,
        &runtime->ledger->lock,         &runtime->trace->lock,
        &runtime->profile->lock,        &runtime->observers->lock};
    for (size_t i = 0; i < COUNT(locks); i++) {
      act(locks[i]);
    }
  }
  act(&libraries_lock);
  act(&residue_lock);
  act(&heap_lock);
}

static void before(void) {
  fork_guard_close();
  lock(&runtimes_lock);
  if (!ring_empty(&runtimes)) {
    mappings_before_fork();
  }
  for_each_lock(lock);
}

static void in_parent(void) {
  for_each_lock(unlock);
  unlock(&runtimes_lock);
  fork_guard_open_in_parent();
}

// The child's thread has another id, and so cannot unlock a recursive lock: those are made anew.
static void in_child(void) {
  for_each_lock(unlock);
  RING_EACH(struct fork_entry, entry, &runtimes) {
    lock_init_recursive(&entry->runtime->flags->lock);
    lock_init_recursive(&entry->runtime->tracker->walk_lock);
    cpu_read_environment(entry->runtime);
    reclaim_after_fork(entry->runtime);
    instances_after_fork(entry->runtime);
    graphs_after_fork(entry->runtime);
    snapshot_renumber(entry->runtime); // so that what was prepared for a device is chosen again
  }
  unlock(&runtimes_lock);
  parallel_after_fork();
  fork_guard_open_in_child();
}

static void add_handlers(void) {
  (void)pthread_atfork(before, in_parent, in_child);
}

void fork_watch(struct fork_entry *entry, tn_runtime *runtime) {
  (void)pthread_once(&once, add_handlers);
  entry->runtime = runtime;
  lock(&runtimes_lock);
  ring_append(&runtimes, &entry->link);
  unlock(&runtimes_lock);
}

void fork_forget(struct fork_entry *entry) {
  lock(&runtimes_lock);
  ring_remove(&entry->link);
  unlock(&runtimes_lock);
}
