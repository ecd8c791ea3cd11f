// A plugin of 1.1: an opt-in device with a clock, a native queue and a DLPack type, and a backend
// that extends it. Its memory is the heap's, and its work is done at once.
#define TN_NEEDS_ABI "1.1"
#include <stdatomic.h>
#include <tenon/plugin.h>

enum { EXTENSION_DEVICE = 12 }; // DLPack's kDLExtDev

static int card;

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
  (void)call;
  memcpy((char *)handle + offset, source, bytes);
  return TN_OK;
}

static tn_status download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                          uint64_t bytes) {
  return upload(call, target, 0, (char *)handle + offset, bytes);
}

static tn_status export_memory(const tn_backend_call *call, void *handle, tn_memory *memory) {
  (void)call;
  memory->kind = "slate_memory";
  memory->handle = handle;
  return TN_OK;
}

static tn_status export_queue(const tn_backend_call *call, tn_native *native) {
  (void)call;
  native->kind = "slate_queue";
  native->handle = &card;
  return TN_OK;
}

static tn_status queue_timestamp(const tn_backend_call *call, uint64_t *target) {
  static atomic_ulong ticks;
  (void)call;
  *target = ++ticks * 1000;
  return TN_OK;
}

static const tn_device_def device = {.size = sizeof device,
                                     .allocate = allocate,
                                     .free = free_memory,
                                     .upload = upload,
                                     .download = download,
                                     .export_memory = export_memory,
                                     .export_queue = export_queue,
                                     .queue_timestamp = queue_timestamp,
                                     .dlpack_type = EXTENSION_DEVICE};

static tn_status address_of(const tn_call *call, const tn_view *view, float **out_address) {
  tn_memory memory = {.size = sizeof memory};
  TN_TRY(call->host->get_native_memory(call, view, &memory));
  *out_address = (float *)((char *)memory.handle + memory.offset);
  return TN_OK;
}

static tn_status magnitude(const tn_call *call) {
  float *x = NULL;
  float *y = NULL;
  tn_native queue = {.size = sizeof queue};
  TN_TRY(address_of(call, call->inputs[0], &x));
  TN_TRY(address_of(call, call->outputs[0], &y));
  TN_TRY(call->host->get_native_queue(call, &queue));
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = __builtin_fabsf(x[i]);
  }
  return queue.handle == &card ? TN_OK : tn_fail(call, TN_WRONG_STATE, "it is another queue");
}

static void *get_native(const tn_backend_call *call, const char *kind) {
  (void)call;
  return strcmp(kind, "slate_card") == 0 ? &card : NULL;
}

static tn_status self_test(const tn_backend_call *call) {
  return tn_fail(call, TN_WRONG_STATE, "nobody may use it without naming it");
}

static tn_status start_heir(tn_backend_start_call *call) {
  const int has_parent = call->host->get_parent_native(call, "slate_card") == &card &&
                         !call->host->get_parent_table(call, "slate.none", 1);
  return has_parent ? TN_OK : tn_fail(call, TN_UNAVAILABLE, "the parent does not answer");
}

static const tn_backend_def backends[] = {
    TN_BACKEND(.name = "slate", .priority = 2000, .device = &device, .get_native = get_native,
               .traits = TN_BACKEND_TRAIT_OPT_IN | TN_BACKEND_TRAIT_YIELDS, .self_test = self_test),
    TN_BACKEND(.name = "chalk", .extends = "slate", .traits = TN_BACKEND_TRAIT_OPT_IN,
               .start = start_heir)};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Abs", .backend = "chalk", .types = TN_TYPES(TN_FLOAT32), .run = magnitude)};

TN_PLUGIN("frozen_device", "1.1", TN_BACKENDS(backends), TN_KERNELS(kernels))
