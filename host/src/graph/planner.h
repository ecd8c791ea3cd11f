// What the planner's passes share: infer, offer, schedule, pack.
#ifndef GRAPH_PLANNER_H
#define GRAPH_PLANNER_H

#include "graph/plan.h"

struct value_state {
  const struct layout *layout; // null if it is only known in the run
  tn_value_id root;            // whose storage it is a view of
  bool foldable;
  bool from_shape; // computed from some tensor's shape
  bool written;    // of a root: some node updates it in place
  bool needed, is_output;
  uint32_t user_count;
  uint32_t *users;
  uint32_t mark; // for any pass to use
};

struct node_state {
  struct schema *schema;
  struct signature *signature; // null if its inputs' shapes are not known
  bool needed;
  bool foldable;
  bool ordered; // has effects, or touches a value that is written, and so keeps its place
  int32_t region;
  int32_t next_ordered;
  uint32_t waiting; // for that many earlier nodes
};

struct region {
  uint32_t *nodes;
  uint32_t node_count;
  uint32_t waiting;
  uint64_t tag;
  struct instance *instance; // whose hook claimed it
};

struct planner {
  tn_context *context;
  const tn_graph *graph;
  struct plan *plan;
  const struct plan *donor;
  struct target target;
  struct arena scratch;
  struct value_state *values;
  struct node_state *nodes;
  struct argument *arguments; // room for any node's
  tn_tensor **tensors;        // likewise, for its inputs and outputs

  uint64_t fold_budget; // bytes

  VECTOR(struct region) regions;
  tn_graph_view offered; // what claim hooks see
  tn_node *offered_nodes;
  tn_value *offered_values;
  tn_view *offered_views;
};

static inline const struct graph_node *node_at(const struct planner *planner, uint32_t index) {
  return &planner->graph->nodes.items[index];
}

static inline bool is_folded(const struct planner *planner, uint32_t index) {
  return planner->plan->nodes[index].placement == TN_PLACED_FOLDED;
}

static inline uint32_t port_flags(const struct planner *planner, uint32_t index, uint32_t slot) {
  const tn_op_def *op = &planner->nodes[index].schema->def;
  return port_at(op->inputs, op->input_count, slot)->flags;
}

// Finds the schemas, what is written and what is needed, and infers all shapes that it can.
tn_status planner_infer(struct planner *planner);
// Lets the backend, and then those that it extends, claim regions.
tn_status planner_offer(struct planner *planner);
// Brings what claim hooks see of a value up to date.
tn_status planner_show_value(struct planner *planner, tn_value_id value);
// Orders nodes and regions, folds or binds each, and writes the steps.
tn_status planner_schedule(struct planner *planner);
// Finds when each value dies, and packs the intermediate ones into arenas.
tn_status planner_pack(struct planner *planner);

// These describe values by what is known of them now, in `planner->arguments`.
const struct argument *planner_arguments(struct planner *planner, const tn_value_id *values,
                                         uint32_t count);
struct request planner_request(struct planner *planner, uint32_t index);
// Gives a node its binding: the donor's, if that still fits. `planning` is for folding it.
tn_status planner_bind(struct planner *planner, uint32_t index, bool planning);
// Computes a node now, if its inputs are constant and some kernel in host memory can.
tn_status planner_fold(struct planner *planner, uint32_t index);
// TN_DECLINED if its hook cannot compile it.
tn_status planner_bind_region(struct planner *planner, int32_t index, struct step *step);

#endif
