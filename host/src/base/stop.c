// Cancellations and their deadlines.
#include "base/stop.h"

#include "base/platform.h"

struct tn_cancellation {
  atomic_uint refs;
  atomic_bool cancelled;
  uint64_t deadline; // the earliest of its own and its ancestors'
  tn_cancellation *parent;
  tn_runtime *runtime;
};

static tn_cancellation *retain(tn_cancellation *cancellation) {
  if (cancellation) {
    atomic_fetch_add(&cancellation->refs, 1);
  }
  return cancellation;
}

static tn_status require_of(const tn_runtime *runtime, const tn_cancellation *cancellation) {
  return !cancellation || cancellation->runtime == runtime
             ? TN_OK
             : invalid("the cancellation belongs to another runtime");
}

tn_status tn_cancellation_create(tn_runtime *runtime, tn_cancellation *parent, uint64_t timeout_ns,
                                 tn_cancellation **out_cancellation) {
  REQUIRE(runtime && out_cancellation);
  TN_TRY(require_of(runtime, parent));
  tn_cancellation *cancellation = NEW(runtime, tn_cancellation);
  if (!cancellation) {
    return out_of_memory();
  }
  atomic_init(&cancellation->refs, 1);
  if (__builtin_add_overflow(now_ns(runtime), timeout_ns, &cancellation->deadline)) {
    cancellation->deadline = TN_NO_TIMEOUT;
  }
  if (parent && parent->deadline < cancellation->deadline) {
    cancellation->deadline = parent->deadline;
  }
  cancellation->parent = retain(parent);
  cancellation->runtime = runtime_hold(runtime);
  *out_cancellation = cancellation;
  return TN_OK;
}

void tn_cancellation_cancel(tn_cancellation *cancellation) {
  if (cancellation) {
    atomic_store(&cancellation->cancelled, true);
  }
}

void tn_cancellation_release(tn_cancellation *cancellation) {
  while (cancellation && atomic_fetch_sub(&cancellation->refs, 1) == 1) {
    tn_cancellation *parent = cancellation->parent;
    tn_runtime *runtime = cancellation->runtime;
    DELETE(runtime, cancellation);
    runtime_drop(runtime);
    cancellation = parent;
  }
}

static tn_status status_of(const tn_cancellation *cancellation) {
  for (const tn_cancellation *level = cancellation; level; level = level->parent) {
    if (load_relaxed(&level->cancelled)) {
      return TN_CANCELLED;
    }
  }
  const bool is_late = cancellation && cancellation->deadline != TN_NO_TIMEOUT &&
                       now_ns(cancellation->runtime) >= cancellation->deadline;
  return is_late ? TN_TIMED_OUT : TN_OK;
}

bool stop_is_due(struct stop *stop, bool may_ask) {
  if (load_relaxed(&stop->status) != TN_OK) {
    return true;
  }
  tn_status status = status_of(stop->cancellation);
  if (status == TN_OK && may_ask && stop->is_interrupted && stop->is_interrupted(stop->data)) {
    status = TN_CANCELLED;
  }
  if (status != TN_OK) {
    store_relaxed(&stop->status, status);
  }
  return status != TN_OK;
}

tn_status stop_failure(const struct stop *stop) {
  return load_relaxed(&stop->status) == TN_TIMED_OUT ? fail(TN_TIMED_OUT, "its deadline has passed")
                                                     : fail(TN_CANCELLED, "it was cancelled");
}

tn_status stop_set_cancellation(struct stop *stop, const tn_runtime *runtime,
                                tn_cancellation *cancellation) {
  TN_TRY(require_of(runtime, cancellation));
  tn_cancellation *old = stop->cancellation;
  stop->cancellation = retain(cancellation);
  tn_cancellation_release(old);
  return TN_OK;
}
