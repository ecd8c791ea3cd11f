// Keeps the libraries of a build that may be loaded again, whatever becomes of their files.
#ifndef LOADER_KEPT_H
#define LOADER_KEPT_H

#include "loader/image.h"
#include "loader/objects.h"

// These two give null without memory. The first keeps libraries loaded, by their names, which end
// with null. The second is for those that must be unloaded meanwhile, and keeps copies.
struct kept_libraries *libraries_keep(const char *const *names);
struct kept_libraries *libraries_keep_copies(const struct span *libraries, size_t count);

// The rest accept null.
bool libraries_are_copies(const struct kept_libraries *kept);
// The descriptors of the copies that must stand in for their files, ended by -1, in the arena.
const int *libraries_standing_in(const struct kept_libraries *kept, struct arena *arena);
struct kept_libraries *libraries_retain(struct kept_libraries *kept);
void libraries_release(struct kept_libraries *kept);

#endif
