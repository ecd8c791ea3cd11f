// Layers of bytes, on oneDNN's products of unsigned by signed ones.
//
// oneDNN is given no zero points, since its versions differ in which code takes them. That of the
// input comes off as a bias, its product with each filter's sum. For that the pads must hold it.
#include "library/compat.h"
#include "library/weighted.h"
#include "program/bytes.h"

#include <math.h>

enum { FEW_CHANNELS = 8 };

// The input, as raw bytes in pixels.
typedef struct bytes_input {
  dnn_tensor tensor;
  tn_window window;
  double zero;     // the byte that stands for 0, if that is known now
  int has_zero;    // it is not known now, or is not 0
  dnn_tensor fill; // a scalar that has it
} bytes_input;

// A float32 that was dequantised in another region quantises to the very same bytes.
static tn_status read_bytes(dnn_compiler *compiler, const dnn_layer *layer, dnn_tensor *out_x) {
  const tn_graph_view *graph = compiler->graph.view;
  *out_x = dnn_read(compiler, layer->x);
  const dnn_form form = dnn_form_for(layer, DNN_UINT8, out_x->rank, 0);
  if (out_x->encoding.format != DNN_FLOAT32) {
    return dnn_as_pixels(compiler, form, out_x);
  }
  const dnn_tensor floats = *out_x;
  const dnn_activation quantization =
      dnn_quantization_of(graph, tn_value_producer(graph, layer->x));
  const dnn_encoding encoding = {DNN_UINT8, quantization.kind == DNN_QUANTIZE_SIGNED ? 128 : 0, 1};
  *out_x = dnn_new_tensor(compiler, encoding, floats.rank, floats.shape, layer->is_conv);
  TN_TRY(dnn_emit_copy(compiler, out_x, &floats, &quantization));
  out_x->encoding.zero += quantization.b;
  return TN_OK;
}

static tn_status find_input(dnn_compiler *compiler, const dnn_layer *layer, bytes_input *out) {
  TN_TRY(read_bytes(compiler, layer, &out->tensor));
  out->window = layer->window;
  out->zero = out->tensor.encoding.zero;
  out->tensor.encoding = (dnn_encoding){DNN_UINT8, 0, 1};
  const int32_t given =
      tn_node_is(layer->node, "MatMulInteger|ConvInteger") ? tn_node_input(layer->node, 2) : -1;
  const tn_view *view = dnn_input_view(compiler->call, given);
  if (given >= 0 && !(view && dnn_is_constant(view))) {
    out->fill = dnn_read(compiler, given);
    out->fill.encoding.zero -= (float)out->zero;
    out->has_zero = 1;
    out->zero = NAN;
    return TN_OK;
  }
  float *zero = NULL;
  TN_TRY(dnn_new_floats(compiler, 1, &zero));
  out->zero += dnn_number_at(view, 0);
  *zero = (float)out->zero;
  out->has_zero = out->zero != 0;
  out->fill = (dnn_tensor){.place = dnn_owned(zero), .encoding = DNN_FLOATS};
  return TN_OK;
}

static tn_status store_pads(dnn_compiler *compiler, bytes_input *x) {
  tn_window *window = &x->window;
  dnn_pads pads = {{0}, {0}};
  dnn_tensor padded = x->tensor;
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    pads.before[2 + axis] = window->pad_begin[axis];
    pads.after[2 + axis] = window->pad_end[axis];
    padded.shape[2 + axis] = window->input[axis] += window->pad_begin[axis] + window->pad_end[axis];
    window->pad_begin[axis] = window->pad_end[axis] = 0;
  }
  const int has_gaps = dnn_pixel_stride(&x->tensor, 1) != padded.shape[1];
  if (dnn_same_tensor(&padded, &x->tensor) && !has_gaps) {
    return TN_OK;
  }
  padded = dnn_new_tensor(compiler, padded.encoding, padded.rank, padded.shape, 1);
  TN_TRY(dnn_emit_padding(compiler, &padded, &x->tensor, &pads, &x->fill));
  x->tensor = padded;
  return TN_OK;
}

// Gives each pixel the channels that the weights have: a copy for each share, of the pixels under
// the unfolded taps.
static tn_status spread_channels(dnn_compiler *compiler, const dnn_byte_weights *w,
                                 bytes_input *x) {
  const dnn_layer *layer = w->layer;
  const uint32_t channel_axis = dnn_channel_axis(layer->node, x->tensor.rank);
  const uint32_t last = x->tensor.rank - 1;
  const int64_t stride = dnn_pixel_stride(&x->tensor, channel_axis);
  const int64_t run = w->unfolded * layer->depth;
  dnn_tensor spread = x->tensor;
  int64_t lines = 1;
  for (uint32_t axis = 0; axis <= last; axis++) {
    lines *= axis == channel_axis ? 1 : spread.shape[axis];
  }
  dnn_tensor from = {x->tensor.place,
                     x->tensor.encoding,
                     5,
                     {lines, 1, layer->groups, w->shares, run},
                     {stride, 0, layer->depth, 0, 1}};
  if (w->unfolded > 1) {
    const uint32_t axis = x->window.rank - 1;
    from.shape[0] /= spread.shape[last];
    from.strides[0] *= spread.shape[last];
    from.shape[1] = spread.shape[last] = x->window.input[axis] = x->window.output[axis];
    from.strides[1] = stride * x->window.strides[axis];
    x->window.kernel[axis] = x->window.strides[axis] = 1;
  }
  spread.shape[channel_axis] = layer->groups * w->shares * run;
  x->tensor = dnn_new_tensor(compiler, spread.encoding, spread.rank, spread.shape, layer->is_conv);
  dnn_tensor to = from;
  to.place = x->tensor.place;
  int64_t count = 1;
  for (uint32_t axis = to.rank; axis-- > 0; count *= to.shape[axis]) {
    to.strides[axis] = count;
  }
  return dnn_emit_copy(compiler, &to, &from, NULL);
}

// A first layer's few channels would leave most of a vector, or of a tile, empty.
static int64_t taps_to_unfold(const dnn_layer *layer) {
  const uint32_t axis = layer->window.rank - 1;
  return layer->is_conv && layer->groups == 1 && layer->depth < FEW_CHANNELS &&
                 layer->window.dilations[axis] == 1
             ? layer->window.kernel[axis]
             : 1;
}

static dnn_layout weights_layout(const dnn_byte_weights *w) {
  const dnn_layer *layer = w->layer;
  const int64_t depth = layer->depth * w->shares * w->unfolded;
  if (!layer->is_conv) {
    return dnn_dense_layout(dnnl_s8, 2, (int64_t[]){depth, layer->filters});
  }
  int64_t shape[DNN_RANK];
  memcpy(shape, w->view->shape, w->view->rank * sizeof *shape);
  shape[1] = depth;
  shape[w->view->rank - 1] /= w->unfolded;
  return dnn_filter_layout(dnnl_s8, w->view->rank, shape, layer->groups);
}

// For a float32 result: the bias that takes the zero point off.
static tn_status place_offsets(dnn_compiler *compiler, const dnn_byte_weights *w,
                               const bytes_input *x, dnn_place *out_place) {
  const int64_t filters = w->layer->filters;
  float *offsets = NULL;
  TN_TRY(dnn_new_floats(compiler, filters, &offsets));
  for (int64_t i = 0; i < filters; i++) {
    offsets[i] = (float)(-(double)w->sums[i] * (isnan(x->zero) ? 1 : x->zero));
  }
  *out_place = dnn_owned(offsets);
  if (!isnan(x->zero)) {
    return TN_OK;
  }
  const dnn_tensor sums = {*out_place, DNN_FLOATS, 1, {filters}, {1}};
  const dnn_tensor products = dnn_new_tensor(compiler, DNN_FLOATS, 1, &filters, 0);
  dnn_draft draft;
  dnn_draft_init(&draft, 1, &filters);
  const int zero = dnn_draft_load(&draft, &x->fill);
  dnn_draft_store(&draft, &products,
                  dnn_draft_binary(&draft, DNN_MUL, zero, dnn_draft_load(&draft, &sums)));
  *out_place = products.place;
  return dnn_emit_draft(compiler, &draft);
}

// oneDNN rounds after it has added the zero point. Where that is odd, ties would go the other way.
static void list_post_ops(const dnn_layer *layer, const dnn_tensor *y, double zero, int is_odd,
                          dnn_post_op *next) {
  if (is_odd) {
    *next++ = (dnn_post_op){dnnl_eltwise_round, 0, 0};
    *next++ = (dnn_post_op){dnnl_eltwise_linear, 1, (float)zero};
  }
  const double lowest = y->encoding.format == DNN_INT8 ? -128 : 0;
  if (layer->activation.kind == DNN_CLAMP) {
    const double low = fmax(nearbyintf(layer->activation.a / layer->quantization.a) + zero, lowest);
    const double high =
        fmin(nearbyintf(layer->activation.b / layer->quantization.a) + zero, lowest + 255);
    if (low > lowest || high < lowest + 255) {
      *next = (dnn_post_op){dnnl_eltwise_clip, (float)fmin(low, high), (float)fmax(low, high)};
    }
  }
}

static tn_status describe_requantization(dnn_compiler *compiler, const dnn_byte_weights *w,
                                         const bytes_input *x, const dnn_tensor *y, dnn_spec *spec,
                                         dnn_place *places) {
  const dnn_layer *layer = w->layer;
  const double zero = layer->quantization.b + y->encoding.zero;
  const int is_odd = fmod(zero, 2) != 0;
  float *scales = NULL;
  TN_TRY(dnn_new_floats(compiler, 2 * layer->filters, &scales));
  float *biases = scales + layer->filters;
  for (int64_t i = 0; i < layer->filters; i++) {
    const double scale =
        (layer->scale.numbers ? layer->scale.numbers[i] : 1) / layer->quantization.a;
    const double bias = (layer->bias.numbers ? layer->bias.numbers[i] : 0) / layer->quantization.a;
    scales[i] = (float)(fabs(scale) < 1e-20 ? 1e-20 : scale); // which no sum can lift to a step
    if (!(fabs(scale) < 1e20 && fabs(bias) < 1e15)) {
      return tn_decline(compiler->call, "a layer's scales are out of range");
    }
    biases[i] = (float)dnn_bias_beside(scales[i], bias + (is_odd ? 0 : zero) -
                                                      x->zero * w->sums[i] * scales[i]);
  }
  spec->scales = scales;
  spec->operands[DNN_SCALES].layout = dnn_floats(layer->filters);
  places[DNN_AT_SCALE] = dnn_owned(scales);
  places[DNN_AT_OFFSETS] = dnn_owned(biases);
  list_post_ops(layer, y, zero, is_odd, spec->post_ops);
  return TN_OK;
}

// The primitive requantises if `y` has bytes.
static tn_status emit_product(dnn_compiler *compiler, const dnn_byte_weights *w,
                              const bytes_input *x, const dnn_tensor *y) {
  const dnn_layer *layer = w->layer;
  dnn_place places[DNN_LAYER_PLACES] = {y->place, x->tensor.place};
  dnn_spec spec = {.window = layer->is_conv ? &x->window : NULL};
  spec.operands[DNN_X].layout = dnn_pixel_layout(layer, &x->tensor);
  spec.operands[DNN_Y].layout = dnn_pixel_layout(layer, y);
  spec.operands[DNN_W] = (dnn_operand){.layout = weights_layout(w), .converter = &w->converter};
  if (y->encoding.format != DNN_FLOAT32) {
    TN_TRY(describe_requantization(compiler, w, x, y, &spec, places));
  } else {
    TN_TRY(dnn_place_ending(compiler, layer, places));
    TN_TRY(x->has_zero ? place_offsets(compiler, w, x, &places[DNN_AT_OFFSETS]) : (tn_status)TN_OK);
  }
  return dnn_emit_primitive(compiler, layer, &spec, places);
}

// Some of oneDNN's code fails to compile some post-ops. A chain then quantises float32 instead.
static tn_status emit_requantized(dnn_compiler *compiler, const dnn_byte_weights *w,
                                  const bytes_input *x) {
  const dnn_layer *layer = w->layer;
  const dnn_tensor home = dnn_home_of(compiler, layer->last);
  const dnn_form form = {home.encoding, dnn_channel_axis(layer->node, home.rank), 0};
  const dnn_tensor bytes = dnn_pixel_target(compiler, layer->last, form);
  const tn_status status = emit_product(compiler, w, x, &bytes);
  if (status == TN_OK || status == TN_OUT_OF_MEMORY) {
    return status == TN_OK ? dnn_deliver(compiler, layer->last, &bytes) : status;
  }
  const dnn_tensor floats =
      dnn_new_tensor(compiler, DNN_FLOATS, home.rank, home.shape, layer->is_conv);
  TN_TRY(emit_product(compiler, w, x, &floats));
  return dnn_emit_copy(compiler, &home, &floats, &layer->quantization);
}

tn_status dnn_emit_integer_layer(dnn_compiler *compiler, const dnn_layer *layer) {
  dnn_byte_weights w;
  bytes_input x;
  TN_TRY(dnn_describe_bytes(compiler->call, layer, taps_to_unfold(layer), &w));
  TN_TRY(find_input(compiler, layer, &x));
  if (layer->is_conv && (x.has_zero || w.unfolded > 1)) {
    TN_TRY(store_pads(compiler, &x));
  }
  if (w.shares > 1 || w.unfolded > 1) {
    TN_TRY(spread_channels(compiler, &w, &x));
  }
  if (layer->quantization.kind != DNN_IDENTITY) {
    return emit_requantized(compiler, &w, &x);
  }
  const dnn_tensor y = dnn_layer_target(compiler, layer, DNN_FLOAT32);
  TN_TRY(emit_product(compiler, &w, &x, &y));
  return dnn_deliver(compiler, layer->last, &y);
}
