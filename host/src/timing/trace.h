// Records kernels, transfers, copies and fallbacks, for a Chrome trace.
#ifndef TIMING_TRACE_H
#define TIMING_TRACE_H

#include "timing/work.h"

struct trace_event {
  const char *category, *name;
  const char *place;  // the backend or the memory space
  const char *detail; // shapes, sizes or a reason
  const char *node;
  struct interval interval;
  int thread;
  uint32_t track; // of its stream, if it has timestamps
};

// A row of the trace for one stream's work, by its device's clock.
struct trace_track {
  uintptr_t stream;
  uint64_t space_serial;
  const char *space;
  int64_t lead_ns; // of the host's clock over the device's, worked out for writing
};

struct trace {
  pthread_mutex_t lock;
  struct arena arena;
  VECTOR(struct trace_event) events;
  VECTOR(struct trace_track) tracks;
  uint64_t lost;
};

void trace_init(tn_runtime *runtime);
void trace_destroy(tn_runtime *runtime);
void trace_add(tn_runtime *runtime, const struct work *work);

#endif
