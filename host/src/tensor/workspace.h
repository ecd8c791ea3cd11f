// The part of a context that tensors need: its pool, its streams, its scopes and working memory.
#ifndef TENSOR_WORKSPACE_H
#define TENSOR_WORKSPACE_H

#include "base/stop.h"
#include "device/buffer.h"
#include "tensor/pool.h"
#include "timing/timer.h"

// The stream belongs to the space, so an idle context keeps no plugin loaded. It may be touched
// only during a call that reached that space, or while its instance is held.
struct stream_slot {
  uint64_t space_serial;
  struct stream *stream;
  bool used; // in this call
};

struct bound_stream {
  const char *space; // by name, so that it carries over to a new generation
  tn_native native;
};

// Only the context's thread touches it. `temporaries` and `visited` are empty between outermost
// calls.
struct workspace {
  struct pool *pool;
  uint32_t scope_depth;
  bool has_call_cleanup; // workspace_end_call has something to do
  uint32_t copy_threads; // that a copy in host memory may use; 0 outside a call or a run
  struct stop stop;
  tn_runtime *runtime;
  uint64_t serial;
  tn_tensor *scoped; // newest first
  VECTOR(tn_tensor *) scope_marks;
  VECTOR(struct stream_slot) streams;
  VECTOR(struct bound_stream) bound;
  VECTOR(tn_tensor *) temporaries;  // that kernels made with no scope open
  VECTOR(struct storage *) visited; // storages whose owner may refill them after this call

  // While the context is observed: the innermost step, call or run, and how many kernels are
  // running.
  const tn_observation *observation;
  uint32_t running_kernels;
};

tn_status workspace_init(struct workspace *workspace, tn_runtime *runtime);
void workspace_destroy(struct workspace *workspace);

tn_status workspace_stream(struct workspace *workspace, struct space *space,
                           struct stream **out_stream);
tn_status workspace_bind_stream(struct workspace *workspace, struct space *space,
                                const tn_native *native);
// Ends an outermost call: sets its device work going, and drops the copies that may not be kept.
void workspace_end_call(struct workspace *workspace);
tn_status workspace_wait(struct workspace *workspace);

// Grow working memory that is kept between calls, if it is smaller than `bytes`.
tn_status reserve_host(struct workspace *workspace, struct storage **memory, uint64_t bytes);
// Gives it back between calls if it is large, so that an idle context keeps little.
void release_if_large(struct storage **memory);
// The caller holds the result while it uses it. One that is in use is left to its user.
tn_status reserve_device(struct stream *stream, enum reserve kind, uint64_t bytes,
                         struct buffer **out_buffer);

// A transfer or a copy, as work for whatever is in hand. `workspace` may be null.
static inline struct work copying_work(const struct workspace *workspace, uint32_t kind,
                                       const char *space, uint64_t bytes) {
  return (struct work){.kind = kind,
                       .step = workspace ? workspace->observation : NULL,
                       .place = space,
                       .is_within_kernel = workspace && workspace->running_kernels != 0,
                       .bytes = bytes};
}

tn_status scope_begin(struct workspace *workspace);
tn_status scope_keep(struct workspace *workspace, tn_tensor *tensor);
tn_status scope_end(struct workspace *workspace);

// Gives a new tensor to the open scope, if there is one.
static inline void scope_adopt(struct workspace *workspace, tn_tensor *tensor) {
  if (workspace->scope_depth != 0) {
    atomic_fetch_add(&tensor->refs, 1);
    tensor->listed = true;
    tensor->scope_depth = workspace->scope_depth;
    tensor->scope_next = workspace->scoped;
    workspace->scoped = tensor;
  }
}

#endif
