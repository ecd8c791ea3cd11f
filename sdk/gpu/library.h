// Opens a driver's library when a backend starts, so that the plugin loads without it.
#ifndef GPU_LIBRARY_H
#define GPU_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

// A function, and its place in a struct of pointers.
typedef struct gpu_symbol {
  const char *name;
  size_t offset;
} gpu_symbol;

// Fills in that struct. If it fails, `out_missing` is the first function that the library lacks, or
// null if it did not open, and `dlerror` then says why.
bool gpu_open_library(const char *library, const gpu_symbol *symbols, size_t count, void *out_api,
                      const char **out_missing);

#endif
