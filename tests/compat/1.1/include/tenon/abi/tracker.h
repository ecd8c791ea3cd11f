// The tracker hook: hears what happens to the storage behind tensors.
#ifndef TENON_ABI_TRACKER_H
#define TENON_ABI_TRACKER_H

#include <tenon/abi/view.h>

enum {
  TN_TRACKER_EVENT_CREATE = 1,   // a storage was made, or imported, in `space`
  TN_TRACKER_EVENT_TRANSFER = 2, // it was copied from `source` to `space`
  TN_TRACKER_EVENT_WRITE = 3, // it was changed in `space`; a new output's first values do not count
  TN_TRACKER_EVENT_DROP = 4,  // its copy on the device `space` went: stale, evicted or disposed of
  TN_TRACKER_EVENT_DISPOSE = 5 // its last reference went
};

// The argument of `notify`, valid until that returns.
typedef struct tn_tracker_event {
  uint32_t size;
  uint32_t kind;
  const tn_host *host; // null for an application's hook
  void *plugin_state;
  void *data;       // the hook's
  uint64_t storage; // identifies it; never reused in a runtime
  uint64_t bytes;
  const char *space;   // "host", or a device such as "acme:0"
  const char *source;  // of a transfer
  const char *op;      // that made the storage; null if none did
  const char *backend; // that made the storage; null if none did
  const tn_view *view; // type and shape of the tensor that the storage was made for
  tn_tensor *tensor;   // on create: that tensor, which the hook may retain
} tn_tracker_event;

enum {
  // Hear of all storage. Otherwise a plugin hears of storage that its backends made, and of all
  // that happens on its devices. An application's hook always hears of all.
  TN_HOOK_ALL = 1 << 0
};

// The host copies it. `data` stays its maker's.
typedef struct tn_tracker_hook {
  uint32_t size;
  uint32_t flags;
  // Called from several threads at once, outside the locks of tensors and devices. It may query,
  // retain and release tensors, and nothing else, and must not wait for another call.
  void (*notify)(const tn_tracker_event *event);
  void *data;
} tn_tracker_hook;

#endif
