// Decides whether a plugin's code can be unmapped, and unmaps it.
#include "loader/mapping.h"

#include "base/float_mode.h"
#include "loader/kept.h"
#include "loader/link.h"
#include "loader/residue.h"

#include <descriptor.h>
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>

enum { MOST_OPENMP_LIBRARIES = 4, OMP_PAUSE_SOFT = 1 };

static _Atomic uint64_t mappings_made, wasted;
static _Atomic uintptr_t openmp_pauses[MOST_OPENMP_LIBRARIES];

static void keep_for_good(uintptr_t address) {
  Dl_info info;
  if (dladdr((void *)address, &info)) {
    link_keep_for_good(info.dli_fname);
  }
}

static void note_openmp(void *handle) {
  const uintptr_t pause = (uintptr_t)dlsym(handle, "omp_pause_resource_all");
  if (pause == 0) {
    (void)dlerror();
    return;
  }
  keep_for_good(pause);
  (void)library_stays(pause);
  for (size_t i = 0; i < MOST_OPENMP_LIBRARIES; i++) {
    uintptr_t known = 0;
    if (atomic_compare_exchange_strong(&openmp_pauses[i], &known, pause) || known == pause) {
      return;
    }
  }
}

// Inside a parallel region it refuses, and does nothing.
void mappings_before_fork(void) {
  for (size_t i = 0; i < MOST_OPENMP_LIBRARIES && atomic_load(&openmp_pauses[i]) != 0; i++) {
    (void)((int (*)(int))atomic_load(&openmp_pauses[i]))(OMP_PAUSE_SOFT);
  }
}

static tn_status find_entry(struct image *image) {
  void *handle = image->mapping->handle;
  // The file itself is known to define it, and is searched before the libraries that it links.
  void *entry = *image->file.entry_version ? dlvsym(handle, TN_ENTRY_SYMBOL, TN_ENTRY_VERSION)
                                           : dlsym(handle, TN_ENTRY_SYMBOL);
  memcpy(&image->entry, &entry, sizeof entry);
  return entry ? TN_OK : fail(TN_BAD_PLUGIN, "it does not itself export " TN_ENTRY_SYMBOL);
}

// A library that must go when its plugin does cannot be kept loaded.
static bool must_unload_libraries(const struct mapping *mapping) {
  bool must = mapping->has_bound_library;
  for (size_t i = 0; i < mapping->library_count; i++) {
    must = must || (library_static_tls(mapping->libraries[i]) != 0 &&
                    !residue_has_key(mapping->libraries[i]));
  }
  return must;
}

static void keep_libraries(struct image *image) {
  const struct mapping *mapping = image->mapping;
  if (!libraries_are_copies(image->libraries)) {
    libraries_release(image->libraries);
    image->libraries = must_unload_libraries(mapping)
                           ? libraries_keep_copies(mapping->libraries, mapping->library_count)
                           : libraries_keep(image->file.needed);
  }
}

static tn_status map(struct image *image, tn_runtime *runtime, const struct span *libraries,
                     size_t library_count) {
  struct mapping *mapping = image->mapping = calloc(1, sizeof *mapping);
  if (!mapping) {
    return out_of_memory();
  }
  atomic_init(&mapping->refs, 1);
  mapping->serial = atomic_fetch_add(&mappings_made, 1);
  mapping->origin = -1;
  mapping->threads_since = residue_now();
  mapping->static_tls = image->file.static_tls;
  for (size_t i = 0; i < library_count && i < MOST_PRIVATE_LIBRARIES; i++) {
    if (library_is_loaded(libraries[i])) {
      mapping->libraries[mapping->library_count++] = libraries[i];
    }
  }
  TN_TRY(link_image(image, runtime));
  note_openmp(mapping->handle);
  keep_libraries(image);
  return find_entry(image);
}

// Constructors run on the application's thread. One that is linked with -ffast-math changes its
// floating-point mode, and OpenMP's may bind it to one processor.
tn_status image_map(struct image *image, tn_runtime *runtime, const struct span *libraries,
                    size_t library_count) {
  cpu_set_t before;
  cpu_set_t after;
  const bool has_mask = sched_getaffinity(0, sizeof before, &before) == 0;
  const uint32_t mode = float_mode_get();
  const tn_status status = map(image, runtime, libraries, library_count);
  if (has_mask && sched_getaffinity(0, sizeof after, &after) == 0 && !CPU_EQUAL(&before, &after)) {
    (void)sched_setaffinity(0, sizeof before, &before);
  }
  if (float_mode_get() != mode) {
    float_mode_set(mode);
    log_message(runtime, TN_LOG_WARNING,
                "%s changed the floating-point mode as it loaded, which has been restored; link it "
                "without -ffast-math",
                image->path);
  }
  return status;
}

// A library's thread may have been given one of the plugin's functions to call.
static bool has_thread(const struct mapping *mapping) {
  bool found = residue_has_thread(mapping->code, 0);
  for (size_t i = 0; i < mapping->library_count; i++) {
    found = found || residue_has_thread(mapping->libraries[i], mapping->threads_since);
  }
  return found;
}

const char *mapping_obstacle(const struct mapping *mapping) {
  if (mapping->stays_because) {
    return mapping->stays_because;
  }
  if (has_thread(mapping)) {
    return "a thread that it started";
  }
  if (residue_has_key(mapping->code)) {
    return "a destructor that it gave to pthread_key_create";
  }
  return residue_has_signal_handler(mapping->code) ? "a signal handler that it installed" : NULL;
}

static void keep_libraries_in_use(const struct mapping *mapping) {
  for (size_t i = 0; i < mapping->library_count; i++) {
    const struct span library = mapping->libraries[i];
    if (residue_has_thread(library, 0) || residue_has_key(library) ||
        residue_has_signal_handler(library)) {
      keep_for_good(library.begin);
      atomic_fetch_add(&wasted, library_stays(library.begin));
    }
  }
}

const char *mapping_unmap(struct mapping *mapping) {
  if (mapping->handle) {
    keep_libraries_in_use(mapping);
    const char *obstacle = mapping_obstacle(mapping);
    if (obstacle) {
      return obstacle;
    }
  }
  if (mapping->stub) {
    (void)dlclose(mapping->stub);
    mapping->stub = NULL;
  }
  if (!mapping->handle) {
    return NULL;
  }
  (void)dlclose(mapping->handle);
  void *again = dlopen(mapping->name, RTLD_LAZY | RTLD_NOLOAD);
  if (again == mapping->handle) {
    return "the dynamic linker, for a thread_local's destructor, -z nodelete or a library that "
           "uses it";
  }
  if (again) {
    (void)dlclose(again);
  }
  mapping->handle = NULL;
  residue_orphan_keys(mapping->code);
  libraries_forget_unloaded();
  return NULL;
}

void mapping_release(struct mapping *mapping) {
  if (mapping && atomic_fetch_sub(&mapping->refs, 1) == 1) {
    descriptor_close(&mapping->origin);
    free(mapping->name);
    free(mapping->stub_name);
    free(mapping);
  }
}

uint64_t mapping_static_tls(const struct mapping *mapping) {
  uint64_t bytes = mapping->static_tls;
  for (size_t i = 0; i < mapping->library_count; i++) {
    bytes += library_static_tls(mapping->libraries[i]);
  }
  return bytes;
}

void mapping_waste_static_tls(struct mapping *mapping) {
  for (size_t i = 0; i < mapping->library_count; i++) {
    atomic_fetch_add(&wasted, library_stays(mapping->libraries[i].begin));
  }
  if (!mapping->wastes_static_tls) {
    mapping->wastes_static_tls = true;
    atomic_fetch_add(&wasted, mapping->static_tls);
  }
}

uint64_t wasted_static_tls(void) {
  return atomic_load(&wasted);
}
