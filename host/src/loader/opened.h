// The private libraries that a plugin opens by itself, with dlopen. They too are moved into private
// memory, and a file that has changed is not taken for the library that is loaded.
#ifndef LOADER_OPENED_H
#define LOADER_OPENED_H

#include "loader/objects.h"

// Redirects the object's calls of dlopen.
void opened_libraries_follow(const struct object *object);

#endif
