// The core of a runtime: what all layers share, and a pointer to each layer's state.
#ifndef BASE_CORE_H
#define BASE_CORE_H

#include "base/error.h"
#include "base/ring.h"

#include <tenon/runtime.h>

// The core of a runtime. It is made once, with every layer's state, and those pointers never
// change.
//
// tn_runtime_release only marks it released and unloads the plugins. The struct itself is counted,
// and goes with the last context, graph or tensor that came from it.
struct tn_runtime { // NOLINT(clang-analyzer-optin.performance.Padding): see the cache line
  // Warm calls read this cache line, so it holds nothing that is often written.
  _Atomic uint64_t epoch;
  _Atomic(struct snapshot *) snapshot;
  atomic_uint hook_count;
  atomic_uint host_hook_count; // of those, the ones that may hear of plain host memory
  atomic_uint observer_count;
  atomic_uint recorders; // see timing/work.h

  // Contexts, graphs, pools and loaded code each hold the runtime, so it outlives its release.
  _Alignas(CACHE_LINE) atomic_uint refs;
  atomic_bool released;
  void (*destroy)(tn_runtime *runtime);
  struct snapshot *(*build_snapshot)(tn_runtime *runtime); // see snapshot_current
  const struct decomposer *decomposer;                     // see call/binding.h
  tn_platform platform;
  _Atomic uint64_t serial;
  _Atomic uint64_t prepares, plans, backend_starts;
  _Atomic uint64_t worker_restarts, promotions, rejections;
  _Atomic uint64_t host_detours; // copies within a device that went through the host
  uint32_t omp_threads;        // OMP_NUM_THREADS as the runtime began, or after a fork; 0 if unset
  atomic_uint core_count;      // 0 until it is first needed
  _Atomic uint64_t capture_id; // of the observer that the flag call.capture has started, or 0

  struct atoms *atoms;
  struct flags *flags;
  struct reclaim *reclaim;
  struct ledger *ledger;
  struct trace *trace;
  struct profile *profile;
  struct observers *observers;
  struct instances *instances;
  struct tracker *tracker;
  struct bindings *bindings;
  struct graphs *graphs;
  struct plugins *plugins;
};

static inline tn_runtime *runtime_hold(tn_runtime *runtime) {
  atomic_fetch_add(&runtime->refs, 1);
  return runtime;
}

static inline void runtime_drop(tn_runtime *runtime) {
  if (atomic_fetch_sub(&runtime->refs, 1) == 1) {
    runtime->destroy(runtime);
  }
}

// A nonzero number that this runtime has not given out before.
static inline uint64_t next_serial(tn_runtime *runtime) {
  return atomic_fetch_add(&runtime->serial, 1) + 1;
}

static inline tn_status require_open(tn_runtime *runtime) {
  return load_acquire(&runtime->released) ? fail(TN_WRONG_STATE, "the runtime has been released")
                                          : TN_OK;
}

#endif
