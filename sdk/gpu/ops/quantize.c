// Plans the quantisation ops. Blocks and the narrow types are left to their decompositions.
#include "ops/ops.h"

#include <tenon/sdk/axes.h>

enum { X, SCALE, ZERO_POINT };
// Each work-item of the second launch reads the ranges of all the parts, and then this many values.
enum { MOST_PARTS = 32, VALUE_BITS = 3 };

// `op` is GPU_DIV to quantise, and GPU_MUL for the way back.
static tn_status plan_linear(tn_call *call, gpu_op op) {
  const tn_view *x = call->inputs[X];
  const tn_view *y = call->outputs[0];
  if (tn_attr_int(call, "block_size") != 0 || tn_attr_int(call, "precision") != 0 ||
      call->inputs[SCALE]->dtype != TN_FLOAT32 || (op == GPU_DIV ? x : y)->dtype != TN_FLOAT32) {
    return tn_decline(call, "it takes no blocks, and computes in float32");
  }
  gpu_step step = {.source = "quantize",
                   .name = op == GPU_DIV ? "quantize" : "dequantize",
                   .params_size = sizeof(gpu_map_params)};
  TN_TRY(gpu_type_of(call, x, &step.params.map.source));
  TN_TRY(gpu_type_of(call, y, &step.params.map.target));
  for (uint32_t slot = SCALE; slot <= ZERO_POINT && tn_input(call, slot); slot++) {
    TN_TRY(call->host->make_dense(call, slot));
  }
  gpu_axes axes = gpu_axes_of(y, x, NULL, NULL);
  if (call->inputs[SCALE]->count != 1) {
    axes.strides[1][tn_axis(tn_attr_int(call, "axis"), x->rank)] = 1;
  }
  for (uint32_t slot = X; slot <= ZERO_POINT; slot++) {
    step.pointers[slot] = gpu_input(call, slot);
  }
  step.pointers[ZERO_POINT + 1] = gpu_output(call, 0);
  TN_TRY(gpu_walk_from(call->device_state, &axes, &step.params.map.walk));
  return gpu_add_map(call, &step, y->count);
}

static tn_status plan_dynamic(tn_call *call, gpu_op op) {
  (void)op;
  const int64_t count = call->inputs[X]->count;
  const uint32_t bits = tn_min(gpu_group_bits(call), gpu_bits(count));
  const uint32_t groups = tn_max(gpu_groups(count, bits + VALUE_BITS), 1);
  const gpu_pointer ranges = {.source = GPU_SCRATCH};
  gpu_step step = {.source = "quantize",
                   .name = "find_ranges",
                   .group_bits = bits,
                   .groups = tn_min(groups, MOST_PARTS),
                   .params.range = {(uint32_t)count, tn_min(groups, MOST_PARTS)},
                   .params_size = sizeof(gpu_range_params),
                   .pointers = {gpu_input(call, X), ranges}};
  call->scratch_size = 2 * sizeof(float) * MOST_PARTS;
  TN_TRY(gpu_add_step(call, &step));
  step.name = "quantize_to_range";
  step.groups = groups;
  for (uint32_t i = 0; i < 3; i++) {
    step.pointers[2 + i] = gpu_output(call, i);
  }
  return gpu_add_step(call, &step);
}

static const tn_kernel_def kernels[] = {
    GPU_KERNEL("QuantizeLinear", plan_linear, GPU_DIV, GPU_STRIDED, .revision = 1,
               .types = TN_TYPES(TN_FLOAT32)),
    GPU_KERNEL("DequantizeLinear", plan_linear, GPU_MUL, GPU_STRIDED, .revision = 1,
               .types = TN_TYPES(TN_INT8, TN_UINT8, TN_INT16, TN_UINT16, TN_INT32)),
    GPU_KERNEL("DynamicQuantizeLinear", plan_dynamic, GPU_IDENTITY, GPU_DENSE),
};

const tn_manifest gpu_quantization = TN_PART(TN_KERNELS(kernels));
