// The registry: an immutable table of all catalogs, which is replaced whole on every change.
#ifndef REGISTRY_SNAPSHOT_H
#define REGISTRY_SNAPSHOT_H

#include "registry/catalog.h"

// A backend in one snapshot. Its chain is itself, the backend that it extends, and so on.
struct backend_slot {
  const struct backend *backend;
  const struct backend_slot *parent;
  const struct atom *missing; // something up its chain that is absent, or extends itself
  uint64_t chain_fingerprint; // changes when it, or anything that it extends, is replaced
  bool has_device;
  bool has_hook; // somewhere in its chain
  const struct yielder *yielders;
};

static inline bool has_trait(const struct backend_slot *slot, uint64_t trait) {
  return slot->backend->def.traits & trait;
}

// Why a kernel lies dormant.
enum dormancy { AWAKE, LACKS_OP, LACKS_BACKEND, IS_AHEAD, IS_FOR_OTHER_OP, IS_FOR_OTHER_BACKEND };

struct listed_kernel {
  const struct kernel *kernel;
  const struct backend_slot *backend; // null while the kernel lies dormant
  uint32_t revision;                  // the newest that it serves
  enum dormancy dormancy;
};

// A plugin whose definition of an op or a backend has given way to another.
struct yielder {
  const char *plugin;
  const struct yielder *next;
};

static inline bool has_yielded(const struct yielder *yielders, const struct module *module) {
  while (yielders && yielders->plugin != module->name) {
    yielders = yielders->next;
  }
  return yielders != NULL;
}

// All that one snapshot has under an op's name. The schema is null if only kernels have come.
struct op_slot {
  struct schema *schema;
  // By their backends' priority, and then in each backend's order of choice.
  struct listed_kernel *kernels;
  size_t kernel_count;
  const struct yielder *yielders;
  // It is a vendor's, with kernels on the oracle's backend alone: plain code, for any CPU backend.
  bool is_portable;
};

// All the ops, backends and kernels that are loaded at one moment. Only a fork changes it once it
// is published, so calls read it without a lock. A change builds a new one with a higher version,
// and the old one is freed when the calls that began with it have ended.
struct snapshot {
  struct deferred_ref ref;
  struct arena arena;
  uint64_t version;
  atomic_bool was_read;
  struct op_slot *ops; // by the index of the op's atom
  uint32_t op_count;
  struct schema **by_name; // an open hash table
  size_t name_mask;
  struct backend_slot *backends; // by falling priority
  size_t backend_count;
  struct schema *conversion; // an op that converts between types, or null
};

// Fails, naming both plugins, if an op or a backend is defined twice, and neither yields.
tn_status snapshot_build(tn_runtime *runtime, struct catalog *const *catalogs, size_t count,
                         struct snapshot **out_snapshot);
// The registry of a runtime that has nothing, which needs no memory.
struct snapshot *snapshot_empty(void);
void snapshot_free(struct snapshot *snapshot);
// Makes the current one count as changed. Only while the process has one thread.
void snapshot_renumber(tn_runtime *runtime);

// These two are empty too. The first is published in place of one that is still to be built, so
// that a burst of changes to a large registry builds it once. The second is what a reader gets if
// there is then no memory for that.
struct snapshot *snapshot_pending(void);
struct snapshot *snapshot_unavailable(void);

// Only a reader may use the result.
const struct snapshot *snapshot_current(tn_runtime *runtime);

static inline tn_status snapshot_status(const struct snapshot *snapshot) {
  return snapshot == snapshot_unavailable() ? out_of_memory() : TN_OK;
}

// It is none of the three that need no memory.
static inline bool snapshot_is_built(const struct snapshot *snapshot) {
  return snapshot->version != UINT64_MAX;
}

static inline const struct op_slot *snapshot_op(const struct snapshot *snapshot,
                                                const struct atom *op) {
  static const struct op_slot none = {0};
  return op && op->index < snapshot->op_count ? &snapshot->ops[op->index] : &none;
}

// These take no lock, and fail with the names that come near.
tn_status snapshot_require_op(const struct snapshot *snapshot, const char *name,
                              struct schema **out_schema);
// `name` may end with ":N".
tn_status snapshot_require_backend(const struct snapshot *snapshot, const char *name,
                                   const struct backend_slot **out_slot, uint32_t *out_device);

#endif
