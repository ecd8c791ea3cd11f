// Names for the dynamic linker, which it has not heard before.
#ifndef LOADER_NAMES_H
#define LOADER_NAMES_H

#include "base/platform.h"

// The folder in which the process's descriptors can be opened; null without /proc.
const char *folder_of_descriptors(struct arena *arena);
const char *unique_name(struct arena *arena, const char *folder, const char *file);
const char *name_of_descriptor(struct arena *arena, const char *descriptors, int descriptor);

#endif
