// Calls a device's own functions, and finds a tensor's memory there through two kernels of the
// kit's: one claims to write its input and does nothing, and one says where its input lies.
#include "judge/direct.h"

#include <assert.h>
#include <stdio.h>

#define TOUCH "check.Touch"
#define LOCATE "check.Locate"

typedef struct direct_job {
  tn_status (*use)(direct *d, void *data);
  void *data;
} direct_job;

tn_status direct_finish(const direct *d) {
  if (!d->device->record_event) {
    return TN_OK;
  }
  void *event = NULL;
  TN_TRY(d->device->record_event(&d->call, &event));
  const tn_status status = d->device->wait_event(&d->call, event);
  d->device->destroy_event(&d->call, event);
  return status;
}

static tn_status use_with_stream(const tn_device_def *device, const tn_backend_call *call,
                                 void *data) {
  const direct_job *job = data;
  direct d = {.device = device, .call = *call};
  if (device->create_stream) {
    TN_TRY(device->create_stream(call, NULL, &d.call.stream));
  }
  const tn_status status = job->use(&d, job->data);
  const tn_status finished = direct_finish(&d);
  for (uint32_t i = 0; i < d.allocation_count; i++) {
    device->free(call, d.allocations[i].handle, d.allocations[i].bytes);
  }
  if (device->create_stream) {
    device->destroy_stream(&d.call);
  }
  return status != TN_OK ? status : finished;
}

tn_status direct_run(const session *s, const char *backend, tn_status (*use)(direct *d, void *data),
                     void *data) {
  return tn_backend_use_device(s->runtime, backend, use_with_stream, &(direct_job){use, data});
}

tn_status direct_place(direct *d, const void *contents, uint64_t bytes, void **out_handle) {
  assert(d->allocation_count < MOST_ALLOCATIONS);
  TN_TRY(d->device->allocate(&d->call, bytes, out_handle));
  d->allocations[d->allocation_count].handle = *out_handle;
  d->allocations[d->allocation_count++].bytes = bytes;
  return d->device->upload(&d->call, *out_handle, 0, contents, bytes);
}

tn_status direct_fetch(const direct *d, void *target, void *handle, uint64_t offset,
                       uint64_t bytes) {
  TN_TRY(d->device->download(&d->call, target, handle, offset, bytes));
  return direct_finish(d);
}

uint8_t *patterned_bytes(size_t bytes, uint32_t salt) {
  uint8_t *pattern = worker_alloc(bytes);
  for (size_t i = 0; i < bytes; i++) { // the halves of the range keep odd and even salts apart
    pattern[i] = (uint8_t)((i + i / 127 + salt) % 127 + (size_t)(salt % 2) * 128);
  }
  return pattern;
}

size_t first_mismatch(const uint8_t *a, const uint8_t *b, size_t bytes) {
  size_t first = 0;
  while (first < bytes && a[first] == b[first]) {
    first++;
  }
  return first;
}

typedef struct location {
  void *handle;
  uint64_t offset;
  uint64_t bytes;
  void *target;
} location;

static void *address_in(const tn_call *call) {
  return (void *)(intptr_t)call->attrs[0]->i;
}

// The upload has been queued by now, so its source may be overwritten.
static tn_status run_touch(const tn_call *call) {
  if (address_in(call)) {
    memset(address_in(call), SCRIBBLE, (size_t)call->inputs[0]->count);
  }
  return TN_OK;
}

static tn_status run_locate(const tn_call *call) {
  location *found = address_in(call);
  found->handle = call->inputs[0]->handle;
  found->offset = call->inputs[0]->offset;
  return TN_OK;
}

static tn_status register_op(const session *s, const char *name, uint32_t port_flags) {
  const tn_port port = {.size = sizeof port, .flags = port_flags, .name = "X"};
  const tn_attr_def address = {.size = sizeof address, .type = TN_ATTR_INT, .name = "address"};
  const tn_op_def op = {.size = sizeof op,
                        .flags = TN_OP_IMPURE,
                        .name = name,
                        .inputs = &port,
                        .input_count = 1,
                        .attrs = &address,
                        .attr_count = 1};
  return tn_register_op(s->runtime, &op, NULL, NULL);
}

tn_status device_equip(session *s, const char *backend) {
  if (strcmp(s->equipped, backend) == 0) {
    return TN_OK;
  }
  if (!s->equipped[0]) {
    TN_TRY(register_op(s, TOUCH, TN_PORT_WRITE));
    TN_TRY(register_op(s, LOCATE, 0));
  }
  (void)snprintf(s->equipped, sizeof s->equipped, "%s", backend);
  char name[NAME_SIZE];
  (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(backend, ":"), backend);
  tn_kernel_def kernel = {.size = sizeof kernel, .op = TOUCH, .backend = name, .run = run_touch};
  TN_TRY(tn_register_kernel(s->runtime, &kernel, NULL, NULL));
  kernel.op = LOCATE;
  kernel.run = run_locate;
  return tn_register_kernel(s->runtime, &kernel, NULL, NULL);
}

static tn_status call_with(tn_context *context, const char *op, tn_tensor *tensor, void *address) {
  const tn_attr attr = TN_INT_ATTR("address", (intptr_t)address);
  return tn_call_by_name(context, op, &tensor, 1, &attr, 1, NULL, 0);
}

tn_status device_touch(tn_context *context, tn_tensor *tensor, void *source) {
  return call_with(context, TOUCH, tensor, source);
}

static tn_status fetch_location(direct *d, void *data) {
  const location *at = data;
  return direct_fetch(d, at->target, at->handle, at->offset, at->bytes);
}

tn_status device_read(session *s, tn_context *context, const char *backend, tn_tensor *tensor,
                      void *target) {
  const tn_view *view = tn_tensor_describe(tensor);
  assert(view->flags & TN_VIEW_DENSE);
  location at = {.bytes = (uint64_t)view->count * TN_DTYPE_SIZE(view->dtype), .target = target};
  if (at.bytes == 0) {
    return TN_OK;
  }
  TN_TRY(device_equip(s, backend));
  TN_TRY(call_with(context, LOCATE, tensor, &at));
  TN_TRY(tn_context_wait(context));
  return direct_run(s, backend, fetch_location, &at);
}
