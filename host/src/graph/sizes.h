// Inputs whose values a plan is made for: TN_GRAPH_PORT_SIZES.
#ifndef GRAPH_SIZES_H
#define GRAPH_SIZES_H

#include "graph/graph.h"

// A run's inputs, with a frozen copy in host memory in the place of each that holds sizes.
struct sizes {
  tn_tensor **inputs;
  bool *is_copy;
  size_t count;
  struct storage *memory; // of both arrays
};

// The inputs have been checked. Release it after a failure too.
tn_status sizes_take(tn_context *context, const tn_graph *graph, tn_tensor *const *inputs,
                     struct sizes *out_sizes);
void sizes_release(const struct sizes *sizes);

#endif
