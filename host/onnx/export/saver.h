// A graph on its way to ONNX. It is surveyed first, and then encoded as messages.
#ifndef ONNX_EXPORT_SAVER_H
#define ONNX_EXPORT_SAVER_H

#include "base/map.h"
#include "export/message.h"
#include "files/notes.h"
#include "files/types.h"

#include <string.h>
#include <tenon/graph.h>

typedef struct saved_graph saved_graph;

// A value of the file. A body's captured input is the very value outside, and all constants that
// show the same memory in the same way are one, which the main graph holds.
typedef struct saved_value {
  const char *name;               // null until it needs one
  const saved_graph *computed_in; // null for an input or a constant
  tn_tensor *tensor;              // a constant's or a preset's
  bool is_input;                  // of the main graph
  bool is_output;                 // an input that the main graph gives back under its own name
  // What is known: the type may be 0, and the rank TN_ANY_RANK.
  tn_dtype dtype;
  int32_t rank;
  const int64_t *shape;
  bool has_fixed_shape; // in every run; otherwise its sizes are open, or stand-ins
  // Of 4-bit values: the one whose rows they have, if that is another, and how those are read.
  struct saved_value *rows_of;
  bool is_read_as_odd;
  bool is_read_as_even;
} saved_value;

typedef struct saved_node {
  const tn_graph_node *def;
  const saved_graph *graph;
  saved_graph *bodies[2];
} saved_node;

// The main graph, or one use of a body.
struct saved_graph {
  const tn_graph *source;
  const saved_node *owner; // of a body
  tn_list *list;           // holds the nodes' definitions
  saved_node *nodes;
  size_t node_count;
  saved_value **values; // by id; null for a constant that nothing reads
  size_t value_count;
  saved_graph *next; // in the saver's list
};

// It all lives in the arena. ONNX has one space of names for the values of a model and all its
// bodies, and ONNX Runtime one for nodes.
typedef struct saver {
  struct arena *arena;
  tn_context *context;
  saved_graph *graphs; // all of them, the newest first
  name_map constants;
  saved_value **initialisers; // constants and presets
  size_t initialiser_count;
  size_t initialiser_capacity;
  name_map value_names;
  name_map node_names;
  size_t made_up_names;
  int64_t opset;
  name_map seen_domains;
  const char **domains; // other than the standard one
  size_t domain_count;
  size_t domain_capacity;
  Onnx__NodeProto **hamming_windows;
  size_t hamming_count;
  size_t hamming_capacity;
} saver;

// Null if it is absent.
static inline saved_value *saved_input(const saved_node *node, uint32_t index) {
  if (index >= node->def->input_count || node->def->inputs[index] == TN_NO_VALUE) {
    return NULL;
  }
  return node->graph->values[node->def->inputs[index]];
}

static inline saved_value *saved_output(const saved_node *node, uint32_t index) {
  return node->graph->values[node->def->first_output + (tn_value_id)index];
}

// The inputs of a node, and of a graph, without the captures.
static inline uint32_t saved_own_count(const saved_node *node) {
  return node->def->input_count - (node->def->control ? node->def->control->capture_count : 0);
}

static inline uint32_t saved_port_count(const saved_graph *graph) {
  const uint32_t captures = graph->owner ? graph->owner->def->control->capture_count : 0;
  return tn_graph_input_count(graph->source) - captures;
}

static inline bool saved_is(const saved_node *node, const char *op) {
  return !node->def->control && strcmp(node->def->op, op) == 0;
}

static inline const tn_attr *saved_attr(const saved_node *node, const char *name) {
  for (uint32_t i = 0; i < node->def->attr_count; i++) {
    const tn_attr *attr = TN_ARRAY_AT(tn_attr, node->def->attrs, i);
    if (strcmp(attr->name, name) == 0) {
      return attr;
    }
  }
  return NULL;
}

// survey.c: finds the values of a graph and its bodies. Call survey_end even after a failure.
tn_status survey_graph(saver *s, const tn_graph *source, saved_graph **out_graph);
void survey_end(saver *s);

// infer.c: describes the values that nodes compute, as far as the runtime can tell.
tn_status infer_values(saver *s, saved_graph *graph);

// pairs.c: notes how a node reads 4-bit values. The others may be asked once all are noted.
void pairs_note(const saved_node *node);
// Whether ONNX's op, on values, does what the node does on pairs.
bool pairs_suit_onnx(const saved_node *node);
typedef enum row_parity { ROWS_UNKNOWN, ROWS_EVEN, ROWS_ODD } row_parity;
// That of the rows which the file gives a 4-bit value.
row_parity pairs_parity(const saved_value *value);
// Where the op takes the length of a row, or else 0.
uint32_t pairs_length_slot(const saved_node *node);

// names.c: takes a name that is still free in `taken`: `wanted` if it can be, or else one like it,
// or like `otherwise`.
const char *name_take(saver *s, name_map *taken, const char *wanted, const char *otherwise);
const char *name_of_value(saver *s, saved_value *value);

// domains.c: sets the node's domain and type, and has the model import what they need.
tn_status choose_domain(saver *s, const saved_node *node, Onnx__NodeProto *proto);
// Once all nodes are there, and so the opset is known.
void suit_opset(const saver *s);

// attributes.c: these append to a node. When memory runs out they do nothing, and the arena fails.
tn_status put_attribute(saver *s, Onnx__NodeProto *proto, const tn_attr *attr);
void put_int(saver *s, Onnx__NodeProto *proto, const char *name, int64_t number);
void put_ints(saver *s, Onnx__NodeProto *proto, const char *name, const int64_t *list,
              size_t count);
void put_string(saver *s, Onnx__NodeProto *proto, const char *name, const char *text);
void put_graph(saver *s, Onnx__NodeProto *proto, const char *name, Onnx__GraphProto *graph);

// nodes.c: these append to a graph. The second has ONNX make `output` of `input`, by Identity or
// else by a Cast to `dtype`, where Tenon needs no node.
tn_status encode_node(saver *s, const saved_node *node, Onnx__GraphProto *into);
tn_status encode_helper(saver *s, const char *input, const char *output, tn_dtype dtype,
                        Onnx__GraphProto *into);

// graph.c: all but the initialisers.
tn_status encode_graph(saver *s, const saved_graph *graph, Onnx__GraphProto **out_proto);

#endif
