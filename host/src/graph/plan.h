// A plan: a graph bound to one backend and one set of input shapes, as a list of steps.
#ifndef GRAPH_PLAN_H
#define GRAPH_PLAN_H

#include "call/observers.h"
#include "graph/graph.h"

#define NOT_IN_ARENA UINT64_MAX

// When float32 takes the place of a node's float16.
enum widening { WIDENS_NEVER, WIDENS_ALONG, WIDENS_ALWAYS };

// What a step needs if it has no binding: its shapes are only known in the run, or it runs bodies.
struct late_step {
  const struct atom *op;
  struct attrs attrs;
  const struct control *control;
  enum widening widening;
  bool stays_on_host;  // as in positions.c
  const bool *is_wide; // by input: it is float32 in place of float16. Null if none is.
};

// What a region computes, for observers. Its values are numbered as in a graph that has the
// region's inputs, and then these nodes.
struct region_calls {
  struct graph_node *nodes;
  tn_value_id *outputs;
  uint32_t count;
  uint32_t leader; // the plan's node that stands for it
};

// An output of a step that is one of the graph's inputs with a part changed. If the run owns that
// input, as it does a variable, nothing needs to be copied.
struct update {
  uint32_t slot;  // 1 more than the step's input whose memory it may take, or 0
  uint32_t input; // the graph's
  bool is_of_variable;
  // The call whose schema tells its footprint. Null unless that can be had, and is of a variable.
  struct signature *signature;
  const tn_value_id *inputs;
  uint32_t output;
};

// One call in a run: a node, or a whole region.
struct step {
  struct binding *binding;
  const struct late_step *late; // if there is no binding
  const struct region_calls *region;
  uint32_t node;          // of a region, its first
  uint32_t tensor_arena;  // that its outputs lie in
  uint64_t *offsets;      // of each output there, or NOT_IN_ARENA; null if none lies there
  struct update *updates; // by output; null if none is one
  const tn_value_id *inputs, *outputs;
  // What the run lets go of after the step. These two lists have no value in common.
  tn_value_id *last_uses;       // values outside any arena
  tn_value_id *released_places; // values whose place in an arena goes to later ones
  uint32_t input_count, output_count, last_use_count, released_place_count;
};

// Why other nodes run in a node's place.
enum rewrite { NOT_REWRITTEN, RESPELLED, DECOMPOSED, BRANCH_TAKEN };

// What became of a node of the plan's own. Each holds its binding; the nodes of a region share one.
struct node_placement {
  struct binding *binding;
  uint64_t region_fingerprint;
  const struct atom *op;
  const char *name;
  const char *refusal;         // why it is placed nowhere
  const char *refusal_meaning; // of the op that it is a piece of; or null
  uint32_t origin;             // the graph's node that it is, or is a piece of
  uint32_t ordinal; // among those of its origin, as they were made; 0 is that node itself
  tn_value_id first_output;
  uint32_t output_count;
  uint32_t converted_variable; // of a conversion: 1 more than the input that it reads whole, or 0
  int32_t region;
  uint8_t placement;
  uint8_t rewrite;
  uint8_t depth;
  bool is_conversion;       // between float16 and the float32 that stands for it
  bool leads;               // it is its step's `node`
  bool folded_nested_calls; // its kernel called other ops while it was folded
};

// The memory that a run needs in one space for its intermediate values.
struct tensor_arena {
  struct space *space; // null for host memory
  uint64_t bytes;
};

// The float32 form of a float16 variable (halves.c).
struct wide_input {
  tn_value_id value; // -1 if it has none
  bool is_kept;      // the run is given that form, and gives it back
  bool needs_both;   // so the run converts the one that it is given
};

// All that a run needs to know in advance: its steps in order, its folded constants, and where each
// intermediate value lies. It owns no memory for those, so any number of threads may run it at
// once. Only its atomic fields change once it is made.
//
// Its nodes and values are its own. The graph's values keep their numbers, and new ones follow.
// Each of the graph's nodes is followed by those that were made for it.
//
// Like a binding, it may outlive its plugins, and is run only if it is current. When the registry
// has changed, plans.c replaces it if its fingerprint differs, or if it is fleeting.
struct plan {
  struct deferred_ref ref;
  struct arena arena; // holds the plan itself
  int64_t charged;    // to the ledger, for that
  tn_runtime *runtime;
  _Atomic uint64_t version; // of the newest registry in which it is known to be current
  struct op_set ops;        // the graph's, and all others that planning looked at
  uint64_t fingerprint;     // of the backend, and of those ops' schemas and kernels
  bool is_fleeting;         // it folded a kernel that called other ops, which no fingerprint covers
  atomic_bool referenced;   // it has run since the cache's clock hand last passed
  atomic_bool is_proven;    // its shapes have come more than once
  uint64_t serial;          // rises with each plan
  uint64_t own_bytes;       // about how much would be freed with it

  // What it is for.
  struct setting setting;
  struct layout *inputs; // dense; the key is 0 for one that is constant, or not read
  struct space *space;   // the backend's
  bool is_for_half_variables;
  struct wide_input *wide_inputs; // by input; null if none may be

  size_t node_count, value_count;
  struct node_placement *nodes;
  // Both are null if no node was added. Otherwise `by_ordinal[first_nodes[origin] + ordinal]` is a
  // node, and an origin's nodes end where the next one's begin.
  uint32_t *first_nodes, *by_ordinal;
  tn_value_id *outputs; // by output
  bool *written_inputs; // by input: some node updates it in place
  // By output: the value that it only reshapes, or else itself. Null unless the plan is to run.
  tn_value_id *output_roots;
  // By value.
  tn_tensor **constants;     // given or folded; it holds those that are not null
  const tn_view **shapes;    // null if only the run tells
  bool *is_kernel_output;    // so it can be written straight into the caller's tensor
  bool *is_write_path;       // a view by way of which some node writes an input
  tn_value_id *graph_values; // the graph's that it stands for, if any. Null if no node was added.

  struct step *steps;
  uint32_t step_count, most_ports;
  uint64_t scratch_bytes;        // the most that a step needs in host memory
  const struct atom *conversion; // the op by which late steps widen and narrow; null if none does
  VECTOR(struct tensor_arena) tensor_arenas;
};

static inline uint32_t plan_first_node(const struct plan *plan, uint32_t origin) {
  return plan->first_nodes ? plan->first_nodes[origin] : origin;
}

enum plan_purpose {
  PLAN_TO_RUN,
  PLAN_FOR_ADVICE, // it has no memory, and goes on past nodes that nothing takes
  PLAN_FOR_SHAPES  // it has no steps
};

struct plan_request {
  struct setting setting;
  const struct argument *inputs; // only a constant needs its tensor
  // Null, or an earlier plan with the same setting. Whatever it prepared or folded that still fits
  // is shared.
  const struct plan *previous;
  enum plan_purpose purpose;
  bool stays_own;             // as in a request
  bool is_for_half_variables; // a run with variables, of which some are float16
  // Null, or where to add the ops that planning looked at, even if it fails.
  struct op_set *consulted;
  struct arena *consulted_arena;
};

// Needs the graph's planning lock, unless no other thread has the graph.
tn_status plan_create(tn_context *context, tn_graph *graph, const struct plan_request *request,
                      struct plan **out_plan);
// The same, for a plan that no cache keeps. It takes the lock.
tn_status plan_create_apart(tn_context *context, tn_graph *graph,
                            const struct plan_request *request, struct plan **out_plan);
void plan_release(struct plan *plan);
bool is_plan(const struct deferred_ref *ref);

// Names the graph's node, and the one in a body, in the message of a failure.
tn_status placement_failure(const tn_graph *graph, const struct node_placement *placed,
                            tn_status status);

// The graph's plan for the application's inputs, made now if need be. The caller releases it,
// before the call ends.
tn_status plan_for(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                   uint32_t input_count, struct plan **out_plan);
// The same for a run with variables, whose inputs have the types that the graph declares.
tn_status plan_for_variables(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                             uint32_t input_count, struct plan **out_plan);
// The same for a body. `is_constant` says which of its inputs are the same in each run.
tn_status plan_for_body(tn_context *context, tn_graph *body, const struct setting *setting,
                        tn_tensor *const *inputs, const bool *is_constant, struct plan **out_plan);
tn_status check_port(const tn_graph_port *port, const tn_view *view);

// halves.c
bool has_half_variables(const tn_graph *graph);
// From float16 to float32, or back.
tn_status convert_whole(tn_context *context, const struct setting *setting, tn_tensor *source,
                        tn_tensor **out_tensor);

static inline bool plan_takes_wide(const struct plan *plan, size_t input) {
  return plan->wide_inputs && plan->wide_inputs[input].is_kept;
}

// observed.c: where the context is while it works on a node. `is_own` says that the application
// made the graph, and runs it.
struct site site_of_node(const tn_context *context, const tn_graph *graph, bool is_own,
                         const struct node_placement *placed);

// evict.c, under the planning lock: where in the cache a plan for new shapes goes. `vacant` is the
// first free place, or the limit.
size_t plan_admit(tn_graph *graph, struct plan *plan, size_t vacant);

#endif
