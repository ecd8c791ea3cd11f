// Reductions of a float32 tensor over any of its axes. Sums are in double precision.
#ifndef ONEDNN_COMPUTE_SUM_H
#define ONEDNN_COMPUTE_SUM_H

#include "backend.h"

#include <tenon/sdk/broadcast.h>

typedef enum dnn_reduction { DNN_SUM, DNN_AVERAGE, DNN_LARGEST, DNN_SMALLEST } dnn_reduction;

// The input is rows of `columns` adjacent elements, which are kept. `kept` walks the rows that
// start each sum, and `summed` those that are added to one of them. Where there are few results,
// each is made of `parts`, whose number does not depend on the threads.
typedef struct dnn_sum {
  dnn_reduction kind;
  tn_loop kept;
  tn_loop summed;
  int64_t rows; // of the result
  int64_t columns;
  int64_t terms;
  int64_t parts;
} dnn_sum;

// `x` is dense and not empty, and `axes` is the set that is reduced.
void dnn_sum_init(dnn_sum *sum, const tn_view *x, uint32_t axes, dnn_reduction kind);
uint64_t dnn_sum_scratch(const dnn_sum *sum);
// It uses the call's scratch.
void dnn_sum_run(const tn_call *call, const dnn_sum *sum, float *y, const float *x);

#endif
