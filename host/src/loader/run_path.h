// Run paths: lists of folders between colons, in which $ORIGIN stands for a file's own.
#ifndef LOADER_RUN_PATH_H
#define LOADER_RUN_PATH_H

#include "base/platform.h"

#include <dlfcn.h>

// In the arena.
const char *folder_of(struct arena *arena, const char *path);
const char *spell_origin(struct arena *arena, const char *text, const char *folder);

// Spells out $ORIGIN as each of `folders`, which end with null. With `origin_only`, it leaves out
// the entries that have none.
const char *run_path_spell(struct arena *arena, const char *run_path, const char *const *folders,
                           bool origin_only);

// The file of that name in the first folder that has one, or null.
const char *run_path_find(struct arena *arena, const char *run_path, const char *name);
// Whether a path leads through one of the folders.
bool run_path_has(const char *run_path, const char *path);

// The folders in which the linker looks for an object's libraries, in the arena; null if it does
// not tell. `handle` may be null.
const Dl_serinfo *search_path_of(struct arena *arena, void *handle);

#endif
