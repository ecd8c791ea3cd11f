// Copies a graph's nodes, or some of them, into an excerpt.
#ifndef CAPTURE_CUT_H
#define CAPTURE_CUT_H

#include "excerpt.h"

// A graph to copy from, which may be of another runtime than the excerpt. The arrays are by value.
struct source_graph {
  tn_runtime *runtime;
  const tn_graph *graph;
  tn_list *nodes;
  size_t value_count;
  bool *is_constant;  // it is computed from constants alone
  tn_tensor **values; // those that are known, borrowed: at first the constants and the inputs
  bool shifts_inputs; // each input of a cut is to get an offset
  struct arena arena;
};

// `inputs` may be null, as may one that has a preset. Close it after a failure too.
tn_status source_graph_open(struct source_graph *source, tn_runtime *runtime, const tn_graph *graph,
                            tn_tensor *const *inputs);
void source_graph_close(struct source_graph *source);

static inline const tn_graph_node *source_node(const struct source_graph *source, size_t index) {
  return tn_list_at(source->nodes, index);
}

// Adds the nodes that `keeps` marks, or with null all. `map` has the excerpt's value for each of
// the source's, or TN_NO_VALUE: such a one is added from the known values when a node reads it.
tn_status excerpt_add_nodes(struct excerpt *excerpt, const struct source_graph *source,
                            const bool *keeps, tn_value_id *map);

// The same with no map. The values that `is_output` marks become outputs, in ascending order.
tn_status excerpt_add_cut(struct excerpt *excerpt, const struct source_graph *source,
                          const bool *keeps, const bool *is_output);

// A map in which no value has a counterpart yet, or null.
tn_value_id *new_value_map(struct arena *arena, size_t value_count);

#endif
