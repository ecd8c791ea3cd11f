// Takes a plugin from its file to the registry. All that can fail comes before the one step that
// publishes it, and all that is slow happens without a lock.
#include "runtime/install.h"

#include "base/text.h"
#include "loader/folder.h"
#include "runtime/close_first.h"

#include <fcntl.h>
#include <tenon/plugins.h>
#include <tenon/query.h>
#include <unistd.h>

static bool may_replace(const struct install *request, const struct generation *old) {
  if (!request->watched || request->admit || request->tried) {
    return request->mode >= INSTALL_REPLACE;
  }
  return (request->owned && strcmp(request->owned, old->module.name) == 0) ||
         (*old->image.path && access(old->image.path, F_OK) != 0);
}

// The plugin whose place the newcomer wants, or null. One that yields and one that does not are no
// rivals, unless the newcomer is meant as a replacement. Needs the lock.
static struct generation *find_rival(const struct generation *newcomer,
                                     const struct install *request, const char *name) {
  tn_runtime *runtime = newcomer->module.runtime;
  struct generation *old = find_plugin(runtime, name);
  if (!old || old->yields == newcomer->yields || may_replace(request, old)) {
    return old;
  }
  RING_EACH(struct generation, other, &runtime->plugins->active) {
    if (is_plugin(other) && other->yields == newcomer->yields &&
        strcmp(other->module.name, name) == 0) {
      return other;
    }
  }
  return NULL;
}

// Whether the newcomer may go on, given the plugin that has its name. Needs the lock.
static tn_status check_place(struct install *request, const struct generation *old,
                             const struct image *image) {
  if (request->tried && request->incumbent != (old ? old->module.load_number : 0)) {
    return fail(TN_WRONG_STATE, "'%s' has changed since the trial, so try it again", request->name);
  }
  if (!old) {
    return request->mode == INSTALL_ROLLBACK
               ? fail(TN_NOT_FOUND, "no plugin named '%s' is loaded", request->name)
               : TN_OK;
  }
  const bool is_same_file =
      *image->path && *old->image.path && same_file(&image->identity, &old->image.identity);
  if (may_replace(request, old)) {
    if (is_same_file && !image->is_private && !old->image.is_copy) {
      return fail(TN_WRONG_STATE,
                  "with loader.private_copy off, its replacement must be another file");
    }
    return TN_OK;
  }
  // A search lists even an equal copy as shadowed, since changing that file would have no effect.
  request->already_loaded = request->entry ? request->entry == old->image.entry
                                           : (is_same_file || request->mode != INSTALL_FOUND) &&
                                                 images_are_equal(image, &old->image);
  request->shadowed = !request->already_loaded;
  return fail(TN_CONFLICT, "a plugin named '%s' is already loaded, %s%s", old->module.name,
              *old->image.path ? "from " : "linked into the program", old->image.path);
}

static tn_status check_place_now(const struct generation *newcomer, struct install *request) {
  tn_runtime *runtime = newcomer->module.runtime;
  lock(&runtime->plugins->lock);
  const struct generation *old = find_rival(newcomer, request, request->name);
  const tn_status status = check_place(request, old, &newcomer->image);
  if (!old && find_plugin(runtime, request->name)) {
    request->mode = INSTALL_NEW; // it comes beside that one, and takes nothing over
  }
  unlock(&runtime->plugins->lock);
  return status;
}

// How a new image stands to the plugin of its name.
struct kinship {
  bool is_in_service; // these very bytes are, from that very path, and isolated or not alike
  bool has_run;       // they have, in this process
};

static struct kinship kinship_of(tn_runtime *runtime, const char *name, const struct image *image) {
  lock(&runtime->plugins->lock);
  const struct generation *old = find_plugin(runtime, name);
  const bool is_equal = old && images_are_equal(image, &old->image);
  const struct kinship kinship = {is_equal && strcmp(image->path, old->image.path) == 0 &&
                                      image->is_isolated == old->image.is_isolated,
                                  is_equal || (old && images_are_equal(image, &old->previous))};
  unlock(&runtime->plugins->lock);
  return kinship;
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
  if (request->tried) {
    return image_reopen(&generation->image, &generation->arena, request->tried);
  }
  if (request->from_descriptor) {
    return image_open_descriptor(&generation->image, &generation->arena, request->descriptor,
                                 request->path);
  }
  return image_open(&generation->image, &generation->arena, request->path,
                    request->isolates || request->admit || flag_host(runtime, FLAG_PRIVATE_COPY));
}

static bool is_among_names(const char *names, const char *name) {
  for (const char *at = names; *(at += strspn(at, ", "));) {
    const size_t length = strcspn(at, ", ");
    if (length == strlen(name) && strncmp(at, name, length) == 0) {
      return true;
    }
    at += length;
  }
  return false;
}

// What replaces an isolated plugin is isolated too. A rollback goes back to things as they were.
static tn_status choose_isolation(tn_runtime *runtime, struct image *image,
                                  const struct install *request) {
  const char *names = NULL;
  TN_TRY(flag_host_text(runtime, FLAG_ISOLATE, &names));
  image->is_isolated |= request->isolates || is_among_names(names, request->name);
  lock(&runtime->plugins->lock);
  const struct generation *old = find_plugin(runtime, request->name);
  image->is_isolated |= request->mode == INSTALL_REPLACE && old && old->proxy;
  unlock(&runtime->plugins->lock);
  return TN_OK;
}

// A replacement starts the successors of the running backends at once, so the probe does too.
static tn_status probe(tn_runtime *runtime, const struct image *image,
                       const struct running_backends *running) {
  struct text names;
  text_clear(&names);
  for (size_t i = 0; i < running->count; i++) {
    if (running->items[i].is_own && !running->items[i].is_exclusive) {
      text_add(&names, "%s:%u ", running->items[i].name->text, running->items[i].device);
    }
  }
  return image_probe(image, names.data, flag_host(runtime, FLAG_PROBE_TIMEOUT));
}

static tn_status probe_if_due(tn_runtime *runtime, const struct image *image,
                              const struct install *request, const struct running_backends *running,
                              bool has_run) {
  if (request->mode == INSTALL_ROLLBACK || image->is_isolated || request->admit) {
    return TN_OK;
  }
  if (request->watched || flag_host(runtime, FLAG_PROBE)) {
    return probe(runtime, image, running);
  }
  if (request->mode != INSTALL_REPLACE || has_run || flag_host_is_set(runtime, FLAG_PROBE) ||
      !flag_host(runtime, FLAG_PROBE_REPLACEMENTS)) {
    return TN_OK;
  }
  const tn_status status = probe(runtime, image, running);
  if (status != TN_IO_ERROR) {
    return status;
  }
  // A sandbox may forbid starting programs, and nobody has insisted on one.
  log_message(runtime, TN_LOG_WARNING, "%s is loaded untried: %s", image->path, tn_last_error());
  return TN_OK;
}

static tn_status check_libraries(const struct image *image, struct install *request,
                                 struct arena *arena, struct library_survey *out_survey) {
  const tn_status status = libraries_check(image, arena, out_survey);
  request->library_tls = out_survey->static_tls;
  // An earlier build has kept the libraries that it had, whatever their files hold now.
  if (status != TN_OK && (status == TN_OUT_OF_MEMORY || !image->libraries)) {
    request->lacks_library = true;
    return status;
  }
  return TN_OK;
}

tn_status install_map(struct generation *generation, struct install *request) {
  tn_runtime *runtime = generation->module.runtime;
  struct image *image = &generation->image;
  struct arena arena = arena_make(&runtime->platform);
  struct library_survey survey;
  tn_status status = check_libraries(image, request, &arena, &survey);
  if (status == TN_OK && survey.bound) {
    status = fail(TN_CONFLICT, "its library %s calls into another plugin, or another build of it",
                  survey.bound);
  }
  if (status == TN_OK) {
    status = image_map(image, runtime, survey.loaded.items, survey.loaded.count);
    request->lacks_library = status != TN_OK;
  }
  arena_free(&arena);
  return status;
}

// All that can be known of a file without running it here.
static tn_status vet(struct generation *generation, struct install *request,
                     struct running_backends *out_running) {
  tn_runtime *runtime = generation->module.runtime;
  struct image *image = &generation->image;
  request->foreign = !image->file.note;
  request->is_library = request->foreign && *image->file.soname;
  TN_TRY(atom_intern_text(runtime, note_value(&image->file, "name"), &request->name));
  TN_TRY(plugin_file_check(&image->file));
  if (request->watched || (request->mode == INSTALL_FOUND && !request->is_bundled)) {
    request->may_succeed_later = true; // the cure may be for its folder
    TN_TRY(require_protected(image->path));
    request->may_succeed_later = false;
  }
  generation->yields = strcmp(or_empty(note_value(&image->file, "yields")), "1") == 0;
  TN_TRY(check_place_now(generation, request));
  TN_TRY(choose_isolation(runtime, image, request));
  if (request->mode < INSTALL_REPLACE) {
    return probe_if_due(runtime, image, request, out_running, false);
  }
  struct arena arena = arena_make(&runtime->platform);
  tn_status status = image->is_isolated
                         ? TN_OK
                         : check_libraries(image, request, &arena, &(struct library_survey){0});
  arena_free(&arena);
  TN_TRY(status);
  const struct kinship kinship = kinship_of(runtime, request->name, image);
  // A file that is only touched, or closed twice, must not use up the way back to the one before.
  if ((request->watched || request->keeps_equal) && kinship.is_in_service) {
    request->already_loaded = true;
    return TN_CONFLICT;
  }
  status = running_backends_list(runtime, request->name, out_running);
  request->may_succeed_later = status != TN_OK;
  TN_TRY(status);
  return probe_if_due(runtime, image, request, out_running, kinship.has_run);
}

static tn_status publish(struct generation *generation, struct install *request,
                         struct removal *removal) {
  tn_runtime *runtime = generation->module.runtime;
  const bool keeps_previous = flag_host(runtime, FLAG_KEEP_PREVIOUS);
  lock(&runtime->plugins->lock);
  struct generation *old = find_rival(generation, request, generation->module.name);
  tn_status status = check_place(request, old, &generation->image);
  if (status == TN_OK && old) {
    status = succeed(generation, old, request->mode == INSTALL_ROLLBACK, keeps_previous);
  }
  if (status == TN_OK) {
    status = change_publish(runtime, generation, old, removal);
  }
  request->replaced = old != NULL;
  unlock(&runtime->plugins->lock);
  return status;
}

static tn_status hand_over_and_publish(struct generation *generation, struct install *request,
                                       struct removal *removal) {
  tn_runtime *runtime = generation->module.runtime;
  struct handover handover = {0};
  struct reader reader; // keeps the old generation
  reader_begin(runtime, &reader);
  lock(&runtime->plugins->lock);
  const struct generation *old = find_plugin(runtime, generation->module.name);
  unlock(&runtime->plugins->lock);
  tn_status status = old ? generation_save(old, &handover) : TN_OK;
  if (status == TN_OK) {
    status = generation_restore(generation, &handover);
  }
  if (status == TN_OK) {
    status = publish(generation, request, removal);
  }
  handover_free(runtime, &handover);
  reader_end(runtime, &reader);
  return status;
}

// No call changes the state between its saving and the switch, unless one outlasts the wait.
static tn_status publish_with_state(struct generation *generation, struct install *request,
                                    struct removal *removal) {
  tn_runtime *runtime = generation->module.runtime;
  if (reclaim_inside_call(runtime)) {
    return hand_over_and_publish(generation, request, removal);
  }
  reclaim_pause(runtime);
  (void)reclaim_synchronize(runtime, change_patience(runtime));
  const tn_status status = hand_over_and_publish(generation, request, removal);
  (void)reclaim_advance(runtime);
  reclaim_resume(runtime);
  return status;
}

static tn_status load_beside(struct generation *generation, struct install *request,
                             const struct running_backends *running, struct removal *removal) {
  if (generation->image.is_isolated) {
    TN_TRY(proxy_open(&generation->module, &generation->image, &generation->proxy));
  } else if (!generation->image.entry) {
    TN_TRY(check_static_tls(&generation->image, request));
    TN_TRY(install_map(generation, request));
  }
  TN_TRY(generation_start(generation));
  request->name = generation->module.name;
  TN_TRY(running_backends_restart(generation, running));
  return request->mode >= INSTALL_REPLACE && generation->manifest.restore_state
             ? publish_with_state(generation, request, removal)
             : publish(generation, request, removal);
}

static tn_status try_install(tn_runtime *runtime, struct generation *generation,
                             struct install *request, struct running_backends *running,
                             struct removal *removal) {
  TN_TRY(open_image(runtime, generation, request));
  if (!generation->image.entry) {
    TN_TRY(vet(generation, request, running));
  } else if (request->mode == INSTALL_ROLLBACK) {
    TN_TRY(running_backends_list(runtime, request->path, running));
  }
  if (request->admit) {
    TN_TRY(request->admit(&generation->image, request));
    request->is_admitted = true;
    return TN_DECLINED;
  }
  if (!generation->image.entry && !generation->image.is_isolated &&
      request->mode >= INSTALL_REPLACE && must_close_first(generation, request)) {
    const tn_status status = replace_closing_first(generation, request);
    if (status != TN_DECLINED || generation->image.mapping ||
        atomic_load(&generation->module.removed)) {
      return status;
    }
  }
  return load_beside(generation, request, running, removal);
}

static tn_status refuse(tn_runtime *runtime, struct generation *generation,
                        const struct install *request, tn_status status) {
  if (request->already_loaded || request->is_admitted) {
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
  module_hold(&generation->module, HOLD_REPLACEMENT);
  struct running_backends running = {0};
  tn_status status = try_install(runtime, generation, request, &running, &removal);
  DELETE(runtime, running.items);
  if (status != TN_OK) {
    status = refuse(runtime, generation, request, status);
    (void)generation_discard(generation, status);
  } else if (request->path) {
    record_remove(runtime, request->path);
  }
  module_drop(&generation->module, HOLD_REPLACEMENT);
  change_complete(runtime, &removal, true);
  return status;
}

uint64_t plugin_library_stamp(tn_runtime *runtime, const char *name) {
  struct span libraries[MOST_PRIVATE_LIBRARIES];
  lock(&runtime->plugins->lock);
  const struct generation *generation = find_plugin(runtime, name);
  const struct mapping *mapping = generation ? generation->image.mapping : NULL;
  const size_t count = mapping ? mapping->library_count : 0;
  for (size_t i = 0; i < count; i++) {
    libraries[i] = mapping->libraries[i];
  }
  unlock(&runtime->plugins->lock);
  uint64_t stamp = 0;
  for (size_t i = 0; i < count; i++) {
    stamp += library_stamp(libraries[i]);
  }
  return stamp;
}

tn_status tn_plugin_load(tn_runtime *runtime, const char *path) {
  REQUIRE(runtime && path);
  return install(runtime, &(struct install){.mode = INSTALL_NEW, .path = path});
}

static tn_status install_descriptor(tn_runtime *runtime, enum install_mode mode, int descriptor,
                                    const char *path) {
  if (fcntl(descriptor, F_GETFD) < 0) {
    return invalid("cannot load %s: descriptor %d is not open", path, descriptor);
  }
  return install(
      runtime, &(struct install){
                   .mode = mode, .path = path, .from_descriptor = true, .descriptor = descriptor});
}

tn_status tn_plugin_load_descriptor(tn_runtime *runtime, int descriptor, const char *path) {
  REQUIRE(runtime && path && *path);
  return install_descriptor(runtime, INSTALL_NEW, descriptor, path);
}

tn_status tn_plugin_replace_descriptor(tn_runtime *runtime, int descriptor, const char *path) {
  REQUIRE(runtime && path && *path);
  return install_descriptor(runtime, INSTALL_REPLACE, descriptor, path);
}

tn_status tn_plugin_load_static(tn_runtime *runtime, tn_entry_fn entry) {
  REQUIRE(runtime && entry);
  return install(runtime, &(struct install){.mode = INSTALL_NEW, .entry = entry});
}

tn_status tn_plugin_replace(tn_runtime *runtime, const char *path) {
  REQUIRE(runtime && path);
  return install(runtime, &(struct install){.mode = INSTALL_REPLACE, .path = path});
}

tn_status tn_plugin_isolate(tn_runtime *runtime, const char *path) {
  REQUIRE(runtime && path);
  return install(runtime,
                 &(struct install){
                     .mode = INSTALL_REPLACE, .path = path, .isolates = true, .keeps_equal = true});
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
