// The runtime: its platform services, flags, backends and trace.
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <tenon/common.h>

// The services that host and plugins use. A null function keeps its default. They must be
// thread-safe, and work until the runtime and all that came from it are released.
typedef struct tn_platform {
  uint32_t size;
  uint32_t flags; // none yet
  void *data;
  // Both or neither. `alignment` is a power of two, at most 64.
  void *(*allocate)(void *data, size_t bytes, size_t alignment);
  void (*free)(void *data, void *memory);
  // A message is one line of plain text. The default writes warnings and errors to standard error.
  void (*log)(void *data, uint32_t level, const char *message);
  uint64_t (*now_ns)(void *data);
  // As in tn_host. The default is a pool of threads that the whole process shares.
  void (*parallel_for)(void *data, uint32_t workers, void (*task)(void *task_data, uint32_t worker),
                       void *task_data);
  const char *(*get_env)(void *data, const char *name);
} tn_platform;

enum {
  TN_RUNTIME_NO_DISCOVERY = 1 << 0, // search neither TENON_PLUGIN_PATH nor installed folders
  // Since 1.1. Gives the runtime that the whole process shares, as the Python package and the ONNX
  // Runtime provider do. If that is there already, it keeps its platform, and gains the options'
  // plugins, folders and settings. Each creation needs a release, and only the last one ends it.
  TN_RUNTIME_SHARED = 1 << 1
};

// Each list is optional, and ended by null.
typedef struct tn_runtime_options {
  uint32_t size;
  uint32_t flags;
  const tn_platform *platform;
  const char *const *plugins;  // files to load first; if one is refused, creation fails
  const char *const *folders;  // searched before TENON_PLUGIN_PATH and the installed folders
  const char *const *settings; // flags, as "name=value"
  const char *const *isolated; // since 1.1: files for tn_plugin_isolate, before all others
} tn_runtime_options;

// Makes a runtime and loads the plugins that it finds. `options` may be null. A plugin that is
// found and refused is no failure: tn_list_plugins has the reason.
// Ownership: the caller releases the runtime. It copies the options and the platform. Threads: any.
TN_API tn_status tn_runtime_create(const tn_runtime_options *options, tn_runtime **out_runtime);

// Waits for the calls in flight and unloads every plugin. Tensors that remain can still be read and
// released; contexts, graphs and prepared calls can only be released.
// Ownership: ends the caller's. Threads: any, once no other will pass the runtime to a function.
TN_API void tn_runtime_release(tn_runtime *runtime);

// The runtime's platform, with the defaults filled in; null for null. A library that is built on
// Tenon allocates and logs through it, so that the application's choices hold there too. Since 1.1.
// Ownership: borrowed, as long as the runtime or anything that came from it. Threads: any.
TN_API const tn_platform *tn_runtime_platform(const tn_runtime *runtime);

// Has the work that the calling thread shares out run on another pool, in place of its runtime's
// `parallel_for`, until this is called with null. It is for code that runs inside a host with
// threads of its own, so that two pools do not compete. Since 1.1.
// Ownership: keep `data` alive until then. Threads: any; each has its own.
TN_API void tn_lend_threads(void (*parallel_for)(void *data, uint32_t workers,
                                                 void (*task)(void *task_data, uint32_t worker),
                                                 void *task_data),
                            void *data);

// Sets a flag. Fails for an unknown name, a wrong value, or a flag that is already consumed.
// Ownership: copies the strings. Threads: any.
TN_API tn_status tn_flag_set(tn_runtime *runtime, const char *name, const char *value);

// Starts a backend ("name" or "name:N") now, if it has not started, or says why it cannot.
// Ownership: the runtime keeps the backend until its plugin goes. Threads: any.
TN_API tn_status tn_backend_start(tn_runtime *runtime, const char *backend);

// Hands a backend a native object, such as an engine, before it starts. The backend and its
// extenders use no other.
// Ownership: it stays the application's, which keeps it alive until the runtime is released.
// Threads: any.
TN_API tn_status tn_backend_set_native(tn_runtime *runtime, const char *backend, const char *kind,
                                       void *handle);

// The native object of that kind that the backend uses. Starts the backend.
// Ownership: borrowed, until the backend's plugin is replaced or unloaded. Threads: any.
TN_API tn_status tn_backend_get_native(tn_runtime *runtime, const char *backend, const char *kind,
                                       void **out_handle);

// One of the backend's own tables, of at least that version. Starts the backend.
// Ownership: borrowed, until the backend's plugin is replaced or unloaded. Threads: any.
TN_API tn_status tn_backend_get_table(tn_runtime *runtime, const char *backend, const char *name,
                                      uint32_t version, const void **out_table);

// Runs `use` with the functions of a backend's device, for a tool that tests them, and returns what
// that does. `call` is their first argument, without a stream. The thread has entered the backend,
// so `use` must run no op and touch no tensor. Starts the backend. Since 1.1.
// Ownership: `use` borrows both, and gives back all that it takes from the device. Threads: any.
TN_API tn_status tn_backend_use_device(tn_runtime *runtime, const char *backend,
                                       tn_status (*use)(const tn_device_def *device,
                                                        const tn_backend_call *call, void *data),
                                       void *data);

// Records kernels, transfers, copies and fallbacks of all contexts. A device's work is timed while
// it is queued, and also while it runs if the device has timestamps.
// Ownership: the runtime keeps the record. Threads: any.
TN_API tn_status tn_trace_start(tn_runtime *runtime);

// Stops, and writes the record as a Chrome trace, once the devices' timestamps are in; a null path
// discards it. If writing fails, the record is kept for another try.
// Ownership: frees the record. Threads: any.
TN_API tn_status tn_trace_stop(tn_runtime *runtime, const char *path);

#endif
