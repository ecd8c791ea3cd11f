// Adds and removes single kernels, ops, hooks and observers, for the application or for a running
// plugin.
#include "runtime/change.h"

#include <sized.h>
#include <tenon/plugins.h>
#include <tenon/tracker.h>

struct registration {
  struct generation *parent; // null for the application
  const tn_kernel_def *kernel;
  const tn_op_def *op;
  const tn_tracker_hook *hook;
  const tn_observer *observer;
  void (*release)(void *data);
};

static tn_status set_observer(struct generation *generation, const tn_observer *observer) {
  const uint32_t kinds = TN_OBSERVE_CALL | TN_OBSERVE_RUN | TN_OBSERVE_STEP | TN_OBSERVE_PREPARE;
  tn_observer *def = &generation->observer.def;
  if (!sized_read(def, sizeof *def, observer) || def->kinds == 0 || (def->kinds & ~kinds)) {
    return invalid("the observer has a wrong size, or no kinds, or unknown ones");
  }
  generation->observer.module = &generation->module;
  generation->release_data = def->data;
  return TN_OK;
}

static tn_status describe(struct generation *generation, const struct registration *registration) {
  const tn_manifest manifest = {.size = sizeof manifest,
                                .kernels = registration->kernel,
                                .kernel_count = registration->kernel != NULL,
                                .ops = registration->op,
                                .op_count = registration->op != NULL};
  struct catalog *catalog = &generation->catalog;
  TN_TRY(catalog_read(catalog, &generation->arena, &generation->module, &manifest));
  if (registration->kernel) {
    catalog->kernels[0].order = -(int64_t)generation->id; // the newest wins
    generation->release_data = catalog->kernels[0].def.data;
  } else if (registration->op) {
    generation->release_data = catalog->schemas[0].def.data;
  } else if (registration->observer) {
    TN_TRY(set_observer(generation, registration->observer));
  } else {
    TN_TRY(generation_set_hook(generation, registration->hook));
    generation->release_data = generation->hook.def.data;
  }
  return TN_OK;
}

// Its callbacks get the plugin's own table and state.
static void adopt(struct generation *generation, struct generation *parent) {
  module_hold(&parent->module, HOLD_REGISTRATION);
  generation->parent = parent;
  generation->module.host = parent->module.host;
  generation->module.state = parent->module.state;
  generation->module.name = parent->module.name;
  generation->module.load_number = parent->module.load_number;
}

// Needs the lock.
static tn_status check_parent(const struct generation *parent) {
  assert(!parent || is_locked(&parent->module.runtime->plugins->lock));
  if (parent && !parent->started) {
    return fail(TN_WRONG_STATE, "a plugin can register things only once its start has returned");
  }
  return parent && atomic_load(&parent->module.removed)
             ? fail(TN_WRONG_STATE, "the plugin has been replaced or unloaded")
             : TN_OK;
}

// A plugin's thread may register even while `stop` waits for it, when the plugin can no longer be
// held. One that is not yet removed still can.
static tn_status adopt_if_loaded(struct generation *generation, struct generation *parent) {
  struct plugins *plugins = parent->module.runtime->plugins;
  lock(&plugins->lock);
  const tn_status status = check_parent(parent);
  if (status == TN_OK) {
    adopt(generation, parent);
  }
  unlock(&plugins->lock);
  return status;
}

// Rising, and far from those of any other runtime, so that one's id removes nothing of another's.
static uint64_t next_id(tn_runtime *runtime) {
  return (hash_mix(0, (uintptr_t)runtime) >> 2) + next_serial(runtime);
}

static tn_status add(tn_runtime *runtime, const struct registration *registration,
                     uint64_t *out_id) {
  struct generation *generation = NULL;
  struct removal removal = {0};
  TN_TRY(generation_create(runtime, &generation));
  const uint64_t id = generation->id = next_id(runtime);
  tn_status status =
      registration->parent ? adopt_if_loaded(generation, registration->parent) : TN_OK;
  if (status == TN_OK) {
    status = describe(generation, registration);
  }
  lock(&runtime->plugins->lock);
  if (status == TN_OK) {
    status = check_parent(registration->parent);
  }
  if (status == TN_OK) {
    status = change_publish(runtime, generation, NULL, &removal);
  }
  generation->release = status == TN_OK ? registration->release : NULL;
  unlock(&runtime->plugins->lock);
  if (status != TN_OK) {
    (void)generation_discard(generation, status);
  } else if (out_id) {
    *out_id = id;
  }
  change_complete(runtime, &removal, !registration->parent);
  return status;
}

// From both ends at once, since most programs remove in the order of adding, or its reverse.
static struct generation *find_by_id(struct link *active, uint64_t id) {
  for (struct link *first = active->next, *last = active->previous; first != active;
       first = first->next, last = last->previous) {
    struct generation *const ends[] = {CONTAINER_OF(first, struct generation, link),
                                       CONTAINER_OF(last, struct generation, link)};
    if (ends[0]->id == id || ends[1]->id == id) {
      return ends[ends[1]->id == id];
    }
  }
  return NULL;
}

// A plugin may be calling from a thread that its own retirement would wait for, so it never waits.
static tn_status remove_by_id(tn_runtime *runtime, const struct generation *parent, uint64_t id) {
  struct removal removal = {0};
  lock(&runtime->plugins->lock);
  struct generation *found = id != 0 ? find_by_id(&runtime->plugins->active, id) : NULL;
  found = found && found->parent == parent ? found : NULL;
  const tn_status status =
      found ? change_publish(runtime, NULL, found, &removal)
            : fail(TN_NOT_FOUND, "the caller has registered nothing with that id");
  unlock(&runtime->plugins->lock);
  change_complete(runtime, &removal, !parent);
  return status;
}

tn_status tn_register_kernel(tn_runtime *runtime, const tn_kernel_def *kernel,
                             void (*release)(void *data), uint64_t *out_id) {
  REQUIRE(runtime && kernel);
  return add(runtime, &(struct registration){.kernel = kernel, .release = release}, out_id);
}

tn_status tn_register_op(tn_runtime *runtime, const tn_op_def *op, void (*release)(void *data),
                         uint64_t *out_id) {
  REQUIRE(runtime && op);
  return add(runtime, &(struct registration){.op = op, .release = release}, out_id);
}

tn_status tn_register_hook(tn_runtime *runtime, const tn_tracker_hook *hook,
                           void (*release)(void *data), uint64_t *out_id) {
  REQUIRE(runtime && hook);
  return add(runtime, &(struct registration){.hook = hook, .release = release}, out_id);
}

tn_status tn_register_observer(tn_runtime *runtime, const tn_observer *observer,
                               void (*release)(void *data), uint64_t *out_id) {
  REQUIRE(runtime && observer);
  return add(runtime, &(struct registration){.observer = observer, .release = release}, out_id);
}

tn_status tn_unregister(tn_runtime *runtime, uint64_t id) {
  REQUIRE(runtime);
  return remove_by_id(runtime, NULL, id);
}

// A kernel of the application's has a table too, and registers as the application does.
static struct generation *plugin_of(const tn_host *host) {
  return is_plugin(generation_of(host)) ? generation_of(host) : NULL;
}

static tn_status register_kernel(const tn_host *host, const tn_kernel_def *kernel,
                                 uint64_t *out_id) {
  REQUIRE(host && kernel);
  return add(module_of(host)->runtime,
             &(struct registration){.parent = plugin_of(host), .kernel = kernel}, out_id);
}

static tn_status register_op(const tn_host *host, const tn_op_def *op, uint64_t *out_id) {
  REQUIRE(host && op);
  return add(module_of(host)->runtime, &(struct registration){.parent = plugin_of(host), .op = op},
             out_id);
}

static tn_status unregister(const tn_host *host, uint64_t id) {
  REQUIRE(host);
  return remove_by_id(module_of(host)->runtime, plugin_of(host), id);
}

const tn_registry_table registry_table = {.size = sizeof registry_table,
                                          .version = 1,
                                          .register_kernel = register_kernel,
                                          .register_op = register_op,
                                          .unregister = unregister};
