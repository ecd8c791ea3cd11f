// Typed settings. A value comes from the API, else the environment, else detection, else the
// default.
#ifndef BASE_FLAGS_H
#define BASE_FLAGS_H

#include "base/module.h"

#include <arena.h>

// The host's own. X(constant, name, type, default, least, most, doc)
#define HOST_FLAG_LIST(X)                                                                          \
  X(FLAG_CALL_CACHE, "call.cache_size", TN_FLAG_INT, "1024", 1, 1 << 20,                           \
    "How many prepared calls a new context keeps.")                                                \
  X(FLAG_CAPTURE, "call.capture", TN_FLAG_STRING, "", 0, 0,                                        \
    "A folder that gets each distinct call or region as a case, with the application's data.")     \
  X(FLAG_CAPTURE_BYTES, "call.capture_bytes", TN_FLAG_INT, "1073741824", 1, INT64_MAX,             \
    "How many bytes a new capture may write.")                                                     \
  X(FLAG_FALLBACK, "call.fallback", TN_FLAG_BOOL, "true", 0, 0,                                    \
    "Whether a new context lets another backend serve what its own cannot.")                       \
  X(FLAG_PIN, "cpu.pin", TN_FLAG_BOOL, "false", 0, 0,                                              \
    "Pin the thread that makes a context, and its workers, each to a core.")                       \
  X(FLAG_THREADS, "cpu.threads", TN_FLAG_INT, "0", 0, 4096,                                        \
    "Threads of a new context. 0 is OMP_NUM_THREADS, or one for each core that may be used.")      \
  X(FLAG_NEWER_ONNX, "graph.allow_newer_onnx", TN_FLAG_BOOL, "false", 0, 0,                        \
    "Read a model of a newer ONNX than the importer knows as if it were of the newest known.")     \
  X(FLAG_PLAN_CACHE, "graph.cache_size", TN_FLAG_INT, "64", 1, 4096,                               \
    "How many plans, each for one backend and set of shapes, a new graph keeps.")                  \
  X(FLAG_CLAIM, "graph.claim", TN_FLAG_BOOL, "true", 0, 0,                                         \
    "Whether a new graph is offered to claim hooks. Turn it off to run every node by itself.")     \
  X(FLAG_DRAIN_TIMEOUT, "loader.drain_timeout_ms", TN_FLAG_INT, "2000", 1, 3600000,                \
    "How long a replacement or an unload waits for the calls in flight.")                          \
  X(FLAG_ISOLATE, "loader.isolate", TN_FLAG_STRING, "", 0, 0,                                      \
    "Names of plugins, between commas, that run in a worker process however they are loaded.")     \
  X(FLAG_KEEP_PREVIOUS, "loader.keep_previous", TN_FLAG_BOOL, "true", 0, 0,                        \
    "Keep a copy of a replaced plugin, for rollback.")                                             \
  X(FLAG_PRIVATE_COPY, "loader.private_copy", TN_FLAG_BOOL, "true", 0, 0,                          \
    "Load a copy of each plugin, so that its file may be overwritten.")                            \
  X(FLAG_PROBE, "loader.probe", TN_FLAG_BOOL, "false", 0, 0,                                       \
    "Try each plugin in another process first. Watched folders always do.")                        \
  X(FLAG_PROBE_REPLACEMENTS, "loader.probe_replacements", TN_FLAG_BOOL, "true", 0, 0,              \
    "Probe each replacement, unless loader.probe has been set to false.")                          \
  X(FLAG_PROBE_TIMEOUT, "loader.probe_timeout_ms", TN_FLAG_INT, "10000", 1, 3600000,               \
    "How long the probe, or a worker, may take to load a plugin.")                                 \
  X(FLAG_WORKER_RESTARTS, "loader.worker_restarts", TN_FLAG_INT, "10", 0, 1000000,                 \
    "How often an isolated plugin's worker is restarted with no call succeeding in between.")      \
  X(FLAG_WORKER_TIMEOUT, "loader.worker_timeout_ms", TN_FLAG_INT, "30000", 1, 86400000,            \
    "How long an isolated plugin may take over one kernel or region before it counts as hung.")    \
  X(FLAG_POOL_BYTES, "memory.pool_bytes", TN_FLAG_INT, "134217728", 0, INT64_MAX,                  \
    "Bytes of released tensors that are kept for reuse.")

#define HOST_FLAG_CONSTANT(constant, ...) constant,
enum host_flag { HOST_FLAG_LIST(HOST_FLAG_CONSTANT) HOST_FLAG_COUNT };

struct flags {
  pthread_mutex_t lock;
  struct link values;
  struct link declarations; // the last of a name is in force
  _Atomic uint64_t changes;
};

// The owner keeps this, and the strings in it, until it withdraws it.
struct flag_declaration {
  tn_flag_def def;
  struct link link;
};

void flags_init(tn_runtime *runtime);
void flags_destroy(tn_runtime *runtime);

// Checks a plugin's definition: its namespace, its type and its default.
tn_status flag_check(const tn_flag_def *def);
// A new generation declares its flags while the old one still does, and so inherits their values.
void flag_declare(tn_runtime *runtime, struct flag_declaration *declaration);
void flag_withdraw(tn_runtime *runtime, struct flag_declaration *declaration);

// Takes "name=value" for a flag that may not be declared yet.
tn_status flag_preset(tn_runtime *runtime, const char *setting);
// Fails if a declared flag has a wrong value, or, when `complete`, if a preset has no flag.
tn_status flags_verify(tn_runtime *runtime, bool complete);

int64_t flag_host(tn_runtime *runtime, enum host_flag flag);
// The text is an atom's.
tn_status flag_host_text(tn_runtime *runtime, enum host_flag flag, const char **out_text);
tn_status flag_set(tn_runtime *runtime, const char *name, const char *value);
// Whether the application or the environment has given it a value.
bool flag_host_is_set(tn_runtime *runtime, enum host_flag flag);
// For a worker: those that the application has set, each as "TENON_NAME=value", in the arena.
tn_status flags_as_variables(tn_runtime *runtime, struct arena *arena, const char ***out_settings,
                             uint32_t *out_count);
// It rises when one is set.
static inline uint64_t flags_changes(const tn_runtime *runtime) {
  return atomic_load(&runtime->flags->changes);
}
// For plugins: the flag cannot change afterwards.
tn_status flag_consume(tn_runtime *runtime, const char *name, tn_attr *out_value);
tn_status flag_detect(tn_runtime *runtime, const char *name, const char *value);

#endif
