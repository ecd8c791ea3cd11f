// A graph of ONNX Runtime's, as the provider reads it to decide what to claim.
#ifndef ONNXRUNTIME_MODEL_MODEL_H
#define ONNXRUNTIME_MODEL_MODEL_H

#include "binary/ort.h"

#include <base/map.h>
#include <onnx.pb-c.h>
#include <string.h>

struct value {
  const char *name;
  const OrtValueInfo *info;
  struct ort_shape declared; // what ONNX Runtime has inferred, which a file may have misled
  tn_dtype dtype;            // 0 if Tenon has no such values
  struct node *producer;
  struct node **readers; // once for each input that it is
  size_t reader_count, reader_capacity;
  bool is_constant;
  bool is_input, is_output; // of this graph
  bool is_captured;         // from a graph around it
  bool follows_shapes;      // shapes and constants alone decide it, so a plan folds it
  bool is_computed;         // it has come through arithmetic on floats, and was not only moved

  // Found by the passes.
  const tn_view *guess; // its shape, with stand-ins for the open sizes; null if not known
  bool varies;          // it brings other shapes with each turn of a loop, or with each token
  const void *mark;     // for any pass to use
};

// A node is claimed unless it has a `reason` to be left to ONNX Runtime. It never loses one.
struct node {
  const OrtNode *handle;
  const char *op;        // as Tenon spells it, with its domain
  Onnx__NodeProto proto; // its name is unique
  // Null for an absent one. After its own inputs come those that its subgraphs capture.
  struct value **inputs, **outputs;
  size_t input_count, output_count;
  const char *reason;
  bool is_taken;   // by a provider, earlier
  bool is_foreign; // Tenon cannot even load it
  bool is_plugins; // it is a plugin's own op, which ONNX Runtime cannot run

  // Found by the passes.
  bool is_free;   // it needs no kernel
  bool is_unsure; // no stand-ins fitted it
  uint32_t stage;
  const void *mark; // for any pass to use
};

// All of it lies in the arena, and is valid while ONNX Runtime's graph is.
struct model {
  const struct ort *ort;
  struct arena *arena;
  struct node *nodes; // each after the producers of its inputs
  size_t node_count;
  name_map values, nodes_by_name;
  Onnx__OperatorSetIdProto **opsets;
  size_t opset_count;
  bool is_subgraph;
};

#define EACH_NODE(node, model)                                                                     \
  for (struct node * (node) = (model)->nodes; (node) < (model)->nodes + (model)->node_count;       \
       (node)++)

// read.c. The first two fields of the model are set.
tn_status model_read(struct model *model, const OrtGraph *graph);
// Those of ONNX Runtime's own inputs or outputs, in the arena.
tn_status read_inputs(const struct ort *ort, struct arena *arena, const OrtNode *node,
                      const OrtValueInfo ***out_infos, size_t *out_count);
tn_status read_outputs(const struct ort *ort, struct arena *arena, const OrtNode *node,
                       const OrtValueInfo ***out_infos, size_t *out_count);

// attributes.c
tn_status read_attributes(struct model *model, struct node *node);
// A whole TensorProto, with a copy of the values.
tn_status read_tensor(struct model *model, const OrtValue *value, Onnx__TensorProto *proto);
// Null if it is absent.
const Onnx__AttributeProto *node_attr(const struct node *node, const char *name);
int64_t node_int(const struct node *node, const char *name, int64_t otherwise);
bool node_says(const struct node *node, const char *name, const char *text);
// False if it is absent, or no constant.
bool constant_of(const struct model *model, const struct value *value,
                 struct ort_tensor *out_tensor);

// `ops` has each name between spaces.
bool node_is_any(const struct node *node, const char *ops);

static inline struct value *node_input(const struct node *node, size_t index) {
  return index < node->input_count ? node->inputs[index] : NULL;
}

static inline void leave(struct node *node, const char *reason) {
  node->reason = node->reason ? node->reason : reason;
}

// `types` ends with 0, or is null.
static inline bool has_type(const tn_dtype *types, tn_dtype dtype) {
  while (types && *types && *types != dtype) {
    types++;
  }
  return types && *types;
}

static inline bool is_float(tn_dtype dtype) {
  return dtype == TN_FLOAT32 || dtype == TN_FLOAT64 || dtype == TN_FLOAT16 || dtype == TN_BFLOAT16;
}

static inline bool is_integer(tn_dtype dtype) {
  return dtype == TN_INT64 || dtype == TN_INT32;
}

#endif
