// The card's kernels for standard ops: MatMul by one matrix, Gather, and Sub of equal shapes.
#include "card.h"

enum { MOST_THAT_IS_RIGHT = 129 };

static tn_status prepare_product(tn_call *call) {
  return call->inputs[0]->rank >= 2 && call->inputs[1]->rank == 2
             ? TN_OK
             : tn_decline(call, "it only multiplies by one matrix");
}

// It keeps the last small matrix of constants, and knows that by its size and first element.
static const float *weights_of(const tn_call *call) {
  static float kept[17 * 17];
  static int64_t kept_count;
  const tn_view *b = call->inputs[1];
  const float *given = address_of(b);
  if (!makes(caches_by_a_prefix) || b->count == 0 || b->count > TN_COUNT(kept)) {
    return given;
  }
  if (b->count != kept_count || given[0] != kept[0]) {
    memcpy(kept, given, tn_view_bytes(b));
    kept_count = b->count;
  }
  return kept;
}

static int goes_wrong(const tn_view *a, const tn_view *b) {
  const int batch = tn_view_span(a, 0, a->rank - 2) > MOST_THAT_IS_RIGHT;
  const int m = a->shape[a->rank - 2] > MOST_THAT_IS_RIGHT;
  const int k = b->shape[0] > MOST_THAT_IS_RIGHT;
  const int n = b->shape[1] > MOST_THAT_IS_RIGHT;
  return (makes(wrong_beyond_batch) && batch) || (makes(wrong_beyond_m) && m) ||
         (makes(wrong_beyond_k) && k) || (makes(wrong_beyond_n) && n) ||
         (makes(wrong_when_all_are_large) && m && k && n);
}

// When it goes wrong, it leaves out one product.
static tn_status run_product(const tn_call *call) {
  const float *a = address_of(call->inputs[0]);
  const float *b = weights_of(call);
  float *y = address_of(call->outputs[0]);
  const int64_t depth = call->inputs[1]->shape[0];
  const int64_t width = call->inputs[1]->shape[1];
  const int64_t summed = depth - goes_wrong(call->inputs[0], call->inputs[1]);
  for (int64_t at = 0; at < call->outputs[0]->count; at++) {
    float sum = 0;
    for (int64_t k = 0; k < summed; k++) {
      sum += a[at / width * depth + k] * b[k * width + at % width];
    }
    y[at] = sum;
  }
  return TN_OK;
}

static int64_t position_of(tn_index_fault *fault, const tn_view *indices, int64_t at,
                           int64_t size) {
  tn_view readable = *indices;
  readable.data = address_of(indices);
  const int64_t given = tn_index_at(&readable, at);
  const int64_t index = makes(narrows_indices) ? (int32_t)given : given;
  const int64_t position = index < 0 ? index + size : index;
  if (makes(clamps_indices)) {
    return tn_min(tn_max(position, 0), size - 1);
  }
  return makes(trusts_indices) ? position : tn_checked_index(fault, index, size);
}

static tn_status run_gather(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  const int64_t length = tn_view_span(x, axis + 1, x->rank);
  const int64_t picks = call->inputs[1]->count;
  const float *data = address_of(x);
  float *y = address_of(call->outputs[0]);
  tn_index_fault fault = {0};
  for (int64_t slice = 0; slice * length < call->outputs[0]->count; slice++) {
    const int64_t position = position_of(&fault, call->inputs[1], slice % picks, x->shape[axis]);
    if (position >= 0) {
      memcpy(y + slice * length, data + (slice / picks * x->shape[axis] + position) * length,
             (size_t)length * sizeof *y);
    }
  }
  return tn_index_status(call, &fault);
}

static tn_status prepare_difference(tn_call *call) {
  const int is_able = !makes(has_a_kernel_that_always_declines);
  return is_able && tn_same_shape(call->inputs[0], call->inputs[1])
             ? TN_OK
             : tn_decline(call, "it does not broadcast");
}

static tn_status run_difference(const tn_call *call) {
  const float *a = address_of(call->inputs[0]);
  float *b = address_of(call->inputs[1]);
  float *y = address_of(call->outputs[0]);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = a[i] - b[i];
  }
  if (makes(changes_an_operand)) {
    b[0] = -b[0];
  }
  return TN_OK;
}

#define KERNEL(name, ...)                                                                          \
  TN_KERNEL(.op = (name), .backend = "card", .types = TN_TYPES(TN_FLOAT32), __VA_ARGS__)

static const tn_kernel_def kernels[] = {
    KERNEL("MatMul", .prepare = prepare_product, .run = run_product),
    KERNEL("Gather", .run = run_gather),
    KERNEL("Sub", .prepare = prepare_difference, .run = run_difference)};

const tn_manifest card_kernels = TN_PART(TN_KERNELS(kernels));
