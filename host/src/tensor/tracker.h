// What the tensors of one runtime share: the pools, the storages that are more than plain host
// memory, and the hooks.
#ifndef TENSOR_TRACKER_H
#define TENSOR_TRACKER_H

#include "device/space.h"
#include "tensor/pool.h"
#include "tensor/spares.h"

// It lives as long as its module.
struct hook {
  struct link link;
  tn_tracker_hook def;
  struct module *module;
  struct atom *const *backends; // the plugin's
  size_t backend_count;
  bool hears_host; // it is for all storage, or for a backend that may compute in host memory
  uint64_t serial;
};

// Knows every pool and every residency of a runtime, so that figures can be summed, and a device
// emptied, without the calls doing any bookkeeping. The lock guards the three lists, and all
// attachments.
struct tracker {
  pthread_mutex_t lock; // taken last of all
  struct link pools, residencies, hooks;
  size_t residency_count;
  uint64_t past_peak, attachments, walks;
  struct attachment **attachment_buckets; // by the hash of their storage and key
  size_t attachment_bucket_count;
  struct plugin_hold *spare_holds;
  _Atomic uint64_t peak_sum; // the open pools' peaks, and what the closed ones still have
  _Atomic uint64_t next_id;
  struct traffic traffic; // the host's
  struct free_list spare_residencies;
  struct spares spares;
  atomic_uint workspaces;

  pthread_mutex_t walk_lock; // one walk of the residencies at a time

  // Host copies of what was made on a device. A reader need not have a context.
  pthread_mutex_t shared_lock;
  struct pool shared;
};

void tracker_init(tn_runtime *runtime);
void tracker_destroy(tn_runtime *runtime);
// Needs the lock.
uint64_t tracker_peak(struct tracker *tracker);

// Visits every block of every pool. Needs the lock.
void tracker_visit(struct tracker *tracker, void (*visit)(struct block *block, void *data),
                   void *data);

// Takes one hook out and puts another in, as one step. Either may be null.
void hooks_swap(tn_runtime *runtime, struct hook *old, struct hook *new);

// A hook that is only for its own devices costs nothing to what never leaves the host.
static inline bool host_has_listeners(tn_runtime *runtime) {
  return load_relaxed(&runtime->host_hook_count) != 0;
}

static inline const char *space_name(const struct space *space) {
  return space ? space->name : "host";
}

// Tells the hooks. The caller holds no lock.
void hooks_notify(struct storage *storage, uint32_t kind, const char *space, const char *source);

#endif
