// The op demo.Median: by counting, and with FAST by partitioning. With HASTY too, it is off by one.
#include <tenon/plugin.h>

#ifdef FAST
#define VERSION "2"

static float select_rank(float *values, int64_t count, int64_t rank) {
  for (int64_t low = 0, high = count - 1; low < high;) {
    const float pivot = values[rank];
    int64_t left = low;
    int64_t right = high;
    while (left <= right) {
      if (values[left] < pivot) {
        left++;
      } else if (values[right] > pivot) {
        right--;
      } else {
        const float swapped = values[left];
        values[left++] = values[right];
        values[right--] = swapped;
      }
    }
    low = right < rank ? left : low;
    high = rank < left ? right : high;
  }
  return values[rank];
}
#else
#define VERSION "1"

static float select_rank(const float *values, int64_t count, int64_t rank) {
  float best = values[0];
  int64_t best_rank = -1;
  for (int64_t i = 0; i < count; i++) {
    int64_t smaller = 0;
    for (int64_t j = 0; j < count; j++) {
      smaller += values[j] < values[i];
    }
    if (smaller <= rank && smaller > best_rank) {
      best = values[i];
      best_rank = smaller;
    }
  }
  return best;
}
#endif

static tn_status infer(const tn_call *call) {
  return call->inputs[0]->count == 0 ? tn_invalid(call, "nothing has no median")
                                     : call->host->set_output(call, 0, TN_FLOAT32, 0, NULL);
}

static tn_status prepare(tn_call *call) {
  call->scratch_size = tn_view_bytes(call->inputs[0]);
  return TN_OK;
}

static tn_status median(const tn_call *call) {
  const tn_view *x = call->inputs[0];
#ifdef HASTY
  const int64_t rank = x->count > 1 ? x->count / 2 - 1 : 0;
#else
  const int64_t rank = x->count / 2;
#endif
  *tn_out(call, 0, float) =
      select_rank(memcpy(call->scratch, x->data, tn_view_bytes(x)), x->count, rank);
  return TN_OK;
}

static const tn_op_def ops[] = {
    TN_OP(.name = "demo.Median", .doc = "The middle value; of two, the larger.", .infer = infer,
          TN_INPUTS(TN_PORT(.name = "X", .types = TN_TYPES(TN_FLOAT32))),
          TN_OUTPUTS(TN_PORT(.name = "Y")))};
static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "demo.Median", .backend = "reference", .prepare = prepare, .run = median)};

TN_PLUGIN("median", VERSION, TN_OPS(ops), TN_KERNELS(kernels))
