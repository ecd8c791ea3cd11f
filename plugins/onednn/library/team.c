// Visits the team before oneDNN does, which also counts it, and again afterwards if need be.
#include "library/team.h"

#include <fenv.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

// Weak, to bind to whichever OpenMP library oneDNN brought, if it brought one. Each has GOMP's.
#define OPENMP __attribute__((weak, visibility("default")))
extern OPENMP void GOMP_parallel(void (*body)(void *), void *data, unsigned count, unsigned flags);
extern OPENMP int omp_get_dynamic(void);
extern OPENMP int omp_get_max_threads(void);
extern OPENMP int omp_get_num_threads(void);
extern OPENMP int omp_get_thread_num(void);
extern OPENMP int omp_in_parallel(void);
extern OPENMP void omp_set_dynamic(int allowed);
extern OPENMP void omp_set_num_threads(int count);

// ThreadSanitizer cannot see OpenMP's barriers.
#define UNWATCHED __attribute__((no_sanitize("thread")))

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

// What a thread had before.
typedef struct member {
  femode_t float_mode;
  uint64_t signal_mask;
  int changed;
} member;

typedef struct team {
  member *members;
  int size;
  int holds_signals;
} team;

// The system call, since pthread_sigmask would let glibc's own signals through.
static void mask_signals(int how, uint64_t mask, uint64_t *out_before) {
  (void)syscall(SYS_rt_sigprocmask, how, &mask, out_before, sizeof mask);
}

UNWATCHED static void enter(const team *all, member *self) {
  femode_t before = {0};
  femode_t after = {0};
  fegetmode(&before);
  fesetmode(FE_DFL_MODE);
  fegetmode(&after);
  self->float_mode = before;
  self->changed = all->holds_signals || memcmp(&before, &after, sizeof before) != 0;
  if (all->holds_signals) {
    const uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |
                            SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS);
    mask_signals(SIG_BLOCK, ~faults, &self->signal_mask);
  }
}

UNWATCHED static void leave(const team *all, const member *self) {
  fesetmode(&self->float_mode);
  if (all->holds_signals) {
    mask_signals(SIG_SETMASK, self->signal_mask, NULL);
  }
}

UNWATCHED static void enter_together(void *data) {
  team *all = data;
  const int index = omp_get_thread_num();
  if (index == 0) {
    all->size = omp_get_num_threads();
  }
  enter(all, &all->members[index]);
}

UNWATCHED static void leave_together(void *data) {
  const team *all = data;
  leave(all, &all->members[omp_get_thread_num()]);
}

static tn_status work_alone(team *all, dnn_team_work work, void *data) {
  if (!all->holds_signals) { // the host has seen to this thread's floating-point mode
    return work(data, 1);
  }
  enter(all, all->members);
  const tn_status status = work(data, 1);
  leave(all, all->members);
  return status;
}

static tn_status work_together(team *all, dnn_team_work work, void *data) {
  GOMP_parallel(enter_together, all, (unsigned)all->size, 0);
  omp_set_num_threads(all->size);
  const tn_status status = work(data, all->size);
  int changed = 0;
  for (int i = 0; i < all->size; i++) {
    changed |= all->members[i].changed;
  }
  if (changed) {
    GOMP_parallel(leave_together, all, (unsigned)all->size, 0);
  }
  return status;
}

tn_status dnn_with_team(int threads, int holds_signals, dnn_team_work work, void *data) {
  member members[threads];
  team all = {members, threads, holds_signals};
  if (!GOMP_parallel) {
    return work_alone(&all, work, data);
  }
  const int usual_threads = omp_get_max_threads();
  const int was_dynamic = omp_get_dynamic();
  omp_set_dynamic(0);
  omp_set_num_threads(1);
  // Inside a parallel region oneDNN starts no team, even where OpenMP would grant one.
  const int is_alone = threads == 1 || omp_in_parallel();
  const tn_status status = (is_alone ? work_alone : work_together)(&all, work, data);
  omp_set_num_threads(usual_threads);
  omp_set_dynamic(was_dynamic);
  return status;
}
