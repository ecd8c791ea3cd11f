// Runs Tenon's parallel work on the session's own threads, so that there is only one pool.
#ifndef ONNXRUNTIME_RUN_POOL_H
#define ONNXRUNTIME_RUN_POOL_H

#include "binary/ort.h"

struct pool {
  const struct ort *ort;
  const OrtKernelContext *kernel;
};

// For the calling thread, until pool_leave. Keep the pool alive until then.
void pool_enter(struct pool *pool);
void pool_leave(void);

#endif
