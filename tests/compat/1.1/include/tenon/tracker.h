// What the tracker knows: memory in use, transfers, leaks, and the hook that hears of them.
#ifndef TENON_TRACKER_H
#define TENON_TRACKER_H

#include <tenon/common.h>

// Figures for one memory space. They are exact while no other thread is at work.
typedef struct tn_space_info {
  uint32_t size;
  uint32_t flags;    // none yet
  const char *name;  // "host", or a device such as "acme:0"
  uint64_t storages; // that take memory here
  uint64_t bytes;    // that they take
  // The most that `bytes` has been. On the host it is the sum of each context's own peak.
  uint64_t peak_bytes;
  uint64_t reserved_bytes; // held besides: pools, scratch memory and plans' arenas
  uint64_t transfers_in;
  uint64_t transfers_out;
  uint64_t bytes_in;
  uint64_t bytes_out;
} tn_space_info;

// tn_space_info items: the host, then each device that has started.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_spaces(tn_runtime *runtime, tn_list **out_list);

typedef struct tn_tensor_info {
  uint32_t size;
  uint32_t references;
  uint64_t storage;
  uint64_t bytes; // of the storage
  tn_dtype dtype;
  uint32_t rank;
  const int64_t *shape;
  const char *op;      // that made it; empty if none did
  const char *backend; // that made it; empty if none did
  const char *text;    // all this in one line: "float32[2, 3] from MatMul on acme"
  const char *plugin;  // that made it; empty if none did. Since 1.1.
} tn_tensor_info;

// tn_tensor_info items for the tensors that are alive: once all should be released, the leaks.
// Ownership: the caller releases the list. Threads: any, while no other makes or releases tensors.
TN_API tn_status tn_list_tensors(tn_runtime *runtime, tn_list **out_list);

enum {
  TN_HOLDING_TENSORS = 1, // references to tensors; each storage's bytes count once, for one holder
  TN_HOLDING_ALLOCATIONS = 2, // from the host's `allocate`
  TN_HOLDING_REPORTED = 3,    // what a plugin reports of other memory
  TN_HOLDING_INTERNAL = 4     // Tenon's own: plans, prepared calls, and memory that awaits reuse
};

// All that one holder keeps for one op and purpose. Since 1.1.
typedef struct tn_holding_info {
  uint32_t size;
  uint32_t kind;
  const char *holder; // a plugin's name, "(application)" or "(tenon)"
  const char *op;     // that a plugin was serving, or that made the tensors; empty if none
  const char *what;   // "tensors retained in run"
  int64_t count;
  int64_t bytes;
  const char *text; // all this in one line
} tn_holding_info;

// tn_holding_info items for all that the runtime and its plugins keep, the largest first. An
// earlier answer serves as a mark: given as `since`, only what has grown is listed, with its
// growth. The figures are exact while no other thread is at work. Since 1.1.
// Ownership: the caller releases the list. `since` may be null, and stays the caller's.
// Threads: any.
TN_API tn_status tn_list_holdings(tn_runtime *runtime, const tn_list *since, tn_list **out_list);

typedef struct tn_counters {
  uint32_t size;           // set by the caller
  uint32_t flags;          // none yet
  uint64_t tensors;        // alive now, views included
  uint64_t attachments;    // alive now
  uint64_t prepares;       // kernels and regions prepared so far
  uint64_t plans;          // made so far
  uint64_t fallbacks;      // runs that another backend than the chosen one has served
  uint64_t backend_starts; // so far
  // Since 1.1, and all so far.
  uint64_t worker_restarts; // of isolated plugins
  uint64_t promotions;      // of candidates, by trials
  uint64_t rejections;      // of candidates: wrong, slower, crashed, hung or refused
} tn_counters;

// Fills in `counters`, as far as its `size` reaches.
// Ownership: keeps nothing. Threads: any.
TN_API tn_status tn_runtime_get_counters(tn_runtime *runtime, tn_counters *counters);

// Adds a hook, until tn_unregister takes its id. `out_id` may be null.
// Ownership: as in tn_register_kernel. Threads: any, as a change in plugins.h.
TN_API tn_status tn_register_hook(tn_runtime *runtime, const tn_tracker_hook *hook,
                                  void (*release)(void *data), uint64_t *out_id);

#endif
