// The plugin files in a folder, and whether it is safe to take them.
#ifndef LOADER_FOLDER_H
#define LOADER_FOLDER_H

#include "base/platform.h"

// "NAME.so", and not hidden: installers write hidden files first, and rename them.
bool is_plugin_name(const char *name);

// The paths of such files, sorted and ended by null, in the arena.
tn_status folder_list(const char *folder, struct arena *arena, const char ***out_paths);

// Fails, with the cure, if everyone may write to the file or folder, or to the folder that really
// holds the file.
tn_status require_protected(const char *path);

// The path from the root, with its links as they are. `out_path` has PATH_MAX bytes.
bool path_from_root(const char *path, char *out_path);

// A path in the folder "tenon" beside libtenon. False if that library's own path is not known.
bool bundled_path(const char *name, char *path, size_t size);
// The same in libtenon's own folder.
bool library_path(const char *name, char *path, size_t size);

#endif
