// Finds what each window covers, and shares the windows among threads.
#include "compute/pool.h"

#include "sizes.h"

typedef struct pool_job {
  const dnn_vector *vector;
  dnn_pooling kind;
  const tn_window *window;
  void *y;
  const void *x;
  const dnn_pool *pool; // unless it is of planes
} pool_job;

// The inputs that a window covers along one axis, and how many places an average divides by.
typedef struct span {
  int64_t first;
  int64_t count;
  int64_t places;
} span;

// How many taps of a window lie less than `distance` from its start.
static int64_t taps_within(const tn_window *window, uint32_t axis, int64_t distance) {
  const int64_t gap = window->dilations[axis];
  const int64_t reach = tn_max(distance, 0);
  return tn_min(window->kernel[axis], gap == 1 ? reach : tn_divide_up(reach, gap));
}

static span find_span(const pool_job *job, uint32_t axis, int64_t position) {
  const tn_window *window = job->window;
  const int64_t start = position * window->strides[axis] - window->pad_begin[axis];
  const int64_t room = window->input[axis] - start;
  const int64_t skipped = taps_within(window, axis, -start);
  const int64_t count = taps_within(window, axis, room) - skipped;
  const int64_t padded = taps_within(window, axis, room + window->pad_end[axis]);
  return (span){start + skipped * window->dilations[axis], count,
                job->kind == DNN_POOL_AVERAGE_WITH_PADS ? padded : count};
}

static void average_in_double(const dnn_vector *vector, float *y, const dnn_pool_window *window,
                              double divisor) {
  for (int64_t first = 0; first < window->channels; first += DNN_STRIP) {
    const int64_t count = tn_min(DNN_STRIP, window->channels - first);
    double totals[DNN_STRIP] = {0};
    for (int64_t row = 0; row < window->rows; row++) {
      vector->add_rows(totals, (const float *)window->x + row * window->row_stride + first,
                       window->columns, window->column_stride, count);
    }
    dnn_narrow(y + first, totals, divisor, count);
  }
}

// Its items are the lines of the output.
static void pool_lines(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pool_job *job = data;
  const tn_window *window = job->window;
  const dnn_pool *pool = job->pool;
  const int64_t size = pool->has_bytes ? 1 : sizeof(float);
  const int64_t line = window->input[1] * pool->x_stride;
  for (int64_t item = begin; item < end; item++) {
    const span down = find_span(job, 0, item % window->output[0]);
    const int64_t start = (item / window->output[0] * window->input[0] + down.first) * line;
    for (int64_t column = 0; column < window->output[1]; column++) {
      const span across = find_span(job, 1, column);
      const int64_t divisor = job->kind == DNN_POOL_MAX ? 0 : down.places * across.places;
      const dnn_pool_window part = {.x = (const char *)job->x +
                                         (start + across.first * pool->x_stride) * size,
                                    .rows = down.count,
                                    .columns = across.count,
                                    .row_stride = line,
                                    .column_stride = pool->x_stride,
                                    .channels = pool->channels,
                                    .divisor = (float)divisor};
      void *y = (char *)job->y + (item * window->output[1] + column) * pool->y_stride * size;
      if (pool->has_bytes) {
        job->vector->pool_bytes(y, &part);
      } else if (divisor > DNN_MOST_TERMS) {
        average_in_double(job->vector, y, &part, (double)divisor);
      } else {
        job->vector->pool(y, &part);
      }
    }
  }
}

void dnn_pool_run(const tn_call *call, const dnn_pool *pool, void *y, const void *x) {
  const tn_window *window = &pool->window;
  pool_job job = {dnn_vector_of(call), pool->kind, window, y, x, pool};
  tn_parallel_for(call, pool->images * window->output[0],
                  DNN_ELEMENT_GRAIN / (window->input[1] * window->kernel[0] * pool->channels),
                  pool_lines, &job);
}

// The sum over the axes from `axis` on. `outer` is the row-major position along those before.
static double sum_window(const pool_job *job, const span *spans, uint32_t axis, int64_t outer) {
  const tn_window *window = job->window;
  const int64_t first = outer * window->input[axis] + spans[axis].first;
  const float *x = job->x;
  const int is_last = axis + 1 == window->rank;
  if (is_last && window->dilations[axis] == 1) {
    return job->vector->sum(x + first, spans[axis].count);
  }
  double total = 0;
  for (int64_t tap = 0; tap < spans[axis].count; tap++) {
    const int64_t at = first + tap * window->dilations[axis];
    total += is_last ? x[at] : sum_window(job, spans, axis + 1, at);
  }
  return total;
}

static void average_windows(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const pool_job *job = data;
  const tn_window *window = job->window;
  for (int64_t item = begin; item < end; item++) {
    span spans[TN_WINDOW_RANK] = {{0}};
    double divisor = 1;
    int64_t plane = item;
    for (uint32_t axis = window->rank; axis-- > 0; plane /= window->output[axis]) {
      spans[axis] = find_span(job, axis, plane % window->output[axis]);
      divisor *= (double)spans[axis].places;
    }
    ((float *)job->y)[item] = (float)(sum_window(job, spans, 0, plane) / divisor);
  }
}

void dnn_average_planes(const tn_call *call, dnn_pooling kind, const tn_window *window, float *y,
                        const float *x, int64_t planes) {
  pool_job job = {dnn_vector_of(call), kind, window, y, x, NULL};
  int64_t count = planes;
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    count *= window->output[axis];
  }
  tn_parallel_for(call, count, DNN_ELEMENT_GRAIN / DNN_MOST_TERMS, average_windows, &job);
}
