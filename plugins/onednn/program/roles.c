// Decides which nodes a program can run.
#include "program/roles.h"

#include "compute/conv.h"
#include "library/weighted.h"

// Sums of this many products of bytes, each of which may be given in shares, fit in 32 bits.
enum { MOST_INTEGER_TERMS = 32 << 10 };

double dnn_number_at(const tn_view *view, int64_t index) {
  if (!view) {
    return 0;
  }
  index = view->count == 1 ? 0 : index;
  switch (view->dtype) {
  case TN_FLOAT32:
    return ((const float *)view->data)[index];
  case TN_UINT8:
    return ((const uint8_t *)view->data)[index];
  case TN_INT8:
    return ((const int8_t *)view->data)[index];
  default:
    return (double)tn_index_at(view, index);
  }
}

static const tn_view *input_of(const tn_graph_view *graph, const tn_node *node, uint32_t slot) {
  return tn_value_view(graph, tn_node_input(node, slot));
}

int dnn_has_fixed_scale(const tn_graph_view *graph, const tn_node *node) {
  const tn_view *scale = input_of(graph, node, 1);
  const tn_view *zero = input_of(graph, node, 2);
  return scale->dtype == TN_FLOAT32 && dnn_is_known_number(scale) &&
         (!zero || dnn_is_known_number(zero)) && dnn_number_at(scale, 0) > 1e-20 &&
         dnn_number_at(scale, 0) < 1e20;
}

static int dequantizes_plainly(const tn_graph_view *graph, const tn_node *node) {
  return node && tn_node_is(node, "DequantizeLinear") && dnn_chain_takes(graph, node) &&
         dnn_has_fixed_scale(graph, node);
}

tn_status dnn_node_window(const dnn_graph *graph, const tn_node *node, tn_window *out_window) {
  const int is_conv = dnn_is_convolution(node);
  return tn_window_read(
      graph->host, node->attrs, node->attr_count, is_conv ? TN_WINDOW_CONV : TN_WINDOW_POOLING,
      input_of(graph->view, node, 0), is_conv ? input_of(graph->view, node, 1) : NULL, out_window);
}

tn_window dnn_as_image(const tn_window *window, int as_line) {
  tn_window image = *window;
  int64_t *const lists[] = {image.pad_begin, image.pad_end, image.overhang, image.input,
                            image.output,    image.kernel,  image.strides,  image.dilations};
  for (uint32_t i = 0; window->rank == 1 && i < TN_COUNT(lists); i++) {
    lists[i][as_line] = lists[i][0];
    lists[i][!as_line] = i >= 3; // the first three are pads
  }
  image.rank = 2;
  return image;
}

int dnn_is_plain_conv(const tn_node *node, const tn_window *window) {
  const tn_window image = dnn_as_image(window, 0);
  return tn_attr_int(node, "group") == 1 && (image.dilations[1] == 1 || image.kernel[1] == 1);
}

uint32_t dnn_filter_axis(const tn_node *layer) {
  return !dnn_is_convolution(layer) && !tn_attr_int(layer, "transB");
}

uint32_t dnn_channel_axis(const tn_node *layer, uint32_t rank) {
  return dnn_is_convolution(layer) ? 1 : rank - 1;
}

int dnn_is_per_channel(const tn_view *operand, const tn_view *result, uint32_t axis) {
  const uint32_t from_end = result->rank - axis;
  return operand && operand->rank <= result->rank &&
         (operand->count == 1 ||
          (operand->count == result->shape[axis] && operand->rank >= from_end &&
           operand->shape[operand->rank - from_end] == operand->count));
}

int dnn_are_constant(const tn_graph_view *graph, const tn_node *node, uint32_t first_slot) {
  int constant = 1;
  for (uint32_t slot = first_slot; slot < node->input_count; slot++) {
    constant &= node->inputs[slot] < 0 || tn_value_is_constant(graph, node->inputs[slot]);
  }
  return constant;
}

int dnn_is_given(const tn_graph_view *graph, int32_t value) {
  return !tn_value_producer(graph, value) && !tn_value_is_constant(graph, value);
}

int dnn_has_given_weights(const tn_graph_view *graph, const tn_node *node) {
  return tn_node_is(node, "Conv") && dnn_is_given(graph, node->inputs[1]);
}

static int unpacks_bytes(const tn_graph_view *graph, const tn_node *layer, const tn_node *node) {
  if (!tn_node_is(node, "DequantizeLinear") || !dnn_chain_takes(graph, node) ||
      !dequantizes_plainly(graph, tn_value_producer(graph, layer->inputs[0]))) {
    return 0;
  }
  return input_of(graph, node, 1)->count == 1 ||
         tn_axis(tn_attr_int(node, "axis"), input_of(graph, node, 0)->rank) ==
             dnn_filter_axis(layer);
}

static int unpacks_halves(const dnn_graph *graph, const tn_node *layer, const tn_node *node) {
  const tn_view *halves = input_of(graph->view, node, 0);
  return tn_node_is(node, "Cast") && halves->dtype == TN_FLOAT16 && halves->rank == 2 &&
         !dnn_is_convolution(layer) && !graph->backend->bfloat16 && !graph->backend->library_only &&
         dnn_gemm_can_take_halves(halves->shape[!dnn_filter_axis(layer)]);
}

static int32_t find_unpacking(const dnn_graph *graph, const tn_node *layer) {
  const int32_t weights = layer->inputs[1];
  const tn_node *node = tn_value_producer(graph->view, weights);
  if (!node || node->input_count == 0 || tn_value_sole_user(graph->view, weights) < 0 ||
      !dnn_are_constant(graph->view, node, 0)) {
    return -1;
  }
  return unpacks_bytes(graph->view, layer, node) || unpacks_halves(graph, layer, node)
             ? graph->view->values[weights]->producer
             : -1;
}

static int adds_offset(const tn_graph_view *graph, const tn_node *layer, const tn_node *node) {
  const tn_view *sums = tn_value_view(graph, layer->outputs[0]);
  return tn_node_is(node, "Add") && tn_value_is_constant(graph, node->inputs[1]) &&
         dnn_is_per_channel(input_of(graph, node, 1), sums, dnn_channel_axis(layer, sums->rank));
}

dnn_companions dnn_companions_of(const dnn_graph *graph, const tn_node *layer) {
  const tn_graph_view *view = graph->view;
  dnn_companions found = {-1, -1, -1};
  if (tn_value_view(view, layer->outputs[0])->dtype != TN_INT32) {
    found.unpacking = find_unpacking(graph, layer);
    return found;
  }
  int32_t next = tn_value_sole_user(view, layer->outputs[0]);
  if (next >= 0 && adds_offset(view, layer, view->nodes[next])) {
    found.offset = next;
    next = tn_value_sole_user(view, view->nodes[next]->outputs[0]);
  }
  if (next >= 0 && tn_node_is(view->nodes[next], "Cast") &&
      dnn_is_floats(view, view->nodes[next]->outputs[0])) {
    found.cast = next;
  }
  return found;
}

static int has_fitting_window(const dnn_graph *graph, const tn_node *node, int is_integer) {
  tn_window window;
  if (dnn_node_window(graph, node, &window) != TN_OK || window.rank > 2 ||
      dnn_window_is_vast(&window)) {
    return 0;
  }
  if (!dnn_is_convolution(node)) {
    const tn_window image = dnn_as_image(&window, 0);
    return image.dilations[0] == 1 && image.dilations[1] == 1 && !dnn_window_can_miss(&window);
  }
  return (!is_integer && dnn_is_plain_conv(node, &window)) ||
         !(dnn_window_can_miss(&window) || dnn_window_is_long(&window));
}

// Only the plugin's own convolutions pack their weights during a run.
static int can_pack_in_run(const dnn_graph *graph, const tn_node *node) {
  dnn_conv conv = {.out_channels = input_of(graph->view, node, 1)->shape[0]};
  if (!dnn_has_given_weights(graph->view, node) || graph->backend->bfloat16 ||
      graph->backend->library_only || dnn_node_window(graph, node, &conv.window) != TN_OK) {
    return 0;
  }
  if (dnn_is_plain_conv(node, &conv.window)) {
    return 1;
  }
  conv.window = dnn_as_image(&conv.window, 1);
  return conv.out_channels == tn_attr_int(node, "group") &&
         input_of(graph->view, node, 1)->shape[1] == 1 &&
         dnn_depthwise_takes(graph->backend->processor.vector, &conv);
}

static int is_plain_product(const tn_graph_view *graph, const tn_node *node) {
  if (input_of(graph, node, 1)->rank != 2 || !tn_node_is(node, "Gemm")) {
    return input_of(graph, node, 1)->rank == 2;
  }
  const tn_view *c = input_of(graph, node, 2);
  const tn_view *y = tn_value_view(graph, node->outputs[0]);
  return tn_attr_float(node, "alpha") == 1 && !tn_attr_int(node, "transA") &&
         (!c || (tn_attr_float(node, "beta") == 1 && dnn_is_per_channel(c, y, y->rank - 1)));
}

static int is_layer(const dnn_graph *graph, const tn_node *node) {
  const tn_graph_view *view = graph->view;
  const tn_view *weights = input_of(view, node, 1);
  const tn_view *y = tn_value_view(view, node->outputs[0]);
  if (weights->count == 0 || !(dnn_is_convolution(node) || is_plain_product(view, node))) {
    return 0;
  }
  const dnn_companions with = dnn_companions_of(graph, node);
  const int is_integer =
      with.cast >= 0 ||
      (with.unpacking >= 0 && tn_node_is(view->nodes[with.unpacking], "DequantizeLinear"));
  if (with.cast >= 0) {
    const tn_view *zero = input_of(view, node, 2);
    if ((zero && zero->count != 1) || !dnn_are_constant(view, node, 3)) {
      return 0;
    }
  }
  if ((y->dtype != TN_FLOAT32 && with.cast < 0) ||
      (with.unpacking < 0 && !tn_value_is_constant(view, node->inputs[1]) &&
       !can_pack_in_run(graph, node)) ||
      (is_integer && weights->count / weights->shape[dnn_filter_axis(node)] > MOST_INTEGER_TERMS)) {
    return 0;
  }
  return !dnn_is_convolution(node) || has_fitting_window(graph, node, is_integer);
}

int dnn_read_pads(const tn_graph_view *graph, const tn_node *pad, dnn_pads *out_pads) {
  const uint32_t rank = input_of(graph, pad, 0)->rank;
  const tn_view *amounts = input_of(graph, pad, 1);
  const tn_view *axes = input_of(graph, pad, 3);
  *out_pads = (dnn_pads){{0}, {0}};
  if (!amounts->data || !(amounts->flags & TN_VIEW_DENSE) ||
      (axes && (!axes->data || !(axes->flags & TN_VIEW_DENSE)))) {
    return 0;
  }
  for (int64_t i = 0; i < amounts->count / 2; i++) {
    const uint32_t axis = axes ? tn_axis(tn_index_at(axes, i), rank) : (uint32_t)i;
    out_pads->before[axis] = tn_index_at(amounts, i);
    out_pads->after[axis] = tn_index_at(amounts, amounts->count / 2 + i);
  }
  return 1;
}

// What it reflects or wraps must be there in one piece.
static int is_plain_pad(const tn_graph_view *graph, const tn_node *node) {
  const tn_view *x = input_of(graph, node, 0);
  const int repeats = tn_attr_is(node, "mode", "reflect") || tn_attr_is(node, "mode", "wrap");
  dnn_pads pads;
  int fits = dnn_read_pads(graph, node, &pads);
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    fits &= pads.before[axis] >= 0 && pads.after[axis] >= 0 &&
            (!repeats || tn_max(pads.before[axis], pads.after[axis]) < x->shape[axis]);
  }
  return fits;
}

static int has_work(const tn_graph_view *graph, const tn_node *node) {
  if (node->output_count != 1 || node->input_count == 0) {
    return 0;
  }
  const tn_view *y = tn_value_view(graph, node->outputs[0]);
  for (uint32_t slot = 0; slot < node->input_count; slot++) {
    const tn_view *x = input_of(graph, node, slot);
    if (node->inputs[slot] >= 0 && (!x || x->rank > DNN_RANK)) {
      return 0;
    }
  }
  return y && y->count > 0 && y->rank <= DNN_RANK && node->inputs[0] >= 0;
}

dnn_role dnn_role_of(const dnn_graph *graph, const tn_node *node) {
  const tn_graph_view *view = graph->view;
  if ((node->flags & TN_NODE_VIEW) || !has_work(view, node)) {
    return DNN_ROLE_NONE;
  }
  if (dnn_chain_takes(view, node)) {
    return dequantizes_plainly(view, node) ? DNN_ROLE_DEQUANTIZE : DNN_ROLE_ELEMENTWISE;
  }
  const tn_view *x = input_of(view, node, 0);
  const int is_movable = x->dtype == TN_FLOAT32 || dnn_is_bytes(x->dtype);
  if (tn_node_is(node, "Concat")) {
    return is_movable ? DNN_ROLE_CONCAT : DNN_ROLE_NONE;
  }
  if (!is_movable || x->count == 0) {
    return DNN_ROLE_NONE;
  }
  if (tn_node_is(node, "MatMul|Gemm|Conv|MatMulInteger|ConvInteger") && is_layer(graph, node)) {
    return DNN_ROLE_LAYER;
  }
  if (tn_node_is(node, "MaxPool|AveragePool") && has_fitting_window(graph, node, 0)) {
    return DNN_ROLE_POOL;
  }
  return tn_node_is(node, "Pad") && is_plain_pad(view, node) ? DNN_ROLE_PAD : DNN_ROLE_NONE;
}
