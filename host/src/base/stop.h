// Whether the call in progress should stop: it is cancelled, late or interrupted.
#ifndef BASE_STOP_H
#define BASE_STOP_H

#include "base/core.h"

#include <tenon/cancel.h>

// A context's. Only its thread changes it, and never while a kernel's helpers run, except `status`.
struct stop {
  tn_cancellation *cancellation;
  // Once a check has said to stop, why. It holds until the outermost call ends, so a kernel that
  // has left its work undone can never succeed.
  _Atomic tn_status status;
  int32_t (*is_interrupted)(void *data);
  void *data;
};

static inline bool stop_is_possible(const struct stop *stop) {
  return stop->cancellation || stop->is_interrupted;
}

// On any thread. Only the context's own `may_ask` the application.
bool stop_is_due(struct stop *stop, bool may_ask);
// The failure of a call for which it was.
tn_status stop_failure(const struct stop *stop);

static inline tn_status stop_check(struct stop *stop, bool may_ask) {
  return UNLIKELY(stop_is_possible(stop)) && stop_is_due(stop, may_ask) ? stop_failure(stop)
                                                                        : TN_OK;
}

tn_status stop_set_cancellation(struct stop *stop, const tn_runtime *runtime,
                                tn_cancellation *cancellation);

#endif
