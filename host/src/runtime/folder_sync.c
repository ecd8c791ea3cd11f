// Keeps the runtime's plugins as the files of a folder are.
#include "runtime/folder_sync.h"

#include "loader/folder.h"
#include "runtime/trials.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { SLOWEST_RETRY = 16, LONGEST_WRITE = 10 }; // rescans

struct known_file {
  char name[NAME_MAX + 1];
  const char *plugin;    // the one that this file has loaded, or null
  const char *waits_for; // the one that it holds, and that another file has loaded
  struct stat identity;  // as it was last tried
  uint64_t libraries;    // the stamp of its plugin's private libraries, then
  struct stat sighting;  // as the last rescan found it
  uint64_t libraries_sighted;
  bool refused, lacks_library, is_being_written;
  uint32_t rescans_unclosed;
  uint32_t retry_every, retry_in; // rescans; 0 if only a change can cure its refusal
  uint64_t reason;                // a hash of the last refusal, which a retry does not repeat
  uint64_t trial;                 // the id of its last, or 0
  uint32_t trial_state;           // that has been told
};

struct path {
  char text[PATH_MAX + NAME_MAX + 2];
};

static struct path path_of(const struct folder_sync *sync, const char *name) {
  struct path path;
  (void)snprintf(path.text, sizeof path.text, "%s/%s", sync->folder, name);
  return path;
}

static void tell_of_trial(const struct folder_sync *sync, uint32_t outcome, const char *path,
                          const char *plugin, const char *reason, const tn_trial_info *trial) {
  if (sync->report && !atomic_load(&sync->stopping) && require_open(sync->runtime) == TN_OK) {
    sync->report(&(tn_watch_event){.size = sizeof(tn_watch_event),
                                   .outcome = outcome,
                                   .path = path,
                                   .plugin = plugin,
                                   .reason = reason,
                                   .data = sync->data,
                                   .trial = trial});
  }
}

static void tell(const struct folder_sync *sync, uint32_t outcome, const char *path,
                 const char *plugin) {
  struct saved_error reason = {0};
  if (outcome == TN_WATCH_EVENT_REFUSED) {
    error_save(&reason); // the callback may call Tenon in turn
  }
  tell_of_trial(sync, outcome, path, plugin, reason.message, NULL);
  if (!sync->report && outcome == TN_WATCH_EVENT_REFUSED && !atomic_load(&sync->stopping)) {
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
  const tn_status status = plugin && !atomic_load(&sync->stopping)
                               ? tn_plugin_unload(sync->runtime, plugin)
                               : TN_NOT_FOUND;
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

// Null without memory.
static struct known_file *find_or_add(struct folder_sync *sync, const char *name) {
  struct known_file *file = find(sync, name);
  if (!file && vector_push(&sync->runtime->platform, &sync->files, (struct known_file){0})) {
    file = &sync->files.items[sync->files.count - 1];
    (void)snprintf(file->name, sizeof file->name, "%s", name);
  }
  return file;
}

static uint32_t outcome_of(const struct trial *trial, uint32_t state) {
  switch (state) {
  case TN_TRIAL_WAITING:
    return TN_WATCH_EVENT_ON_TRIAL;
  case TN_TRIAL_PASSED:
    return TN_WATCH_EVENT_PASSED;
  case TN_TRIAL_PROMOTED:
    return trial->has_replaced ? TN_WATCH_EVENT_REPLACED : TN_WATCH_EVENT_LOADED;
  default:
    return TN_WATCH_EVENT_REFUSED;
  }
}

static void take_in(struct folder_sync *sync, struct known_file *file, const struct trial *trial,
                    const tn_trial_info *info) {
  const uint32_t outcome = outcome_of(trial, info->state);
  sync->changes++;
  file->trial_state = info->state;
  tell_of_trial(sync, outcome, info->path, info->plugin,
                outcome == TN_WATCH_EVENT_REFUSED ? info->reason : "", info);
}

// A trial that is to end may be promoting its candidate just then, so it is heard afterwards.
static void hear_trial(struct folder_sync *sync, struct known_file *file, bool ends_it) {
  struct trial *trial = file->trial ? trial_find(sync->runtime, file->trial) : NULL;
  tn_list *list = NULL;
  if (trial && ends_it) {
    (void)tn_trial_end(sync->runtime, file->trial);
  }
  if (trial && list_create(&sync->runtime->platform, &list) == TN_OK) {
    trial_list(trial, list);
    const tn_trial_info *info = list->arena.failed ? NULL : tn_list_at(list, 0);
    if (info && info->state != file->trial_state) {
      take_in(sync, file, trial, info);
    }
  }
  file->trial = ends_it ? 0 : file->trial;
  tn_list_release(list);
  trial_release(trial);
}

void folder_sync_hear_trials(struct folder_sync *sync) {
  for (size_t i = 0; i < sync->files.count; i++) {
    hear_trial(sync, &sync->files.items[i], false);
  }
}

void folder_sync_end_trials(struct folder_sync *sync) {
  for (size_t i = 0; i < sync->files.count; i++) {
    hear_trial(sync, &sync->files.items[i], true);
  }
}

// Whether the refusal is news.
static bool note_refusal(struct known_file *file, const struct install *request, bool is_retry) {
  const uint64_t reason = hash_string(tn_last_error());
  const bool is_news = !is_retry || reason != file->reason;
  file->reason = reason;
  if (request->lacks_library || request->may_succeed_later) {
    const uint32_t every = is_retry && file->retry_every ? 2 * file->retry_every : 1;
    file->retry_in = file->retry_every = every < SLOWEST_RETRY ? every : SLOWEST_RETRY;
  }
  return is_news && (!request->is_library || file->plugin);
}

static tn_status try_file(struct folder_sync *sync, const char *name, bool is_retry) {
  const struct path path = path_of(sync, name);
  struct stat identity;
  if (atomic_load(&sync->stopping) || stat(path.text, &identity) != 0 ||
      !S_ISREG(identity.st_mode)) {
    return TN_OK;
  }
  struct known_file *file = find_or_add(sync, name);
  if (!file) {
    return out_of_memory();
  }
  hear_trial(sync, file, true);
  const char *before = file->plugin;
  struct summons summons = {sync->runtime, sync->policy, sync->trial_news, 0};
  struct install request = {.mode = INSTALL_REPLACE,
                            .path = path.text,
                            .isolates = sync->isolates,
                            .watched = true,
                            .owned = before,
                            .admit = sync->policy ? put_on_trial : NULL,
                            .admit_data = &summons};
  sync->changes++;
  file->identity = file->sighting = identity;
  file->is_being_written = false;
  file->retry_in = 0;
  file->refused = install(sync->runtime, &request) != TN_OK;
  file->waits_for = request.shadowed || request.already_loaded ? request.name : NULL;
  file->lacks_library = request.lacks_library;
  file->libraries = file->libraries_sighted = plugin_library_stamp(sync->runtime, request.name);
  if (file->refused) {
    if (note_refusal(file, &request, is_retry)) {
      tell(sync, TN_WATCH_EVENT_REFUSED, path.text, request.name);
    }
    return TN_OK;
  }
  if (sync->policy) { // such a file never stands for its plugin: removing that is untried too
    file->trial = summons.id;
    file->trial_state = 0;
    hear_trial(sync, file, false);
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

static tn_status load(struct folder_sync *sync, const char *name) {
  return try_file(sync, name, false);
}

static tn_status load_if_changed(struct folder_sync *sync, const char *name,
                                 const struct stat *now) {
  const struct known_file *file = find(sync, name);
  const bool is_due = !file || (!same_contents(now, &file->identity) &&
                                !(file->is_being_written && same_file(now, &file->sighting)));
  return is_due ? load(sync, name) : TN_OK;
}

static tn_status load_if_settled(struct folder_sync *sync, const char *name,
                                 const struct stat *now) {
  struct known_file *file = find_or_add(sync, name);
  if (!file) {
    return out_of_memory();
  }
  const uint64_t libraries = file->plugin ? plugin_library_stamp(sync->runtime, file->plugin) : 0;
  const bool has_settled =
      same_contents(now, &file->sighting) && libraries == file->libraries_sighted;
  const bool has_changed = !same_contents(now, &file->identity) ||
                           (file->plugin && libraries != file->libraries) ||
                           (file->refused && now->st_mode != file->identity.st_mode);
  // Setting a file's time counts as writing it, and no close follows that.
  file->is_being_written &=
      same_file(now, &file->sighting) && ++file->rescans_unclosed < LONGEST_WRITE;
  file->sighting = *now;
  file->libraries_sighted = libraries;
  if (!has_settled || file->is_being_written) {
    return TN_OK;
  }
  if (has_changed) {
    return load(sync, name);
  }
  return file->retry_in != 0 && --file->retry_in == 0 ? try_file(sync, name, true) : TN_OK;
}

static tn_status visit_files(struct folder_sync *sync,
                             tn_status (*visit)(struct folder_sync *sync, const char *name,
                                                const struct stat *now)) {
  struct arena arena = arena_make(&sync->runtime->platform);
  const char **paths = NULL;
  tn_status status = folder_list(sync->folder, &arena, &paths);
  for (; status == TN_OK && *paths; paths++) {
    struct stat now;
    if (stat(*paths, &now) == 0) {
      status = visit(sync, strrchr(*paths, '/') + 1, &now);
    }
  }
  arena_free(&arena);
  return status;
}

tn_status folder_sync_scan(struct folder_sync *sync) {
  return visit_files(sync, load_if_changed);
}

// A folder that cannot be read now, such as one on a server that is away, may be by the next time.
tn_status folder_sync_rescan(struct folder_sync *sync) {
  const tn_status status = visit_files(sync, load_if_settled);
  return status == TN_OUT_OF_MEMORY ? status : TN_OK;
}

// Any other failure says nothing of the file, and must not unload its plugin.
static bool is_gone(const struct folder_sync *sync, const struct known_file *file) {
  return access(path_of(sync, file->name).text, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

bool folder_sync_misses_a_file(const struct folder_sync *sync) {
  bool misses = false;
  for (size_t i = 0; i < sync->files.count; i++) {
    misses = misses || is_gone(sync, &sync->files.items[i]);
  }
  return misses;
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
  sync->changes++;
  for (size_t i = sync->files.count; i-- > 0;) {
    if (is_gone(sync, &sync->files.items[i])) {
      hear_trial(sync, &sync->files.items[i], true);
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
    if (strcmp(file.name, arrived) == 0) {
      continue;
    }
    if (changed) {
      TN_TRY(load(sync, file.name));
    } else if (strstr(arrived, ".so") &&
               (file.lacks_library ||
                (file.plugin &&
                 plugin_library_stamp(sync->runtime, file.plugin) != file.libraries))) {
      TN_TRY(try_file(sync, file.name, file.refused));
    }
  }
  return TN_OK;
}

tn_status folder_sync_file_changing(struct folder_sync *sync, const char *name) {
  if (!is_plugin_name(name)) {
    return TN_OK;
  }
  struct known_file *file = find_or_add(sync, name);
  if (!file) {
    return out_of_memory();
  }
  file->rescans_unclosed = 0;
  file->is_being_written = stat(path_of(sync, name).text, &file->sighting) == 0;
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
