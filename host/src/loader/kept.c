// Holds libraries by their handles, or by copies of their files.
#include "loader/kept.h"

#include "loader/libraries.h"
#include "loader/memory_file.h"

#include <descriptor.h>
#include <dlfcn.h>
#include <stdlib.h>

// It has a handle, or else a path and a copy of that file.
struct kept_library {
  void *handle;
  char *path;
  int copy;
};

struct kept_libraries {
  atomic_uint refs;
  bool are_copies;
  size_t count;
  struct kept_library items[];
};

static struct kept_libraries *create(size_t count) {
  struct kept_libraries *kept = calloc(1, sizeof *kept + count * sizeof *kept->items);
  if (kept) {
    atomic_init(&kept->refs, 1);
  }
  return kept;
}

struct kept_libraries *libraries_keep(const char *const *names) {
  size_t count = 0;
  while (names[count]) {
    count++;
  }
  struct kept_libraries *kept = create(count);
  for (size_t i = 0; kept && i < count; i++) {
    void *handle = dlopen(names[i], RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
      kept->items[kept->count++] = (struct kept_library){handle, NULL, -1};
    }
  }
  return kept;
}

static void keep_copy(struct kept_libraries *kept, const char *path) {
  int file = descriptor_lift(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  int copy = file < 0 ? -1 : memory_file_of_file("tenon-library", file);
  char *own_path = copy < 0 ? NULL : strdup(path);
  descriptor_close(&file);
  if (own_path) {
    kept->items[kept->count++] = (struct kept_library){NULL, own_path, copy};
  } else {
    descriptor_close(&copy);
  }
}

struct kept_libraries *libraries_keep_copies(const struct span *libraries, size_t count) {
  struct kept_libraries *kept = create(count);
  if (!kept) {
    return NULL;
  }
  kept->are_copies = true;
  for (size_t i = 0; i < count; i++) {
    struct object object;
    if (object_at(libraries[i].begin, &object)) {
      keep_copy(kept, object.name);
    }
  }
  return kept;
}

bool libraries_are_copies(const struct kept_libraries *kept) {
  return kept && kept->are_copies;
}

static bool must_stand_in(const struct kept_library *library) {
  void *loaded = dlopen(library->path, RTLD_LAZY | RTLD_NOLOAD);
  if (loaded) {
    (void)dlclose(loaded);
    return false;
  }
  int file = descriptor_lift(open(library->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const bool is_intact = file >= 0 && have_same_bytes(file, library->copy);
  descriptor_close(&file);
  return !is_intact;
}

const int *libraries_standing_in(const struct kept_libraries *kept, struct arena *arena) {
  static const int none = -1;
  int *copies = libraries_are_copies(kept) ? ARENA_NEW(arena, int, kept->count + 1) : NULL;
  if (!copies) {
    return &none;
  }
  size_t count = 0;
  for (size_t i = 0; i < kept->count; i++) {
    if (must_stand_in(&kept->items[i])) {
      copies[count++] = kept->items[i].copy;
    }
  }
  copies[count] = -1;
  return copies;
}

struct kept_libraries *libraries_retain(struct kept_libraries *kept) {
  if (kept) {
    atomic_fetch_add(&kept->refs, 1);
  }
  return kept;
}

void libraries_release(struct kept_libraries *kept) {
  if (!kept || atomic_fetch_sub(&kept->refs, 1) != 1) {
    return;
  }
  for (struct kept_library *item = kept->items; item < kept->items + kept->count; item++) {
    if (item->handle) {
      (void)dlclose(item->handle);
    }
    free(item->path);
    descriptor_close(&item->copy);
  }
  free(kept);
  libraries_forget_unloaded();
}
