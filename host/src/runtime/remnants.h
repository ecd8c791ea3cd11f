// The code of stopped plugins that could not safely be unmapped. It is listed, and tried again.
#ifndef RUNTIME_REMNANTS_H
#define RUNTIME_REMNANTS_H

#include "runtime/generation.h"

struct remnant {
  struct link link;
  struct arena arena;
  struct mapping *mapping;
  const char *name, *version, *path;
  const char *reason; // a literal
  uint64_t load_number;
  bool is_being_tried;
};

// Unmaps a stopped generation's code, or else keeps it as a remnant.
void remnants_take_mapping(struct generation *generation);
// Tries up to that many again, those first that have waited longest.
void remnants_retry(tn_runtime *runtime, size_t most);
// Needs the plugins' lock.
bool remnants_have(tn_runtime *runtime, const char *name);
// What cannot be unmapped now stays for good.
void remnants_destroy(tn_runtime *runtime);

#endif
