// What a plugin file offers: its ELF note, its entry symbol and its manifest.
#ifndef TENON_ABI_MANIFEST_H
#define TENON_ABI_MANIFEST_H

#include <tenon/abi/backend.h>
#include <tenon/abi/op.h>
#include <tenon/abi/tracker.h>

// The note is read without running any of the plugin's code. Its description is a run of
// "key=value" strings, each ended by a NUL. Unknown keys are ignored.
//   name       the plugin's: letters, digits, '_' and '-'
//   version    the plugin's, in any form
//   abi        "MAJOR.MINOR" of the headers that it was built with
//   needs_abi  the oldest host that it works in; defaults to "MAJOR.0"
//   cpu        the features that it needs, as /proc/cpuinfo names them, between spaces or commas
//   yields     since ABI 1.1. With "1", it stands by while another plugin of its name is loaded.
#define TN_NOTE_SECTION ".note.tenon"
#define TN_NOTE_OWNER "Tenon"
#define TN_NOTE_TYPE 1

#define TN_ENTRY_SYMBOL "tn_plugin_entry"
#define TN_ENTRY_VERSION "TENON_PLUGIN_1"

enum { TN_FLAG_BOOL = 1, TN_FLAG_INT = 2, TN_FLAG_STRING = 3 };

// The host's namespaces are refused: call, cpu, graph, loader, memory, plugin and tenon.
typedef struct tn_flag_def {
  uint32_t size;
  uint32_t type;
  const char *name; // "<the plugin or one of its backends>.<name>"
  const char *doc;
  const char *value; // the default, as a user would type it
  int64_t min;       // an integer's range, unless both are 0
  int64_t max;
} tn_flag_def;

// The argument of a plugin's `start` and `stop`: its first and its last callback in a runtime.
typedef struct tn_plugin_call {
  uint32_t size;
  uint32_t flags; // none yet
  const tn_host *host;
  void *plugin_state; // written by `start`; `stop` frees it
} tn_plugin_call;

enum { TN_PLUGIN_NO_UNMAP = 1 << 0 }; // its code stays mapped after it is unloaded

// Every list may be empty. A kernel may name an op or a backend of another plugin, and lies dormant
// while that is absent. All of it must stay valid while the plugin is loaded.
typedef struct tn_manifest {
  uint32_t size;
  uint32_t flags;
  const char *name; // as in the note
  const char *version;
  const tn_op_def *ops;
  const tn_backend_def *backends;
  const tn_kernel_def *kernels;
  const tn_flag_def *flag_defs;
  uint32_t op_count;
  uint32_t backend_count;
  uint32_t kernel_count;
  uint32_t flag_count;
  // Optional, ended by null: manifests whose four lists add to these, so that a large plugin can
  // keep each family of kernels in its own file. Their other fields are not read.
  const struct tn_manifest *const *parts;
  const tn_tracker_hook *tracker_hook;
  // Optional. Makes the plugin's state, one for each runtime: never keep it in a static. Leave
  // devices to the backend's `start`.
  tn_status (*start)(tn_plugin_call *call);
  void (*stop)(const tn_plugin_call *call);
  // Since ABI 1.1, and optional: hands state over in a replacement or a rollback, while calls wait.
  // The outgoing build saves it, and must be able to serve on. The host frees `*out_data`, which
  // comes from `allocate`. The incoming build restores it after its `start`, before any call.
  // Either refuses the replacement by failing. The bytes are the plugin's own: version them.
  tn_status (*save_state)(const tn_plugin_call *call, void **out_data, uint64_t *out_size);
  tn_status (*restore_state)(const tn_plugin_call *call, const void *data, uint64_t size);
} tn_manifest;

// The type of `tn_plugin_entry`, which is called once for each load. The manifest stays the
// plugin's. To refuse a host, call its `fail` and return null.
typedef const tn_manifest *(*tn_entry_fn)(const tn_host *host);

#endif
