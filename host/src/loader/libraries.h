// A plugin's private libraries, as privacy.h tells them from the system's.
//
// A process has one library of each SONAME, and one object for each file. Asked for a second, the
// linker silently gives the first. So Tenon remembers what each private library held as it was
// loaded, and refuses a plugin that would get other code than it ships.
#ifndef LOADER_LIBRARIES_H
#define LOADER_LIBRARIES_H

#include "loader/image.h"
#include "loader/objects.h"

// For the fork handlers. The linker is never called under it.
extern pthread_mutex_t libraries_lock;

// `path` is the object's file. `is_bound`: it calls into the plugin that it was loaded with.
void library_remember(const struct object *object, const char *path, bool is_bound);
// Forgets those that are no longer loaded.
void libraries_forget_unloaded(void);

// What a check has found of the image's private libraries.
struct library_survey {
  VECTOR(struct span) loaded; // in the arena
  const char *bound;          // one that calls into another build of a plugin; or null
  uint64_t static_tls;        // of those that are not loaded
};

// Fails, naming the library, if the image would get other code than is in its files, or one is cut
// short.
tn_status libraries_check(const struct image *image, struct arena *arena,
                          struct library_survey *out_survey);
bool library_is_loaded(struct span span);
// It changes when the file of a library in that span does.
uint64_t library_stamp(struct span span);

// Whether it is remembered, and that file holds other bytes.
bool library_is_stale(struct span span, const char *path);

// Its initial-exec thread-local data, which unloading it would give back to the process's reserve.
uint64_t library_static_tls(struct span span);
// Says that the library at that address will not be unloaded. Returns what that figure was.
uint64_t library_stays(uintptr_t address);

#endif
