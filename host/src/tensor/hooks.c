// Tells tracker hooks what happens to storage.
#include "base/ledger.h"
#include "tensor/tracker.h"

void hooks_swap(tn_runtime *runtime, struct hook *old, struct hook *new) {
  struct tracker *tracker = runtime->tracker;
  lock(&tracker->lock);
  if (new) {
    // In the old one's place, so that an event under way reaches just one of the two.
    new->serial = old ? old->serial : next_serial(runtime);
    ring_append(old ? &old->link : &tracker->hooks, &new->link);
    atomic_fetch_add(&runtime->hook_count, 1);
    atomic_fetch_add(&runtime->host_hook_count, new->hears_host);
  }
  if (old) {
    ring_remove(&old->link);
    atomic_fetch_sub(&runtime->hook_count, 1);
    atomic_fetch_sub(&runtime->host_hook_count, old->hears_host);
  }
  unlock(&tracker->lock);
}

// Whether a backend's name, or a device's "name:N", is among the hook's own.
static bool is_own(const struct hook *hook, const char *name) {
  if (!name) {
    return false;
  }
  for (size_t i = 0; i < hook->backend_count; i++) {
    const size_t length = strlen(hook->backends[i]->text);
    if (strncmp(name, hook->backends[i]->text, length) == 0 &&
        (name[length] == '\0' || name[length] == ':')) {
      return true;
    }
  }
  return false;
}

static struct hook *hold_next(struct tracker *tracker, uint64_t after,
                              const tn_tracker_event *event) {
  struct hook *found = NULL;
  lock(&tracker->lock);
  RING_EACH(struct hook, hook, &tracker->hooks) {
    if (hook->serial > after && ((hook->def.flags & TN_HOOK_ALL) || is_own(hook, event->backend) ||
                                 is_own(hook, event->space) || is_own(hook, event->source))) {
      found = hook;
      module_hold(hook->module, HOLD_HOOK);
      break;
    }
  }
  unlock(&tracker->lock);
  return found;
}

void hooks_notify(struct storage *storage, uint32_t kind, const char *space, const char *source) {
  tn_runtime *runtime = runtime_of(storage);
  const bool met_a_device = load_acquire(&storage->tag) & (TAG_INDIRECT | TAG_STALE | TAG_COPIED);
  const bool on_a_device = source || kind == TN_TRACKER_EVENT_DROP || met_a_device;
  if (storage->id == 0 ||
      !(on_a_device ? load_relaxed(&runtime->hook_count) != 0 : host_has_listeners(runtime))) {
    return;
  }
  tn_tensor *first = &block_of(storage)->tensor;
  tn_tracker_event event = {.size = sizeof event,
                            .kind = kind,
                            .storage = storage->id,
                            .bytes = storage->bytes,
                            .space = space,
                            .source = source,
                            .op = storage->origin.op,
                            .backend = storage->origin.backend,
                            .view = &first->layout.view,
                            .tensor = kind == TN_TRACKER_EVENT_CREATE ? first : NULL};
  uint64_t after = 0;
  for (struct hook *hook = NULL; (hook = hold_next(runtime->tracker, after, &event));) {
    after = hook->serial;
    event.host = hook->module->load_number ? hook->module->host : NULL;
    event.plugin_state = hook->module->state;
    event.data = hook->def.data;
    const struct actor outer = actor_enter(hook->module, event.op, "its hook");
    hook->def.notify(&event);
    (void)actor_swap(outer);
    module_drop(hook->module, HOLD_HOOK);
  }
}
