// Keeps the runtime's plugins as the files of a folder are.
#include "runtime/folder_sync.h"

#include "loader/folder.h"
#include "runtime/install.h"

#include <stdio.h>
#include <unistd.h>

struct known_file {
  char name[NAME_MAX + 1];
  const char *plugin;    // the one that this file has loaded, or null
  const char *waits_for; // the one that it holds, and that another file has loaded
  struct stat identity;
  bool refused, lacks_library;
};

struct path {
  char text[PATH_MAX + NAME_MAX + 2];
};

static struct path path_of(const struct folder_sync *sync, const char *name) {
  struct path path;
  (void)snprintf(path.text, sizeof path.text, "%s/%s", sync->folder, name);
  return path;
}

static void tell(const struct folder_sync *sync, uint32_t outcome, const char *path,
                 const char *plugin) {
  struct saved_error reason = {0};
  if (outcome == TN_WATCH_EVENT_REFUSED) {
    error_save(&reason); // the callback may call Tenon in turn
  }
  if (sync->report && require_open(sync->runtime) == TN_OK) {
    sync->report(&(tn_watch_event){.size = sizeof(tn_watch_event),
                                   .outcome = outcome,
                                   .path = path,
                                   .plugin = plugin,
                                   .reason = reason.message,
                                   .data = sync->data});
  } else if (!sync->report && outcome == TN_WATCH_EVENT_REFUSED) {
    log_message(sync->runtime, TN_LOG_WARNING, "%s", reason.message);
  }
}

static struct known_file *find(struct folder_sync *sync, const char *name) {
  for (size_t i = 0; i < sync->files.count; i++) {
    if (strcmp(sync->files.items[i].name, name) == 0) {
      return &sync->files.items[i];
    }
  }
  return NULL;
}

static void unload(struct folder_sync *sync, const char *path, const char *plugin) {
  const tn_status status = plugin ? tn_plugin_unload(sync->runtime, plugin) : TN_NOT_FOUND;
  if (status != TN_NOT_FOUND) {
    tell(sync, status == TN_OK ? TN_WATCH_EVENT_UNLOADED : TN_WATCH_EVENT_REFUSED, path, plugin);
  }
}

// Makes `file` the one that stands for a plugin. One that was only renamed takes it over.
static void take_ownership(struct folder_sync *sync, struct known_file *file, const char *plugin,
                           bool from_others) {
  for (struct known_file *other = sync->files.items; other < sync->files.items + sync->files.count;
       other++) {
    if (other != file && other->plugin == plugin) {
      if (!from_others) {
        return;
      }
      other->plugin = NULL;
    }
  }
  file->plugin = plugin;
}

static tn_status load(struct folder_sync *sync, const char *name) {
  const struct path path = path_of(sync, name);
  struct known_file *file = find(sync, name);
  struct stat identity;
  if (stat(path.text, &identity) != 0 || !S_ISREG(identity.st_mode)) {
    return TN_OK;
  }
  if (!file) {
    if (!vector_push(&sync->runtime->platform, &sync->files, (struct known_file){0})) {
      return out_of_memory();
    }
    file = &sync->files.items[sync->files.count - 1];
    (void)snprintf(file->name, sizeof file->name, "%s", name);
  }
  const char *before = file->plugin;
  struct install request = {
      .mode = INSTALL_REPLACE, .path = path.text, .watched = true, .owned = before};
  file->identity = identity;
  file->refused = install(sync->runtime, &request) != TN_OK;
  file->waits_for = request.shadowed || request.already_loaded ? request.name : NULL;
  file->lacks_library = request.lacks_library;
  if (file->refused) {
    if (!request.is_library || before) {
      tell(sync, TN_WATCH_EVENT_REFUSED, path.text, request.name);
    }
    return TN_OK;
  }
  take_ownership(sync, file, request.name, !request.already_loaded);
  if (!request.already_loaded) {
    tell(sync, request.replaced ? TN_WATCH_EVENT_REPLACED : TN_WATCH_EVENT_LOADED, path.text,
         request.name);
  }
  if (before != file->plugin) {
    unload(sync, path.text, before); // the file now holds a plugin of another name
  }
  return TN_OK;
}

tn_status folder_sync_scan(struct folder_sync *sync) {
  struct arena arena = arena_make(&sync->runtime->platform);
  const char **paths = NULL;
  tn_status status = folder_list(sync->folder, &arena, &paths);
  for (; status == TN_OK && *paths; paths++) {
    const char *name = strrchr(*paths, '/') + 1;
    const struct known_file *file = find(sync, name);
    struct stat identity;
    if (!file || (stat(*paths, &identity) == 0 && !same_contents(&identity, &file->identity))) {
      status = load(sync, name);
    }
  }
  arena_free(&arena);
  return status;
}

static bool is_gone(const struct folder_sync *sync, const struct known_file *file) {
  return access(path_of(sync, file->name).text, F_OK) != 0;
}

// A file that was passed over for a deleted one's plugin takes its place, without a gap.
static tn_status promote(struct folder_sync *sync, const char *plugin) {
  if (!plugin) {
    return TN_OK;
  }
  for (size_t i = 0; i < sync->files.count; i++) {
    const struct known_file file = sync->files.items[i];
    if (file.waits_for == plugin && !is_gone(sync, &file)) {
      return load(sync, file.name);
    }
  }
  return TN_OK;
}

tn_status folder_sync_sweep(struct folder_sync *sync) {
  for (size_t i = sync->files.count; i-- > 0;) {
    if (is_gone(sync, &sync->files.items[i])) {
      TN_TRY(promote(sync, sync->files.items[i].plugin));
      const struct known_file file = sync->files.items[i];
      const struct path path = path_of(sync, file.name);
      sync->files.items[i] = sync->files.items[--sync->files.count];
      record_remove(sync->runtime, path.text);
      unload(sync, path.text, file.plugin);
    }
  }
  return TN_OK;
}

bool folder_sync_is_link(const struct folder_sync *sync, const char *name) {
  struct stat status;
  return lstat(path_of(sync, name).text, &status) == 0 &&
         (S_ISLNK(status.st_mode) || status.st_nlink > 1);
}

// Another file has arrived, which may be a library that was missing, or the target of a link.
static tn_status load_dependents(struct folder_sync *sync, const char *arrived) {
  for (size_t i = 0; i < sync->files.count; i++) {
    const struct known_file file = sync->files.items[i];
    struct stat now;
    const bool changed = folder_sync_is_link(sync, file.name) &&
                         stat(path_of(sync, file.name).text, &now) == 0 &&
                         !same_contents(&now, &file.identity);
    if (strcmp(file.name, arrived) != 0 &&
        (changed || (file.lacks_library && strstr(arrived, ".so")))) {
      TN_TRY(load(sync, file.name));
    }
  }
  return TN_OK;
}

tn_status folder_sync_file_arrived(struct folder_sync *sync, const char *name) {
  if (is_plugin_name(name)) {
    TN_TRY(load(sync, name));
  }
  return load_dependents(sync, name);
}

tn_status folder_sync_mode_changed(struct folder_sync *sync, const char *name) {
  const struct known_file *file = find(sync, name);
  struct stat now;
  const bool cured = file && file->refused && stat(path_of(sync, name).text, &now) == 0 &&
                     same_contents(&now, &file->identity) && now.st_mode != file->identity.st_mode;
  return cured ? load(sync, name) : TN_OK;
}
