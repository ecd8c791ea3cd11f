// A context, and what it does on entering and leaving a call.
#ifndef CALL_CONTEXT_H
#define CALL_CONTEXT_H

#include "base/float_mode.h"
#include "registry/choice.h"
#include "tensor/tensor.h"

enum { MAX_NESTING = 16, CACHE_BUCKETS = 1024 };

// All about a call's kernel choice that is not in its arguments.
struct setting {
  const struct atom *backend; // null for the default
  uint32_t threads;
  uint16_t fallback;
  uint16_t folding; // for a constant or a conversion: any kernel in host memory will do, and none
                    // counts as fallback
};

static inline bool same_setting(const struct setting *a, const struct setting *b) {
  return memcmp(a, b, sizeof *a) == 0;
}

// The context's own prepared calls, by hash. A clock hand picks the one to evict.
struct cache {
  struct binding **buckets;
  VECTOR(struct binding *) ring;
  size_t hand, limit;
};

enum phase { PHASE_RUN, PHASE_INFER, PHASE_BUILD, PHASE_QUERY, PHASE_PREPARE, PHASE_DESTROY };

// What the host knows of a plugin's callback in progress. The host functions that take a tn_call
// find their way back through it.
struct frame {
  tn_call call; // its `frame` points back here
  tn_context *context;
  struct signature *signature; // a binding's, except in a schema's functions
  struct execution *execution; // null on the fast path
  enum phase phase;
};

// One thread's state for making calls. Only that thread touches it, apart from `reader`.
//
// It is "inside a call" from context_enter or context_begin until the matching leave or end. For
// that time `snapshot` and every current binding stay valid. A kernel may call ops in turn, which
// nest. Between calls a context holds no plugin loaded.
struct tn_context {
  struct reader reader;
  tn_runtime *runtime;
  // What is prepared for this version or a later one may take the fast path. Nothing may while
  // the context is observed.
  uint64_t fast_version;
  struct setting setting;
  struct cache cache;
  bool has_cleanup; // there is more to do on leaving than to clear the reader's mark
  bool observed;    // a hook, an observer, a trace or a profile is listening
  bool only_asks;   // it is giving advice, so what it binds will not run
  uint32_t nesting;
  uint32_t nested_calls; // so far
  uint32_t plan_depth;   // plans being made or run within another call or plan
  uint32_t float_mode;   // the caller's, during a call on the general path
  struct workspace workspace;

  const struct snapshot *snapshot; // during a call
  struct frame *frame;             // of the kernel that has its stream and backend locked, or null
  struct storage *scratch[MAX_NESTING + 1]; // by depth of nesting
  uint32_t deepest_scratch;
  struct frame *suspended[MAX_NESTING];
  struct storage *tensor_arena; // for the intermediate values of plans, in host memory
  const struct site *site;      // see observers.h

  // The fast path never nests, so it has one frame, which it fills only when the binding changes.
  uint64_t fast_serial;
  struct frame fast_frame;
};

// Whether this thread is inside a call of the context.
static inline bool context_is_ours(const tn_context *context) {
  return load_relaxed(&context->reader.thread) == this_thread();
}

// The backend that a setting names, or the default, started. Only inside a call.
static inline tn_status context_target(const tn_context *context, const struct setting *setting,
                                       struct target *target) {
  assert(context_is_ours(context));
  return target_resolve(context->snapshot, setting->backend ? setting->backend->text : NULL,
                        target);
}

void context_refresh(tn_context *context);
void context_clean_up_and_leave(tn_context *context);

static inline bool context_is_idle(const tn_context *context) {
  return load_relaxed(&context->reader.thread) == 0;
}

// The general path takes a call that is beneath a kernel, may be cancelled, or must change the
// floating-point mode.
ALWAYS_INLINE bool context_may_go_fast(const tn_context *context) {
  return context_is_idle(context) && !context->workspace.stop.cancellation &&
         float_mode_is_default();
}

// On an idle context. The fast path needs no more; context_begin adds what the rest does.
ALWAYS_INLINE void context_enter(tn_context *context) {
  if (UNLIKELY(!reader_enter(context->runtime, &context->reader))) {
    context_refresh(context);
  }
}

ALWAYS_INLINE void context_leave(tn_context *context) {
  if (UNLIKELY(context->has_cleanup)) {
    context_clean_up_and_leave(context);
  } else {
    reader_leave(&context->reader);
  }
}

// For all else. These nest beneath a kernel. context_end passes `status` on.
tn_status context_begin(tn_context *context);
tn_status context_end(tn_context *context, tn_status status);

// The memory space of a backend by name; null for host memory, and for no name.
tn_status context_space(tn_context *context, const char *backend, struct space **out_space);

#endif
