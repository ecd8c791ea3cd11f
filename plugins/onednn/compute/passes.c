// Shares elementwise work, transposition and pooling among threads.
#include "compute/passes.h"

#include "sizes.h"

enum { STRIP = 64 };

typedef struct pass {
  const dnn_vector *vector;
  const void *recipe; // an activation, a finish, a loop or a window
  int kind;           // an operator or a pooling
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

static void finish_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pass *job = data;
  for (int64_t at = begin * job->columns; at < end * job->columns; at += job->columns) {
    const dnn_finish finish = dnn_finish_at(job->recipe, 0, at);
    job->vector->finish(&finish, job->y + at, job->x + at, job->columns);
  }
}

void dnn_finish_rows(const tn_call *call, const dnn_finish *finish, float *y, const float *x,
                     int64_t rows, int64_t columns) {
  if (!finish->scale && !finish->bias && !finish->residual) {
    if (y != x || finish->activation.curve != DNN_IDENTITY) {
      dnn_activate(call, &finish->activation, y, x, rows * columns);
    }
    return;
  }
  pass job = {.vector = dnn_vector_of(call), .recipe = finish, .y = y, .x = x, .columns = columns};
  tn_parallel_for(call, rows, DNN_ELEMENT_GRAIN / columns, finish_range, &job);
}

static void combine_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pass *job = data;
  for (tn_run run = tn_loop_range(begin, end); tn_loop_next(job->recipe, &run);) {
    job->vector->combine(job->kind, job->y + run.position, job->x + run.offsets[0], run.steps[0],
                         job->other + run.offsets[1], run.steps[1], run.count);
  }
}

void dnn_combine(const tn_call *call, dnn_operator op, const tn_loop *loop, float *y,
                 const float *a, const float *b, int64_t count) {
  pass job = {
      .vector = dnn_vector_of(call), .recipe = loop, .kind = op, .y = y, .x = a, .other = b};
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

// The inputs that a window covers along one axis, and how many places an average divides by.
typedef struct span {
  int64_t first;
  int64_t count;
  int64_t places;
} span;

static span find_span(const tn_window *window, int axis, int64_t position, dnn_pooling kind) {
  const int64_t begin = position * window->strides[axis] - window->pad_begin[axis];
  const int64_t end =
      tn_min(begin + window->kernel[axis], window->input[axis] + window->pad_end[axis]);
  const int64_t first = tn_max(begin, 0);
  const int64_t count = tn_min(end, window->input[axis]) - first;
  return (span){first, count, kind == DNN_POOL_AVERAGE_WITH_PADS ? end - begin : count};
}

// Its items are the lines of the output.
static void pool_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pass *job = data;
  const tn_window *window = job->recipe;
  const int64_t channels = job->columns;
  const int64_t line = window->input[1] * channels;
  for (int64_t item = begin; item < end; item++) {
    const span down = find_span(window, 0, item % window->output[0], job->kind);
    const float *x = job->x + (item / window->output[0] * window->input[0] + down.first) * line;
    for (int64_t column = 0; column < window->output[1]; column++) {
      const span across = find_span(window, 1, column, job->kind);
      const dnn_pool_window part = {
          .x = x + across.first * channels,
          .rows = down.count,
          .columns = across.count,
          .row_stride = line,
          .column_stride = channels,
          .channels = channels,
          .divisor = job->kind == DNN_POOL_MAX ? 0 : (float)(down.places * across.places)};
      job->vector->pool(job->y + (item * window->output[1] + column) * channels, &part);
    }
  }
}

void dnn_pool(const tn_call *call, dnn_pooling kind, const tn_window *window, float *y,
              const float *x, int64_t images, int64_t channels) {
  pass job = {.vector = dnn_vector_of(call),
              .recipe = window,
              .kind = kind,
              .y = y,
              .x = x,
              .columns = channels};
  tn_parallel_for(call, images * window->output[0],
                  DNN_ELEMENT_GRAIN / (window->input[1] * channels), pool_range, &job);
}
