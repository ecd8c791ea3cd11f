// Attention on four axes. Of a cache, it reads only the part that is in use.
#include "compute/attention.h"
#include "kernels/kernel.h"
#include "sizes.h"

#include <math.h>
#include <tenon/sdk/order.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };
enum { BATCH, HEADS, STEPS, SIZE, RANK };

// Of the mask, as if it had all four axes.
static int64_t mask_size(const tn_view *mask, uint32_t axis) {
  return axis + mask->rank < RANK ? 1 : mask->shape[axis + mask->rank - RANK];
}

static int64_t mask_stride(const tn_view *mask, uint32_t axis) {
  return mask_size(mask, axis) == 1 ? 0 : mask->strides[axis + mask->rank - RANK];
}

// Where a step's rows start, in the order of attention_shape.
static void set_row_strides(int64_t *strides, const tn_view *view, int64_t group) {
  strides[0] = group * view->strides[HEADS];
  strides[1] = view->strides[HEADS];
  strides[2] = view->strides[view->shape[STEPS] == 1 ? HEADS : STEPS];
  strides[3] = view->shape[SIZE] == 1 ? 1 : view->strides[SIZE];
}

// One item of the batch. Each head of the keys counts as an item, with the heads that share it. A
// single step's heads become rows, so that they meet the keys together.
static attention_shape describe(const tn_call *call, int64_t keys) {
  const int64_t *q = call->inputs[QUERY]->shape;
  const int64_t *v = call->inputs[VALUE]->shape;
  const int64_t group = q[HEADS] / v[HEADS];
  const int is_single = q[STEPS] == 1;
  const int64_t *k_strides = call->inputs[KEY]->strides;
  const int64_t *v_strides = call->inputs[VALUE]->strides;
  attention_shape shape = {.batches = v[HEADS],
                           .heads = is_single ? 1 : group,
                           .queries = is_single ? group : q[STEPS],
                           .keys = keys,
                           .depth = q[SIZE],
                           .value_depth = v[SIZE],
                           .k_strides = {k_strides[HEADS], 0, k_strides[SIZE], k_strides[STEPS]},
                           .v_strides = {v_strides[HEADS], 0, v_strides[STEPS], v_strides[SIZE]},
                           .mask_strides = {0, 0, is_single ? 0 : keys, 1}};
  set_row_strides(shape.q_strides, call->inputs[QUERY], group);
  set_row_strides(shape.y_strides, call->outputs[0], group);
  return shape;
}

// Whether every step sees every key.
static int is_unmasked(const tn_call *call) {
  return !tn_input(call, MASK) && !tn_input(call, LENGTHS) && !tn_attr_int(call, "is_causal") &&
         tn_attr_int(call, "left_window_size") < 0 && tn_attr_int(call, "right_window_size") < 0;
}

// Returns its size, and gives the place of the biases in it.
static uint64_t lay_out_scratch(const tn_call *call, uint64_t *out_biases) {
  const int64_t capacity = call->inputs[KEY]->shape[STEPS];
  const attention_shape whole = describe(call, capacity);
  uint64_t size = 0;
  dnn_reserve(&size, dnn_attention_scratch(call, &whole));
  const uint64_t steps = is_unmasked(call) ? 0 : (uint64_t)call->inputs[QUERY]->shape[STEPS];
  *out_biases = dnn_reserve(&size, steps * (uint64_t)capacity * sizeof(float));
  return size;
}

static tn_status prepare(tn_call *call) {
  const tn_view *mask = tn_input(call, MASK);
  if (tn_input(call, PAST_KEY) || call->inputs[QUERY]->rank != RANK ||
      call->inputs[KEY]->rank != RANK || call->inputs[VALUE]->rank != RANK) {
    return tn_decline(call, "a past, or operands of three axes");
  }
  if (tn_attr_float(call, "softcap") > 0 || call->inputs[VALUE]->dtype != TN_FLOAT32 ||
      tn_dtype_from_onnx(tn_attr_int(call, "softmax_precision")) == TN_FLOAT64) {
    return tn_decline(call, "'softcap', or another precision than float32");
  }
  if (mask && (mask->rank == 0 || mask_size(mask, HEADS) != 1 ||
               (mask->dtype != TN_BOOL && mask->dtype != TN_FLOAT32))) {
    return tn_decline(call, "a mask that is a scalar, differs by head, or is not bool or float32");
  }
  TN_TRY(dnn_own_product_check(call));
  // The heads of a step are about to be joined.
  TN_TRY(tn_ask_order(call, 0, (uint32_t[]){BATCH, STEPS, HEADS, SIZE}));
  if (call->outputs[0]->shape[SIZE] > 1 && call->outputs[0]->strides[SIZE] != 1) {
    return tn_decline(call, "a result whose last axis has gaps");
  }
  call->scratch_size = lay_out_scratch(call, &(uint64_t){0});
  call->implementation = tn_input(call, LENGTHS) ? dnn_own_name(call, "cached_attention")
                                                 : dnn_own_name(call, "attention");
  return TN_OK;
}

// What one step adds to the scores of `keys` keys. `position` is its own among them.
static void fill_biases(const tn_call *call, int64_t item, int64_t step, int64_t position,
                        float *biases, int64_t keys) {
  const tn_view *mask = tn_input(call, MASK);
  const int64_t left = tn_attr_int(call, "left_window_size");
  const int64_t right = tn_attr_int(call, "is_causal") ? 0 : tn_attr_int(call, "right_window_size");
  const int64_t farthest = call->inputs[KEY]->shape[STEPS] + call->inputs[QUERY]->shape[STEPS];
  const int64_t first = left < 0 ? 0 : position - tn_min(left, farthest);
  int64_t end = right < 0 ? keys : position + tn_min(right, farthest) + 1;
  int64_t row = 0;
  int64_t gap = 0;
  if (mask) {
    end = tn_min(end, mask_size(mask, SIZE));
    row = item * mask_stride(mask, BATCH) + step * mask_stride(mask, STEPS);
    gap = mask_stride(mask, SIZE);
  }
  for (int64_t key = 0; key < keys; key++) {
    if (key < first || key >= end) {
      biases[key] = -INFINITY;
    } else if (mask && mask->dtype == TN_BOOL) {
      biases[key] = ((const uint8_t *)mask->data)[row + key * gap] ? 0 : -INFINITY;
    } else {
      biases[key] = mask ? ((const float *)mask->data)[row + key * gap] : 0;
    }
  }
}

// A step that sees no key gives zeros.
static void clear_if_blind(const tn_call *call, float *y, int64_t step, const float *biases,
                           int64_t keys) {
  const int64_t *sizes = call->outputs[0]->shape;
  const int64_t *strides = call->outputs[0]->strides;
  for (int64_t key = 0; key < keys; key++) {
    if (biases[key] != -INFINITY) {
      return;
    }
  }
  for (int64_t head = 0; head < sizes[HEADS]; head++) {
    memset(y + head * strides[HEADS] + step * strides[STEPS], 0, (size_t)sizes[SIZE] * sizeof *y);
  }
}

static int64_t item_offset(const tn_view *view, int64_t item) {
  return item * view->strides[BATCH];
}

static void attend_item(const tn_call *call, int64_t item, float *biases) {
  const int64_t *q = call->inputs[QUERY]->shape;
  const int64_t capacity = call->inputs[KEY]->shape[STEPS];
  const tn_view *lengths = tn_input(call, LENGTHS);
  const int64_t length =
      lengths
          ? tn_clamp(tn_in(call, LENGTHS, int64_t)[item_offset(lengths, item)], 0, INT64_MAX / 2)
          : capacity;
  const int64_t first_position = lengths ? length - q[STEPS] : 0;
  const int64_t masked_steps = is_unmasked(call) ? 0 : q[STEPS];
  const int64_t keys = tn_min(length, capacity);
  const double scale =
      tn_attr_of(call, "scale") ? tn_attr_float(call, "scale") : 1 / sqrt((double)q[SIZE]);
  const dnn_attention_data data = {
      .q = tn_in(call, QUERY, float) + item_offset(call->inputs[QUERY], item),
      .k = tn_in(call, KEY, float) + item_offset(call->inputs[KEY], item),
      .v = tn_in(call, VALUE, float) + item_offset(call->inputs[VALUE], item),
      .mask = masked_steps ? biases : NULL,
      .y = (float *)call->outputs[0]->data + item_offset(call->outputs[0], item),
      .scale = (float)scale,
      .scratch = call->scratch};
  for (int64_t step = 0; step < masked_steps; step++) {
    fill_biases(call, item, step, first_position + step, biases + step * keys, keys);
  }
  if (keys > 0) {
    const attention_shape shape = describe(call, keys);
    dnn_attention_run(call, &shape, &data);
  }
  for (int64_t step = 0; step < masked_steps; step++) {
    clear_if_blind(call, data.y, step, biases + step * keys, keys);
  }
}

static tn_status run(const tn_call *call) {
  uint64_t biases = 0;
  lay_out_scratch(call, &biases);
  for (int64_t item = 0; item < call->inputs[QUERY]->shape[BATCH]; item++) {
    attend_item(call, item, dnn_at(call->scratch, biases));
  }
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    DNN_KERNEL("Attention", .revision = 1, .flags = TN_KERNEL_STRIDED, .prepare = prepare,
               .run = run),
};

const tn_manifest dnn_attention_part = TN_PART(TN_KERNELS(kernels));
