// Sums and means of a dense float32 tensor over any of its axes, in double precision.
#ifndef ONEDNN_COMPUTE_SUM_H
#define ONEDNN_COMPUTE_SUM_H

#include "backend.h"

#include <tenon/sdk/broadcast.h>

// The input is rows of `columns` adjacent elements, which are kept. `kept` walks the rows that
// start each sum, and `summed` those that are added to one of them.
typedef struct dnn_sum {
  tn_loop kept;
  tn_loop summed;
  int64_t rows; // of the result
  int64_t columns;
  int64_t terms;
  double divisor;
} dnn_sum;

// `x` is not empty, and `axes` is the set that is summed.
void dnn_sum_init(dnn_sum *sum, const tn_view *x, uint32_t axes, int is_mean);
void dnn_sum_run(const tn_call *call, const dnn_sum *sum, float *y, const float *x);

#endif
