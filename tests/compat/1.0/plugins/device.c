// A plugin of 1.0: a device with streams, events, import and export, and a tracker hook. Its memory
// is the heap's, and its work is done at once.
#include <stdatomic.h>
#include <tenon/plugin.h>

// What the application reads, as the table "slate.counts".
typedef struct counts {
  atomic_long transfers, copies, imports, entered;
} counts;

static tn_status allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  *out_handle = call->host->allocate(call->host, bytes);
  return *out_handle ? TN_OK : tn_out_of_memory(call);
}

static void free_memory(const tn_backend_call *call, void *handle, uint64_t bytes) {
  (void)bytes;
  tn_free(call->host, handle);
}

static tn_status upload(const tn_backend_call *call, void *handle, uint64_t offset,
                        const void *source, uint64_t bytes) {
  memcpy((char *)handle + offset, source, bytes);
  return call->stream ? TN_OK : tn_invalid(call, "there is no stream");
}

static tn_status download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                          uint64_t bytes) {
  return upload(call, target, 0, (char *)handle + offset, bytes);
}

static float *address_of(const tn_view *view) {
  return (float *)((char *)view->handle + view->offset);
}

static tn_status copy(const tn_backend_call *call, const tn_view *target, const tn_view *source) {
  if (source->rank != 1 || source->dtype != TN_FLOAT32) {
    return tn_decline(call, "it is not a vector of floats");
  }
  for (int64_t i = 0; i < source->count; i++) {
    address_of(target)[i * target->strides[0]] = address_of(source)[i * source->strides[0]];
  }
  ((counts *)call->plugin_state)->copies++;
  return TN_OK;
}

static tn_status create_stream(const tn_backend_call *call, const tn_native *native,
                               void **out_stream) {
  if (native && strcmp(native->kind, "slate_queue") != 0) {
    return tn_invalid(call, "'%s' is no kind of queue", native->kind);
  }
  return allocate(call, 1, out_stream);
}

static void destroy_stream(const tn_backend_call *call) {
  tn_free(call->host, call->stream);
}

static tn_status record_event(const tn_backend_call *call, void **out_event) {
  return allocate(call, 1, out_event);
}

static tn_status wait_event(const tn_backend_call *call, void *event) {
  return event ? TN_OK : tn_invalid(call, "there is no event");
}

static uint32_t event_done(const tn_backend_call *call, void *event) {
  return wait_event(call, event) == TN_OK;
}

static void destroy_event(const tn_backend_call *call, void *event) {
  tn_free(call->host, event);
}

static tn_status import_memory(const tn_backend_call *call, const tn_memory *memory, tn_dtype dtype,
                               void **out_handle) {
  (void)dtype;
  ((counts *)call->plugin_state)->imports++;
  *out_handle = memory->handle;
  return TN_OK;
}

static void release_import(const tn_backend_call *call, void *handle) {
  ((counts *)call->plugin_state)->imports -= handle != NULL;
}

static tn_status export_memory(const tn_backend_call *call, void *handle, tn_memory *memory) {
  (void)call;
  memory->kind = "slate_memory";
  memory->handle = handle;
  return TN_OK;
}

static tn_status import_event(const tn_backend_call *call, const tn_native *native,
                              void **out_event) {
  TN_TRY(wait_event(call, native->handle));
  return record_event(call, out_event);
}

static tn_status export_event(const tn_backend_call *call, void *event, tn_native *native) {
  (void)call;
  native->kind = "slate_event";
  native->handle = event;
  return TN_OK;
}

static const tn_format formats[] = {
    {.size = sizeof(tn_format), .kind = "slate_bytes", .dtype = TN_UINT8},
    {.size = sizeof(tn_format), .kind = "slate_memory"}};

static const tn_device_def device = {.size = sizeof device,
                                     .alignment = 16,
                                     .allocate = allocate,
                                     .free = free_memory,
                                     .upload = upload,
                                     .download = download,
                                     .copy = copy,
                                     .create_stream = create_stream,
                                     .destroy_stream = destroy_stream,
                                     .record_event = record_event,
                                     .queue_wait = wait_event,
                                     .wait_event = wait_event,
                                     .event_done = event_done,
                                     .destroy_event = destroy_event,
                                     .formats = formats,
                                     .format_count = TN_COUNT(formats),
                                     .import_memory = import_memory,
                                     .release_import = release_import,
                                     .export_memory = export_memory,
                                     .import_event = import_event,
                                     .export_event = export_event};

static tn_status magnitude(const tn_call *call) {
  const float *x = address_of(call->inputs[0]);
  float *y = address_of(call->outputs[0]);
  if (((counts *)call->plugin_state)->entered <= 0 ||
      call->host->get_native(call, "slate_card") != call->device_state) {
    return tn_fail(call, TN_WRONG_STATE, "the thread is not bound to the card");
  }
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = __builtin_fabsf(x[i]);
  }
  return TN_OK;
}

static tn_status start_backend(tn_backend_start_call *call) {
  call->backend_state = call->native_count ? call->natives[0]->handle : NULL;
  call->description = "a slate";
  return call->device == 0 ? TN_OK : tn_fail(call, TN_UNAVAILABLE, "there is one slate");
}

static void enter(const tn_backend_call *call) {
  ((counts *)call->plugin_state)->entered++;
}

static void leave(const tn_backend_call *call) {
  ((counts *)call->plugin_state)->entered--;
}

static void *get_native(const tn_backend_call *call, const char *kind) {
  return strcmp(kind, "slate_card") == 0 ? call->backend_state : NULL;
}

static const void *get_table(const tn_backend_call *call, const char *name, uint32_t version) {
  return strcmp(name, "slate.counts") == 0 && version <= 1 ? call->plugin_state : NULL;
}

static void notify(const tn_tracker_event *event) {
  ((counts *)event->plugin_state)->transfers += event->kind == TN_TRACKER_EVENT_TRANSFER;
}

static tn_status start(tn_plugin_call *call) {
  call->plugin_state = tn_calloc(call->host, 1, sizeof(counts));
  return call->plugin_state ? TN_OK : tn_out_of_memory(call);
}

static void stop(const tn_plugin_call *call) {
  tn_free(call->host, call->plugin_state);
}

static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "slate", .flags = TN_BACKEND_SERIAL, .priority = -2000, .device = &device,
               .start = start_backend, .enter = enter, .leave = leave, .get_native = get_native,
               .get_table = get_table)};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Abs", .backend = "slate", .types = TN_TYPES(TN_FLOAT32), .run = magnitude)};
static const tn_tracker_hook hook = {.size = sizeof hook, .notify = notify};

TN_PLUGIN("frozen_device", "1.0", TN_BACKENDS(backends), TN_KERNELS(kernels), .tracker_hook = &hook,
          .start = start, .stop = stop)
