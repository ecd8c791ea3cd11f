// Loading, replacing and unloading plugins, and registering single kernels and ops.
//
// All of it works at any time and from any thread. A change is one step: it happens wholly or not
// at all, and every call that begins after it returns sees it. One that removes code waits for the
// calls in flight and retires it. That is left for later if the change is made from inside a call,
// or if a call outlasts the flag loader.drain_timeout_ms. The application's own code is waited for
// without limit, unless it was registered with a `release`.
#ifndef TENON_PLUGINS_H
#define TENON_PLUGINS_H

#include <tenon/trial.h>

// Loads a file. If those bytes are loaded already, nothing happens; if another plugin has its name,
// that is a conflict.
// Ownership: the runtime keeps the plugin. Threads: any; see above.
TN_API tn_status tn_plugin_load(tn_runtime *runtime, const char *path);

// The same from a file that is already open, such as a memfd. `path` names it in messages, and its
// folder is the plugin's $ORIGIN.
// Ownership: copies the file; the descriptor stays the caller's. Threads: any; see above.
TN_API tn_status tn_plugin_load_descriptor(tn_runtime *runtime, int descriptor, const char *path);

// Registers a plugin that is linked into the program.
// Ownership: its code and its manifest must last until its `stop` has returned and it can no longer
// be rolled back to, which is at the latest when the runtime and all that came from it are
// released.
// Threads: any; see above.
TN_API tn_status tn_plugin_load_static(tn_runtime *runtime, tn_entry_fn entry);

// Loads a file in place of the plugin of the same name, if there is one. On failure that serves on.
// Ownership: the runtime keeps the plugin, and a copy of the one before. Threads: any; see above.
TN_API tn_status tn_plugin_replace(tn_runtime *runtime, const char *path);

// The same from a file that is already open, as in tn_plugin_load_descriptor. Since 1.1.
// Ownership: copies the file; the descriptor stays the caller's. Threads: any; see above.
TN_API tn_status tn_plugin_replace_descriptor(tn_runtime *runtime, int descriptor,
                                              const char *path);

// As tn_plugin_replace, but it runs in a worker process, and its code is never mapped into this
// one. If the worker crashes, is killed or hangs, the calls in flight fail with TN_WORKER_LOST, and
// the next one starts another. What replaces an isolated plugin is isolated too. If that file is
// isolated already, nothing happens. A backend with device memory of its own is refused. Since 1.1.
// Ownership: as in tn_plugin_replace. Threads: any; see above.
TN_API tn_status tn_plugin_isolate(tn_runtime *runtime, const char *path);

// Goes back to what the last replacement replaced, even if its file is gone.
// Ownership: the runtime keeps the plugin. Threads: any; see above.
TN_API tn_status tn_plugin_rollback(tn_runtime *runtime, const char *name);

// Removes a plugin. Tensors that live on its devices move to the host.
// Ownership: ends what was borrowed from its backends: native objects and tables.
// Threads: any; see above.
TN_API tn_status tn_plugin_unload(tn_runtime *runtime, const char *name);

// Adds one kernel of the application's, which wins ties of priority. `out_id` may be null.
// Ownership: copies the definition. `release` is optional, and gets its `data` once its functions
// have been called for the last time, on any thread; on failure it does not run.
// Threads: any; see above.
TN_API tn_status tn_register_kernel(tn_runtime *runtime, const tn_kernel_def *kernel,
                                    void (*release)(void *data), uint64_t *out_id);

// Adds one op of the application's. `out_id` may be null.
// Ownership: as in tn_register_kernel. Threads: any; see above.
TN_API tn_status tn_register_op(tn_runtime *runtime, const tn_op_def *op,
                                void (*release)(void *data), uint64_t *out_id);

// Removes a kernel, an op, a hook or an observer. What a kernel hid is chosen again.
// Ownership: its `release` runs, once the calls in flight have ended. Threads: any; see above.
TN_API tn_status tn_unregister(tn_runtime *runtime, uint64_t id);

// What a plugin's file says of itself. Lists hold strings, and are ended by null.
typedef struct tn_file_info {
  uint32_t size;
  uint32_t flags; // none yet
  const char *name;
  const char *version;
  const char *abi;
  const char *needs_abi;
  const char *cpu;
  const char *machine;        // the architecture
  const char *entry_version;  // the entry symbol's version node; empty if it has none
  const char *run_path;       // empty if it has none
  const char *glibc;          // the newest version of glibc's symbols that it needs; may be empty
  const char *problem;        // why this host would refuse it unopened; empty if it would not
  const char *const *note;    // every "key=value" of the note
  const char *const *needed;  // the libraries that it links
  const char *const *exports; // the symbols that it defines for others
} tn_file_info;

// Reads a plugin's file without running any of it. The list has one tn_file_info.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_plugin_inspect(const char *path, tn_list **out_list);

enum {
  TN_WATCH_EVENT_LOADED = 1,
  TN_WATCH_EVENT_REPLACED = 2,
  TN_WATCH_EVENT_UNLOADED = 3,
  TN_WATCH_EVENT_REFUSED = 4, // whatever served before still does
  // Since 1.1, with a trial policy. A trial ends in one of the outcomes above.
  TN_WATCH_EVENT_ON_TRIAL = 5,
  TN_WATCH_EVENT_PASSED = 6 // and waits for tn_trial_promote
};

// The argument of a watcher's `report`, valid until that returns.
typedef struct tn_watch_event {
  uint32_t size;
  uint32_t outcome;
  const char *path;
  const char *plugin; // empty if the file does not say
  const char *reason; // of a refusal; else empty
  void *data;
  const tn_trial_info *trial; // since 1.1: that this comes of, with its verdict; or null
} tn_watch_event;

enum {
  TN_WATCH_THREAD = 1 << 0, // the watcher has a thread, and needs no tn_watch_poll
  TN_WATCH_ISOLATE = 1 << 1 // since 1.1: its plugins are loaded as by tn_plugin_isolate
};

typedef struct tn_watch tn_watch;

// Loads the plugins in a folder, then follows it: a new file is probed and loaded, a changed one
// replaces its plugin, a deleted one is unloaded. `report` is optional and hears each outcome: for
// the files that are there already, before this returns; later, on the thread that polls.
// Ownership: the caller releases the watcher, and keeps `data` alive until then. Threads: any.
TN_API tn_status tn_watch_create(tn_runtime *runtime, const char *folder, uint32_t flags,
                                 void (*report)(const tn_watch_event *event), void *data,
                                 tn_watch **out_watch);

// The same, but the folder holds candidates. Each file is put on trial, those that are there
// already too, and if it is promoted it replaces any plugin of its name. A file that changes or
// goes ends its trial, and so does releasing the watcher, but nothing is ever unloaded. `policy`
// may be null. Since 1.1.
// Ownership: as in tn_watch_create. It copies the policy. Threads: any.
TN_API tn_status tn_watch_create_with_trials(tn_runtime *runtime, const char *folder,
                                             uint32_t flags, const tn_trial_policy *policy,
                                             void (*report)(const tn_watch_event *event),
                                             void *data, tn_watch **out_watch);

// For an event loop: a descriptor that is readable when tn_watch_poll has work, which includes a
// rescan each second; -1 for null.
// Ownership: borrowed, and valid as long as the watcher. Threads: any.
TN_API int tn_watch_descriptor(const tn_watch *watch);

// Handles what has happened, waiting up to `timeout_ms` (-1: without limit) if nothing has.
// Ownership: keeps nothing. Threads: any; from `report` it gives TN_WRONG_STATE.
TN_API tn_status tn_watch_poll(tn_watch *watch, int32_t timeout_ms);

// Stops watching, before or after the runtime's release. The plugins stay.
// Ownership: ends the caller's. Threads: any, `report` included, but not while another polls.
TN_API void tn_watch_release(tn_watch *watch);

#endif
