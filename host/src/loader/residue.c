// Stands between plugins and the functions that make threads and keys.
#include "loader/residue.h"

#include "base/ring.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <threads.h>

// The state of a std::thread, in libstdc++: an object with these three virtual functions.
struct state_functions {
  void (*destroy)(void *state);
  void (*destroy_and_free)(void *state);
  void (*run)(void *state);
};

// A thread, from just before it is started until it has left the function that it was started with.
struct thread {
  const struct state_functions *functions; // first, so that it can stand in for such a state
  struct link link;
  uint64_t serial;
  uintptr_t code;
  void *(*start)(void *argument);
  thrd_start_t start_c11;
  void *argument;
};

pthread_mutex_t residue_lock = PTHREAD_MUTEX_INITIALIZER;
static struct link threads = {&threads, &threads};
static _Atomic uint64_t serial;
// By key. A maker is the code that asked for it, or ORPHANED once that is unmapped.
static _Atomic uintptr_t destructors[PTHREAD_KEYS_MAX], makers[PTHREAD_KEYS_MAX];
enum { ORPHANED = 1 };
static _Atomic uintptr_t real_start_cxx;

// These records belong to the process, as the threads do, so they come from no runtime's allocator.
static struct thread *thread_begin(struct thread described) {
  struct thread *thread = malloc(sizeof *thread);
  if (thread) {
    *thread = described;
    thread->serial = atomic_fetch_add(&serial, 1);
    lock(&residue_lock);
    ring_append(&threads, &thread->link);
    unlock(&residue_lock);
  }
  return thread;
}

static void thread_end(void *data) {
  struct thread *thread = data;
  lock(&residue_lock);
  ring_remove(&thread->link);
  unlock(&residue_lock);
  free(thread);
}

static void *run_posix(void *data) {
  const struct thread *thread = data;
  void *volatile result = NULL;
  pthread_cleanup_push(thread_end, data);
  result = thread->start(thread->argument);
  pthread_cleanup_pop(1);
  return result;
}

static int start_posix(pthread_t *out_id, const pthread_attr_t *attributes, void *(*start)(void *),
                       void *argument) {
  struct thread *thread =
      thread_begin((struct thread){.code = (uintptr_t)start, .start = start, .argument = argument});
  const int error = thread ? pthread_create(out_id, attributes, run_posix, thread) : EAGAIN;
  if (error != 0 && thread) {
    thread_end(thread);
  }
  return error;
}

static int run_c11(void *data) {
  const struct thread *thread = data;
  volatile int result = 0;
  pthread_cleanup_push(thread_end, data);
  result = thread->start_c11(thread->argument);
  pthread_cleanup_pop(1);
  return result;
}

static int start_c11(thrd_t *out_id, thrd_start_t start, void *argument) {
  struct thread *thread = thread_begin(
      (struct thread){.code = (uintptr_t)start, .start_c11 = start, .argument = argument});
  const int outcome = thread ? thrd_create(out_id, run_c11, thread) : thrd_nomem;
  if (outcome != thrd_success && thread) {
    thread_end(thread);
  }
  return outcome;
}

static const struct state_functions *functions_of(void *state) {
  return *(const struct state_functions **)state;
}

static void run_cxx(void *data) {
  void *state = ((struct thread *)data)->argument;
  functions_of(state)->run(state);
}

static void end_cxx(void *data) {
  void *state = ((struct thread *)data)->argument;
  functions_of(state)->destroy_and_free(state);
  thread_end(data);
}

// std::thread::_M_start_thread, which takes the state by the address of its unique_ptr.
static void start_cxx(void *self, void **inout_state, void (*dependency)(void)) {
  static const struct state_functions functions = {end_cxx, end_cxx, run_cxx};
  struct thread *thread =
      thread_begin((struct thread){.functions = &functions,
                                   .code = (uintptr_t)functions_of(*inout_state)->run,
                                   .argument = *inout_state});
  *inout_state = thread ? thread : *inout_state;
  ((void (*)(void *, void **, void (*)(void)))atomic_load(&real_start_cxx))(self, inout_state,
                                                                            dependency);
}

static int delete_key(pthread_key_t key) {
  if (key < PTHREAD_KEYS_MAX) {
    atomic_store(&destructors[key], 0);
    atomic_store(&makers[key], 0);
  }
  return pthread_key_delete(key);
}

static void delete_orphaned_keys(void) {
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
    if (atomic_compare_exchange_strong(&makers[key], &(uintptr_t){ORPHANED}, 0)) {
      (void)delete_key(key);
    }
  }
}

static int create_key_for(void *maker, pthread_key_t *out_key, void (*destructor)(void *)) {
  if (residue_keys_are_scarce()) {
    delete_orphaned_keys();
  }
  const int error = pthread_key_create(out_key, destructor);
  if (error == 0 && *out_key < PTHREAD_KEYS_MAX) {
    atomic_store(&destructors[*out_key], (uintptr_t)destructor);
    atomic_store(&makers[*out_key], (uintptr_t)maker);
  }
  return error;
}

static int create_key(pthread_key_t *out_key, void (*destructor)(void *)) {
  return create_key_for(__builtin_return_address(0), out_key, destructor);
}

// In glibc, C11's keys are POSIX's.
static int create_key_c11(tss_t *out_key, tss_dtor_t destructor) {
  return create_key_for(__builtin_return_address(0), out_key, destructor) == 0 ? thrd_success
                                                                               : thrd_error;
}

uintptr_t residue_redirect(const struct import *import) {
  static const char start_cxx_name[] =
      "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE";
  const struct {
    const char *name;
    uintptr_t address;
  } ours[] = {
      {"pthread_create", (uintptr_t)start_posix},    {"thrd_create", (uintptr_t)start_c11},
      {"pthread_key_create", (uintptr_t)create_key}, {"tss_create", (uintptr_t)create_key_c11},
      {"pthread_key_delete", (uintptr_t)delete_key}, {"tss_delete", (uintptr_t)delete_key}};
  if (import->symbol->st_shndx != SHN_UNDEF || import->address == 0 || import->addend != 0) {
    return import->address;
  }
  if (strcmp(import->name, start_cxx_name) == 0) {
    uintptr_t real = 0;
    const bool is_first = atomic_compare_exchange_strong(&real_start_cxx, &real, import->address);
    return is_first || real == import->address ? (uintptr_t)start_cxx : import->address;
  }
  for (size_t i = 0; i < COUNT(ours); i++) {
    if (strcmp(import->name, ours[i].name) == 0) {
      return ours[i].address;
    }
  }
  return import->address;
}

uint64_t residue_now(void) {
  return atomic_load(&serial);
}

bool residue_has_thread(struct span code, uint64_t since) {
  bool found = false;
  lock(&residue_lock);
  RING_EACH(struct thread, thread, &threads) {
    found = found || (thread->serial >= since && span_has(code, thread->code));
  }
  unlock(&residue_lock);
  return found;
}

bool residue_has_key(struct span code) {
  bool found = false;
  for (size_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
    found |= span_has(code, load_relaxed(&destructors[key]));
  }
  return found;
}

bool residue_has_signal_handler(struct span code) {
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && span_has(code, (uintptr_t)action.sa_handler)) {
      return true;
    }
  }
  return false;
}

bool residue_keys_are_scarce(void) {
  size_t count = 0;
  for (size_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
    count += load_relaxed(&makers[key]) != 0;
  }
  return count >= PTHREAD_KEYS_MAX / 4;
}

void residue_delete_keys(struct span code) {
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
    if (span_has(code, load_relaxed(&destructors[key]))) {
      (void)delete_key(key);
    }
  }
}

void residue_orphan_keys(struct span code) {
  for (size_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
    if (span_has(code, load_relaxed(&makers[key]))) {
      atomic_store(&makers[key], ORPHANED);
    }
  }
}
