// The default parallel-for.
#include "host/helpers.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { MOST_WORKERS = 300 };

TestSuite(parallel, .init = start_reference, .fini = stop);

static void parallel_for(uint32_t workers, void (*task)(void *, uint32_t), void *data) {
  tn_runtime_platform(runtime)->parallel_for(NULL, workers, task, data);
}

static void count_share(void *counts, uint32_t worker) {
  ((int *)counts)[worker]++;
}

static bool runs_each_share_once(uint32_t workers) {
  int counts[MOST_WORKERS + 1] = {0};
  parallel_for(workers, count_share, counts);
  bool right = counts[workers] == 0;
  for (uint32_t i = 0; i < workers; i++) {
    right = right && counts[i] == 1;
  }
  return right;
}

static void nest(void *wrong, uint32_t worker) {
  *(atomic_int *)wrong += !runs_each_share_once(2 + worker);
}

static void *call_often(void *wrong) {
  for (uint32_t round = 0; round < 1000; round++) {
    *(atomic_int *)wrong += !runs_each_share_once(round % 5);
    parallel_for(2, nest, wrong);
  }
  return NULL;
}

Test(parallel, callers_on_many_threads_and_nested_ones_each_get_every_share_once) {
  pthread_t threads[4];
  atomic_int wrong = 0;
  for (size_t i = 0; i < TN_COUNT(threads); i++) {
    cr_assert_eq(pthread_create(&threads[i], NULL, call_often, &wrong), 0);
  }
  for (size_t i = 0; i < TN_COUNT(threads); i++) {
    cr_assert_eq(pthread_join(threads[i], NULL), 0);
  }
  cr_assert(wrong == 0 && runs_each_share_once(MOST_WORKERS));
}

static void meet(void *arrived, uint32_t worker) {
  (void)worker;
  ++*(atomic_int *)arrived;
  while (*(atomic_int *)arrived < 2) {
    (void)usleep(100);
  }
}

Test(parallel, a_helper_works_beside_the_caller_ends_when_idle_and_comes_back, .timeout = 120) {
  for (int round = 0; round < 2; round++) {
    atomic_int arrived = 0;
    parallel_for(2, meet, &arrived);
    const size_t threads = count_threads();
    WAIT_UNTIL(count_threads() < threads);
  }
}

Test(parallel, a_thread_that_cannot_be_created_costs_only_the_parallelism) {
  const size_t threads = count_threads();
  fail_system_call(SYS_clone3, EAGAIN);
  fail_system_call_with(SYS_clone, 0, CLONE_THREAD, EAGAIN);
  cr_assert(runs_each_share_once(4) && count_threads() <= threads);
}

static uint32_t default_threads(void) {
  uint32_t threads = 0;
  stop();
  start_reference();
  assert_ok(tn_context_get_threads(context, &threads));
  return threads;
}

Test(parallel, omp_num_threads_is_the_default_and_the_flag_comes_before_it) {
  cr_assert(setenv("OMP_NUM_THREADS", "5,2", 1) == 0 && default_threads() == 5);
  cr_assert(setenv("TENON_CPU_THREADS", "3", 1) == 0 && default_threads() == 3);
}

static void run_and_count(void *loops, uint32_t workers, void (*task)(void *, uint32_t),
                          void *data) {
  ++*(int *)loops;
  for (uint32_t worker = 0; worker < workers; worker++) {
    task(data, worker);
  }
}

static tn_status share_out(const tn_call *call) {
  call->host->parallel_for(call->host, 2, count_share, call->data);
  return TN_OK;
}

Test(parallel, a_thread_uses_the_pool_that_it_was_lent_until_it_gives_it_back) {
  int shares[2] = {0};
  int loops = 0;
  const tn_kernel_def kernel = {.size = sizeof kernel,
                                .op = "Neg",
                                .backend = "reference",
                                .name = "sharing",
                                .run = share_out,
                                .data = shares};
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  tn_lend_threads(run_and_count, &loops);
  call_op("Neg", TENSORS(filled(1, 1)), NO_ATTRS);
  tn_lend_threads(NULL, NULL);
  call_op("Neg", TENSORS(filled(1, 1)), NO_ATTRS);
  cr_assert(loops == 1 && shares[0] == 2 && shares[1] == 2);
}
