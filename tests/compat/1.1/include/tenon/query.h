// Queries about what a runtime has. A string that does not apply is empty, never null.
#ifndef TENON_QUERY_H
#define TENON_QUERY_H

#include <tenon/common.h>

enum {
  TN_PLUGIN_STATE_LOADED = 1,
  TN_PLUGIN_STATE_REFUSED = 2,
  TN_PLUGIN_STATE_SHADOWED = 3, // an earlier plugin has its name
  TN_PLUGIN_STATE_RETIRING = 4  // replaced or unloaded, but still held
};

typedef struct tn_plugin_info {
  uint32_t size;
  uint32_t state;
  const char *name;
  const char *version;
  const char *path;
  const char *reason;  // why it is refused or shadowed, or what still holds it
  uint64_t generation; // numbers the loads of a runtime; 0 if it was not loaded
  // Since 1.1.
  uint32_t is_isolated;
  int32_t worker; // the process id of an isolated plugin's worker; 0 while it has none
} tn_plugin_info;

// tn_plugin_info items: those loaded, those still held, and the files that were not loaded.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_plugins(tn_runtime *runtime, tn_list **out_list);

typedef struct tn_folder_info {
  uint32_t size;
  uint32_t flags; // none yet
  const char *path;
  const char *origin;  // "application", "TENON_PLUGIN_PATH", "bundled" or "local"
  const char *problem; // why it was not searched
} tn_folder_info;

// tn_folder_info items: the search path, in order.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_folders(tn_runtime *runtime, tn_list **out_list);

enum { TN_BACKEND_STATE_IDLE = 1, TN_BACKEND_STATE_STARTED = 2, TN_BACKEND_STATE_FAILED = 3 };

typedef struct tn_backend_info {
  uint32_t size;
  uint32_t state; // of its device 0
  const char *name;
  const char *doc;
  const char *plugin;
  const char *extends;
  const char *description; // from its `start`
  const char *reason;      // why it failed
  int32_t priority;
  uint32_t has_device; // it, or what it extends, has memory of its own
  uint32_t has_claim_hook;
  uint32_t padding;
  double tolerance;
  uint64_t traits; // since 1.1: the definition's
} tn_backend_info;

// tn_backend_info items, by falling priority. It starts none: to learn whether one is available,
// start it first.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_backends(tn_runtime *runtime, tn_list **out_list);

enum { TN_OP_INFO_DECOMPOSES = 1 << 0 }; // since 1.1: it has a decomposition

typedef struct tn_op_info {
  uint32_t size;
  uint32_t flags; // TN_OP_INFO_DECOMPOSES
  // Without its functions and `data`. Index its arrays with TN_ARRAY_AT.
  const tn_op_def *schema;
  const char *plugin;
  uint64_t generation;
} tn_op_info;

// tn_op_info items: all ops by name, or with `name` that op alone, which must exist.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_ops(tn_runtime *runtime, const char *name, tn_list **out_list);

typedef struct tn_kernel_info {
  uint32_t size;
  uint32_t flags; // the definition's
  const char *op;
  const char *backend;
  const char *name;
  const char *plugin;
  const tn_dtype *types; // as in the definition
  uint64_t generation;
  int32_t priority;
  uint32_t revision;
  const char *dormant;  // what it is waiting for
  const char *outdated; // since 1.1: which calls pass it by for its revision, and the cure
} tn_kernel_info;

// tn_kernel_info items: all kernels, or those that a backend has or inherits. By op, then backend,
// then order of choice.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_kernels(tn_runtime *runtime, const char *backend, tn_list **out_list);

typedef struct tn_flag_info {
  uint32_t size;
  uint32_t type;
  const char *name;
  const char *doc;
  const char *value;
  const char *origin;   // "api", "environment", "detected" or "default"
  const char *variable; // its name in the environment
  int64_t number;       // since 1.1: the value of an integer, or of a boolean as 0 or 1
} tn_flag_info;

// tn_flag_info items: the host's flags, then those of the plugins.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_flags(tn_runtime *runtime, tn_list **out_list);

#endif
