// What the planner's passes share. planner.c runs them in order.
#ifndef GRAPH_PLANNER_H
#define GRAPH_PLANNER_H

#include "graph/plan.h"

// A cycle among decompositions or spellings shows as a chain that is longer than this.
enum { MAX_REWRITE_DEPTH = 16 };

// What the passes have found out about a value, and below, about a node.
struct value_state {
  const struct layout *layout; // null if it is only known in the run
  tn_tensor *constant;         // given or folded; the planner holds it
  int32_t producer;            // a node, or -1
  tn_value_id root;            // whose storage it is a view of
  tn_value_id replacement;     // that later nodes read in its place; else itself
  tn_value_id wide;            // of a float16 value: its float32 form, if there is one yet; else -1
  bool was_narrowed;           // from `wide`, and not the other way round
  bool is_exact; // `wide` has just its values: it is a variable, or an update of one (halves.c)
  bool is_cache; // it is an update on the way to a float16 variable's output
  bool foldable;
  bool from_shape; // computed from some tensor's shape
  bool written;    // of a root: some node updates it in place
  bool needed, is_output, is_read;
  bool is_kernel_output, is_write_path; // as in the plan
  bool is_ordered; // its kernel asked for its order, or it is a view of such a value
  uint32_t user_count;
  uint32_t *users;
  uint32_t mark;         // for any pass to use
  tn_value_id in_region; // its number among the calls of the region in hand
};

struct node_state {
  struct graph_node call;
  struct node_placement placed;
  struct schema *schema;       // a stand-in, for a control node or an unknown op
  struct signature *signature; // null if its inputs' shapes are not known
  struct recipe *recipe;       // what is about to replace it
  const bool *is_wide;         // as in a late step
  uint8_t rewrites;            // how many led to it
  bool needed;
  bool foldable;
  bool ordered;       // has effects, or touches a value that is written, and so keeps its place
  bool unpacks;       // it, or an op that it is a piece of, has TN_OP_TRAIT_UNPACKS
  bool is_widened;    // it was made to take float32 in place of float16
  bool stays_whole;   // it is not to be decomposed while planning
  bool stays_on_host; // although the plan is a device's (positions.c)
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
  uint32_t candidate_flags;
};

// A node on the stack of planner_fold_value, and the next of its inputs to look at.
struct fold_visit {
  uint32_t node, input;
};

// How many nodes and constants have been made for one of the graph's nodes.
struct offspring {
  uint32_t nodes, literals;
};

// The making of one plan, inside one call, so the registry stays the same throughout.
//
// It works on its own copy of the graph, in which every node comes after those that it reads from.
// A rewrite leaves the old node where it is, unneeded, and adds new ones behind it. That moves both
// vectors, so a pointer into one is good only until the next node or value is added.
//
// What a run needs goes into `plan`, and the rest into `scratch`, which is freed at the end.
struct planner {
  tn_context *context;
  tn_graph *graph; // of which it changes only `shared`
  const struct plan_request *request;
  struct plan *plan;
  struct target target;
  struct arena scratch;
  VECTOR(struct value_state) values;
  VECTOR(struct node_state) nodes;
  struct offspring *offspring; // by the graph's node
  struct op_set consulted;     // in `scratch`
  struct schema *conversion;   // null unless float16 is only storage here

  // Room for the ports of any node or region.
  struct argument *arguments;
  tn_tensor **tensors;
  size_t port_room;

  uint64_t fold_budget, fold_spent; // bytes
  VECTOR(struct fold_visit) fold_stack;

  VECTOR(struct region) regions;
  tn_graph_view offered; // what claim hooks see; its size is 0 until that is needed
  tn_node *offered_nodes;
  tn_value *offered_values;
  tn_view *offered_views;
};

static inline struct node_state *state_at(const struct planner *planner, uint32_t index) {
  return &planner->nodes.items[index];
}

static inline const struct graph_node *node_at(const struct planner *planner, uint32_t index) {
  return &state_at(planner, index)->call;
}

static inline struct value_state *value_at(const struct planner *planner, tn_value_id value) {
  return &planner->values.items[value];
}

static inline struct value_state *output_at(const struct planner *planner, uint32_t index,
                                            uint32_t output) {
  return value_at(planner, node_at(planner, index)->first_output + (int32_t)output);
}

static inline uint32_t node_count(const struct planner *planner) {
  return (uint32_t)planner->nodes.count;
}

static inline bool is_folded(const struct planner *planner, uint32_t index) {
  return state_at(planner, index)->placed.placement == TN_PLACED_FOLDED;
}

static inline uint32_t op_flags(const struct planner *planner, uint32_t index) {
  return state_at(planner, index)->schema->def.flags;
}

static inline uint32_t port_flags(const struct planner *planner, uint32_t index, uint32_t slot) {
  const tn_op_def *op = &state_at(planner, index)->schema->def;
  return port_at(op->inputs, op->input_count, slot)->flags;
}

// The input whose next value that output is, or else -1.
static inline tn_value_id update_source(const struct planner *planner, uint32_t index,
                                        uint32_t output) {
  const struct node_state *state = state_at(planner, index);
  const tn_op_def *op = &state->schema->def;
  const uint32_t port = port_at(op->outputs, op->output_count, output)->updates;
  return port == 0 || port > state->call.input_count ? TN_NO_VALUE : state->call.inputs[port - 1];
}

// Whether its schema is a real one.
static inline bool is_call(const struct planner *planner, uint32_t index) {
  return state_at(planner, index)->schema->name != NULL;
}

static inline bool planner_may_fall_back(const struct planner *planner) {
  return planner->plan->setting.fallback && !planner->request->stays_own;
}

static inline const tn_platform *planner_platform(const struct planner *planner) {
  return &planner->context->runtime->platform;
}

static inline tn_status planner_failure(const struct planner *planner, uint32_t index,
                                        tn_status status) {
  return placement_failure(planner->graph, &state_at(planner, index)->placed, status);
}

// Observers hear the application's graph named, and not a decomposition's.
static inline struct site planner_site(const struct planner *planner, uint32_t index) {
  return site_of_node(planner->context, planner->graph, planner->context->plan_depth == 0,
                      &state_at(planner, index)->placed);
}

// The passes. Each has a file of its own.
tn_status planner_copy_graph(struct planner *planner);
void planner_find_effects(struct planner *planner);
// A node that is folded or rewritten is not needed, and neither is what only it reads.
void planner_find_needed(struct planner *planner);
// Infers shapes, takes constant branches, and makes spellings canonical and float16 wide.
tn_status planner_lower(struct planner *planner);
// Offers the nodes to claim hooks, and puts pieces in the place of those that nothing takes.
tn_status planner_distribute(struct planner *planner);
// Marks the nodes that compute sizes, or where a device writes to a variable.
void planner_keep_positions_on_host(const struct planner *planner);
// Orders nodes and regions, folds or binds each, and writes the steps.
tn_status planner_schedule(struct planner *planner);
// Finds when each value dies, and packs the intermediate ones into tensor arenas.
tn_status planner_pack(struct planner *planner);

// copy.c
tn_status planner_add_value(struct planner *planner, tn_tensor *constant, tn_value_id *out_value);
// Adds a node that is made for the one at `parent`, with new values for its outputs. Its inputs
// must last as long as the plan, and its attributes as long as the planner.
tn_status planner_add_node(struct planner *planner, uint32_t parent, struct graph_node call,
                           uint32_t *out_index);
tn_status planner_reserve_ports(struct planner *planner, size_t count);
// Takes each node in turn into a new list, and lets `visit` add others behind it.
tn_status planner_rewrite(struct planner *planner,
                          tn_status (*visit)(struct planner *planner, uint32_t index));

// lower.c
tn_status planner_lower_node(struct planner *planner, uint32_t index);
// Puts a graph's nodes in the place of one node. `inputs` has a value, or -1, for each of its
// inputs.
tn_status planner_splice(struct planner *planner, uint32_t index, const tn_graph *graph,
                         const tn_value_id *inputs, enum rewrite why);

// widen.c
enum widening planner_widening(const struct planner *planner, uint32_t index);
// Rewrites a node to take float32 in place of float16, if it is to.
tn_status planner_widen(struct planner *planner, uint32_t index);

// halves.c: before lowering, after it, and once it is known what the steps read.
tn_status planner_widen_variables(struct planner *planner);
void planner_keep_variables_wide(struct planner *planner);
void planner_find_other_forms(const struct planner *planner);

// infer.c
tn_status planner_infer(struct planner *planner, uint32_t index);
tn_status planner_infer_outputs(struct planner *planner, uint32_t index);
tn_status planner_set_dense(struct planner *planner, uint32_t index, uint32_t output,
                            const tn_view *like);
// Decides whether a node that stays can be folded, and does so now if shapes may depend on it.
tn_status planner_settle(struct planner *planner, uint32_t index);

// bodies.c: takes a branch whose condition is constant, or else infers what the bodies give.
tn_status planner_lower_control(struct planner *planner, uint32_t index);

// liveness.c
tn_status planner_list_users(struct planner *planner);

// offer.c. The first lets the backend, and then those that it extends, claim regions afresh.
tn_status planner_offer(struct planner *planner);
tn_status planner_offer_leftovers(struct planner *planner);
// Brings what claim hooks see of a value up to date.
tn_status planner_update_offered_value(struct planner *planner, tn_value_id value);

// bind.c. The first three describe values by what is known of them now.
struct argument planner_argument(const struct planner *planner, tn_value_id value);
// These two use `planner->arguments`.
const struct argument *planner_arguments(struct planner *planner, const tn_value_id *values,
                                         uint32_t count);
struct request planner_request(struct planner *planner, uint32_t index);
// Whether a value may lie in another order than row-major.
bool planner_may_order(const struct planner *planner, tn_value_id value);
// The node's counterpart in the previous plan, or null.
const struct node_placement *planner_previous(const struct planner *planner, uint32_t index);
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
void planner_add_to_fold_budget(struct planner *planner, const tn_tensor *constant);
// Takes a node's outputs out of the budget, if it has enough left and they may be kept.
bool planner_pay_for_folding(struct planner *planner, uint32_t index);
// Computes a node now, if its inputs are constant and some kernel in host memory can.
tn_status planner_fold(struct planner *planner, uint32_t index);
// Does so for all the nodes that a value comes from.
tn_status planner_fold_value(struct planner *planner, tn_value_id value);

#endif
