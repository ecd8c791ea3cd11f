// Graphs: lists of op calls that are planned for their inputs' shapes, and then run.
//
// One thread builds a graph. Its first run or explanation finishes it: from then on it cannot
// change, and any number of contexts may run it at once.
#ifndef TENON_GRAPH_H
#define TENON_GRAPH_H

#include <tenon/common.h>

typedef struct tn_graph tn_graph;

// Names a value of one graph. It is an index, so another graph's may be taken for one of this
// one's.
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

// Makes an empty graph.
// Ownership: the caller releases the graph, before or after the runtime. Threads: any.
TN_API tn_status tn_graph_create(tn_runtime *runtime, tn_graph **out_graph);

// Frees a graph and its plans.
// Ownership: ends the caller's. Threads: any, once no run of it is in progress.
TN_API void tn_graph_release(tn_graph *graph);

// Adds an input. Its preset, if it has one, is frozen.
// Ownership: copies the port, and keeps the preset's storage.
// Threads: the one that builds the graph.
TN_API tn_status tn_graph_add_input(tn_graph *graph, const tn_graph_port *port,
                                    tn_value_id *out_value);

// Freezes a tensor, and adds it as a value.
// Ownership: keeps the tensor's storage; the reference stays the caller's.
// Threads: the one that builds the graph.
TN_API tn_status tn_graph_add_constant(tn_graph *graph, tn_tensor *tensor, tn_value_id *out_value);

// Adds a call. `name` is for messages, and may be null. An absent input is TN_NO_VALUE. The node is
// checked against its op's schema when the graph is planned, so the op need not exist yet.
// Ownership: copies its arguments. Threads: the one that builds the graph.
TN_API tn_status tn_graph_add_node(tn_graph *graph, const char *op, const char *name,
                                   const tn_value_id *inputs, uint32_t input_count,
                                   const tn_attr *attrs, uint32_t attr_count,
                                   tn_value_id *out_values, uint32_t output_count);

// Makes a value an output. The port's type and shape only describe it: they are not enforced.
// Ownership: copies the port. Threads: the one that builds the graph.
TN_API tn_status tn_graph_add_output(tn_graph *graph, const tn_graph_port *port, tn_value_id value);

// The number of inputs; 0 for null.
// Ownership: keeps nothing. Threads: any, while none changes the graph.
TN_API uint32_t tn_graph_input_count(const tn_graph *graph);

// The number of outputs; 0 for null.
// Ownership: keeps nothing. Threads: any, while none changes the graph.
TN_API uint32_t tn_graph_output_count(const tn_graph *graph);

// An input's port; null past the end.
// Ownership: borrowed, until the graph changes or is released.
// Threads: any, while none changes the graph.
TN_API const tn_graph_port *tn_graph_input(const tn_graph *graph, uint32_t index);

// An output's port; null past the end.
// Ownership: borrowed, until the graph changes or is released.
// Threads: any, while none changes the graph.
TN_API const tn_graph_port *tn_graph_output(const tn_graph *graph, uint32_t index);

// Runs the graph on the context's backend, with a slot for each of its inputs and outputs. An input
// with a preset may be null. A new output is dense, and shares no memory.
// Ownership: as in call.h. Threads: the context's; several contexts may run one graph at once.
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
// Ownership: the caller releases the list. Threads: as tn_graph_run.
TN_API tn_status tn_graph_explain(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                                  uint32_t input_count, tn_list **out_list);

// Writes that plan as a Graphviz picture, coloured by backend.
// Ownership: the graph keeps the plan. Threads: as tn_graph_run.
TN_API tn_status tn_graph_draw(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                               uint32_t input_count, const char *path);

#endif
