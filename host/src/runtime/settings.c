// The flags that take effect as soon as they are set.
//
// Writing ONNX is no work of libtenon's, and an application need not link the library that does it.
// So the flag call.capture loads that one, from beside this one.
#include "runtime/settings.h"

#include "base/flags.h"
#include "base/platform.h"
#include "loader/folder.h"

#include <dlfcn.h>
#include <limits.h>
#include <tenon/plugins.h>

#define CAPTURE_LIBRARY "libtenon-onnx.so.1"

typedef tn_status capture_function(tn_runtime *runtime, const char *folder, uint64_t most_bytes,
                                   uint64_t *out_id);

// It stays loaded.
static tn_status find_capture(capture_function **out_start) {
  char path[PATH_MAX];
  void *library = dlopen(CAPTURE_LIBRARY, RTLD_NOW | RTLD_NOLOAD);
  if (!library && library_path(CAPTURE_LIBRARY, path, sizeof path)) {
    library = dlopen(path, RTLD_NOW);
  }
  void *symbol = library ? dlsym(library, "tn_capture_start") : NULL;
  if (!symbol) {
    return fail(TN_UNAVAILABLE, "it needs " CAPTURE_LIBRARY " of this release: %s",
                or_empty(dlerror()));
  }
  memcpy(out_start, &symbol, sizeof symbol);
  return TN_OK;
}

// The one before it goes on if this fails.
static tn_status restart_capture(tn_runtime *runtime, const char *folder) {
  uint64_t id = 0;
  if (*folder) {
    capture_function *start = NULL;
    TN_TRY(find_capture(&start));
    TN_TRY(start(runtime, folder, (uint64_t)flag_host(runtime, FLAG_CAPTURE_BYTES), &id));
  }
  const uint64_t earlier = atomic_exchange(&runtime->capture_id, id);
  return earlier ? tn_unregister(runtime, earlier) : TN_OK;
}

void settings_apply(tn_runtime *runtime) {
  const char *folder = NULL;
  if (flag_host_text(runtime, FLAG_CAPTURE, &folder) != TN_OK ||
      restart_capture(runtime, folder) != TN_OK) {
    log_message(runtime, TN_LOG_WARNING, "nothing is captured: %s", tn_last_error());
  }
}

tn_status tn_flag_set(tn_runtime *runtime, const char *name, const char *value) {
  REQUIRE(runtime && name && value);
  if (strcmp(name, "call.capture") == 0) {
    TN_TRY(prefix_failure(restart_capture(runtime, value), "cannot capture"));
  }
  return flag_set(runtime, name, value);
}
