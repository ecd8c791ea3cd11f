// Each thread takes whole results, so their values do not depend on the number of threads.
#include "compute/sum.h"

#include "sizes.h"

#include <tenon/sdk/axes.h>

typedef struct sum_job {
  const dnn_vector *vector;
  const dnn_sum *sum;
  float *y;
  const float *x;
  int64_t strips; // of a row
} sum_job;

// A loop over those of the first `rank` axes that are in the set. Returns its length.
static int64_t loop_over(tn_loop *loop, const tn_view *x, uint32_t rank, uint32_t axes) {
  int64_t shape[TN_MAX_RANK];
  for (uint32_t axis = 0; axis < rank; axis++) {
    shape[axis] = tn_has_axis(axes, axis) ? x->shape[axis] : 1;
  }
  const tn_view part = {.rank = rank, .shape = shape, .strides = x->strides};
  tn_loop_init(loop, rank, shape, (const tn_view *[]){&part}, 1);
  return tn_view_span(&part, 0, rank);
}

void dnn_sum_init(dnn_sum *sum, const tn_view *x, uint32_t axes, int is_mean) {
  uint32_t rank = x->rank;
  while (rank > 0 && (!tn_has_axis(axes, rank - 1) || x->shape[rank - 1] == 1)) {
    rank--;
  }
  sum->columns = tn_view_span(x, rank, x->rank);
  sum->rows = loop_over(&sum->kept, x, rank, ~axes);
  sum->terms = loop_over(&sum->summed, x, rank, axes);
  sum->divisor = is_mean ? (double)sum->terms : 1;
}

// Its items are the results, where the innermost axis is summed.
static void sum_runs(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const sum_job *job = data;
  const dnn_sum *sum = job->sum;
  const int64_t length = sum->summed.shape[sum->summed.rank - 1];
  for (tn_run kept = tn_loop_range(begin, end); tn_loop_next(&sum->kept, &kept);) {
    for (int64_t i = 0; i < kept.count; i++) {
      const float *x = job->x + kept.offsets[0] + i * kept.steps[0];
      double total = job->vector->sum(x, length);
      for (tn_run run = tn_loop_range(length, sum->terms); tn_loop_next(&sum->summed, &run);) {
        total += job->vector->sum(x + run.offsets[0], length);
      }
      job->y[kept.position + i] = (float)(total / sum->divisor);
    }
  }
}

// Its items are strips of the result's rows.
static void sum_strips(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const sum_job *job = data;
  const dnn_sum *sum = job->sum;
  for (int64_t item = begin; item < end; item++) {
    const int64_t row = item / job->strips;
    const int64_t column = item % job->strips * DNN_STRIP;
    const int64_t columns = tn_min(DNN_STRIP, sum->columns - column);
    tn_run kept = tn_loop_range(row, row + 1);
    tn_loop_next(&sum->kept, &kept);
    const float *x = job->x + kept.offsets[0] + column;
    double totals[DNN_STRIP];
    memset(totals, 0, (size_t)columns * sizeof *totals);
    for (tn_run run = tn_loop_range(0, sum->terms); tn_loop_next(&sum->summed, &run);) {
      job->vector->add_rows(totals, x + run.offsets[0], run.count, run.steps[0], columns);
    }
    dnn_narrow(job->y + row * sum->columns + column, totals, sum->divisor, columns);
  }
}

void dnn_sum_run(const tn_call *call, const dnn_sum *sum, float *y, const float *x) {
  sum_job job = {dnn_vector_of(call), sum, y, x, tn_divide_up(sum->columns, DNN_STRIP)};
  const int64_t strip_work = sum->terms * tn_min(sum->columns, DNN_STRIP);
  tn_parallel_for(call, sum->rows * job.strips, DNN_ELEMENT_GRAIN / strip_work,
                  sum->columns == 1 ? sum_runs : sum_strips, &job);
}
