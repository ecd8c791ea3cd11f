// The files that one command reads or writes, so that it writes none over another.
#include "used_files.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void used_files_add(used_files *files, const char *role, const char *path) {
  used_file *file = allocate(sizeof *file + strlen(path) + 1, 1);
  file->next = files->first;
  file->role = role;
  memcpy(file->path, path, strlen(path) + 1);
  files->first = file;
}

void used_files_release(used_files *files) {
  while (files->first) {
    used_file *file = files->first;
    files->first = file->next;
    free(file);
  }
}

static bool is_same_inode(const char *path, const char *other_path) {
  struct stat one;
  struct stat other;
  return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

static const char *name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static const char *folder_of(const char *path, char buffer[PATH_MAX]) {
  snprintf(buffer, PATH_MAX, "%s", path);
  return dirname(buffer);
}

const char *name_in_folder(const char *path, const char *folder) {
  char buffer[PATH_MAX];
  return is_same_inode(folder_of(path, buffer), folder) ? name_of(path) : NULL;
}

// Where writing would create a file, through any links to what does not exist yet.
static const char *follow_links(const char *path, char out_path[PATH_MAX]) {
  enum { MOST_LINKS = 40 };
  snprintf(out_path, PATH_MAX, "%s", path);
  for (int i = 0; i < MOST_LINKS; i++) {
    char target[PATH_MAX] = "";
    if (readlink(out_path, target, sizeof target - 1) < 0) {
      break;
    }
    const size_t folder = *target == '/' ? 0 : (size_t)(name_of(out_path) - out_path);
    snprintf(out_path + folder, PATH_MAX - folder, "%s", target);
  }
  return out_path;
}

// A terminal, a pipe or /dev/null loses nothing, however often it is named.
static bool would_overwrite(const char *output, const char *path) {
  struct stat status;
  if (stat(output, &status) == 0) {
    return S_ISREG(status.st_mode) && is_same_inode(output, path);
  }
  char buffer[PATH_MAX];
  const char *name = name_in_folder(path, folder_of(output, buffer));
  return name && strcmp(name, name_of(output)) == 0;
}

tn_status used_files_add_output(used_files *files, const cli_args *args, const cli_option *option) {
  const char *output = args_last(args, option);
  if (!output) {
    return TN_OK;
  }
  char target[PATH_MAX];
  if (access(output, F_OK) != 0) {
    output = follow_links(output, target);
  }
  for (const used_file *file = files->first; file; file = file->next) {
    if (would_overwrite(output, file->path)) {
      return tn_set_error(TN_CONFLICT, "--%s would overwrite %s, which is %s; name another file",
                          option->name, file->path, file->role);
    }
  }
  used_files_add(files, "another result of this command", output);
  return TN_OK;
}
