// A piece of plugin code, as the layers beneath the runtime see it.
#ifndef BASE_MODULE_H
#define BASE_MODULE_H

#include "base/reclaim.h"

enum hold {
  HOLD_PREPARED,
  HOLD_BACKEND,
  HOLD_ATTACHMENT,
  HOLD_HOOK,
  HOLD_REGISTRATION,
  HOLD_REPLACEMENT,
  HOLD_KINDS
};

// One load of a plugin, or one kernel, op or hook that was registered by itself. It is the first
// member of a generation (runtime/generation.h), which the lower layers cannot include.
//
// Whatever may call into its code outside a call holds it, with module_hold. The code is stopped
// and unmapped when the last hold goes, which is only ever after it is retired.
struct module {
  tn_host table; // its address tells which module a host function was called by
  struct deferred_ref ref;
  tn_runtime *runtime;
  // What its callbacks get. A kernel that a plugin registered gets that plugin's.
  const tn_host *host;
  void *state;
  const struct image *image;     // a plugin's file; null for what is linked in, or registered
  const char *name;              // an atom's text
  uint64_t load_number;          // the public "generation": from 1, and 0 for the application
  atomic_bool removed;           // it is out of the registry
  atomic_bool retired;           // no call can reach it any more
  atomic_uint holds[HOLD_KINDS]; // by kind, to tell users what keeps a plugin loaded
};

static inline struct module *module_of(const tn_host *host) {
  return CONTAINER_OF(host, struct module, table);
}

static inline void module_hold(struct module *module, enum hold kind) {
  deferred_retain(&module->ref);
  atomic_fetch_add(&module->holds[kind], 1);
}

static inline void module_drop(struct module *module, enum hold kind) {
  assert(atomic_load(&module->holds[kind]) != 0);
  atomic_fetch_sub(&module->holds[kind], 1);
  deferred_release(module->runtime, &module->ref);
}

#endif
