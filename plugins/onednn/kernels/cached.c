// Attention over a cache, of which it reads only the part that is in use.
#include "compute/attention.h"
#include "kernels/kernel.h"
#include "sizes.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };
enum { BATCH, HEADS, STEPS, SIZE, RANK };

// Of the mask, as if it had all four axes.
static int64_t mask_size(const tn_view *mask, uint32_t axis) {
  return axis + mask->rank < RANK ? 1 : mask->shape[axis + mask->rank - RANK];
}

// One item of the batch. Each head of the keys counts as an item, with the heads that share it. A
// single step's heads become rows, so that they meet the keys together.
static tn_attention describe(const tn_call *call, int64_t keys) {
  const int64_t *q = call->inputs[QUERY]->shape;
  const int64_t *v = call->inputs[VALUE]->shape;
  const int64_t group = q[HEADS] / v[HEADS];
  const int is_single = q[STEPS] == 1;
  return (tn_attention){.batches = v[HEADS],
                        .heads = is_single ? 1 : group,
                        .queries = is_single ? group : q[STEPS],
                        .keys = keys,
                        .depth = q[SIZE],
                        .value_depth = v[SIZE],
                        .q_strides = {group * q[STEPS] * q[SIZE], q[STEPS] * q[SIZE], q[SIZE], 1},
                        .k_strides = {v[STEPS] * q[SIZE], 0, 1, q[SIZE]},
                        .v_strides = {v[STEPS] * v[SIZE], 0, v[SIZE], 1},
                        .mask_strides = {0, 0, is_single ? 0 : keys, 1},
                        .y_strides = {group * q[STEPS] * v[SIZE], q[STEPS] * v[SIZE], v[SIZE], 1}};
}

// Returns its size, and gives the place of the biases in it.
static uint64_t lay_out_scratch(const tn_call *call, uint64_t *out_biases) {
  const int64_t capacity = call->inputs[KEY]->shape[STEPS];
  const tn_attention whole = describe(call, capacity);
  uint64_t size = 0;
  dnn_reserve(&size, dnn_attention_scratch(call, &whole));
  *out_biases = dnn_reserve(&size, (uint64_t)call->inputs[QUERY]->shape[STEPS] *
                                       (uint64_t)capacity * sizeof(float));
  return size;
}

static tn_status prepare(tn_call *call) {
  const tn_view *mask = tn_input(call, MASK);
  if (!tn_input(call, LENGTHS) || call->inputs[QUERY]->rank != RANK ||
      call->inputs[KEY]->rank != RANK || call->inputs[VALUE]->rank != RANK) {
    return tn_decline(call, "no cache of four axes with 'nonpad_kv_seqlen'");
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
  call->scratch_size = lay_out_scratch(call, &(uint64_t){0});
  call->implementation = dnn_own_name(call, "cached_attention");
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
  if (mask) {
    end = tn_min(end, mask_size(mask, SIZE));
    row = item % mask_size(mask, BATCH) * mask_size(mask, STEPS) + step % mask_size(mask, STEPS);
    row *= mask_size(mask, SIZE);
  }
  for (int64_t key = 0; key < keys; key++) {
    if (key < first || key >= end) {
      biases[key] = -INFINITY;
    } else if (mask && mask->dtype == TN_BOOL) {
      biases[key] = ((const uint8_t *)mask->data)[row + key] ? 0 : -INFINITY;
    } else {
      biases[key] = mask ? ((const float *)mask->data)[row + key] : 0;
    }
  }
}

// A step that sees no key gives zeros.
static void clear_if_blind(const tn_call *call, float *y, int64_t step, const float *biases,
                           int64_t keys) {
  const int64_t *sizes = call->outputs[0]->shape;
  for (int64_t key = 0; key < keys; key++) {
    if (biases[key] != -INFINITY) {
      return;
    }
  }
  for (int64_t head = 0; head < sizes[HEADS]; head++) {
    memset(y + (head * sizes[STEPS] + step) * sizes[SIZE], 0, (size_t)sizes[SIZE] * sizeof *y);
  }
}

static int64_t item_offset(const tn_view *view, int64_t item) {
  return item * tn_view_span(view, HEADS, RANK);
}

static void attend_item(const tn_call *call, int64_t item, float *biases) {
  const int64_t *q = call->inputs[QUERY]->shape;
  const int64_t capacity = call->inputs[KEY]->shape[STEPS];
  const int64_t length = tn_clamp(tn_in(call, LENGTHS, int64_t)[item], 0, INT64_MAX / 2);
  const int64_t keys = tn_min(length, capacity);
  const double scale =
      tn_attr_of(call, "scale") ? tn_attr_float(call, "scale") : 1 / sqrt((double)q[SIZE]);
  const dnn_attention_data data = {
      .q = tn_in(call, QUERY, float) + item_offset(call->inputs[QUERY], item),
      .k = tn_in(call, KEY, float) + item_offset(call->inputs[KEY], item),
      .v = tn_in(call, VALUE, float) + item_offset(call->inputs[VALUE], item),
      .mask = biases,
      .y = (float *)call->outputs[0]->data + item_offset(call->outputs[0], item),
      .scale = (float)scale,
      .scratch = call->scratch};
  for (int64_t step = 0; step < q[STEPS]; step++) {
    fill_biases(call, item, step, length - q[STEPS] + step, biases + step * keys, keys);
  }
  if (keys > 0) {
    const tn_attention shape = describe(call, keys);
    dnn_attention_run(call, &shape, &data);
  }
  for (int64_t step = 0; step < q[STEPS]; step++) {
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
    DNN_KERNEL("Attention", .revision = 1, .prepare = prepare, .run = run),
};

const tn_manifest dnn_cached_part = TN_PART(TN_KERNELS(kernels));
