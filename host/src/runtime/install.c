// Takes a plugin from its file to the registry. All that can fail comes before the one step that
// publishes it, and all that is slow happens without a lock.
#include "runtime/install.h"

#include "base/text.h"
#include "loader/folder.h"
#include "registry/choice.h"

#include <fcntl.h>
#include <tenon/plugins.h>
#include <tenon/query.h>
#include <unistd.h>

static bool may_replace(const struct install *request, const struct generation *old) {
  if (!request->watched) {
    return request->mode >= INSTALL_REPLACE;
  }
  return (request->owned && strcmp(request->owned, old->module.name) == 0) ||
         (*old->image.path && access(old->image.path, F_OK) != 0);
}

// Whether the newcomer may go on, given the plugin that has its name. Needs the lock.
static tn_status check_place(struct install *request, const struct generation *old,
                             const struct image *image) {
  if (!old) {
    return request->mode == INSTALL_ROLLBACK
               ? fail(TN_NOT_FOUND, "no plugin named '%s' is loaded", request->name)
               : TN_OK;
  }
  const bool is_same_file =
      *image->path && *old->image.path && same_file(&image->identity, &old->image.identity);
  if (may_replace(request, old)) {
    if (*image->path && !image->is_copy && *old->image.path && !old->image.is_copy &&
        (is_same_file || strcmp(image->real_path, old->image.real_path) == 0)) {
      return fail(TN_WRONG_STATE,
                  "with loader.private_copy off, its replacement needs another path");
    }
    return TN_OK;
  }
  request->already_loaded = is_same_file ? same_contents(&image->identity, &old->image.identity)
                                         : request->entry && request->entry == old->image.entry;
  request->shadowed = !request->already_loaded;
  return fail(TN_CONFLICT, "a plugin named '%s' is already loaded, %s%s", old->module.name,
              *old->image.path ? "from " : "linked into the program", old->image.path);
}

static tn_status check_place_now(tn_runtime *runtime, struct install *request,
                                 const struct image *image) {
  lock(&runtime->plugins->lock);
  const struct generation *old = find_plugin(runtime, request->name);
  tn_status status = check_place(request, old, image);
  // A file that is only touched, or closed twice, must not use up the way back to the one before.
  if (status == TN_OK && old && request->watched && image->is_copy && old->image.is_copy &&
      strcmp(image->path, old->image.path) == 0 &&
      have_same_bytes(image->descriptor, old->image.descriptor)) {
    request->already_loaded = true;
    status = TN_CONFLICT;
  }
  unlock(&runtime->plugins->lock);
  return status;
}

static tn_status open_previous(tn_runtime *runtime, struct generation *generation,
                               const char *name) {
  lock(&runtime->plugins->lock);
  const struct generation *current = find_plugin(runtime, name);
  tn_status status = TN_OK;
  if (!current) {
    status = fail(TN_NOT_FOUND, "no plugin of that name is loaded");
  } else if (current->previous.descriptor >= 0) {
    status = image_reopen(&generation->image, &generation->arena, &current->previous);
  } else if (current->previous.entry) {
    generation->image.entry = current->previous.entry;
  } else {
    status = fail(TN_WRONG_STATE, "it replaced nothing, or no copy of that was kept");
  }
  unlock(&runtime->plugins->lock);
  return status;
}

static tn_status open_image(tn_runtime *runtime, struct generation *generation,
                            const struct install *request) {
  if (request->mode == INSTALL_ROLLBACK) {
    return open_previous(runtime, generation, request->path);
  }
  if (request->entry) {
    generation->image.entry = request->entry;
    return TN_OK;
  }
  if (request->from_descriptor) {
    return image_open_descriptor(&generation->image, &generation->arena, request->descriptor,
                                 request->path);
  }
  return image_open(&generation->image, &generation->arena, request->path,
                    flag_host(runtime, FLAG_PRIVATE_COPY));
}

// A replacement starts the successors of the running backends at once, so the probe does too.
static tn_status probe(tn_runtime *runtime, const struct image *image, const char *name) {
  struct text running;
  text_clear(&running);
  for (struct instance *at = NULL; (at = instance_next(runtime, at));) {
    if (at->status == TN_OK && strcmp(at->backend->module->name, name) == 0 &&
        !(at->backend->def.flags & TN_BACKEND_EXCLUSIVE)) {
      text_add(&running, "%s:%u ", at->backend->name->text, at->device);
    }
  }
  return image_probe(image, running.data, flag_host(runtime, FLAG_PROBE_TIMEOUT));
}

static tn_status load_image(tn_runtime *runtime, struct generation *generation,
                            struct install *request, bool is_bundled) {
  struct image *image = &generation->image;
  TN_TRY(open_image(runtime, generation, request));
  if (image->entry) {
    return TN_OK;
  }
  request->foreign = !image->file.note;
  request->is_library = request->foreign && *image->file.soname;
  TN_TRY(atom_intern_text(runtime, note_value(&image->file, "name"), &request->name));
  TN_TRY(plugin_file_check(&image->file));
  if (request->watched || (request->mode == INSTALL_FOUND && !is_bundled)) {
    TN_TRY(require_protected(image->path));
  }
  TN_TRY(check_place_now(runtime, request, image));
  if (request->mode != INSTALL_ROLLBACK && (request->watched || flag_host(runtime, FLAG_PROBE))) {
    TN_TRY(probe(runtime, image, request->name));
  }
  image->copies_libraries = request->watched && image->is_copy;
  const tn_status status = image_map(image, runtime);
  request->lacks_library = image->lacks_library;
  return status;
}

static bool depends_on(const struct instance *instance, const struct generation *generation) {
  while (instance && instance->backend->module != &generation->module) {
    instance = instance->parent;
  }
  return instance != NULL;
}

static tn_status restart(const struct snapshot *preview, const struct instance *instance) {
  const char *name = instance->backend->name->text;
  const struct backend_slot *slot = NULL;
  struct instance *started = NULL;
  uint32_t ignored = 0;
  if (snapshot_require_backend(preview, name, &slot, &ignored) != TN_OK || slot->missing) {
    return TN_OK; // the new generation does without it
  }
  if ((instance->backend->def.flags | slot->backend->def.flags) & TN_BACKEND_EXCLUSIVE) {
    return fail(TN_WRONG_STATE,
                "backend '%s' has started, and cannot run twice at once; unload it first", name);
  }
  const tn_status status = backend_start(slot, instance->device, &started);
  return prefix_failure(status, "its backend '%s' did not start", name);
}

// Starts the successor of each running backend, so that one which cannot start replaces nothing.
static tn_status restart_backends(tn_runtime *runtime, struct generation *generation) {
  struct snapshot *preview = NULL;
  struct reader reader; // keeps the old generation, and all else in the preview
  reader_begin(runtime, &reader);
  lock(&runtime->plugins->lock);
  const struct generation *old = find_plugin(runtime, generation->module.name);
  tn_status status = old && old->catalog.backend_count
                         ? change_preview(runtime, generation, old, &preview)
                         : TN_OK;
  unlock(&runtime->plugins->lock);
  if (preview) {
    for (struct instance *at = NULL; (at = instance_next(runtime, at));) {
      if (status == TN_OK && at->status == TN_OK && depends_on(at, old)) {
        status = restart(preview, at);
      }
    }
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
  if (old->image.is_copy) {
    return image_share(&generation->previous, &generation->arena, &old->image);
  }
  generation->previous.entry = old->image.handle ? NULL : old->image.entry;
  return TN_OK;
}

// Needs the lock.
static tn_status publish(tn_runtime *runtime, struct generation *generation,
                         struct install *request, bool keeps_previous, struct removal *removal) {
  struct generation *old = find_plugin(runtime, generation->module.name);
  const bool going_back = request->mode == INSTALL_ROLLBACK;
  TN_TRY(check_place(request, old, &generation->image));
  if (old) {
    TN_TRY(catalog_inherit_schemas(&generation->catalog, &old->catalog, going_back, is_in_use,
                                   atomic_load(&runtime->snapshot)));
    if (keeps_previous && !going_back) {
      TN_TRY(keep_previous(generation, old));
    }
  }
  request->replaced = old != NULL;
  return change_publish(runtime, generation, old, removal);
}

static bool is_in_bundled_folder(const char *path) {
  char folder[4096];
  return path && bundled_path("plugins/", folder, sizeof folder) &&
         strncmp(path, folder, strlen(folder)) == 0;
}

static tn_status try_install(tn_runtime *runtime, struct generation *generation,
                             struct install *request, struct removal *removal) {
  TN_TRY(load_image(runtime, generation, request,
                    request->mode == INSTALL_FOUND && is_in_bundled_folder(request->path)));
  TN_TRY(generation_start(generation));
  request->name = generation->module.name;
  if (request->mode >= INSTALL_REPLACE) {
    TN_TRY(restart_backends(runtime, generation));
  }
  const bool keeps_previous = flag_host(runtime, FLAG_KEEP_PREVIOUS);
  lock(&runtime->plugins->lock);
  const tn_status status = publish(runtime, generation, request, keeps_previous, removal);
  unlock(&runtime->plugins->lock);
  return status;
}

static tn_status refuse(tn_runtime *runtime, struct generation *generation,
                        const struct install *request, tn_status status) {
  if (request->already_loaded) {
    return TN_OK;
  }
  if (request->mode == INSTALL_ROLLBACK) {
    return fail_within(status, "cannot roll back '%s'", request->path);
  }
  if (request->entry) {
    return fail_within(status, "cannot load a plugin that is linked in");
  }
  const bool shadowed = request->shadowed && (request->mode == INSTALL_FOUND || request->watched);
  record_add(runtime, shadowed ? TN_PLUGIN_STATE_SHADOWED : TN_PLUGIN_STATE_REFUSED,
             &generation->image, tn_last_error());
  return fail_within(status, "cannot load %s", request->path);
}

tn_status install(tn_runtime *runtime, struct install *request) {
  struct generation *generation = NULL;
  struct removal removal = {0};
  request->name = "";
  TN_TRY(generation_create(runtime, &generation));
  tn_status status = try_install(runtime, generation, request, &removal);
  if (status != TN_OK) {
    status = generation_discard(generation, refuse(runtime, generation, request, status));
  } else if (request->path) {
    record_remove(runtime, request->path);
  }
  change_complete(runtime, &removal, true);
  return status;
}

tn_status tn_plugin_load(tn_runtime *runtime, const char *path) {
  REQUIRE(runtime && path);
  return install(runtime, &(struct install){.mode = INSTALL_NEW, .path = path});
}

tn_status tn_plugin_load_descriptor(tn_runtime *runtime, int descriptor, const char *path) {
  REQUIRE(runtime && path && *path);
  if (fcntl(descriptor, F_GETFD) < 0) {
    return invalid("cannot load %s: descriptor %d is not open", path, descriptor);
  }
  return install(runtime, &(struct install){.mode = INSTALL_NEW,
                                            .path = path,
                                            .from_descriptor = true,
                                            .descriptor = descriptor});
}

tn_status tn_plugin_load_static(tn_runtime *runtime, tn_entry_fn entry) {
  REQUIRE(runtime && entry);
  return install(runtime, &(struct install){.mode = INSTALL_NEW, .entry = entry});
}

tn_status tn_plugin_replace(tn_runtime *runtime, const char *path) {
  REQUIRE(runtime && path);
  return install(runtime, &(struct install){.mode = INSTALL_REPLACE, .path = path});
}

tn_status tn_plugin_rollback(tn_runtime *runtime, const char *name) {
  REQUIRE(runtime && name);
  return install(runtime, &(struct install){.mode = INSTALL_ROLLBACK, .path = name});
}

tn_status tn_plugin_unload(tn_runtime *runtime, const char *name) {
  REQUIRE(runtime && name);
  struct removal removal = {0};
  lock(&runtime->plugins->lock);
  struct generation *generation = find_plugin(runtime, name);
  const tn_status status = generation ? change_publish(runtime, NULL, generation, &removal)
                                      : fail(TN_NOT_FOUND, "no plugin named '%s' is loaded", name);
  unlock(&runtime->plugins->lock);
  change_complete(runtime, &removal, true);
  return status;
}
