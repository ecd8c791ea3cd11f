// A model on its way from ONNX to a graph: nodes and values that the passes may edit.
#ifndef ONNX_IMPORT_MODEL_H
#define ONNX_IMPORT_MODEL_H

#include "base/map.h"
#include "files/stored.h"

#include <assert.h>
#include <string.h>

enum { UNKNOWN = -1 };
enum { MAX_ENTRIES = TN_MAX_RANK };
#define OPEN_ENTRY INT64_MIN

typedef struct model_node model_node;
typedef struct model_graph model_graph;

typedef struct model_value {
  const char *name;
  model_graph *graph; // only its nodes may read it
  model_node *producer;
  struct model_value *capture; // what stands for it in the last body that read it
  struct model_value *same_as; // a constant, or a helper's input, that stands in for it
  // Its values, if it is a constant or a preset. They are read when first needed.
  const Onnx__TensorProto *stored;
  const Onnx__SparseTensorProto *sparse;
  tn_tensor *tensor;
  bool is_initialiser;
  bool is_input;
  size_t uses;    // of a node's output: by live nodes, and as an output of the model
  tn_value_id id; // in the graph, once it is there
  // What holds for every run. The type is 0, and the others UNKNOWN, where that is not known.
  tn_dtype dtype;
  int64_t rank;
  int64_t count;          // of its elements
  const int64_t *sizes;   // by axis; null if none is known
  const int64_t *entries; // of a short list of integers; null if none is known, or OPEN_ENTRY
  struct model_sequence *sequence; // if it is a sequence or an optional, and so no tensor
  uint32_t mark;                   // for any pass to use
  // The length of a 4-bit value's rows: that of `unpacked`, which has the same shape, or else this.
  struct model_value *unpacked;
  int64_t row_length;
} model_value;

// What If, Loop and Scan have besides a node. Its last inputs are what the bodies read from
// outside.
typedef struct model_control {
  tn_control def; // without the bodies
  model_graph *bodies[2];
  uint32_t body_count;
  model_value **captures; // for each of those last inputs, the value in one of the bodies
  size_t capture_capacity;
  size_t input_capacity; // of the node
} model_control;

struct model_node {
  const char *op; // with its domain, if it has one
  const char *name;
  int64_t opset;        // of the standard ops, where the node was written
  model_value **inputs; // null for an absent one
  model_value **outputs;
  tn_attr *attrs;
  model_control *control; // null for a call
  uint32_t input_count;
  uint32_t output_count;
  uint32_t attr_count;
  size_t writes_so_far; // nodes up to this one that may write an input in place
  bool is_dead;         // a rewrite has replaced it
  bool is_verbatim;     // Tenon wrote it, so it is neither respelled nor rewritten
  bool is_helper;       // Tenon wrote it for other readers, and its output is its input
  // For sorting.
  enum { UNVISITED, VISITING, VISITED } visit;
  uint32_t next_input;
  model_node *waiting;
};

typedef struct model_port {
  tn_graph_port port;
  model_value *value;
  size_t tie; // of a variable's input: 1 more than the index of its output
} model_port;

// The main graph, or a body.
struct model_graph {
  model_node **nodes;
  size_t node_count;
  size_t node_capacity;
  model_port *inputs; // without the captures
  model_port *outputs;
  size_t input_count;
  size_t output_count;
  model_graph *next; // in the model's list
  model_node *owner; // of a body
  // While a body is decoded: the graph of its owner, and the number of graphs around it.
  model_graph *parent;
  int depth;
};

typedef struct name_list {
  name_map seen;
  const char **items;
  size_t count;
  size_t capacity;
} name_list;

// A model between the file and the graph. It all lives in the reader's arena and scope.
//
// A value is defined once: by a producer, by its data, or as an input. After order_nodes, a graph
// has only live nodes, each after the producers of its inputs, and every `uses` is right. A pass
// that adds or kills nodes is followed by order_nodes again.
//
// The functions that build values can be chained like expressions. When memory runs out they give
// null or change nothing, they accept such a null in turn, and model_status fails from then on. So
// a pass calls model_status after it has edited a node, before it relies on the result.
typedef struct model {
  struct arena *arena;
  onnx_reader *reader;
  model_graph main;   // heads the list of all graphs
  model_graph *graph; // the one that is being edited, which gets all new nodes and values
  model_graph *last_graph;
  size_t node_count; // of all graphs, as is the next
  size_t capture_count;
  name_map schemas; // of the runtime's ops, by name
  name_map loaded;  // tensors, by where their message ends in the file
  bool has_unreadable_constant;
  name_list missing_ops;
  name_list refusals;
} model;

// A list, as two arguments: model_add(m, parent, "Add", OF(a, b)).
#define OF(...) ((model_value *[]){__VA_ARGS__}), COUNT(((model_value *[]){__VA_ARGS__}))
#define INTS(...) ((const int64_t[]){__VA_ARGS__}), COUNT(((const int64_t[]){__VA_ARGS__}))

model_value *model_new_value(model *m, const char *name);
// Gives a control node its next body, which is empty.
model_graph *model_new_body(model *m, model_node *owner);
void model_append(model *m, model_node *node);
// Fails if memory has run out, or if it has too many nodes or captures.
tn_status model_status(const model *m);

// Constants: a scalar or a list of any type, and a list of int64.
model_value *model_scalar(model *m, tn_dtype dtype, const void *data);
model_value *model_list(model *m, tn_dtype dtype, const void *data, size_t count);
model_value *model_ints(model *m, const int64_t *ints, size_t count);

// Adds a node that helps `parent`, and returns its one output.
model_value *model_add(model *m, const model_node *parent, const char *op,
                       model_value *const *inputs, size_t input_count);
// Gives a node another op and other inputs, and no attributes. Its outputs stay.
void model_replace(model *m, model_node *node, const char *op, model_value *const *inputs,
                   size_t input_count);

// Gives a value the `stored`, `sparse` or `tensor` of `data`, unless it is defined already.
tn_status value_define(model_value *value, const model_value *data);
bool value_has_data(const model_value *value);
// A preset is not constant. Null is allowed.
bool value_is_constant(const model_value *value);
// weights.c: reads the values of one that has data into its `tensor`, or gets the caller's.
tn_status value_load(model *m, model_value *value);
// weights.c: the values of a small constant of that type, or else null, with the count left alone.
const void *value_peek(model *m, model_value *value, tn_dtype dtype, int64_t *out_count);

static inline bool node_is(const model_node *node, const char *op) {
  return node && strcmp(node->op, op) == 0;
}

// `ops` has each name between spaces.
bool node_is_any(const model_node *node, const char *ops);

// Null if it is absent.
static inline model_value *node_input(const model_node *node, uint32_t index) {
  return index < node->input_count ? node->inputs[index] : NULL;
}

// The inputs of a control node, without its captures.
static inline uint32_t node_own_count(const model_node *node) {
  return node->input_count - node->control->def.capture_count;
}

void node_set_input(model *m, model_node *node, uint32_t index, model_value *value);
// Puts the node's op and name before the last error, unless `status` is TN_OK.
tn_status node_blame(const model_node *node, tn_status status);

// An attribute of another type counts as absent, and so is left for the schema to refuse.
const tn_attr *node_attr(const model_node *node, const char *name, uint32_t type);
int64_t node_int(const model_node *node, const char *name, int64_t otherwise);
// Removes the attribute. Its copy has the type 0 if it was absent.
tn_attr node_take_attr(model_node *node, const char *name, uint32_t type);
void node_set_attr(model *m, model_node *node, tn_attr attr);
// Sets an attribute of the node that yields `value`, and returns `value`.
model_value *with_attr(model *m, model_value *value, tn_attr attr);

// Nodes that take an attribute. The last gives the sizes of the axes from `first` up to `end`.
model_value *model_cast(model *m, const model_node *parent, model_value *value, tn_dtype dtype);
model_value *model_along(model *m, const model_node *parent, const char *op, int64_t axis,
                         model_value *const *inputs, size_t input_count);
model_value *model_shape(model *m, const model_node *parent, model_value *value, int64_t first,
                         int64_t end);
// Gives the node that yields `first` that many outputs, and returns them.
model_value **model_outputs(model *m, model_value *first, size_t count);

// scope.c: what stands for a value of its owner's graph in a body.
model_value *model_capture(model *m, model_graph *body, model_value *outer);

#endif
