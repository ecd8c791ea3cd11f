// Some of a model's nodes, as a model of their own that Tenon can load.
#ifndef ONNXRUNTIME_MODEL_PART_H
#define ONNXRUNTIME_MODEL_PART_H

#include "model/model.h"

#include <tenon/graph.h>

struct values {
  struct value **items;
  size_t count, capacity;
};

struct part {
  struct node **nodes; // in the model's order
  size_t node_count, node_capacity;
  // Inputs and outputs are in the order of the loaded graph's.
  struct values inputs, weights, outputs;
  // An ONNX model. Its initialisers have no values, unless Tenon cannot share ONNX Runtime's.
  ProtobufCBinaryData file;
  ProtobufCBinaryData without_ranks; // the same, for inputs that are not as they were declared
};

enum outputs { THOSE_READ_OUTSIDE, ALL_OUTPUTS };

tn_status part_add(struct model *model, struct part *part, struct node *node);
// Leaves its nodes, with the thread's last error as the reason. It fails if memory was the cause.
tn_status part_leave(struct model *model, const struct part *part, tn_status cause);

// Fills in a part that has its nodes. It uses the marks of its nodes and values.
tn_status part_write(struct model *model, struct part *part, enum outputs outputs);
// Adds `without_ranks` to a part that has been written.
tn_status part_write_without_ranks(struct model *model, struct part *part);
// Loads it, with ONNX Runtime's weights. The caller releases the graph before ONNX Runtime's goes.
tn_status part_load(const struct model *model, const struct part *part, tn_context *context,
                    tn_graph **out_graph);
// Loads a part's file. `find_weight` gives a tensor of the context's open scope.
tn_status part_load_file(tn_context *context, ProtobufCBinaryData file,
                         tn_status (*find_weight)(void *data, const char *name, tn_tensor **out),
                         void *data, tn_graph **out_graph);

bool has_odd_4_bit_rows(const struct value *value);

#endif
