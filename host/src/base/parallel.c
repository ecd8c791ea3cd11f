// The default parallel-for. Backends that use OpenMP themselves share its pool.
#include "base/parallel.h"

#include <omp.h>

// ThreadSanitizer cannot see libgomp's barriers, so it is told of them.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define UNWATCHED __attribute__((no_sanitize("thread")))
#define HAND_OVER(address) __tsan_release(address)
#define TAKE_OVER(address) __tsan_acquire(address)
#else
#define UNWATCHED
#define HAND_OVER(address) (void)(address)
#define TAKE_OVER(address) (void)(address)
#endif

// OpenMP ends the process when it cannot start a thread, so a very large team is cut to the
// machine.
static uint32_t team_for(uint32_t workers) {
  enum { ALWAYS_GRANTED = 64 };
  if (workers <= ALWAYS_GRANTED) {
    return workers;
  }
  const uint32_t processors = (uint32_t)omp_get_num_procs();
  return workers < processors ? workers : processors;
}

UNWATCHED void parallel_for_openmp(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                                   void *task_data) {
  (void)data;
  char start = 0;
  char end = 0;
  HAND_OVER(&start);
#pragma omp parallel num_threads(team_for(workers))
  {
    TAKE_OVER(&start);
    // The team may be smaller than asked for, as it is inside another parallel region.
    const uint32_t team = (uint32_t)omp_get_num_threads();
    for (uint32_t worker = (uint32_t)omp_get_thread_num(); worker < workers; worker += team) {
      task(task_data, worker);
    }
    HAND_OVER(&end);
  }
  TAKE_OVER(&end);
}

void parallel_before_fork(void) {
  if (!omp_in_parallel()) {
    (void)omp_pause_resource_all(omp_pause_soft);
  }
}
