// Carries a plugin's backends and schemas over to its next generation.
#include "runtime/succession.h"

#include "device/stream.h"
#include "registry/choice.h"

static bool depends_on(const struct instance *instance, const char *plugin) {
  while (instance && strcmp(instance->backend->module->name, plugin) != 0) {
    instance = instance->parent;
  }
  return instance != NULL;
}

static bool has_bound_stream(struct space *space) {
  bool found = false;
  for (struct stream *stream = NULL; (stream = stream_next(space, stream));) {
    found = found || atomic_load(&stream->is_bound);
  }
  return found;
}

// A successor opens the device anew, and knows none of the old one's handles. A queue carries over
// only if it belongs to native objects that the application gave, which the successor gets too.
static tn_status check_interop(const struct instance *instance) {
  struct space *space = instance->space;
  if (!space || instance->parent || space->lost) {
    return TN_OK;
  }
  const unsigned imports = atomic_load(&space->imports);
  if (imports != 0) {
    return fail(TN_WRONG_STATE,
                "%s has imported memory (%u), which a new build could not take over; release those "
                "tensors first",
                space->name, imports);
  }
  if (!instance->has_natives && has_bound_stream(space)) {
    return fail(
        TN_WRONG_STATE,
        "%s has a bound queue, which a new build could not use; release that context first, "
        "or give the backend the native objects that the queue belongs to",
        space->name);
  }
  return TN_OK;
}

tn_status running_backends_list(tn_runtime *runtime, const char *plugin,
                                struct running_backends *out_running) {
  tn_status status = TN_OK;
  *out_running = (struct running_backends){0};
  for (struct instance *at = NULL; (at = instance_next(runtime, at));) {
    if (status != TN_OK || at->status != TN_OK || !depends_on(at, plugin) ||
        atomic_load(&at->backend->module->removed)) {
      continue;
    }
    const struct running_backend running = {at->backend->name, at->device,
                                            strcmp(at->backend->module->name, plugin) == 0,
                                            at->backend->def.flags & TN_BACKEND_EXCLUSIVE};
    status =
        vector_push(&runtime->platform, out_running, running) ? check_interop(at) : out_of_memory();
  }
  return status;
}

static tn_status restart(const struct snapshot *preview, const struct running_backend *running,
                         bool is_beside_old) {
  const char *name = running->name->text;
  const struct backend_slot *slot = NULL;
  struct instance *started = NULL;
  uint32_t ignored = 0;
  if (snapshot_require_backend(preview, name, &slot, &ignored) != TN_OK || slot->missing) {
    return TN_OK; // the new generation does without it
  }
  if (is_beside_old &&
      (running->is_exclusive || (slot->backend->def.flags & TN_BACKEND_EXCLUSIVE))) {
    return fail(TN_WRONG_STATE,
                "backend '%s' has started, and cannot run twice at once; unload it first", name);
  }
  const tn_status status = backend_start(slot, running->device, &started);
  return prefix_failure(status, "its backend '%s' did not start", name);
}

tn_status running_backends_restart(struct generation *generation,
                                   const struct running_backends *running) {
  tn_runtime *runtime = generation->module.runtime;
  if (running->count == 0) {
    return TN_OK;
  }
  struct snapshot *preview = NULL;
  struct reader reader; // keeps all that is in the preview
  reader_begin(runtime, &reader);
  lock(&runtime->plugins->lock);
  const struct generation *old = find_plugin(runtime, generation->module.name);
  tn_status status = change_preview(runtime, generation, old, &preview);
  unlock(&runtime->plugins->lock);
  for (size_t i = 0; status == TN_OK && i < running->count; i++) {
    status = restart(preview, &running->items[i], old != NULL);
  }
  if (preview) {
    snapshot_free(preview);
  }
  reader_end(runtime, &reader);
  return status;
}

// It has been called, or another plugin has a kernel that counts on it.
static bool is_in_use(const struct schema *schema, void *data) {
  const struct op_slot *op = snapshot_op(data, schema->name);
  bool used = atomic_load(&schema->used);
  for (size_t i = 0; i < op->kernel_count; i++) {
    used = used || op->kernels[i].kernel->module->host != schema->module->host;
  }
  return used;
}

static tn_status keep_previous(struct generation *generation, const struct generation *old) {
  if (old->image.is_private) {
    return image_share(&generation->previous, &generation->arena, &old->image);
  }
  generation->previous.entry = *old->image.path ? NULL : old->image.entry;
  return TN_OK;
}

tn_status succeed(struct generation *generation, const struct generation *old, bool going_back,
                  bool keeps_previous) {
  struct snapshot *snapshot = change_current(generation->module.runtime);
  TN_TRY(snapshot_status(snapshot));
  TN_TRY(catalog_inherit_schemas(&generation->catalog, &old->catalog, going_back, is_in_use,
                                 snapshot));
  return keeps_previous && !going_back ? keep_previous(generation, old) : TN_OK;
}
