// What one module offers: its manifest, checked and copied into this host's version of the structs.
#ifndef REGISTRY_CATALOG_H
#define REGISTRY_CATALOG_H

#include "base/flags.h"
#include "device/instance.h"

enum { LONGEST_LIST = 1 << 28 }; // of an attribute

// An op's definition. Only `used` changes once it is published.
struct schema {
  tn_op_def def;
  const tn_attr *const *defaults; // one for each attribute; null where it has none
  struct module *module;
  struct atom *name;
  uint64_t serial; // new with each load
  // Kept by a replacement that changes nothing for existing calls, so their prepared kernels stay.
  uint64_t compatibility_id;
  bool reads_values, writes_inputs;
  atomic_bool used;
};

static inline bool has_effects(const struct schema *schema) {
  return (schema->def.flags & TN_OP_IMPURE) || schema->writes_inputs;
}

// `types` is ended by 0, or null for all.
static inline bool types_include(const tn_dtype *types, tn_dtype dtype) {
  while (types && *types && *types != dtype) {
    types++;
  }
  return !types || *types;
}

// `choices` are between bars, or null for all.
static inline bool choices_include(const char *choices, const char *value, size_t length) {
  for (const char *choice = choices; choice; choice++) {
    const size_t span = strcspn(choice, "|");
    if (span == length && strncmp(choice, value, length) == 0) {
      return true;
    }
    choice += span;
    if (!*choice) {
      return false;
    }
  }
  return true;
}

// Whether the port or the attribute takes it, in any revision. Raises `*revision` to the one that
// added it.
bool port_takes(const tn_port *port, tn_dtype dtype, uint32_t *revision);
bool attr_offers(const tn_attr_def *attr, const char *choice, size_t length, uint32_t *revision);

// A definition's size tells which headers it was built with, and so which standard ops its author
// could know: those whose first revision is at most this.
static inline uint32_t known_first_revision(uint32_t size, size_t size_in_abi_1_0) {
  return size > size_in_abi_1_0;
}

// The newest revision of the op that a kernel or a claim hook serves, if it states `stated`.
static inline uint32_t served_revision(const struct schema *schema, uint32_t stated,
                                       uint32_t known_first) {
  const uint32_t first = schema->def.first_revision;
  return first <= known_first && first > stated ? first : stated;
}

// One implementation of an op. It names its op and its backend, and neither need be loaded.
struct kernel {
  tn_kernel_def def;
  struct module *module;
  struct atom *op, *backend;
  uint32_t known_first_revision; // as `known_first_revision` below gives it
  uint64_t serial;
  int64_t order; // among one plugin's of the same priority, the lowest wins
};

// A module's definitions. They are valid until the module is destroyed, so whoever keeps a pointer
// to one must be inside a call, or hold the module.
struct catalog {
  struct schema *schemas;
  struct backend *backends;
  struct kernel *kernels;
  struct flag_declaration *flags;
  size_t schema_count, backend_count, kernel_count, flag_count;
};

// `manifest` is in this host's version of the struct. The catalog lives in `arena`.
tn_status catalog_read(struct catalog *catalog, struct arena *arena, struct module *module,
                       const tn_manifest *manifest);

tn_status schema_read(struct schema *schema, struct arena *arena, struct module *module,
                      const tn_op_def *def);
// A deep copy without its functions and `data`.
const tn_op_def *schema_copy(struct arena *arena, const tn_op_def *def);

// Lets `next`'s schemas take over from `previous`'s. Fails if one that `in_use` says is needed
// changes its meaning. Going back, a schema may lose what a revision added, or go altogether.
tn_status catalog_inherit_schemas(struct catalog *next, const struct catalog *previous,
                                  bool going_back,
                                  bool (*in_use)(const struct schema *schema, void *data),
                                  void *data);

// Names are short, and of letters, digits and the characters in `extra`.
tn_status check_name(const char *what, const char *name, const char *extra);

#endif
