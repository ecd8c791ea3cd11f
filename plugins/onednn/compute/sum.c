// Each thread takes whole results or whole parts, so no value depends on the number of threads.
#include "compute/sum.h"

#include "sizes.h"

#include <math.h>
#include <tenon/sdk/axes.h>

enum { ENOUGH_ITEMS = 16 };

typedef struct sum_job {
  const dnn_vector *vector;
  const dnn_sum *sum;
  float *y;
  const float *x;
  int64_t strips; // of a row
  double *totals; // by part, if there are several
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

void dnn_sum_init(dnn_sum *sum, const tn_view *x, uint32_t axes, dnn_reduction kind) {
  uint32_t rank = x->rank;
  while (rank > 0 && (!tn_has_axis(axes, rank - 1) || x->shape[rank - 1] == 1)) {
    rank--;
  }
  sum->columns = tn_view_span(x, rank, x->rank);
  sum->rows = loop_over(&sum->kept, x, rank, ~axes);
  sum->terms = loop_over(&sum->summed, x, rank, axes);
  sum->kind = kind;
  const int64_t items = sum->rows * tn_divide_up(sum->columns, DNN_STRIP);
  const int64_t most = sum->terms * tn_min(sum->columns, DNN_STRIP) / (DNN_ELEMENT_GRAIN / 2);
  sum->parts = items < ENOUGH_ITEMS && most >= 2 ? 2 * tn_min(most / 2, ENOUGH_ITEMS / 2) : 1;
}

uint64_t dnn_sum_scratch(const dnn_sum *sum) {
  return sum->parts > 1 ? sum->parts * sum->rows * sum->columns * sizeof(double) : 0;
}

// A total is a sum, or the largest so far. For the smallest, it is the largest negative.
static double empty_total(const dnn_sum *sum) {
  return sum->kind >= DNN_LARGEST ? -INFINITY : 0;
}

static double combine(const dnn_sum *sum, double a, double b) {
  if (sum->kind < DNN_LARGEST) {
    return a + b;
  }
  return a > b || isnan(a) ? a : b;
}

static double divisor_of(const dnn_sum *sum) {
  return sum->kind == DNN_AVERAGE ? (double)sum->terms : 1 - 2 * (sum->kind == DNN_SMALLEST);
}

static double reduce_run(const sum_job *job, const float *x, int64_t count) {
  if (job->sum->kind < DNN_LARGEST) {
    return job->vector->sum(x, count);
  }
  float range[] = {INFINITY, -INFINITY};
  if (job->vector->widen_range(range, x, count)) {
    return NAN;
  }
  return job->sum->kind == DNN_LARGEST ? range[1] : -range[0];
}

static tn_run part_of(const dnn_sum *sum, int64_t part) {
  return tn_loop_range(sum->terms * part / sum->parts, sum->terms * (part + 1) / sum->parts);
}

static void store(const sum_job *job, int64_t part, int64_t at, const double *totals,
                  int64_t count) {
  const dnn_sum *sum = job->sum;
  if (sum->parts > 1) {
    memcpy(job->totals + part * sum->rows * sum->columns + at, totals, count * sizeof *totals);
  } else {
    dnn_narrow(job->y + at, totals, divisor_of(sum), count);
  }
}

// Its items are the results of each part, where the innermost axis is reduced.
static void reduce_runs(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const sum_job *job = data;
  const dnn_sum *sum = job->sum;
  const int is_one_run = sum->parts == 1 && sum->summed.rank == 1;
  for (int64_t part = begin / sum->rows; part * sum->rows < end; part++) {
    const int64_t first = part * sum->rows;
    for (tn_run kept = tn_loop_range(tn_max(begin - first, 0), tn_min(end - first, sum->rows));
         tn_loop_next(&sum->kept, &kept);) {
      for (int64_t i = 0; i < kept.count; i++) {
        const float *x = job->x + kept.offsets[0] + i * kept.steps[0];
        double total = is_one_run ? reduce_run(job, x, sum->terms) : empty_total(sum);
        for (tn_run run = part_of(sum, part); !is_one_run && tn_loop_next(&sum->summed, &run);) {
          total = combine(sum, total, reduce_run(job, x + run.offsets[0], run.count));
        }
        store(job, part, kept.position + i, &total, 1);
      }
    }
  }
}

static void reduce_strip(const sum_job *job, int64_t part, const float *x, double *totals,
                         int64_t columns) {
  const dnn_sum *sum = job->sum;
  float largest[DNN_STRIP];
  for (int64_t i = 0; i < columns; i++) {
    totals[i] = 0;
    largest[i] = -INFINITY;
  }
  for (tn_run run = part_of(sum, part); tn_loop_next(&sum->summed, &run);) {
    if (sum->kind < DNN_LARGEST) {
      job->vector->add_rows(totals, x + run.offsets[0], run.count, run.steps[0], columns);
    } else {
      job->vector->largest_of_rows(largest, x + run.offsets[0], run.count, run.steps[0], columns,
                                   (float)divisor_of(sum));
    }
  }
  for (int64_t i = 0; sum->kind >= DNN_LARGEST && i < columns; i++) {
    totals[i] = largest[i];
  }
}

// Its items are strips of the result's rows, for each part.
static void reduce_strips(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const sum_job *job = data;
  const dnn_sum *sum = job->sum;
  for (int64_t item = begin; item < end; item++) {
    const int64_t part = item / job->strips / sum->rows;
    const int64_t row = item / job->strips % sum->rows;
    const int64_t column = item % job->strips * DNN_STRIP;
    const int64_t columns = tn_min(DNN_STRIP, sum->columns - column);
    tn_run kept = tn_loop_range(row, row + 1);
    tn_loop_next(&sum->kept, &kept);
    double totals[DNN_STRIP];
    reduce_strip(job, part, job->x + kept.offsets[0] + column, totals, columns);
    store(job, part, row * sum->columns + column, totals, columns);
  }
}

void dnn_sum_run(const tn_call *call, const dnn_sum *sum, float *y, const float *x) {
  sum_job job = {dnn_vector_of(call), sum, y, x, tn_divide_up(sum->columns, DNN_STRIP),
                 call->scratch};
  const int64_t item_work = sum->terms / sum->parts * tn_min(sum->columns, DNN_STRIP);
  tn_parallel_for(call, sum->parts * sum->rows * job.strips, DNN_ELEMENT_GRAIN / item_work,
                  sum->columns == 1 ? reduce_runs : reduce_strips, &job);
  const int64_t count = sum->parts > 1 ? sum->rows * sum->columns : 0;
  for (int64_t i = 0; i < count; i++) {
    double total = job.totals[i];
    for (int64_t part = 1; part < sum->parts; part++) {
      total = combine(sum, total, job.totals[part * count + i]);
    }
    y[i] = (float)(total / divisor_of(sum));
  }
}
