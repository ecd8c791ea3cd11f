// Claims the regions that become programs.
//
// Nodes are taken in order, and one region is open at a time. It stays open for as long as one of
// its results has a reader to come that gains from being compiled with it. It closes early at a
// node that depends on it through something else, so no path leaves a region and comes back.
#include "program/roles.h"

enum { MOST_NODES = 1024, COMPANIONS = 3 }; // compiling looks inputs up one by one
// A lone node with fewer elements is left to its own kernel, whose run starts sooner.
enum { FEW_ELEMENTS = 1024 };
// A rounding that tips changes all that follows. After so many layers of signed bytes their region
// ends, so that `tenon compare` can still tell that from a fault.
enum { MOST_SIGNED_LAYERS = 3 };

// How a value stands to the open region.
enum { MADE = 1 << 0, DOWNSTREAM = 1 << 1 };

typedef struct mark {
  uint32_t region; // an older one's mark counts as none
  uint32_t bits;
} mark;

typedef struct search {
  const tn_offer *offer;
  dnn_graph graph;
  uint8_t *roles; // by node
  mark *marks;    // by value
  uint32_t region;
  uint32_t reach; // the last node that the open region waits for
  uint32_t node_count;
  uint32_t layer_count;
  uint32_t nodes[MOST_NODES];
} search;

static int is_offered(const tn_graph_view *graph, int32_t node) {
  return node < 0 || (graph->nodes[node]->flags & TN_NODE_OFFERED);
}

// What depends on constants alone is better folded, or if it unpacks weights, left to their layer.
static dnn_role role_in_offer(const dnn_graph *graph, uint32_t index) {
  const tn_node *node = graph->view->nodes[index];
  if (!(node->flags & TN_NODE_OFFERED) || node->output_count != 1 ||
      tn_value_is_constant(graph->view, node->outputs[0])) {
    return DNN_ROLE_NONE;
  }
  const dnn_role role = dnn_role_of(graph, node);
  if (role == DNN_ROLE_LAYER) {
    const dnn_companions with = dnn_companions_of(graph, node);
    const int has_all = is_offered(graph->view, with.unpacking) &&
                        is_offered(graph->view, with.offset) && is_offered(graph->view, with.cast);
    return has_all ? role : DNN_ROLE_NONE;
  }
  const int unpacks = role != DNN_ROLE_NONE && tn_node_is(node, "DequantizeLinear") &&
                      tn_value_is_constant(graph->view, node->inputs[0]);
  return unpacks ? DNN_ROLE_NONE : role;
}

static uint32_t bits_of(const search *found, const int32_t *values, uint32_t count) {
  uint32_t bits = 0;
  for (uint32_t i = 0; i < count; i++) {
    const int marked = values[i] >= 0 && found->marks[values[i]].region == found->region;
    bits |= marked ? found->marks[values[i]].bits : 0;
  }
  return bits;
}

static void set_bits(search *found, const tn_node *node, uint32_t bits) {
  for (uint32_t i = 0; i < node->output_count; i++) {
    if (node->outputs[i] >= 0) {
      found->marks[node->outputs[i]] = (mark){found->region, bits};
    }
  }
}

// Whether a value is better kept within the region, in a form that only a program knows: signed
// bytes as unsigned ones, bytes for the floats that they stand for, pads left out, or bfloat16.
static int has_private_form(const search *found, const tn_node *node, dnn_role role) {
  const tn_graph_view *graph = found->graph.view;
  const tn_node *source = tn_value_producer(graph, node->inputs[0]);
  return role == DNN_ROLE_DEQUANTIZE || role == DNN_ROLE_PAD || found->graph.backend->bfloat16 ||
         (tn_value_view(graph, node->outputs[0])->dtype == TN_INT8 &&
          found->layer_count < MOST_SIGNED_LAYERS) ||
         (role == DNN_ROLE_POOL && source && tn_node_is(source, "DequantizeLinear"));
}

// The last reader that gains from joining a node's region, or 0.
static uint32_t reach_of(const search *found, uint32_t index) {
  const tn_node *node = found->graph.view->nodes[index];
  const tn_value *value = found->graph.view->values[node->outputs[0]];
  const int is_private = has_private_form(found, node, found->roles[index]);
  int all_elementwise = 1;
  uint32_t last = 0;
  uint32_t reach = 0;
  for (uint32_t i = 0; i < value->user_count; i++) {
    const uint32_t user = value->users[i];
    const dnn_role role = found->roles[user];
    all_elementwise &= role == DNN_ROLE_ELEMENTWISE;
    last = user > last ? user : last;
    if (user > reach && (role == DNN_ROLE_CONCAT || (is_private && role != DNN_ROLE_NONE))) {
      reach = user;
    }
  }
  return all_elementwise ? last : reach;
}

static int is_better_alone(const search *found) {
  const tn_node *node = found->graph.view->nodes[found->nodes[0]];
  return found->node_count == 1 && tn_node_is(node, DNN_ACTIVATIONS "|" DNN_OPERATORS) &&
         tn_value_view(found->graph.view, node->outputs[0])->count < FEW_ELEMENTS;
}

static tn_status close_region(search *found) {
  const uint32_t count = found->node_count == 0 || is_better_alone(found) ? 0 : found->node_count;
  found->node_count = found->layer_count = found->reach = 0;
  found->region++;
  return count ? found->offer->host->claim_region(found->offer, found->nodes, count,
                                                  DNN_REGION_PROGRAM)
               : (tn_status)TN_OK;
}

// Takes -1.
static void take(search *found, int32_t index) {
  if (index >= 0) {
    found->nodes[found->node_count++] = (uint32_t)index;
    found->reach = (uint32_t)tn_max(found->reach, reach_of(found, (uint32_t)index));
    found->roles[index] = DNN_ROLE_NONE;
    set_bits(found, found->graph.view->nodes[index], MADE);
  }
}

static tn_status visit(search *found, uint32_t index) {
  const tn_node *node = found->graph.view->nodes[index];
  const uint32_t bits = bits_of(found, node->inputs, node->input_count);
  const dnn_role role = found->roles[index];
  if (role == DNN_ROLE_NONE) {
    // What only a shape is taken from is known before the run, and is no path. A layer's companion
    // is in the region already.
    if (bits && node->output_count > 0 &&
        !tn_value_is_constant(found->graph.view, node->outputs[0]) &&
        !bits_of(found, node->outputs, 1)) {
      set_bits(found, node, DOWNSTREAM);
    }
    return TN_OK;
  }
  if ((bits & DOWNSTREAM) || index > found->reach || found->node_count + COMPANIONS >= MOST_NODES) {
    TN_TRY(close_region(found));
  }
  take(found, (int32_t)index);
  if (role == DNN_ROLE_LAYER) {
    found->layer_count++;
    const dnn_companions with = dnn_companions_of(&found->graph, node);
    take(found, with.unpacking);
    take(found, with.offset);
    take(found, with.cast);
  }
  return TN_OK;
}

static tn_status claim_all(search *found) {
  const uint32_t count = found->graph.view->node_count;
  for (uint32_t index = 0; index < count; index++) {
    found->roles[index] = (uint8_t)role_in_offer(&found->graph, index);
  }
  for (uint32_t index = 0; index < count; index++) {
    TN_TRY(visit(found, index));
  }
  return close_region(found);
}

tn_status dnn_claim_programs(const tn_offer *offer) {
  const tn_graph_view *graph = offer->graph;
  search found = {.offer = offer,
                  .graph = {offer->host, offer->backend_state, graph},
                  .roles = tn_calloc(offer->host, graph->node_count + 1, 1),
                  .marks = tn_calloc(offer->host, graph->value_count + 1, sizeof(mark))};
  const tn_status status = found.roles && found.marks ? claim_all(&found) : tn_out_of_memory(offer);
  tn_free(offer->host, found.roles);
  tn_free(offer->host, found.marks);
  return status;
}
