// Reads the graph that a claim hook is offered, and the regions that it has claimed.
#ifndef TENON_SDK_GRAPH_H
#define TENON_SDK_GRAPH_H

#include <string.h>
#include <tenon/abi.h>

// Whether the node's op is one of `ops`, which are separated by '|'.
static inline int tn_node_is(const tn_node *node, const char *ops) {
  const size_t length = strlen(node->op);
  for (const char *at = ops;; at++) {
    if (strncmp(at, node->op, length) == 0 && (at[length] == '|' || at[length] == '\0')) {
      return 1;
    }
    at = strchr(at, '|');
    if (!at) {
      return 0;
    }
  }
}

// The value in one of a node's input slots, or -1 if that is absent.
static inline int32_t tn_node_input(const tn_node *node, uint32_t slot) {
  return slot < node->input_count ? node->inputs[slot] : -1;
}

// A value's type and shape; null if it is absent, or they are not known before the run.
static inline const tn_view *tn_value_view(const tn_graph_view *graph, int32_t value) {
  return value < 0 ? NULL : graph->values[value]->view;
}

// The node that makes a value; null for an absent value, a constant or an input of the graph.
static inline const tn_node *tn_value_producer(const tn_graph_view *graph, int32_t value) {
  const int32_t producer = value < 0 ? -1 : graph->values[value]->producer;
  return producer < 0 ? NULL : graph->nodes[producer];
}

// Whether a value is constant, or will be by `prepare`.
static inline int tn_value_is_constant(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return view &&
         ((view->flags & TN_VIEW_CONSTANT) || (graph->values[value]->flags & TN_VALUE_FOLDABLE));
}

// The index of the one node that reads a value, once; -1 if anything else reads it too.
static inline int32_t tn_value_sole_user(const tn_graph_view *graph, int32_t value) {
  const tn_value *found = graph->values[value];
  return found->user_count == 1 && !(found->flags & TN_VALUE_OUTPUT) ? (int32_t)found->users[0]
                                                                     : -1;
}

// Which of a region's inputs, or outputs, a value is; -1 if it is none.
static inline int32_t tn_find_value(const int32_t *values, uint32_t count, int32_t value) {
  for (uint32_t i = 0; i < count; i++) {
    if (values[i] == value) {
      return (int32_t)i;
    }
  }
  return -1;
}

// Which of a region's nodes has that index in the graph; -1 if none has.
static inline int32_t tn_region_find_node(const tn_region *region, uint32_t node) {
  uint32_t low = 0;
  for (uint32_t high = region->node_count; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    if (region->nodes[middle] < node) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < region->node_count && region->nodes[low] == node ? (int32_t)low : -1;
}

#endif
