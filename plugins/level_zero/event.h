// Events, and the host's waits.
#ifndef LEVEL_ZERO_EVENT_H
#define LEVEL_ZERO_EVENT_H

#include "alarm.h"
#include "readings.h"

typedef struct lz_event {
  ze_event_handle_t handle;
  bool imported;
  gpu_watches watches;
  lz_readings *_Atomic readings; // that its stream queued since the event before it
  struct lz_event *next_idle;
} lz_event;

// An event that is not signalled. Give it back once nothing in flight refers to it.
tn_status lz_event_take(lz_device *device, lz_event **out_event);
void lz_event_give(lz_device *device, lz_event *event);
void lz_events_stop(lz_device *device);

// A point that the host can wait for: a fence, or else an event.
typedef struct lz_signal {
  ze_fence_handle_t fence;
  ze_event_handle_t event;
} lz_signal;

// Whether lz_signal_wait would return at once.
bool lz_signal_done(lz_device *device, lz_signal signal);
// Returns when it is signalled, or the device is lost.
tn_status lz_signal_wait(lz_device *device, lz_signal signal);

tn_status lz_wait_event(const tn_backend_call *call, void *event);
uint32_t lz_event_done(const tn_backend_call *call, void *event);
void lz_destroy_event(const tn_backend_call *call, void *event);
tn_status lz_import_event(const tn_backend_call *call, const tn_native *native, void **out_event);
tn_status lz_export_event(const tn_backend_call *call, void *event, tn_native *native);

#endif
