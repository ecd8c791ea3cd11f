// Plans the ops along an axis: Reduce, global pools, ArgMax, Softmax and the normalisations.
#include "ops/ops.h"

#include <tenon/sdk/axes.h>

enum {
  ELEMENTS_PER_LANE = 4,
  ADJACENT_ROW_BITS = 4, // a cache line of rows
  // A reduction with fewer rows than 2^BUSY_BITS gives parts of at least 2^PART_BITS elements to
  // work-groups of their own.
  BUSY_BITS = 6,
  PART_BITS = 13
};

// Splits the axes into rows and what lies along them.
static tn_status split_axes(const gpu_device *device, const gpu_axes *axes, uint32_t mask,
                            gpu_rows_params *p) {
  const gpu_axes rows = gpu_axes_select(axes, ~mask);
  gpu_axes along = gpu_axes_select(axes, mask);
  memset(along.first, 0, sizeof along.first);
  TN_TRY(gpu_walk_from(device, &rows, &p->rows));
  return gpu_walk_from(device, &along, &p->along);
}

// Shares the rows among teams.
static tn_status add_rows(tn_call *call, gpu_step *step, const gpu_axes *axes, uint32_t mask) {
  const gpu_device *device = call->device_state;
  gpu_rows_params *p = &step->params.rows;
  TN_TRY(split_axes(device, axes, mask, p));
  const int64_t teams = (int64_t)p->rows.count << p->part_bits;
  p->rows_adjacent = !p->part_bits && p->rows.strides[0][0] == 1 && p->along.strides[0][0] != 1;
  const uint32_t row_bits = p->rows_adjacent ? tn_min(gpu_bits(teams), ADJACENT_ROW_BITS) : 0;
  p->lane_bits = tn_min(gpu_bits(p->along.count / ELEMENTS_PER_LANE),
                        gpu_group_bits(call) - tn_min(row_bits, gpu_group_bits(call)));
  step->source = "rows";
  step->dtype = call->inputs[0]->dtype;
  step->params_size = sizeof *p;
  step->group_bits = tn_min(gpu_group_bits(call), p->lane_bits + gpu_bits(teams));
  step->groups = gpu_groups(teams, step->group_bits - p->lane_bits);
  return gpu_add_step(call, step);
}

static tn_status add_reduction(tn_call *call, gpu_op op, uint32_t mask) {
  const tn_view *x = call->inputs[0];
  const int64_t rows = call->outputs[0]->count;
  const int64_t length = x->count / rows;
  const uint32_t part_bits =
      tn_min(BUSY_BITS - tn_min(gpu_bits(rows), BUSY_BITS), gpu_bits(length >> PART_BITS));
  const gpu_pointer null = {.source = GPU_NULL};
  const gpu_pointer scratch = {.source = GPU_SCRATCH};
  const gpu_axes axes = gpu_axes_of(x, x, NULL, NULL);
  gpu_step step = {
      .name = "reduce",
      .params.rows = {.op = op, .part_bits = part_bits, .full_length = (uint32_t)length},
      .pointers = {gpu_input(call, 0), null, part_bits ? scratch : null,
                   part_bits ? null : gpu_output(call, 0)}};
  TN_TRY(add_rows(call, &step, &axes, mask));
  if (part_bits == 0) {
    return TN_OK;
  }
  const int64_t parts = (int64_t)1 << part_bits;
  const gpu_axes partial = {.rank = 2, .shape = {rows, parts}, .strides = {{parts, 1}}};
  call->scratch_size = (uint64_t)(rows * parts) * sizeof(float);
  step = (gpu_step){.name = "reduce",
                    .params.rows = {.op = op, .full_length = (uint32_t)length},
                    .pointers = {null, scratch, null, gpu_output(call, 0)}};
  return add_rows(call, &step, &partial, 1U << 1);
}

static tn_status add_integer_reduction(tn_call *call, gpu_op op, uint32_t mask) {
  const gpu_device *device = call->device_state;
  const tn_view *x = call->inputs[0];
  if (x->count == 0 && op != GPU_ADD) {
    return tn_decline(call, "there are no integers to choose from");
  }
  const gpu_axes axes = gpu_axes_of(x, x, NULL, NULL);
  gpu_step step = {.source = "integer",
                   .name = "reduce_integers",
                   .groups = (uint32_t)call->outputs[0]->count,
                   .params.rows.op = op,
                   .params_size = sizeof(gpu_rows_params),
                   .pointers = {gpu_input(call, 0), gpu_output(call, 0)}};
  gpu_rows_params *p = &step.params.rows;
  TN_TRY(gpu_type_of(call, x, &p->type));
  TN_TRY(split_axes(device, &axes, mask, p));
  step.group_bits = tn_min(gpu_bits(p->along.count / ELEMENTS_PER_LANE), gpu_group_bits(call));
  return gpu_add_step(call, &step);
}

static tn_status plan_reduce(tn_call *call, gpu_op op) {
  uint32_t mask = 0;
  TN_TRY(tn_reduction_axes(call, tn_input(call, 1), call->inputs[0]->rank,
                           tn_attr_int(call, "noop_with_empty_axes"), &mask));
  const bool is_real = TN_DTYPE_CODE(call->inputs[0]->dtype) == TN_CODE_FLOAT;
  return is_real ? add_reduction(call, op, mask) : add_integer_reduction(call, op, mask);
}

static uint32_t axes_from(uint32_t axis) {
  return UINT32_MAX << axis;
}

static tn_status plan_global_pool(tn_call *call, gpu_op op) {
  return add_reduction(call, op, axes_from(2));
}

static uint32_t axis_of(const tn_call *call) {
  return tn_axis(tn_attr_int(call, "axis"), call->inputs[0]->rank);
}

static tn_status plan_extreme(tn_call *call, gpu_op op) {
  const gpu_axes axes = gpu_axes_of(call->inputs[0], call->inputs[0], NULL, NULL);
  gpu_step step = {
      .name = "find_extreme",
      .params.rows = {.op = op, .prefer_last = tn_attr_int(call, "select_last_index") != 0},
      .pointers = {gpu_input(call, 0), gpu_output(call, 0)}};
  return add_rows(call, &step, &axes, 1U << axis_of(call));
}

static tn_status plan_softmax(tn_call *call, gpu_op op) {
  const gpu_axes axes = gpu_axes_of(call->inputs[0], call->inputs[0], call->outputs[0], NULL);
  gpu_step step = {.name = "softmax",
                   .params.rows.op = op,
                   .pointers = {gpu_input(call, 0), gpu_output(call, 0)}};
  return add_rows(call, &step, &axes, 1U << axis_of(call));
}

static tn_status add_normalization(tn_call *call, const tn_view *scale, const tn_view *bias,
                                   uint32_t axis) {
  for (uint32_t i = 1; i < call->output_count; i++) {
    if (call->outputs[i] && call->outputs[i]->dtype != TN_FLOAT32) {
      return tn_decline(call, "the statistics are computed as float32 only");
    }
  }
  const gpu_axes axes = gpu_axes_of(call->inputs[0], call->inputs[0], scale, bias);
  gpu_step step = {.name = "standardize",
                   .params.rows.epsilon = (float)tn_attr_float(call, "epsilon"),
                   .pointers = {gpu_input(call, 0), gpu_input(call, 1), gpu_input(call, 2),
                                gpu_output(call, 0), gpu_output(call, 1), gpu_output(call, 2)}};
  return add_rows(call, &step, &axes, axes_from(axis));
}

static tn_status plan_layer(tn_call *call, gpu_op op) {
  (void)op;
  if (!tn_same_shape(call->inputs[0], call->outputs[0])) {
    return tn_decline(call, "a scale or a bias widens the rows");
  }
  return add_normalization(call, call->inputs[1], tn_input(call, 2), axis_of(call));
}

static tn_status plan_rms(tn_call *call, gpu_op op) {
  (void)op;
  const tn_view *x = call->inputs[0];
  if (call->inputs[1]->dtype != x->dtype || !tn_same_shape(x, call->outputs[0])) {
    return tn_decline(call, "the scale has another type, or widens the rows");
  }
  const gpu_axes axes = gpu_axes_of(x, x, call->inputs[1], NULL);
  gpu_step step = {.name = "normalize_rms",
                   .params.rows.epsilon = (float)tn_attr_float(call, "epsilon"),
                   .pointers = {gpu_input(call, 0), gpu_input(call, 1), gpu_output(call, 0)}};
  return add_rows(call, &step, &axes, axes_from(axis_of(call)));
}

static tn_status plan_instance(tn_call *call, gpu_op op) {
  (void)op;
  gpu_channels storage;
  const tn_view *channels = gpu_channels_of(call->inputs[1], call->inputs[0]->rank, &storage);
  return add_normalization(call, channels, channels, 2);
}

#define NUMBERS .types = TN_TYPES(TN_FLOAT32, TN_FLOAT16, GPU_INTEGERS, TN_BOOL)

static const tn_kernel_def kernels[] = {
    GPU_KERNEL("ReduceSum", plan_reduce, GPU_ADD, GPU_STRIDED, NUMBERS),
    GPU_KERNEL("ReduceMean", plan_reduce, GPU_MEAN, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("ReduceMax", plan_reduce, GPU_MAX, GPU_STRIDED, NUMBERS),
    GPU_KERNEL("ReduceMin", plan_reduce, GPU_MIN, GPU_STRIDED, NUMBERS),
    GPU_KERNEL("ReduceProd", plan_reduce, GPU_MUL, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("ReduceL2", plan_reduce, GPU_L2, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("GlobalAveragePool", plan_global_pool, GPU_MEAN, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("GlobalMaxPool", plan_global_pool, GPU_MAX, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("ArgMax", plan_extreme, GPU_MAX, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("ArgMin", plan_extreme, GPU_MIN, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("Softmax", plan_softmax, GPU_SOFTMAX, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("LogSoftmax", plan_softmax, GPU_LOG_SOFTMAX, GPU_STRIDED, GPU_FLOATS),
    GPU_KERNEL("LayerNormalization", plan_layer, GPU_IDENTITY, GPU_DENSE, GPU_FLOATS,
               .revision = 1),
    GPU_KERNEL("RMSNormalization", plan_rms, GPU_IDENTITY, GPU_DENSE, GPU_FLOATS),
    GPU_KERNEL("InstanceNormalization", plan_instance, GPU_IDENTITY, GPU_DENSE, GPU_FLOATS),
};

const tn_manifest gpu_rows = TN_PART(TN_KERNELS(kernels));
