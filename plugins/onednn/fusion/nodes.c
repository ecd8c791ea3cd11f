// Questions about nodes and values that several kinds of region ask.
#include "fusion/fusion.h"

#include <tenon/sdk/axes.h>

int dnn_is_floats(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return view && view->dtype == TN_FLOAT32 && view->count > 0;
}

int dnn_has_fixed_parameters(const tn_graph_view *graph, int32_t value) {
  const tn_node *node = tn_value_producer(graph, value);
  for (uint32_t slot = 1; slot < node->input_count; slot++) {
    const int32_t input = node->inputs[slot];
    if (input >= 0 && !(dnn_is_floats(graph, input) && tn_value_is_constant(graph, input))) {
      return 0;
    }
  }
  return 1;
}

int dnn_adds_equals(const tn_graph_view *graph, int32_t value) {
  const tn_node *node = tn_value_producer(graph, value);
  const tn_view *a = tn_value_view(graph, node->inputs[0]);
  const tn_view *b = tn_value_view(graph, node->inputs[1]);
  return a && b && tn_same_shape(a, b);
}

uint32_t dnn_transposed_axis(const tn_node *node, uint32_t rank, uint32_t axis) {
  const tn_attr *perm = tn_attr_of(node, "perm");
  return perm && perm->count > 0 ? tn_axis(perm->ints[axis], rank) : rank - 1 - axis;
}

int32_t dnn_input_slot(const tn_call *call, int32_t value) {
  return tn_find_value(call->region->inputs, call->input_count, value);
}

const tn_view *dnn_input_view(const tn_call *call, int32_t value) {
  const int32_t slot = dnn_input_slot(call, value);
  return slot < 0 ? NULL : call->inputs[slot];
}

dnn_activation dnn_fused_activation(const tn_call *call, int32_t value) {
  const tn_node *node = tn_value_producer(call->region->graph, value);
  if (!node) {
    return (dnn_activation){DNN_IDENTITY, 0, 0};
  }
  dnn_activation activation = dnn_activation_of(node->op, node->attrs, node->attr_count);
  dnn_set_bounds(&activation, dnn_input_view(call, tn_node_input(node, 1)),
                 dnn_input_view(call, tn_node_input(node, 2)));
  return activation;
}
