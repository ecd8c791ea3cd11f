// The plugin's state: an account of the storage that is resident on each device.
#ifndef LEVEL_ZERO_TRACKER_H
#define LEVEL_ZERO_TRACKER_H

#include <tenon/plugin.h>

typedef struct lz_tracker lz_tracker;

typedef struct lz_account {
  uint64_t tensors;
  uint64_t bytes;
} lz_account;

extern const tn_tracker_hook lz_tracker_hook;

tn_status lz_tracker_start(tn_plugin_call *call);
void lz_tracker_stop(const tn_plugin_call *call);
lz_account lz_tracker_account(lz_tracker *tracker, uint32_t device);

#endif
