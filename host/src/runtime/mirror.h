// Keeps the runtime's plugins as the files of a folder are. One thread at a time uses a mirror.
#ifndef RUNTIME_MIRROR_H
#define RUNTIME_MIRROR_H

#include "base/platform.h"

#include <limits.h>
#include <tenon/plugins.h>

struct mirror {
  tn_runtime *runtime;
  void (*report)(const tn_watch_event *event);
  void *data;
  VECTOR(struct seen) files;
  char folder[PATH_MAX];
};

// Loads the files that are new or changed.
tn_status mirror_scan(struct mirror *mirror);
// Unloads what is gone.
tn_status mirror_sweep(struct mirror *mirror);

// A link is whole as soon as it exists. Any other new file is still being written.
bool mirror_is_link(const struct mirror *mirror, const char *name);
// A file of any kind is whole now.
tn_status mirror_file_arrived(struct mirror *mirror, const char *name);
// A chmod may cure a refusal.
tn_status mirror_mode_changed(struct mirror *mirror, const char *name);

#endif
