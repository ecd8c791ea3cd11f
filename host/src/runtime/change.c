// Publishes a new registry, and retires what is no longer in it.
#include "runtime/change.h"

#include "base/clock.h"
#include "runtime/remnants.h"

// A registry of fewer definitions is built in no time.
enum { LARGE_REGISTRY = 1024, REMNANTS_PER_CHANGE = 2 };

// Of the plugins of that name, the last that does not yield, or else the last.
static struct generation *in_service(tn_runtime *runtime, const char *name,
                                     struct generation *incoming,
                                     const struct generation *outgoing) {
  struct generation *found = NULL;
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    if (is_plugin(generation) && generation != outgoing &&
        strcmp(generation->module.name, name) == 0 &&
        (!found || found->yields || !generation->yields)) {
      found = generation;
    }
  }
  const bool is_rival = incoming && is_plugin(incoming) && strcmp(incoming->module.name, name) == 0;
  return is_rival && (!found || found->yields || !incoming->yields) ? incoming : found;
}

struct generation *find_plugin(tn_runtime *runtime, const char *name) {
  assert(is_locked(&runtime->plugins->lock));
  return in_service(runtime, name, NULL, NULL);
}

bool stands_by(const struct generation *generation, struct generation *incoming,
               const struct generation *outgoing) {
  const struct generation *plugin = generation->parent ? generation->parent : generation;
  return plugin->yields &&
         in_service(plugin->module.runtime, plugin->module.name, incoming, outgoing) != plugin;
}

static bool goes_with(const struct generation *generation, const struct generation *outgoing) {
  return outgoing && (generation == outgoing || generation->parent == outgoing);
}

// What a plugin registers while it is being loaded waits for the plugin itself.
static bool is_visible(const struct generation *generation, const struct generation *incoming) {
  return !generation->parent || generation->parent->published || generation->parent == incoming;
}

tn_status change_preview(tn_runtime *runtime, struct generation *incoming,
                         const struct generation *outgoing, struct snapshot **out_snapshot) {
  assert(is_locked(&runtime->plugins->lock));
  VECTOR(struct catalog *) catalogs = {0};
  bool room = true;
  TN_TRY(require_open(runtime));
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    if (!goes_with(generation, outgoing) && is_visible(generation, incoming) &&
        !stands_by(generation, incoming, outgoing)) {
      room = room && vector_push(&runtime->platform, &catalogs, &generation->catalog);
    }
  }
  if (incoming && is_visible(incoming, NULL) && !stands_by(incoming, incoming, outgoing)) {
    room = room && vector_push(&runtime->platform, &catalogs, &incoming->catalog);
  }
  const tn_status status =
      room ? snapshot_build(runtime, catalogs.items, catalogs.count, out_snapshot)
           : out_of_memory();
  DELETE(runtime, catalogs.items);
  return status;
}

struct snapshot *change_current(tn_runtime *runtime) {
  assert(is_locked(&runtime->plugins->lock));
  struct snapshot *snapshot = atomic_load(&runtime->snapshot);
  if (snapshot != snapshot_pending()) {
    return snapshot;
  }
  if (change_preview(runtime, NULL, NULL, &snapshot) != TN_OK) {
    return snapshot_unavailable();
  }
  atomic_store(&runtime->snapshot, snapshot);
  return snapshot;
}

static void count_name(struct plugins *plugins, uint32_t *definitions, int step) {
  plugins->duplicates -= *definitions > 1;
  *definitions += (uint32_t)step;
  plugins->duplicates += *definitions > 1;
}

// Keeps count of what is published, which tells without building a registry that it has no
// conflict.
static void count_definitions(const struct generation *generation, int step) {
  struct plugins *plugins = generation->module.runtime->plugins;
  const struct catalog *catalog = &generation->catalog;
  for (size_t i = 0; i < catalog->schema_count; i++) {
    count_name(plugins, &catalog->schemas[i].name->definitions[0], step);
  }
  for (size_t i = 0; i < catalog->backend_count; i++) {
    count_name(plugins, &catalog->backends[i].name->definitions[1], step);
  }
  plugins->definitions +=
      (size_t)step * (catalog->schema_count + catalog->backend_count + catalog->kernel_count);
}

// Building each registry of a burst would take quadratic time. So while nobody reads them, the
// first reader is left to build the last.
static bool may_put_off_building(tn_runtime *runtime) {
  const struct snapshot *current = atomic_load(&runtime->snapshot);
  return runtime->plugins->definitions > LARGE_REGISTRY && runtime->plugins->duplicates == 0 &&
         (current == snapshot_pending() || !load_relaxed(&current->was_read));
}

static void remove_generation(struct generation *generation, struct removal *removal) {
  assert(!atomic_load(&generation->module.removed));
  if (generation->published) {
    count_definitions(generation, -1);
  }
  ring_remove(&generation->link);
  ring_append(&generation->module.runtime->plugins->retiring, &generation->link);
  atomic_store(&generation->module.removed, true);
  generation->next_removed = removal->generations;
  removal->generations = generation;
}

// A hook with no successor stays until its plugin is retired, and hears of its tensors moving out.
static void pass_hook(struct generation *incoming, struct generation *outgoing) {
  if (incoming && incoming->hook.def.notify) {
    hooks_swap(incoming->module.runtime, outgoing && outgoing->hooked ? &outgoing->hook : NULL,
               &incoming->hook);
    incoming->hooked = true;
    if (outgoing) {
      outgoing->hooked = false;
    }
  }
}

static void charge_copies(struct generation *generation) {
  const struct image *const images[] = {&generation->image, &generation->previous};
  for (size_t i = 0; i < COUNT(images); i++) {
    generation->charged += images[i]->is_copy ? images[i]->identity.st_size : 0;
  }
  account_add(&generation->module.runtime->ledger->plugin_copies, generation->charged != 0,
              generation->charged);
}

tn_status change_publish(tn_runtime *runtime, struct generation *incoming,
                         struct generation *outgoing, struct removal *removal) {
  struct snapshot *snapshot = snapshot_pending();
  TN_TRY(require_open(runtime));
  if (incoming) {
    count_definitions(incoming, 1);
  }
  const tn_status status = may_put_off_building(runtime)
                               ? TN_OK
                               : change_preview(runtime, incoming, outgoing, &snapshot);
  if (status != TN_OK) {
    if (incoming) {
      count_definitions(incoming, -1);
    }
    return status;
  }
  if (outgoing && is_plugin(outgoing)) {
    RING_EACH(struct generation, generation, &runtime->plugins->active) {
      if (goes_with(generation, outgoing)) {
        remove_generation(generation, removal);
      }
    }
  } else if (outgoing) {
    remove_generation(outgoing, removal);
  }
  if (incoming) {
    charge_copies(incoming);
    incoming->published = true;
    ring_append(&runtime->plugins->active, &incoming->link);
  }
  pass_hook(incoming, outgoing);
  if (incoming && incoming->observer.module) {
    observers_add(&incoming->observer);
  }
  removal->snapshot = atomic_exchange(&runtime->snapshot, snapshot);
  atomic_fetch_add(&runtime->plugins->changes, 1);
  return TN_OK;
}

void change_abandon(tn_runtime *runtime, struct generation *generation, struct removal *removal) {
  RING_EACH(struct generation, active, &runtime->plugins->active) {
    if (!generation || goes_with(active, generation)) {
      remove_generation(active, removal);
    }
  }
  if (generation) {
    remove_generation(generation, removal);
  } else {
    atomic_store(&runtime->released, true);
    removal->snapshot = atomic_exchange(&runtime->snapshot, snapshot_empty());
  }
}

uint64_t change_patience(tn_runtime *runtime) {
  return (uint64_t)flag_host(runtime, FLAG_DRAIN_TIMEOUT) * MILLISECOND;
}

// The application may free its own code and data as soon as the change returns, unless it has asked
// to be told when. All else can be retired later, so a call that hangs need not hold it up.
static uint64_t patience_for(tn_runtime *runtime, const struct removal *removal) {
  for (const struct generation *at = removal->generations; at; at = at->next_removed) {
    const bool is_applications =
        is_plugin(at) ? !at->image.mapping && !at->proxy : !at->parent && !at->release;
    if (is_applications || load_acquire(&runtime->released)) {
      return WAIT_FOR_EVER;
    }
  }
  return change_patience(runtime);
}

void change_complete(tn_runtime *runtime, struct removal *removal, bool may_wait) {
  struct saved_error error;
  error_save(&error);
  const bool drained = may_wait && removal->generations && !reclaim_inside_call(runtime) &&
                       reclaim_synchronize(runtime, patience_for(runtime, removal));
  if (removal->snapshot && (drained || !snapshot_is_built(removal->snapshot))) {
    snapshot_free(removal->snapshot);
    (void)reclaim_advance(runtime); // even if nobody waited, contexts must drop the old one
  } else if (removal->snapshot) {
    reclaim_later(runtime, &removal->snapshot->ref);
  }
  for (struct generation *generation = removal->generations, *next = NULL; generation;
       generation = next) {
    next = generation->next_removed;
    if (drained) {
      generation_retire(generation);
    } else {
      reclaim_later(runtime, &generation->retirement);
    }
  }
  if (may_wait) {
    reclaim_collect(runtime);
    remnants_retry(runtime, removal->generations ? REMNANTS_PER_CHANGE : 0);
  }
  *removal = (struct removal){0};
  error_restore(&error);
}

tn_status generation_discard(struct generation *generation, tn_status status) {
  tn_runtime *runtime = generation->module.runtime;
  struct removal removal = {0};
  lock(&runtime->plugins->lock);
  if (!atomic_load(&generation->module.removed)) {
    change_abandon(runtime, generation, &removal);
  }
  unlock(&runtime->plugins->lock);
  // No call ever saw it, so there are none to wait for.
  struct saved_error error;
  error_save(&error);
  for (struct generation *left = removal.generations, *next = NULL; left; left = next) {
    next = left->next_removed;
    generation_retire(left);
  }
  error_restore(&error);
  return status;
}
