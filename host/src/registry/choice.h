// Which backend a call goes to, and the order in which kernels are asked.
#ifndef REGISTRY_CHOICE_H
#define REGISTRY_CHOICE_H

#include "registry/snapshot.h"

#include <tenon/call.h>

// A started backend.
struct target {
  const struct backend_slot *slot;
  struct instance *instance;
};

// Starts a backend and all that it extends.
tn_status backend_start(const struct backend_slot *slot, uint32_t device,
                        struct instance **out_instance);
// The backend of that name, or with null the first by priority that starts.
tn_status target_resolve(const struct snapshot *snapshot, const char *name, struct target *target);

#define NO_OWN_KERNEL "the chosen backend has no kernel for it"

struct candidate {
  const struct kernel *kernel;
  const struct backend_slot *backend;
  uint32_t flags; // TN_CANDIDATE_INHERITED or TN_CANDIDATE_FALLBACK
};

// Walks the target's kernels, then those that it inherits, then the other backends'. Whoever chose
// a CPU backend does not want its gaps to start a device and cost two copies, so devices come last.
struct choice {
  const struct op_slot *op;
  const struct backend_slot *target;
  const struct backend_slot *level; // whose turn it is; null once it has come to the other backends
  bool leaves_host;                 // the last turn: devices, for a target in host memory
  size_t next;
};

static inline struct choice choice_begin(const struct op_slot *op,
                                         const struct backend_slot *target) {
  return (struct choice){.op = op, .target = target, .level = target};
}

bool choice_next(struct choice *choice, struct candidate *candidate);

// `dtype` is the first input's, or 0 without one.
bool kernel_takes_type(const struct kernel *kernel, tn_dtype dtype);

static inline bool kernel_fits(const struct kernel *kernel, tn_dtype dtype, uint32_t revision) {
  return revision <= kernel->def.revision && kernel_takes_type(kernel, dtype);
}

// Folds a candidate into a fingerprint: a hash that changes whenever asking it might go otherwise.
static inline uint64_t candidate_fingerprint(uint64_t fingerprint,
                                             const struct candidate *candidate) {
  return hash_mix(hash_mix(hash_mix(fingerprint, candidate->kernel->serial),
                           candidate->backend->chain_fingerprint),
                  candidate->flags);
}

#endif
