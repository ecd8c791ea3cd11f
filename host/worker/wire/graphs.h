// Graphs on the wire. An ONNX file would not do: the importer rewrites what it reads, and a worker
// must plan the very nodes that the application has.
#ifndef WIRE_GRAPHS_H
#define WIRE_GRAPHS_H

#include "values.h"

#include <tenon/graph.h>

// A value that no node computes: an input, or else a constant.
struct wire_source {
  tn_value_id value;
  uint32_t is_input;
  uint32_t flags; // of the port, and so is the rest
  tn_dtype dtype;
  int32_t tie;
  const char *name;
};

struct wire_node {
  const char *op, *name;
  const tn_value_id *inputs;
  const tn_attr *attrs;
  uint32_t input_count, attr_count, output_count;
  tn_value_id first_output;
  tn_control control; // its kind is 0 for a call, and its bodies are those below
  uint32_t axis_count;
  struct wire_graph *body, *else_body;
};

// Values keep the sender's numbers, which may have gaps. Reading checks that each is below
// `value_count`, but not that it has been computed by the time that it is read.
struct wire_graph {
  struct wire_tensors tensors; // for each source: its values, or an input's preset or layout
  struct wire_source *sources;
  struct wire_node *nodes;
  tn_value_id *outputs;
  uint32_t source_count, node_count, output_count, value_count;
};

// All but its tensors.
void wire_structure(struct wire *wire, struct wire_graph *graph);
void wire_graph(struct wire *wire, struct wire_graph *graph);

// Says where the values of a graph's constant or preset will be found.
typedef tn_status tensor_sender(void *data, tn_tensor *tensor, struct wire_tensor *out_tensor);

// The result is in the arena.
tn_status wire_graph_of(struct arena *arena, const tn_graph *graph, tensor_sender *send, void *data,
                        struct wire_graph *out_graph);

#endif
