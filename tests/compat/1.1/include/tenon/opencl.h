// What applications and plugins can exchange with the opencl backend. There is nothing to link.
#ifndef TENON_OPENCL_H
#define TENON_OPENCL_H

#include <stdint.h>

// Kinds for tn_backend_set_native and tn_backend_get_native, and for a plugin's `get_native` and
// `get_parent_native`.
#define TN_CL_CONTEXT "cl_context"
#define TN_CL_DEVICE "cl_device_id"

// The kind for tn_context_bind_stream, and that a kernel gets from `get_native_queue`. It is in
// order, and of the backend's context and device.
#define TN_CL_COMMAND_QUEUE "cl_command_queue"

// Kinds of events and memory, which belong to the backend's context.
#define TN_CL_EVENT "cl_event"
#define TN_CL_BUFFER "cl_buffer"
#define TN_CL_IMAGE "cl_image" // 2-D, of the format r8, rgba8, r16f, rgba16f, r32f or rgba32f

// What the device has, and the flags allow.
enum { TN_OPENCL_USES_SUB_GROUPS = 1 << 0, TN_OPENCL_REPLAYS = 1 << 1 };

// Figures for one device, since it started.
typedef struct tn_opencl_stats {
  uint32_t size;            // set by the caller
  uint32_t flags;           // those above
  uint64_t allocated_bytes; // in use: tensors, arenas and scratch memory
  uint64_t pooled_bytes;    // kept for reuse
  uint64_t modules_compiled;
  uint64_t modules_from_cache;
  uint64_t launches;
  uint64_t replayed_launches; // among those
  uint64_t waits;             // by the host, for work that had not ended
  uint64_t uploaded_bytes;
  uint64_t downloaded_bytes;
} tn_opencl_stats;

#define TN_OPENCL_STATS_TABLE "opencl.stats"

// From tn_backend_get_table. Version 1. Any thread may call it. `get_stats` fills in the caller's
// struct, as far as its `size` reaches.
typedef struct tn_opencl_stats_table {
  uint32_t size;
  uint32_t version;
  void (*get_stats)(const struct tn_opencl_stats_table *table, tn_opencl_stats *stats);
} tn_opencl_stats_table;

#endif
