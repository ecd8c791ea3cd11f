// Stands between a plugin and dlopen. The linker searches on behalf of its caller, which would now
// be libtenon. So it is asked where it would have looked for the plugin, and is given that file.
#include "loader/opened.h"

#include "loader/libraries.h"
#include "loader/memory_file.h"
#include "loader/names.h"
#include "loader/privacy.h"
#include "loader/run_path.h"
#include "loader/stub.h"

#include <descriptor.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

// One call of dlopen.
struct opening {
  struct arena arena;
  struct object caller;
  struct privacy privacy;  // its paths begin as the folders that only the caller searches
  const char *descriptors; // their folder; null without /proc
  const char *stub;        // its name
  VECTOR(struct object) loaded;
};

static _Thread_local struct opening *opening_now;

static bool searches(const Dl_serinfo *path, const char *folder) {
  const Dl_serpath *folders = path->dls_serpath;
  bool found = false;
  for (unsigned i = 0; i < path->dls_cnt; i++) {
    found = found || strcmp(folders[i].dls_name, folder) == 0;
  }
  return found;
}

// The file that the caller would get for a bare name; null if libtenon would get the same.
static const char *find(struct opening *opening, const char *name) {
  struct arena *arena = &opening->arena;
  struct object tenon;
  const Dl_serinfo *ours =
      object_at((uintptr_t)find, &tenon) ? search_path_of(arena, object_link_map(&tenon)) : NULL;
  const Dl_serinfo *theirs = ours ? search_path_of(arena, object_link_map(&opening->caller)) : NULL;
  const char *found = NULL;
  bool is_settled = false;
  for (unsigned i = 0; theirs && i < theirs->dls_cnt; i++) {
    const char *spelled = ((const Dl_serpath *)theirs->dls_serpath)[i].dls_name;
    char folder[PATH_MAX];
    if (!realpath(spelled, folder)) {
      continue;
    }
    const char *path = arena_format(arena, "%s/%s", folder, name);
    const bool is_own = !searches(ours, spelled);
    if (is_own) {
      const char *before = opening->privacy.paths;
      opening->privacy.paths = arena_format(arena, "%s%s%s", before, *before ? ":" : "", folder);
    }
    if (!is_settled && access(path, F_OK) == 0) {
      is_settled = true;
      found = is_own || privacy_covers(&opening->privacy, path) ? path : NULL;
    }
  }
  return found;
}

static bool collect(const struct object *object, void *data) {
  struct opening *opening = data;
  if (opening->loaded.count != 0 || strcmp(object->name, opening->stub) == 0) {
    (void)vector_push(opening->arena.platform, &opening->loaded, *object);
  }
  return true;
}

static void before_constructors(void) {
  struct opening *opening = opening_now;
  objects_visit(collect, opening);
  for (size_t i = 1; i < opening->loaded.count; i++) {
    const struct object *object = &opening->loaded.items[i];
    if (i == 1 || privacy_covers(&opening->privacy, object->name)) {
      privacy_extend(&opening->privacy, object, folder_of(&opening->arena, object->name));
      opened_libraries_follow(object);
      library_remember(object, object->name, false);
      (void)object_detach(object);
    }
  }
}

// For the library in the file at `path`, which the linker is given as `name`. -1 on failure.
static int make_stub(struct opening *opening, const char *path, const char *name, bool is_copy) {
  struct arena *arena = &opening->arena;
  struct elf_file file;
  struct saved_error error;
  error_save(&error);
  int descriptor = descriptor_lift(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const bool is_read = descriptor >= 0 && elf_read(descriptor, arena, &file) == TN_OK;
  descriptor_close(&descriptor);
  error_restore(&error);
  if (!is_read || !file.native) {
    return -1;
  }
  struct stub stub = {&file, name, (const char *[]){NULL}, opening->privacy.paths,
                      before_constructors};
  if (is_copy) { // which has no folder
    stub.libraries = file.needed;
    stub.run_path =
        run_path_spell(arena, file.run_path, (const char *[]){folder_of(arena, path), NULL}, false);
  } else {
    (void)object_run_path(&opening->caller, &file.run_path_is_inherited);
  }
  return stub_create(&stub, arena);
}

static void *open_private(struct opening *opening, const char *path, const char *name, bool is_copy,
                          int flags) {
  int file = opening->descriptors ? make_stub(opening, path, name, is_copy) : -1;
  if (file < 0) {
    return dlopen(name, flags);
  }
  struct opening *outer = opening_now;
  opening_now = opening;
  opening->stub = name_of_descriptor(&opening->arena, opening->descriptors, file);
  void *stub = opening->arena.failed ? NULL : dlopen(opening->stub, flags & ~RTLD_NODELETE);
  opening_now = outer;
  descriptor_close(&file);
  void *handle = dlopen(name, flags); // without the stub, this gives the plugin its own error
  if (stub) {
    (void)dlclose(stub);
  }
  return handle;
}

// Whether the linker would give a private library for that name, with other code than the file has.
static bool would_be_stale(const char *name, const char *path, bool *out_is_loaded) {
  struct object loaded;
  void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  *out_is_loaded = handle != NULL;
  if (!handle) {
    return false;
  }
  const bool is_stale = object_of_handle(handle, &loaded) && library_is_stale(loaded.span, path);
  (void)dlclose(handle);
  return is_stale;
}

// A new name is enough for a new file. One that was written over has the inode that the linker
// knows.
static void *open_changed(struct opening *opening, const char *path, int flags) {
  struct arena *arena = &opening->arena;
  const char *name = unique_name(arena, folder_of(arena, path), strrchr(path, '/') + 1);
  bool is_loaded = false;
  if (!would_be_stale(name, path, &is_loaded) || !opening->descriptors) {
    return open_private(opening, path, name, false, flags);
  }
  int file = descriptor_lift(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  int copy = memory_file_of_file(strrchr(path, '/') + 1, file);
  descriptor_close(&file);
  void *handle = open_private(opening, path, name_of_descriptor(arena, opening->descriptors, copy),
                              true, flags);
  descriptor_close(&copy);
  return handle;
}

static void *open_for(struct opening *opening, const char *name, int flags) {
  struct arena *arena = &opening->arena;
  const char *folder = folder_of(arena, opening->caller.name);
  opening->privacy = (struct privacy){arena, folder, ""};
  name = spell_origin(arena, name, folder);
  const char *found = find(opening, strchr(name, '/') ? "" : name);
  const char *path = strchr(name, '/') ? name : found;
  if (!path) {
    return dlopen(name, flags);
  }
  opening->descriptors = folder_of_descriptors(arena);
  bool is_loaded = false;
  if (would_be_stale(name, path, &is_loaded)) {
    return open_changed(opening, path, flags);
  }
  if (is_loaded) {
    return dlopen(name, flags);
  }
  return run_path_has(folder, path) || privacy_covers(&opening->privacy, path)
             ? open_private(opening, path, path, false, flags)
             : dlopen(path, flags);
}

// These libraries belong to the process, so their records come from no runtime's allocator.
static NOINLINE void *open_library(const char *name, int flags) {
  tn_platform platform = {0};
  struct opening opening = {.arena = arena_make(&platform)};
  if (!name || !*name || (flags & RTLD_NOLOAD) || platform_init(&platform, NULL) != TN_OK ||
      !object_at((uintptr_t)__builtin_return_address(0), &opening.caller)) {
    return dlopen(name, flags);
  }
  void *handle = open_for(&opening, name, flags);
  memory_free(&platform, opening.loaded.items);
  arena_free(&opening.arena);
  return handle;
}

static void redirect(const struct object *object, const struct import *import, void *data) {
  (void)data;
  if (import->symbol->st_shndx == SHN_UNDEF && strcmp(import->name, "dlopen") == 0) {
    object_write(object, import->slot, (uintptr_t)open_library);
  }
}

void opened_libraries_follow(const struct object *object) {
  object_visit_imports(object, redirect, NULL);
}
