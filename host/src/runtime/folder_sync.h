// Keeps the runtime's plugins as the files of a folder are.
#ifndef RUNTIME_FOLDER_SYNC_H
#define RUNTIME_FOLDER_SYNC_H

#include "base/platform.h"

#include <limits.h>
#include <tenon/plugins.h>

// What a watch knows of its folder: each plugin file, as it was when last tried. At most one file
// stands for a plugin, and deleting that file unloads it. One thread at a time uses it.
struct folder_sync {
  tn_runtime *runtime;
  void (*report)(const tn_watch_event *event);
  void *data;
  bool isolates;
  const tn_trial_policy *policy; // null without trials
  int trial_news;                // an eventfd that they write
  VECTOR(struct known_file) files;
  uint64_t changes;      // how many files it has tried, or dropped
  atomic_bool stopping;  // it does and reports nothing more
  char folder[PATH_MAX]; // from the root, with its links as they are
};

// Loads the files that are new or changed.
tn_status folder_sync_scan(struct folder_sync *sync);
// The same for changes that no event has announced. Since nothing says that such a file is whole,
// it is taken once two rescans have found it the same. It also tries again what may succeed by now.
tn_status folder_sync_rescan(struct folder_sync *sync);
// Unloads what is gone.
tn_status folder_sync_sweep(struct folder_sync *sync);
bool folder_sync_misses_a_file(const struct folder_sync *sync);

// Takes in what has come of the trials.
void folder_sync_hear_trials(struct folder_sync *sync);
void folder_sync_end_trials(struct folder_sync *sync);

// A link is whole as soon as it exists. Any other new file may still be being written.
bool folder_sync_is_link(const struct folder_sync *sync, const char *name);
// A file is open for writing, and so is left alone until it has arrived.
tn_status folder_sync_file_changing(struct folder_sync *sync, const char *name);
// A file or a folder of any kind is whole now.
tn_status folder_sync_file_arrived(struct folder_sync *sync, const char *name);
// A chmod may cure a refusal.
tn_status folder_sync_mode_changed(struct folder_sync *sync, const char *name);

#endif
