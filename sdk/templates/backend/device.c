// Memory, copies, streams and events. <tenon/abi/device.h> has the contract of each function.
// FILL IN: replace each drv_ call with your driver's.
#include "backend.h"

#include <errno.h>

// FILL IN: map your driver's errors. Return TN_DEVICE_LOST if the device is gone.
tn_status driver_status(const tn_host *host, int error) {
  if (error == 0) {
    return TN_OK;
  }
  tn_set_message(host, "the driver says: %s", strerror(error));
  return error == ENOMEM ? TN_OUT_OF_MEMORY : TN_FAILED;
}

static tn_status allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  *out_handle = drv_allocate(call->backend_state, bytes);
  return *out_handle ? TN_OK : tn_out_of_memory(call);
}

static void free_memory(const tn_backend_call *call, void *handle, uint64_t bytes) {
  (void)bytes;
  drv_free(call->backend_state, handle);
}

// The source may change as soon as this returns: stage it, if your driver reads it later.
static tn_status upload(const tn_backend_call *call, void *handle, uint64_t offset,
                        const void *source, uint64_t bytes) {
  char *address = (char *)handle + offset;
  return driver_status(call->host, drv_upload(call->stream, address, source, bytes));
}

static tn_status download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                          uint64_t bytes) {
  const char *address = (char *)handle + offset;
  return driver_status(call->host, drv_download(call->stream, target, address, bytes));
}

static tn_status create_stream(const tn_backend_call *call, const tn_native *native,
                               void **out_stream) {
  if (native) { // FILL IN: wrap the application's queue, if you want to allow that
    return tn_fail(call, TN_UNSUPPORTED, "it cannot use an application's '%s'", native->kind);
  }
  drv_queue *queue = NULL;
  TN_TRY(driver_status(call->host, drv_queue_create(call->backend_state, &queue)));
  *out_stream = queue;
  return TN_OK;
}

static void destroy_stream(const tn_backend_call *call) {
  drv_queue_destroy(call->stream);
}

static tn_status record_event(const tn_backend_call *call, void **out_event) {
  drv_event *event = NULL;
  const int error = drv_record(call->stream, &event);
  if (error) {
    drv_queue_finish(call->stream); // with no event, the host takes the work to be over
  }
  *out_event = event;
  return driver_status(call->host, error);
}

static tn_status queue_wait(const tn_backend_call *call, void *event) {
  return driver_status(call->host, drv_queue_wait(call->stream, event));
}

static tn_status wait_event(const tn_backend_call *call, void *event) {
  return driver_status(call->host, drv_event_wait(event));
}

static uint32_t event_done(const tn_backend_call *call, void *event) {
  (void)call;
  return drv_event_done(event) != 0;
}

static void destroy_event(const tn_backend_call *call, void *event) {
  (void)call;
  drv_event_destroy(event);
}

// With these two, other plugins can add kernels to this backend. FILL IN: document the two kinds.
static tn_status export_memory(const tn_backend_call *call, void *handle, tn_memory *memory) {
  (void)call;
  memory->kind = BACKEND_NAME "_address";
  memory->handle = handle;
  return TN_OK;
}

// If your queues may reorder their work, put a barrier here and another before the next command.
static tn_status export_queue(const tn_backend_call *call, tn_native *native) {
  native->kind = BACKEND_NAME "_queue";
  native->handle = call->stream;
  return TN_OK;
}

// Optional. Without it, a profile waits for the device after each step.
static tn_status queue_timestamp(const tn_backend_call *call, uint64_t *target) {
  return driver_status(call->host, drv_read_clock(call->stream, target));
}

const tn_device_def backend_device = {
    .size = sizeof(tn_device_def),
    .allocate = allocate,
    .free = free_memory,
    .upload = upload,
    .download = download,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .record_event = record_event,
    .queue_wait = queue_wait,
    .wait_event = wait_event,
    .event_done = event_done,
    .destroy_event = destroy_event,
    .export_memory = export_memory,
    .export_queue = export_queue,
    .queue_timestamp = queue_timestamp,
};
