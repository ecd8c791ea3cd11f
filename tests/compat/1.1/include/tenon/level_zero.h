// What applications and plugins can exchange with the level_zero backend. There is nothing to link.
#ifndef TENON_LEVEL_ZERO_H
#define TENON_LEVEL_ZERO_H

#include <stdint.h>

// Kinds for tn_backend_set_native and tn_backend_get_native, and for a plugin's `get_native` and
// `get_parent_native`.
#define TN_ZE_DRIVER "ze_driver"
#define TN_ZE_CONTEXT "ze_context"
#define TN_ZE_DEVICE "ze_device"

// Kinds for tn_context_bind_stream. Either must be of the device's first group that can compute.
#define TN_ZE_COMMAND_QUEUE "ze_command_queue"
#define TN_ZE_IMMEDIATE_LIST "ze_immediate_list"

// The kind that a kernel gets from `get_native_queue`: an open list, which may be an immediate one.
// Append one command to it before you call the host again, and neither close nor reset it.
#define TN_ZE_COMMAND_LIST "ze_command_list"

// The kind of an event. One of the application's must come from a host-visible pool.
#define TN_ZE_EVENT "ze_event"

// Kinds of memory. Pointers and images must belong to the backend's context.
#define TN_ZE_DEVICE_POINTER "ze_device_pointer"
#define TN_ZE_SHARED_POINTER "ze_shared_pointer"
#define TN_ZE_HOST_POINTER "ze_host_pointer"
#define TN_ZE_DMA_BUF "dma_buf"
#define TN_ZE_IMAGE "ze_image" // of the format r8, rgba8, r16f, rgba16f, r32f or rgba32f

// Figures for one device.
typedef struct tn_level_zero_stats {
  uint32_t size;              // set by the caller
  uint32_t flags;             // none yet
  uint64_t resident_storages; // storages that have a copy on the device, imported ones included
  uint64_t resident_bytes;
  uint64_t allocated_bytes; // in use: tensors, arenas and scratch memory
  uint64_t pooled_bytes;    // kept for reuse
  uint64_t modules_compiled;
  uint64_t modules_from_cache;
} tn_level_zero_stats;

#define TN_LEVEL_ZERO_STATS_TABLE "level_zero.stats"

// From tn_backend_get_table. Version 1. Any thread may call it. `get_stats` fills in the caller's
// struct, as far as its `size` reaches.
typedef struct tn_level_zero_stats_table {
  uint32_t size;
  uint32_t version;
  void (*get_stats)(const struct tn_level_zero_stats_table *table, tn_level_zero_stats *stats);
} tn_level_zero_stats_table;

#endif
