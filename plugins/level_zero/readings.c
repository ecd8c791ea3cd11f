// Queues readings of the device's clock, and delivers them.
#include "readings.h"

#include <assert.h>
#include <time.h>

// Readings share a block, since the driver takes at least a page for each.
enum { BLOCK_READINGS = 128, BLOCK_BYTES = BLOCK_READINGS * sizeof(uint64_t) };

typedef struct reading {
  uint64_t *target;
  int64_t queued_ns;
} reading;

struct lz_readings {
  lz_readings *older;
  uint64_t *counters; // in staging memory
  uint32_t count;
  reading items[BLOCK_READINGS];
};

// This `stype` asks for ticks in a second. The usual one gives whole nanoseconds for a tick, which
// at 19.2 MHz would lose 1.6 ms in every second.
static tn_status find_clock(lz_device *device) {
  ze_device_properties_t own = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
  TN_TRY(LZ_CALL(device, zeDeviceGetProperties, device->handle, &own));
  if (own.timerResolution == 0 || own.timestampValidBits == 0) {
    return tn_fail(device, TN_UNSUPPORTED, "%s has no timestamps", device->identity.name);
  }
  device->clock = lz_clock_make(own.timerResolution, own.timestampValidBits);
  return TN_OK;
}

static tn_status require_clock(lz_device *device) {
  pthread_mutex_lock(&device->clock_lock);
  const tn_status status = device->clock.mask ? TN_OK : find_clock(device);
  pthread_mutex_unlock(&device->clock_lock);
  return status;
}

tn_status lz_readings_reserve(lz_device *device, lz_readings **inout_readings) {
  if (*inout_readings && (*inout_readings)->count < BLOCK_READINGS) {
    return TN_OK;
  }
  TN_TRY(require_clock(device));
  void *counters = NULL;
  TN_TRY(tn_pool_take(&device->staging, BLOCK_BYTES, &counters));
  lz_readings *block = tn_calloc(device->host, 1, sizeof *block);
  if (!block) {
    tn_pool_give(&device->staging, counters, BLOCK_BYTES);
    return tn_out_of_memory(device);
  }
  block->older = *inout_readings;
  block->counters = counters;
  *inout_readings = block;
  return TN_OK;
}

// Not the application's clock, which need not keep real time.
static int64_t host_ns(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is written on delivery
tn_status lz_readings_append(lz_device *device, lz_readings *readings,
                             ze_command_list_handle_t list, uint64_t *target) {
  assert(readings->count < BLOCK_READINGS);
  TN_TRY(LZ_CALL(device, zeCommandListAppendWriteGlobalTimestamp, list,
                 &readings->counters[readings->count], NULL, 0, NULL));
  readings->items[readings->count++] = (reading){target, host_ns()};
  return TN_OK;
}

// From the newest to the oldest, so that each is converted after its neighbour.
static void deliver(lz_clock *clock, const lz_readings *readings) {
  for (const lz_readings *block = readings; block; block = block->older) {
    for (uint32_t i = block->count; i-- > 0;) {
      const reading *each = &block->items[i];
      *each->target = lz_clock_convert(clock, block->counters[i], each->queued_ns);
    }
  }
}

void lz_readings_settle(lz_device *device, lz_readings *_Atomic *inout_readings, bool has_written) {
  if (!*inout_readings) {
    return;
  }
  pthread_mutex_lock(&device->clock_lock);
  lz_readings *readings = *inout_readings;
  if (has_written) {
    deliver(&device->clock, readings);
  }
  *inout_readings = NULL;
  pthread_mutex_unlock(&device->clock_lock);
  lz_readings_drop(device, readings);
}

void lz_readings_drop(lz_device *device, lz_readings *readings) {
  while (readings) {
    lz_readings *block = readings;
    readings = block->older;
    tn_pool_give(&device->staging, block->counters, BLOCK_BYTES);
    tn_free(device->host, block);
  }
}
