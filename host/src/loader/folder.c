// The plugin files in a folder, and whether it is safe to take them.
#include "loader/folder.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <shell.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool is_plugin_name(const char *name) {
  const size_t length = strlen(name);
  return name[0] != '.' && length > 3 && strcmp(name + length - 3, ".so") == 0;
}

static int by_name(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

tn_status folder_list(const char *folder, struct arena *arena, const char ***out_paths) {
  DIR *directory = opendir(folder);
  if (!directory) {
    return fail(errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR, "%s", system_error());
  }
  VECTOR(const char *) paths = {0};
  bool room = true;
  for (const struct dirent *entry = NULL; room && (entry = readdir(directory));) {
    if (is_plugin_name(entry->d_name)) {
      room =
          vector_push(arena->platform, &paths, arena_format(arena, "%s/%s", folder, entry->d_name));
    }
  }
  (void)closedir(directory);
  room = room && vector_push(arena->platform, &paths, NULL);
  if (room) {
    qsort(paths.items, paths.count - 1, sizeof *paths.items, by_name);
    *out_paths = arena_copy(arena, paths.items, paths.count, sizeof *paths.items);
  }
  memory_free(arena->platform, paths.items);
  return room ? arena_status(arena) : out_of_memory();
}

// Kubernetes gives its volumes every permission, and then mounts them like this.
static bool is_mounted_read_only(const char *path) {
  struct statvfs mount;
  return statvfs(path, &mount) == 0 && (mount.f_flag & ST_RDONLY);
}

static tn_status check_mode(const char *path, bool *out_is_folder) {
  struct stat status;
  const bool exists = stat(path, &status) == 0;
  *out_is_folder = exists && S_ISDIR(status.st_mode);
  if (exists && (status.st_mode & S_IWOTH) && !is_mounted_read_only(path)) {
    char quoted[SHELL_QUOTED_BYTES(PATH_MAX)];
    return fail(TN_BAD_PLUGIN, "everyone may write to %s; to cure that, run: chmod o-w %s%s", path,
                path[0] == '-' ? "./" : "", shell_quote(quoted, path));
  }
  return TN_OK;
}

tn_status require_protected(const char *path) {
  char real_path[PATH_MAX];
  bool is_folder = false;
  if (!realpath(path, real_path)) {
    return TN_OK; // opening it will say what is wrong
  }
  TN_TRY(check_mode(real_path, &is_folder));
  if (is_folder) {
    return TN_OK;
  }
  *strrchr(real_path, '/') = '\0';
  TN_TRY(check_mode(real_path, &is_folder));
  // Whoever may write to the folder of a link may point it anywhere.
  const char *slash = strrchr(path, '/');
  (void)snprintf(real_path, sizeof real_path, "%.*s", slash ? (int)(slash - path) : 0, path);
  return check_mode(real_path, &is_folder);
}

bool path_from_root(const char *path, char *out_path) {
  char folder[PATH_MAX] = "";
  const bool is_relative = path[0] != '/';
  return (!is_relative || getcwd(folder, sizeof folder)) &&
         snprintf(out_path, PATH_MAX, "%s%s%s", folder, is_relative ? "/" : "", path) < PATH_MAX;
}

static bool path_beside_us(const char *folder, const char *name, char *path, size_t size) {
  static const char anchor = 0;
  char library[PATH_MAX];
  Dl_info info;
  if (!dladdr(&anchor, &info) || !info.dli_fname || !realpath(info.dli_fname, library)) {
    return false;
  }
  *strrchr(library, '/') = '\0';
  return (size_t)snprintf(path, size, "%s/%s%s", library, folder, name) < size;
}

bool bundled_path(const char *name, char *path, size_t size) {
  return path_beside_us("tenon/", name, path, size);
}

bool library_path(const char *name, char *path, size_t size) {
  return path_beside_us("", name, path, size);
}
