// Lends ONNX Runtime's pool to Tenon.
#include "run/pool.h"

struct job {
  void (*task)(void *data, uint32_t worker);
  void *data;
};

static void run_in_turn(void *unused, uint32_t workers, void (*task)(void *, uint32_t),
                        void *task_data) {
  (void)unused;
  for (uint32_t worker = 0; worker < workers; worker++) {
    task(task_data, worker);
  }
}

// ONNX Runtime's loops cannot nest.
static void run_task(void *data, size_t worker) {
  const struct job *job = data;
  tn_lend_threads(run_in_turn, NULL);
  job->task(job->data, (uint32_t)worker);
  pool_leave();
}

static void run_on_pool(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                        void *task_data) {
  struct pool *pool = data;
  struct job job = {task, task_data};
  OrtStatus *status =
      pool->ort->KernelContext_ParallelFor(pool->kernel, run_task, workers, 0, &job);
  if (status) { // it fails only for a null argument, before any task has run
    pool->ort->ReleaseStatus(status);
    run_in_turn(NULL, workers, task, task_data);
  }
  pool_enter(pool);
}

void pool_enter(struct pool *pool) {
  tn_lend_threads(run_on_pool, pool);
}

void pool_leave(void) {
  tn_lend_threads(NULL, NULL);
}
