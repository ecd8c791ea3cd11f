// Opens a driver's library, and finds its functions.
#include "library.h"

#include <dlfcn.h>
#include <string.h>

bool gpu_open_library(const char *library, const gpu_symbol *symbols, size_t count, void *out_api,
                      const char **out_missing) {
  *out_missing = NULL;
  // Drivers leave threads and exit handlers behind, so it is never unmapped.
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!handle) {
    return false;
  }
  for (size_t i = 0; i < count && !*out_missing; i++) {
    void *function = dlsym(handle, symbols[i].name);
    memcpy((char *)out_api + symbols[i].offset, &function, sizeof function);
    *out_missing = function ? NULL : symbols[i].name;
  }
  dlclose(handle);
  return !*out_missing;
}
