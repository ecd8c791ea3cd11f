// Gives each load of a C++ plugin statics of its own.
//
// GCC marks the statics of inline functions and templates as unique. If a plugin exports those, the
// linker binds every later build to the first one's, and never unmaps that.
#ifndef LOADER_UNIQUE_H
#define LOADER_UNIQUE_H

#include "loader/image.h"
#include "loader/objects.h"

// Makes a sealed copy in which they are ordinary symbols, apart from those that the libraries
// behind that handle, which may be null, have too. The caller closes it.
tn_status unique_symbols_localize(const struct image *image, void *libraries, int *out_descriptor);

// The same befalls the next version of a private library. So where an object that has just been
// relocated is bound to a private library other than its plugin's `own`, this binds it to those.
void unique_symbols_rebind(const struct object *object, const struct span *own, size_t own_count);

#endif
