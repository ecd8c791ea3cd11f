// Builds small ONNX models for tests, as model.onnx in the working directory.
#ifndef TESTS_ONNX_BUILDER_H
#define TESTS_ONNX_BUILDER_H

#include "onnx/scratch.h"

#include <tenon/onnx.h>

// ONNX's numbers for element types.
enum { FLOAT = 1, INT8 = 3, INT64 = 7, STRING = 8, BOOL = 9, FLOAT16 = 10, DOUBLE = 11 };
enum { FLOAT8_E4M3FN = 17, UINT4 = 21, INT4 = 22 };

// Attributes, to be written one after another: A_INT(axis, 1) A_INTS(perm, 1, 0).
#define ATTRIBUTE(name, text) " attribute { name: '" #name "' " text " }"
#define A_INT(name, value) ATTRIBUTE(name, "type: INT i: " #value)
#define A_FLOAT(name, value) ATTRIBUTE(name, "type: FLOAT f: " #value)
#define A_TEXT(name, value) ATTRIBUTE(name, "type: STRING s: '" value "'")
#define A_INTS(name, ...) ATTRIBUTE(name, "type: INTS ints: [" #__VA_ARGS__ "]")
#define A_FLOATS(name, ...) ATTRIBUTE(name, "type: FLOATS floats: [" #__VA_ARGS__ "]")

// Adds to the graph, in Protocol Buffers' text form.
void add_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
// A shape is written as "2 batch 3". Null leaves the rank open.
void add_input(const char *name, int type, const char *shape);
// Shape and values are written with commas.
void add_floats(const char *name, const char *shape, const char *values);
void add_ints(const char *name, const char *shape, const char *values);
// Nodes are written as "sum = Add a b; y z = Split sum", with _ for an omitted name. `fields` go
// into the last one.
void add_nodes(const char *nodes, const char *fields);
// Starts a node, which add_nodes would take. Its bodies follow, and then end_node.
void begin_node(const char *node, const char *fields);
void end_node(void);
// A graph as an attribute. Its inputs and outputs have no types, and are named between spaces.
void begin_body(const char *attribute, const char *inputs);
void end_body(const char *outputs);
// Ends the graph, whose outputs are named between spaces. Further text goes to the model.
void end_graph(const char *outputs);

// Encodes the text so far as a message of that type, and starts afresh.
void save_message(const char *type, const char *path);
// Saves the model, ending the graph first if that is still open, with the output y.
void save_model(int opset);

// Saves a decoder whose query `v` attends to the keys `k` and the values `v` so far. Those have the
// shape [batch, 1, steps, 1].
void save_cached_attention(void);

// Loads model.onnx. The graph lasts until the next load, or leave_model.
tn_status load_model(const tn_onnx_options *options);
void leave_model(void);
extern tn_graph *graph;

// Saves and loads the model, which must succeed.
void make_model(int opset);
// The one output of a run that must succeed.
tn_tensor *run_model(tn_tensor *const *inputs, uint32_t count);
// The ops of the graph's nodes that are not folded, between spaces.
const char *ops_of_model(tn_tensor *const *inputs, uint32_t count);

#define assert_near(tensor, ...)                                                                   \
  check_near(tensor, VALUES(__VA_ARGS__), TN_COUNT(VALUES(__VA_ARGS__)))
void check_near(tn_tensor *tensor, const float *wanted, size_t count);
#define assert_shape(tensor, ...) check_shape(tensor, SHAPE(__VA_ARGS__))
void check_shape(tn_tensor *tensor, uint32_t rank, const int64_t *shape);

#endif
