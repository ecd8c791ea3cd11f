// One load of a plugin, or one kernel, op or hook that was registered by itself.
#ifndef RUNTIME_GENERATION_H
#define RUNTIME_GENERATION_H

#include "base/ledger.h"
#include "call/observers.h"
#include "isolation/proxy.h"
#include "loader/mapping.h"
#include "registry/snapshot.h"
#include "tensor/tracker.h"

// All that the runtime knows of a module: its file, manifest and catalog. Replacing a plugin makes
// a new generation, so for a while two of one name exist. A generation goes through these states,
// in order:
//
//   started     its code runs, but no call can find it
//   published   it is in the registry
//   removed     it is out of the registry, but calls in flight may still use it
//   retired     no call uses it, and all that was prepared with it is destroyed
//
// It is then stopped and unmapped, when the last hold on its module goes. Code that cannot safely
// be unmapped stays, as a remnant. One that fails to load is removed without being published.
struct generation {
  struct module module;
  struct link link; // among the active or the retiring
  struct arena arena;
  struct catalog catalog;
  struct hook hook; // if it has a `notify`
  bool published, hooked, declared_flags;
  struct deferred_ref retirement; // queues generation_retire, where nobody may wait for calls
  struct generation *next_removed;

  // Of a plugin.
  struct image image; // one that is linked in has only an entry
  tn_manifest manifest;
  struct proxy *proxy; // if it is isolated
  bool started, stopped;
  bool yields; // its note says so
  struct code_range code;
  int64_t charged;       // to the ledger, for its copies
  struct image previous; // for rollback, if it has an entry or a descriptor

  // Of a registration.
  uint64_t id;
  struct generation *parent; // null for the application's
  void (*release)(void *data);
  void *release_data;
  struct observer observer; // if it has a `module`
};

// A file that was found, and not loaded.
struct record {
  struct link link;
  struct arena arena;
  uint32_t state;
  const char *path, *name, *version, *reason;
};

struct folder {
  const char *path, *origin, *problem;
};

// A runtime's generations. At most one plugin of a name is in service; one that yields may stand
// by beside it. The published snapshot has the catalogs of the active ones, except those that stand
// by, and what a plugin that is still loading has registered.
struct plugins {
  // Held to change the registry, and never while waiting for calls or running a plugin's code.
  pthread_mutex_t lock;
  struct link active, retiring, remnants, records, trials;
  size_t remnant_count, record_count;
  size_t definitions; // ops, backends and kernels of the published generations
  size_t duplicates;  // names that those define more than once, while a plugin is being loaded
  uint64_t loads;
  _Atomic uint64_t changes; // that have been published
  struct arena arena;
  VECTOR(struct folder) folders;
};

static inline bool is_plugin(const struct generation *generation) {
  return generation->id == 0;
}

static inline struct generation *generation_of(const tn_host *host) {
  return CONTAINER_OF(module_of(host), struct generation, module);
}

tn_status generation_create(tn_runtime *runtime, struct generation **out_generation);
// Calls a plugin's entry, reads its manifest, declares its flags and starts it.
tn_status generation_start(struct generation *generation);
tn_status generation_set_hook(struct generation *generation, const tn_tracker_hook *hook);
// Takes apart all that depends on its code. No call can reach it any more.
void generation_retire(struct generation *generation);

// Calls its `stop`, once. It is retired, and nothing holds it but the caller.
void generation_stop(struct generation *generation);

// A plugin's state on its way to another generation.
struct handover {
  bool is_there;
  void *data;
  uint64_t size;
};

// Each does nothing for a plugin that has no such function. Free a handover even after a failure.
tn_status generation_save(const struct generation *generation, struct handover *out_handover);
tn_status generation_restore(const struct generation *generation, const struct handover *handover);
void handover_free(tn_runtime *runtime, struct handover *handover);

void host_table_init(tn_host *table);
extern const tn_registry_table registry_table;

#endif
