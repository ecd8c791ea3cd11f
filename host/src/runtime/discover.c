// Walks the search path, and loads what it finds.
#include "base/list.h"
#include "loader/folder.h"
#include "loader/installations.h"
#include "runtime/install.h"

#include <tenon/query.h>

#define PATH_VARIABLE "TENON_PLUGIN_PATH"
#define BUNDLED "bundled"

static tn_status load_found(tn_runtime *runtime, const char *path, bool is_bundled) {
  struct install request = {.mode = INSTALL_FOUND, .path = path, .is_bundled = is_bundled};
  const tn_status status = install(runtime, &request);
  if (status != TN_OK && status != TN_OUT_OF_MEMORY) {
    // A folder may well hold a plugin's private libraries, or an older copy of it.
    log_message(runtime, request.foreign || request.shadowed ? TN_LOG_INFO : TN_LOG_WARNING, "%s",
                tn_last_error());
  }
  return status == TN_OUT_OF_MEMORY ? status : TN_OK;
}

static bool was_searched(const struct plugins *plugins, const char *path) {
  for (size_t i = 0; i < plugins->folders.count; i++) {
    if (strcmp(plugins->folders.items[i].path, path) == 0) {
      return true;
    }
  }
  struct stat wanted;
  struct stat other;
  if (stat(path, &wanted) != 0) {
    return false;
  }
  for (size_t i = 0; i < plugins->folders.count; i++) {
    const struct folder *folder = &plugins->folders.items[i];
    if (!*folder->problem && stat(folder->path, &other) == 0 && same_file(&wanted, &other)) {
      return true;
    }
  }
  return false;
}

static tn_status load_all_found(tn_runtime *runtime, const char *const *paths, bool is_bundled) {
  for (; *paths; paths++) {
    TN_TRY(load_found(runtime, *paths, is_bundled));
  }
  return TN_OK;
}

// The shared runtime gains folders while others list them.
static tn_status record_folder(tn_runtime *runtime, struct folder folder) {
  struct plugins *plugins = runtime->plugins;
  lock(&plugins->lock);
  folder.path = arena_string(&plugins->arena, folder.path);
  folder.problem = arena_string(&plugins->arena, folder.problem);
  const bool is_kept =
      !plugins->arena.failed && vector_push(&runtime->platform, &plugins->folders, folder);
  unlock(&plugins->lock);
  return is_kept ? TN_OK : out_of_memory();
}

static tn_status search_new(tn_runtime *runtime, struct arena *arena, struct folder folder) {
  const char **paths = NULL;
  tn_status status = folder_list(folder.path, arena, &paths);
  const bool is_bundled = strcmp(folder.origin, BUNDLED) == 0;
  const bool listed = status == TN_OK;
  // The files in an open folder are still listed, each as refused.
  status = listed && !is_bundled ? require_protected(folder.path) : status;
  if (status == TN_OUT_OF_MEMORY) {
    return status;
  }
  folder.problem = status == TN_OK ? "" : tn_last_error();
  TN_TRY(record_folder(runtime, folder));
  return listed ? load_all_found(runtime, paths, is_bundled) : TN_OK;
}

static tn_status search(tn_runtime *runtime, const char *path, size_t length, const char *origin) {
  struct arena arena = arena_make(&runtime->platform);
  const struct folder folder = {arena_format(&arena, "%.*s", (int)length, path), origin, ""};
  tn_status status = arena_status(&arena);
  // An empty entry does not stand for the working directory, as it does in PATH.
  if (status == TN_OK && length != 0 && !was_searched(runtime->plugins, folder.path)) {
    status = search_new(runtime, &arena, folder);
  }
  arena_free(&arena);
  return status;
}

static tn_status search_all(tn_runtime *runtime, const char *const *folders, const char *origin) {
  for (; *folders; folders++) {
    TN_TRY(search(runtime, *folders, strlen(*folders), origin));
  }
  return TN_OK;
}

// The local folders come last, since another release of Tenon may have its own plugins there.
static tn_status search_installed(tn_runtime *runtime, struct arena *arena, const void *caller) {
  const char **bundled = NULL;
  TN_TRY(installations_list(caller, arena, &bundled));
  TN_TRY(search_all(runtime, bundled, BUNDLED));
  for (; *bundled; bundled++) {
    const char *local[LOCAL_FOLDERS + 1];
    TN_TRY(installation_list_local(*bundled, arena, local));
    TN_TRY(search_all(runtime, local, "local"));
  }
  return TN_OK;
}

tn_status discover(tn_runtime *runtime, const char *const *folders, const void *caller) {
  TN_TRY(search_all(runtime, folders, "application"));
  if (!caller) {
    return TN_OK;
  }
  for (const char *entry = or_empty(get_env(runtime, PATH_VARIABLE)); *entry;
       entry += *entry == ':') {
    const size_t length = strcspn(entry, ":");
    TN_TRY(search(runtime, entry, length, PATH_VARIABLE));
    entry += length;
  }
  struct arena arena = arena_make(&runtime->platform);
  const tn_status status = search_installed(runtime, &arena, caller);
  arena_free(&arena);
  return status;
}

tn_status tn_list_folders(tn_runtime *runtime, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  tn_list *list = NULL;
  TN_TRY(list_create(&runtime->platform, &list));
  lock(&runtime->plugins->lock);
  for (size_t i = 0; i < runtime->plugins->folders.count; i++) {
    const struct folder *folder = &runtime->plugins->folders.items[i];
    list_add(list, &(tn_folder_info){.size = sizeof(tn_folder_info),
                                     .path = list_string(list, folder->path),
                                     .origin = folder->origin,
                                     .problem = list_string(list, folder->problem)});
  }
  unlock(&runtime->plugins->lock);
  return list_finish(list, TN_OK, out_list);
}
