// DynamicQuantizeLinear, and DequantizeLinear of bytes, which runs each time in front of a float32
// layer whose weights stay quantised.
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

enum { BLOCK = 1024 };

// The scratch has the range that each thread found.
static tn_status prepare_dynamic(tn_call *call) {
  dnn_in_order x;
  TN_TRY(dnn_kernel_order(call, 0, &x));
  call->scratch_size = 2 * sizeof(float) * call->threads;
  call->implementation = dnn_own_name(call, "quantize");
  return TN_OK;
}

static void find_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const tn_call *call = data;
  dnn_vector_of(call)->widen_range((float *)call->scratch + 2L * worker,
                                   tn_in(call, 0, float) + begin, end - begin);
}

static void quantize_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const dnn_activation quantization = {DNN_QUANTIZE, *tn_out(call, 1, float),
                                       *tn_out(call, 2, uint8_t)};
  _Alignas(64) float block[BLOCK];
  for (int64_t first = begin; first < end; first += BLOCK) {
    const dnn_patch bytes = {
        tn_out(call, 0, uint8_t) + first, {DNN_UINT8, 0, 1}, 1, tn_min(BLOCK, end - first), 0, 1};
    dnn_vector_of(call)->activate(&quantization, block, tn_in(call, 0, float) + first,
                                  bytes.columns);
    dnn_vector_of(call)->store(&bytes, block);
  }
}

static tn_status run_dynamic(const tn_call *call) {
  const int64_t count = call->inputs[0]->count;
  float *range = memset(call->scratch, 0, call->scratch_size);
  tn_parallel_for(call, count, DNN_ELEMENT_GRAIN, find_range, (void *)call);
  dnn_vector_of(call)->widen_range(range, range, 2L * call->threads);
  const float scale = *tn_out(call, 1, float) =
      range[1] > range[0] ? (range[1] - range[0]) / UINT8_MAX : 1;
  float zero = -range[0];
  dnn_vector_of(call)->activate(&(dnn_activation){DNN_QUANTIZE, scale, 0}, &zero, &zero, 1);
  *tn_out(call, 2, uint8_t) = (uint8_t)zero;
  tn_parallel_for(call, count, DNN_ELEMENT_GRAIN, quantize_range, (void *)call);
  return TN_OK;
}

static const tn_kernel_def kernels[] = {
    TN_KERNEL(.op = "DequantizeLinear", .backend = DNN_BACKEND,
              .types = TN_TYPES(TN_INT8, TN_UINT8), .revision = 1, .prepare = prepare, .run = run),
    DNN_KERNEL("DynamicQuantizeLinear", .flags = TN_KERNEL_STRIDED, .prepare = prepare_dynamic,
               .run = run_dynamic),
};

const tn_manifest dnn_quantize_part = TN_PART(TN_KERNELS(kernels));
