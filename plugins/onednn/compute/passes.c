// Shares elementwise work and transposition among threads.
#include "compute/passes.h"

#include "sizes.h"

enum { STRIP = 64 };

typedef struct pass {
  const dnn_vector *vector;
  const void *recipe; // an activation, an epilogue or a loop
  dnn_operator op;
  float *y;
  const float *x;
  const float *other;
  int64_t rows;
  int64_t columns;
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

static void apply_epilogue_to_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pass *job = data;
  for (int64_t at = begin * job->columns; at < end * job->columns; at += job->columns) {
    const dnn_epilogue epilogue = dnn_epilogue_at(job->recipe, 0, at);
    job->vector->epilogue(&epilogue, job->y + at, job->x + at, job->columns);
  }
}

void dnn_apply_epilogue(const tn_call *call, const dnn_epilogue *epilogue, float *y, const float *x,
                        int64_t rows, int64_t columns) {
  if (!epilogue->scale && !epilogue->bias && !epilogue->residual) {
    if (y != x || epilogue->activation.kind != DNN_IDENTITY) {
      dnn_activate(call, &epilogue->activation, y, x, rows * columns);
    }
    return;
  }
  pass job = {
      .vector = dnn_vector_of(call), .recipe = epilogue, .y = y, .x = x, .columns = columns};
  tn_parallel_for(call, rows, DNN_ELEMENT_GRAIN / columns, apply_epilogue_to_range, &job);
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

// Its items are strips of each matrix's columns.
static void transpose_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pass *job = data;
  const int64_t strips = tn_divide_up(job->columns, STRIP);
  for (int64_t item = begin; item < end; item++) {
    const int64_t start = item / strips * job->rows * job->columns;
    const int64_t column = item % strips * STRIP;
    job->vector->transpose(job->y + start + column * job->rows, job->rows, job->x + start + column,
                           job->columns, job->rows, tn_min(STRIP, job->columns - column));
  }
}

void dnn_transpose(const tn_call *call, float *y, const float *x, int64_t count, int64_t rows,
                   int64_t columns) {
  pass job = {.vector = dnn_vector_of(call), .y = y, .x = x, .rows = rows, .columns = columns};
  tn_parallel_for(call, count * tn_divide_up(columns, STRIP), DNN_ELEMENT_GRAIN / (rows * STRIP),
                  transpose_range, &job);
}
