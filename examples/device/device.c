// The device functions: Tenon's memory, streams and events, on the driver's.
#include "backend.h"

tn_status toy_status(const tn_host *host, toy_result result) {
  switch (result) {
  case TOY_OK:
    return TN_OK;
  case TOY_FULL:
    return host->fail(host, TN_OUT_OF_MEMORY, "the device is full");
  default:
    return host->fail(host, TN_FAILED, "the thread is not bound to the device");
  }
}

static tn_status allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  toy_memory *memory = NULL;
  TN_TRY(toy_status(call->host, toy_allocate(call->backend_state, bytes, &memory)));
  *out_handle = memory;
  return TN_OK;
}

static void free_memory(const tn_backend_call *call, void *handle, uint64_t bytes) {
  (void)bytes;
  toy_free(call->backend_state, handle);
}

static tn_status upload(const tn_backend_call *call, void *handle, uint64_t offset,
                        const void *source, uint64_t bytes) {
  return toy_status(call->host, toy_write(queue_of(call->stream), handle, offset, source, bytes));
}

static tn_status download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                          uint64_t bytes) {
  return toy_status(call->host, toy_read(queue_of(call->stream), target, handle, offset, bytes));
}

static tn_status require_kind(const tn_backend_call *call, const tn_native *native,
                              const char *kind) {
  return strcmp(native->kind, kind) == 0
             ? TN_OK
             : tn_invalid(call, "it takes a '%s', not a '%s'", kind, native->kind);
}

static tn_status create_stream(const tn_backend_call *call, const tn_native *native,
                               void **out_stream) {
  if (native) {
    TN_TRY(require_kind(call, native, "toy_queue"));
  }
  struct stream *stream = tn_calloc(call->host, 1, sizeof *stream);
  if (!stream) {
    return tn_out_of_memory(call);
  }
  *stream = (struct stream){native ? native->handle : NULL, native != NULL};
  const toy_result result = native ? TOY_OK : toy_create_queue(call->backend_state, &stream->queue);
  if (result != TOY_OK) {
    tn_free(call->host, stream);
    return toy_status(call->host, result);
  }
  *out_stream = stream;
  return TN_OK;
}

static void destroy_stream(const tn_backend_call *call) {
  struct stream *stream = call->stream;
  if (!stream->borrowed) {
    toy_destroy_queue(stream->queue);
  }
  tn_free(call->host, stream);
}

// Wraps the application's event, or else records one.
static tn_status make_event(const tn_backend_call *call, toy_event *borrowed, void **out_event) {
  struct event *event = tn_calloc(call->host, 1, sizeof *event);
  if (!event) {
    return tn_out_of_memory(call);
  }
  *event = (struct event){borrowed, borrowed != NULL};
  const toy_result result = borrowed ? TOY_OK : toy_record(queue_of(call->stream), &event->event);
  if (result != TOY_OK) {
    tn_free(call->host, event);
    return toy_status(call->host, result);
  }
  *out_event = event;
  return TN_OK;
}

static tn_status record_event(const tn_backend_call *call, void **out_event) {
  const tn_status status = make_event(call, NULL, out_event);
  if (status != TN_OK) {
    toy_finish(queue_of(call->stream)); // with no event, the host takes the work to be over
  }
  return status;
}

static tn_status import_event(const tn_backend_call *call, const tn_native *native,
                              void **out_event) {
  TN_TRY(require_kind(call, native, "toy_event"));
  return native->handle ? make_event(call, native->handle, out_event)
                        : tn_invalid(call, "the event is null");
}

static toy_event *event_of(void *event) {
  return ((struct event *)event)->event;
}

static tn_status export_event(const tn_backend_call *call, void *event, tn_native *native) {
  (void)call;
  native->kind = "toy_event";
  native->handle = event_of(event);
  return TN_OK;
}

static tn_status queue_wait(const tn_backend_call *call, void *event) {
  return toy_status(call->host, toy_queue_wait(queue_of(call->stream), event_of(event)));
}

static tn_status wait_event(const tn_backend_call *call, void *event) {
  const char *fault = toy_event_wait(event_of(event));
  return fault ? tn_fail(call, TN_FAILED, "%s", fault) : TN_OK;
}

static uint32_t event_done(const tn_backend_call *call, void *event) {
  (void)call;
  return toy_event_done(event_of(event));
}

static void destroy_event(const tn_backend_call *call, void *event) {
  if (!((struct event *)event)->borrowed) {
    toy_destroy_event(event_of(event));
  }
  tn_free(call->host, event);
}

// The application's memory is like our own, so its handle serves as it is.
static tn_status import_memory(const tn_backend_call *call, const tn_memory *memory, tn_dtype dtype,
                               void **out_handle) {
  (void)dtype;
  const size_t bytes = toy_size(call->backend_state, memory->handle);
  if (bytes == 0 || bytes < memory->bytes) {
    return tn_invalid(call, "the handle is not this device's, or has only %zu bytes", bytes);
  }
  *out_handle = memory->handle;
  return TN_OK;
}

static tn_status export_memory(const tn_backend_call *call, void *handle, tn_memory *memory) {
  (void)call;
  memory->kind = "toy_memory";
  memory->handle = handle;
  return TN_OK;
}

// A queue runs in order, so another plugin's work needs nothing before or after it.
static tn_status export_queue(const tn_backend_call *call, tn_native *native) {
  native->kind = "toy_queue";
  native->handle = queue_of(call->stream);
  return TN_OK;
}

static tn_status queue_timestamp(const tn_backend_call *call, uint64_t *target) {
  return toy_status(call->host, toy_read_clock(queue_of(call->stream), target));
}

static const tn_format formats[] = {{.size = sizeof(tn_format), .kind = "toy_memory"}};

const tn_device_def toy_device_def = {.size = sizeof(tn_device_def),
                                      .allocate = allocate,
                                      .free = free_memory,
                                      .upload = upload,
                                      .download = download,
                                      .copy = toy_copy,
                                      .create_stream = create_stream,
                                      .destroy_stream = destroy_stream,
                                      .record_event = record_event,
                                      .queue_wait = queue_wait,
                                      .wait_event = wait_event,
                                      .event_done = event_done,
                                      .destroy_event = destroy_event,
                                      .formats = formats,
                                      .format_count = TN_COUNT(formats),
                                      .import_memory = import_memory,
                                      .export_memory = export_memory,
                                      .import_event = import_event,
                                      .export_event = export_event,
                                      .export_queue = export_queue,
                                      .queue_timestamp = queue_timestamp};
