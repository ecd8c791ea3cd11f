// The life of a generation: made, started, retired, and unmapped when nothing holds it.
#include "runtime/generation.h"

#include "call/binding.h"
#include "runtime/remnants.h"
#include "tensor/attachment.h"
#include <sized.h>

static tn_plugin_call plugin_call(const struct generation *generation) {
  return (tn_plugin_call){.size = sizeof(tn_plugin_call),
                          .host = generation->module.host,
                          .plugin_state = generation->module.state};
}

void generation_stop(struct generation *generation) {
  assert(atomic_load(&generation->module.retired));
  if (generation->started && !generation->stopped && generation->manifest.stop) {
    const tn_plugin_call call = plugin_call(generation);
    const struct actor outer = actor_enter(&generation->module, NULL, "stop");
    generation->manifest.stop(&call);
    (void)actor_swap(outer);
  }
  generation->stopped = true;
}

tn_status generation_save(const struct generation *generation, struct handover *out_handover) {
  *out_handover = (struct handover){0};
  if (!generation->manifest.save_state) {
    return TN_OK;
  }
  const tn_plugin_call call = plugin_call(generation);
  struct handover saved = {.is_there = true};
  const tn_status status =
      plugin_status(generation->manifest.save_state(&call, &saved.data, &saved.size));
  if (status == TN_OK) {
    *out_handover = saved;
  }
  return prefix_failure(status, "the build in service did not save its state");
}

tn_status generation_restore(const struct generation *generation, const struct handover *handover) {
  if (!handover->is_there || !generation->manifest.restore_state) {
    return TN_OK;
  }
  const tn_plugin_call call = plugin_call(generation);
  const struct actor outer = actor_enter(&generation->module, NULL, "restore_state");
  const tn_status status =
      plugin_status(generation->manifest.restore_state(&call, handover->data, handover->size));
  (void)actor_swap(outer);
  return prefix_failure(status, "it did not take over the state of the build in service");
}

void handover_free(tn_runtime *runtime, struct handover *handover) {
  ledger_free(runtime, handover->data);
  *handover = (struct handover){0};
}

static void destroy_queued(struct deferred_ref *ref) {
  struct generation *generation = CONTAINER_OF(ref, struct generation, module.ref);
  tn_runtime *runtime = generation->module.runtime;
  generation_stop(generation);
  proxy_close(generation->proxy);
  if (generation->release) {
    generation->release(generation->release_data);
  }
  ledger_remove_code(runtime, &generation->code);
  account_add(&runtime->ledger->plugin_copies, -(generation->charged != 0), -generation->charged);
  remnants_take_mapping(generation);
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
  generation->image = generation->previous = NO_IMAGE;
  ring_init(&generation->code.link);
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
  error_deliver();
  module->image = generation->image.descriptor >= 0 ? &generation->image : NULL;
  module->state = generation->proxy;
  const tn_manifest *given =
      generation->proxy ? proxy_manifest(generation->proxy) : generation->image.entry(module->host);
  tn_manifest manifest;
  if (!given) {
    return error_is_unread()
               ? fail_within(TN_BAD_PLUGIN, "its entry returned no manifest")
               : fail(TN_BAD_PLUGIN, "its entry returned no manifest, and gave no reason");
  }
  if (!sized_read(&manifest, sizeof manifest, given) ||
      (manifest.flags & ~(uint32_t)TN_PLUGIN_NO_UNMAP)) {
    return invalid("its manifest has a wrong size, or unknown flags");
  }
  generation->manifest = manifest;
  generation->manifest.version = arena_string(&generation->arena, manifest.version); // for listing
  if (generation->image.mapping && (manifest.flags & TN_PLUGIN_NO_UNMAP)) {
    generation->image.mapping->stays_because = "its flag TN_PLUGIN_NO_UNMAP";
  }
  TN_TRY(check_name("the plugin in its manifest", manifest.name, "_-"));
  if (file->note && strcmp(note_value(file, "name"), manifest.name) != 0) {
    return invalid("its note calls it '%s', but its manifest '%s'", note_value(file, "name"),
                   manifest.name);
  }
  TN_TRY(atom_intern_text(module->runtime, manifest.name, &module->name));
  if (generation->image.mapping) {
    const struct span code = generation->image.mapping->code;
    generation->code =
        (struct code_range){.begin = code.begin, .end = code.end, .plugin = module->name};
    ledger_add_code(module->runtime, &generation->code);
  }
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
  const struct actor outer = actor_enter(&generation->module, NULL, "start");
  const tn_status started =
      generation->manifest.start ? plugin_status(generation->manifest.start(&call)) : TN_OK;
  (void)actor_swap(outer);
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
  assert(atomic_load(&generation->module.removed) && !atomic_load(&generation->module.retired));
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
  if (generation->published && generation->observer.module) {
    observers_remove(&generation->observer);
    (void)reclaim_advance(runtime);
  }
  if (generation->declared_flags) {
    for (size_t i = 0; i < generation->catalog.flag_count; i++) {
      flag_withdraw(runtime, &generation->catalog.flags[i]);
    }
  }
  deferred_release(runtime, &generation->module.ref);
}
