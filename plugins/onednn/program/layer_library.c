// Makes the steps of layers that run on oneDNN, and describes those of float32 and bfloat16.
#include "library/weighted.h"
#include "program/layer.h"

#include <math.h>

// A float32 sum of this many is still far more precise than the bfloat16 that it becomes.
enum { MOST_BFLOAT16_TERMS = 16 << 10 };

dnn_layout dnn_pixel_layout(const dnn_layer *layer, const dnn_tensor *tensor) {
  static const dnnl_data_type_t types[] = {[DNN_FLOAT32] = dnnl_f32,
                                           [DNN_BFLOAT16] = dnnl_bf16,
                                           [DNN_UINT8] = dnnl_u8,
                                           [DNN_INT8] = dnnl_s8};
  const uint32_t channel_axis = dnn_channel_axis(layer->node, tensor->rank);
  const int64_t stride = dnn_pixel_stride(tensor, channel_axis);
  dnn_layout layout = {.type = types[tensor->encoding.format], .rank = (int)tensor->rank};
  int64_t pixels = 1;
  for (uint32_t axis = tensor->rank; axis-- > 0;) {
    layout.sizes[axis] = tensor->shape[axis];
    layout.strides[axis] = axis == channel_axis ? 1 : pixels * stride;
    pixels *= axis == channel_axis ? 1 : tensor->shape[axis];
  }
  return layer->is_conv
             ? layout
             : (dnn_layout){layout.type, 2, {pixels, tensor->shape[channel_axis]}, {stride, 1}};
}

typedef struct primitive_step {
  const dnn_primitive *primitive;
  int has_epilogue; // or else the scale and the residual are operands
  dnn_activation activation;
} primitive_step;

static tn_status run_primitive(const tn_call *call, const void *state, void *const *data) {
  const primitive_step *step = state;
  const void *operands[DNN_OPERANDS] = {
      [DNN_Y] = data[DNN_AT_Y],          [DNN_X] = data[DNN_AT_X],
      [DNN_W] = data[DNN_AT_WEIGHTS],    [DNN_BIAS] = data[DNN_AT_OFFSETS],
      [DNN_SCALES] = data[DNN_AT_SCALE], [DNN_ADDEND] = data[DNN_AT_RESIDUAL]};
  const dnn_epilogue epilogue = dnn_epilogue_of(step->activation, data);
  return dnn_primitive_run_then(call, step->primitive, operands, data[DNN_AT_SCRATCH],
                                step->has_epilogue ? &epilogue : NULL);
}

tn_status dnn_emit_primitive(dnn_compiler *compiler, const dnn_layer *layer, dnn_spec *spec,
                             dnn_place *places) {
  spec->kind = layer->is_conv ? DNN_KIND_CONV : DNN_KIND_MATMUL;
  if (places[DNN_AT_OFFSETS].area != DNN_NOWHERE) {
    spec->operands[DNN_BIAS].layout =
        layer->is_conv ? dnn_floats(layer->filters) : dnn_floats(1, layer->filters);
  }
  dnn_primitive *primitive = NULL;
  TN_TRY(dnn_weighted_create(compiler->call, spec, dnn_input_view(compiler->call, layer->weights),
                             &primitive));
  places[DNN_AT_SCRATCH] = dnn_new_buffer(compiler, dnn_primitive_scratch(primitive));
  if (!dnn_primitive_has_packed_weights(primitive)) {
    places[DNN_AT_WEIGHTS] = dnn_read(compiler, layer->weights).place;
  }
  dnn_step *step = NULL;
  const tn_status status = dnn_add_step(compiler, run_primitive, sizeof(primitive_step), places,
                                        DNN_LAYER_PLACES, &step);
  if (status != TN_OK) {
    dnn_primitive_destroy(compiler->call->host, primitive);
    return status;
  }
  const int has_ending = places[DNN_AT_SCALE].area || places[DNN_AT_BIAS].area ||
                         places[DNN_AT_RESIDUAL].area || layer->activation.kind != DNN_IDENTITY;
  step->primitive = primitive;
  *(primitive_step *)step->state = (primitive_step){
      primitive, has_ending && spec->operands[DNN_Y].layout.type == dnnl_f32, layer->activation};
  dnn_add_name(compiler, dnn_primitive_name(primitive));
  return TN_OK;
}

// Its algorithm is 0 if oneDNN has none that passes NaN on.
static dnn_post_op post_op_of(const dnn_activation *activation) {
  switch (activation->kind) {
  case DNN_CLAMP: // oneDNN's ReLU loses a NaN unless it has a slope
    return (dnn_post_op){activation->a == 0 && activation->b == INFINITY ? dnnl_eltwise_relu : 0,
                         1e-30F, 0};
  case DNN_SWISH:
    return (dnn_post_op){dnnl_eltwise_swish, activation->a, 0};
  case DNN_GELU:
    return (dnn_post_op){dnnl_eltwise_gelu_erf, 0, 0};
  default:
    return (dnn_post_op){0, 0, 0};
  }
}

int dnn_may_end_in_bfloat16(const dnn_layer *layer) {
  const double terms =
      (double)layer->depth * (layer->is_conv ? dnn_window_taps(&layer->window) : 1);
  return layer->code == DNN_ON_BFLOAT16 && terms <= MOST_BFLOAT16_TERMS && !layer->scale.numbers &&
         layer->scale.value < 0 &&
         (layer->activation.kind == DNN_IDENTITY || post_op_of(&layer->activation).algorithm);
}

static tn_status describe_post_ops(dnn_compiler *compiler, const dnn_layer *layer, dnn_spec *spec,
                                   dnn_place *places) {
  dnn_layer biased = *layer;
  biased.residual = -1;
  TN_TRY(dnn_place_ending(compiler, &biased, places));
  places[DNN_AT_OFFSETS] = places[DNN_AT_BIAS];
  spec->post_ops[0] = post_op_of(&layer->activation);
  if (layer->residual >= 0) {
    dnn_tensor addend = dnn_read(compiler, layer->residual);
    const dnn_format format = addend.encoding.format == DNN_BFLOAT16 ? DNN_BFLOAT16 : DNN_FLOAT32;
    TN_TRY(dnn_as_pixels(compiler, dnn_form_for(layer, format, addend.rank, 1), &addend));
    spec->operands[DNN_ADDEND].layout = dnn_pixel_layout(layer, &addend);
    places[DNN_AT_RESIDUAL] = addend.place;
  }
  return TN_OK;
}

static dnn_layout weights_layout(const dnn_layer *layer, const tn_view *weights) {
  if (layer->is_conv) {
    return dnn_filter_layout(dnnl_f32, weights->rank, weights->shape, layer->groups);
  }
  const uint32_t across = dnn_filter_axis(layer->node);
  return (dnn_layout){dnnl_f32,
                      2,
                      {layer->depth, layer->filters},
                      {weights->strides[!across], weights->strides[across]}};
}

tn_status dnn_emit_library_layer(dnn_compiler *compiler, const dnn_layer *layer) {
  dnn_tensor x = dnn_read(compiler, layer->x);
  const int reads_bfloat16 = layer->code == DNN_ON_BFLOAT16 && x.encoding.format == DNN_BFLOAT16;
  TN_TRY(dnn_as_pixels(
      compiler, dnn_form_for(layer, reads_bfloat16 ? DNN_BFLOAT16 : DNN_FLOAT32, x.rank, 0), &x));
  const dnn_format format = layer->last->is_bfloat16 ? DNN_BFLOAT16 : DNN_FLOAT32;
  const dnn_tensor y = dnn_layer_target(compiler, layer, format);
  dnn_place places[DNN_LAYER_PLACES] = {y.place, x.place};
  dnn_spec spec = {.window = layer->is_conv ? &layer->window : NULL};
  spec.operands[DNN_X].layout = dnn_pixel_layout(layer, &x);
  spec.operands[DNN_Y].layout = dnn_pixel_layout(layer, &y);
  spec.operands[DNN_W].layout =
      weights_layout(layer, dnn_input_view(compiler->call, layer->weights));
  TN_TRY(layer->last->is_bfloat16 ? describe_post_ops(compiler, layer, &spec, places)
                                  : dnn_place_ending(compiler, layer, places));
  TN_TRY(dnn_emit_primitive(compiler, layer, &spec, places));
  return dnn_deliver(compiler, layer->last, &y);
}
