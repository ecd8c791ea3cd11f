// A piece of work that has been timed, as the trace and the profile hear of it.
#ifndef TIMING_WORK_H
#define TIMING_WORK_H

#include "device/timestamp.h"

#include <tenon/observe.h>

// The bits of a runtime's `recorders`.
enum { RECORDS_TRACE = 1 << 0, RECORDS_PROFILE = 1 << 1 };

// When something ran. It holds its timestamps, which are both null unless a device gave both.
struct interval {
  uint64_t start_ns, end_ns; // on the calling thread
  struct timestamp *first, *last;
};

// It borrows all that it points to. `place` and the step's op, backend and plugin are atoms' texts.
struct work {
  uint32_t kind;              // TN_WORK_KERNEL, ...
  const tn_observation *step; // that it is, or is done for; or else the call, the run, or null
  const char *place;          // the backend of a kernel, or else the memory space
  const char *detail;         // of a kernel: its arguments
  const char *reason;         // of a fallback
  const struct stream *stream;
  bool is_within_kernel;
  uint64_t bytes;
  struct interval interval;
};

static inline bool is_recording(tn_runtime *runtime, unsigned recorders) {
  return load_relaxed(&runtime->recorders) & recorders;
}

static inline struct interval interval_retain(struct interval interval) {
  (void)timestamp_retain(interval.first);
  (void)timestamp_retain(interval.last);
  return interval;
}

static inline void interval_release(tn_runtime *runtime, const struct interval *interval) {
  timestamp_release(runtime, interval->first);
  timestamp_release(runtime, interval->last);
}

static inline bool interval_is_pending(const struct interval *interval) {
  return interval->first &&
         !(load_acquire(&interval->first->is_done) && load_acquire(&interval->last->is_done));
}

static inline bool interval_has_timestamps(const struct interval *interval) {
  return interval->first && !interval_is_pending(interval) && interval->first->is_valid &&
         interval->last->is_valid && interval->last->ns >= interval->first->ns;
}

#endif
