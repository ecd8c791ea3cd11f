// Publishes a new registry, and retires what is no longer in it.
#include "runtime/change.h"

struct generation *find_plugin(tn_runtime *runtime, const char *name) {
  assert(is_locked(&runtime->plugins->lock));
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    if (is_plugin(generation) && strcmp(generation->module.name, name) == 0) {
      return generation;
    }
  }
  return NULL;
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
    if (!goes_with(generation, outgoing) && is_visible(generation, incoming)) {
      room = room && vector_push(&runtime->platform, &catalogs, &generation->catalog);
    }
  }
  if (incoming && is_visible(incoming, NULL)) {
    room = room && vector_push(&runtime->platform, &catalogs, &incoming->catalog);
  }
  const tn_status status =
      room ? snapshot_build(runtime, catalogs.items, catalogs.count, out_snapshot)
           : out_of_memory();
  DELETE(runtime, catalogs.items);
  return status;
}

static void remove_generation(struct generation *generation, struct removal *removal) {
  assert(!generation->removed);
  ring_remove(&generation->link);
  ring_append(&generation->module.runtime->plugins->retiring, &generation->link);
  generation->removed = true;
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

tn_status change_publish(tn_runtime *runtime, struct generation *incoming,
                         struct generation *outgoing, struct removal *removal) {
  struct snapshot *snapshot = NULL;
  TN_TRY(change_preview(runtime, incoming, outgoing, &snapshot));
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    if (goes_with(generation, outgoing)) {
      remove_generation(generation, removal);
    }
  }
  if (incoming) {
    incoming->published = true;
    ring_append(&runtime->plugins->active, &incoming->link);
  }
  pass_hook(incoming, outgoing);
  removal->snapshot = atomic_exchange(&runtime->snapshot, snapshot);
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

void change_complete(tn_runtime *runtime, struct removal *removal, bool may_wait) {
  struct saved_error error;
  error_save(&error);
  const bool waits = may_wait && removal->generations && !reclaim_inside_call(runtime);
  if (waits) {
    reclaim_synchronize(runtime);
  }
  if (removal->snapshot && (waits || removal->snapshot == snapshot_empty())) {
    snapshot_free(removal->snapshot);
    (void)reclaim_advance(runtime); // even if nobody waited, contexts must drop the old one
  } else if (removal->snapshot) {
    reclaim_later(runtime, &removal->snapshot->ref);
  }
  for (struct generation *generation = removal->generations, *next = NULL; generation;
       generation = next) {
    next = generation->next_removed;
    if (waits) {
      generation_retire(generation);
    } else {
      reclaim_later(runtime, &generation->retirement);
    }
  }
  if (may_wait) {
    reclaim_collect(runtime);
  }
  error_restore(&error);
}

tn_status generation_discard(struct generation *generation, tn_status status) {
  tn_runtime *runtime = generation->module.runtime;
  struct removal removal = {0};
  lock(&runtime->plugins->lock);
  change_abandon(runtime, generation, &removal);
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
