// Shares the work of one elementwise op among threads.
#include "compute/passes.h"

#include "sizes.h"

typedef struct pass {
  const dnn_vector *vector;
  const void *recipe; // an activation or a loop
  dnn_operator op;
  float *y;
  const float *x;
  const float *other;
} pass;

static void activate_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pass *job = data;
  job->vector->activate(job->recipe, job->y + begin, job->x + begin, end - begin);
}

void dnn_activate(const tn_call *call, const dnn_activation *activation, float *y, const float *x,
                  int64_t count) {
  pass job = {.vector = dnn_vector_of(call), .recipe = activation, .y = y, .x = x};
  tn_parallel_for(call, count, DNN_ELEMENT_GRAIN, activate_range, &job);
}

static void combine_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pass *job = data;
  for (tn_run run = tn_loop_range(begin, end); tn_loop_next(job->recipe, &run);) {
    job->vector->combine(job->op, job->y + run.position, job->x + run.offsets[0], run.steps[0],
                         job->other + run.offsets[1], run.steps[1], run.count);
  }
}

void dnn_combine(const tn_call *call, dnn_operator op, const tn_loop *loop, float *y,
                 const float *a, const float *b, int64_t count) {
  pass job = {.vector = dnn_vector_of(call), .recipe = loop, .op = op, .y = y, .x = a, .other = b};
  tn_parallel_for(call, count, DNN_ELEMENT_GRAIN, combine_range, &job);
}
