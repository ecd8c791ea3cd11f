// Loads a plugin through a stub (stub.h), and adopts what that has brought in.
//
// The linker takes $ORIGIN from the name that it is given. That name is DESCRIPTORS/D/N, where N is
// the copy's descriptor, and D is one that first stands for DESCRIPTORS itself. Before any of the
// plugin's code runs, D is pointed at the plugin's real folder, and the linker's record gets the
// real path. So dladdr and the plugin's own calls of dlopen find what lies beside its file.
#include "loader/link.h"

#include "loader/kept.h"
#include "loader/names.h"
#include "loader/opened.h"
#include "loader/privacy.h"
#include "loader/residue.h"
#include "loader/run_path.h"
#include "loader/stub.h"
#include "loader/unique.h"

#include <descriptor.h>
#include <dlfcn.h>
#include <stdlib.h>

// One load. It lasts from before the dlopen until after it.
struct linking {
  struct image *image;
  struct mapping *mapping;
  tn_runtime *runtime;
  struct arena arena;
  const char *descriptors; // their folder; null without /proc
  const char *run_path;    // spelled out
  const char *const *needed;
  struct privacy privacy;
  const char *name;  // of the plugin, for the linker
  const char *first; // the name of the first object that the dlopen in hand loads
  bool is_late;      // the constructors have run
  VECTOR(struct object) loaded;
};

static _Thread_local struct linking *linking_now;

void link_keep_for_good(const char *name) {
  void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (handle) {
    (void)dlclose(handle);
  }
}

static bool collect(const struct object *object, void *data) {
  struct linking *linking = data;
  if (linking->loaded.count != 0 || strcmp(object->name, linking->first) == 0) {
    linking->arena.failed |= !vector_push(&linking->runtime->platform, &linking->loaded, *object);
  }
  return true;
}

// Returns the old name, which is then ours to free. The linker frees the new one with the object.
static char *rename_object(const struct object *object, const char *name) {
  struct link_map *map = object_link_map(object);
  char *copy = map ? strdup(name) : NULL;
  char *old = copy ? map->l_name : NULL;
  if (copy) {
    map->l_name = copy;
  }
  return old;
}

struct adoption {
  struct span plugin;
  bool is_bound, was_redirected;
};

static void redirect(const struct object *object, const struct import *import, void *data) {
  struct adoption *adoption = data;
  // Each build has the same inline functions and templates, which are weak.
  adoption->is_bound |= span_has(adoption->plugin, import->address) &&
                        (import->symbol->st_shndx == SHN_UNDEF ||
                         ELF64_ST_BIND(import->symbol->st_info) == STB_GLOBAL);
  const uintptr_t address = residue_redirect(import);
  if (address != import->address) {
    adoption->was_redirected = true;
    object_write(object, import->slot, address);
  }
}

// `path` is the object's file, or null for a copy. Returns whether it calls into the plugin.
static bool adopt(struct linking *linking, const struct object *object, const char *path) {
  struct mapping *mapping = linking->mapping;
  const bool is_plugin = object->span.begin == mapping->code.begin;
  struct adoption adoption = {.plugin = is_plugin ? (struct span){0, 0} : mapping->code};
  object_visit_imports(object, redirect, &adoption);
  if (linking->image->is_private) {
    opened_libraries_follow(object);
  }
  const bool may_have_threads = linking->is_late && adoption.was_redirected;
  if (may_have_threads) {
    mapping->stays_because = "threads or keys that its constructors may have made";
  }
  if (path) {
    library_remember(object, path, adoption.is_bound);
  }
  if (path && linking->image->is_private && (may_have_threads || !object_detach(object))) {
    log_message(linking->runtime, TN_LOG_WARNING,
                "%s cannot be copied into memory, so writing over it would crash the process",
                path);
  }
  return adoption.is_bound;
}

static void adopt_plugin(struct linking *linking, const struct object *object) {
  struct mapping *mapping = linking->mapping;
  const struct image *image = linking->image;
  mapping->code = object->span;
  privacy_extend(&linking->privacy, object, folder_of(&linking->arena, image->real_path));
  if (mapping->origin >= 0) {
    int folder =
        open(folder_of(&linking->arena, image->full_path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || !image->file.opens_libraries ||
        dup3(folder, mapping->origin, O_CLOEXEC) < 0) {
      descriptor_close(&mapping->origin);
    }
    descriptor_close(&folder);
  }
  (void)adopt(linking, object, image->is_copy ? NULL : image->full_path);
  char *old_name = rename_object(object, image->full_path);
  if (old_name) { // another thread may be reading it, so it lasts as long as the object
    free(mapping->name);
    mapping->name = old_name;
  }
}

static void adopt_library(struct linking *linking, const struct object *object) {
  struct mapping *mapping = linking->mapping;
  privacy_extend(&linking->privacy, object, folder_of(&linking->arena, object->name));
  mapping->has_bound_library |= adopt(linking, object, object->name);
  mapping->libraries[mapping->library_count++] = object->span;
}

static void adopt_loaded(struct linking *linking) {
  struct mapping *mapping = linking->mapping;
  linking->loaded.count = 0;
  objects_visit(collect, linking);
  for (size_t i = 0; i < linking->loaded.count; i++) {
    struct object *object = &linking->loaded.items[i];
    if (linking->name && strcmp(object->name, linking->name) == 0) {
      adopt_plugin(linking, object);
    } else if (i == 0) { // the stub, for which a debugger would open a descriptor of its own
      privacy_extend(&linking->privacy, object, linking->privacy.folder);
      free(mapping->stub_name);
      mapping->stub_name = rename_object(object, "");
    } else if (mapping->library_count < MOST_PRIVATE_LIBRARIES &&
               privacy_covers(&linking->privacy, object->name)) {
      adopt_library(linking, object);
    } else {
      continue;
    }
    object->name = NULL;
  }
}

// Runs inside dlopen, once all is mapped and relocated.
static void before_constructors(void) {
  struct linking *linking = linking_now;
  const struct mapping *mapping = linking->mapping;
  adopt_loaded(linking);
  for (size_t i = 1; i < linking->loaded.count; i++) {
    if (!linking->loaded.items[i].name) {
      unique_symbols_rebind(&linking->loaded.items[i], mapping->libraries, mapping->library_count);
    }
  }
}

// The rest are the system's. One that has threads, as OpenMP's does, could never be unmapped.
static void keep_others(const struct linking *linking) {
  for (size_t i = 0; i < linking->loaded.count; i++) {
    if (linking->loaded.items[i].name) {
      link_keep_for_good(linking->loaded.items[i].name);
    }
  }
}

static tn_status linker_failure(const struct linking *linking) {
  const char *message = or_empty(dlerror());
  const char *own = strstr(message, linking->name);
  const char *rest = own ? own + strlen(linking->name) : "";
  if (own == message) {
    return fail(TN_BAD_PLUGIN, "%s", rest + strspn(rest, ": "));
  }
  return fail(TN_BAD_PLUGIN, "it needs the library %.*s, which cannot be loaded (%.*s%s%s)",
              (int)strcspn(message, ":"), message,
              (int)(own ? (size_t)(own - message) : strlen(message)), message,
              own ? linking->image->path : "", rest);
}

// Loads the libraries, and the plugin if it has a name by now. False if there can be no stub.
static bool open_stub(struct linking *linking, void **out_handle) {
  const struct stub stub = {&linking->image->file, linking->name, linking->needed,
                            linking->run_path, before_constructors};
  int file = linking->descriptors ? stub_create(&stub, &linking->arena) : -1;
  if (file < 0) {
    return false;
  }
  struct linking *outer = linking_now; // a constructor may load a plugin in turn
  linking_now = linking;
  linking->first = name_of_descriptor(&linking->arena, linking->descriptors, file);
  *out_handle = linking->arena.failed ? NULL : dlopen(linking->first, RTLD_NOW | RTLD_LOCAL);
  linking_now = outer;
  descriptor_close(&file);
  if (*out_handle) {
    keep_others(linking);
  }
  return true;
}

static tn_status set_name(struct linking *linking, const char *folder, const char *file) {
  linking->name = unique_name(&linking->arena, folder, file);
  free(linking->mapping->name);
  linking->mapping->name = strdup(linking->name);
  return linking->mapping->name ? arena_status(&linking->arena) : out_of_memory();
}

static tn_status finish(struct linking *linking, bool is_open) {
  struct mapping *mapping = linking->mapping;
  struct object object;
  if (!is_open) {
    TN_TRY(arena_status(&linking->arena));
    return linker_failure(linking);
  }
  if (!mapping->handle) {
    mapping->handle = dlopen(linking->name, RTLD_NOW | RTLD_NOLOAD);
  }
  if (!mapping->handle || !object_of_handle(mapping->handle, &object)) {
    return fail(TN_BAD_PLUGIN, "the dynamic linker has lost it");
  }
  mapping->code = object.span; // without a copy, the process may have had it already
  return arena_status(&linking->arena);
}

// Without a copy, the plugin's own run path is right, and a stub only comes before its
// constructors.
static tn_status link_by_path(struct linking *linking) {
  static const char *const none[] = {NULL};
  struct mapping *mapping = linking->mapping;
  const char *path = linking->image->real_path;
  descriptor_close(&mapping->origin);
  TN_TRY(image_use_file(linking->image));
  linking->needed = none;
  TN_TRY(set_name(linking, folder_of(&linking->arena, path), strrchr(path, '/') + 1));
  if (open_stub(linking, &mapping->stub)) {
    return finish(linking, mapping->stub != NULL);
  }
  mapping->handle = dlopen(linking->name, RTLD_NOW | RTLD_LOCAL);
  if (mapping->handle) {
    linking->first = linking->name;
    linking->is_late = true;
    adopt_loaded(linking);
    keep_others(linking);
  }
  return finish(linking, mapping->handle != NULL);
}

static tn_status link_by_descriptor(struct linking *linking, int descriptor) {
  struct arena *arena = &linking->arena;
  struct mapping *mapping = linking->mapping;
  mapping->origin = descriptor_lift(open(linking->descriptors, O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (mapping->origin < 0) {
    return fail(TN_IO_ERROR, "%s", system_error());
  }
  TN_TRY(set_name(linking, arena_format(arena, "%s/%d", linking->descriptors, mapping->origin),
                  arena_format(arena, "%d", descriptor)));
  if (!open_stub(linking, &mapping->stub)) {
    TN_TRY(arena_status(arena));
    return linking->image->is_copy ? fail(TN_IO_ERROR, "%s", system_error())
                                   : link_by_path(linking);
  }
  return finish(linking, mapping->stub != NULL);
}

// Its libraries come first here, to show which of its unique symbols they share. If they cannot do
// without the plugin, it keeps none.
static tn_status link_with_own_statics(struct linking *linking) {
  void *libraries = NULL;
  (void)open_stub(linking, &libraries);
  int copy = -1;
  tn_status status = unique_symbols_localize(linking->image, libraries, &copy);
  if (status == TN_OK) {
    status = link_by_descriptor(linking, copy);
  }
  descriptor_close(&copy);
  if (libraries) {
    (void)dlclose(libraries);
  }
  return status;
}

// A run path cannot name such a folder. Libraries keep that name, so the descriptor stays open.
static const char *plain_folder(struct linking *linking, const char *path) {
  const char *folder = folder_of(&linking->arena, path);
  if (!strpbrk(folder, ":$") || !linking->descriptors || !*linking->image->file.run_path) {
    return folder;
  }
  return arena_format(&linking->arena, "%s/%d", linking->descriptors,
                      descriptor_lift(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)));
}

static bool names_origin_in_needed(const struct elf_file *file) {
  bool found = false;
  for (const char **name = file->needed; *name; name++) {
    found = found || strchr(*name, '$');
  }
  return found;
}

// Copies that stand in for files come first. The linker then knows them by their SONAMEs.
static const char *const *list_needed(struct linking *linking) {
  const char *const *own = linking->image->file.needed;
  const int *copies = libraries_standing_in(linking->image->libraries, &linking->arena);
  size_t copy_count = 0;
  size_t own_count = 0;
  while (copies[copy_count] >= 0) {
    copy_count++;
  }
  while (own[own_count]) {
    own_count++;
  }
  const char **needed = ARENA_NEW(&linking->arena, const char *, copy_count + own_count + 1);
  if (!needed || !linking->descriptors) {
    return own;
  }
  for (size_t i = 0; i < copy_count; i++) {
    needed[i] = name_of_descriptor(&linking->arena, linking->descriptors, copies[i]);
  }
  memcpy(needed + copy_count, own, own_count * sizeof *own);
  return needed;
}

static tn_status choose_and_link(struct linking *linking) {
  const struct image *image = linking->image;
  linking->descriptors = folder_of_descriptors(&linking->arena);
  const char *folders[] = {plain_folder(linking, image->real_path), NULL, NULL};
  if (strcmp(image->real_path, image->full_path) != 0) {
    folders[1] = plain_folder(linking, image->full_path);
  }
  linking->run_path = run_path_spell(&linking->arena, image->file.run_path, folders, false);
  linking->needed = list_needed(linking);
  linking->privacy = (struct privacy){&linking->arena, folder_of(&linking->arena, image->full_path),
                                      linking->run_path};
  TN_TRY(arena_status(&linking->arena));
  if (!image->is_private || !linking->descriptors || names_origin_in_needed(&image->file)) {
    return link_by_path(linking);
  }
  return image->is_copy && image->file.unique_count != 0
             ? link_with_own_statics(linking)
             : link_by_descriptor(linking, image->descriptor);
}

tn_status link_image(struct image *image, tn_runtime *runtime) {
  struct linking linking = {.image = image,
                            .mapping = image->mapping,
                            .runtime = runtime,
                            .arena = arena_make(&runtime->platform)};
  const tn_status status = choose_and_link(&linking);
  DELETE(runtime, linking.loaded.items);
  arena_free(&linking.arena);
  return status;
}
