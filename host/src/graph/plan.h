// A plan: a graph bound to one backend and one set of input shapes, as a list of steps.
#ifndef GRAPH_PLAN_H
#define GRAPH_PLAN_H

#include "call/binding.h"
#include "graph/graph.h"

#define NOT_IN_ARENA UINT64_MAX

// One call in a run: a node, or a whole region.
struct step {
  struct binding *binding; // null if its shapes are only known in the run
  uint32_t node;           // of a region, its first
  uint32_t tensor_arena;   // that its outputs lie in
  uint64_t *offsets;       // of each output there, or NOT_IN_ARENA; null if none lies there
  const tn_value_id *inputs, *outputs;
  // What the run lets go of after the step. These two lists have no value in common.
  tn_value_id *last_uses;       // values outside any arena
  tn_value_id *released_places; // values whose place in an arena goes to later ones
  uint32_t input_count, output_count, last_use_count, released_place_count;
};

// What became of a node. Each holds its binding; the nodes of a region share one.
struct node_placement {
  struct binding *binding;
  uint32_t placement;
  int32_t region;
  uint64_t region_fingerprint;
  bool folded_nested_calls; // its kernel called other ops while it was folded
};

// The memory that a run needs in one space for its intermediate values.
struct tensor_arena {
  struct space *space; // null for host memory
  uint64_t bytes;
};

// All that a run needs to know in advance: its steps in order, its folded constants, and where each
// intermediate value lies. It owns no memory for those, so any number of threads may run it at
// once. Only its atomic fields change once it is made.
//
// Like a binding, it may outlive its plugins, and is run only if it is current. When the registry
// has changed, plans.c replaces it if its fingerprint differs, or if it has `folded_nested_calls`.
struct plan {
  struct deferred_ref ref;
  struct arena arena; // holds the plan itself
  int64_t charged;    // to the ledger, for that
  tn_runtime *runtime;
  _Atomic uint64_t version; // of the newest registry in which it is known to be current
  uint64_t fingerprint;     // of the backend, and of the schemas and kernels of the graph's ops
  bool folded_nested_calls; // true of some node. No fingerprint covers those ops.
  atomic_bool referenced;   // it has run since the cache's clock hand last passed
  atomic_bool is_proven;    // its shapes have come more than once
  uint64_t serial;          // rises with each plan
  uint64_t own_bytes;       // about how much would be freed with it

  // What it is for.
  struct setting setting;
  struct layout *inputs; // dense; the key is 0 where the preset stands in
  struct space *space;   // the backend's

  size_t node_count, value_count;
  struct node_placement *nodes;
  bool *written_inputs; // by input: some node updates it in place

  // By value.
  tn_tensor **constants;  // given or folded; it holds those that are not null
  const tn_view **shapes; // null if only the run tells
  bool *is_kernel_output; // so it can be written straight into the caller's tensor
  bool *is_write_path;    // a view by way of which some node writes an input

  struct step *steps;
  uint32_t step_count, most_ports;
  uint64_t scratch_bytes; // the most that a step needs in host memory
  VECTOR(struct tensor_arena) tensor_arenas;
};

// The graph's plan for these inputs, made now if need be. The caller releases it, before the call
// ends.
tn_status plan_for(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                   uint32_t input_count, struct plan **out_plan);

// evict.c, under the planning lock: where in the cache a plan for new shapes goes. `vacant` is the
// first free place, or the limit.
size_t plan_admit(tn_graph *graph, struct plan *plan, size_t vacant);

// `previous_plan`, which may be null, is an earlier plan with the same setting. Whatever it
// prepared or folded that still fits is shared.
tn_status plan_create(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                      const struct plan *previous_plan, struct plan **out_plan);
void plan_release(struct plan *plan);

#endif
