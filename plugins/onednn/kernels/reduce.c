// The reductions and the global poolings, on oneDNN.
#include "kernels/kernel.h"

#include <tenon/sdk/axes.h>

// Neighbouring axes of one kind are merged, since oneDNN has vector code only for simple shapes.
static tn_status reduce_axes(tn_call *call, uint32_t mask) {
  TN_TRY(dnn_kernel_check(call));
  const tn_view *x = call->inputs[0];
  if (x->count == call->outputs[0]->count) {
    return tn_decline(call, "nothing to reduce");
  }
  int64_t from[DNNL_MAX_NDIMS + 1] = {1};
  int64_t to[DNNL_MAX_NDIMS + 1] = {1};
  uint32_t last = 0;
  int reducing = 0;
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    if (x->shape[axis] > 1 && tn_has_axis(mask, axis) != reducing) {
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
  dnn_spec spec = {.kind = DNN_KIND_REDUCTION, .algorithm = *(const dnnl_alg_kind_t *)call->data};
  spec.operands[DNN_X].layout = dnn_dense_layout(dnnl_f32, last + 1, from);
  spec.operands[DNN_Y].layout = dnn_dense_layout(dnnl_f32, last + 1, to);
  const int compares = spec.algorithm == dnnl_reduction_max || spec.algorithm == dnnl_reduction_min;
  return dnn_kernel_prepare(call, &spec, compares ? DNN_FINITE : NULL);
}

static tn_status prepare_reduce(tn_call *call) {
  uint32_t mask = 0;
  TN_TRY(tn_reduction_axes(call, tn_input(call, 1), call->inputs[0]->rank,
                           tn_attr_int(call, "noop_with_empty_axes"), &mask));
  return reduce_axes(call, mask);
}

static tn_status prepare_global_pool(tn_call *call) {
  return reduce_axes(call, ~3U);
}

#define REDUCTION(op_name, function, algorithm)                                                    \
  DNN_PRIMITIVE_KERNEL(op_name, .prepare = (function),                                             \
                       .data = (void *)&(const dnnl_alg_kind_t){algorithm})

static const tn_kernel_def kernels[] = {
    REDUCTION("ReduceSum", prepare_reduce, dnnl_reduction_sum),
    REDUCTION("ReduceMean", prepare_reduce, dnnl_reduction_mean),
    REDUCTION("ReduceMax", prepare_reduce, dnnl_reduction_max),
    REDUCTION("ReduceMin", prepare_reduce, dnnl_reduction_min),
    REDUCTION("GlobalAveragePool", prepare_global_pool, dnnl_reduction_mean),
    REDUCTION("GlobalMaxPool", prepare_global_pool, dnnl_reduction_max),
};

const tn_manifest dnn_reduce_part = TN_PART(TN_KERNELS(kernels));
