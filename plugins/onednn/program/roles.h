// What a program can do with a node. Claiming and compiling both go by this.
#ifndef ONEDNN_PROGRAM_ROLES_H
#define ONEDNN_PROGRAM_ROLES_H

#include "program/program.h"

typedef enum dnn_role {
  DNN_ROLE_NONE,
  DNN_ROLE_LAYER,       // a product or a convolution, with constant weights
  DNN_ROLE_POOL,        // with a window
  DNN_ROLE_ELEMENTWISE, // a link of a chain
  DNN_ROLE_DEQUANTIZE,  // with one fixed scale, so that its readers can take the bytes
  DNN_ROLE_CONCAT,
  DNN_ROLE_PAD
} dnn_role;

// What the questions below are asked of.
typedef struct dnn_graph {
  const tn_host *host;
  const dnn_backend *backend;
  const tn_graph_view *view;
} dnn_graph;

// Whether all of a node's inputs are constant, from that slot on.
int dnn_are_constant(const tn_graph_view *graph, const tn_node *node, uint32_t first_slot);
// Whether it is an input of the graph, which each run may give other values.
int dnn_is_given(const tn_graph_view *graph, int32_t value);
// Whether it is a Conv whose weights are such an input.
int dnn_has_given_weights(const tn_graph_view *graph, const tn_node *node);

// It does not ask whether the node is offered.
dnn_role dnn_role_of(const dnn_graph *graph, const tn_node *node);

// The nodes that a layer cannot do without, by their indices; each is -1 if there is none.
typedef struct dnn_companions {
  int32_t unpacking; // of its weights: their DequantizeLinear, or their Cast from float16
  int32_t offset;    // the Add of a bias to sums that are integers
  int32_t cast;      // of such sums
} dnn_companions;

dnn_companions dnn_companions_of(const dnn_graph *graph, const tn_node *layer);

// The axis of a layer's weights, and that of its result, along which its filters lie.
uint32_t dnn_filter_axis(const tn_node *layer);
uint32_t dnn_channel_axis(const tn_node *layer, uint32_t rank);
// Whether an operand of a node has one value, or one for each place on that axis of the result.
int dnn_is_per_channel(const tn_view *operand, const tn_view *result, uint32_t axis);

static inline int dnn_is_convolution(const tn_node *layer) {
  return tn_node_is(layer, "Conv|ConvInteger");
}

// Of a convolution or a pooling.
tn_status dnn_node_window(const dnn_graph *graph, const tn_node *node, tn_window *out_window);
// The same as two axes, with a signal as one line of an image, or else as one column.
tn_window dnn_as_image(const tn_window *window, int as_line);
// Whether the plugin's own direct code takes it.
int dnn_is_plain_conv(const tn_node *node, const tn_window *window);

// The amounts before and after each axis.
typedef struct dnn_pads {
  int64_t before[DNN_RANK];
  int64_t after[DNN_RANK];
} dnn_pads;

int dnn_read_pads(const tn_graph_view *graph, const tn_node *pad, dnn_pads *out_pads);

// An element of a dense constant, which has its values. An absent one gives 0.
double dnn_number_at(const tn_view *view, int64_t index);
// Whether a QuantizeLinear or a DequantizeLinear has one scale and zero point, known now.
int dnn_has_fixed_scale(const tn_graph_view *graph, const tn_node *node);

static inline int dnn_is_known_number(const tn_view *view) {
  return view->count == 1 && (view->flags & TN_VIEW_CONSTANT) && view->data;
}

static inline int dnn_is_bytes(tn_dtype dtype) {
  return dtype == TN_UINT8 || dtype == TN_INT8;
}

// chains.c
int dnn_chain_takes(const tn_graph_view *graph, const tn_node *node);

#endif
