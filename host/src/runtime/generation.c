// The life of a generation: made, started, retired, and unmapped when nothing holds it.
#include "runtime/generation.h"

#include "call/binding.h"
#include "tensor/attachment.h"
#include <sized.h>

static tn_plugin_call plugin_call(const struct generation *generation) {
  return (tn_plugin_call){.size = sizeof(tn_plugin_call),
                          .host = generation->module.host,
                          .plugin_state = generation->module.state};
}

static void destroy_queued(struct deferred_ref *ref) {
  struct generation *generation = CONTAINER_OF(ref, struct generation, module.ref);
  tn_runtime *runtime = generation->module.runtime;
  assert(atomic_load(&generation->module.retired));
  if (generation->started && generation->manifest.stop) {
    const tn_plugin_call call = plugin_call(generation);
    generation->manifest.stop(&call);
  }
  if (generation->release) {
    generation->release(generation->release_data);
  }
  if (generation->manifest.flags & TN_PLUGIN_NO_UNMAP) {
    generation->image.handle = NULL;
  }
  image_close(&generation->image);
  image_close(&generation->previous);
  lock(&runtime->plugins->lock);
  ring_remove(&generation->link);
  unlock(&runtime->plugins->lock);
  if (generation->parent) {
    module_drop(&generation->parent->module, HOLD_REGISTRATION);
  }
  arena_free(&generation->arena);
  DELETE(runtime, generation);
  runtime_drop(runtime);
}

static void retire_now(struct deferred_ref *retirement) {
  generation_retire(CONTAINER_OF(retirement, struct generation, retirement));
}

tn_status generation_create(tn_runtime *runtime, struct generation **out_generation) {
  TN_TRY(require_open(runtime));
  struct generation *generation = NEW(runtime, struct generation);
  if (!generation) {
    return out_of_memory();
  }
  struct module *module = &generation->module;
  host_table_init(&module->table);
  deferred_init(&module->ref, destroy_queued);
  deferred_init(&generation->retirement, retire_now);
  module->runtime = runtime_hold(runtime);
  module->host = &module->table;
  module->name = APPLICATION;
  ring_init(&generation->link);
  generation->arena = arena_make(&runtime->platform);
  generation->image = generation->previous = (struct image){.path = "", .descriptor = -1};
  *out_generation = generation;
  return TN_OK;
}

tn_status generation_set_hook(struct generation *generation, const tn_tracker_hook *hook) {
  struct hook *ours = &generation->hook;
  if (!sized_read(&ours->def, sizeof ours->def, hook) || !ours->def.notify ||
      (ours->def.flags & ~(uint32_t)TN_HOOK_ALL)) {
    ours->def.notify = NULL;
    return invalid("the tracker hook has a wrong size or unknown flags, or lacks notify");
  }
  ours->def.flags |= is_plugin(generation) ? 0 : TN_HOOK_ALL;
  ours->hears_host = ours->def.flags & TN_HOOK_ALL;
  struct atom **backends =
      ARENA_NEW(&generation->arena, struct atom *, generation->catalog.backend_count);
  TN_TRY(arena_status(&generation->arena));
  for (size_t i = 0; i < generation->catalog.backend_count; i++) {
    backends[i] = generation->catalog.backends[i].name;
    ours->hears_host = ours->hears_host || !generation->catalog.backends[i].def.device;
  }
  ours->module = &generation->module;
  ours->backends = backends;
  ours->backend_count = generation->catalog.backend_count;
  return TN_OK;
}

static tn_status read_manifest(struct generation *generation) {
  struct module *module = &generation->module;
  const struct elf_file *file = &generation->image.file;
  const tn_manifest *given = generation->image.entry(module->host);
  tn_manifest manifest;
  if (!given) {
    error_adopt(TN_BAD_PLUGIN);
    return fail_within(TN_BAD_PLUGIN, "its entry returned no manifest");
  }
  if (!sized_read(&manifest, sizeof manifest, given) ||
      (manifest.flags & ~(uint32_t)TN_PLUGIN_NO_UNMAP)) {
    return invalid("its manifest has a wrong size, or unknown flags");
  }
  generation->manifest = manifest;
  TN_TRY(check_name("the plugin in its manifest", manifest.name, "_-"));
  if (file->note && strcmp(note_value(file, "name"), manifest.name) != 0) {
    return invalid("its note calls it '%s', but its manifest '%s'", note_value(file, "name"),
                   manifest.name);
  }
  TN_TRY(atom_intern_text(module->runtime, manifest.name, &module->name));
  // It is listed until after it is unmapped.
  generation->manifest.version = arena_string(&generation->arena, manifest.version);
  TN_TRY(catalog_read(&generation->catalog, &generation->arena, module, &manifest));
  return manifest.tracker_hook ? generation_set_hook(generation, manifest.tracker_hook) : TN_OK;
}

static tn_status start(struct generation *generation) {
  tn_runtime *runtime = generation->module.runtime;
  lock(&runtime->plugins->lock);
  generation->module.load_number = ++runtime->plugins->loads;
  unlock(&runtime->plugins->lock);
  const tn_status status = read_manifest(generation);
  if (status != TN_OK) {
    return status == TN_INVALID_ARGUMENT ? TN_BAD_PLUGIN : status;
  }
  for (size_t i = 0; i < generation->catalog.flag_count; i++) {
    flag_declare(runtime, &generation->catalog.flags[i]);
  }
  generation->declared_flags = true;
  tn_plugin_call call = plugin_call(generation);
  const tn_status started =
      generation->manifest.start ? plugin_status(generation->manifest.start(&call)) : TN_OK;
  if (started != TN_OK) {
    return fail_within(started, "it did not start");
  }
  generation->module.state = call.plugin_state;
  generation->started = true;
  return TN_OK;
}

tn_status generation_start(struct generation *generation) {
  const tn_status status = start(generation);
  return status == TN_OK ? TN_OK : blame_newer_abi(&generation->image.file, status);
}

// Counting references would not do: a plugin's state holds tensors, which hold its devices.
void generation_retire(struct generation *generation) {
  tn_runtime *runtime = generation->module.runtime;
  assert(generation->removed && !atomic_load(&generation->module.retired));
  atomic_store(&generation->module.retired, true);
  struct deferred_ref *taken = NULL; // chained through a field that is free while we hold them
  for (struct instance *instance = NULL; (instance = instance_take_retired(runtime));) {
    instance->ref.next = taken;
    taken = &instance->ref;
  }
  bindings_drop_retired(runtime);
  attachments_drop_retired(runtime);
  for (struct deferred_ref *next = NULL; taken; taken = next) {
    struct instance *instance = CONTAINER_OF(taken, struct instance, ref);
    next = taken->next;
    if (instance->space && !instance->parent && !instance->space->lost) {
      evacuate(instance->space);
      space_retire(instance->space);
    }
    instance_release(instance);
  }
  if (generation->hooked) {
    hooks_swap(runtime, &generation->hook, NULL);
    (void)reclaim_advance(runtime); // contexts may take their fast path again
  }
  if (generation->declared_flags) {
    for (size_t i = 0; i < generation->catalog.flag_count; i++) {
      flag_withdraw(runtime, &generation->catalog.flags[i]);
    }
  }
  deferred_release(runtime, &generation->module.ref);
}
