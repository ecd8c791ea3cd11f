// Decides which of a graph's nodes Tenon runs, and in which partitions.
//
// Every node starts as claimed. Each pass gives some of them a reason to be left.
#ifndef ONNXRUNTIME_CLAIM_CLAIM_H
#define ONNXRUNTIME_CLAIM_CLAIM_H

#include "model/part.h"

struct claim {
  struct model model;
  tn_context *context;
  const char *backend;
  bool takes_all;  // it does not ask whether a node pays
  bool has_device; // the backend's

  // The result, in the model's arena. No path leaves a part and comes back to it.
  struct part *parts;
  size_t part_count;
};

// claim.c. The model has been read.
tn_status claim_decide(struct claim *claim);
// Says what was claimed, what was left, and why.
tn_status claim_report(struct claim *claim, const struct ort_log *log);

// screen.c: leaves the nodes whose values Tenon cannot take, and finds the plugins' own.
tn_status screen(struct claim *claim);
// Whether ONNX Runtime has no such op of its own.
bool is_plugins_op(const char *op);
bool port_takes(const tn_port *port, tn_dtype dtype);

// corners.c: why ONNX Runtime might give other values for the node than Tenon, or null.
const char *corner_of(const struct model *model, const struct node *node);

// shapes.c: gives each value its `guess`, and leaves the nodes that Tenon cannot load or infer.
tn_status guess_shapes(struct claim *claim);
bool has_fixed_sizes(const struct value *value);
// The shapes of a part's inputs, as tn_graph_infer takes them. Null if memory ran out.
const tn_view **guessed_inputs(struct model *model, const struct part *part);

// varying.c: leaves the nodes that would need a new plan for each token, or each turn of a loop.
void leave_varying(struct model *model);
// Whether it is a decoder's input that grows by a token with each run.
bool is_growing_cache(const struct value *value);

// advice.c: leaves the nodes that the backend does not serve, and finds those that are free.
tn_status take_advice(struct claim *claim);

// ties.c: leaves the nodes that must run with one that is left.
void leave_tied(struct model *model);

// stages.c: numbers the stages. The claimed nodes of one stage can run as one.
void find_stages(struct model *model);

// islands.c: leaves what does too little work to pay for the crossing.
tn_status leave_small_islands(struct claim *claim);

#endif
