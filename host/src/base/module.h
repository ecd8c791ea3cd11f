// A piece of foreign code: one load of a plugin, or one registered kernel, op or hook. Whatever may
// call into it holds it, and it is stopped and unmapped when the last hold goes.
#ifndef BASE_MODULE_H
#define BASE_MODULE_H

#include "base/reclaim.h"

enum hold {
  HOLD_PREPARED,
  HOLD_BACKEND,
  HOLD_ATTACHMENT,
  HOLD_HOOK,
  HOLD_REGISTRATION,
  HOLD_KINDS
};

struct module {
  tn_host table;
  struct held held;
  tn_runtime *runtime;
  // What its callbacks get. A kernel that a plugin registered gets that plugin's.
  const tn_host *host;
  void *state;
  const char *name; // an atom's text
  uint64_t generation;
  atomic_bool retired; // no call can reach it any more
  atomic_uint holds[HOLD_KINDS];
};

static inline struct module *module_of(const tn_host *host) {
  return CONTAINER_OF(host, struct module, table);
}

static inline void module_hold(struct module *module, enum hold kind) {
  held_retain(&module->held);
  atomic_fetch_add(&module->holds[kind], 1);
}

static inline void module_drop(struct module *module, enum hold kind) {
  atomic_fetch_sub(&module->holds[kind], 1);
  held_release(module->runtime, &module->held);
}

#endif
