// Opens the libraries that a plugin links, before the plugin.
//
// A private copy has no folder, so its $ORIGIN is resolved here. The libraries stay for good: one
// that has threads of its own, as OpenMP's does, cannot be unmapped.
#include "loader/image.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

enum { DEEPEST = 8, FOR_GOOD = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE };

// Looks for a library in those folders of a run path that are under $ORIGIN, or else in the others.
static bool find_in_run_path(const char *run_path, const char *real_path, const char *name,
                             bool under_origin, char *path) {
  static const char *const spellings[] = {"$ORIGIN", "${ORIGIN}"};
  const int folder = (int)(strrchr(real_path, '/') - real_path);
  for (const char *entry = run_path; *entry; entry += *entry == ':') {
    const size_t length = strcspn(entry, ":");
    size_t skip = 0;
    for (size_t i = 0; i < COUNT(spellings); i++) {
      skip = strncmp(entry, spellings[i], strlen(spellings[i])) == 0 ? strlen(spellings[i]) : skip;
    }
    const bool wanted = under_origin ? skip != 0 : entry[0] == '/';
    if (wanted &&
        snprintf(path, PATH_MAX, "%.*s%.*s/%s", skip ? folder : 0, real_path, (int)(length - skip),
                 entry + skip, name) < PATH_MAX &&
        access(path, F_OK) == 0) {
      return true;
    }
    entry += length;
  }
  return false;
}

static bool are_equal_files(const char *first, const char *second) {
  const int a = open(first, O_RDONLY | O_CLOEXEC);
  const int b = open(second, O_RDONLY | O_CLOEXEC);
  const bool same = a >= 0 && b >= 0 && have_same_bytes(a, b);
  (void)(a >= 0 && close(a));
  (void)(b >= 0 && close(b));
  return same;
}

// The process has one library of each name, so a second vendor would silently get the first one's.
static tn_status check_clash(const char *name, const char *path, bool *out_loaded) {
  void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  struct link_map *loaded = NULL;
  *out_loaded = handle != NULL;
  if (!handle) {
    return TN_OK;
  }
  struct stat ours;
  struct stat theirs;
  tn_status status = TN_OK;
  if (dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0 && strcmp(loaded->l_name, path) != 0 &&
      !(stat(path, &ours) == 0 && stat(loaded->l_name, &theirs) == 0 &&
        same_file(&ours, &theirs)) &&
      !are_equal_files(path, loaded->l_name)) {
    status = fail(TN_CONFLICT,
                  "its library %s has the same SONAME as %s, which is already loaded; give one of "
                  "them another",
                  path, loaded->l_name);
  }
  (void)dlclose(handle);
  return status;
}

static tn_status check_private(const char *name, const char *path, struct arena *arena, int depth);

static tn_status check_all_private(const struct elf_file *file, const char *real_path,
                                   struct arena *arena, int depth) {
  if (depth >= DEEPEST) {
    return TN_OK;
  }
  char path[PATH_MAX];
  for (const char **name = file->needed; *name; name++) {
    if (find_in_run_path(file->run_path, real_path, *name, true, path)) {
      TN_TRY(check_private(*name, path, arena, depth + 1));
    }
  }
  return TN_OK;
}

static tn_status check_private(const char *name, const char *path, struct arena *arena, int depth) {
  bool loaded = false;
  TN_TRY(check_clash(name, path, &loaded));
  if (loaded) {
    return TN_OK;
  }
  struct elf_file file;
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    return fail(TN_BAD_PLUGIN, "its library %s cannot be read: %s", path, system_error());
  }
  const tn_status status = elf_read(descriptor, arena, &file);
  (void)close(descriptor);
  if (status != TN_OK) {
    return fail_within(status, "its library %s", path);
  }
  if (depth == 1 && strcmp(file.soname, name) != 0) {
    return fail(TN_BAD_PLUGIN, "its library %s needs the SONAME %s; link that with -Wl,-soname,%s",
                path, name, name);
  }
  return check_all_private(&file, path, arena, depth);
}

// The copy's descriptor stays open as its code stays mapped, since that is its only name.
static tn_status open_copy(const char *path, struct arena *arena, int depth) {
  struct image library;
  tn_status status = image_open(&library, arena, path, true);
  library.copies_libraries = true;
  if (status == TN_OK) {
    status = image_dlopen(&library, arena, FOR_GOOD, depth + 1);
  }
  if (status != TN_OK) {
    image_close(&library);
    return fail_within(status, "its library %s", path);
  }
  return TN_OK;
}

static tn_status open_library(const struct image *image, const char *name, struct arena *arena,
                              int depth) {
  const char *run_path = image->file.run_path;
  char path[PATH_MAX];
  void *handle = dlopen(name, FOR_GOOD | RTLD_NOLOAD);
  if (!handle) {
    const bool private = find_in_run_path(run_path, image->real_path, name, true, path);
    if (private && image->copies_libraries && depth < DEEPEST) {
      return open_copy(path, arena, depth);
    }
    const bool found = private || find_in_run_path(run_path, image->real_path, name, false, path);
    handle = dlopen(found ? path : name, FOR_GOOD);
  }
  if (!handle) {
    return fail(TN_BAD_PLUGIN, "it needs the library %s, which cannot be loaded (%s)", name,
                or_empty(dlerror()));
  }
  (void)dlclose(handle);
  return TN_OK;
}

tn_status libraries_open(const struct image *image, struct arena *arena, int depth) {
  TN_TRY(check_all_private(&image->file, image->real_path, arena, 0));
  // Backwards, since a library may count on the plugin's run path for one that is listed after it.
  size_t count = 0;
  while (image->file.needed[count]) {
    count++;
  }
  while (count-- > 0) {
    TN_TRY(open_library(image, image->file.needed[count], arena, depth));
  }
  return TN_OK;
}
