// What the planner's passes share. planner.c runs them in order.
#ifndef GRAPH_PLANNER_H
#define GRAPH_PLANNER_H

#include "graph/plan.h"

// What the passes have found out about a value, and below, about a node.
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
  int32_t next_ordered; // the next such node, which waits for this one; or -1
  uint32_t waiting;     // for that many earlier nodes
};

// Nodes that a claim hook took, to run as one step. A node is in at most one, and they are sorted.
struct region {
  uint32_t *nodes;
  uint32_t node_count;
  uint32_t waiting;          // for that many edges from outside it
  uint64_t tag;              // the hook's own
  struct instance *instance; // whose hook claimed it
};

// A node on the stack of planner_fold_value, and the next of its inputs to look at.
struct fold_visit {
  uint32_t node, input;
};

// The making of one plan, inside one call, so the registry stays the same throughout. Arrays are
// indexed by the graph's own numbers for nodes and values. What a run needs goes into `plan`, and
// the rest into `scratch`, which is freed at the end.
struct planner {
  tn_context *context;
  tn_graph *graph; // of which it changes only `folded`
  struct plan *plan;
  const struct plan *previous_plan;
  struct target target;
  struct arena scratch;
  struct value_state *values;
  struct node_state *nodes;
  struct argument *arguments; // room for any node's
  tn_tensor **tensors;        // likewise, for its inputs and outputs

  uint64_t fold_budget;          // bytes
  struct fold_visit *fold_stack; // room for every node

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

static inline uint32_t op_flags(const struct planner *planner, uint32_t index) {
  return planner->nodes[index].schema->def.flags;
}

static inline uint32_t port_flags(const struct planner *planner, uint32_t index, uint32_t slot) {
  const tn_op_def *op = &planner->nodes[index].schema->def;
  return port_at(op->inputs, op->input_count, slot)->flags;
}

// The passes. Each has a file of its own.
tn_status planner_resolve_ops(struct planner *planner);
void planner_find_effects(struct planner *planner);
// A folded node is not needed, and neither is what only it reads.
void planner_find_needed(struct planner *planner);
tn_status planner_infer(struct planner *planner);
tn_status planner_list_users(struct planner *planner);
// Lets the backend, and then those that it extends, claim regions.
tn_status planner_offer(struct planner *planner);
// Orders nodes and regions, folds or binds each, and writes the steps.
tn_status planner_schedule(struct planner *planner);
// Finds when each value dies, and packs the intermediate ones into tensor arenas.
tn_status planner_pack(struct planner *planner);

// offer.c: brings what claim hooks see of a value up to date.
tn_status planner_update_offered_value(struct planner *planner, tn_value_id value);

// bind.c. The first two describe values by what is known of them now, in `planner->arguments`.
const struct argument *planner_arguments(struct planner *planner, const tn_value_id *values,
                                         uint32_t count);
struct request planner_request(struct planner *planner, uint32_t index);
// The previous plan's binding at that node if the request fits it exactly, or else null. The
// fingerprint is 0 for a node by itself.
tn_status planner_find_reusable(struct planner *planner, uint32_t index,
                                const struct request *request, uint64_t region_fingerprint,
                                struct binding **out_binding);
// Gives a node its binding: the previous plan's, if that is still current.
tn_status planner_bind(struct planner *planner, uint32_t index, bool folding);

// region.c: TN_DECLINED if its hook cannot compile it.
tn_status planner_bind_region(struct planner *planner, int32_t index, struct step *step);

// fold.c
void planner_set_fold_budget(struct planner *planner);
// Takes a node's outputs out of the budget, if it has enough left.
bool planner_pay_for_folding(struct planner *planner, const struct signature *signature);
// Computes a node now, if its inputs are constant and some kernel in host memory can.
tn_status planner_fold(struct planner *planner, uint32_t index);
// Does so for all the nodes that a value comes from.
tn_status planner_fold_value(struct planner *planner, tn_value_id value);

#endif
