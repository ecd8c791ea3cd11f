// A short test that a device builds kernels and computes with them. A driver may list a device
// that does neither.
#include "layout.h"
#include "replay.h"

enum { ROWS = 3, LENGTH = 1000, INPUT_BYTES = sizeof(float) * ROWS * LENGTH };

// Sums of rows need local memory, barriers and arguments by value.
static tn_status queue_sums(gpu_device *device, void *stream, void *x, void *y) {
  const gpu_axes axes = {.rank = 2, .shape = {ROWS, LENGTH}, .strides = {{LENGTH, 1}}};
  const gpu_axes rows = gpu_axes_select(&axes, 1);
  const gpu_axes along = gpu_axes_select(&axes, 2);
  gpu_kernel *kernel = NULL;
  TN_TRY(gpu_kernel_get(device, "rows", "f32", "reduce", &kernel));
  gpu_rows_params params = {.op = GPU_ADD, .lane_bits = gpu_kernel_group_bits(kernel)};
  const gpu_launch launch = {.group_size = 1U << params.lane_bits,
                             .groups = ROWS,
                             .params = &params,
                             .params_size = sizeof params,
                             .pointers = {{x, 0}, {NULL, 0}, {NULL, 0}, {y, 0}},
                             .pointer_count = 4};
  TN_TRY(gpu_walk_from(device, &rows, &params.rows));
  TN_TRY(gpu_walk_from(device, &along, &params.along));
  return gpu_queue(device, stream, kernel, &launch);
}

static tn_status queue_all(const tn_backend_call *call, const tn_device_def *functions, void *x,
                           void *y, float *sums) {
  float values[ROWS * LENGTH];
  for (int i = 0; i < ROWS * LENGTH; i++) {
    values[i] = (float)i;
  }
  TN_TRY(functions->upload(call, x, 0, values, sizeof values));
  TN_TRY(queue_sums(call->backend_state, call->stream, x, y));
  return functions->download(call, sums, y, 0, ROWS * sizeof *sums);
}

// Whatever was queued has ended when this returns.
static tn_status run_on_stream(tn_backend_call call, const tn_device_def *functions, void *x,
                               void *y, float *sums) {
  void *event = NULL;
  TN_TRY(functions->create_stream(&call, NULL, &call.stream));
  const tn_status queued = queue_all(&call, functions, x, y, sums);
  tn_status status = functions->record_event(&call, &event);
  if (status == TN_OK) {
    status = functions->wait_event(&call, event);
    functions->destroy_event(&call, event);
  }
  functions->destroy_stream(&call);
  return queued != TN_OK ? queued : status;
}

static tn_status compute(const tn_backend_call *call, const tn_device_def *functions, float *sums) {
  void *x = NULL;
  void *y = NULL;
  TN_TRY(functions->allocate(call, INPUT_BYTES, &x));
  tn_status status = functions->allocate(call, ROWS * sizeof *sums, &y);
  if (status == TN_OK) {
    status = run_on_stream(*call, functions, x, y, sums);
    functions->free(call, y, ROWS * sizeof *sums);
  }
  functions->free(call, x, INPUT_BYTES);
  return status;
}

static tn_status test(const tn_backend_call *call, const tn_device_def *functions) {
  float sums[ROWS] = {0};
  TN_TRY(compute(call, functions, sums));
  for (int row = 0; row < ROWS; row++) {
    const int wanted = row * LENGTH * LENGTH + LENGTH * (LENGTH - 1) / 2;
    if (sums[row] != (float)wanted) {
      return tn_fail(call, TN_FAILED, "a sum came out as %g, not %d", (double)sums[row], wanted);
    }
  }
  return TN_OK;
}

// What is cached is the reason, which is empty for a pass. A lack of memory or a lost device says
// nothing of the next run.
tn_status gpu_self_test(const tn_backend_call *call, const tn_device_def *functions) {
  gpu_device *device = call->backend_state;
  const gpu_module *module = gpu_module_for(device, "rows", "f32");
  const tn_bytes code = {module->code, module->size};
  char name[32];
  (void)snprintf(name, sizeof name, "the self-test %u", device->group_bits);
  size_t size = 0;
  char *reason = gpu_recall(device, name, code, &size);
  if (reason) {
    const tn_status status =
        size <= 1 ? TN_OK : tn_fail(call, TN_FAILED, "%.*s (cached)", (int)size, reason);
    tn_free(call->host, reason);
    return status;
  }
  const tn_status status = test(call, functions);
  if (status == TN_OK || status == TN_FAILED) {
    char kept[512];
    (void)snprintf(kept, sizeof kept, "%s",
                   status == TN_OK ? "" : call->host->last_error(call->host));
    gpu_remember(device, name, code, (tn_bytes){kept, strlen(kept) + 1});
    return status == TN_OK ? TN_OK : tn_fail(call, status, "%s", kept);
  }
  return status;
}
