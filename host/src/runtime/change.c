// Publishes a new registry, and retires what is no longer in it.
#include "runtime/change.h"

struct generation *find_plugin(tn_runtime *runtime, const char *name) {
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    if (is_plugin(generation) && strcmp(generation->module.name, name) == 0) {
      return generation;
    }
  }
  return NULL;
}

static bool goes_with(const struct generation *generation, const struct generation *leaving) {
  return leaving && (generation == leaving || generation->parent == leaving);
}

// What a plugin registers while it is being loaded waits for the plugin itself.
static bool is_visible(const struct generation *generation, const struct generation *joining) {
  return !generation->parent || generation->parent->published || generation->parent == joining;
}

tn_status change_preview(tn_runtime *runtime, struct generation *joining,
                         const struct generation *leaving, struct snapshot **out_snapshot) {
  VECTOR(struct catalog *) catalogs = {0};
  bool room = true;
  TN_TRY(require_open(runtime));
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    if (!goes_with(generation, leaving) && is_visible(generation, joining)) {
      room = room && vector_push(&runtime->platform, &catalogs, &generation->catalog);
    }
  }
  if (joining && is_visible(joining, NULL)) {
    room = room && vector_push(&runtime->platform, &catalogs, &joining->catalog);
  }
  const tn_status status =
      room ? snapshot_build(runtime, catalogs.items, catalogs.count, out_snapshot)
           : out_of_memory();
  DELETE(runtime, catalogs.items);
  return status;
}

static void depart(struct generation *generation, struct departure *departure) {
  ring_remove(&generation->link);
  ring_append(&generation->module.runtime->plugins->retiring, &generation->link);
  generation->departed = true;
  generation->next_leaving = departure->generations;
  departure->generations = generation;
}

// A hook with no successor stays until its plugin is retired, and hears of its tensors moving out.
static void pass_hook(struct generation *joining, struct generation *leaving) {
  if (joining && joining->hook.def.notify) {
    hooks_swap(joining->module.runtime, leaving && leaving->hooked ? &leaving->hook : NULL,
               &joining->hook);
    joining->hooked = true;
    if (leaving) {
      leaving->hooked = false;
    }
  }
}

tn_status change_publish(tn_runtime *runtime, struct generation *joining,
                         struct generation *leaving, struct departure *departure) {
  struct snapshot *snapshot = NULL;
  TN_TRY(change_preview(runtime, joining, leaving, &snapshot));
  RING_EACH(struct generation, generation, &runtime->plugins->active) {
    if (goes_with(generation, leaving)) {
      depart(generation, departure);
    }
  }
  if (joining) {
    joining->published = true;
    ring_append(&runtime->plugins->active, &joining->link);
  }
  pass_hook(joining, leaving);
  departure->snapshot = atomic_exchange(&runtime->snapshot, snapshot);
  return TN_OK;
}

void change_abandon(tn_runtime *runtime, struct generation *generation,
                    struct departure *departure) {
  RING_EACH(struct generation, active, &runtime->plugins->active) {
    if (!generation || goes_with(active, generation)) {
      depart(active, departure);
    }
  }
  if (generation) {
    depart(generation, departure);
  } else {
    atomic_store(&runtime->released, true);
    departure->snapshot = atomic_exchange(&runtime->snapshot, snapshot_empty());
  }
}

void change_complete(tn_runtime *runtime, struct departure *departure, bool may_wait) {
  struct saved_error error;
  error_save(&error);
  const bool waits = may_wait && departure->generations && !reclaim_inside_call(runtime);
  if (waits) {
    reclaim_synchronize(runtime);
  }
  if (departure->snapshot && (waits || departure->snapshot == snapshot_empty())) {
    snapshot_free(departure->snapshot);
    (void)reclaim_advance(runtime);
  } else if (departure->snapshot) {
    reclaim_later(runtime, &departure->snapshot->held);
  }
  for (struct generation *generation = departure->generations, *next = NULL; generation;
       generation = next) {
    next = generation->next_leaving;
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
  struct departure departure = {0};
  lock(&runtime->plugins->lock);
  change_abandon(runtime, generation, &departure);
  unlock(&runtime->plugins->lock);
  // No call ever saw it, so there are none to wait for.
  struct saved_error error;
  error_save(&error);
  for (struct generation *left = departure.generations, *next = NULL; left; left = next) {
    next = left->next_leaving;
    generation_retire(left);
  }
  error_restore(&error);
  return status;
}
