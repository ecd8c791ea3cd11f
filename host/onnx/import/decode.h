// What the files that decode a model share.
#ifndef ONNX_IMPORT_DECODE_H
#define ONNX_IMPORT_DECODE_H

#include "import/passes.h"

typedef struct decoder decoder;

// The names of the main graph, of a body, or of one call of a function. A function sees no name
// from outside, but its nodes and values belong to the graph of its call.
typedef struct scope {
  name_map values;
  model_graph *graph;
  struct scope *outer; // of a body: where it was written
  // Within a function: a scoped_attribute for each of the call's, and the defaults of the others.
  name_map *arguments;
  int64_t opset;
} scope;

// A graph that a function gets as an attribute means the names of the place where it was written.
typedef struct scoped_attribute {
  const Onnx__AttributeProto *proto;
  scope *written_in;
} scoped_attribute;

// scope.c: the scope of the body that is being edited.
scope scope_of_body(model *m, scope *outer, const Onnx__GraphProto *proto);
// The scope's own value of that name. The first mention makes it.
model_value *scope_declare(model *m, scope *in, const char *name);
// What a name means to a reader, as a value of the graph that is being edited.
model_value *scope_read(model *m, scope *in, const char *name);
// Its `proto` is null if it refers to an attribute that the function's call does not have.
scoped_attribute scope_resolve(scope *in, const Onnx__AttributeProto *proto);

// decode.c: gives a control node its next body, to which it hands so many inputs.
tn_status decode_body(decoder *d, model_node *owner, scoped_attribute attribute,
                      size_t given_count);

// ports.c: the graph's initialisers and inputs; and, once its nodes are decoded, its outputs.
tn_status decode_inputs(model *m, scope *in, const Onnx__GraphProto *proto, size_t given_count);
tn_status decode_outputs(model *m, scope *in, const Onnx__GraphProto *proto);

// attributes.c: adds one attribute to a node that has room for it.
tn_status decode_attribute(model *m, model_node *node, const char *name,
                           const Onnx__AttributeProto *proto);
// attributes.c: defines the output of a Constant node from its attribute.
tn_status decode_constant(model *m, model_node *node, const char *name,
                          const Onnx__AttributeProto *proto);

// control.c: a new, empty part for an If, a Loop or a Scan; null for any other node.
model_control *control_of(model *m, scope *in, const Onnx__NodeProto *proto,
                          const model_node *node);
// control.c: fills that in, from the node's bodies and its other attributes, which are decoded.
tn_status decode_control(decoder *d, model *m, scope *in, const Onnx__NodeProto *proto,
                         model_node *node);
// batched_scan.c: makes a scan of one item into a scan of a batch. `lengths` may be null.
tn_status scan_each_item(model *m, model_node *node, model_value *lengths);

// notes.c: applies the notes of Tenon's writer to a node that has its values, and to an attribute.
tn_status decode_notes(model *m, scope *in, const Onnx__NodeProto *proto, model_node *node);
void restore_doubles(model *m, const Onnx__NodeProto *proto, tn_attr *attr);

#endif
