// What the benchmark's C programs share. Each prints one line of JSON.
#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include "timing.h"

#include <tenon/tenon.h>

static inline void must(tn_status status) {
  if (status != TN_OK) {
    give_up(tn_last_error());
  }
}

// A context on the onednn backend, which may not fall back.
static inline tn_context *open_context(tn_runtime *runtime, uint32_t threads) {
  tn_context *context = NULL;
  must(tn_context_create(runtime, &context));
  must(tn_context_set_backend(context, "onednn"));
  must(tn_context_set_fallback(context, 0));
  must(tn_context_set_threads(context, threads));
  return context;
}

static inline tn_tensor *make_floats(tn_context *context, uint32_t rank, const int64_t *shape,
                                     const float *values) {
  tn_tensor *tensor = NULL;
  must(tn_tensor_create(context, TN_FLOAT32, rank, shape, values, &tensor));
  return tensor;
}

#endif
