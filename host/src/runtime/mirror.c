// Keeps the runtime's plugins as the files of a folder are.
#include "runtime/mirror.h"

#include "loader/folder.h"
#include "runtime/install.h"

#include <stdio.h>
#include <unistd.h>

struct seen {
  char name[NAME_MAX + 1];
  const char *plugin;    // the one that this file has loaded, or null
  const char *waits_for; // the one that it holds, and that another file has loaded
  struct stat identity;
  bool refused, lacks_library;
};

struct path {
  char text[PATH_MAX + NAME_MAX + 2];
};

static struct path path_of(const struct mirror *mirror, const char *name) {
  struct path path;
  (void)snprintf(path.text, sizeof path.text, "%s/%s", mirror->folder, name);
  return path;
}

static void tell(const struct mirror *mirror, uint32_t outcome, const char *path,
                 const char *plugin) {
  struct saved_error reason = {0};
  if (outcome == TN_WATCH_EVENT_REFUSED) {
    error_save(&reason); // the callback may call Tenon in turn
  }
  if (mirror->report && require_open(mirror->runtime) == TN_OK) {
    mirror->report(&(tn_watch_event){.size = sizeof(tn_watch_event),
                                     .outcome = outcome,
                                     .path = path,
                                     .plugin = plugin,
                                     .reason = reason.message,
                                     .data = mirror->data});
  } else if (!mirror->report && outcome == TN_WATCH_EVENT_REFUSED) {
    log_message(mirror->runtime, TN_LOG_WARNING, "%s", reason.message);
  }
}

static struct seen *find(struct mirror *mirror, const char *name) {
  for (size_t i = 0; i < mirror->files.count; i++) {
    if (strcmp(mirror->files.items[i].name, name) == 0) {
      return &mirror->files.items[i];
    }
  }
  return NULL;
}

static void unload(struct mirror *mirror, const char *path, const char *plugin) {
  const tn_status status = plugin ? tn_plugin_unload(mirror->runtime, plugin) : TN_NOT_FOUND;
  if (status != TN_NOT_FOUND) {
    tell(mirror, status == TN_OK ? TN_WATCH_EVENT_UNLOADED : TN_WATCH_EVENT_REFUSED, path, plugin);
  }
}

// Makes `file` the one that stands for a plugin. One that was only renamed takes it over.
static void take_ownership(struct mirror *mirror, struct seen *file, const char *plugin,
                           bool from_others) {
  for (struct seen *other = mirror->files.items; other < mirror->files.items + mirror->files.count;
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

static tn_status load(struct mirror *mirror, const char *name) {
  const struct path path = path_of(mirror, name);
  struct seen *file = find(mirror, name);
  struct stat identity;
  if (stat(path.text, &identity) != 0 || !S_ISREG(identity.st_mode)) {
    return TN_OK;
  }
  if (!file) {
    if (!vector_push(&mirror->runtime->platform, &mirror->files, (struct seen){0})) {
      return out_of_memory();
    }
    file = &mirror->files.items[mirror->files.count - 1];
    (void)snprintf(file->name, sizeof file->name, "%s", name);
  }
  const char *before = file->plugin;
  struct install request = {
      .mode = INSTALL_REPLACE, .path = path.text, .watched = true, .owned = before};
  file->identity = identity;
  file->refused = install(mirror->runtime, &request) != TN_OK;
  file->waits_for = request.shadowed || request.already_loaded ? request.name : NULL;
  file->lacks_library = request.lacks_library;
  if (file->refused) {
    if (!request.is_library || before) {
      tell(mirror, TN_WATCH_EVENT_REFUSED, path.text, request.name);
    }
    return TN_OK;
  }
  take_ownership(mirror, file, request.name, !request.already_loaded);
  if (!request.already_loaded) {
    tell(mirror, request.replaced ? TN_WATCH_EVENT_REPLACED : TN_WATCH_EVENT_LOADED, path.text,
         request.name);
  }
  if (before != file->plugin) {
    unload(mirror, path.text, before); // the file now holds a plugin of another name
  }
  return TN_OK;
}

tn_status mirror_scan(struct mirror *mirror) {
  struct arena arena = arena_make(&mirror->runtime->platform);
  const char **paths = NULL;
  tn_status status = folder_list(mirror->folder, &arena, &paths);
  for (; status == TN_OK && *paths; paths++) {
    const char *name = strrchr(*paths, '/') + 1;
    const struct seen *file = find(mirror, name);
    struct stat identity;
    if (!file || (stat(*paths, &identity) == 0 && !same_contents(&identity, &file->identity))) {
      status = load(mirror, name);
    }
  }
  arena_free(&arena);
  return status;
}

static bool is_gone(const struct mirror *mirror, const struct seen *file) {
  return access(path_of(mirror, file->name).text, F_OK) != 0;
}

// A file that was passed over for a deleted one's plugin takes its place, without a gap.
static tn_status promote(struct mirror *mirror, const char *plugin) {
  for (size_t i = 0; plugin && i < mirror->files.count; i++) {
    const struct seen file = mirror->files.items[i];
    if (file.waits_for == plugin && !is_gone(mirror, &file)) {
      return load(mirror, file.name);
    }
  }
  return TN_OK;
}

tn_status mirror_sweep(struct mirror *mirror) {
  for (size_t i = mirror->files.count; i-- > 0;) {
    if (is_gone(mirror, &mirror->files.items[i])) {
      TN_TRY(promote(mirror, mirror->files.items[i].plugin));
      const struct seen file = mirror->files.items[i];
      const struct path path = path_of(mirror, file.name);
      mirror->files.items[i] = mirror->files.items[--mirror->files.count];
      record_remove(mirror->runtime, path.text);
      unload(mirror, path.text, file.plugin);
    }
  }
  return TN_OK;
}

bool mirror_is_link(const struct mirror *mirror, const char *name) {
  struct stat status;
  return lstat(path_of(mirror, name).text, &status) == 0 &&
         (S_ISLNK(status.st_mode) || status.st_nlink > 1);
}

// Another file has arrived, which may be a library that was missing, or the target of a link.
static tn_status load_dependents(struct mirror *mirror, const char *arrived) {
  for (size_t i = 0; i < mirror->files.count; i++) {
    const struct seen file = mirror->files.items[i];
    struct stat now;
    const bool changed = mirror_is_link(mirror, file.name) &&
                         stat(path_of(mirror, file.name).text, &now) == 0 &&
                         !same_contents(&now, &file.identity);
    if (strcmp(file.name, arrived) != 0 &&
        (changed || (file.lacks_library && strstr(arrived, ".so")))) {
      TN_TRY(load(mirror, file.name));
    }
  }
  return TN_OK;
}

tn_status mirror_file_arrived(struct mirror *mirror, const char *name) {
  TN_TRY(is_plugin_name(name) ? load(mirror, name) : TN_OK);
  return load_dependents(mirror, name);
}

tn_status mirror_mode_changed(struct mirror *mirror, const char *name) {
  const struct seen *file = find(mirror, name);
  struct stat now;
  const bool cured = file && file->refused && stat(path_of(mirror, name).text, &now) == 0 &&
                     same_contents(&now, &file->identity) && now.st_mode != file->identity.st_mode;
  return cured ? load(mirror, name) : TN_OK;
}
