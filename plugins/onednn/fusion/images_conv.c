// Chooses the code for one convolution of a region, and folds its normalisation.
#include "fusion/images.h"
#include "library/weighted.h"

#include <math.h>

static const float *parameter(const tn_call *call, const tn_node *node, uint32_t slot) {
  const tn_view *view = node ? dnn_input_view(call, tn_node_input(node, slot)) : NULL;
  return view ? view->data : NULL;
}

// The scale is applied to the sums, so that the packed weights depend on nothing but the filters.
tn_status dnn_step_set_affine(const tn_call *call, const tn_node *conv, const tn_node *norm,
                              dnn_step *step) {
  const float *conv_bias = parameter(call, conv, 2);
  if (!conv_bias && !norm) {
    return TN_OK;
  }
  float *bias = step->affine = tn_calloc(call->host, step->columns, (norm ? 2 : 1) * sizeof *bias);
  if (!bias) {
    return tn_out_of_memory(call);
  }
  step->epilogue.bias = conv_bias ? memcpy(bias, conv_bias, step->columns * sizeof *bias) : bias;
  if (!norm) {
    return TN_OK;
  }
  float *scale = bias + step->columns;
  const float *gain = parameter(call, norm, 1);
  const float *shift = parameter(call, norm, 2);
  const float *mean = parameter(call, norm, 3);
  const float *variance = parameter(call, norm, 4);
  const double epsilon = tn_attr_float(norm, "epsilon");
  for (int64_t i = 0; i < step->columns; i++) {
    const double factor = gain[i] / sqrt(variance[i] + epsilon);
    if (!isfinite(factor)) {
      return tn_decline(call, "a normalisation's scale is not finite");
    }
    scale[i] = (float)factor;
    bias[i] = (float)(((double)bias[i] - mean[i]) * factor + shift[i]);
  }
  step->epilogue.scale = scale;
  return TN_OK;
}

static tn_status convolve_on_onednn(const tn_call *call, const tn_node *node,
                                    const tn_window *window, dnn_step *step) {
  const tn_graph_view *graph = call->region->graph;
  const dnn_conv_operands operands = {.x = tn_value_view(graph, node->inputs[0]),
                                      .w = call->inputs[step->weights.index],
                                      .y = tn_value_view(graph, node->outputs[0]),
                                      .channels_last = 1};
  step->action = DNN_STEP_PRIMITIVE;
  TN_TRY(dnn_conv_create(call, &operands, window, &step->primitive));
  if (dnn_primitive_has_packed_weights(step->primitive)) {
    step->weights.area = DNN_NOWHERE;
  }
  return TN_OK;
}

// On vectors, bfloat16 at most doubles the speed, which is less than the larger Winograd tile
// gives, and less than it loses on a first layer's few channels.
static int gains_from_bfloat16(const dnn_backend *backend, const dnn_conv *conv) {
  return dnn_conv_takes_bfloat16(backend, conv->in_channels, &conv->window) &&
         !dnn_window_can_miss(&conv->window) && !dnn_window_is_long(&conv->window) &&
         (backend->processor.has_matrix_unit || (conv->tile_size < 4 && conv->in_channels >= 16));
}

tn_status dnn_step_convolve(const tn_call *call, const tn_node *node, dnn_step *step,
                            uint64_t *out_scratch, const char **out_name) {
  const tn_view *weights = dnn_input_view(call, node->inputs[1]);
  dnn_conv *conv = &step->conv;
  if (!weights || !dnn_is_constant(weights)) {
    return tn_decline(call, "the filters are not constant");
  }
  step->weights = (dnn_place){DNN_INPUT, (uint32_t)dnn_input_slot(call, node->inputs[1])};
  *conv = (dnn_conv){
      .images = step->count, .in_channels = weights->shape[1], .out_channels = step->columns};
  TN_TRY(dnn_node_window(call->host, call->region->graph, node, &conv->window));
  conv->tile_size = dnn_winograd_tile_size(conv);
  if (!dnn_is_plain_conv(node, &conv->window) || gains_from_bfloat16(dnn_backend_of(call), conv)) {
    TN_TRY(convolve_on_onednn(call, node, &conv->window, step));
    *out_scratch = dnn_primitive_scratch(step->primitive);
    *out_name = dnn_primitive_name(step->primitive);
    return TN_OK;
  }
  if (conv->tile_size) {
    step->action = DNN_STEP_WINOGRAD;
    *out_name = dnn_own_name(call, "winograd");
    TN_TRY(dnn_winograd_prepare(call, weights, conv));
  } else {
    step->action = DNN_STEP_DIRECT;
    step->weights.area = DNN_NOWHERE;
    *out_name = dnn_own_name(call, "direct");
    TN_TRY(dnn_direct_prepare(call, weights, conv));
  }
  *out_scratch = conv->scratch_size;
  return TN_OK;
}
