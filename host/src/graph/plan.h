// A plan: a graph bound to one backend and one set of input shapes, as a list of steps.
#ifndef GRAPH_PLAN_H
#define GRAPH_PLAN_H

#include "call/binding.h"
#include "graph/graph.h"

#define NOT_IN_ARENA UINT64_MAX

struct step {
  struct binding *binding; // null if its shapes are only known in the run
  uint32_t node;           // of a region, its first
  uint32_t arena;          // that its outputs lie in,
  uint64_t *offsets;       // and where; null if none does
  const tn_value_id *inputs, *outputs;
  tn_value_id *finished; // the values that nothing needs after it
  // Values in an arena whose memory is reused after it. They are not among those above.
  tn_value_id *vacated;
  uint32_t input_count, output_count, finished_count, vacated_count;
};

// What became of a node. Each holds its binding; the nodes of a region share one.
struct placed {
  struct binding *binding;
  uint32_t placement;
  int32_t region;
  uint64_t region_print;
  bool called_others; // while it was folded, so any change of the registry may change its value
};

struct plan_arena {
  struct space *space; // null for host memory
  uint64_t bytes;
};

struct plan {
  struct held held;
  struct arena arena; // holds the plan itself
  tn_runtime *runtime;
  _Atomic uint64_t version; // as in a binding
  uint64_t print;           // of all in the registry that it depends on
  bool called_others;       // some node did
  atomic_bool referenced;

  struct setting setting;
  struct layout *inputs; // dense; the key is 0 where the preset stands in
  bool *written_inputs;
  struct space *space; // the backend's

  size_t node_count, value_count;
  struct placed *nodes;
  tn_tensor **constants;  // by value; it holds those that are not null
  const tn_view **shapes; // by value, for explanations; null if not known
  bool *direct;           // by value: a kernel writes it, so it can write the caller's tensor
  bool *writes_through;   // by value: a view by way of which some node writes an input
  struct step *steps;
  uint32_t step_count, most_ports;
  VECTOR(struct plan_arena) arenas;
};

// The graph's plan for these inputs, made now if need be. It is valid until the call ends.
tn_status plan_for(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                   uint32_t input_count, struct plan **out_plan);

// `donor`, which may be null, is an earlier plan with the same setting. Whatever it prepared or
// folded that still fits is shared.
tn_status plan_create(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                      const struct plan *donor, struct plan **out_plan);
void plan_release(struct plan *plan);

#endif
