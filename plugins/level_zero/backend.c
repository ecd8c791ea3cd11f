// Starts and stops a device, and shows it to the application.
#include "backend.h"

#include "discover.h"
#include "driver.h"
#include "event.h"
#include "memory.h"
#include "tracker.h"

static void get_stats(const tn_level_zero_stats_table *table, tn_level_zero_stats *stats) {
  lz_device *device = (lz_device *)((char *)table - offsetof(lz_device, table));
  const lz_account resident = lz_tracker_account(device->tracker, device->index);
  const tn_pool_stats pool = tn_pool_get_stats(&device->memory);
  const tn_level_zero_stats all = {.size = stats->size,
                                   .resident_storages = resident.tensors,
                                   .resident_bytes = resident.bytes,
                                   .allocated_bytes = pool.used_bytes,
                                   .pooled_bytes = pool.idle_bytes,
                                   .modules_compiled = device->gpu.modules_compiled,
                                   .modules_from_cache = device->gpu.modules_from_cache};
  memcpy(stats, &all, stats->size < sizeof all ? stats->size : sizeof all);
}

static tn_status open_device(lz_device *device, const tn_backend_start_call *start) {
  const char *library = NULL;
  int64_t pool_bytes = 0;
  int64_t replays = 0;
  int64_t sub_groups = 0;
  TN_TRY(gpu_flag_string(&device->gpu, GPU_BACKEND ".loader", &library));
  TN_TRY(lz_api_open(device->host, library, &device->ze));
  // An application that has objects to give has started the drivers.
  if (!start->native_count) {
    TN_TRY(lz_api_init(device->host, &device->ze));
  }
  TN_TRY(lz_discover(device, start));
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".pool_bytes", &pool_bytes));
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".replay", &replays));
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".sub_groups", &sub_groups));
  device->gpu.recorder = replays ? &lz_recorder : NULL;
  device->gpu.sub_groups = sub_groups;
  if (!device->context) {
    const ze_context_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    TN_TRY(LZ_CALL(device, zeContextCreate, device->driver, &desc, &device->context));
    device->owns_context = true;
  }
  lz_memory_start(device, (uint64_t)pool_bytes);
  pthread_mutex_init(&device->event_lock, NULL);
  pthread_mutex_init(&device->clock_lock, NULL);
  gpu_start(&device->gpu, device->abilities.group_size);
  return TN_OK;
}

tn_status lz_start(tn_backend_start_call *start) {
  lz_device *device = tn_calloc(start->host, 1, sizeof *device);
  if (!device) {
    return tn_out_of_memory(start);
  }
  device->table = (tn_level_zero_stats_table){
      .size = sizeof device->table, .version = 1, .get_stats = get_stats};
  device->host = device->gpu.host = start->host;
  device->gpu.driver = &lz_driver;
  device->tracker = start->plugin_state;
  device->index = start->device;
  const tn_status status = open_device(device, start);
  if (status != TN_OK) {
    tn_free(start->host, device);
    return status;
  }
  start->backend_state = device;
  start->description = device->identity.name;
  return TN_OK;
}

void lz_stop(const tn_backend_call *call) {
  lz_device *device = call->backend_state;
  lz_events_stop(device);
  tn_pool_destroy(&device->memory);
  tn_pool_destroy(&device->staging);
  gpu_stop(&device->gpu);
  if (device->owns_context) {
    device->ze.zeContextDestroy(device->context);
  }
  pthread_mutex_destroy(&device->event_lock);
  pthread_mutex_destroy(&device->clock_lock);
  tn_free(call->host, device);
}

void *lz_get_native(const tn_backend_call *call, const char *kind) {
  const lz_device *device = call->backend_state;
  if (strcmp(kind, TN_ZE_CONTEXT) == 0) {
    return device->context;
  }
  if (strcmp(kind, TN_ZE_DEVICE) == 0) {
    return device->handle;
  }
  return strcmp(kind, TN_ZE_DRIVER) == 0 ? device->driver : NULL;
}

const void *lz_get_table(const tn_backend_call *call, const char *name, uint32_t version) {
  const lz_device *device = call->backend_state;
  const bool known =
      strcmp(name, TN_LEVEL_ZERO_STATS_TABLE) == 0 && version <= device->table.version;
  return known ? &device->table : NULL;
}
