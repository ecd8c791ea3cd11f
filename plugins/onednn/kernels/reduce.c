// The reductions and the global poolings. oneDNN adds in float32 however many terms there are, and
// has vector code only for the last axes.
#include "compute/sum.h"
#include "kernels/kernel.h"

#include <tenon/sdk/axes.h>

static tn_status find_axes(const tn_call *call, uint32_t *out_axes) {
  TN_TRY(dnn_kernel_check(call));

  if (!tn_attr_of(call, "keepdims")) { // a global pooling
    *out_axes = ~3U;
    return TN_OK;
  }
  return tn_reduction_axes(call, tn_input(call, 1), call->inputs[0]->rank,
                           tn_attr_int(call, "noop_with_empty_axes"), out_axes);
}

static tn_status prepare(tn_call *call) {
  uint32_t axes = 0;
  dnn_in_order x;
  TN_TRY(find_axes(call, &axes));
  TN_TRY(dnn_kernel_order(call, call->outputs[0]->rank < call->inputs[0]->rank ? axes : 0, &x));
  uint32_t places = 0;
  for (uint32_t place = 0; place < x.view.rank; place++) {
    places |= (uint32_t)tn_has_axis(axes, x.order[place]) << place;
  }
  dnn_sum sum;
  dnn_sum_init(&sum, &x.view, places, *(const dnn_reduction *)call->data);
  call->scratch_size = dnn_sum_scratch(&sum);
  call->implementation = dnn_own_name(call, "reduce");
  return dnn_keep_state(call, &sum, sizeof sum, NULL);
}

static tn_status run(const tn_call *call) {
  dnn_sum_run(call, call->state, tn_out(call, 0, float), tn_in(call, 0, float));
  return TN_OK;
}

#define REDUCTION(op_name, kind)                                                                   \
  DNN_KERNEL(op_name, .flags = TN_KERNEL_STRIDED, .prepare = prepare, .run = run,                  \
             .destroy = tn_free_state, .data = (void *)&(const dnn_reduction){kind})

static const tn_kernel_def kernels[] = {
    REDUCTION("ReduceSum", DNN_SUM),
    REDUCTION("ReduceMean", DNN_AVERAGE),
    REDUCTION("GlobalAveragePool", DNN_AVERAGE),
    REDUCTION("ReduceMax", DNN_LARGEST),
    REDUCTION("ReduceMin", DNN_SMALLEST),
    REDUCTION("GlobalMaxPool", DNN_LARGEST),
};

const tn_manifest dnn_reduce_part = TN_PART(TN_KERNELS(kernels));
