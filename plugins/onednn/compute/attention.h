// softmax(Q x K * scale + mask) x V, a few rows of one head at a time, so that the scores stay in
// the cache.
#ifndef ONEDNN_COMPUTE_ATTENTION_H
#define ONEDNN_COMPUTE_ATTENTION_H

#include "backend.h"

// Strides are by batch, head, row and column. The output's columns are adjacent; no size is 0.
typedef struct dnn_attention {
  int64_t batches;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  int64_t q_strides[4]; // queries x depth
  int64_t k_strides[4]; // depth x keys
  int64_t v_strides[4]; // keys x value_depth
  int64_t mask_strides[4];
  int64_t y_strides[4];
  int zero_for_nan; // a row of weights that is NaN, as a wholly masked one is, becomes 0
} dnn_attention;

typedef struct dnn_attention_data {
  const float *q;
  const float *k;
  const float *v;
  const float *mask; // optional
  float *y;
  float scale;
  void *scratch;
} dnn_attention_data;

uint64_t dnn_attention_scratch(const tn_call *call, const dnn_attention *attention);
void dnn_attention_run(const tn_call *call, const dnn_attention *attention,
                       const dnn_attention_data *data);

#endif
