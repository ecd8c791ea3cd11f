// Poolings of images, on the call's threads. No window may lie wholly in the pads.
#ifndef ONEDNN_COMPUTE_POOL_H
#define ONEDNN_COMPUTE_POOL_H

#include "backend.h"

#include <tenon/sdk/window.h>

typedef enum dnn_pooling { DNN_POOL_MAX, DNN_POOL_AVERAGE, DNN_POOL_AVERAGE_WITH_PADS } dnn_pooling;

// Of two-dimensional channels-last images, without dilation.
typedef struct dnn_pool {
  dnn_pooling kind;
  tn_window window;
  int64_t images;
  int64_t channels;
  int64_t x_stride; // from one pixel to the next
  int64_t y_stride;
  int has_bytes; // unsigned, of which it takes the maximum
} dnn_pool;

void dnn_pool_run(const tn_call *call, const dnn_pool *pool, void *y, const void *x);

// An average of row-major planes, with any window, in double precision.
void dnn_average_planes(const tn_call *call, dnn_pooling kind, const tn_window *window, float *y,
                        const float *x, int64_t planes);

#endif
