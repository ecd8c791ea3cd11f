// DequantizeLinear of bytes. Weights stay quantised, so this runs in front of their layer each
// time.
#include "kernels/kernel.h"
#include "sizes.h"

// The input as [outer, length, inner], with a scale for each index of the middle axis.
typedef struct dequantization {
  const tn_call *call;
  int64_t length, inner;
} dequantization;

static tn_status prepare(tn_call *call) {
  if (tn_attr_int(call, "block_size") != 0 || call->inputs[1]->dtype != TN_FLOAT32 ||
      call->outputs[0]->dtype != TN_FLOAT32) {
    return tn_decline(call, "blocks, or another type than float32");
  }
  call->implementation = "tenon:vector";
  return TN_OK;
}

// Flipping the top bit of a signed byte and of its zero point keeps their difference.
static void dequantize_run(const tn_call *call, int64_t first, int64_t count, int64_t parameter,
                           int64_t step) {
  const uint8_t flip = call->inputs[0]->dtype == TN_INT8 ? 0x80 : 0;
  const uint8_t *restrict x = tn_in(call, 0, uint8_t) + first;
  const float *restrict scales = tn_in(call, 1, float) + parameter;
  const uint8_t *restrict zeros = tn_input(call, 2) ? tn_in(call, 2, uint8_t) + parameter : NULL;
  float *restrict y = tn_out(call, 0, float) + first;
  if (step == 0) {
    const int zero = (zeros ? zeros[0] : 0) ^ flip;
    for (int64_t i = 0; i < count; i++) {
      y[i] = (float)((x[i] ^ flip) - zero) * scales[0];
    }
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    y[i] = (float)((x[i] ^ flip) - ((zeros ? zeros[i] : 0) ^ flip)) * scales[i];
  }
}

static void dequantize_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const dequantization *of = data;
  const int64_t period = of->inner == 1 ? of->length : of->inner;
  for (int64_t first = begin, count = 0; first < end; first += count) {
    count = tn_min(end - first, period - first % period);
    dequantize_run(of->call, first, count, first / of->inner % of->length, of->inner == 1);
  }
}

static tn_status run(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  dequantization of = {call, call->inputs[1]->count, x->count};
  if (of.length != 1) {
    of.inner = tn_view_span(x, tn_axis(tn_attr_int(call, "axis"), x->rank) + 1, x->rank);
  }
  tn_parallel_for(call, x->count, DNN_ELEMENT_GRAIN, dequantize_range, &of);
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "DequantizeLinear", .backend = DNN_BACKEND,
              .types = TN_TYPES(TN_INT8, TN_UINT8), .revision = 1, .prepare = prepare, .run = run),
};

const tn_manifest dnn_dequantize_part = TN_PART(TN_KERNELS(kernels));
