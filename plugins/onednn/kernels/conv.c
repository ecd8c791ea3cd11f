// Conv and the poolings with a window, on oneDNN.
#include "kernels/kernel.h"
#include "library/weighted.h"

static tn_status prepare_conv(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  const dnn_conv_operands operands = {.x = call->inputs[0],
                                      .w = call->inputs[1],
                                      .y = call->outputs[0],
                                      .has_bias = tn_input(call, 2) != NULL};
  tn_window window;
  TN_TRY(tn_conv_window(call, call, operands.x, operands.w, &window));
  dnn_primitive *primitive = NULL;
  TN_TRY(dnn_conv_create(call, &operands, &window, &primitive));
  return dnn_kernel_adopt(call, primitive, NULL);
}

static tn_status prepare_pool(tn_call *call, dnnl_alg_kind_t algorithm, const dnn_domain *domain) {
  TN_TRY(dnn_kernel_check(call));
  tn_window window;
  TN_TRY(tn_pooling_window(call, call, call->inputs[0], &window));
  TN_TRY(dnn_window_check(call, &window));
  for (uint32_t axis = 0; axis < window.rank; axis++) {
    if (algorithm == dnnl_pooling_avg_include_padding && window.overhang[axis] > 0) {
      return tn_decline(call, "oneDNN would count what ceil_mode adds to the pads");
    }
  }
  dnn_spec spec = {.kind = DNN_KIND_POOL, .algorithm = algorithm, .window = &window};
  spec.operands[DNN_X].layout = dnn_layout_of(call->inputs[0]);
  spec.operands[DNN_Y].layout = dnn_layout_of(call->outputs[0]);
  return dnn_kernel_prepare(call, &spec, domain);
}

static tn_status prepare_max_pool(tn_call *call) {
  return prepare_pool(call, dnnl_pooling_max, DNN_FINITE);
}

static tn_status prepare_average_pool(tn_call *call) {
  return prepare_pool(call,
                      tn_attr_int(call, "count_include_pad") ? dnnl_pooling_avg_include_padding
                                                             : dnnl_pooling_avg_exclude_padding,
                      NULL);
}

static const tn_kernel_def kernels[] = {
    DNN_PRIMITIVE_KERNEL("Conv", .prepare = prepare_conv),
    DNN_PRIMITIVE_KERNEL("MaxPool", .prepare = prepare_max_pool),
    DNN_PRIMITIVE_KERNEL("AveragePool", .prepare = prepare_average_pool),
};

const tn_manifest dnn_conv_part = TN_PART(TN_KERNELS(kernels));
