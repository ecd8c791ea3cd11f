// Conv and the poolings with a window, on oneDNN. A window with more taps than that adds accurately
// goes to the plugin's own code, and so does any where oneDNN may not generate its own.
#include "compute/im2col.h"
#include "compute/pool.h"
#include "kernels/kernel.h"
#include "library/process.h"
#include "library/weighted.h"

static tn_status prepare_conv(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  const tn_view *x = call->inputs[0];
  const tn_view *w = call->inputs[1];
  tn_window window;
  TN_TRY(tn_conv_window(call, call, x, w, &window));
  TN_TRY(dnn_window_check(call, &window));
  if (dnn_window_is_long(&window)) {
    return tn_decline(call, "more taps than oneDNN adds accurately");
  }
  dnn_spec spec = {.kind = DNN_KIND_CONV, .window = &window};
  spec.operands[DNN_X] = (dnn_operand){.layout = dnn_layout_of(x), .any_layout = 1};
  spec.operands[DNN_Y] = (dnn_operand){.layout = dnn_layout_of(call->outputs[0]), .any_layout = 1};
  // With plain filters, oneDNN 3 falls to its reference code.
  spec.operands[DNN_W] = (dnn_operand){
      .layout = dnn_filter_layout(dnnl_f32, w->rank, w->shape, x->shape[1] / w->shape[1]),
      .any_layout = 1};
  if (tn_input(call, 2)) {
    spec.operands[DNN_BIAS].layout = dnn_floats(w->shape[0]);
  }
  dnn_primitive *primitive = NULL;
  TN_TRY(dnn_weighted_create(call, &spec, w, &primitive));
  return dnn_kernel_adopt(call, primitive, NULL);
}

static tn_status prepare_pool(tn_call *call, dnnl_alg_kind_t algorithm, const dnn_domain *domain) {
  TN_TRY(dnn_kernel_check(call));
  tn_window window;
  TN_TRY(tn_pooling_window(call, call, call->inputs[0], &window));
  TN_TRY(dnn_window_check(call, &window));
  if (algorithm != dnnl_pooling_max && dnn_window_taps(&window) > DNN_MOST_TERMS) {
    return tn_decline(call, "more taps than oneDNN adds accurately");
  }
  for (uint32_t axis = 0; axis < window.rank; axis++) {
    if (algorithm == dnnl_pooling_avg_include_padding && window.overhang[axis] > 0) {
      return tn_decline(call, "oneDNN would count what ceil_mode adds to the pads");
    }
  }
  dnn_spec spec = {.kind = DNN_KIND_POOL, .algorithm = algorithm, .window = &window};
  spec.operands[DNN_X].layout = dnn_layout_of(call->inputs[0]);
  spec.operands[DNN_Y].layout = dnn_layout_of(call->outputs[0]);
  for (int i = DNN_Y; i <= DNN_X; i++) { // as one image of all the planes, which divides best
    dnn_layout *layout = &spec.operands[i].layout;
    layout->sizes[1] *= layout->sizes[0];
    layout->strides[0] *= layout->sizes[0];
    layout->sizes[0] = 1;
  }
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

static tn_status prepare_long_conv(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  tn_window window;
  TN_TRY(tn_conv_window(call, call, call->inputs[0], call->inputs[1], &window));
  if (!dnn_window_is_long(&window) && dnn_may_generate_code()) {
    return tn_decline(call, "the window is short");
  }
  TN_TRY(dnn_window_check(call, &window));
  call->implementation = dnn_own_name(call, "im2col");
  return dnn_keep_state(call, &window, sizeof window, NULL);
}

// Its items are runs of pixels, for each group of each image.
static void convolve_runs(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const tn_call *call = data;
  const tn_view *x = call->inputs[0];
  const tn_view *w = call->inputs[1];
  const int64_t groups = x->shape[1] / w->shape[1];
  dnn_im2col conv = {.window = call->state,
                     .channels = w->shape[1],
                     .filters = w->shape[0] / groups,
                     .x_steps = {tn_view_span(x, 2, x->rank), 1},
                     .y_steps = {tn_view_span(call->outputs[0], 2, x->rank), 1}};
  const int64_t runs = tn_divide_up(conv.y_steps.channel, DNN_IM2COL_PIXELS);
  for (int64_t item = begin; item < end && !tn_is_cancelled(call); item++) {
    const int64_t filter = item / runs % groups * conv.filters;
    conv.weights = tn_in(call, 1, float) + filter * (w->count / w->shape[0]);
    conv.bias = tn_input(call, 2) ? tn_in(call, 2, float) + filter : NULL;
    conv.x = tn_in(call, 0, float) + item / runs * conv.channels * conv.x_steps.channel;
    conv.y = tn_out(call, 0, float) + item / runs * conv.filters * conv.y_steps.channel;
    int64_t pixels[DNN_IM2COL_PIXELS];
    const int64_t first = item % runs * DNN_IM2COL_PIXELS;
    const int64_t count = tn_min(DNN_IM2COL_PIXELS, conv.y_steps.channel - first);
    for (int64_t i = 0; i < count; i++) {
      pixels[i] = first + i;
    }
    dnn_im2col_pixels(dnn_vector_of(call), &conv, pixels, count);
  }
}

static tn_status run_long_conv(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const int64_t groups = x->shape[1] / call->inputs[1]->shape[1];
  const int64_t runs = tn_divide_up(tn_view_span(call->outputs[0], 2, x->rank), DNN_IM2COL_PIXELS);
  tn_parallel_for(call, x->shape[0] * groups * runs, 1, convolve_runs, (void *)call);
  return TN_OK;
}

static tn_status prepare_long_average(tn_call *call) {
  TN_TRY(dnn_kernel_check(call));
  tn_window window;
  TN_TRY(tn_pooling_window(call, call, call->inputs[0], &window));
  if (dnn_window_taps(&window) <= DNN_MOST_TERMS && dnn_may_generate_code()) {
    return tn_decline(call, "the window is short");
  }
  TN_TRY(dnn_window_check(call, &window));
  call->implementation = dnn_own_name(call, "sum");
  return dnn_keep_state(call, &window, sizeof window, NULL);
}

static tn_status run_long_average(const tn_call *call) {
  const dnn_pooling kind =
      tn_attr_int(call, "count_include_pad") ? DNN_POOL_AVERAGE_WITH_PADS : DNN_POOL_AVERAGE;
  dnn_average_planes(call, kind, call->state, tn_out(call, 0, float), tn_in(call, 0, float),
                     tn_view_span(call->inputs[0], 0, 2));
  return TN_OK;
}

#define LONG_WINDOW(op_name, prepare_function, run_function)                                       \
  DNN_KERNEL(op_name, .name = op_name " of long windows", .priority = -1,                          \
             .prepare = (prepare_function), .run = (run_function), .destroy = tn_free_state)

static const tn_kernel_def kernels[] = {
    DNN_PRIMITIVE_KERNEL("Conv", .prepare = prepare_conv),
    DNN_PRIMITIVE_KERNEL("MaxPool", .prepare = prepare_max_pool),
    DNN_PRIMITIVE_KERNEL("AveragePool", .prepare = prepare_average_pool),
    LONG_WINDOW("Conv", prepare_long_conv, run_long_conv),
    LONG_WINDOW("AveragePool", prepare_long_average, run_long_average),
};

const tn_manifest dnn_conv_part = TN_PART(TN_KERNELS(kernels));
