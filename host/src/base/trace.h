// Records kernels, transfers and fallbacks, for a Chrome trace.
#ifndef BASE_TRACE_H
#define BASE_TRACE_H

#include "base/platform.h"

struct trace_event {
  const char *category, *name;
  const char *place;  // the backend or the memory space
  const char *detail; // shapes, sizes or a reason
  uint64_t start_ns, end_ns;
  int thread;
};

struct trace {
  pthread_mutex_t lock;
  struct arena arena;
  VECTOR(struct trace_event) events;
  uint64_t lost;
};

void trace_init(tn_runtime *runtime);
void trace_destroy(tn_runtime *runtime);

static inline bool tracing(tn_runtime *runtime) {
  return load_relaxed(&runtime->tracing);
}

// Records something that began at `start_ns` and ends now. `name` and `place` outlive the runtime's
// plugins; `detail` is copied.
void trace_add(tn_runtime *runtime, const char *category, const char *name, const char *place,
               const char *detail, uint64_t start_ns);

#endif
