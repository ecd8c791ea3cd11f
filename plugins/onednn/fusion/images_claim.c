// Grows regions from convolutions, over the nodes that can work on channels-last images.
//
// One region is open at a time, and nodes are taken in order. It closes at the first convolution
// that cannot join it, so no path leaves a region and comes back.
#include "fusion/images.h"
#include "library/weighted.h"

#include <tenon/sdk/axes.h>

enum { MOST_NODES = 1024 }; // compiling looks inputs up one by one

// How a value stands to the open region.
enum { READ = 1 << 0, MADE = 1 << 1, DOWNSTREAM = 1 << 2 };

typedef struct mark {
  uint32_t region; // an older one's mark counts as none
  uint32_t bits;
} mark;

typedef struct search {
  const tn_offer *offer;
  mark *marks;
  uint32_t region;
  uint32_t node_count;
  uint32_t nodes[MOST_NODES];
} search;

tn_status dnn_node_window(const tn_host *host, const tn_graph_view *graph, const tn_node *node,
                          tn_window *out_window) {
  const tn_view *x = tn_value_view(graph, node->inputs[0]);
  if (tn_node_is(node, "Conv")) {
    return tn_window_read(host, node->attrs, node->attr_count, TN_WINDOW_CONV, x,
                          tn_value_view(graph, node->inputs[1]), out_window);
  }
  if (tn_node_is(node, "MaxPool|AveragePool")) {
    return tn_window_read(host, node->attrs, node->attr_count, TN_WINDOW_POOLING, x, NULL,
                          out_window);
  }
  *out_window = (tn_window){.rank = 2,
                            .input = {x->shape[2], x->shape[3]},
                            .output = {1, 1},
                            .kernel = {x->shape[2], x->shape[3]},
                            .strides = {1, 1},
                            .dilations = {1, 1}};
  return TN_OK;
}

static int is_dilated(const tn_window *window) {
  return window->dilations[0] != 1 || window->dilations[1] != 1;
}

int dnn_is_plain_conv(const tn_node *node, const tn_window *window) {
  return tn_attr_int(node, "group") == 1 && !is_dilated(window);
}

static int is_images(const tn_graph_view *graph, int32_t value) {
  return dnn_is_floats(graph, value) && tn_value_view(graph, value)->rank == 4;
}

static int averages_pixels(const tn_offer *offer, const tn_node *node) {
  const tn_view *axes = tn_value_view(offer->graph, tn_node_input(node, 1));
  uint32_t mask = 0;
  return axes && axes->data && (axes->flags & TN_VIEW_DENSE) &&
         tn_axes_mask(offer, axes, 4, &mask) == TN_OK && mask == (1U << 2 | 1U << 3);
}

static int can_run(const tn_offer *offer, const tn_node *node) {
  const tn_graph_view *graph = offer->graph;
  if (!(node->flags & TN_NODE_OFFERED) || node->output_count != 1 || node->input_count == 0 ||
      !is_images(graph, node->outputs[0]) || tn_value_is_constant(graph, node->outputs[0])) {
    return 0;
  }
  if (tn_node_is(node, DNN_OPERATORS)) {
    return 1;
  }
  if (!is_images(graph, node->inputs[0])) {
    return 0;
  }
  if (tn_node_is(node, "ReduceMean")) {
    return averages_pixels(offer, node);
  }
  if (!tn_node_is(node, "Conv|BatchNormalization|" DNN_POOLINGS "|" DNN_ACTIVATIONS) ||
      !dnn_has_fixed_parameters(graph, node->outputs[0])) {
    return 0;
  }
  if (!tn_node_is(node, "Conv|" DNN_POOLINGS)) {
    return 1;
  }
  tn_window window;
  if (dnn_node_window(offer->host, graph, node, &window) != TN_OK || dnn_window_is_vast(&window)) {
    return 0;
  }
  if (!tn_node_is(node, "Conv")) {
    return !is_dilated(&window) && !dnn_window_can_miss(&window);
  }
  return dnn_is_plain_conv(node, &window) ||
         !(dnn_window_can_miss(&window) || dnn_window_is_long(&window));
}

static uint32_t bits_of(const search *found, const int32_t *values, uint32_t count) {
  uint32_t bits = 0;
  for (uint32_t i = 0; i < count; i++) {
    const int marked = values[i] >= 0 && found->marks[values[i]].region == found->region;
    bits |= marked ? found->marks[values[i]].bits : 0;
  }
  return bits;
}

static void add_bits(search *found, const int32_t *values, uint32_t count, uint32_t bits) {
  for (uint32_t i = 0; i < count; i++) {
    if (values[i] >= 0) {
      found->marks[values[i]] = (mark){found->region, bits | bits_of(found, values + i, 1)};
    }
  }
}

static tn_status close_region(search *found) {
  const uint32_t count = found->node_count;
  found->node_count = 0;
  found->region++;
  return count ? found->offer->host->claim_region(found->offer, found->nodes, count,
                                                  DNN_REGION_IMAGES)
               : (tn_status)TN_OK;
}

static tn_status visit(search *found, uint32_t index) {
  const tn_node *node = found->offer->graph->nodes[index];
  const uint32_t bits = bits_of(found, node->inputs, node->input_count);
  const int is_conv = tn_node_is(node, "Conv");
  const int joins = (bits & (is_conv ? READ | MADE : MADE)) && !(bits & DOWNSTREAM) &&
                    found->node_count < MOST_NODES;
  if (!(is_conv || joins) || !can_run(found->offer, node)) {
    // What only a shape is taken from is known before the run, and is no path.
    const int is_fixed =
        node->output_count > 0 && tn_value_is_constant(found->offer->graph, node->outputs[0]);
    if ((bits & (MADE | DOWNSTREAM)) && !is_fixed) {
      add_bits(found, node->outputs, node->output_count, DOWNSTREAM);
    }
    return TN_OK;
  }
  if (!joins) {
    TN_TRY(close_region(found));
  }
  found->nodes[found->node_count++] = index;
  add_bits(found, node->inputs, 1, READ);
  add_bits(found, node->outputs, 1, MADE);
  return TN_OK;
}

tn_status dnn_claim_images(const tn_offer *offer) {
  const tn_graph_view *graph = offer->graph;
  uint32_t index = 0;
  while (index < graph->node_count && strcmp(graph->nodes[index]->op, "Conv") != 0) {
    index++;
  }
  if (index == graph->node_count) {
    return TN_OK;
  }
  search found = {.offer = offer,
                  .marks = tn_calloc(offer->host, graph->value_count, sizeof(mark))};
  tn_status status = found.marks ? (tn_status)TN_OK : tn_out_of_memory(offer);
  for (; index < graph->node_count && status == TN_OK; index++) {
    status = visit(&found, index);
  }
  tn_free(offer->host, found.marks);
  return status == TN_OK ? close_region(&found) : status;
}
