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

// Flags of an input, since 1.1.
enum {
  // It has a preset. Its last axis may be shorter than the preset's, and a run pads it in front
  // with the preset's first element. So its length is no reason for a new plan.
  TN_GRAPH_PORT_PADDED = 1 << 0,
  // Shapes follow from its values, so a plan is made for those, as it is for shapes. With more than
  // 64 elements it is an ordinary input.
  TN_GRAPH_PORT_SIZES = 1 << 1
};

// An input or an output of a graph.
typedef struct tn_graph_port {
  uint32_t size;
  uint32_t flags;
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

// Frees a graph and its plans, once it is no body and has no variables.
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

enum {
  // Inputs: a bool. Bodies: one for true and one for false, which give the outputs.
  TN_CONTROL_IF = 1,
  // Inputs: the most turns (int64) and a bool to go on, both optional, then the carried values. The
  // body takes the turn's number, that bool and the carried values. It gives the bool, the carried
  // values, and items. Outputs: the last carried values, and each item's stack.
  TN_CONTROL_LOOP = 2,
  // Inputs: the carried values, then `scanned_count` tensors. The body takes the carried values and
  // a slice of each tensor. It gives the carried values, and items. Outputs are as for a loop.
  TN_CONTROL_SCAN = 3
};

// A node that runs other graphs, its bodies. A carried value may change its shape from turn to
// turn, and the branches may give different ones. Since 1.1.
typedef struct tn_control {
  uint32_t size;
  uint32_t kind;
  tn_graph *body;
  tn_graph *else_body;
  // How many of the node's last inputs are only handed on, as the last inputs of each body.
  uint32_t capture_count;
  uint32_t scanned_count;
  // Optional, for a scan. For each scanned tensor and then each stack: the axis, which is otherwise
  // the first and may count from the end; and 1 to go along it backwards.
  const int64_t *axes;
  const int64_t *directions;
} tn_control;

// Adds a branch or a loop. Its bodies are finished by this, and may not write their inputs. They
// nest at most 32 deep. Since 1.1.
// Ownership: copies its arguments, and keeps the bodies; the references stay the caller's.
// Threads: the one that builds the graph.
TN_API tn_status tn_graph_add_control(tn_graph *graph, const tn_control *control, const char *name,
                                      const tn_value_id *inputs, uint32_t input_count,
                                      tn_value_id *out_values, uint32_t output_count);

// Makes a value an output. The port's type and shape only describe it: they are not enforced.
// Ownership: copies the port. Threads: the one that builds the graph.
TN_API tn_status tn_graph_add_output(tn_graph *graph, const tn_graph_port *port, tn_value_id value);

// Makes a graph that gives only the outputs with these indices, and so computes only what they
// need. It takes the same inputs, shares the constants, and has no ties. Since 1.1. Ownership: the
// caller releases the new graph. Threads: any, while none changes the graph.
TN_API tn_status tn_graph_select(const tn_graph *graph, const uint32_t *outputs, uint32_t count,
                                 tn_graph **out_graph);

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

// The value of an input; TN_NO_VALUE past the end. Since 1.1.
// Ownership: keeps nothing. Threads: any, while none changes the graph.
TN_API tn_value_id tn_graph_input_value(const tn_graph *graph, uint32_t index);

// The same for an output. Since 1.1.
// Ownership: keeps nothing. Threads: any, while none changes the graph.
TN_API tn_value_id tn_graph_output_value(const tn_graph *graph, uint32_t index);

// A node, as it was added. Its outputs are consecutive values. Since 1.1.
typedef struct tn_graph_node {
  uint32_t size;
  uint32_t flags; // none yet
  const char *op; // of a control node, the name of its kind
  const char *name;
  const tn_value_id *inputs;
  const tn_attr *attrs;      // index them with TN_ARRAY_AT
  const tn_control *control; // null for a call
  uint32_t input_count;
  uint32_t attr_count;
  tn_value_id first_output;
  uint32_t output_count;
} tn_graph_node;

// tn_graph_node items, in the order added. Since 1.1.
// Ownership: the caller releases the list. Bodies are borrowed, until the graph is released.
// Threads: any, while none changes the graph.
TN_API tn_status tn_graph_list_nodes(const tn_graph *graph, tn_list **out_list);

// The tensor behind a constant; null for any other value. Since 1.1.
// Ownership: borrowed, until the graph is released. Threads: any, while none changes the graph.
TN_API tn_tensor *tn_graph_constant(const tn_graph *graph, tn_value_id value);

// An op's decomposition for this call, as a graph with an input for each tensor that is given. It
// fails with TN_UNSUPPORTED if there is none. Since 1.1.
// Ownership: the caller releases the graph. Threads: the context's.
TN_API tn_status tn_graph_from_decomposition(tn_context *context, const char *op,
                                             tn_tensor *const *inputs, uint32_t input_count,
                                             const tn_attr *attrs, uint32_t attr_count,
                                             uint32_t output_count, tn_graph **out_graph);

// Runs the graph on the context's backend, with a slot for each of its inputs and outputs. An input
// with a preset may be null. A new output is dense, and shares no memory.
// Ownership: as in call.h. Threads: the context's; several contexts may run one graph at once.
TN_API tn_status tn_graph_run(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                              uint32_t input_count, tn_tensor **outputs, uint32_t output_count);

// Plans the graph for these inputs, and lists a tn_view for each output: its type and shape, or the
// type 0 if only the run can tell. With those, a caller can supply the outputs. Since 1.1.
// Ownership: the caller releases the list. Threads: as tn_graph_run.
TN_API tn_status tn_graph_plan(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                               uint32_t input_count, tn_list **out_list);

enum {
  TN_PLACED_KERNEL = 1,  // runs as a kernel
  TN_PLACED_REGION = 2,  // runs as part of a region that the backend claimed
  TN_PLACED_VIEW = 3,    // needs no kernel
  TN_PLACED_FOLDED = 4,  // was computed while planning
  TN_PLACED_UNUSED = 5,  // no output depends on it
  TN_PLACED_DYNAMIC = 6, // its shapes depend on data, so each run chooses its kernel
  // Since 1.1.
  TN_PLACED_DECOMPOSED = 7, // runs as other ops, which tn_graph_explain_pieces lists
  TN_PLACED_CONTROL = 8,    // runs its bodies
  TN_PLACED_NOWHERE = 9,    // from tn_graph_advise alone: no kernel takes it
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
  // Since 1.1.
  uint32_t node;  // its index in the graph; of a piece, that of the node which it is part of
  uint32_t depth; // of a piece: how many decompositions or bodies lie around it
  // The dense copies that each run makes of its strided inputs, and of its outputs for the caller.
  // Of a graph with variables, also those that a run with them makes of them.
  const char *copies;
  uint64_t copied_bytes;
} tn_node_info;

// Plans the graph for these inputs, and lists a tn_node_info for each node, in the order added.
// Ownership: the caller releases the list. Threads: as tn_graph_run.
TN_API tn_status tn_graph_explain(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                                  uint32_t input_count, tn_list **out_list);

// The same for what runs in place of nodes: their pieces, other spellings, conversions and bodies.
// Since 1.1.
// Ownership: the caller releases the list. Threads: as tn_graph_run.
TN_API tn_status tn_graph_explain_pieces(tn_context *context, tn_graph *graph,
                                         tn_tensor *const *inputs, uint32_t input_count,
                                         tn_list **out_list);

// These two need no tensors, only each input's `dtype`, `rank` and `shape`. For a null one they
// take its preset, or else what its port declares, with `stand_in` for the sizes that are open.
// With a count of 0, all are null.

// Lists a tn_view for each value: its type and shape, or the type 0 if only a run can tell. It
// prepares nothing, and computes only what shapes depend on. Since 1.1.
// Ownership: the caller releases the list. Threads: as tn_graph_run.
TN_API tn_status tn_graph_infer(tn_context *context, tn_graph *graph, const tn_view *const *inputs,
                                uint32_t input_count, int64_t stand_in, tn_list **out_list);

// As tn_graph_explain, but it keeps no plan, and goes on past a node that no kernel takes. Other
// sizes may be placed otherwise. Since 1.1.
// Ownership: the caller releases the list. Threads: as tn_graph_run.
TN_API tn_status tn_graph_advise(tn_context *context, tn_graph *graph, const tn_view *const *inputs,
                                 uint32_t input_count, int64_t stand_in, tn_list **out_list);

// Writes the plan for these inputs as a Graphviz picture, coloured by backend.
// Ownership: the graph keeps the plan. Threads: as tn_graph_run.
TN_API tn_status tn_graph_draw(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                               uint32_t input_count, const char *path);

#endif
