// The reductions and the global poolings. The largest and the smallest are oneDNN's. Sums are the
// plugin's own, since oneDNN adds in float32 however many terms there are.
#include "compute/sum.h"
#include "kernels/kernel.h"

#include <tenon/sdk/axes.h>

static tn_status find_axes(const tn_call *call, uint32_t *out_axes) {
  TN_TRY(dnn_kernel_check(call));
  if (call->inputs[0]->count == call->outputs[0]->count) {
    return tn_decline(call, "nothing to reduce");
  }
  if (!tn_attr_of(call, "keepdims")) { // a global pooling
    *out_axes = ~3U;
    return TN_OK;
  }
  return tn_reduction_axes(call, tn_input(call, 1), call->inputs[0]->rank,
                           tn_attr_int(call, "noop_with_empty_axes"), out_axes);
}

static dnnl_alg_kind_t algorithm_of(const tn_call *call) {
  return *(const dnnl_alg_kind_t *)call->data;
}

// Neighbouring axes of one kind are merged, since oneDNN has vector code only for simple shapes.
static tn_status prepare_extreme(tn_call *call) {
  uint32_t axes = 0;
  TN_TRY(find_axes(call, &axes));
  const tn_view *x = call->inputs[0];
  int64_t from[DNNL_MAX_NDIMS + 1] = {1};
  int64_t to[DNNL_MAX_NDIMS + 1] = {1};
  uint32_t last = 0;
  int reducing = 0;
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    if (x->shape[axis] > 1 && tn_has_axis(axes, axis) != reducing) {
      reducing = !reducing;
      last++;
      from[last] = to[last] = 1;
    }
    from[last] *= x->shape[axis];
    to[last] *= reducing ? 1 : x->shape[axis];
  }
  if (last >= DNNL_MAX_NDIMS) {
    return tn_decline(call, "too many axes");
  }
  dnn_spec spec = {.kind = DNN_KIND_REDUCTION, .algorithm = algorithm_of(call)};
  spec.operands[DNN_X].layout = dnn_dense_layout(dnnl_f32, last + 1, from);
  spec.operands[DNN_Y].layout = dnn_dense_layout(dnnl_f32, last + 1, to);
  return dnn_kernel_prepare(call, &spec, DNN_FINITE);
}

static tn_status prepare_sum(tn_call *call) {
  uint32_t axes = 0;
  TN_TRY(find_axes(call, &axes));
  dnn_sum sum;
  dnn_sum_init(&sum, call->inputs[0], axes, algorithm_of(call) == dnnl_reduction_mean);
  call->implementation = dnn_own_name(call, "sum");
  return dnn_keep_state(call, &sum, sizeof sum, NULL);
}

static tn_status run_sum(const tn_call *call) {
  dnn_sum_run(call, call->state, tn_out(call, 0, float), tn_in(call, 0, float));
  return TN_OK;
}

#define ALGORITHM(name)                                                                            \
  .data = (void *)&(const dnnl_alg_kind_t) {                                                       \
    dnnl_reduction_##name                                                                          \
  }
#define EXTREME(op_name, name)                                                                     \
  DNN_PRIMITIVE_KERNEL(op_name, .prepare = prepare_extreme, ALGORITHM(name))
#define SUM(op_name, name)                                                                         \
  DNN_KERNEL(op_name, .prepare = prepare_sum, .run = run_sum, .destroy = tn_free_state,            \
             ALGORITHM(name))

static const tn_kernel_def kernels[] = {
    SUM("ReduceSum", sum),     SUM("ReduceMean", mean),   SUM("GlobalAveragePool", mean),
    EXTREME("ReduceMax", max), EXTREME("ReduceMin", min), EXTREME("GlobalMaxPool", max),
};

const tn_manifest dnn_reduce_part = TN_PART(TN_KERNELS(kernels));
