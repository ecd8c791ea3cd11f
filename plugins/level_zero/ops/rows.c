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

// Splits the axes into rows and what lies along them, and shares the rows among teams.
static tn_status add_rows(tn_call *call, lz_step *step, const lz_axes *axes, uint32_t mask) {
  const lz_device *device = call->device_state;
  lz_rows_params *p = &step->params.rows;
  const lz_axes rows = lz_axes_select(axes, ~mask);
  lz_axes along = lz_axes_select(axes, mask);
  memset(along.first, 0, sizeof along.first);
  TN_TRY(lz_walk_from(device, &rows, &p->rows));
  TN_TRY(lz_walk_from(device, &along, &p->along));
  const int64_t teams = (int64_t)p->rows.count << p->part_bits;
  p->rows_adjacent = !p->part_bits && p->rows.strides[0][0] == 1 && p->along.strides[0][0] != 1;
  const uint32_t row_bits = p->rows_adjacent ? tn_min(lz_bits(teams), ADJACENT_ROW_BITS) : 0;
  p->lane_bits = tn_min(lz_bits(p->along.count / ELEMENTS_PER_LANE),
                        device->group_bits - tn_min(row_bits, device->group_bits));
  step->source = "rows";
  step->dtype = call->inputs[0]->dtype;
  step->params_size = sizeof *p;
  step->group_bits = tn_min(device->group_bits, p->lane_bits + lz_bits(teams));
  step->groups = lz_groups(teams, step->group_bits - p->lane_bits);
  return lz_add_step(call, step);
}

static tn_status add_reduction(tn_call *call, lz_op op, uint32_t mask) {
  const tn_view *x = call->inputs[0];
  const int64_t rows = call->outputs[0]->count;
  const int64_t length = x->count / rows;
  const uint32_t part_bits =
      tn_min(BUSY_BITS - tn_min(lz_bits(rows), BUSY_BITS), lz_bits(length >> PART_BITS));
  const lz_pointer null = {.source = LZ_NULL};
  const lz_pointer scratch = {.source = LZ_SCRATCH};
  const lz_axes axes = lz_axes_of(x, x, NULL, NULL);
  lz_step step = {
      .name = "reduce",
      .params.rows = {.op = op, .part_bits = part_bits, .full_length = (uint32_t)length},
      .pointers = {lz_input(call, 0), null, part_bits ? scratch : null,
                   part_bits ? null : lz_output(call, 0)}};
  TN_TRY(add_rows(call, &step, &axes, mask));
  if (part_bits == 0) {
    return TN_OK;
  }
  const int64_t parts = (int64_t)1 << part_bits;
  const lz_axes partial = {.rank = 2, .shape = {rows, parts}, .strides = {{parts, 1}}};
  call->scratch_size = (uint64_t)(rows * parts) * sizeof(float);
  step = (lz_step){.name = "reduce",
                   .params.rows = {.op = op, .full_length = (uint32_t)length},
                   .pointers = {null, scratch, null, lz_output(call, 0)}};
  return add_rows(call, &step, &partial, 1U << 1);
}

static tn_status plan_reduce(tn_call *call, lz_op op) {
  uint32_t mask = 0;
  TN_TRY(tn_reduction_axes(call, tn_input(call, 1), call->inputs[0]->rank,
                           tn_attr_int(call, "noop_with_empty_axes"), &mask));
  return add_reduction(call, op, mask);
}

static uint32_t axes_from(uint32_t axis) {
  return UINT32_MAX << axis;
}

static tn_status plan_global_pool(tn_call *call, lz_op op) {
  return add_reduction(call, op, axes_from(2));
}

static uint32_t axis_of(const tn_call *call) {
  return tn_axis(tn_attr_int(call, "axis"), call->inputs[0]->rank);
}

static tn_status plan_extreme(tn_call *call, lz_op op) {
  const lz_axes axes = lz_axes_of(call->inputs[0], call->inputs[0], NULL, NULL);
  lz_step step = {
      .name = "find_extreme",
      .params.rows = {.op = op, .prefer_last = tn_attr_int(call, "select_last_index") != 0},
      .pointers = {lz_input(call, 0), lz_output(call, 0)}};
  return add_rows(call, &step, &axes, 1U << axis_of(call));
}

static tn_status plan_softmax(tn_call *call, lz_op op) {
  const lz_axes axes = lz_axes_of(call->inputs[0], call->inputs[0], call->outputs[0], NULL);
  lz_step step = {
      .name = "softmax", .params.rows.op = op, .pointers = {lz_input(call, 0), lz_output(call, 0)}};
  return add_rows(call, &step, &axes, 1U << axis_of(call));
}

static tn_status add_normalization(tn_call *call, const tn_view *scale, const tn_view *bias,
                                   uint32_t axis) {
  for (uint32_t i = 1; i < call->output_count; i++) {
    if (call->outputs[i] && call->outputs[i]->dtype != TN_FLOAT32) {
      return tn_decline(call, "the statistics are computed as float32 only");
    }
  }
  const lz_axes axes = lz_axes_of(call->inputs[0], call->inputs[0], scale, bias);
  lz_step step = {.name = "standardize",
                  .params.rows.epsilon = (float)tn_attr_float(call, "epsilon"),
                  .pointers = {lz_input(call, 0), lz_input(call, 1), lz_input(call, 2),
                               lz_output(call, 0), lz_output(call, 1), lz_output(call, 2)}};
  return add_rows(call, &step, &axes, axes_from(axis));
}

static tn_status plan_layer(tn_call *call, lz_op op) {
  (void)op;
  if (!tn_same_shape(call->inputs[0], call->outputs[0])) {
    return tn_decline(call, "a scale or a bias widens the rows");
  }
  return add_normalization(call, call->inputs[1], tn_input(call, 2), axis_of(call));
}

static tn_status plan_instance(tn_call *call, lz_op op) {
  (void)op;
  lz_channels storage;
  const tn_view *channels = lz_channels_of(call->inputs[1], call->inputs[0]->rank, &storage);
  return add_normalization(call, channels, channels, 2);
}

static const tn_kernel_def kernels[] = {
    LZ_KERNEL("ReduceSum", plan_reduce, LZ_ADD, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("ReduceMean", plan_reduce, LZ_MEAN, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("ReduceMax", plan_reduce, LZ_MAX, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("ReduceMin", plan_reduce, LZ_MIN, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("ReduceProd", plan_reduce, LZ_MUL, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("ReduceL2", plan_reduce, LZ_L2, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("GlobalAveragePool", plan_global_pool, LZ_MEAN, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("GlobalMaxPool", plan_global_pool, LZ_MAX, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("ArgMax", plan_extreme, LZ_MAX, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("ArgMin", plan_extreme, LZ_MIN, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("Softmax", plan_softmax, LZ_SOFTMAX, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("LogSoftmax", plan_softmax, LZ_LOG_SOFTMAX, LZ_STRIDED, LZ_FLOATS),
    LZ_KERNEL("LayerNormalization", plan_layer, LZ_IDENTITY, LZ_DENSE, LZ_FLOATS, .revision = 1),
    LZ_KERNEL("InstanceNormalization", plan_instance, LZ_IDENTITY, LZ_DENSE, LZ_FLOATS),
};

const tn_manifest lz_rows = TN_PART(TN_KERNELS(kernels));
