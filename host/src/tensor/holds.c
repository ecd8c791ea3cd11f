// Keeps each tensor's list of the references that plugins have.
#include "tensor/holdings.h"

static struct tracker *tracker_of(const tn_tensor *tensor) {
  return runtime_of(tensor->storage)->tracker;
}

static bool is_for(const struct plugin_hold *hold, struct actor actor, const char *what) {
  return hold->actor.plugin == actor.plugin && hold->actor.op == actor.op &&
         hold->actor.phase == actor.phase && hold->what == what;
}

// Adds to a hold that is there, or makes one of a spare. False if it has neither.
static bool try_add(tn_tensor *tensor, struct actor actor, const char *what,
                    struct plugin_hold *new_spare) {
  struct tracker *tracker = tracker_of(tensor);
  lock(&tracker->lock);
  if (new_spare) {
    new_spare->next = tracker->spare_holds;
    tracker->spare_holds = new_spare;
  }
  struct plugin_hold *hold = load_relaxed(&tensor->holds);
  while (hold && !is_for(hold, actor, what)) {
    hold = hold->next;
  }
  if (!hold && tracker->spare_holds) {
    hold = tracker->spare_holds;
    tracker->spare_holds = hold->next;
    *hold =
        (struct plugin_hold){.next = load_relaxed(&tensor->holds), .actor = actor, .what = what};
    store_relaxed(&tensor->holds, hold);
  }
  if (hold) {
    hold->count++;
  }
  unlock(&tracker->lock);
  return hold != NULL;
}

void holds_add(tn_tensor *tensor, struct actor actor, const char *what) {
  if (!try_add(tensor, actor, what, NULL)) {
    (void)try_add(tensor, actor, what, NEW(runtime_of(tensor->storage), struct plugin_hold));
  }
}

static void unlink_hold(tn_tensor *tensor, struct plugin_hold *hold) {
  struct plugin_hold *before = load_relaxed(&tensor->holds);
  if (before == hold) {
    store_relaxed(&tensor->holds, hold->next);
  } else {
    while (before->next != hold) {
      before = before->next;
    }
    before->next = hold->next;
  }
  hold->next = tracker_of(tensor)->spare_holds;
  tracker_of(tensor)->spare_holds = hold;
}

// References are all alike, so a release ends the newest of those that are most like it.
static int likeness(const struct plugin_hold *hold, struct actor actor) {
  if (hold->actor.plugin != actor.plugin) {
    return 0;
  }
  return hold->actor.op != actor.op ? 1 : 2 + (hold->actor.phase == actor.phase);
}

void holds_remove(tn_tensor *tensor, const void *code) {
  if (!load_relaxed(&tensor->holds)) {
    return;
  }
  const struct actor actor = actor_of_caller(runtime_of(tensor->storage), code);
  lock(&tracker_of(tensor)->lock);
  struct plugin_hold *best = load_relaxed(&tensor->holds);
  for (struct plugin_hold *hold = best; hold; hold = hold->next) {
    best = likeness(hold, actor) > likeness(best, actor) ? hold : best;
  }
  if (best && --best->count == 0) {
    unlink_hold(tensor, best);
  }
  unlock(&tracker_of(tensor)->lock);
}

void holds_forget(tn_tensor *tensor) {
  lock(&tracker_of(tensor)->lock);
  for (struct plugin_hold *hold = NULL; (hold = load_relaxed(&tensor->holds));) {
    unlink_hold(tensor, hold);
  }
  unlock(&tracker_of(tensor)->lock);
}

void holds_destroy(tn_runtime *runtime) {
  for (struct plugin_hold *hold = runtime->tracker->spare_holds, *next = NULL; hold; hold = next) {
    next = hold->next;
    DELETE(runtime, hold);
  }
}

void holds_describe(struct text *text, const tn_tensor *tensor) {
  for (const struct plugin_hold *hold = load_relaxed(&tensor->holds); hold; hold = hold->next) {
    text_add(text, ", held by %s%s%s", hold->actor.plugin, hold->actor.op ? " for " : "",
             or_empty(hold->actor.op));
  }
}
