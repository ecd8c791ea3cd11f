// Describes products and convolutions to oneDNN.
#include "library/weighted.h"

#include "weights.h"

tn_status dnn_weighted_create(const tn_call *call, dnn_spec *spec, const tn_view *weights,
                              dnn_primitive **out_primitive) {
  dnn_operand *x = &spec->operands[DNN_X];
  dnn_operand *w = &spec->operands[DNN_W];
  if (dnn_is_constant(weights)) {
    w->constant = weights;
    w->any_layout = 1;
  }
  if (dnn_backend_of(call)->bfloat16 && x->layout.type == dnnl_f32) {
    x->inner_type = w->inner_type = dnnl_bf16;
    const tn_status status = dnn_primitive_create(call, spec, out_primitive);
    if (status != TN_DECLINED) {
      return status;
    }
    x->inner_type = w->inner_type = dnnl_data_type_undef;
  }
  return dnn_primitive_create(call, spec, out_primitive);
}

int dnn_window_can_miss(const tn_window *window) {
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    const int64_t extent = tn_window_extent(window, axis);
    if (window->pad_begin[axis] >= extent ||
        window->pad_end[axis] + window->overhang[axis] >= extent ||
        window->dilations[axis] > window->input[axis]) {
      return 1;
    }
  }
  return 0;
}

int dnn_window_is_vast(const tn_window *window) {
  enum { MOST_TIMES_THE_INPUT = 64 };
  double times = 1;
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    const int64_t reach = window->pad_begin[axis] + window->input[axis] + window->pad_end[axis] +
                          window->strides[axis] - 1;
    times *= (double)reach / (double)tn_max(window->input[axis], 1);
    if (reach > INT32_MAX || times > MOST_TIMES_THE_INPUT) {
      return 1;
    }
  }
  return 0;
}

tn_status dnn_window_check(const tn_call *call, const tn_window *window) {
  if (window->rank > 3) {
    return tn_decline(call, "more than three spatial axes");
  }
  if (dnn_window_can_miss(window)) {
    return tn_decline(call, "a window may miss the input");
  }
  if (dnn_window_is_vast(window)) {
    return tn_decline(call, "pads or strides far larger than the input");
  }
  return TN_OK;
}

static dnn_operand image_operand(const tn_view *view, int channels_last) {
  dnn_operand operand = {.layout = dnn_layout_of(view), .any_layout = !channels_last};
  if (channels_last) {
    operand.layout.strides[1] = 1;
    for (uint32_t axis = 2; axis < view->rank; axis++) {
      operand.layout.strides[axis] *= view->shape[1];
    }
  }
  return operand;
}

// oneDNN gives the groups an axis of their own.
static dnn_layout filter_layout(const tn_view *w, int64_t groups) {
  int64_t sizes[DNNL_MAX_NDIMS] = {groups, w->shape[0] / groups};
  memcpy(sizes + 2, w->shape + 1, (w->rank - 1) * sizeof *sizes);
  return groups == 1 ? dnn_layout_of(w) : dnn_dense_layout(dnnl_f32, w->rank + 1, sizes);
}

tn_status dnn_conv_create(const tn_call *call, const dnn_conv_operands *operands,
                          const tn_window *window, dnn_primitive **out_primitive) {
  TN_TRY(dnn_window_check(call, window));
  const tn_view *w = operands->w;
  dnn_spec spec = {.kind = DNN_KIND_CONV, .window = window};
  spec.operands[DNN_X] = image_operand(operands->x, operands->channels_last);
  spec.operands[DNN_Y] = image_operand(operands->y, operands->channels_last);
  // With plain filters, oneDNN 3 falls to its reference code.
  spec.operands[DNN_W] = (dnn_operand){
      .layout = filter_layout(w, operands->x->shape[1] / w->shape[1]), .any_layout = 1};
  if (operands->has_bias) {
    spec.operands[DNN_BIAS].layout = dnn_floats(w->shape[0]);
  }
  return dnn_weighted_create(call, &spec, w, out_primitive);
}
