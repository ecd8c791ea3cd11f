// The kernels. Each queues work on the call's stream, and returns without waiting for it.
#include "backend.h"

typedef struct arguments {
  const float *a;
  const float *b;
  float *y;
  int64_t count;
} arguments;

// FILL IN: these two stand for code that runs on your device.
static int relu_program(const void *data) {
  const arguments *args = data;
  for (int64_t i = 0; i < args->count; i++) {
    args->y[i] = args->a[i] < 0 ? 0 : args->a[i];
  }
  return 0;
}

static int add_program(const void *data) {
  const arguments *args = data;
  for (int64_t i = 0; i < args->count; i++) {
    args->y[i] = args->a[i] + args->b[i];
  }
  return 0;
}

// On a device a tensor has no `data`: it is the handle of an allocation, and an offset in bytes.
static float *address_of(const tn_view *view) {
  return view ? (float *)((char *)view->handle + view->offset) : NULL;
}

static tn_status launch(const tn_call *call, drv_program program) {
  const arguments args = {address_of(tn_input(call, 0)), address_of(tn_input(call, 1)),
                          address_of(call->outputs[0]), call->outputs[0]->count};
  return driver_status(call->host, drv_launch(call->stream, program, &args, sizeof args));
}

static tn_status run_relu(const tn_call *call) {
  return launch(call, relu_program);
}

// A call that `prepare` declines goes to another backend.
static tn_status prepare_add(tn_call *call) {
  if (!tn_same_shape(call->inputs[0], call->inputs[1])) {
    return tn_decline(call, "it does not broadcast");
  }
  return TN_OK;
}

static tn_status run_add(const tn_call *call) {
  return launch(call, add_program);
}

// FILL IN: a row for each op that the device runs.
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "Relu", .backend = BACKEND_NAME, .types = TN_TYPES(TN_FLOAT32),
              .run = run_relu),
    TN_KERNEL(.op = "Add", .backend = BACKEND_NAME, .types = TN_TYPES(TN_FLOAT32),
              .prepare = prepare_add, .run = run_add),
};

const tn_manifest backend_kernels = TN_PART(TN_KERNELS(kernels));
