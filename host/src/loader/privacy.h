// Tells a plugin's private libraries from the system's, among those that a dlopen has loaded.
#ifndef LOADER_PRIVACY_H
#define LOADER_PRIVACY_H

#include "base/platform.h"
#include "loader/objects.h"

// A library is private if it lies beside the plugin, or if the run path of the plugin or of another
// private library leads to it, or one of them names its file.
struct privacy {
  struct arena *arena;
  const char *folder; // the plugin's
  const char *paths;  // folders and files, between colons
};

// Adds where a private object leads, whose $ORIGIN is `folder`. It is loaded before those that it
// links.
void privacy_extend(struct privacy *privacy, const struct object *object, const char *folder);
bool privacy_covers(const struct privacy *privacy, const char *path);

#endif
