// Inputs that a run pads to their presets' length: TN_GRAPH_PORT_PADDED.
#ifndef GRAPH_PAD_H
#define GRAPH_PAD_H

#include "graph/graph.h"

struct padded {
  tn_tensor *const *given;
  tn_tensor **inputs; // the given ones, with new tensors in the place of some
  uint32_t count;
  struct storage *memory; // of `inputs`; null if they are the given array
};

// What does not suit its port is left for the planner to refuse. Release it after a failure too.
tn_status pad_inputs(tn_context *context, const tn_graph *graph, tn_tensor *const *inputs,
                     uint32_t count, struct padded *out_padded);
void padded_release(const struct padded *padded);

#endif
