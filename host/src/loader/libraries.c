// Remembers the private libraries that are loaded, and checks a new plugin's against them. The
// search here only finds the files to compare: the dynamic linker alone decides what is loaded.
#include "loader/libraries.h"

#include "loader/memory_file.h"
#include "loader/run_path.h"

#include <descriptor.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { DEEPEST = 16 };

#define SYSTEM_FOLDERS "/lib:/lib64:/usr/lib:/usr/lib64:/usr/local/lib"

// These belong to the process, as the libraries do, so they come from no runtime's allocator.
struct library {
  struct link link;
  struct span span;
  struct stat identity;
  uint64_t hash;
  // One page of its file. The linker knows the library by its inode, which must not be given to
  // another file while it does.
  void *anchor;
  bool is_bound;
  uint64_t static_tls;
  uint64_t seen; // the number of the last search that found it loaded
  char path[];
};

pthread_mutex_t libraries_lock = PTHREAD_MUTEX_INITIALIZER;
static struct link libraries = {&libraries, &libraries};
static uint64_t searches;

static void forget(struct library *library) {
  ring_remove(&library->link);
  if (library->anchor != MAP_FAILED) {
    (void)munmap(library->anchor, 1);
  }
  free(library);
}

void library_remember(const struct object *object, const char *path, bool is_bound) {
  struct library *library = calloc(1, sizeof *library + strlen(path) + 1);
  if (!library) {
    return;
  }
  int file = descriptor_lift(open(path, O_RDONLY | O_CLOEXEC));
  (void)fstat(file, &library->identity);
  library->anchor = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
  descriptor_close(&file);
  library->span = object->span;
  library->hash = hash_of_file(path);
  library->is_bound = is_bound;
  library->static_tls = object_static_tls(object);
  memcpy(library->path, path, strlen(path) + 1);
  lock(&libraries_lock);
  RING_EACH(struct library, stale, &libraries) {
    if (stale->span.begin == library->span.begin) {
      forget(stale);
    }
  }
  library->seen = searches;
  ring_append(&libraries, &library->link);
  unlock(&libraries_lock);
}

static bool mark_loaded(const struct object *object, void *data) {
  (void)data;
  lock(&libraries_lock);
  RING_EACH(struct library, library, &libraries) {
    if (library->span.begin == object->span.begin && strcmp(library->path, object->name) == 0) {
      library->seen = searches;
    }
  }
  unlock(&libraries_lock);
  return true;
}

void libraries_forget_unloaded(void) {
  lock(&libraries_lock);
  const uint64_t search = ring_empty(&libraries) ? 0 : ++searches;
  unlock(&libraries_lock);
  if (search == 0) {
    return;
  }
  objects_visit(mark_loaded, NULL);
  lock(&libraries_lock);
  RING_EACH(struct library, library, &libraries) {
    if (library->seen < search) {
      forget(library);
    }
  }
  unlock(&libraries_lock);
}

// What is remembered of the library that begins there, or else has that file.
struct memory {
  bool is_known, is_bound;
  struct span span;
  uint64_t hash, static_tls;
  struct stat identity;
};

static struct memory recall(uintptr_t begin, const struct stat *file) {
  struct memory memory = {0};
  lock(&libraries_lock);
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): one that is freed has left the ring
  RING_EACH(struct library, library, &libraries) {
    if (file ? same_file(file, &library->identity) : library->span.begin == begin) {
      memory = (struct memory){true,          library->is_bound,   library->span,
                               library->hash, library->static_tls, library->identity};
    }
  }
  unlock(&libraries_lock);
  return memory;
}

bool library_is_loaded(struct span span) {
  return recall(span.begin, NULL).is_known;
}

bool library_is_stale(struct span span, const char *path) {
  const struct memory memory = recall(span.begin, NULL);
  struct stat now;
  return memory.is_known && stat(path, &now) == 0 && !same_contents(&now, &memory.identity) &&
         memory.hash != hash_of_file(path);
}

uint64_t library_static_tls(struct span span) {
  return recall(span.begin, NULL).static_tls;
}

uint64_t library_stays(uintptr_t address) {
  uint64_t static_tls = 0;
  lock(&libraries_lock);
  RING_EACH(struct library, library, &libraries) {
    if (span_has(library->span, address)) {
      static_tls = library->static_tls;
      library->static_tls = 0;
    }
  }
  unlock(&libraries_lock);
  return static_tls;
}

uint64_t library_stamp(struct span span) {
  struct stat now = {0};
  lock(&libraries_lock);
  RING_EACH(struct library, library, &libraries) {
    if (library->span.begin == span.begin) {
      (void)stat(library->path, &now);
    }
  }
  unlock(&libraries_lock);
  return hash_mix(
      hash_mix(hash_mix(now.st_ino, (uint64_t)now.st_size), (uint64_t)now.st_mtim.tv_sec),
      (uint64_t)now.st_mtim.tv_nsec);
}

struct check {
  struct arena *arena;
  struct library_survey *survey;
  const char *folder;         // the plugin's
  VECTOR(const char *) names; // that have been checked
};

#define PUSH(arena, vector, item)                                                                  \
  (((vector)->items = arena_grow(arena, (vector)->items, sizeof *(vector)->items, (vector)->count, \
                                 (vector)->count + 1, &(vector)->capacity)) &&                     \
   ((vector)->items[(vector)->count++] = (item), true))

static tn_status has_changed(const char *path) {
  return fail(
      TN_CONFLICT,
      "its library %s has changed, but the process has loaded the earlier one; give the new "
      "one another SONAME",
      path);
}

static bool same_path(const char *a, const char *b) {
  struct stat first;
  struct stat second;
  return strcmp(a, b) == 0 ||
         (stat(a, &first) == 0 && stat(b, &second) == 0 && same_file(&first, &second));
}

// The system's libraries, and those that the user has put first, keep the promise of their SONAME.
static bool is_shared_by_all(const char *path) {
  return run_path_has(SYSTEM_FOLDERS, path) ||
         run_path_has(or_empty(secure_getenv("LD_LIBRARY_PATH")), path);
}

static tn_status compare(struct check *check, const struct object *loaded, const char *path,
                         bool is_shipped) {
  const struct memory memory = recall(loaded->span.begin, NULL);
  const bool is_same_path = same_path(loaded->name, path);
  if (memory.is_known) {
    check->survey->bound = memory.is_bound ? path : check->survey->bound;
    if (!PUSH(check->arena, &check->survey->loaded, memory.span)) {
      return out_of_memory();
    }
  }
  if (is_same_path) {
    return !memory.is_known || memory.hash == hash_of_file(path) ? TN_OK : has_changed(path);
  }
  if (!is_shipped || (!memory.is_known && is_shared_by_all(loaded->name)) ||
      hash_of_file(path) == (memory.is_known ? memory.hash : hash_of_file(loaded->name))) {
    return TN_OK;
  }
  return fail(TN_CONFLICT,
              "its library %s has the same SONAME as %s, which is already loaded; give one of them "
              "another",
              path, loaded->name);
}

static tn_status check_loaded(struct check *check, const char *name, const char *path,
                              bool is_shipped, bool *out_is_loaded) {
  struct stat file;
  const struct memory memory = stat(path, &file) == 0 ? recall(0, &file) : (struct memory){0};
  if (memory.is_known && memory.hash != hash_of_file(path)) {
    return has_changed(path);
  }
  struct object loaded;
  void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  *out_is_loaded = handle != NULL;
  if (!handle) {
    return TN_OK;
  }
  const tn_status status =
      object_of_handle(handle, &loaded) ? compare(check, &loaded, path, is_shipped) : TN_OK;
  (void)dlclose(handle);
  return status;
}

// The linker would crash on a file that is cut short.
static tn_status read_library(struct check *check, const char *path, struct elf_file *out_file) {
  int descriptor = descriptor_lift(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (descriptor < 0) {
    return fail(TN_BAD_PLUGIN, "its library %s: %s", path, system_error());
  }
  const tn_status status = elf_read(descriptor, check->arena, out_file);
  descriptor_close(&descriptor);
  return prefix_failure(status, "its library %s", path);
}

static bool is_first_visit(struct check *check, const char *name) {
  for (size_t i = 0; i < check->names.count; i++) {
    if (strcmp(check->names.items[i], name) == 0) {
      return false;
    }
  }
  return PUSH(check->arena, &check->names, name);
}

// Where a file's libraries are looked for, as run paths. `shipped` has those under $ORIGIN.
struct search {
  const char *shipped, *all;
};

static const char *join(struct arena *arena, const char *first, const char *second) {
  return arena_format(arena, "%s%s%s", first, *first && *second ? ":" : "", second);
}

// Null for one of the system's.
static const char *find_library(struct check *check, struct search search, const char *folder,
                                const char *name) {
  struct arena *arena = check->arena;
  if (strchr(name, '/')) {
    const char *path = spell_origin(arena, name, folder);
    return access(path, F_OK) == 0 ? path : NULL;
  }
  const char *path = run_path_find(arena, search.all, name);
  return path ? path : run_path_find(arena, check->folder, name); // by LD_LIBRARY_PATH, perhaps
}

// `inherited` is what the files above this one pass on.
static tn_status check_needed(struct check *check, const struct elf_file *file,
                              const char *const *folders, struct search inherited, int depth) {
  struct arena *arena = check->arena;
  const struct search search = {
      join(arena, run_path_spell(arena, file->run_path, folders, true), inherited.shipped),
      join(arena, run_path_spell(arena, file->run_path, folders, false), inherited.all)};
  for (const char **name = file->needed; *name && depth < DEEPEST; name++) {
    const char *beside = strchr(*name, '/') ? NULL : run_path_find(arena, search.shipped, *name);
    const char *path = beside ? beside : find_library(check, search, folders[0], *name);
    if (!path || !is_first_visit(check, *name)) {
      continue;
    }
    bool is_loaded = false;
    TN_TRY(
        check_loaded(check, strchr(*name, '/') ? path : *name, path, beside != NULL, &is_loaded));
    struct elf_file library = {0};
    const tn_status status = read_library(check, path, &library);
    if (status == TN_OK) {
      check->survey->static_tls += is_loaded ? 0 : library.static_tls;
      TN_TRY(check_needed(check, &library, (const char *[]){folder_of(arena, path), NULL},
                          file->run_path_is_inherited ? search : inherited, depth + 1));
    } else if (beside) { // the linker may pass any other by
      return status;
    }
    TN_TRY(arena_status(arena));
  }
  return arena_status(arena);
}

tn_status libraries_check(const struct image *image, struct arena *arena,
                          struct library_survey *out_survey) {
  struct check check = {
      .arena = arena, .survey = out_survey, .folder = folder_of(arena, image->full_path)};
  *out_survey = (struct library_survey){0};
  libraries_forget_unloaded();
  const struct memory own = recall(0, &image->identity);
  if (own.is_known && own.hash != hash_of_file(image->real_path)) {
    return fail(TN_CONFLICT, "it was written over while it was loaded, and no copy of it could be "
                             "made; rename the new file into place instead");
  }
  const char *const folders[] = {folder_of(arena, image->real_path),
                                 folder_of(arena, image->full_path), NULL};
  return check_needed(&check, &image->file, folders, (struct search){"", ""}, 0);
}
