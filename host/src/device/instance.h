// Started backends, cached for as long as their plugin is loaded.
#ifndef DEVICE_INSTANCE_H
#define DEVICE_INSTANCE_H

#include "base/atom.h"
#include "base/module.h"

// A backend's definition, in this host's version of the structs. It lives as long as its module.
struct backend {
  tn_backend_def def;
  struct module *module;
  struct atom *name, *extends;
  uint32_t hook_first_revision; // its claim hook knows the ops whose first revision is at most this
  uint64_t serial;
};

// A backend that has been started, or has failed to start, on one device. A backend that extends
// another has that one's instance as its parent. The root of the chain owns the memory space.
//
// An instance holds its parent and its module. It is listed from its start until its code, or a
// parent's, is retired, so a failed start is not tried again. It is stopped when the last binding,
// buffer or attachment lets go of it.
struct instance {
  struct link link;
  struct deferred_ref ref;
  const struct backend *backend;
  struct instance *parent, *root;
  struct space *space; // the root's; null for host memory
  void *state;
  uint32_t device;
  bool needs_enter; // its callbacks need instance_enter
  bool serial;      // and take the root's serial_lock
  bool has_natives; // the application gave it some
  atomic_bool retired;
  tn_status status;         // of its start
  char description[512];    // or why it did not start
  _Atomic tn_status tested; // how its self-test went, or UNTESTED
  char doubt[256];          // why that failed
  pthread_mutex_t serial_lock;
};

struct native_entry {
  const struct atom *backend;
  tn_native native;
};

// A runtime's instances, each in one of the two lists. `all` is in the order of starting, so a
// parent comes before what extends it.
struct instances {
  pthread_mutex_t lock;
  pthread_mutex_t start_lock; // a slow start must not hold up lookups; guards `natives` too
  struct link all;
  struct link stopping; // retired, and still held
  VECTOR(struct native_entry) natives;
};

void instances_init(tn_runtime *runtime);
void instances_destroy(tn_runtime *runtime);
// Devices do not survive a fork: their threads and drivers stay with the parent.
void instances_after_fork(tn_runtime *runtime);

// Starts the backend, or recalls how that went. `parent` is the instance that it extends. The
// result is valid while the caller is a reader.
tn_status instance_get(const struct backend *backend, struct instance *parent, uint32_t device,
                       struct instance **out_instance);
// Runs the self-tests of a started instance and of those that it extends, or recalls how they went.
tn_status instance_self_test(struct instance *instance);
// The same without starting: null if it was never tried. Its start may have failed.
struct instance *instance_find(const struct backend *backend, const struct instance *parent,
                               uint32_t device);

// Walks the instances in the order of their start, holding each. Begin with null, and go on until
// null comes back.
struct instance *instance_next(tn_runtime *runtime, struct instance *previous);

// Takes out one instance whose code, or whose parent's, has been retired; the caller releases it.
struct instance *instance_take_retired(tn_runtime *runtime);

static inline void instance_release(struct instance *instance) {
  deferred_release(instance->backend->module->runtime, &instance->ref);
}

// `backend` is the root of its chain.
tn_status instances_set_native(const struct backend *backend, const char *kind, void *handle);
// What the backend, or else what it extends, answers.
void *instance_get_native(const struct instance *instance, const char *kind);
const void *instance_get_table(const struct instance *instance, const char *name, uint32_t version);

// The host table's functions for `start`.
void *host_get_parent_native(const tn_backend_start_call *start, const char *kind);
const void *host_get_parent_table(const tn_backend_start_call *start, const char *name,
                                  uint32_t version);

tn_backend_call instance_call(const struct instance *instance, void *stream);

// Bracket every callback of a backend, or of a kernel on it. Both accept null.
void instance_enter(struct instance *instance);
void instance_leave(struct instance *instance);

#endif
