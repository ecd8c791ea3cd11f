// A started device: the state of the backend `level_zero:N`.
#ifndef LEVEL_ZERO_DEVICE_H
#define LEVEL_ZERO_DEVICE_H

#include "clock.h"
#include "gpu.h"
#include "loader.h"

#include <tenon/level_zero.h>
#include <tenon/sdk/pool.h>

enum { LZ_MAX_DEVICES = 64 };

// What a device can do, and what flags can turn down.
typedef struct lz_abilities {
  bool float64;
  uint32_t image_side; // the longest; 0 without images
  uint32_t group_size;
} lz_abilities;

// All that a native binary depends on besides its SPIR-V. It has no padding. The driver's UUID is
// left out: Intel's holds the time at which it started, so no other process would find the binary.
typedef struct lz_identity {
  ze_native_kernel_uuid_t binary_format;
  uint32_t driver_version;
  uint32_t vendor;
  uint32_t model;
  char name[ZE_MAX_DEVICE_NAME];
  char build[192]; // the options, and which compiler
} lz_identity;

typedef struct lz_device {
  gpu_device gpu;
  tn_level_zero_stats_table table;
  const tn_host *host;
  struct lz_tracker *tracker;
  uint32_t index;
  lz_api ze;
  ze_driver_handle_t driver;
  ze_device_handle_t handle;
  ze_context_handle_t context;
  bool owns_context;
  atomic_bool lost;

  lz_identity identity;
  lz_abilities abilities;
  uint32_t driver_count; // that the loader has
  uint32_t queue_group;
  uint32_t engines; // of that group
  atomic_uint next_engine;
  uint64_t max_allocation;
  bool imports_dma_buf;

  tn_pool memory;
  tn_pool staging; // of host memory that the device can reach

  pthread_mutex_t event_lock;
  struct lz_event_pool *event_pools;
  struct lz_event *idle_events;

  pthread_mutex_t clock_lock;
  lz_clock clock; // all zero until the first timestamp
} lz_device;

// A result as a status. It notes a lost device.
static inline tn_status lz_check(lz_device *device, const char *function, ze_result_t result) {
  if (result == ZE_RESULT_SUCCESS) {
    return TN_OK;
  }
  const tn_status status = lz_api_failure(device->host, function, result);
  if (status == TN_DEVICE_LOST) {
    device->lost = true;
  }
  return status == TN_OK ? TN_FAILED : status;
}

// Calls a function of Level Zero, and is its status.
#define LZ_CALL(device, function, ...)                                                             \
  lz_check(device, #function, (device)->ze.function(__VA_ARGS__))

#endif
