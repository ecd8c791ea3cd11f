// softmax(Q x K * scale + mask) x V, a few rows of one head at a time, so that the scores stay in
// the cache.
#ifndef ONEDNN_COMPUTE_ATTENTION_H
#define ONEDNN_COMPUTE_ATTENTION_H

#include "backend.h"

#include <attention_pattern.h>

typedef struct dnn_attention_data {
  const float *q;
  const float *k;
  const float *v;
  const float *mask; // optional
  float *y;
  float scale;
  void *scratch;
} dnn_attention_data;

uint64_t dnn_attention_scratch(const tn_call *call, const attention_shape *attention);
void dnn_attention_run(const tn_call *call, const attention_shape *attention,
                       const dnn_attention_data *data);

#endif
