// Graphs: lists of op calls that are planned for their inputs' shapes, and then run.
//
// One thread builds a graph. Its first run or explanation finishes it: from then on it cannot
// change, and any number of contexts may run it at once.
#ifndef TENON_GRAPH_H
#define TENON_GRAPH_H

#include <tenon/common.h>

typedef struct tn_graph tn_graph;

// Names a value of one graph.
typedef int32_t tn_value_id;
enum { TN_NO_VALUE = -1, TN_ANY_RANK = -1 };

// An input or an output of a graph.
typedef struct tn_graph_port {
  uint32_t size;
  uint32_t flags; // none yet
  const char *name;
  tn_dtype dtype;       // 0 for any
  int32_t rank;         // or TN_ANY_RANK
  const int64_t *shape; // -1 for a size that is chosen at run time
  // Optional, as is each entry: names for such sizes, for messages and tools.
  const char *const *size_names;
  tn_tensor *preset; // optional, for an input: a constant that stands in when it is not given
} tn_graph_port;

TN_API tn_status tn_graph_create(tn_runtime *runtime, tn_graph **out_graph);
// No run of it may be in progress.
TN_API void tn_graph_release(tn_graph *graph);

// These copy their arguments. A constant or a preset is frozen, and the graph keeps its storage.
TN_API tn_status tn_graph_add_input(tn_graph *graph, const tn_graph_port *port,
                                    tn_value_id *out_value);
TN_API tn_status tn_graph_add_constant(tn_graph *graph, tn_tensor *tensor, tn_value_id *out_value);
// `name` is for messages, and may be null. An absent input is TN_NO_VALUE. The node is checked
// against its op's schema when the graph is planned, so the op need not exist yet.
TN_API tn_status tn_graph_add_node(tn_graph *graph, const char *op, const char *name,
                                   const tn_value_id *inputs, uint32_t input_count,
                                   const tn_attr *attrs, uint32_t attr_count,
                                   tn_value_id *out_values, uint32_t output_count);
// The port's type and shape only describe the output: they are not enforced.
TN_API tn_status tn_graph_add_output(tn_graph *graph, const tn_graph_port *port, tn_value_id value);

// A port is valid until the graph changes or is released; null past the end.
TN_API uint32_t tn_graph_input_count(const tn_graph *graph);
TN_API uint32_t tn_graph_output_count(const tn_graph *graph);
TN_API const tn_graph_port *tn_graph_input(const tn_graph *graph, uint32_t index);
TN_API const tn_graph_port *tn_graph_output(const tn_graph *graph, uint32_t index);

// Runs the graph on the context's backend, with a slot for each of its inputs and outputs. An input
// with a preset may be null. Outputs are as in call.h, and a new one is dense and shares no memory.
TN_API tn_status tn_graph_run(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                              uint32_t input_count, tn_tensor **outputs, uint32_t output_count);

enum {
  TN_PLACED_KERNEL = 1,  // runs as a kernel
  TN_PLACED_REGION = 2,  // runs as part of a region that the backend claimed
  TN_PLACED_VIEW = 3,    // needs no kernel
  TN_PLACED_FOLDED = 4,  // was computed while planning
  TN_PLACED_UNUSED = 5,  // no output depends on it
  TN_PLACED_DYNAMIC = 6, // its shapes depend on data, so each run chooses its kernel
};

// Where a node runs, and why. A string that does not apply is empty.
typedef struct tn_node_info {
  uint32_t size;
  uint32_t placement;
  const char *name;
  const char *op;
  const char *backend; // of a dynamic node: the first that has a kernel for its op
  const char *plugin;
  const char *kernel;
  const char *implementation;
  const char *reason;  // why the kernels that come before it were passed by
  const char *outputs; // their types and shapes, as text
  int32_t region;      // nodes of one region share this number; otherwise -1
  uint32_t flags;      // TN_CANDIDATE_INHERITED or TN_CANDIDATE_FALLBACK
} tn_node_info;

// Plans the graph for these inputs, and lists a tn_node_info for each node, in the order added.
TN_API tn_status tn_graph_explain(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                                  uint32_t input_count, tn_list **out_list);

// Writes that plan as a Graphviz picture, coloured by backend.
TN_API tn_status tn_graph_draw(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                               uint32_t input_count, const char *path);

#endif
