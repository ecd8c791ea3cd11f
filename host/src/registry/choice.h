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
// Its device 0, for someone who did not name it. So it must also pass its self-test.
tn_status backend_start_unnamed(const struct backend_slot *slot, struct instance **out_instance);
// The backend of that name, or with null the first by priority that starts.
tn_status target_resolve(const struct snapshot *snapshot, const char *name, struct target *target);

#define NO_OWN_KERNEL "the chosen backend has no kernel for it"
#define ONLY_BY_NAME "it serves only those who name it"

struct candidate {
  const struct kernel *kernel;
  const struct backend_slot *backend;
  uint32_t revision; // the newest that it serves
  uint32_t flags;    // TN_CANDIDATE_INHERITED or TN_CANDIDATE_FALLBACK
  bool is_foreign;   // it is not of the target's chain; that is fallback, unless its op is portable
  bool is_oracle;
  bool is_last_resort; // a foreign oracle, or a device for a target in host memory
};

// The turns of the backends outside the target's chain.
enum foreign_turn {
  TURN_OF_ORACLES, // only when folding: no third backend decides a constant that an oracle can
  TURN_OF_OTHERS,
  TURN_OF_DEVICES // for a target in host memory
};

// Walks the target's kernels, then those that it inherits, then the other backends'. Whoever chose
// a CPU backend does not want its gaps to start a device and cost two copies, so devices come last.
struct choice {
  const struct op_slot *op;
  const struct backend_slot *target;
  const struct backend_slot *level; // whose turn it is; null once it has come to the other backends
  enum foreign_turn turn;           // from then on
  bool folds;
  size_t next;
};

static inline struct choice choice_begin_for(const struct op_slot *op,
                                             const struct backend_slot *target, bool folds) {
  return (struct choice){.op = op,
                         .target = target,
                         .level = target,
                         .turn = folds ? TURN_OF_ORACLES : TURN_OF_OTHERS,
                         .folds = folds};
}

static inline struct choice choice_begin(const struct op_slot *op,
                                         const struct backend_slot *target) {
  return choice_begin_for(op, target, false);
}

bool choice_next(struct choice *choice, struct candidate *candidate);

// `dtype` is the first input's, or 0 without one.
bool kernel_takes_type(const struct kernel *kernel, tn_dtype dtype);

static inline bool candidate_fits(const struct candidate *candidate, tn_dtype dtype,
                                  uint32_t revision) {
  return revision <= candidate->revision && kernel_takes_type(candidate->kernel, dtype);
}

// The first that would be asked for a call of that type and revision.
bool choice_first(const struct op_slot *op, const struct backend_slot *target, tn_dtype dtype,
                  uint32_t revision, struct candidate *out_candidate);

bool is_in_chain(const struct backend_slot *chain, const struct backend_slot *slot);

// Folds a candidate into a fingerprint: a hash that changes whenever asking it might go otherwise.
static inline uint64_t candidate_fingerprint(uint64_t fingerprint,
                                             const struct candidate *candidate) {
  return hash_mix(hash_mix(hash_mix(fingerprint, candidate->kernel->serial),
                           candidate->backend->chain_fingerprint),
                  candidate->flags);
}

// Ops that a decision looked at, each once. The arena's failure is its own.
struct op_set {
  const struct atom **items;
  size_t count, capacity;
};

void op_set_add(struct arena *arena, struct op_set *set, const struct atom *op);
void op_set_merge(struct arena *arena, struct op_set *set, const struct op_set *more);

// Of the target, and of those ops' schemas and kernels.
uint64_t op_set_fingerprint(const struct snapshot *snapshot, const struct backend_slot *target,
                            const struct op_set *set);

#endif
