// Plans MaxPool and AveragePool.
#include "ops/ops.h"

static tn_status plan_pool(tn_call *call, gpu_op op) {
  const tn_view *x = call->inputs[0];
  tn_window window;
  TN_TRY(tn_pooling_window(call, call, x, &window));
  if (window.rank > 3) {
    return tn_decline(call, "more than 3 spatial axes");
  }
  if (tn_output(call, 1)) {
    return tn_decline(call, "the indices are not computed");
  }
  gpu_step step = {.source = "pool",
                   .name = "pool",
                   .dtype = x->dtype,
                   .params.pool = {.count = (uint32_t)call->outputs[0]->count,
                                   .op = op,
                                   .count_padding = tn_attr_int(call, "count_include_pad") != 0},
                   .params_size = sizeof(gpu_pool_params),
                   .pointers = {gpu_input(call, 0), gpu_output(call, 0)}};
  TN_TRY(gpu_slide_from(call->device_state, &window, x, 0, &step.params.pool.x));
  TN_TRY(gpu_slide_from(call->device_state, &window, x, 1, &step.params.pool.y));
  TN_TRY(gpu_slide_from(call->device_state, &window, x, 2, &step.params.pool.z));
  return gpu_add_map(call, &step, call->outputs[0]->count);
}

static const tn_kernel_def kernels[] = {
    GPU_KERNEL("MaxPool", plan_pool, GPU_MAX, GPU_DENSE, GPU_FLOATS),
    GPU_KERNEL("AveragePool", plan_pool, GPU_MEAN, GPU_DENSE, GPU_FLOATS),
};

const tn_manifest gpu_pools = TN_PART(TN_KERNELS(kernels));
