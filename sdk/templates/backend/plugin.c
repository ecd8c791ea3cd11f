// The manifest: the backend, and a tracker hook that counts what crosses to and from its device.
#include "backend.h"

#include <stdatomic.h>

// Runs when the backend is first used. FILL IN: open your device, or say why there is none.
static tn_status start_backend(tn_backend_start_call *start) {
  drv_device *device = NULL;
  const int error = drv_open(start->device, &device);
  if (error) {
    return tn_fail(start, TN_UNAVAILABLE, "cannot open device %u: %s", start->device,
                   strerror(error));
  }
  start->backend_state = device;
  start->description = "a stand-in device";
  return TN_OK;
}

static void stop_backend(const tn_backend_call *call) {
  drv_close(call->backend_state);
}

// FILL IN: it serves only those who name it. Without that trait, the backend of highest priority
// that starts is the default, and others fall back in that order. onednn's is 100.
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = BACKEND_NAME, .doc = "A device with its own memory and queues.",
               .priority = 1, .traits = TN_BACKEND_TRAIT_OPT_IN, .start = start_backend,
               .stop = stop_backend, .device = &backend_device),
};

// A process may have several runtimes, so the plugin's state is never a static.
typedef struct traffic {
  atomic_ullong transfers;
  atomic_ullong bytes;
} traffic;

// Hears of this backend's storage, on many threads at once. FILL IN: keep what your tools need.
static void notify(const tn_tracker_event *event) {
  traffic *seen = event->plugin_state;
  if (event->kind == TN_TRACKER_EVENT_TRANSFER) {
    seen->transfers++;
    seen->bytes += event->bytes;
  }
}

static const tn_tracker_hook hook = {.size = sizeof(tn_tracker_hook), .notify = notify};

static tn_status start_plugin(tn_plugin_call *call) {
  call->plugin_state = tn_calloc(call->host, 1, sizeof(traffic));
  return call->plugin_state ? TN_OK : tn_out_of_memory(call);
}

static void stop_plugin(const tn_plugin_call *call) {
  traffic *seen = call->plugin_state;
  tn_log(call->host, TN_LOG_INFO, "%llu transfers moved %llu bytes", atomic_load(&seen->transfers),
         atomic_load(&seen->bytes));
  tn_free(call->host, seen);
}

static const tn_manifest *const parts[] = {&backend_kernels, NULL};

TN_PLUGIN("@NAME@", "0.1.0", TN_BACKENDS(backends), .parts = parts, .tracker_hook = &hook,
          .start = start_plugin, .stop = stop_plugin)
