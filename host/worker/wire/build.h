// Makes a graph of what came over the wire. Only a worker does this: it trusts its application.
#ifndef WIRE_BUILD_H
#define WIRE_BUILD_H

#include "graphs.h"

// Makes a tensor in the open scope.
typedef tn_status tensor_maker(void *data, const struct wire_tensor *tensor,
                               tn_tensor **out_tensor);

struct graph_builder {
  tn_context *context; // with an open scope
  struct arena *arena;
  tensor_maker *make; // for constants and presets
  void *data;
};

// The caller releases the graph, after a failure too.
tn_status build_graph(const struct graph_builder *builder, const struct wire_graph *described,
                      tn_graph **out_graph);

// A tensor with its own copy of the run of bytes, or with null of zeros. It is the open scope's.
tn_status copy_tensor(tn_context *context, const struct wire_tensor *tensor, const void *run,
                      tn_tensor **out_tensor);
// The same over a tensor of one axis that has the run.
tn_status view_of_run(tn_context *context, const struct wire_tensor *tensor, tn_tensor *run,
                      tn_tensor **out_tensor);

#endif
