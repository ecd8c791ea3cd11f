// Makes and releases runtimes.
#include "base/cpu.h"
#include "base/fork_guard.h"
#include "call/binding.h"
#include "graph/pieces.h"
#include "runtime/fork.h"
#include "runtime/install.h"
#include "runtime/remnants.h"
#include "runtime/settings.h"
#include "runtime/trials.h"
#include "timing/profile.h"
#include "timing/trace.h"
#include <sized.h>

#include <tenon/plugins.h>

// Every layer's state, in one allocation.
struct whole_runtime {
  tn_runtime runtime;
  struct atoms atoms;
  struct flags flags;
  struct reclaim reclaim;
  struct ledger ledger;
  struct trace trace;
  struct profile profile;
  struct observers observers;
  struct instances instances;
  struct tracker tracker;
  struct bindings bindings;
  struct graphs graphs;
  struct plugins plugins;
  struct fork_entry fork;
};

static void destroy(tn_runtime *runtime) {
  struct whole_runtime *whole = CONTAINER_OF(runtime, struct whole_runtime, runtime);
  const tn_platform platform = runtime->platform;
  fork_forget(&whole->fork);
  remnants_destroy(runtime);
  records_destroy(runtime);
  DELETE(runtime, whole->plugins.folders.items);
  arena_free(&whole->plugins.arena);
  tracker_destroy(runtime);
  instances_destroy(runtime);
  trace_destroy(runtime);
  profile_destroy(runtime);
  ledger_destroy(runtime);
  flags_destroy(runtime);
  atoms_destroy(runtime);
  memory_free(&platform, whole);
}

static struct snapshot *build_snapshot(tn_runtime *runtime) {
  lock(&runtime->plugins->lock);
  struct snapshot *snapshot = change_current(runtime);
  unlock(&runtime->plugins->lock);
  return snapshot;
}

static tn_runtime *init(struct whole_runtime *whole, const tn_platform *platform) {
  memset(whole, 0, sizeof *whole);
  tn_runtime *runtime = &whole->runtime;
  atomic_init(&runtime->refs, 1);
  atomic_init(&runtime->snapshot, snapshot_empty());
  runtime->destroy = destroy;
  runtime->build_snapshot = build_snapshot;
  runtime->decomposer = &graph_decomposer;
  runtime->platform = *platform;
  cpu_read_environment(runtime);
  runtime->atoms = &whole->atoms;
  runtime->flags = &whole->flags;
  runtime->reclaim = &whole->reclaim;
  runtime->ledger = &whole->ledger;
  runtime->trace = &whole->trace;
  runtime->profile = &whole->profile;
  runtime->observers = &whole->observers;
  runtime->instances = &whole->instances;
  runtime->tracker = &whole->tracker;
  runtime->bindings = &whole->bindings;
  runtime->graphs = &whole->graphs;
  runtime->plugins = &whole->plugins;
  atoms_init(runtime);
  flags_init(runtime);
  reclaim_init(runtime);
  ledger_init(runtime);
  trace_init(runtime);
  profile_init(runtime);
  observers_init(runtime);
  instances_init(runtime);
  tracker_init(runtime);
  bindings_init(runtime);
  graphs_init(runtime);
  lock_init(&whole->plugins.lock);
  ring_init(&whole->plugins.active);
  ring_init(&whole->plugins.retiring);
  ring_init(&whole->plugins.remnants);
  ring_init(&whole->plugins.records);
  ring_init(&whole->plugins.trials);
  whole->plugins.arena = arena_make(&runtime->platform);
  fork_watch(&whole->fork, runtime);
  return runtime;
}

static const char *const *or_none(const char *const *list) {
  static const char *const none[] = {NULL};
  return list ? list : none;
}

static tn_status add_plugins(tn_runtime *runtime, const tn_runtime_options *options,
                             const void *caller) {
  for (const char *const *path = or_none(options->isolated); *path; path++) {
    TN_TRY(tn_plugin_isolate(runtime, *path));
  }
  for (const char *const *path = or_none(options->plugins); *path; path++) {
    TN_TRY(tn_plugin_load(runtime, *path));
  }
  return discover(runtime, or_none(options->folders), caller);
}

static tn_status populate(tn_runtime *runtime, const tn_runtime_options *options,
                          const void *caller) {
  for (const char *const *setting = or_none(options->settings); *setting; setting++) {
    TN_TRY(flag_preset(runtime, *setting));
  }
  TN_TRY(flags_verify(runtime, false));
  TN_TRY(add_plugins(runtime, options, caller));
  TN_TRY(flags_verify(runtime, true));
  settings_apply(runtime);
  return TN_OK;
}

static void end(tn_runtime *runtime) {
  struct removal removal = {0};
  trials_end(runtime);
  lock(&runtime->plugins->lock);
  change_abandon(runtime, NULL, &removal);
  unlock(&runtime->plugins->lock);
  change_complete(runtime, &removal, true);
  runtime_drop(runtime);
}

static tn_status create(const tn_runtime_options *options, const void *caller,
                        tn_runtime **out_runtime) {
  tn_platform platform;
  TN_TRY(platform_init(&platform, options->platform));
  struct whole_runtime *whole = memory_aligned(&platform, sizeof *whole);
  if (!whole) {
    return out_of_memory();
  }
  tn_runtime *runtime = init(whole, &platform);
  const tn_status status = populate(runtime, options, caller);
  if (status != TN_OK) {
    end(runtime);
    return status;
  }
  *out_runtime = runtime;
  return TN_OK;
}

static tn_status set_flag(tn_runtime *runtime, const char *setting) {
  const char *equals = strchr(setting, '=');
  if (!equals) {
    return invalid("a flag is set as NAME=VALUE, not as '%s'", setting);
  }
  struct arena arena = arena_make(&runtime->platform);
  const char *name = arena_format(&arena, "%.*s", (int)(equals - setting), setting);
  const tn_status status = arena.failed ? out_of_memory() : tn_flag_set(runtime, name, equals + 1);
  arena_free(&arena);
  return status;
}

static tn_status join(tn_runtime *runtime, const tn_runtime_options *options, const void *caller) {
  TN_TRY(add_plugins(runtime, options, caller));
  for (const char *const *setting = or_none(options->settings); *setting; setting++) {
    TN_TRY(set_flag(runtime, *setting));
  }
  return TN_OK;
}

// The runtime of TN_RUNTIME_SHARED. Its lock is taken only inside the fork guard.
static struct {
  pthread_mutex_t lock;
  _Atomic(tn_runtime *) runtime;
  size_t owners;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static tn_status take_share(const tn_runtime_options *options, const void *caller,
                            tn_runtime **out_runtime) {
  fork_guard_enter();
  lock(&shared.lock);
  tn_runtime *runtime = shared.runtime;
  const tn_status status =
      runtime ? join(runtime, options, caller) : create(options, caller, &runtime);
  if (status == TN_OK) {
    shared.runtime = *out_runtime = runtime;
    shared.owners++;
  }
  unlock(&shared.lock);
  fork_guard_leave();
  return status;
}

// True if that was the last.
static bool return_share(void) {
  fork_guard_enter();
  lock(&shared.lock);
  const bool is_last = --shared.owners == 0;
  if (is_last) {
    shared.runtime = NULL;
  }
  unlock(&shared.lock);
  fork_guard_leave();
  return is_last;
}

tn_status tn_runtime_create(const tn_runtime_options *options, tn_runtime **out_runtime) {
  REQUIRE(out_runtime);
  tn_runtime_options ours = {.size = sizeof ours};
  if (options && (!sized_read(&ours, sizeof ours, options) ||
                  (ours.flags & ~(uint32_t)(TN_RUNTIME_NO_DISCOVERY | TN_RUNTIME_SHARED)))) {
    return invalid("the runtime's options have a wrong size, or unknown flags");
  }
  const void *caller = ours.flags & TN_RUNTIME_NO_DISCOVERY ? NULL : __builtin_return_address(0);
  return ours.flags & TN_RUNTIME_SHARED ? take_share(&ours, caller, out_runtime)
                                        : create(&ours, caller, out_runtime);
}

const tn_platform *tn_runtime_platform(const tn_runtime *runtime) {
  return runtime ? &runtime->platform : NULL;
}

void tn_runtime_release(tn_runtime *runtime) {
  if (runtime && (runtime != shared.runtime || return_share())) {
    end(runtime);
  }
}
