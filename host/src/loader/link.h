// Has the dynamic linker load an image as if from its file.
#ifndef LOADER_LINK_H
#define LOADER_LINK_H

#include "loader/mapping.h"

// Fills in the image's mapping, which is new.
tn_status link_image(struct image *image, tn_runtime *runtime);

// A library that is loaded, and may have threads of its own, stays so.
void link_keep_for_good(const char *name);

#endif
