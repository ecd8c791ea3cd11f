// Events, which come from pools and are reused, and waits that a lost device cannot hang.
#include "event.h"

enum { POOL_SIZE = 64 };

// Some drivers never end a wait on a device that is gone, so a wait asks after it this often.
// Intel's, before 23.26, notices a hang only in a wait of a second.
#define PATIENCE_NS 1500000000U

typedef struct lz_event_pool {
  struct lz_event_pool *next;
  ze_event_pool_handle_t handle;
  uint32_t used;
  lz_event events[POOL_SIZE];
} lz_event_pool;

static tn_status add_pool(lz_device *device) {
  lz_event_pool *pool = tn_calloc(device->host, 1, sizeof *pool);
  if (!pool) {
    return tn_out_of_memory(device);
  }
  const ze_event_pool_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                     .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                     .count = POOL_SIZE};
  const tn_status status =
      LZ_CALL(device, zeEventPoolCreate, device->context, &desc, 1, &device->handle, &pool->handle);
  if (status != TN_OK) {
    tn_free(device->host, pool);
    return status;
  }
  pool->next = device->event_pools;
  device->event_pools = pool;
  return TN_OK;
}

static tn_status take(lz_device *device, lz_event **out_event) {
  if (device->idle_events) {
    *out_event = device->idle_events;
    device->idle_events = device->idle_events->next_idle;
    return TN_OK;
  }
  if (!device->event_pools || device->event_pools->used == POOL_SIZE) {
    TN_TRY(add_pool(device));
  }
  lz_event_pool *pool = device->event_pools;
  // The host's scope makes the work's writes visible to the host and to other devices.
  const ze_event_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                .index = pool->used,
                                .signal = ZE_EVENT_SCOPE_FLAG_HOST,
                                .wait = ZE_EVENT_SCOPE_FLAG_HOST};
  TN_TRY(LZ_CALL(device, zeEventCreate, pool->handle, &desc, &pool->events[pool->used].handle));
  *out_event = &pool->events[pool->used++];
  return TN_OK;
}

tn_status lz_event_take(lz_device *device, lz_event **out_event) {
  pthread_mutex_lock(&device->event_lock);
  const tn_status status = take(device, out_event);
  pthread_mutex_unlock(&device->event_lock);
  return status;
}

void lz_event_give(lz_device *device, lz_event *event) {
  gpu_watches_clear(&device->gpu, &event->watches);
  lz_readings_settle(device, &event->readings, false);
  if (device->ze.zeEventHostReset(event->handle) != ZE_RESULT_SUCCESS) {
    return; // it may still read as signalled, so it is left in its pool, unused
  }
  pthread_mutex_lock(&device->event_lock);
  event->next_idle = device->idle_events;
  device->idle_events = event;
  pthread_mutex_unlock(&device->event_lock);
}

void lz_events_stop(lz_device *device) {
  while (device->event_pools) {
    lz_event_pool *pool = device->event_pools;
    device->event_pools = pool->next;
    for (uint32_t i = 0; i < pool->used; i++) {
      device->ze.zeEventDestroy(pool->events[i].handle);
      lz_readings_drop(device, pool->events[i].readings);
      tn_free(device->host, pool->events[i].watches.items);
    }
    device->ze.zeEventPoolDestroy(pool->handle);
    tn_free(device->host, pool);
  }
}

static ze_result_t synchronize(const lz_device *device, lz_signal signal, uint64_t timeout) {
  const ze_result_t result = signal.fence
                                 ? device->ze.zeFenceHostSynchronize(signal.fence, timeout)
                                 : device->ze.zeEventHostSynchronize(signal.event, timeout);
  return result == ZE_RESULT_NOT_READY && device->lost ? ZE_RESULT_ERROR_DEVICE_LOST : result;
}

bool lz_signal_done(lz_device *device, lz_signal signal) {
  return synchronize(device, signal, 0) != ZE_RESULT_NOT_READY;
}

tn_status lz_signal_wait(lz_device *device, lz_signal signal) {
  ze_result_t result = synchronize(device, signal, 0);
  while (result == ZE_RESULT_NOT_READY) {
    result = synchronize(device, signal, PATIENCE_NS);
    if (result == ZE_RESULT_NOT_READY &&
        device->ze.zeDeviceGetStatus(device->handle) == ZE_RESULT_ERROR_DEVICE_LOST) {
      result = ZE_RESULT_ERROR_DEVICE_LOST;
    }
  }
  return lz_check(device, "waiting for the device", result);
}

tn_status lz_wait_event(const tn_backend_call *call, void *event) {
  lz_device *device = call->backend_state;
  lz_event *awaited = event;
  const tn_status status = lz_signal_wait(device, (lz_signal){.event = awaited->handle});
  lz_readings_settle(device, &awaited->readings, status == TN_OK);
  TN_TRY(status);
  return gpu_watches_check(&device->gpu, &awaited->watches);
}

uint32_t lz_event_done(const tn_backend_call *call, void *event) {
  return lz_signal_done(call->backend_state, (lz_signal){.event = ((lz_event *)event)->handle});
}

void lz_destroy_event(const tn_backend_call *call, void *event) {
  if (((lz_event *)event)->imported) {
    tn_free(call->host, event);
  } else {
    lz_event_give(call->backend_state, event);
  }
}

tn_status lz_import_event(const tn_backend_call *call, const tn_native *native, void **out_event) {
  if (strcmp(native->kind, TN_ZE_EVENT) != 0 || !native->handle) {
    return tn_invalid(call, "an event must be a " TN_ZE_EVENT " that is not null, but is a '%s'",
                      native->kind);
  }
  lz_event *event = tn_calloc(call->host, 1, sizeof *event);
  if (!event) {
    return tn_out_of_memory(call);
  }
  event->handle = native->handle;
  event->imported = true;
  *out_event = event;
  return TN_OK;
}

tn_status lz_export_event(const tn_backend_call *call, void *event, tn_native *native) {
  (void)call;
  native->kind = TN_ZE_EVENT;
  native->handle = ((lz_event *)event)->handle;
  return TN_OK;
}
