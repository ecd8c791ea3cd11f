// Starts, caches and stops backends.
#include "device/instance.h"

#include "base/fork_guard.h"
#include "base/ledger.h"
#include "device/space.h"

#include <stdio.h>

enum { MOST_NATIVES = 16, UNTESTED = -1 };

void instances_init(tn_runtime *runtime) {
  lock_init(&runtime->instances->lock);
  lock_init_recursive(&runtime->instances->start_lock);
  ring_init(&runtime->instances->all);
  ring_init(&runtime->instances->stopping);
}

void instances_destroy(tn_runtime *runtime) {
  DELETE(runtime, runtime->instances->natives.items);
}

void instances_after_fork(tn_runtime *runtime) {
  lock_init_recursive(&runtime->instances->start_lock);
  RING_EACH(struct instance, instance, &runtime->instances->all) {
    lock_init_recursive(&instance->serial_lock);
    if (instance->space) {
      space_lose(instance->space);
    }
  }
}

tn_backend_call instance_call(const struct instance *instance, void *stream) {
  const struct module *module = instance->backend->module;
  return (tn_backend_call){.size = sizeof(tn_backend_call),
                           .host = module->host,
                           .plugin_state = module->state,
                           .backend_state = instance->state,
                           .stream = stream};
}

static void enter_chain(const struct instance *instance) {
  if (instance->parent) {
    enter_chain(instance->parent);
  }
  if (instance->backend->def.enter) {
    const tn_backend_call call = instance_call(instance, NULL);
    instance->backend->def.enter(&call);
  }
}

void instance_enter(struct instance *instance) {
  if (instance && instance->needs_enter) {
    if (instance->serial) {
      lock(&instance->root->serial_lock);
    }
    enter_chain(instance);
  }
}

void instance_leave(struct instance *instance) {
  if (!instance || !instance->needs_enter) {
    return;
  }
  for (const struct instance *level = instance; level; level = level->parent) {
    if (level->backend->def.leave) {
      const tn_backend_call call = instance_call(level, NULL);
      level->backend->def.leave(&call);
    }
  }
  if (instance->serial) {
    unlock(&instance->root->serial_lock);
  }
}

// Its `stop` frees the state that `leave` would get, so only its parents are entered.
static void stop(struct instance *instance) {
  if (instance->backend->def.stop) {
    const tn_backend_call call = instance_call(instance, NULL);
    instance_enter(instance->parent);
    instance->backend->def.stop(&call);
    instance_leave(instance->parent);
  }
}

static void destroy_queued(struct deferred_ref *ref) {
  struct instance *instance = CONTAINER_OF(ref, struct instance, ref);
  struct module *module = instance->backend->module;
  const bool lost = instance->space && instance->space->lost;
  if (instance->space && !instance->parent) {
    space_destroy(instance->space);
  }
  if (instance->status == TN_OK && !lost) {
    stop(instance);
  }
  if (instance->parent) {
    instance_release(instance->parent);
  }
  lock(&module->runtime->instances->lock);
  ring_remove(&instance->link);
  unlock(&module->runtime->instances->lock);
  DELETE(module->runtime, instance);
  if (!lost) { // the plugin of a lost device cannot be stopped either
    module_drop(module, HOLD_BACKEND);
  }
}

static tn_status run_start(struct instance *instance) {
  const struct backend *backend = instance->backend;
  struct instances *instances = backend->module->runtime->instances;
  const tn_native *natives[MOST_NATIVES];
  tn_backend_start_call start = {.size = sizeof start,
                                 .device = instance->device,
                                 .host = backend->module->host,
                                 .plugin_state = backend->module->state,
                                 .parent_state = instance->parent ? instance->parent->state : NULL,
                                 .natives = natives,
                                 .frame = instance};
  for (size_t i = 0; i < instances->natives.count; i++) {
    if (instances->natives.items[i].backend == instance->root->backend->name) {
      natives[start.native_count++] = &instances->natives.items[i].native;
    }
  }
  instance->has_natives = start.native_count != 0;
  instance->tested = backend->def.self_test ? UNTESTED : TN_OK;
  if (!instance->parent && !backend->def.device && instance->device != 0) {
    return fail(TN_UNAVAILABLE, "it computes in host memory, and so has only device 0");
  }
  if (!backend->def.start) {
    instance->state = start.parent_state;
    return instance->parent || instance->device == 0 ? TN_OK
                                                     : fail(TN_UNAVAILABLE, "it has only device 0");
  }
  const struct actor outer = actor_enter(backend->module, NULL, "its backend's start");
  fork_guard_enter();
  instance_enter(instance->parent);
  const tn_status status = plugin_status(backend->def.start(&start));
  instance_leave(instance->parent);
  fork_guard_leave();
  (void)actor_swap(outer);
  if (status == TN_OK) {
    instance->state = start.backend_state;
    (void)snprintf(instance->description, sizeof instance->description, "%s",
                   or_empty(start.description));
  }
  return status;
}

static tn_status run_self_test(struct instance *instance) {
  const struct backend *backend = instance->backend;
  const tn_backend_call call = instance_call(instance, NULL);
  const struct actor outer = actor_enter(backend->module, NULL, "its backend's self-test");
  fork_guard_enter();
  instance_enter(instance);
  const tn_status status = plugin_status(backend->def.self_test(&call));
  (void)snprintf(instance->doubt, sizeof instance->doubt, "%s", tn_last_error());
  instance_leave(instance);
  fork_guard_leave();
  (void)actor_swap(outer);
  return status;
}

tn_status instance_self_test(struct instance *instance) {
  TN_TRY(instance->parent ? instance_self_test(instance->parent) : TN_OK);
  if (instance->tested == TN_OK) {
    return TN_OK;
  }
  pthread_mutex_t *start_lock = &instance->backend->module->runtime->instances->start_lock;
  lock(start_lock);
  const bool is_new = instance->tested == UNTESTED;
  const tn_status status = is_new ? run_self_test(instance) : instance->tested;
  instance->tested = status == TN_OUT_OF_MEMORY ? UNTESTED : status;
  if (status != TN_OK) {
    (void)tn_set_error(status, "it failed its self-test, and so runs only by name: %s",
                       instance->doubt);
  }
  unlock(start_lock);
  if (is_new && status != TN_OK && status != TN_OUT_OF_MEMORY) {
    log_message(instance->backend->module->runtime, TN_LOG_WARNING,
                "'%s' failed its self-test, and so runs only by name: %s",
                instance->backend->name->text, instance->doubt);
  }
  return status == TN_OK || status == TN_OUT_OF_MEMORY ? status : TN_UNAVAILABLE;
}

static tn_status require_alone(const struct backend *backend) {
  struct instances *instances = backend->module->runtime->instances;
  struct link *const rings[] = {&instances->all, &instances->stopping};
  bool alone = true;
  lock(&instances->lock);
  for (size_t i = 0; i < COUNT(rings); i++) {
    RING_EACH(struct instance, other, rings[i]) {
      alone = alone && !(other->backend != backend && other->backend->name == backend->name &&
                         other->status == TN_OK &&
                         ((other->backend->def.flags | backend->def.flags) & TN_BACKEND_EXCLUSIVE));
    }
  }
  unlock(&instances->lock);
  return alone ? TN_OK
               : fail(TN_WRONG_STATE,
                      "it cannot run twice at once, and an earlier generation is still held");
}

// A start that fails still gives an instance, to remember it by. Running out of memory does not.
static tn_status create(const struct backend *backend, struct instance *parent, uint32_t device,
                        struct instance **out_instance) {
  tn_runtime *runtime = backend->module->runtime;
  TN_TRY(require_alone(backend));
  struct instance *instance = NEW(runtime, struct instance);
  if (!instance) {
    return out_of_memory();
  }
  deferred_init(&instance->ref, destroy_queued);
  ring_init(&instance->link);
  module_hold(backend->module, HOLD_BACKEND);
  lock_init_recursive(&instance->serial_lock);
  instance->backend = backend;
  instance->device = device;
  instance->parent = parent;
  instance->root = parent ? parent->root : instance;
  instance->serial = (backend->def.flags & TN_BACKEND_SERIAL) || (parent && parent->serial);
  instance->needs_enter = instance->serial || backend->def.enter || backend->def.leave ||
                          (parent && parent->needs_enter);
  if (parent) {
    deferred_retain(&parent->ref);
    instance->space = parent->space;
  } else if (backend->def.device) {
    instance->status = space_create(instance, &instance->space);
  }
  instance->status = instance->status != TN_OK ? instance->status : run_start(instance);
  if (instance->status == TN_OUT_OF_MEMORY) {
    instance_release(instance);
    return TN_OUT_OF_MEMORY;
  }
  if (instance->status == TN_OK) {
    atomic_fetch_add(&runtime->backend_starts, 1);
  } else {
    (void)snprintf(instance->description, sizeof instance->description, "%s", tn_last_error());
  }
  lock(&runtime->instances->lock);
  ring_append(&runtime->instances->all, &instance->link);
  unlock(&runtime->instances->lock);
  *out_instance = instance;
  return TN_OK;
}

struct instance *instance_find(const struct backend *backend, const struct instance *parent,
                               uint32_t device) {
  struct instances *instances = backend->module->runtime->instances;
  struct instance *found = NULL;
  lock(&instances->lock);
  RING_EACH(struct instance, instance, &instances->all) {
    if (instance->backend == backend && instance->parent == parent && instance->device == device) {
      found = instance;
      break;
    }
  }
  unlock(&instances->lock);
  return found;
}

tn_status instance_get(const struct backend *backend, struct instance *parent, uint32_t device,
                       struct instance **out_instance) {
  struct instances *instances = backend->module->runtime->instances;
  struct instance *instance = instance_find(backend, parent, device);
  if (!instance) {
    lock(&instances->start_lock);
    instance = instance_find(backend, parent, device);
    const tn_status status = instance ? TN_OK : create(backend, parent, device, &instance);
    unlock(&instances->start_lock);
    TN_TRY(status);
  }
  if (instance->status != TN_OK) {
    return fail(TN_UNAVAILABLE, "%s", instance->description);
  }
  if (instance->space) {
    TN_TRY(space_check(instance->space));
  }
  *out_instance = instance;
  return TN_OK;
}

struct instance *instance_next(tn_runtime *runtime, struct instance *previous) {
  struct instances *instances = runtime->instances;
  struct instance *next = NULL;
  lock(&instances->lock);
  // If the previous one has been taken out meanwhile, its place is lost and the walk starts over.
  const bool placed = previous && !atomic_load(&previous->retired);
  struct link *link = placed ? previous->link.next : instances->all.next;
  if (link != &instances->all) {
    next = CONTAINER_OF(link, struct instance, link);
    deferred_retain(&next->ref);
  }
  unlock(&instances->lock);
  if (previous) {
    instance_release(previous);
  }
  return next;
}

static bool depends_on_retired_code(const struct instance *instance) {
  while (instance && !atomic_load(&instance->backend->module->retired)) {
    instance = instance->parent;
  }
  return instance != NULL;
}

struct instance *instance_take_retired(tn_runtime *runtime) {
  struct instance *found = NULL;
  lock(&runtime->instances->lock);
  RING_EACH(struct instance, instance, &runtime->instances->all) {
    found = depends_on_retired_code(instance) ? instance : found; // extenders come after parents
  }
  if (found) {
    ring_remove(&found->link);
    ring_append(&runtime->instances->stopping, &found->link);
    atomic_store(&found->retired, true);
  }
  unlock(&runtime->instances->lock);
  return found;
}

static tn_status set_native(const struct backend *backend, const char *kind, void *handle) {
  tn_runtime *runtime = backend->module->runtime;
  struct instances *instances = runtime->instances;
  bool started = false;
  lock(&instances->lock);
  RING_EACH(struct instance, instance, &instances->all) {
    started = started || instance->backend == backend;
  }
  unlock(&instances->lock);
  if (started) {
    return fail(TN_WRONG_STATE,
                "backend '%s' has already been tried; supply its '%s' before any use",
                backend->name->text, kind);
  }
  struct native_entry entry = {backend->name, {.size = sizeof(tn_native), .handle = handle}};
  TN_TRY(atom_intern_text(runtime, kind, &entry.native.kind));
  size_t count = 0;
  for (size_t i = 0; i < instances->natives.count; i++) {
    struct native_entry *old = &instances->natives.items[i];
    if (old->backend == entry.backend && old->native.kind == entry.native.kind) {
      *old = entry;
      return TN_OK;
    }
    count += old->backend == entry.backend;
  }
  if (count == MOST_NATIVES) {
    return invalid("a backend takes at most %d native objects", MOST_NATIVES);
  }
  return vector_push(&runtime->platform, &instances->natives, entry) ? TN_OK : out_of_memory();
}

tn_status instances_set_native(const struct backend *backend, const char *kind, void *handle) {
  struct instances *instances = backend->module->runtime->instances;
  lock(&instances->start_lock);
  const tn_status status = set_native(backend, kind, handle);
  unlock(&instances->start_lock);
  return status;
}

void *instance_get_native(const struct instance *instance, const char *kind) {
  void *handle = NULL;
  for (; instance && !handle; instance = instance->parent) {
    const tn_backend_call call = instance_call(instance, NULL);
    handle =
        instance->backend->def.get_native ? instance->backend->def.get_native(&call, kind) : NULL;
  }
  return handle;
}

const void *instance_get_table(const struct instance *instance, const char *name,
                               uint32_t version) {
  const void *table = NULL;
  for (; instance && !table; instance = instance->parent) {
    const tn_backend_call call = instance_call(instance, NULL);
    const tn_backend_def *def = &instance->backend->def;
    table = def->get_table ? def->get_table(&call, name, version) : NULL;
  }
  return table;
}

static const struct instance *parent_of(const tn_backend_start_call *start) {
  return start ? ((const struct instance *)start->frame)->parent : NULL;
}

void *host_get_parent_native(const tn_backend_start_call *start, const char *kind) {
  return kind ? instance_get_native(parent_of(start), kind) : NULL;
}

const void *host_get_parent_table(const tn_backend_start_call *start, const char *name,
                                  uint32_t version) {
  return name ? instance_get_table(parent_of(start), name, version) : NULL;
}
