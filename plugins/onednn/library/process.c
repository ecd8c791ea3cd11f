// Asks the system what the process may do, and sets OpenMP's count for one thread.
#include "library/process.h"

#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// Weak, to bind to whichever OpenMP library oneDNN brought, if it brought one.
#define OPENMP __attribute__((weak, visibility("default")))
extern OPENMP int omp_get_max_threads(void);
extern OPENMP void omp_set_num_threads(int count);

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

// What oneDNN may ask for, and the address space that glibc may reserve for a thread at any malloc.
enum { HEADROOM = 64 << 20, ARENA = 64 << 20 };

// The system call, since pthread_sigmask would let glibc's own signals through.
static void mask_signals(int how, uint64_t mask, uint64_t *out_before) {
  (void)syscall(SYS_rt_sigprocmask, how, &mask, out_before, sizeof mask);
}

dnn_alone dnn_begin_alone(int holds_signals) {
  dnn_alone alone = {omp_get_max_threads ? omp_get_max_threads() : 1, holds_signals, 0};
  if (alone.threads != 1) {
    omp_set_num_threads(1);
  }
  if (holds_signals) {
    const uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                            SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS);
    mask_signals(SIG_BLOCK, ~faults, &alone.signal_mask);
  }
  return alone;
}

void dnn_end_alone(const dnn_alone *alone) {
  if (alone->holds_signals) {
    mask_signals(SIG_SETMASK, alone->signal_mask, NULL);
  }
  if (alone->threads != 1) {
    omp_set_num_threads(alone->threads);
  }
}

static void *map(size_t size, int protection) {
  return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Asked each time, since a process may give the right up once it has started.
int dnn_may_generate_code(void) {
  void *page = map(1, PROT_READ | PROT_WRITE);
  if (page == MAP_FAILED) {
    return 1; // the lack of memory will be told
  }
  const int may = mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
  munmap(page, 1);
  return may;
}

static int is_limited(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

// To align an arena, glibc maps twice its size for a moment, which other threads must not feel. A
// new thread's stack is taken to be no larger.
static int has_headroom(int64_t threads) {
  const size_t size = HEADROOM + (size_t)(threads == 1 ? 1 : 3 * threads - 1) * ARENA;
  void *room = map(size, PROT_NONE);
  if (room == MAP_FAILED) {
    return 0;
  }
  const int has = mprotect(room, HEADROOM, PROT_READ | PROT_WRITE) == 0;
  munmap(room, size);
  return has;
}

int64_t dnn_threads_with_headroom(int64_t most) {
  if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)) {
    while (most > 0 && !has_headroom(most)) {
      most /= 2;
    }
  }
  return most;
}

int64_t dnn_memory_touched(void) {
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt * sysconf(_SC_PAGESIZE);
}
